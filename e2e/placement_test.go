package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

const healthyAtOnce = "update { min_healthy_time = \"1ms\" }\n"

func sizedJob(id string, memory int, inJob, inGroup string) string {
	return strings.Replace(scriptJob(id, "exec sleep 600", inJob, inGroup), "memory = 32", fmt.Sprint("memory = ", memory), 1)
}

func nodeNames(allocs []*nomad.AllocationListStub) string {
	var names []string
	for _, alloc := range allocs {
		names = append(names, alloc.NodeName)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestPoolsClassesPrioritiesAndDrainsDecideWhereWorkRuns(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{ServerOnly: true})
	start := func(name, settings string) *harness.Agent {
		config := "client {\nmemory_total_mb = 1200\nreserved { memory = 200 }\n" + settings + "\n}"
		return harness.Start(t, harness.Options{Name: name, ClientOnly: true, Join: []*harness.Agent{server}, Config: config})
	}
	small, _, _ := start("small", `node_class = "small"`), start("large", `node_class = "large"`), start("gpu", `node_pool = "gpu"`)
	expect := func(id, nodes string) []*nomad.AllocationListStub {
		t.Helper()
		allocs := server.WaitRunning(id, len(strings.Fields(nodes)))
		if got := nodeNames(allocs); got != nodes {
			t.Fatalf("%s runs on %s, want %s", id, got, nodes)
		}
		return allocs
	}
	server.Submit(sizedJob("daemon", 32, "type = \"system\"\nnode_pool = \"all\"", healthyAtOnce))
	server.Submit(sizedJob("once", 32, `type = "sysbatch"`, ""))
	server.Submit(sizedJob("web", 32, "", healthyAtOnce+"migrate { min_healthy_time = \"1ms\" }\naffinity {\nattribute = \"${node.class}\"\nvalue = \"small\"\n}"))
	server.Submit(sizedJob("cheap", 900, "node_pool = \"gpu\"\npriority = 10", healthyAtOnce))
	expect("daemon", "gpu large small")
	expect("once", "large small")
	web := expect("web", "small")[0]
	cheap := expect("cheap", "gpu")[0]

	// What is reserved is not on offer. Only once it is allowed to does a service evict another.
	server.Submit(sizedJob("urgent", 100, "node_pool = \"gpu\"\npriority = 90", healthyAtOnce))
	harness.Contains(t, server.Run("why", "urgent").Output(), "the most that is free is 68 MiB")
	server.Nomad("operator", "scheduler", "set-config", "-preempt-service-scheduler=true")
	urgent := expect("urgent", "gpu")[0]
	if evicted := server.WaitStatus("cheap", "complete", 1)[0]; evicted.ID != cheap.ID || evicted.PreemptedByAllocation != urgent.ID {
		t.Errorf("the evicted allocation is %+v", evicted)
	}
	server.Must("job", "stop", "-detach", "urgent")
	expect("cheap", "gpu")

	// Batch work stays until the deadline, and a system job until all else has gone.
	server.Nomad("node", "drain", "-enable", "-yes", "-deadline=2s", small.NodeID())
	expect("web", "large")
	expect("daemon", "gpu large")
	finished := func(id string) time.Time {
		for _, alloc := range server.WaitStatus(id, "complete", 1) {
			if alloc.NodeID == web.NodeID {
				return alloc.TaskStates["t"].FinishedAt
			}
		}
		t.Fatalf("%s has not ended on the drained node", id)
		return time.Time{}
	}
	var node nomad.Node
	server.Get("/v1/node/"+web.NodeID, &node)
	for _, id := range []string{"once", "daemon"} {
		if after := finished(id).Sub(node.LastDrain.StartedAt); after < 2*time.Second {
			t.Errorf("%s ended %s into the drain", id, after)
		}
	}
	server.Nomad("node", "eligibility", "-enable", web.NodeID)
	expect("daemon", "gpu large small")
}

func TestAStickyVolumeHoldsItsWorkUntilItsClaimIsDeleted(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	first := harness.Start(t, harness.Options{Name: "first"})
	create := func(node *harness.Agent) {
		first.Nomad("volume", "create", harness.File(t, "data.hcl", fmt.Sprintf("type = \"host\"\nname = \"data\"\nplugin_id = \"mkdir\"\nnode_id = %q", node.NodeID())))
	}
	create(first)
	const volume = "volume \"v\" {\ntype = \"host\"\nsource = \"data\"\nsticky = true\n}"
	first.Must("namespace", "apply", "other")
	first.Submit(sizedJob("stranger", 32, `namespace = "other"`, volume))
	harness.Contains(t, first.Run("why", "-namespace=other", "stranger").Output(), `host volume "data" is missing`)
	first.Submit(sizedJob("db", 32, "", healthyAtOnce+volume))
	first.WaitRunning("db", 1)

	create(harness.Start(t, harness.Options{Name: "second", ClientOnly: true, Join: []*harness.Agent{first}}))
	first.Nomad("node", "drain", "-enable", "-yes", "-force", first.NodeID())
	harness.Contains(t, first.Run("why", "db").Output(), `sticky volume "data"`)
	var claims []struct{ ID string }
	first.Get("/v1/volumes/claims", &claims)
	if len(claims) != 1 {
		t.Fatalf("the claims are %v", claims)
	}
	first.Nomad("volume", "claim", "delete", "-y", claims[0].ID)
	if got := nodeNames(first.WaitRunning("db", 1)); got != "second" {
		t.Errorf("it runs on %s", got)
	}
}

func TestWorkOnASilentNodeIsReplacedAndReconciled(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{ServerOnly: true, Config: "server {\nmin_heartbeat_ttl = \"1s\"\nheartbeat_grace = \"2s\"\n}"})
	first := harness.Start(t, harness.Options{Name: "first", ClientOnly: true, Join: []*harness.Agent{server}})
	server.Submit(sizedJob("plain", 32, "", healthyAtOnce))
	server.Submit(sizedJob("patient", 32, "", healthyAtOnce+"disconnect {\nlost_after = \"1h\"\nreconcile = \"keep_original\"\n}"))
	server.Submit(sizedJob("single", 32, "", healthyAtOnce+"disconnect {\nlost_after = \"1h\"\nreplace = false\n}"))
	server.WaitRunning("plain", 1)
	originals := map[string]string{"patient": server.WaitRunning("patient", 1)[0].ID, "single": server.WaitRunning("single", 1)[0].ID}
	harness.Start(t, harness.Options{Name: "second", ClientOnly: true, Join: []*harness.Agent{server}})

	first.Kill()
	server.WaitStatus("plain", "lost", 1)
	server.WaitStatus("patient", "unknown", 1)
	server.WaitStatus("single", "unknown", 1)
	if got := nodeNames(slices.Concat(server.WaitRunning("plain", 1), server.WaitRunning("patient", 1))); got != "second second" {
		t.Errorf("the replacements run on %s", got)
	}
	harness.Contains(t, server.Run("why", "single").Output(), "node first has been out of reach", "alloc stop")

	first.Restart()
	for id, original := range originals {
		testkit.Eventually(t, id+" to be its original alone", func() error {
			running := server.WaitRunning(id, 1)[0]
			return harness.Want(running.ID == original && running.TaskStates["t"].Restarts == 0, "it runs on %s", running.NodeName)
		})
	}
	if n := len(server.Allocs("single")); n != 1 {
		t.Errorf("a job that is not to be replaced has had %d allocations", n)
	}
}

