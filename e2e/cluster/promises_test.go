package cluster

import (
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

	"caravan/e2e/harness"
	"caravan/e2e/trial"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// site is three servers and two nodes at work, each on a host of its own.
type site struct {
	*testing.T
	*trial.Trial
	servers, nodes servers
	hosts          map[*harness.Agent]*harness.Host
	// dir has the tasks' ledger and locks.
	dir    string
	random *rand.Rand
	// lingers has a fault last until a silent node would be down.
	lingers bool
	// helpersStruck counts the signals that found a keeper or a relay.
	helpersStruck map[string]int
}

// fault returns once it is mended. A server's victim is mostly the leader.
type fault struct {
	name   string
	onNode bool
	reach  trial.Reach
	strike func(s *site, victim *harness.Agent)
}

var faults = []fault{
	{"kill", false, trial.OneServer, (*site).kill},
	{"kill", true, trial.Agents, (*site).kill},
	{"kill the keeper of", true, trial.Agents, func(s *site, node *harness.Agent) { s.signalHelper(node, "keeper", syscall.SIGKILL) }},
	{"kill the relay of", true, trial.Agents, func(s *site, node *harness.Agent) { s.signalHelper(node, "relay", syscall.SIGKILL) }},
	{"kill the agent, keeper and relay of", true, trial.Agents, func(s *site, node *harness.Agent) {
		node.Signal(os.Kill)
		s.signalHelper(node, "keeper", syscall.SIGKILL)
		s.signalHelper(node, "relay", syscall.SIGKILL)
		s.kill(node)
	}},
	{"freeze", false, trial.OneServer, (*site).freeze},
	{"freeze", true, trial.Agents, (*site).freeze},
	{"freeze the keeper and relay of", true, trial.Agents, func(s *site, node *harness.Agent) {
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
			s.signalHelper(node, "keeper", signal)
			s.signalHelper(node, "relay", signal)
			s.hold()
		}
	}},
	{"cut off", false, trial.OneServer, cut(true, true)},
	{"cut off", true, trial.Agents, cut(true, true)},
	{"cut what reaches", false, trial.OneServer, cut(true, false)},
	{"cut what leaves", false, trial.OneServer, cut(false, true)},
	{"fill the disk of", false, trial.OneServer, (*site).fillDisk},
	{"leave behind the log", false, trial.OneServer, (*site).leaveBehind},
	{"restart all with", false, trial.Agents, func(s *site, _ *harness.Agent) {
		for _, server := range s.servers {
			server.Signal(os.Kill)
		}
		for _, server := range s.servers {
			server.Kill()
			server.Launch()
		}
	}},
}

// hold lets the work go on under a fault.
func (s *site) hold() {
	if s.lingers {
		time.Sleep(25 * time.Second)
		s.lingers = false
	}
	s.AwaitWrites()
}

func (s *site) kill(victim *harness.Agent) {
	victim.Kill()
	s.hold()
	victim.Launch()
}

func (s *site) freeze(victim *harness.Agent) {
	victim.Signal(syscall.SIGSTOP)
	s.hold()
	victim.Signal(syscall.SIGCONT)
}

func cut(inward, outward bool) func(*site, *harness.Agent) {
	return func(s *site, victim *harness.Agent) {
		for _, other := range s.servers.without(victim) {
			if inward {
				s.hosts[victim].Deafen(s.hosts[other])
			}
			if outward {
				s.hosts[other].Deafen(s.hosts[victim])
			}
		}
		s.hold()
		for _, a := range append(s.servers.without(victim), victim) {
			s.hosts[a].Heal()
		}
	}
}

func (s *site) fillDisk(victim *harness.Agent) {
	defer fill(s.T, victim.DataDir)()
	before := strings.Count(victim.Log(), "no space left")
	testkit.Eventually(s.T, "a write that does not fit", func() error {
		_ = s.servers.without(victim)[0].Try(http.MethodPut, "/v1/kv/large", noise(400<<10), nil)
		return harness.Want(strings.Count(victim.Log(), "no space left") > before, "all have fitted")
	})
	s.hold()
	_ = s.servers.without(victim)[0].Try(http.MethodDelete, "/v1/kv/large", nil, nil) // it would slow every snapshot
}

