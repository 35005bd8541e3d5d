package cluster

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// quickPilot gives a new server its vote soon, even if its heartbeats come late.
const quickPilot = `autopilot { server_stabilization_time = "100ms", last_contact_threshold = "5s" }` + "\n"

func TestServersStartedInAnyOrderMakeOneCluster(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// More servers than bootstrap_expect, and each knows only its neighbour.
	var all servers
	for i := range 5 {
		all = append(all, harness.New(t, harness.Options{
			ServerOnly: true, Expect: 3, Config: quickPilot, Join: []*harness.Agent{{Serf: fmt.Sprintf("%s:%d", sealed.HostIP, 4648+10*((i+1)%5))}},
		}))
	}
	servers{all[3], all[0], all[4], all[2], all[1]}.launch()
	all.waitVoters(t)
	formed := 0
	for _, server := range all {
		formed += strings.Count(server.Log(), "formed a new cluster")
	}
	if formed != 1 {
		t.Fatalf("%d clusters were formed", formed)
	}
	putVariable(all[0], "a", "1")
	for _, server := range all {
		wantVariable(t, server, "a", "1")
	}
	testkit.Eventually(t, "five servers and one leader", func() error {
		members := all[2].Nomad("server", "members")
		return harness.Want(strings.Count(members, "alive") == 5 && strings.Count(members, "true") == 1, "they are:\n%s", members)
	})
	testkit.Eventually(t, "every server to be healthy", func() error {
		if err := all[1].Try(http.MethodGet, "/v1/operator/autopilot/health", nil, nil); err != nil {
			return err
		}
		shown := harness.Exec(t, all[1].Env(), "", "nomad", "operator", "autopilot", "health")
		return harness.Want(shown.Code == 0 && strings.Contains(shown.Stdout, "true"), "nomad says:\n%s", shown.Output())
	})
}

func TestServerJoinFormsAndOthersAreRefused(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	const key = `server { encrypt = "cg8StVXbQJ0gPvMd9o7yrg==" }`
	start := func(expect int, config string) *harness.Agent {
		a := harness.New(t, harness.Options{ServerOnly: true, Expect: expect, Config: config})
		a.Launch()
		a.WaitLog("agent started")
		return a
	}
	first, second := start(2, key), start(2, key)
	first.WaitLog("this server waits for others")
	second.Must("server", "join", first.Serf)
	servers{first, second}.waitVoters(t)

	stranger := start(1, key)
	stranger.WaitHealthy()
	for want, other := range map[string]*harness.Agent{
		"different clusters": stranger, "encrypt keys differ": start(3, ""),
	} {
		result := other.Run("server", "join", first.RPC)
		harness.Contains(t, result.Output(), want)
		if result.Code == 0 {
			t.Errorf("the join that says %q ended with status 0", want)
		}
	}
	servers{first, second}.waitVoters(t)
	wantRefusal(t, harness.New(t, harness.Options{Config: `server { server_join { retry_join = ["provider=k8s"] } }`}), "provider=k8s is not built in")
}

func TestAnyAgentAnswersAndNodesOutliveTheirServer(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	all, _ := startServers(t, 3, "")
	pids := filepath.Join(harness.Dir(t), "pids")
	node := harness.Start(t, harness.Options{ClientOnly: true, Join: all[:1], Host: harness.NewHost(t)})
	bystander := harness.Start(t, harness.Options{ClientOnly: true, Join: all[1:2], Host: harness.NewHost(t), Config: `datacenter = "elsewhere"`})
	bystander.Submit(strings.Replace(sleepers("web", 1, pids), "{", `{
  datacenters = ["dc1"]`, 1))
	alloc := bystander.WaitRunning("web", 1)[0]
	reach := func(agents ...*harness.Agent) {
		for _, a := range agents {
			testkit.Eventually(t, "the logs through "+a.Name, func() error {
				logs := a.Logs(alloc.ID, "t", "stdout")
				return harness.Want(logs == "started\n", "they are %q", logs)
			})
			harness.Contains(t, a.Must("alloc", "exec", alloc.ID, "echo", "through", a.Name), "through "+a.Name)
			putVariable(a, "last", a.Name)
			wantVariable(t, agents[0], "last", a.Name)
		}
	}
	reach(all[0], all[1], all[2], node, bystander)

	// The node was told of one server only, and starts again while that is gone.
	all[0].Kill()
	reach(all[1], all[2], node, bystander)
	node.Restart()
	reach(all[2], node)
	waitPIDs(t, pids, 1, 1)
}

