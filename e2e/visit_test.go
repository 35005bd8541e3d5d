package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
)

// forwarded starts a port-forward, and returns the URL that it listens on.
func forwarded(t *testing.T, agent *harness.Agent, target, port string) string {
	forward := harness.Spawn(t, agent.Env(), harness.Binary(), "port-forward", target, "0:"+port)
	forward.WaitLog("Forwarding")
	return "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(forward.Log()[strings.Index(forward.Log(), "Forwarding"):])
}

func TestAnOperatorGetsInsideWithNoToolInTheImage(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{Config: "acl { enabled = true }\naudit { enabled = true }\n" + measureOften})
	y.Bootstrap()
	tools := y.registry.Push("tools:1", registry.Busybox(t, registry.Text("toolbox", "tools\n")))
	const serve = "mkdir -p /tmp/www; echo inner >/tmp/www/index.html; exec httpd -f -h /tmp/www -p 127.0.0.1:9000"
	y.submit(groupJob("box", "service", `network { mode = "bridge" }`, shellTask("t", "docker", serve, "", "")))
	y.submit(groupJob("plain", "service", "network {\nport \"http\" {}\n}",
		shellTask("t", "exec", "echo outer >local/index.html; exec busybox httpd -f -h local -p $NOMAD_PORT_http", "", "")))
	box, plain := y.WaitRunning("box", 1)[0].ID, y.WaitRunning("plain", 1)[0].ID

	awaitPage(t, forwarded(t, y.Agent, "box", "9000"), "inner")
	awaitPage(t, forwarded(t, y.Agent, plain[:8], "http"), "outer")
	harness.Contains(t, y.Run("port-forward", "plain", "0:4646").Output(), "only its declared ports")

	local := harness.Dir(t)
	y.Must("alloc", "cp", "box:/tmp/www", local)
	testkit.Must(t, os.WriteFile(filepath.Join(local, "www", "more"), []byte("more\n"), 0o644))
	y.Must("alloc", "cp", filepath.Join(local, "www"), box[:8]+":/copy")
	harness.Contains(t, y.shell(box, "t", "cat /copy/index.html /copy/more; ln -s /tmp/www/index.html /link"), "inner\nmore\n")
	y.Must("alloc", "cp", "box:/link", filepath.Join(local, "linked"))
	harness.Contains(t, harness.Must(t, "cat", filepath.Join(local, "linked")), "inner")
	harness.Contains(t, y.Run("alloc", "cp", "box:/proc/1/environ", local).Output(), "a file of the kernel's")
	harness.Contains(t, y.Run("alloc", "cp", "box:/absent", local).Output(), "/absent: no such file")
	harness.Contains(t, y.Run("alloc", "cp", "-user", "app", filepath.Join(local, "linked"), "box:/etc/").Output(), "permission denied")

	harness.Contains(t, y.Must("alloc", "exec", "-user", "app", box, "id"), "uid=1000(app)")
	harness.Contains(t, y.Run("alloc", "exec", "-user", "root", plain, "id").Output(), "user.denylist")

	const look = "cat /toolbox /target/copy/more; ps; wget -qO- 127.0.0.1:9000; touch /litter; setsid sleep 4321 </dev/null >/dev/null 2>&1 &"
	harness.Contains(t, y.Must("alloc", "debug", "-image", tools, box, "sh", "-c", look), "tools\nmore\n", "httpd -f", "inner")
	if left := y.shell(box, "t", "ps; ls /"); strings.Contains(left, "sleep 4321") || strings.Contains(left, "litter") {
		t.Errorf("the shell has left something:\n%s", left)
	}
	if left, _ := filepath.Glob(filepath.Join(y.DataDir, "client/containers/visits/*")); len(left) > 0 {
		t.Errorf("the shell has left %v", left)
	}
	harness.Contains(t, y.Must("alloc", "debug", "-image", tools, plain, "sh", "-c", "id -u; cat /local/index.html"), "65534\nouter")

	y.submit(groupJob("mapped", "service", shellTask("t", "docker", "exec sleep 600", `userns_mode = "auto"`, "")))
	mapped := y.WaitRunning("mapped", 1)[0].ID
	y.Must("alloc", "cp", filepath.Join(local, "linked"), "mapped:/")
	harness.Contains(t, y.shell(mapped, "t", "stat -c %u:%g /linked"), "0:0")
	harness.Contains(t, y.Must("alloc", "debug", "-image", tools, mapped, "sh", "-c", "touch /x; cat /target/linked /proc/self/uid_map"), "inner", " 65536")
	awaitText(t, bodyOf(y.Agent, "/v1/measurements?job=box"), `"NetIn"`, `"DiskUsed"`, `"DiskWrite"`)

	y.Must("acl", "policy", "apply", "read", harness.File(t, "read.hcl", `namespace "default" { policy = "read" }`))
	var token nomad.ACLToken
	y.Put("/v1/acl/token", nomad.ACLToken{Type: "client", Policies: []string{"read"}}, &token)
	for _, args := range [][]string{{"port-forward", "box", "0:9000"}, {"alloc", "cp", "box:/link", local}, {"alloc", "debug", "-image", tools, box}} {
		harness.Contains(t, y.As(token.SecretID).Run(args...).Output(), "alloc-exec")
	}
	harness.Contains(t, y.As(token.SecretID).Run("job", "logs", "box").Output(), "read-logs", "acl token self")
	audit := func() string { return harness.Must(t, "cat", filepath.Join(y.DataDir, "audit", "audit.log")) }
	awaitText(t, audit, `"port":["9000"]`, `"path":["/copy"]`, `"user":["app"]`, fmt.Sprintf(`"image":[%q]`, tools))
}

func TestFilesPortsAndUsersWorkOnBothBackEnds(t *testing.T) {
	onBothBackEnds(t, "", func(y *yard, engine bool) {
		t := y.t
		const serve = "mkdir -p /www; exec httpd -f -h /www -p 127.0.0.1:9000"
		y.submit(groupJob("box", "service", "network {\nport \"other\" { to = 80 }\n}", shellTask("t", "docker", serve, `ports = ["other"]`, "")))
		box := y.WaitRunning("box", 1)[0].ID
		testkit.Eventually(t, "the copy", func() error {
			copied := y.Run("alloc", "cp", harness.File(t, "index.html", "copied"), "box:/www/")
			return harness.Want(copied.Code == 0, "%s", copied.Output())
		})
		awaitPage(t, forwarded(t, y.Agent, "box", "9000"), "copied")
		harness.Contains(t, y.Must("alloc", "exec", "-user", "app", box, "id"), "uid=1000(app)")
		if engine {
			harness.Contains(t, y.Run("alloc", "debug", "-image", y.image, box, "true").Output(), "runs on a Docker engine")
		}
	})
}