func TestARolloutIsLiveOnATerminalAndPlainInAPipe(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "script")
	agent := harness.Start(t, harness.Options{})
	version := func(memory int) string {
		return harness.File(t, "web.hcl", sizedJob("web", memory, "", "count = 3\nupdate { min_healthy_time = \"200ms\" }"))
	}
	if piped := agent.Must("job", "run", version(32)); strings.ContainsAny(piped, "\x1b\r") || !strings.Contains(piped, "successful") {
		t.Errorf("in a pipe, it printed %q", piped)
	}
	live := harness.Exec(t, append(agent.Env(), "TERM=xterm"), "", "script", "-qec", "stty cols 100 rows 40; "+harness.Binary()+" job run "+version(40), "/dev/null")
	if !strings.Contains(live.Stdout, "\x1b[") || !strings.Contains(live.Stdout, "successful") || live.Code != 0 {
		t.Errorf("on a terminal, it ended with %d after %q", live.Code, live.Output())
	}

	// Each batch of a restart waits for the one before.
	agent.Nomad("job", "restart", "-yes", "-batch-size=2", "-batch-wait=500ms", "web")
	var starts []time.Time
	testkit.Eventually(t, "three restarts", func() error {
		starts = nil
		for _, alloc := range agent.WaitRunning("web", 3) {
			if task := alloc.TaskStates["t"]; task.Restarts == 1 {
				starts = append(starts, task.LastRestart)
			}
		}
		return harness.Want(len(starts) == 3, "there are %d", len(starts))
	})
	slices.SortFunc(starts, time.Time.Compare)
	if starts[2].Sub(starts[0]) < 400*time.Millisecond {
		t.Errorf("the restarts were at %v", starts)
	}
}
