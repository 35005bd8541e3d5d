package agent

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/internal/agent/simulate"
	"caravan/internal/base/logging"
	"caravan/internal/link"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func startInProcess(t *testing.T, port int) (*Agent, *nomad.Client) {
	file := filepath.Join(t.TempDir(), "agent.hcl")
	testkit.Must(t, os.WriteFile(file, fmt.Appendf(nil, `
name     = "s%d"
data_dir = %q
ports { http = %[1]d, rpc = %[3]d, serf = %d }
server {
  enabled          = true
  bootstrap_expect = 3
  raft_multiplier  = 3
  server_join { retry_join = ["127.0.0.1:5002"] }
}`, port, t.TempDir(), port+1, port+2), 0o600))
	conf, err := config.FromFlags([]string{"-config", file})
	testkit.Must(t, err)
	a, err := Start(t.Context(), conf, logging.NewHub())
	testkit.Must(t, err)
	client, err := nomad.NewClient(&nomad.Config{Address: a.URL()})
	testkit.Must(t, err)
	return a, client
}

func TestADamagedCertificateIsNamedWithItsCure(t *testing.T) {
	for _, name := range []string{agentFile, caFile} {
		a := &Agent{config: config.Default()}
		a.config.DataDir, a.config.Secure, a.config.Server.Enabled = t.TempDir(), true, true
		testkit.Must(t, a.makeCA())
		testkit.Must(t, os.Truncate(a.file(name), 300))
		message := fmt.Sprint(a.loadTLS(t.Context()))
		if !strings.Contains(message, a.file(name)) || !strings.Contains(message, "damaged") || !strings.Contains(message, "-join-token") {
			t.Errorf("with %s cut short: %s", name, message)
		}
	}
}

// One process holds the whole cluster, so the race detector sees all of it.
func TestAClusterInOneProcessLosesItsLeader(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	agents, clients, addresses := map[int]*Agent{}, map[int]*nomad.Client{}, []string{}
	for i := range 3 {
		agents[i], clients[i] = startInProcess(t, 5000+10*i)
		addresses = append(addresses, agents[i].config.Advertise.RPC)
	}
	ctx, stop := context.WithCancel(t.Context())
	var nodes sync.WaitGroup
	nodes.Go(func() {
		simulate.Run(ctx, simulate.Options{Servers: addresses, Dialer: link.Dialer{Region: "global"}, Datacenter: "dc1", Nodes: 20, Racks: 2, CPU: 1e5, Memory: 1e5, Disk: 1e6}, io.Discard)
	})
	round := func(count int) {
		var users sync.WaitGroup
		for i, client := range clients {
			users.Go(func() {
				job := nomad.NewServiceJob(fmt.Sprint("job", i), "job", "global", 50)
				job.AddTaskGroup(nomad.NewTaskGroup("g", count).AddTask(nomad.NewTask("t", "raw_exec").SetConfig("command", "/bin/true")))
				events, err := client.EventStream().Stream(ctx, nil, 0, nil)
				if err == nil {
					_, _, err = client.Jobs().Register(job, nil)
				}
				if err != nil {
					t.Error(err)
					return
				}
				<-events
			})
		}
		users.Wait()
		for i, client := range clients {
			testkit.Eventually(t, "the allocations to run", func() error {
				summary, _, err := client.Jobs().Summary(fmt.Sprint("job", i), nil)
				if err == nil && summary.Summary["g"].Running != count {
					err = fmt.Errorf("the job has %+v", summary.Summary["g"])
				}
				return err
			})
		}
	}
	testkit.Eventually(t, "a leader", func() error { return agents[0].server.Sync(ctx) })
	round(30)
	for i, a := range agents {
		if a.server.Leads() {
			testkit.Must(t, a.Close())
			delete(agents, i)
			delete(clients, i)
			break
		}
	}
	round(45)
	stop()
	nodes.Wait()
	for _, a := range agents {
		testkit.Must(t, a.Close())
	}
}
