package cluster

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/base/version"
	"caravan/internal/testkit"
)

// handOver makes a server the leader.
func (all servers) handOver(t *testing.T, to *harness.Agent) {
	t.Helper()
	testkit.Eventually(t, to.Name+" to lead", func() error {
		if all.leader(t) == to {
			return nil
		}
		return fmt.Errorf("it does not: %w", to.Try(http.MethodPut, "/v1/operator/raft/transfer-leadership?address="+to.RPC, nil, nil))
	})
}

func waitFormat(t *testing.T, server *harness.Agent, want int) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint("format ", want), func() error {
		for line := range strings.Lines(server.Do(http.MethodGet, "/v1/metrics?format=prometheus", nil).Body) {
			if strings.HasPrefix(line, "caravan_server_format") {
				return harness.Want(strings.HasSuffix(line, fmt.Sprintln("", want)), "it is %s", line)
			}
		}
		return fmt.Errorf("%s does not say", server.Name)
	})
}

func TestTheLastReleaseUpgradesOneAgentAtATime(t *testing.T) {
	release := harness.Release(t)
	if !harness.Enter(t) {
		return
	}
	all, _ := newServers(t, 3, func(int) harness.Options { return harness.Options{Config: "telemetry { prometheus_metrics = true }"} })
	var nodes servers
	for i := range 2 {
		nodes = append(nodes, harness.New(t, harness.Options{Name: fmt.Sprint("node", i), ClientOnly: true, Join: all, Host: harness.NewHost(t)}))
	}
	agents := slices.Concat(all, nodes)
	for _, agent := range agents {
		agent.UseBinary(release)
	}
	agents.launch()
	all.waitVoters(t)

	pids, tasks := filepath.Join(harness.Dir(t), "pids"), 0
	load := startLoad(t, agents, 1)
	// After each step, writes go on, new work starts on both nodes, and no old task has restarted.
	check := func() {
		t.Helper()
		load.waitForWrites(t)
		job := strings.Replace(sleepers(fmt.Sprint("job", tasks), 2, pids), "group", "constraint { distinct_hosts = true }\ngroup", 1)
		all[0].Submit(job)
		tasks += 2
		waitPIDs(t, pids, tasks, tasks)
	}
	replace := func(agent *harness.Agent, binary string) {
		t.Helper()
		agent.Stop()
		agent.UseBinary(binary)
		agent.Launch()
		agent.WaitHealthy()
		check()
	}
	check()

	t.Log("a new server leads two old ones, and a new node works for them")
	replace(all[0], harness.Binary())
	all.handOver(t, all[0])
	check()
	replace(nodes[0], harness.Binary())
	waitFormat(t, all[0], 1)
	const newRoute = "/v1/session/create"
	var refusal harness.Response
	testkit.Eventually(t, "the new server's answer", func() error {
		all.handOver(t, all[0])
		refusal = all[0].Do(http.MethodPut, newRoute, "{}")
		return harness.Want(refusal.Status != http.StatusNotFound, "an old server was elected, and says %s", refusal.Body)
	})
	harness.Contains(t, refusal.Body, "upgrade", "server1", "server2")

	t.Log("both go back to the old binary")
	replace(all[0], release)
	replace(nodes[0], release)

	t.Log("all are upgraded")
	replace(all[0], harness.Binary())
	replace(all[1], harness.Binary())
	all.handOver(t, all[1])
	check()
	waitFormat(t, all[1], 1)
	replace(all[2], harness.Binary())
	for _, server := range all {
		waitFormat(t, server, 2)
	}
	all[0].Put(newRoute, "{}", nil)
	check()
	for _, node := range nodes {
		replace(node, harness.Binary())
	}
	load.stopAndCheck(t)
	all.waitSameRows(t)

	t.Log("the old binary now refuses the folder, and leaves it whole")
	all[2].Stop()
	all[2].UseBinary(release)
	wantRefusal(t, all[2], "newer")
	all[2].UseBinary(harness.Binary())
	all[2].Restart()
	all.waitSameRows(t)
}

func TestGoingBackByTheSnapshotKeepsTheTasks(t *testing.T) {
	release := harness.Release(t)
	if !harness.Enter(t) {
		return
	}
	server := harness.New(t, harness.Options{ServerOnly: true})
	node := harness.New(t, harness.Options{ClientOnly: true, Join: servers{server}})
	restartOn := func(binary string, agents ...*harness.Agent) {
		for _, agent := range agents {
			agent.UseBinary(binary)
			agent.Restart()
		}
	}
	restartOn(release, server, node)
	pids, snapshot := filepath.Join(harness.Dir(t), "pids"), filepath.Join(harness.Dir(t), "before.snap")
	server.Submit(sleepers("web", 2, pids))
	server.WaitRunning("web", 2)
	server.Must("operator", "snapshot", "save", snapshot)
	restartOn(harness.Binary(), server, node)
	harness.Contains(t, server.Must("server", "members"), "Caravan", version.Number)

	node.Stop()
	server.Stop()
	testkit.Must(t, os.RemoveAll(filepath.Join(server.DataDir, "server")))
	restartOn(release, server)
	server.Must("operator", "snapshot", "restore", snapshot)
	restartOn(release, node)
	server.Submit(sleepers("later", 1, pids))
	waitPIDs(t, pids, 3, 3)
}

func TestAnOldNodeGetsNoJobThatNeedsWhatItLacks(t *testing.T) {
	release := harness.Release(t)
	if !harness.Enter(t) {
		return
	}
	const withACLs = "acl { enabled = true }\n"
	server := harness.Start(t, harness.Options{ServerOnly: true, Config: withACLs})
	server.Bootstrap()
	node := harness.New(t, harness.Options{ClientOnly: true, Join: servers{server}, Config: withACLs + `client { meta { mode = "private" } }`})
	node.UseBinary(release)
	node.Restart()
	server.Put("/v1/acl/policy/team", nomad.ACLPolicy{Name: "team", Rules: `namespace "default" { policy = "write" }`}, nil)
	var token nomad.ACLToken
	server.Put("/v1/acl/token", nomad.ACLToken{Type: "client", Policies: []string{"team"}}, &token)
	team := server.As(token.SecretID)

	// Only its node can tell what this asks of the host, and the old one does not look.
	team.Submit(`job "late" {
  group "g" {
    task "t" {
      driver = "exec"
      config {
        command  = "/bin/sleep"
        args     = ["600"]
        pid_mode = "${meta.mode}"
      }
    }
  }
}`)
	team.Submit(sleepers("plain", 1, "/dev/null"))
	server.WaitRunning("plain", 1)
	harness.Contains(t, server.Run("why", "late").Output(), "host-access", "pgrade")
	if placed := server.Allocs("late"); len(placed) > 0 {
		t.Fatalf("the old node was given %s", placed[0].ID)
	}
	node.UseBinary(harness.Binary())
	node.Restart()
	server.WaitRunning("late", 1)
}
