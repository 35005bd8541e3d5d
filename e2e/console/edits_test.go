package console

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"caravan/e2e/harness"
)

func TestEditsAreKept(t *testing.T) {
	if harness.Enter(t) {
		keepEdits(t, newBrowser)
	}
}

func keepEdits(t *testing.T, start starter) {
	agent := harness.Start(t, harness.Options{})
	b := start(t, agent)
	b.expectError(`status of (400|412)`)
	editJobs(t, b, agent)
	editKeys(t, b, agent)

	// The keys "g" and "s" are typed into the new item, and lead nowhere.
	b.open("variables/new")
	b.await(`document.activeElement.name === "path"`)
	b.keys("a/../c")
	b.click("Remove this item")
	b.click("Save")
	b.see("needs at least one item")
	b.click("Add an item")
	b.await(`document.activeElement.ariaLabel === "Key"`)
	b.keys("pgsql")
	b.click("Save")
	b.see(`invalid path "a/../c"`)
	b.fill("[name=path]", "/a/b")
	b.click("Save")
	b.told("Saved a/b")
	harness.Contains(t, agent.Must("var", "get", "a/b"), "pgsql")

	// On a phone, a long key and a value of several lines are shown whole.
	const long = "a_key_that_is_far_longer_than_ten"
	agent.PutVariable("app/tls", map[string]string{long: "1\n2\n3\n4\n5"})
	b.resize(390, 800)
	b.visit("variables/var/app/tls@default", long)
	b.await(`(e => e.scrollWidth <= e.clientWidth)(document.querySelector(".secret strong"))`)
	b.click("Edit")
	b.await(`[...document.querySelectorAll(".item :is(input, textarea)")].filter(e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight).length === 2`)
}

func editJobs(t *testing.T, b *browser, agent *harness.Agent) {
	template := "template {\ndestination = \"local/t\"\ndata = <<EOF\n" + strings.Repeat("the same\n", 40) + "port 8080\nEOF\n}\nresources {"
	file := "variable \"s\" { type = string }\n" + strings.NewReplacer(`group "main" {`, "group \"main\" {\ncount = 1", "resources {", template).
		Replace(scripted("web", quick+"\nmeta { s = var.s }", forever, 32))
	run := func(text string) {
		agent.Must("job", "run", "-var", `s={"a":1}`, harness.File(t, "web.hcl", text))
	}
	run(file)
	agent.Must("job", "scale", "web", "2")
	b.open("jobs/web@default")
	b.click("Edit")
	b.see("count = 2", "main was scaled from 1 to 2")
	b.click("Plan")
	b.see("Nothing in the job changes")

	// A draft is guarded, and on return is only offered.
	b.fill(editor, strings.Replace(file, "count = 1", "count = 3 # mine", 1))
	b.await(`!dispatchEvent(new Event("beforeunload", {cancelable: true}))`)
	evaluate[bool](b, `(history.back(), true)`)
	b.answer("Stay")
	b.see("# mine")
	b.click("Jobs")
	b.answer("Leave")
	b.click("web")
	b.click("Edit")
	b.see("count = 2", "You left a draft of version 1")
	b.click("Take it up")
	b.see("# mine")
	b.click("Plan")
	b.see("1 to create")
	run(strings.Replace(file, "8080", "8081", 1))
	b.see("the job is now at version 2")
	b.click("Run")
	b.see("Someone changed web after your plan")

	b.open("jobs/web@default/versions?against=0", "37 unchanged lines")
	b.await(`document.querySelector(".diff .added mark")?.textContent === "1"`)

	b.open("jobs/run")
	b.fill(editor, "job \"a\" {\ngroup \"b\" {\n")
	b.keys("shutd")
	b.see("shutdown_delay", "How long to wait")

	b.open("jobs/run")
	b.fill(editor, "name: stack\nservices:\n  cache:\n    image: redis:7\n")
	b.click("Plan")
	b.see("Plan for stack", "1 to create")
}

func editKeys(t *testing.T, b *browser, agent *harness.Agent) {
	agent.Put("/v1/kv/dos?flags=18446744073709551615", "one\r\ntwo\nthree\r\n", nil)
	b.open("kv/entry?key=dos")
	b.click("Edit")
	b.await(`(e => e.name === "value" && (e.setSelectionRange(3, 3), true))(document.activeElement)`)
	b.keys("!" + kb.Enter)
	b.click("Save")
	b.told("Saved dos")
	if value := agent.Do("GET", "/v1/kv/dos?raw", nil).Body; value != "one!\r\n\r\ntwo\nthree\r\n" {
		t.Errorf("the value is now %q", value)
	}
	harness.Contains(t, agent.Do("GET", "/v1/kv/dos", nil).Body, "18446744073709551615")

	// Back, from the edit of a key to the form that made it, has an empty form.
	b.open("kv")
	b.click("New key")
	b.fill("[name=key]", "first")
	b.click("Save")
	b.click("Edit")
	evaluate[bool](b, `(history.back(), true)`)
	b.await(`document.querySelector("[name=key]")?.value === ""`)
}