func TestAChangedAddressIsSurvived(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	all, _ := startServers(t, 3, quickPilot)
	putVariable(all[0], "a", "1")
	move := func(i int, join []*harness.Agent, host *harness.Host) {
		all[i] = harness.New(t, harness.Options{Name: all[i].Name, ServerOnly: true, Expect: 3, Join: join, Host: host, DataDir: all[i].DataDir})
		all[i].Launch()
	}
	all[2].Kill()
	move(2, all[:1], harness.NewHost(t))
	all.waitVoters(t)

	// All at once, so that there is no leader to record the new addresses.
	first := harness.NewHost(t)
	for _, server := range all {
		server.Kill()
	}
	join := []*harness.Agent{{Serf: first.IP + ":4648"}}
	move(0, join, first)
	move(1, join, harness.NewHost(t))
	move(2, join, harness.NewHost(t))
	all.waitVoters(t)
	wantVariable(t, all[1], "a", "1")
}

func TestServersComeAndGoWithoutRiskingTheQuorum(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	all, _ := startServers(t, 3, quickPilot+"leave_on_terminate = true")
	putVariable(all[0], "a", "1")
	add := func() *harness.Agent {
		all = append(all, harness.Start(t, harness.Options{ServerOnly: true, Join: all[:1], Host: harness.NewHost(t), Config: "leave_on_terminate = true"}))
		all.waitVoters(t)
		return all[len(all)-1]
	}
	lose := func(server *harness.Agent) {
		server.Kill()
		all = all.without(server)
		waitMember(t, all[0], server.Name, "failed")
	}

	// A dead server keeps its place until there are three without it.
	dead := all.leader(t)
	lose(dead)
	append(all.without(), dead).waitVoters(t)
	for range 3 {
		harness.Contains(t, all[0].Run("operator", "raft", "transfer-leadership", "-peer-address", dead.RPC).Output(), "does not answer")
		putVariable(all[0], "led", "still")
	}
	wantVariable(t, add(), "a", "1")

	leaver := all.leader(t)
	leaver.Stop()
	if strings.Contains(leaver.Log(), "did not leave") {
		t.Error("the leader did not leave gracefully")
	}
	all = all.without(leaver)
	all.waitVoters(t)
	waitMember(t, all[0], leaver.Name, "left")

	forced := add()
	harness.Contains(t, all[0].Run("server", "force-leave", forced.Name+".global").Output(), "is alive")
	lose(forced)
	all[0].Nomad("server", "force-leave", forced.Name+".global")
	all.waitVoters(t)

	removed := add()
	lose(removed)
	testkit.Eventually(t, "the peer's removal", func() error {
		return all[0].Try(http.MethodDelete, "/v1/operator/raft/peer?address="+removed.RPC, nil, nil)
	})
	all.waitVoters(t)

	heir := all.without(all.leader(t))[0]
	all[0].Nomad("operator", "raft", "transfer-leadership", "-peer-address", heir.RPC)
	servers{heir}.leader(t)
	all[0].Nomad("operator", "autopilot", "set-config", "-max-trailing-logs", "777")
	harness.Contains(t, all[1].Must("operator", "autopilot", "get-config"), "777")
	harness.Contains(t, all[1].Must("operator", "raft", "list-peers"), heir.RPC, "leader", "follower")
}

func TestAgentsFindEachOtherInConsul(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "consul")
	const config = `consul { address = "127.0.0.1:8500" }`
	var all servers
	for range 2 {
		all = append(all, harness.New(t, harness.Options{ServerOnly: true, Expect: 2, Config: config}))
		all[len(all)-1].Launch()
	}
	harness.Spawn(t, nil, "consul", "agent", "-dev", "-hcl", "disable_update_check = true")
	node := harness.Start(t, harness.Options{ClientOnly: true, Config: config})
	all.waitVoters(t)
	harness.Contains(t, all[1].Must("node", "status"), node.Name, "ready")
}
