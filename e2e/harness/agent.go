package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// Options describe an agent. The zero value is one that is both server and
// client, with raw_exec, a data folder, and Nomad's ports on the sealed host.
type Options struct {
	Name                   string
	ServerOnly, ClientOnly bool
	// Expect is bootstrap_expect. It is 1 for a server that joins none.
	Expect int
	// Join lists the servers to join or link to.
	Join []*Agent
	// Config is a further file, which wins over the harness's own.
	Config    string
	Args, Env []string
	// Host is the machine to run on. Without one, agents share the sealed host, each on its own ports.
	Host    *Host
	DataDir string
	// Bare leaves out the harness's own configuration, but for the name and the data folder.
	Bare bool
	// Wrap is a command that runs the agent, such as "unshare".
	Wrap []string
}

// Agent is a running "caravan agent".
type Agent struct {
	*Process
	Name, DataDir string
	// IP is its address; URL, RPC and Serf those of its ports.
	IP, URL, RPC, Serf string
	// ConfigFile holds Options.Config.
	ConfigFile string
	// Token is sent with each request and command.
	Token string
	// CACert, if set, is what requests and commands trust.
	CACert string

	t       testing.TB
	options Options
	command []string
}

var started atomic.Int32

// Start starts an agent, and waits until it has a leader and a registered node.
func Start(t testing.TB, options Options) *Agent {
	t.Helper()
	a := New(t, options)
	a.Launch()
	a.WaitHealthy()
	return a
}

// New prepares an agent without starting it.
func New(t testing.TB, options Options) *Agent {
	t.Helper()
	n := int(started.Add(1)) - 1
	a := &Agent{t: t, options: options, Name: cmp.Or(options.Name, fmt.Sprint("agent", n)), IP: sealed.HostIP, DataDir: options.DataDir}
	port := 4646 + 10*n
	if options.Host != nil {
		a.IP, port, a.command = options.Host.IP, 4646, options.Host.Enter()
	}
	if a.DataDir == "" {
		a.DataDir = filepath.Join(Dir(t), "data")
	}
	a.URL, a.RPC, a.Serf = fmt.Sprintf("http://%s:%d", a.IP, port), fmt.Sprintf("%s:%d", a.IP, port+1), fmt.Sprintf("%s:%d", a.IP, port+2)
	serf, rpc := []string{}, []string{}
	for _, server := range options.Join {
		serf, rpc = append(serf, server.Serf), append(rpc, server.RPC)
	}
	if len(options.Join) == 0 {
		options.Expect = cmp.Or(options.Expect, 1)
	}
	type block = map[string]any
	base, err := json.Marshal(block{
		"name": a.Name, "data_dir": a.DataDir,
		"ports":     block{"http": port, "rpc": port + 1, "serf": port + 2},
		"advertise": block{"http": a.IP, "rpc": a.IP, "serf": a.IP},
		"server":    block{"enabled": !options.ClientOnly, "bootstrap_expect": options.Expect, "server_join": block{"retry_join": serf}},
		"client":    block{"enabled": !options.ServerOnly, "servers": rpc, "cpu_total_compute": 16000, "options": block{"driver.raw_exec.enable": "1"}},
	})
	testkit.Must(t, err)
	if options.Bare {
		base = fmt.Appendf(nil, `{"name": %q, "data_dir": %q}`, a.Name, a.DataDir)
	}
	a.ConfigFile = File(t, "agent.hcl", options.Config)
	a.command = slices.Concat(a.command, options.Wrap, []string{Binary(), "agent", "-config", File(t, "base.json", string(base)), "-config", a.ConfigFile}, options.Args)
	return a
}

// Launch starts the agent's process, for the first time or again, and does not wait.
func (a *Agent) Launch(moreArgs ...string) {
	a.t.Helper()
	a.Process = Spawn(a.t, a.options.Env, a.command[0], slices.Concat(a.command[1:], moreArgs)...)
}

// WaitHealthy waits until the agent has a leader and a registered node.
func (a *Agent) WaitHealthy() {
	a.t.Helper()
	testkit.Eventually(a.t, a.Name+" to be healthy", func() error {
		if a.Ended() {
			a.t.Fatalf("%s ended", a.Name)
		}
		return a.Try(http.MethodGet, "/v1/agent/health", nil, nil)
	})
}

// Stop ends the agent with SIGTERM. Its tasks go on.
func (a *Agent) Stop() {
	a.t.Helper()
	a.Signal(syscall.SIGTERM)
	if a.killStuckRelease() {
		return
	}
	if code := a.Wait(); code != 0 {
		a.t.Fatalf("%s ended with status %d", a.Name, code)
	}
}

