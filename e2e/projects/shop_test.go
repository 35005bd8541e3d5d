package projects

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
)

// The database adds each line that it is sent to its rows, and answers with all of them. It listens late, as real ones do.
const shop = `
services:
  db:
    image: store:1
    command: [sh, -c, "sleep 1; exec nc -ll -p 5432 -e /serve"]
    init: true
    restart: always
    volumes: [rows:/data]
    deploy: {placement: {constraints: ["node.hostname != web-node"]}}
  migrate:
    image: app:1
    command: sh -c 'echo "schema $$(cat /version) by $$(cat /run/secrets/user)" | nc db 5432 | grep schema'
    secrets: [user]
    depends_on: {db: {condition: service_healthy}}
  web:
    image: app:1
    command: httpd -f -h /www
    init: true
    ports: ["8080:80"]
    deploy: {placement: {constraints: ["node.hostname != db-node", "node.hostname != third"]}}
    depends_on: {migrate: {condition: service_completed_successfully}}
volumes:
  rows:
secrets:
  user: {file: user.txt}
`

func shopFolder(t *testing.T) string {
	return folder(t, "shop", files{"compose.yaml": shop, "user.txt": "ada"})
}

func storeImage(t *testing.T) string {
	serve := registry.Text("serve", "#!/bin/sh\nread row\n[ -z \"$row\" ] || echo \"$row\" >>/data/rows\ncat /data/rows\n")
	img := registry.Busybox(t, serve, registry.Folder("data", 0, 0o755), registry.Text("data/rows", "first row\n"))
	return saved(t, "store:1", img, "CMD-SHELL", "echo | nc 127.0.0.1 5432")
}

func appImage(t *testing.T, version string) string {
	cgi := registry.Text("www/cgi-bin/index.cgi", "#!/bin/sh\necho\ncat /version\necho \"$QUERY_STRING\" | nc db 5432\n")
	return saved(t, "app:1", registry.Busybox(t, cgi, registry.Text("version", version+"\n")))
}

func TestAProjectRunsUnderUpAndKeepsItsRows(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	dir, store, env := shopFolder(t), storeImage(t), []string{"PATH=/nowhere", "XDG_STATE_HOME=" + harness.Dir(t)}
	testkit.Must(t, os.Chdir(dir)) // the test has a process of its own
	harness.Contains(t, harness.Must(t, harness.Binary(), "job", "convert"), "may_finish", "seed ", "create = true", `condition = "completed"`)
	for _, version := range []string{"one", "two"} {
		command := []string{"up", "-image", store, "-image", appImage(t, version)}
		up := harness.Spawn(t, env, harness.Binary(), command...)
		await(t, page("http://127.0.0.1:8080/?order-"+version), "first row\nschema one by ada\norder-one\n", "order-"+version)
		if count := strings.Count(page("http://127.0.0.1:8080/")(), "schema "+version); count != 1 {
			t.Errorf("the migration ran %d times", count)
		}
		harness.Contains(t, exits(t, 1, harness.Exec(t, env, "", harness.Binary(), command...)), `another "up" has the volume shop_rows`)
		up.Signal(syscall.SIGINT)
		if up.Wait() != 0 {
			t.Error("Ctrl-C is no failure")
		}
	}
}

// secureCluster is three machines, each a server and a node.
func secureCluster(t *testing.T) (agents []*harness.Agent) {
	for i, name := range []string{"third", "web-node", "db-node"} {
		args := []string{"-server", "-client", "-secure"}
		if i > 0 {
			args = []string{"-server", "-client", "-servers", agents[0].IP, "-join-token", read(t, agents[0].DataDir, "join-server.token")}
		}
		a := harness.New(t, harness.Options{Name: name, Host: harness.NewHost(t), Bare: true, Args: args})
		a.URL, a.CACert = "https://"+a.IP+":4646", filepath.Join(a.DataDir, "tls/ca.pem")
		a.Launch()
		agents = append(agents, a)
		agents[0].WaitLog("-join-token")
		a.Token = read(t, agents[0].DataDir, "management.token")
		a.WaitHealthy()
		if i == 0 { // each late heartbeat would put a new server's vote off by ten seconds
			a.Must("operator", "autopilot", "set-config", "-last-contact-threshold", "5s")
		}
	}
	testkit.Eventually(t, "three voters", func() error {
		peers := agents[0].Run("operator", "raft", "list-peers").Output()
		return harness.Want(strings.Count(peers, "true") == 3, "they are:\n%s", peers)
	})
	return agents
}

