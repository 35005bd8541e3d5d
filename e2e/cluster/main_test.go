// Package cluster tests many agents together, through the loss of machines, links and disks.
package cluster

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestMain(m *testing.M) { harness.Main(m) }

type servers []*harness.Agent

// newServers prepares n servers that join each other, each on a host of its own.
func newServers(t *testing.T, n int, options func(i int) harness.Options) (all servers, hosts []*harness.Host) {
	var addresses []*harness.Agent
	for range n {
		host := harness.NewHost(t)
		hosts, addresses = append(hosts, host), append(addresses, &harness.Agent{Serf: host.IP + ":4648", RPC: host.IP + ":4647"})
	}
	for i, host := range hosts {
		o := options(i)
		o.Name, o.Host, o.ServerOnly, o.Expect, o.Join = fmt.Sprint("server", i), host, true, n, addresses
		all = append(all, harness.New(t, o))
	}
	return all, hosts
}

func startServers(t *testing.T, n int, config string) (servers, []*harness.Host) {
	all, hosts := newServers(t, n, func(int) harness.Options { return harness.Options{Config: config} })
	all.launch()
	return all, hosts
}

func (all servers) launch() {
	for _, server := range all {
		server.Launch()
	}
	for _, server := range all {
		server.WaitHealthy()
	}
}

func (all servers) without(gone ...*harness.Agent) servers {
	return slices.DeleteFunc(slices.Clone(all), func(a *harness.Agent) bool { return slices.Contains(gone, a) })
}

// leader waits until the first server names one of the list.
func (all servers) leader(t *testing.T) (leader *harness.Agent) {
	t.Helper()
	testkit.Eventually(t, "a leader", func() error {
		var address string
		err := all[0].Try(http.MethodGet, "/v1/status/leader", nil, &address)
		at := slices.IndexFunc(all, func(a *harness.Agent) bool { return a.RPC == address })
		if at < 0 {
			return fmt.Errorf("it is %q: %v", address, err)
		}
		leader = all[at]
		return nil
	})
	return leader
}

// waitVoters waits until exactly these servers vote.
func (all servers) waitVoters(t *testing.T) {
	t.Helper()
	var want []string
	for _, server := range all {
		want = append(want, server.RPC+" true")
	}
	slices.Sort(want)
	testkit.Eventually(t, fmt.Sprint("the voters ", want), func() error {
		var raft nomad.RaftConfiguration
		var got []string
		err := all[0].Try(http.MethodGet, "/v1/operator/raft/configuration", nil, &raft)
		for _, server := range raft.Servers {
			got = append(got, fmt.Sprint(server.Address, " ", server.Voter))
		}
		slices.Sort(got)
		return harness.Want(slices.Equal(got, want), "they are %v (%v)", got, err)
	})
}

func (all servers) waitSameRows(t *testing.T) {
	t.Helper()
	testkit.Eventually(t, "the replicas to hash the same", func() error {
		var hashes []string
		for _, server := range all {
			var replica struct{ Hash string }
			if err := server.Try(http.MethodGet, "/v1/operator/raft/hash", nil, &replica); err != nil {
				return err
			}
			hashes = append(hashes, replica.Hash)
		}
		return harness.Want(len(slices.Compact(slices.Clone(hashes))) == 1 && hashes[0] != "", "they are %v", hashes)
	})
}

func waitMember(t *testing.T, asked *harness.Agent, name, status string) {
	t.Helper()
	testkit.Eventually(t, name+" to be "+status, func() error {
		var answer nomad.ServerMembers
		err := asked.Try(http.MethodGet, "/v1/agent/members", nil, &answer)
		return harness.Want(slices.ContainsFunc(answer.Members, func(m *nomad.AgentMember) bool {
			return m.Name == name+".global" && m.Status == status
		}), "it is not (%v)", err)
	})
}

// sleepers is a job whose tasks each add their PID to a file.
func sleepers(name string, count int, pidFile string) string {
	return fmt.Sprintf(`job %q {
  group "g" {
    count = %d
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo $$ >>%s; echo started; exec sleep 86400"]
      }
    }
  }
}`, name, count, pidFile)
}

// waitPIDs waits until so many tasks have started in all, and so many of them are alive.
func waitPIDs(t *testing.T, pidFile string, started, alive int) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("%d starts with %d alive", started, alive), func() error {
		text, _ := os.ReadFile(pidFile)
		pids, living := strings.Fields(string(text)), 0
		for _, field := range pids {
			if pid, _ := strconv.Atoi(field); syscall.Kill(pid, 0) == nil {
				living++
			}
		}
		return harness.Want(len(pids) == started && living == alive, "%d started and %d are alive", len(pids), living)
	})
}

func wantVariable(t *testing.T, a *harness.Agent, path, want string) {
	t.Helper()
	var variable nomad.Variable
	a.Get("/v1/var/"+path, &variable)
	if variable.Items["v"] != want {
		t.Fatalf("%s has %s = %q, want %q", a.Name, path, variable.Items["v"], want)
	}
}

func putVariable(a *harness.Agent, path, value string) {
	a.PutVariable(path, map[string]string{"v": value})
}

// wantRefusal starts an agent that must stop by itself, saying these things.
func wantRefusal(t *testing.T, a *harness.Agent, parts ...string) {
	t.Helper()
	a.Launch()
	if a.Wait() == 0 {
		t.Fatalf("%s ended with status 0", a.Name)
	}
	harness.Contains(t, a.Log(), parts...)
}

// smallDisk returns a folder on a file system of its own.
func smallDisk(t *testing.T, size string) string {
	dir := harness.Dir(t)
	testkit.Must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size))
	return dir
}

// fill leaves no room on a folder's file system, until the function that it returns is called.
func fill(t *testing.T, dir string) (free func()) {
	file, err := os.CreateTemp(dir, "ballast")
	testkit.Must(t, err)
	defer file.Close()
	for _, size := range []int{1 << 20, 1 << 12} {
		for block := make([]byte, size); ; {
			if _, err := file.Write(block); err != nil {
				break
			}
		}
	}
	return func() { testkit.Must(t, os.Remove(file.Name())) }
}
