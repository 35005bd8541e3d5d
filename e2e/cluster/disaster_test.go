package cluster

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// commandsOf returns the lines of each shell block in a section of the page on recovery.
func commandsOf(t *testing.T, heading string) (blocks []string) {
	_, section, _ := strings.Cut(textOf("../../docs/recovery.md")(), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, rest := range strings.Split(section, "```sh\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		blocks = append(blocks, strings.TrimSpace(block))
	}
	if len(blocks) == 0 {
		t.Fatalf("the page has no commands under %q", heading)
	}
	return blocks
}

// newSecure prepares an agent with no configuration but its flags.
func newSecure(t *testing.T, host *harness.Host, flags ...string) *harness.Agent {
	a := harness.New(t, harness.Options{Host: host, Bare: true, Args: flags, Config: `plugin "raw_exec" { config { enabled = true } }`})
	a.URL, a.CACert = "https://"+a.IP+":4646", filepath.Join(a.DataDir, "tls/ca.pem")
	return a
}

func secretOf(a *harness.Agent, name string) string {
	return strings.TrimSpace(textOf(filepath.Join(a.DataDir, name))())
}

func TestThePageBringsASecureClusterBackFromItsSnapshot(t *testing.T) {
	for name, released := range map[string]bool{"this version": false, "the first release": true} {
		t.Run(name, func(t *testing.T) {
			harness.Release(t)
			if harness.Enter(t) {
				survivesDisaster(t, released)
			}
		})
	}
}

func survivesDisaster(t *testing.T, released bool) {
	dir, firstHost := harness.Dir(t), harness.NewHost(t)
	launch := func(a *harness.Agent) {
		if released {
			a.UseBinary(harness.Release(t))
		}
		a.Launch()
	}
	lost := newSecure(t, firstHost, "-server", "-secure")
	launch(lost)
	lost.WaitLog("-join-token")
	lost.Token = secretOf(lost, "management.token")
	node := newSecure(t, harness.NewHost(t), "-client", "-servers", lost.IP, "-join-token", secretOf(lost, "join-client.token"))
	launch(node)
	pids := filepath.Join(dir, "pids")
	lost.Submit(sleepers("web", 2, pids))
	lost.WaitRunning("web", 2)
	putVariable(lost, "secret", "saved")
	lost.Must("operator", "snapshot", "save", filepath.Join(dir, "backup.snap"))
	lost.Kill()

	// The page's data folder, addresses and tokens are the test's own.
	page := commandsOf(t, "Losing every server")
	flags := func(line string, swap ...string) []string {
		return strings.Fields(strings.NewReplacer(swap...).Replace(strings.TrimPrefix(line, "caravan agent ")))
	}
	fresh := newSecure(t, firstHost, flags(page[0])...)
	fresh.Launch()
	fresh.WaitLog("-join-token")
	firstCA := harness.File(t, "ca.pem", secretOf(fresh, "tls/ca.pem"))
	script := "cd " + dir + "; caravan() { " + harness.Binary() + ` "$@"; }; ` + strings.ReplaceAll(page[1], "/var/lib/caravan", fresh.DataDir)
	harness.Contains(t, firstHost.Must("sh", "-ec", script), "Snapshot Restored")
	fresh.Token = secretOf(fresh, "management.token")
	fresh.WaitLog("has a certificate from the CA of the restored snapshot")
	second := newSecure(t, harness.NewHost(t), flags(page[2], "10.0.0.1", fresh.IP, "TOKEN", secretOf(fresh, "join-server.token"))...)
	second.Token = fresh.Token
	second.Launch()
	second.WaitHealthy()

	// Either cluster's token and CA will do.
	byFirstCA := *fresh
	byFirstCA.CACert = firstCA
	for _, a := range []*harness.Agent{fresh, lost, &byFirstCA, second} {
		wantVariable(t, a, "secret", "saved")
	}
	web := fresh.WaitRunning("web", 2)
	waitText(t, func() string { return fresh.Logs(web[0].ID, "t", "stdout") }, "started")
	fresh.Submit(sleepers("web", 3, pids))
	waitPIDs(t, pids, 3, 3)
	fresh.Restart()
	node.Kill()
	node.Launch()
	fresh.Submit(sleepers("web", 4, pids))
	waitPIDs(t, pids, 4, 4)
}

func TestNodesThatReachNewServersEarlyOrLateKeepTheirTasks(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	dir := harness.Dir(t)
	server := harness.Start(t, harness.Options{ServerOnly: true, Config: quickHeartbeats + "\nserver { failover_heartbeat_ttl = \"4s\" }"})
	early, late := harness.Start(t, harness.Options{ClientOnly: true, Join: servers{server}}), harness.Start(t, harness.Options{ClientOnly: true, Join: servers{server}})
	pids, file := filepath.Join(dir, "pids"), filepath.Join(dir, "backup.snap")
	server.Submit(strings.Replace(sleepers("web", 2, pids), "count", "constraint { distinct_hosts = true }\ncount", 1))
	server.WaitRunning("web", 2)
	// A third node shows when the usual time for a heartbeat has passed.
	witness := harness.Start(t, harness.Options{ClientOnly: true, Join: servers{server}})
	server.Must("operator", "snapshot", "save", file)
	server.Kill()
	late.Kill()
	testkit.Must(t, os.RemoveAll(server.DataDir))

	server.Restart()
	early.WaitLog("these servers are a new cluster")
	waitNodes(t, server, "ready", 2)
	witness.Kill()
	server.Must("operator", "snapshot", "restore", file)
	waitNodes(t, server, "down", 1)
	late.Restart()
	server.Submit(strings.Replace(sleepers("other", 2, pids), "count", "constraint { distinct_hosts = true }\ncount", 1))
	waitPIDs(t, pids, 4, 4)
	if allocs := server.Allocs("web"); len(allocs) != 2 {
		t.Errorf("the job has had %d allocations", len(allocs))
	}
}

func TestOneOfTwoServersIsRemovedWhileItRuns(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	all, _ := startServers(t, 3, "")
	for _, isLeader := range []bool{true, false} {
		removed := all.leader(t)
		if !isLeader {
			removed = all.without(removed)[0]
		}
		all = all.without(removed)
		all[0].Must("operator", "raft", "remove-peer", "-peer-address", removed.RPC)
		all.waitVoters(t)
		removed.Kill()
		putVariable(all[0], "a", removed.Name)
	}
	harness.Contains(t, all[0].Run("operator", "raft", "remove-peer", "-peer-address", all[0].RPC).Output(), "the only server")
}

// hashicorp/raft#696
func TestHandOversThatFailStopNoWrite(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	all, _ := newServers(t, 3, func(int) harness.Options { return harness.Options{DataDir: smallDisk(t, "32m")} })
	all.launch()
	leader := all.leader(t)
	heir := all.without(leader)[0]
	free := fill(t, heir.DataDir)
	testkit.Must(t, leader.Try(http.MethodPut, "/v1/kv/large", noise(400<<10), nil))
	for i := range 2 {
		harness.Contains(t, leader.Run("operator", "raft", "transfer-leadership", "-peer-address", heir.RPC).Output(), "has not caught up")
		putVariable(leader, "a", fmt.Sprint(i))
	}
	free()
	for _, next := range []*harness.Agent{heir, leader} {
		testkit.Eventually(t, "a hand-over", func() error {
			return leader.Try(http.MethodPut, "/v1/operator/raft/transfer-leadership?address="+next.RPC, nil, nil)
		})
		putVariable(next, "a", next.Name)
	}
}

func TestAFrozenFollowerTakesNoNodeDown(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	all, _ := startServers(t, 3, "")
	frozen := all.without(all.leader(t))[0]
	node, pids := harness.Start(t, harness.Options{ClientOnly: true, Join: servers{frozen}}), filepath.Join(harness.Dir(t), "pids")
	node.Submit(sleepers("web", 1, pids))
	node.WaitRunning("web", 1)
	frozen.Signal(syscall.SIGSTOP)
	node.WaitLog("the server has gone silent")
	node.Submit(sleepers("web", 2, pids))
	waitPIDs(t, pids, 2, 2)
	if answer := answerTo(node, "/v1/node/"+node.NodeID())(); strings.Contains(answer, "heartbeat missed") {
		t.Errorf("the node was marked down: %s", answer)
	}
}

func TestTheOnlySecureServerComesBackFromDamage(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server, backup := newSecure(t, harness.NewHost(t), "-server", "-secure"), filepath.Join(harness.Dir(t), "backup.snap")
	start := func() {
		server.Launch()
		server.WaitLog("-join-token")
		server.Token = secretOf(server, "management.token")
	}
	start()
	putVariable(server, "secret", "saved")
	server.Must("operator", "snapshot", "save", backup)
	server.Kill()
	testkit.Must(t, os.Truncate(filepath.Join(server.DataDir, "server/raft/journal"), 100))
	wantRefusal(t, server, "move that folder away, and the data_dir's tls/ too")
	for _, name := range []string{"server", "tls"} {
		testkit.Must(t, os.Rename(filepath.Join(server.DataDir, name), filepath.Join(server.DataDir, name+".old")))
	}
	start()
	server.Must("operator", "snapshot", "restore", backup)
	wantVariable(t, server, "secret", "saved")
}