func TestAProjectRunsOnASecureClusterAndKeepsItsRows(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agents := secureCluster(t)
	first, web := agents[0], agents[1]
	first.Must("node", "eligibility", "-disable", first.NodeID())

	// A colleague has only the line that the cluster printed.
	home := harness.Dir(t)
	colleague := func(args ...string) harness.Result {
		return harness.Exec(t, []string{"HOME=" + home, "XDG_CONFIG_HOME="}, "", harness.Binary(), args...)
	}
	first.Must("acl", "policy", "apply", "developers", harness.File(t, "policy.hcl", `namespace "default" {
policy = "write"
variables {
  path "nomad/jobs/*" { capabilities = ["read", "write"] }
}
}
host_volume "*" { policy = "write" }`))
	line := regexp.MustCompile(`caravan (context add .*)`).FindStringSubmatch(first.Must("context", "share", "-policy", "developers", "prod"))[1]
	lacks(t, line, first.Token)
	exits(t, 0, colleague(strings.Fields(line)...))
	if info, err := os.Stat(filepath.Join(home, ".config/caravan/contexts.json")); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the contexts' file: %v, %v", info, err)
	}

	dir, site := shopFolder(t), fmt.Sprintf("http://%s:8080/", web.IP)
	exits(t, 0, colleague("image", "push", storeImage(t)))
	harness.Contains(t, exits(t, 0, colleague("image", "push", appImage(t, "one"))), "sent 1 of 2 layers")
	exits(t, 0, colleague("job", "run", dir))
	await(t, page(site), "one\n") // with no check, it counts as healthy before it listens
	harness.Contains(t, page(site+"?order")(), "one\nfirst row\nschema one by ada\norder\n")
	db := running(t, first, "default", "shop", "db")
	if db.NodeName != "db-node" {
		t.Fatalf("the database is on %s", db.NodeName)
	}
	lacks(t, first.Must("job", "inspect", "shop"), `ada"`)
	exits(t, 0, colleague("job", "plan", dir))

	// The machine that took the push is lost, and so is the context's first address.
	exits(t, 0, colleague("image", "push", appImage(t, "two")))
	first.Kill()
	await(t, func() string { return colleague("job", "run", dir).Output() }, "successful")
	await(t, page(site), "two\n")
	harness.Contains(t, page(site)(), "two\nfirst row\nschema one by ada\norder\nschema two by ada\n")
	if now := running(t, web, "default", "shop", "db"); now.ID != db.ID {
		t.Error("the database was replaced, although it did not change")
	}
	harness.Contains(t, exits(t, 1, colleague("image", "remove", "app:1")), "named by a kept version of: shop")

	write(t, dir, files{"compose.override.yaml": "services: {db: {environment: {TUNED: yes}}}"})
	exits(t, 0, colleague("job", "run", dir))
	if now := running(t, web, "default", "shop", "db"); now.ID == db.ID {
		t.Error("the database was not replaced")
	}
	await(t, page(site), "order\nschema two by ada\n")
	if count := strings.Count(page(site)(), "schema"); count != 3 {
		t.Errorf("there were %d migrations for three versions", count)
	}
}

func TestAMigrationThatFailsLeavesTheAppAsItWas(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a, dir := harness.Start(t, harness.Options{}), shopFolder(t)
	a.Must("image", "push", storeImage(t), appImage(t, "one"))
	a.Must("job", "run", dir)
	web := running(t, a, "default", "shop", "web")
	write(t, dir, files{"compose.override.yaml": "services: {migrate: {command: 'false'}, web: {environment: {NEW: yes}}}"})
	exits(t, 1, a.Run("job", "run", dir))
	if now := running(t, a, "default", "shop", "web"); now.ID != web.ID {
		t.Error("the app was replaced")
	}
	harness.Contains(t, a.Run("why", "shop").Output(), "migrate")
	harness.Contains(t, exits(t, 1, a.Run("apply", "-diff", dir)), "its rollout failed")
	exits(t, 1, a.Run("apply", dir))
	write(t, dir, files{"compose.override.yaml": "services: {db: {healthcheck: {test: [CMD, curl], retries: 1}}}"})
	harness.Contains(t, exits(t, 1, a.Run("job", "run", dir)), "executable file not found")
	write(t, dir, files{"compose.override.yaml": "services: {web: {environment: {NEW: yes}}}"})
	harness.Contains(t, a.Must("job", "run", dir), "shop.web[0]: port p80 is at")
	harness.Contains(t, shell(a, running(t, a, "default", "shop", "web"), "echo $NEW")(), "yes")
}

func TestAProjectIsBuiltByDockerAndRunsOnAnEngine(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	startDockerd(t)
	a := harness.Start(t, harness.Options{Config: `plugin "docker" { config { engine = "docker" } }`})
	harness.Must(t, "docker", "load", "-i", appImage(t, "one"))
	harness.Must(t, "docker", "tag", "app:1", "base")
	dir := shopFolder(t)
	write(t, dir, files{"compose.override.yaml": "services: {web: {build: .}}", "Dockerfile": "FROM base\nCOPY version /\n", "version": "built\n"})
	a.Must("image", "push", storeImage(t))
	a.Must("job", "run", dir)
	await(t, page("http://127.0.0.1:8080/"), "built\nfirst row\nschema built by ada\n")
	exits(t, 0, a.Run("apply", "-diff", dir))
	write(t, dir, files{"version": "newer\n"})
	exits(t, 1, a.Run("apply", "-diff", dir))
	harness.Contains(t, a.Must("image", "push", "base"), "Pushed base")
}