func (s *site) leaveBehind(victim *harness.Agent) {
	victim.Kill()
	s.hold()
	for _, other := range s.servers.without(victim) {
		seen := snapshotsOf(other)
		testkit.Eventually(s.T, "new snapshots", func() error {
			return harness.Want(!slices.ContainsFunc(snapshotsOf(other), func(name string) bool { return slices.Contains(seen, name) }), "an old one remains")
		})
	}
	victim.Launch()
	victim.WaitLog("Installed remote snapshot")
}

// signalHelper signals the keeper or the relay of a node. The sealed host has no process but the test's own.
func (s *site) signalHelper(node *harness.Agent, role string, signal syscall.Signal) {
	found := 0
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		name, folder, _ := strings.Cut(textOf(path)(), "\x00")
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		if strings.HasSuffix(name, role) && strings.HasPrefix(folder, node.DataDir+"/") && syscall.Kill(pid, signal) == nil {
			found++
		}
	}
	s.Note("sent %q to %d %s", signal, found, role)
	s.helpersStruck[role] += found
}

// faultsPerSeed keeps a history short enough to read.
const faultsPerSeed = 100

// Each fault strikes once. CARAVAN_FAULTS asks for more, with one cluster for each seed from CARAVAN_SEED on.
func TestNoFaultBreaksAPromise(t *testing.T) {
	t.Parallel()
	seed := trial.Number("CARAVAN_SEED", 1)
	for left := trial.Number("CARAVAN_FAULTS", len(faults)); left > 0; left, seed = left-faultsPerSeed, seed+1 {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			if sealed.Enter(t) {
				newSite(t, seed).endure(min(left, faultsPerSeed))
			}
		})
	}
}

func newSite(t *testing.T, seed int) *site {
	s := &site{
		T: t, dir: harness.Dir(t), random: rand.New(rand.NewPCG(uint64(seed), 0)),
		hosts: map[*harness.Agent]*harness.Host{}, helpersStruck: map[string]int{},
	}
	var hosts []*harness.Host
	s.servers, hosts = newServers(t, 3, func(int) harness.Options {
		return harness.Options{DataDir: smallDisk(t, "48m"), Config: `
log_level = "debug"
server {
  raft_snapshot_interval  = "200ms"
  raft_snapshot_threshold = 32
  raft_trailing_logs      = 16
}`}
	})
	s.servers.launch()
	dataDirs := map[string]string{}
	for range 2 {
		host := harness.NewHost(t)
		node := harness.Start(t, harness.Options{ClientOnly: true, Join: s.servers, Host: host})
		s.nodes, hosts, dataDirs[node.Name] = append(s.nodes, node), append(hosts, host), node.DataDir
	}
	agents := slices.Concat(s.servers, s.nodes)
	for i, a := range agents {
		s.hosts[a] = hosts[i]
	}
	s.Trial = trial.Begin(t, seed, trial.Cluster{
		Client: clientOf(t, agents), DataDirs: dataDirs, Network: "bridge",
		Script: harness.File(t, "task.sh", "dir="+s.dir+"\n"+textOf("testdata/task.sh")()),
		Pace:   400 * time.Millisecond, WorkPace: 2 * time.Second, Patience: 2 * testkit.Patience,
		Ledger: s.ledger, Running: s.running, Leftovers: s.leftovers,
	})
	return s
}

func (s *site) endure(count int) {
	for i := range count {
		f, victim := faults[i%len(faults)], s.servers.leader(s.T)
		if i >= len(faults) {
			f, s.lingers = faults[s.random.IntN(len(faults))], s.random.IntN(50) == 0
			victim = []*harness.Agent{victim, s.servers[s.random.IntN(len(s.servers))]}[s.random.IntN(2)]
		}
		if f.onNode {
			victim = s.nodes[s.random.IntN(len(s.nodes))]
		}
		s.Note("FAULT %s %s", f.name, victim.Name)
		s.Round(f.reach, func() { f.strike(s, victim) })
	}
	s.End()
	s.servers.waitSameRows(s.T)
	for _, server := range s.servers {
		waitNoUnfinishedSnapshot(s.T, server)
	}
	if count >= len(faults) && (s.helpersStruck["keeper"] == 0 || s.helpersStruck["relay"] == 0) {
		s.Errorf("the helpers that were struck are %v", s.helpersStruck)
	}
	s.Logf("%d faults, %d lines in the ledger, and signals to %v", count, len(s.ledger()), s.helpersStruck)
}
