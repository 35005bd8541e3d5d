package console

import (
	"regexp"
	"testing"

	"caravan/e2e/harness"
)

const readerRules = `
namespace "*" {
  policy = "read"
  variables {
    path "app/*" { capabilities = ["read"] }
  }
}
namespace "sand*" { policy = "write" }
node { policy = "read" }
`

func TestATokenDecidesWhatIsOffered(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: "acl { enabled = true }"})
	agent.Bootstrap()
	agent.Must("namespace", "apply", "sandbox")
	agent.Submit(scripted("guarded", quick, forever, 32))
	agent.Submit(scripted("toy", quick+"\nnamespace = \"sandbox\"", forever, 32))
	agent.Submit(shop{id: "front", version: "v1", checkPath: "/", memory: 32, upstreams: []string{"back"}}.file())
	agent.PutVariable("app/db", map[string]string{"password": "hunter2"})
	agent.Put("/v1/acl/policy/reader", map[string]string{"Name": "reader", "Rules": readerRules}, nil)
	var reader struct{ AccessorID, SecretID string }
	agent.Put("/v1/acl/token", map[string]any{"Name": "night shift", "Type": "client", "Policies": []string{"reader"}}, &reader)
	alloc := agent.WaitRunning("guarded", 1)[0]

	// Signing in leads on to the page that was asked for.
	b := newBrowser(t, agent)
	b.expectError(`/acl/token/self.*status of 403`)
	b.open("jobs/guarded@default", "This cluster asks for a token")
	b.inspect("sign-in")
	b.fill("[name=token]", "00000000-0000-0000-0000-000000000001")
	b.click("Sign in")
	b.await(`document.querySelector("form [role=alert]") && document.querySelector("[name=token]").value.endsWith("01")`)
	b.fill("[name=token]", reader.SecretID)
	b.click("Sign in")
	b.see("1 of 1 allocation running", "night shift")

	b.disabled("Stop", "submit-job in namespace “default”")
	b.disabled("Scale", "scale-job")
	b.click(alloc.ID[:8])
	b.disabled("Restart", "alloc-lifecycle")
	b.click("Logs")
	b.see("lacks read-logs")
	b.photograph("denied")
	b.click("Terminal")
	b.disabled("Connect", "alloc-exec")
	b.visit("clients/" + alloc.NodeID)
	b.disabled("Drain", "node:write")
	b.visit("servers", "lacks operator:read", "Alive")
	b.visit("mesh", "not known: your token lacks intention:read")
	b.visit("settings/tokens", "Policy reader")
	b.inspectAtBothWidths("token")
	b.visit("jobs/toy@sandbox")
	b.confirm("Stop")
	b.see("Its definition and history are kept")

	b.open("variables/var/app/db@default", "password")
	b.disabled("Edit", "write on the variable")
	b.seeNo("hunter2")
	b.click("Show")
	b.see("hunter2")

	// A token that is revoked takes what it read with it.
	b.expectError(`status of 403`)
	agent.Must("acl", "token", "delete", reader.AccessorID)
	b.see("You were signed out")
	b.seeNo("hunter2")

	link := regexp.MustCompile(`http://\S+`).FindString(agent.Must("ui", "-authenticate", "-show-url"))
	b.open(link, "Bootstrap Token", "Nothing needs attention")
	b.await(`location.search === ""`)
	b.open("allocations/" + alloc.ID + "/exec")
	b.click("Connect")
	b.clickAgain("Disconnect")
	b.enter("echo $NOMAD_JOB_ID")
	b.await(`document.querySelector(".xterm-rows").textContent.includes("guarded")`)

	editSecrets(t, b, agent)
}

func editSecrets(t *testing.T, b *browser, agent *harness.Agent) {
	b.open("variables/new")
	b.fill("[name=path]", "app/mail")
	b.fill("[aria-label=Key]", "host")
	b.fill("[aria-label=Value]", "smtp.example")
	b.click("Save")
	b.told("Saved app/mail")
	harness.Contains(t, agent.Must("var", "get", "-item=host", "app/mail"), "smtp.example")

	// An edit does not overwrite one that came between.
	b.expectError(`/var/app%2Fmail.*status of 409`)
	b.click("Edit")
	b.fill("[aria-label=Value]", "mine")
	agent.PutVariable("app/mail", map[string]string{"host": "theirs"})
	b.click("Save")
	b.see("It has changed since you looked at it")
	b.await(`document.querySelector("[aria-label=Value]").value === "mine"`)
	b.seeNo("theirs")
	b.inspect("variable-edit")
	b.click("Cancel")
	b.answer("Leave")
	b.click("Show")
	b.see("theirs")                                           // only what has been seen can be deleted
	b.expectError(`/(var|kv)/app%2F(mail|gr).*status of 404`) // a page may read again between its object's deletion and its own end
	b.confirm("Delete")
	b.see("app/db")
	b.await(`!document.querySelector("table").textContent.includes("app/mail")`)

	agent.Put("/v1/var/app/leader?lock-acquire", object{"Items": object{"who": "ada"}, "Lock": object{"TTL": "1h"}}, nil)
	b.expectError(`/var/app%2Fleader.*status of 409`)
	b.visit("variables/var/app/leader@default")
	b.click("Delete")
	b.see("Delete app/leader")
	b.click("Delete")
	b.see("A program holds its lock")

	b.open("kv", "No keys yet")
	b.click("New key")
	b.fill("[name=key]", "app/grüße")
	b.fill("[name=value]", "süß")
	b.click("Save")
	b.click("Show")
	b.see("süß")
	harness.Contains(t, agent.Do("GET", "/v1/kv/app/grüße?raw", nil).Body, "süß")
	b.confirm("Delete")
	b.see("No keys yet")
}
