package cluster

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// trial is three servers under steady writes.
type trial struct {
	*testing.T
	all   servers
	hosts []*harness.Host
	load  *load
}

func (r *trial) hostOf(a *harness.Agent) *harness.Host { return r.hosts[slices.Index(r.all, a)] }

// fault is given the leader, or else any server. It returns once it is mended.
type fault struct {
	name string
	run  func(r *trial, victim *harness.Agent)
}

func cut(inward, outward bool) func(*trial, *harness.Agent) {
	return func(r *trial, victim *harness.Agent) {
		for _, other := range r.all.without(victim) {
			if inward {
				r.hostOf(victim).Deafen(r.hostOf(other))
			}
			if outward {
				r.hostOf(other).Deafen(r.hostOf(victim))
			}
		}
		r.load.waitForWrites(r.T)
		for _, host := range r.hosts {
			host.Heal()
		}
	}
}

var faults = []fault{
	{"kill", func(r *trial, victim *harness.Agent) {
		victim.Kill()
		r.load.waitForWrites(r.T)
		victim.Launch()
	}},
	{"cut off", cut(true, true)},
	{"cut what reaches", cut(true, false)},
	{"cut what leaves", cut(false, true)},
	{"freeze", func(r *trial, victim *harness.Agent) {
		victim.Signal(syscall.SIGSTOP)
		r.load.waitForWrites(r.T)
		victim.Signal(syscall.SIGCONT)
	}},
	{"restart all with", func(r *trial, _ *harness.Agent) {
		for _, server := range r.all {
			server.Signal(os.Kill)
		}
		for _, server := range r.all {
			server.Kill()
			server.Launch()
		}
	}},
	{"fill the disk of", func(r *trial, victim *harness.Agent) {
		defer fill(r.T, victim.DataDir)()
		before := strings.Count(victim.Log(), "no space left")
		testkit.Eventually(r.T, "a write that does not fit", func() error {
			_ = r.all.without(victim)[0].Try(http.MethodPut, "/v1/kv/large", noise(400<<10), nil)
			return harness.Want(strings.Count(victim.Log(), "no space left") > before, "all have fitted")
		})
		r.load.waitForWrites(r.T)
	}},
	{"leave behind the log", func(r *trial, victim *harness.Agent) {
		victim.Kill()
		others := r.all.without(victim)
		r.load.waitForWrites(r.T)
		for _, other := range others {
			seen := snapshotsOf(other)
			testkit.Eventually(r.T, "new snapshots", func() error {
				return harness.Want(!slices.ContainsFunc(snapshotsOf(other), func(name string) bool { return slices.Contains(seen, name) }), "an old one remains")
			})
		}
		victim.Launch()
		victim.WaitLog("Installed remote snapshot")
	}},
}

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

func number(variable string, otherwise int) int {
	n, _ := strconv.Atoi(os.Getenv(variable))
	return cmp.Or(n, otherwise)
}

// Each fault strikes the leader once. CARAVAN_FAULTS asks for more, in the order that CARAVAN_SEED gives.
func TestNoFaultLosesAWriteOrATask(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	seed, count := number("CARAVAN_SEED", 1), number("CARAVAN_FAULTS", len(faults))
	r, random := &trial{T: t}, rand.New(rand.NewPCG(uint64(seed), 0))
	r.all, r.hosts = newServers(t, 3, func(int) harness.Options {
		return harness.Options{DataDir: smallDisk(t, "96m"), Config: `
log_level = "debug"
server {
  raft_snapshot_interval  = "200ms"
  raft_snapshot_threshold = 16
  raft_trailing_logs      = 8
}`}
	})
	r.all.launch()
	agents := r.all.without()
	for range 2 {
		agents = append(agents, harness.Start(t, harness.Options{ClientOnly: true, Join: r.all, Host: harness.NewHost(t)}))
	}
	pids := filepath.Join(harness.Dir(t), "pids")
	agents[0].Submit(sleepers("steady", 4, pids))
	waitPIDs(t, pids, 4, 4)

	r.load = startLoad(t, agents, seed)
	for i := range count {
		f, victim := faults[i%len(faults)], r.all.leader(t)
		if i >= len(faults) {
			if f = faults[random.IntN(len(faults))]; random.IntN(3) == 0 {
				victim = r.all[random.IntN(len(r.all))]
			}
		}
		began := time.Now()
		t.Logf("seed %d, fault %d: %s %s", seed, i+1, f.name, victim.Name)
		f.run(r, victim)
		for _, server := range r.all {
			testkit.Eventually(t, server.Name+" to catch up", func() error { return server.Try(http.MethodGet, "/v1/namespaces", nil, nil) })
		}
		r.load.waitForWrites(t)
		t.Logf("mended after %s", time.Since(began).Round(time.Millisecond))
	}
	r.load.stopAndCheck(t)
	r.all.waitSameRows(t)
	for _, server := range r.all {
		waitNoUnfinishedSnapshot(t, server)
	}
	waitPIDs(t, pids, 4, 4)
	if allocs := agents[0].Allocs("steady"); len(allocs) != 4 {
		t.Fatalf("the job has had %d allocations", len(allocs))
	}
}

const quickHeartbeats = `server {
  min_heartbeat_ttl      = "1s"
  heartbeat_grace        = "2s"
  failover_heartbeat_ttl = "4s"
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
