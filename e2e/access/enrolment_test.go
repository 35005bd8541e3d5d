package access

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/link/pki"
	"caravan/internal/testkit"
)

const withRawExec = `plugin "raw_exec" { config { enabled = true } }` + "\n"

func inPool(pool string) string { return fmt.Sprintf("client { node_pool = %q }\n", pool) }

func newToken(server *harness.Agent, flags ...string) string {
	return strings.TrimSpace(server.Must(append([]string{"join-token", "create"}, flags...)...))
}

// joinNode starts a node with a token, and waits until it is registered and its certificate names it.
func joinNode(t *testing.T, server *harness.Agent, token, config string) *harness.Agent {
	node := newSecure(t, server, "client", "-servers", server.IP)
	relaunch(node, token, config)
	node.WaitHealthy()
	node.WaitLog("exchanged this node's certificate")
	return node
}

func relaunch(node *harness.Agent, token, config string) {
	if node.Process != nil {
		node.Kill()
	}
	node.Reconfigure(config)
	node.Launch("-join-token", token)
}

func claimsOf(t *testing.T, node *harness.Agent) pki.NodeClaims {
	certificate, err := pki.ParseCertificate([]byte(readFile(t, node.DataDir, "tls/agent.pem")))
	testkit.Must(t, err)
	return pki.ClaimsOf(certificate)
}

func poolsOf(server *harness.Agent) map[string]string {
	var nodes []nomad.NodeListStub
	server.Get("/v1/nodes", &nodes)
	pools := map[string]string{}
	for _, node := range nodes {
		pools[node.ID] = node.NodePool
	}
	return pools
}

func TestACertificateIsForOneNodeAndItsPools(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := startSecure(t)
	token := newToken(server)
	node := joinNode(t, server, token, inPool("web"))
	id := node.NodeID()
	if claims := claimsOf(t, node); claims.NodeID != id || fmt.Sprint(claims.NodePools) != "[web]" {
		t.Errorf("node %s has a certificate for %+v", id, claims)
	}
	relaunch(node, token, inPool("vault"))
	node.WaitLog(`it is for the node pool web, and client.node_pool is \"vault\"`)

	copied := newSecure(t, server, "client", "-servers", server.IP, "-node-pool", "web")
	testkit.Must(t, os.CopyFS(filepath.Join(copied.DataDir, "tls"), os.DirFS(filepath.Join(node.DataDir, "tls"))))
	copied.Launch()
	copied.WaitLog("it is for the node " + id[:8])
	if pools := poolsOf(server); len(pools) != 1 || pools[id] != "web" {
		t.Errorf("the nodes are %v", pools)
	}

	limited := newToken(server, "-node-pool", "web", "-node-pool", "batch")
	outsider := newSecure(t, server, "client", "-servers", server.IP)
	relaunch(outsider, limited, inPool("vault"))
	outsider.Wait()
	harness.Contains(t, outsider.Log(), "the join token is for the node pool web or batch")
	for _, pool := range []string{"batch", "web"} {
		relaunch(node, limited, inPool(pool))
		node.WaitHealthy()
		if got := poolsOf(server)[id]; got != pool {
			t.Errorf("the node is in %q, and not %q", got, pool)
		}
	}
}

func TestACertificateEndsWithAPurgeOrARevocation(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := startSecure(t)
	first, second := newToken(server), newToken(server)
	idOf := func(token string) string { return strings.Split(token, ".")[2][:8] }
	node, other := joinNode(t, server, first, ""), joinNode(t, server, first, "")
	id := node.NodeID()
	harness.Contains(t, server.Run("node", "purge", node.Name).Output(), "It stays out")
	node.WaitLog("as the node was purged")
	relaunch(node, second, "")
	node.WaitLog("was purged after this join token was made")
	if _, back := poolsOf(server)[id]; back {
		t.Fatal("the purged node is back")
	}
	relaunch(node, newToken(server), "")
	node.WaitHealthy()

	server.Must("join-token", "revoke", "-keep-nodes", idOf(first))
	other.Restart()
	otherID := other.NodeID()
	harness.Contains(t, server.Must("join-token", "revoke", idOf(first)), "until they get a new token: 1")
	harness.Contains(t, server.Must("node", "status", "-json", otherID), `"down"`, "Node shut out")
	server.Submit(shellJob("default", "pinned", "true", fmt.Sprintf("constraint {\nattribute = \"${node.unique.id}\"\nvalue = %q\n}", otherID)))
	testkit.Eventually(t, "why to name the revocation", func() error {
		got := server.Run("why", "pinned").Output()
		return harness.Want(strings.Contains(got, "its join token was revoked") && strings.Contains(got, "join-token create"), "it says:\n%s", got)
	})
	other.WaitLog("as its join token was revoked")
	node.Restart()
}

func TestCertificatesOfFormat1AreExchangedWhileTasksRun(t *testing.T) {
	release := harness.Release(t)
	if !harness.Enter(t) {
		return
	}
	server := newSecure(t, nil, "server", "-secure")
	server.UseBinary(release)
	server.Launch()
	server.WaitLog("-join-token")
	server.Token = readFile(t, server.DataDir, "management.token")
	token := readFile(t, server.DataDir, "join-client.token")
	oldNode := func(config string) *harness.Agent {
		node := newSecure(t, server, "client", "-servers", server.IP)
		node.UseBinary(release)
		relaunch(node, token, config)
		node.WaitHealthy()
		return node
	}
	node, away := oldNode(withRawExec), oldNode("")
	server.Submit(shellJob("default", "web", "echo $$", ""))
	allocID, _ := firstLine(t, server, "web")
	nodeID, awayID := node.NodeID(), away.NodeID()
	away.Kill()

	for _, a := range []*harness.Agent{server, node} {
		a.UseBinary(harness.Binary())
		a.Restart()
	}
	node.WaitLog("exchanged this node's certificate")
	if claims := claimsOf(t, node); claims.NodeID != nodeID || fmt.Sprint(claims.NodePools) != "[default]" {
		t.Errorf("node %s has a certificate for %+v", nodeID, claims)
	}
	node.Restart()
	if allocs := server.Allocs("web"); len(allocs) != 1 || allocs[0].ID != allocID || allocs[0].TaskStates["t"].Restarts > 0 {
		t.Errorf("the task was disturbed: %+v", allocs)
	}

	// An old agent still joins, and is held to its pool too.
	late := oldNode("")
	relaunch(late, token, inPool("vault"))
	late.WaitLog("it is for the node pool default")

	// A purge holds for a node that has not been seen since the upgrade, under any ID.
	server.Must("node", "purge", awayID)
	testkit.Must(t, os.Remove(filepath.Join(away.DataDir, "client/identity.json")))
	away.Launch()
	away.WaitLog("may be that of one that was purged")
}
