package projects

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
)

func everywhere(id, namespace, image, more string) string {
	return fmt.Sprintf(`job %q {
namespace = %q
type = "system"
group "g" {
network { mode = "none" }
restart { attempts = 0 }
task "t" {
  driver = "docker"
  config {
    image = %q
    args = ["sleep", "1000"]
    %s
  }
}
}
}`, id, namespace, image, more)
}

func TestNodesTakeLayersFromEachOther(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	const host = harness.LANIP + ":5000"
	config := `plugin "docker" { config { insecure_registries = ["` + host + `"] } }`
	server, _ := cluster(t, "", config, config, config, config)
	images := registry.Start(t)
	listener, err := net.Listen("tcp", host)
	testkit.Must(t, err)
	onLAN := &http.Server{Handler: images}
	go func() { _ = onLAN.Serve(listener) }()
	defer onLAN.Close()

	images.Push("open:1", registry.Busybox(t, registry.Text("more", "open")))
	server.Submit(everywhere("open", "default", host+"/open:1", ""))
	server.WaitRunning("open", 4)
	if count := images.Requests("/blobs/"); count != 3 {
		t.Errorf("four nodes fetched a configuration and two layers in %d requests", count)
	}

	images.Push("private:1", registry.Busybox(t, registry.Text("more", "private")))
	images.Protect("private", "ada", "secret")
	server.Submit(everywhere("private", "default", host+"/private:1", "auth {\nusername = \"ada\"\npassword = \"secret\"\n}"))
	server.WaitRunning("private", 4)
	server.Must("namespace", "apply", "other")
	server.Submit(everywhere("private", "other", host+"/private:1", ""))
	await(t, func() string { return strings.ToLower(server.Run("why", "-namespace", "other", "private").Output()) }, "unauthorized")
}

func TestAPushedImageServesOneNamespace(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a, name := harness.Start(t, harness.Options{}), registry.Start(t).Push("decoy:1", registry.Busybox(t))
	name = strings.Replace(name, "decoy", "app", 1) // which the registry lacks
	file := saved(t, name, registry.Busybox(t))
	harness.Contains(t, a.Must("image", "push", file), "sent 1 of 1")
	harness.Contains(t, a.Must("image", "push", file), "sent 0 of 1")
	a.Must("namespace", "apply", "other")
	a.Submit(everywhere("app", "default", name, ""))
	a.Submit(everywhere("app", "other", name, ""))
	a.WaitRunning("app", 1)
	await(t, func() string { return a.Run("why", "-namespace", "other", "app").Output() }, "app:1", "404")
	lacks(t, a.Must("image", "list", "-namespace", "other"), "app:1")

	whole := read(t, file)
	harness.Contains(t, exits(t, 1, a.Run("image", "push", harness.File(t, "cut.tar", whole[:len(whole)/2]))), "cut.tar")
	exits(t, 1, a.Run("image", "remove", name))
	a.Must("job", "stop", "-purge", "-detach", "app")
	await(t, func() string { return a.Run("image", "remove", name).Output() }, "Removed")
	lacks(t, a.Must("image", "list"), "app:1")
}
