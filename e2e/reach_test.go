//go:build linux

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// serveMarker answers with a text at an address of the host, and serves the git repositories in a folder under /git.
func serveMarker(t *testing.T, address, repositories string) {
	program, _ := exec.LookPath("git")
	routes := http.NewServeMux()
	routes.HandleFunc("/marker", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "of the host") })
	routes.HandleFunc("/moved", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://127.0.0.1:7777/marker", http.StatusFound)
	})
	routes.Handle("/git/", &cgi.Handler{Path: program, Root: "/git", Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repositories, "GIT_HTTP_EXPORT_ALL=1"}})
	listener, err := net.Listen("tcp", address)
	testkit.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() { _ = http.Serve(listener, routes) }()
}

func TestArtifactsAndChecksHaveTheTasksReach(t *testing.T) {
	sealed.Need(t, "git")
	if !harness.Enter(t) {
		return
	}
	const loopback, open = "127.0.0.1:7777", sealed.HostIP + ":7778"
	dir := harness.Dir(t)
	harness.Must(t, "sh", "-ec", `cd "$0"; git init -q repo; cd repo; echo of the host >marker; git add .; git -c user.name=t -c user.email=t@example.com commit -qm x`, dir)
	serveMarker(t, loopback, dir)
	serveMarker(t, open, dir)
	root := newYard(t, harness.Options{Config: "acl { enabled = true }"})
	root.Bootstrap()
	team, trusted := root.member("team"), root.member("trusted", "host-access")

	download := func(name, mode, driver, source string, want ...string) trial {
		artifact := fmt.Sprintf("artifact { source = %q }", source)
		return trial{name, fmt.Sprintf("network { mode = %q }\n", mode) + shellTask("main", driver, "cat /local/m*", "", artifact), want}
	}
	const marker, unseen = "of the host", "not: of the host"
	team.try("team",
		download("none", "none", "exec", "http://"+loopback+"/marker", unseen, "host-access"),
		download("bridge", "bridge", "exec", "http://localhost:7777/marker", unseen, "host-access"),
		download("container", "host", "docker", "http://"+open+"/moved", unseen, "host-access"),
		download("redirect", "bridge", "exec", "http://"+open+"/moved", unseen, "host-access"),
		download("git", "bridge", "exec", "git::http://"+loopback+"/git/repo", unseen, "host-access"),
		download("open", "host", "docker", "http://"+open+"/marker", marker),
		download("named", "bridge", "exec", "git::http://"+root.Name+".node.consul:7778/git/repo", marker),
		download("host", "host", "exec", "http://"+loopback+"/marker", marker),
	)
	trusted.try("trusted", download("none", "none", "exec", "http://"+loopback+"/marker", marker))

	service := func(name, settings, more string) string {
		return fmt.Sprintf("service {\nname = %q\n%s\ncheck {\ntype = \"http\"\npath = \"/marker\"\ninterval = \"1s\"\ntimeout = \"1s\"\n}\n%s\n}\n", name, settings, more)
	}
	const serve = "touch /local/marker; exec httpd -f -h /local -p 0.0.0.0:80"
	hosts := service("loopback", "address = \"127.0.0.1\"\nport = 7777", "") + service("open", "address = \""+sealed.HostIP+"\"\nport = 7778", "")
	for name, c := range map[string]struct {
		who   *yard
		group string
		want  string
	}{
		"bridged": {team, "network {\nmode = \"bridge\"\nport \"http\" { to = 80 }\n}\n" + hosts + service("mapped", `port = "http"`, "") +
			shellTask("t", "docker", serve, "", ""), "loopback=failure mapped=success open=success"},
		"contained": {team, "network {\nport \"http\" { to = 80 }\n}\n" + hosts + service("mapped", `port = "http"`, "") +
			shellTask("t", "docker", serve, `ports = ["http"]`, ""), "loopback=failure mapped=success open=success"},
		"granted": {trusted, "network { mode = \"bridge\" }\n" + hosts + service("meshed", "port = 80", "connect {\nsidecar_service {}\n}") +
			shellTask("t", "docker", serve, "", ""), "loopback=success meshed=success open=success"},
	} {
		c.who.submit(fmt.Sprintf("job %q {\ngroup \"g\" {\n%s}\n}", name, c.group))
		id := root.WaitRunning(name, 1)[0].ID
		testkit.Eventually(t, "the checks of "+name, func() error {
			var checks map[string]struct{ Service, Status, Output string }
			root.Get("/v1/client/allocation/"+id+"/checks", &checks)
			passed := 0
			for _, check := range checks {
				explained := check.Status == "success" || strings.Contains(check.Output, "host-access")
				if explained && strings.Contains(c.want, check.Service+"="+check.Status) {
					passed++
				}
			}
			return harness.Want(passed == 3, "they are %+v, and not %s", checks, c.want)
		})
	}
}
