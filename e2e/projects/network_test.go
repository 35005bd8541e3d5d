package projects

import (
	"fmt"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

// cluster is a server, and nodes on machines of their own.
func cluster(t *testing.T, serverConfig string, nodeConfigs ...string) (server *harness.Agent, nodes []*harness.Agent) {
	server = harness.Start(t, harness.Options{ServerOnly: true, Host: harness.NewHost(t), Config: serverConfig})
	for i, config := range nodeConfigs {
		options := harness.Options{Name: fmt.Sprint("n", i), ClientOnly: true, Host: harness.NewHost(t), Join: []*harness.Agent{server}, Config: config}
		nodes = append(nodes, harness.Start(t, options))
	}
	return server, nodes
}

// member is a group on a node that runs a script, and maps no port.
func member(name, node, mode, script string) string {
	return fmt.Sprintf(`group %[1]q {
constraint {
  attribute = "${node.unique.name}"
  value = %q
}
network { mode = %q }
task %[1]q {
  driver = "docker"
  kill_timeout = "100ms"
  config {
    image = "box:1"
    args = ["sh", "-c", %[4]q]
  }
}
}
`, name, node, mode, script)
}

func TestTheClusterNetworkJoinsNodesAndPartsNamespaces(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server, nodes := cluster(t, `server { cluster_network_subnet = "10.200.0.0/16" }`, "", "ports { wireguard = 5000 }")
	// Nothing but WireGuard's port is open between the nodes.
	sealed.Need(t, "nft")
	harness.Must(t, "nsenter", "--net=/run/netns/host3", "nft", "add table ip wall; add chain ip wall in { type filter hook prerouting priority -400; }; "+
		"add rule ip wall in udp dport 5000 accept; add rule ip wall in ip saddr "+nodes[0].IP+" drop")
	server.Must("namespace", "apply", "other")
	image := saved(t, "box:1", registry.Busybox(t))
	for _, namespace := range []string{"default", "other"} {
		server.Must("image", "push", "-namespace", namespace, image)
	}
	// The web group keeps one connection open, and notes each line that comes.
	server.Submit(`job "shop" {` + member("db", "n0", "cluster", "nc -ll -p 7 -e cat & nc -ll -p 9 -e sh -c 'while echo tick; do usleep 100000; done'") +
		member("web", "n1", "cluster", "until nc db 9 -e sh -c 'cat >>/tmp/ticks'; do sleep 1; done; echo cut >>/tmp/ticks; sleep 1000") + "}")
	server.Submit("job \"guest\" {\nnamespace = \"other\"\n" + member("near", "n0", "cluster", "sleep 1000") + member("far", "n1", "cluster", "sleep 1000") + "}")
	web := running(t, server, "default", "shop", "web")
	await(t, shell(server, web, "echo hello | nc -w 2 db 7; nslookup -type=a db.shop.cluster.nomad"), "hello", "10.200.")
	harness.Contains(t, harness.Must(t, "nsenter", "--net=/run/netns/host3", "cat", "/proc/net/udp"), ":1388 ")

	const knock = "nslookup -type=a db.shop.default.cluster.nomad; echo hello | nc -w 1 db.shop.default.cluster.nomad 7 || echo shut"
	for _, group := range []string{"near", "far"} {
		guest := shell(server, running(t, server, "other", "guest", group), knock)
		await(t, guest, "10.200.", "shut")
		server.Must("intention", "create", "other/"+group, "default/db")
		await(t, guest, "hello")
		server.Must("intention", "delete", "other/"+group, "default/db")
		await(t, guest, "shut")
	}
	// Nor is there a way round by the bridge.
	onBridge := strings.TrimSpace(shell(server, running(t, server, "default", "shop", "db"), `ip -4 -o addr show eth0 | awk -F'[ /]+' '{print $4}'`)())
	harness.Contains(t, shell(server, running(t, server, "other", "guest", "near"), "echo hello | nc -w 1 "+onBridge+" 7 || echo shut")(), "shut")

	await(t, shell(server, web, "cat /tmp/ticks"), "tick")
	for _, a := range append(nodes, server) {
		a.Kill()
	}
	server.Restart()
	for _, node := range nodes {
		node.Restart()
	}
	await(t, shell(server, web, ": >/tmp/ticks; sleep 1; cat /tmp/ticks"), "tick")
	await(t, shell(server, web, "echo again | nc -w 2 db 7"), "again")

	// The name follows a replacement.
	old := running(t, server, "default", "shop", "db")
	server.Must("alloc", "stop", "-detach", old.ID)
	await(t, func() string { return fmt.Sprint(running(t, server, "default", "shop", "db").ID != old.ID) }, "true")
	await(t, shell(server, web, "echo anew | nc -w 2 db 7"), "anew")
}
