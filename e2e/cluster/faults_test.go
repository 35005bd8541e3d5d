package cluster

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func snapshotsOf(a *harness.Agent) []string {
	names, _ := filepath.Glob(filepath.Join(a.DataDir, "server/raft/snapshots/*[0-9]"))
	return names
}

func waitNoUnfinishedSnapshot(t *testing.T, a *harness.Agent) {
	t.Helper()
	testkit.Eventually(t, "unfinished snapshots to be removed", func() error {
		names, _ := filepath.Glob(filepath.Join(a.DataDir, "server/raft/snapshots/*.tmp"))
		return harness.Want(len(names) == 0, "%v remain", names)
	})
}

func noise(size int) string {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(rand.Uint32())
	}
	return string(data)
}

const quickHeartbeats = `server {
  min_heartbeat_ttl = "1s"
  heartbeat_grace   = "2s"
}`

func waitNodes(t *testing.T, a *harness.Agent, status string, count int) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("%d nodes to be %s", count, status), func() error {
		var nodes []*nomad.NodeListStub
		err := a.Try(http.MethodGet, "/v1/nodes?filter=Status==%22"+status+"%22", nil, &nodes)
		return harness.Want(err == nil && len(nodes) == count, "%d are (%v)", len(nodes), err)
	})
}

func TestNoAllocationRunsTwiceOnceTheNetworkHeals(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	serverHost, lostHost := harness.NewHost(t), harness.NewHost(t)
	server := harness.Start(t, harness.Options{ServerOnly: true, Host: serverHost, Config: quickHeartbeats})
	harness.Start(t, harness.Options{ClientOnly: true, Join: servers{server}, Host: lostHost})
	pids := filepath.Join(harness.Dir(t), "pids")
	server.Submit(sleepers("web", 1, pids))
	server.WaitRunning("web", 1)
	harness.Start(t, harness.Options{ClientOnly: true, Join: servers{server}, Host: harness.NewHost(t)})

	serverHost.Deafen(lostHost)
	lostHost.Deafen(serverHost)
	waitNodes(t, server, "down", 1)
	waitPIDs(t, pids, 2, 2)
	serverHost.Heal()
	lostHost.Heal()
	waitNodes(t, server, "ready", 2)
	waitPIDs(t, pids, 2, 1)
	server.WaitRunning("web", 1)
}

func TestManySilentNodesAreGivenLonger(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{ServerOnly: true, Config: quickHeartbeats})
	nodes := harness.Spawn(t, nil, harness.Binary(), "simulate", "-servers", server.RPC, "-nodes", "12", "-racks", "3")
	waitNodes(t, server, "ready", 12)
	server.Submit(sleepers("web", 24, "/dev/null"))
	server.WaitRunning("web", 24)
	nodes.Signal(syscall.SIGSTOP)
	server.WaitLog("went silent together")
	nodes.Signal(syscall.SIGCONT)
	server.Submit(sleepers("web", 25, "/dev/null"))
	server.WaitRunning("web", 25)
	if allocs := server.Allocs("web"); len(allocs) != 25 {
		t.Fatalf("the job has had %d allocations", len(allocs))
	}
	nodes.Kill()
	waitNodes(t, server, "down", 12)
}

// A new leader takes up what the old one had begun, and does none of it again.
func TestANewLeaderResumesRolloutsDrainsAndReschedules(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	all, _ := startServers(t, 3, "")
	nodes := servers{}
	for range 2 {
		nodes = append(nodes, harness.Start(t, harness.Options{ClientOnly: true, Join: all}))
	}
	api, pids := nodes[0], filepath.Join(harness.Dir(t), "pids")
	depose := func() { all.leader(t).Restart() }
	web := strings.Replace(sleepers("web", 2, pids), "count", `update { min_healthy_time = "1s" }
    migrate { min_healthy_time = "1s" }
    count`, 1)
	api.Must("job", "run", harness.File(t, "web.hcl", web))
	api.Submit(`job "flaky" {
  type = "batch"
  group "g" {
    restart { attempts = 0 }
    reschedule {
      attempts = 1
      interval = "1h"
      delay    = "5s"
    }
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/false" }
    }
  }
}`)
	api.WaitStatus("flaky", "failed", 1)
	api.Submit(strings.Replace(web, "started", "updated", 1))
	depose()
	testkit.Eventually(t, "the rollout", func() error {
		var deployment nomad.Deployment
		err := api.Try(http.MethodGet, "/v1/job/web/deployment", nil, &deployment)
		return harness.Want(deployment.JobVersion == 1 && deployment.Status == "successful", "it is %s (%v)", deployment.Status, err)
	})
	waitPIDs(t, pids, 4, 2)
	api.WaitStatus("flaky", "failed", 2)

	running, moved := api.WaitRunning("web", 2), 0
	for _, alloc := range running {
		if alloc.NodeID == running[0].NodeID {
			moved++
		}
	}
	api.Must("node", "drain", "-enable", "-yes", "-detach", running[0].NodeID)
	depose()
	testkit.Eventually(t, "the drain", func() error {
		var node nomad.Node
		err := api.Try(http.MethodGet, "/v1/node/"+running[0].NodeID, nil, &node)
		return harness.Want(node.LastDrain != nil && node.LastDrain.Status == "complete", "it is %+v (%v)", node.LastDrain, err)
	})
	waitPIDs(t, pids, 4+moved, 2)
	if allocs := api.Allocs("flaky"); len(allocs) != 2 {
		t.Fatalf("the job with one reschedule has had %d allocations", len(allocs))
	}
}
