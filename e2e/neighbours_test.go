//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/node/resource/network"
	"caravan/internal/testkit"
)

// runningIn waits for the one allocation of a job in a namespace.
func runningIn(t *testing.T, a *harness.Agent, namespace, job string) (alloc nomad.Allocation) {
	t.Helper()
	testkit.Eventually(t, namespace+"/"+job+" to run", func() error {
		var stubs []nomad.AllocationListStub
		a.Get("/v1/job/"+job+"/allocations?namespace="+namespace, &stubs)
		for _, stub := range stubs {
			if stub.DesiredStatus == "run" && stub.ClientStatus == "running" {
				a.Get("/v1/allocation/"+stub.ID, &alloc)
				return nil
			}
		}
		return fmt.Errorf("its allocations are %+v", stubs)
	})
	return alloc
}

func bridgeJob(namespace, name, groupBlocks string) string {
	return fmt.Sprintf("job %q {\nnamespace = %q\ngroup \"g\" {\nnetwork { mode = \"bridge\" }\n%s\n%s}\n}",
		name, namespace, groupBlocks, shellTask("t", "exec", idle, "", ""))
}

// tellCallers listens inside an allocation, and answers each connection with the address that it came from.
func tellCallers(t *testing.T, node *harness.Agent, allocID, address string) {
	var listener net.Listener
	testkit.Must(t, network.Inside(filepath.Join(node.DataDir, "client/network", allocID+".ns"), func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, conn.RemoteAddr().(*net.TCPAddr).IP.String())
			conn.Close()
		}
	}()
}

func TestNeighboursCannotGoRoundTheMeshOrIntoAnotherNamespace(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	agent.Must("namespace", "apply", "staging")
	service := func(name, port, proxy string) string {
		return fmt.Sprintf("service {\nname = %q\n%s\nconnect {\nsidecar_service {\nproxy {\n%s\n}\n}\n}\n}\n", name, port, proxy)
	}
	agent.Submit(bridgeJob("default", "db", service("db", "port = 5432", "")+service("six", "port = 5436", `local_service_address = "::1"`)))
	agent.Submit(clientJob("", "db", "six"))
	agent.Submit(bridgeJob("staging", "guest", ""))
	db, app, guest := runningIn(t, agent, "default", "db"), runningIn(t, agent, "default", "app"), runningIn(t, agent, "staging", "guest")
	for _, address := range []string{"0.0.0.0:5432", "[::1]:5436", "0.0.0.0:9000"} {
		tellCallers(t, agent, db.ID, address)
	}
	for address, want := range map[string]string{
		"127.0.0.1:7000": "127.0.0.6", "127.0.0.1:7001": "::6", db.NetworkStatus.Address + ":9000": app.NetworkStatus.Address,
	} {
		testkit.Eventually(t, "an answer from "+address, func() error {
			conn, err := dialFrom(agent, app.ID, address)
			if err != nil {
				return err
			}
			defer conn.Close()
			got, err := io.ReadAll(conn)
			return harness.Want(string(got) == want, "the caller came from %q (%v), and not %s", got, err, want)
		})
	}
	for _, c := range []struct{ who, allocID, port string }{{"a neighbour", app.ID, "5432"}, {"another namespace", guest.ID, "9000"}} {
		if _, err := dialFrom(agent, c.allocID, db.NetworkStatus.Address+":"+c.port); err == nil {
			t.Errorf("%s reaches the port %s", c.who, c.port)
		}
	}
	if _, err := net.DialTimeout("tcp", db.NetworkStatus.Address+":5432", time.Second); err == nil {
		t.Error("the host's network reaches the service past the mesh")
	}
}

func TestAJobCannotTakeTheAgentsPortOrAddLinesToItsFiles(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: `addresses { http = "127.0.0.1 198.18.0.1" }`})
	marker, err := net.Listen("tcp", "127.0.0.1:7777")
	testkit.Must(t, err)
	defer marker.Close()
	for i, c := range []struct{ network, want string }{
		{`port "p" { static = 4646 }`, "port 4646 is already in use"},
		{`port "p" { static = 7777 }`, "port 7777 is already in use by a program on this node, on 127.0.0.1"},
		{`hostname = "${NOMAD_META_text}"`, "the hostname"},
		{`dns { searches = ["${NOMAD_META_text}"] }`, "the DNS search domain"},
	} {
		name := fmt.Sprint("job", i)
		agent.Submit(fmt.Sprintf(`job %q {
			type = "batch"
			meta { text = "a\n10.0.0.1 db" }
			group "g" {
				reschedule { attempts = 0 }
				network {
					mode = "bridge"
					%s
				}
				%s
			}
		}`, name, c.network, shellTask("t", "exec", "true", "", "")))
		harness.Contains(t, taskEvents(agent.WaitStatus(name, "failed", 1)[0], "t"), c.want)
	}
}