// Restart kills the agent with SIGKILL if it runs, starts it again, and waits until it is healthy.
func (a *Agent) Restart() {
	a.t.Helper()
	if a.Process != nil {
		a.Kill()
	}
	a.Launch()
	a.WaitHealthy()
}

// Reconfigure replaces Options.Config, for the next start or SIGHUP.
func (a *Agent) Reconfigure(text string) {
	a.t.Helper()
	testkit.Must(a.t, os.WriteFile(a.ConfigFile, []byte(text), 0o644))
}

// As returns the same agent, spoken to with another token.
func (a *Agent) As(token string) *Agent {
	other := *a
	other.Token = token
	return &other
}

// Bootstrap makes the first management token, and uses it from now on.
func (a *Agent) Bootstrap() string {
	a.t.Helper()
	var token nomad.ACLToken
	a.Put("/v1/acl/bootstrap", nil, &token)
	a.Token = token.SecretID
	return a.Token
}

// NodeID returns the ID of the agent's node.
func (a *Agent) NodeID() string {
	a.t.Helper()
	var self nomad.AgentSelf
	a.Get("/v1/agent/self", &self)
	return self.Stats["client"]["node_id"]
}

// Env returns the variables that point a command line at the agent.
func (a *Agent) Env() []string {
	return []string{"NOMAD_ADDR=" + a.URL, "NOMAD_TOKEN=" + a.Token, "NOMAD_CACERT=" + a.CACert}
}

// Run runs Caravan's command line against the agent.
func (a *Agent) Run(args ...string) Result {
	a.t.Helper()
	return Exec(a.t, a.Env(), "", Binary(), args...)
}

// Must is Run for a command that has to succeed. It returns its standard output.
func (a *Agent) Must(args ...string) string {
	a.t.Helper()
	return a.Run(args...).must(a.t, args)
}

// Nomad runs the real nomad command line against the agent. It has to succeed.
func (a *Agent) Nomad(args ...string) string {
	a.t.Helper()
	sealed.Need(a.t, "nomad")
	return Exec(a.t, a.Env(), "", "nomad", args...).must(a.t, args)
}

// Submit registers a job from the text of its file, and does not wait for it.
func (a *Agent) Submit(job string) {
	a.t.Helper()
	a.Must("job", "run", "-detach", File(a.t, "job.nomad.hcl", job))
}

// Allocs lists the allocations of a job in the default namespace, the newest first.
func (a *Agent) Allocs(jobID string) []*nomad.AllocationListStub {
	a.t.Helper()
	client := a.API()
	defer client.Close() // an agent takes only so many connections from one address
	allocs, _, err := client.Jobs().Allocations(jobID, true, nil)
	testkit.Must(a.t, err)
	return allocs
}

// WaitStatus waits until exactly count allocations of a job have a client
// status, and returns them. Running ones count only while they are wanted.
func (a *Agent) WaitStatus(jobID, status string, count int) (found []*nomad.AllocationListStub) {
	a.t.Helper()
	testkit.Eventually(a.t, fmt.Sprintf("%d allocations of %s to be %s", count, jobID, status), func() error {
		found = nil
		seen := ""
		for _, alloc := range a.Allocs(jobID) {
			if alloc.ClientStatus == status && (status != "running" || alloc.DesiredStatus == "run") {
				found = append(found, alloc)
			}
			seen += fmt.Sprintf("\n%s %s/%s", alloc.Name, alloc.DesiredStatus, alloc.ClientStatus)
			for task, state := range alloc.TaskStates {
				for _, event := range state.Events {
					seen += fmt.Sprintf("\n  %s: %s: %s", task, event.Type, event.DisplayMessage)
				}
			}
		}
		return Want(len(found) == count, "there are %d:%s", len(found), seen)
	})
	return found
}

// WaitRunning is WaitStatus for running allocations.
func (a *Agent) WaitRunning(jobID string, count int) []*nomad.AllocationListStub {
	a.t.Helper()
	return a.WaitStatus(jobID, "running", count)
}

// Logs returns what a task has written to "stdout" or "stderr" so far.
func (a *Agent) Logs(allocID, task, stream string) string {
	a.t.Helper()
	return a.Do(http.MethodGet, fmt.Sprintf("/v1/client/fs/logs/%s?task=%s&type=%s&plain=true&origin=start", allocID, task, stream), nil).Body
}
