//go:build linux

package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"caravan/e2e/harness"
	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/node/resource/network"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// dialFrom connects as a task of the allocation would.
func dialFrom(node *harness.Agent, allocID, address string) (conn net.Conn, err error) {
	err = network.Inside(filepath.Join(node.DataDir, "client/network", allocID+".ns"), func() error {
		conn, err = net.DialTimeout("tcp", address, time.Second)
		return err
	})
	return conn, err
}

const meshSecret = "attack-at-dawn"

// askRedis has the database repeat a text, which must then not show on the wire.
func askRedis(conn net.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	_, _ = fmt.Fprintf(conn, "ECHO %s\r\n", meshSecret)
	answer := bufio.NewReader(conn)
	_, _ = answer.ReadString('\n')
	line, err := answer.ReadString('\n')
	return harness.Want(line == meshSecret+"\r\n", "the database answers %q, %v", line, err)
}

func databaseJob(count int, tag string) string {
	return fmt.Sprintf(`job "db" {
		constraint {
			attribute = "${node.unique.name}"
			value     = "back"
		}
		update { min_healthy_time = "1ms" }
		group "db" {
			count = %d
			network { mode = "bridge" }
			service {
				name = "db"
				port = 6379
				tags = [%q]
				connect {
					sidecar_service {}
				}
			}
			%s
		}
	}`, count, tag, shellTask("db", "exec", "exec redis-server --bind 127.0.0.1 --protected-mode no --save ''", "", ""))
}

func clientJob(constraint string, upstreams ...string) string {
	blocks := ""
	for i, name := range upstreams {
		blocks += fmt.Sprintf("upstreams {\ndestination_name = %q\nlocal_bind_port = %d\n}\n", name, 7000+i)
	}
	return fmt.Sprintf(`job "app" {
		%s
		group "app" {
			network { mode = "bridge" }
			service {
				name = "app"
				connect {
					sidecar_service {
						proxy {
							%s
						}
					}
				}
			}
			%s
		}
	}`, constraint, blocks, shellTask("app", "exec", idle, "", ""))
}

// recordWire returns a function that gives all that has crossed a link so far.
func recordWire(t *testing.T, link string) func() []byte {
	const everything = unix.ETH_P_ALL << 8 // in network order
	device, err := net.InterfaceByName(link)
	testkit.Must(t, err)
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, everything)
	testkit.Must(t, err)
	testkit.Must(t, unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: everything, Ifindex: device.Index}))
	var mu sync.Mutex
	var seen []byte
	go func() {
		for packet := make([]byte, 1<<16); ; {
			n, _ := unix.Read(fd, packet)
			mu.Lock()
			seen = append(seen, packet[:max(n, 0)]...)
			mu.Unlock()
		}
	}()
	return func() []byte {
		mu.Lock()
		defer mu.Unlock()
		return seen
	}
}

func TestMeshCarriesADatabaseThroughEveryRestart(t *testing.T) {
	sealed.Need(t, "redis-server", "redis-cli", "nft")
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{ServerOnly: true})
	hosts := []*harness.Host{harness.NewHost(t), harness.NewHost(t)}
	front := harness.Start(t, harness.Options{Name: "front", ClientOnly: true, Host: hosts[0], Join: []*harness.Agent{server}, Config: "telemetry { prometheus_metrics = true }"})
	back := harness.Start(t, harness.Options{Name: "back", ClientOnly: true, Host: hosts[1], Join: []*harness.Agent{server}})
	wire, y := recordWire(t, hosts[1].Name), &yard{Agent: server, t: t}
	server.Submit(databaseJob(1, "one"))
	server.Submit(clientJob("constraint {\nattribute = \"${node.unique.name}\"\nvalue = \"front\"\n}", "db"))
	db, app := server.WaitRunning("db", 1)[0].ID, server.WaitRunning("app", 1)[0].ID
	connect := func(after string) (conn net.Conn) {
		t.Helper()
		testkit.Eventually(t, "traffic after "+after, func() (err error) {
			conn, err = dialFrom(front, app, "127.0.0.1:7000")
			if err == nil {
				err = askRedis(conn)
				if err != nil {
					conn.Close()
				}
			}
			return err
		})
		return conn
	}
	lasting := connect("the start")
	y.awaitShell(app, "app", "redis-cli -h $NOMAD_UPSTREAM_IP_db -p $NOMAD_UPSTREAM_PORT_db set key "+meshSecret, "OK")
	harness.Contains(t, server.Must("mesh", "status"), "Default Intention", "app", "db")
	harness.Contains(t, front.Do("GET", "/v1/metrics?format=prometheus", nil).Body, `caravan_mesh_connections_total{destination="db"`, "caravan_mesh_sent_bytes_total")
	harness.Contains(t, server.Run("alloc", "restart", "-task", "connect-proxy-db", db).Output(), "no sidecar")

	front.Restart()
	back.Restart()
	credentials := func() string {
		// A file may be replaced between the listing and the reading.
		return harness.Exec(t, nil, "", "sh", "-c", `cat "$0"/client/relay/credential.* "$1"/client/relay/credential.*`, front.DataDir, back.DataDir).Stdout
	}
	var rotated struct{ ID string }
	server.Put("/v1/mesh/rotate", nil, &rotated)
	testkit.Eventually(t, "new certificates", func() error { return harness.Want(strings.Count(credentials(), rotated.ID) == 2, "not on both nodes") })
	connect("a new authority")
	server.Kill()
	front.Kill()
	front.Launch()
	connect("the loss of every server")
	testkit.Must(t, askRedis(lasting))

	for _, pid := range processesNamed("caravan-relay") {
		testkit.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	connect("the relays' death, with no server")
	server.Restart()
	front.WaitHealthy()
	back.WaitHealthy()

	for _, command := range [][]string{{"-task", "db", db}, {db}, {"-all-tasks", db}, {"-all-tasks", app}} {
		server.Must(append([]string{"alloc", "restart"}, command...)...)
		connect(fmt.Sprint("alloc restart ", command))
	}
	server.Must("job", "run", harness.File(t, "db.hcl", databaseJob(1, "two")))
	server.Must("alloc", "restart", db)
	connect("an update in place and a restart")

	server.Must("job", "scale", "-detach", "db", "3")
	testkit.Eventually(t, "every instance to get its turn", func() error {
		ids := map[string]bool{}
		for range 6 {
			ids[y.shell(app, "app", "redis-cli -p 7000 info server | grep run_id")] = true
		}
		return harness.Want(len(ids) == 3 && !ids[""], "reached %v", ids)
	})
	server.Must("job", "scale", "-detach", "db", "1")
	connect("scaling")
	server.WaitStatus("db", "complete", 2)

	rebootHosts(t, hosts, front, back)
	connect("a reboot")
	if seen := wire(); bytes.Contains(seen, []byte(meshSecret)) || !bytes.Contains(seen, []byte("caravan-mesh/1")) {
		t.Errorf("the %d bytes on the wire hold plaintext, or no mesh handshake", len(seen))
	}
}

// rebootHosts takes away all that a reboot would: processes, mounts, links, rules and the boot's ID.
func rebootHosts(t *testing.T, hosts []*harness.Host, nodes ...*harness.Agent) {
	for _, node := range nodes {
		node.Kill()
	}
	for _, prefix := range []string{"caravan-keeper", "caravan-relay", "redis-server", "sleep 600"} {
		for _, pid := range processesNamed(prefix) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	harness.Must(t, "mount", "--bind", harness.File(t, "boot_id", model.NewID()), "/proc/sys/kernel/random/boot_id")
	for i, node := range nodes {
		harness.Must(t, "sh", "-c", `grep -o "$0/[^ ]*" /proc/mounts | xargs umount -l`, node.DataDir)
		hosts[i].Must("sh", "-c", "ip link del caravan && nft flush ruleset")
		node.Restart()
	}
}

func TestIntentionsDecideAndWhyExplains(t *testing.T) {
	sealed.Need(t, "redis-server")
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Name: "back", Config: measureOften + "acl { enabled = true }"})
	agent.Bootstrap()
	agent.Submit(databaseJob(1, "one"))
	agent.Submit(clientJob("", "db", "ghost"))
	agent.WaitRunning("db", 1)
	app := agent.WaitRunning("app", 1)[0].ID
	awaitWhy := func(want string) {
		t.Helper()
		testkit.Eventually(t, "why to say "+want, func() error {
			got := strings.Join(strings.Fields(agent.Run("why", "app").Output()), " ")
			return harness.Want(strings.Contains(got, want), "it says: %s", got)
		})
	}
	closedAtOnce := func(address string) {
		t.Helper()
		conn, err := dialFrom(agent, app, address)
		testkit.Must(t, err)
		testkit.Must(t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
		if _, err := conn.Read(make([]byte, 1)); err != io.EOF {
			t.Fatalf("%s is not closed: %v", address, err)
		}
	}
	awaitWhy("caravan intention create -allow app db")
	closedAtOnce("127.0.0.1:7000")
	if got := agent.Run("intention", "check", "app", "db"); got.Code != 2 || got.Stdout != "Denied\n" {
		t.Errorf("intention check gives %+v", got)
	}
	if got := agent.As("").Run("intention", "create", "app", "db"); got.Code == 0 {
		t.Error("anyone may create an intention")
	}

	agent.Must("intention", "create", "app", "*")
	awaitWhy("nothing provides the upstream ghost")
	closedAtOnce("127.0.0.1:7001")
	var open net.Conn
	testkit.Eventually(t, "the allowed connection", func() (err error) {
		open, err = dialFrom(agent, app, "127.0.0.1:7000")
		if err != nil {
			return err
		}
		return askRedis(open)
	})
	agent.Must("intention", "create", "-deny", "*", "db") // the more exact destination wins
	testkit.Must(t, open.SetDeadline(time.Now().Add(testkit.Patience)))
	if _, err := open.Read(make([]byte, 1)); err != io.EOF && !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the new deny leaves the connection open: %v", err)
	}
	awaitWhy("the intention * => db denies them")
	harness.Contains(t, agent.Run("intention", "create", "-allow", "*", "db").Output(), "-replace")
	harness.Contains(t, agent.Must("intention", "list"), "deny", "allow")
	agent.Must("intention", "delete", "*", "db")
	harness.Contains(t, agent.Must("intention", "check", "app", "db"), "Allowed")

	testkit.Eventually(t, "the traffic to be measured", func() error {
		var m history.Measurements
		agent.Get("/v1/measurements?kind=mesh&points=1&job=db", &m)
		seen := len(m.Series) == 1 && m.Series[0].Caller == "app" && m.Series[0].Service == "db"
		for _, metric := range []history.Metric{history.Connections, history.Refusals, history.NetIn, history.NetOut} {
			seen = seen && m.Series[0].Of(metric)[0] > 0
		}
		return harness.Want(seen, "it is %s", agent.Do("GET", "/v1/measurements?kind=mesh&points=1", nil).Body)
	})
	harness.Contains(t, agent.Must("top", "app"), "Caller", "Refused")
}

func TestTransparentProxyExposedChecksAndIngress(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	y.submit(`job "shop" {
		update { min_healthy_time = "1ms" }
		group "api" {
			network { mode = "bridge" }
			service {
				name = "api"
				port = "9001"
				connect {
					sidecar_service {}
					sidecar_task {
						resources { memory = 64 }
					}
				}
				check {
					type     = "http"
					path     = "/health"
					expose   = true
					interval = "1s"
					timeout  = "1s"
				}
			}
			` + shellTask("api", "docker", "echo well >/local/health; "+serveAllocID("127.0.0.1:9001"), "", "") + `
		}
		group "web" {
			network {
				mode = "bridge"
				port "open" { to = 81 }
				port "shut" { to = 82 }
			}
			service {
				name = "web"
				connect {
					sidecar_service {
						proxy {
							transparent_proxy {
								exclude_inbound_ports  = ["open"]
								exclude_outbound_ports = [8080]
							}
						}
					}
				}
			}
			` + shellTask("web", "docker", "httpd -p 82 -h /local; "+serveAllocID("81"), "", "") + `
		}
		group "door" {
			network {
				mode = "bridge"
				port "in" { to = 8080 }
			}
			service {
				name = "door"
				port = "in"
				connect {
					gateway {
						ingress {
							listener {
								port = 8080
								service { name = "api" }
							}
						}
					}
				}
			}
		}
	}`)
	ids := map[string]string{}
	for _, alloc := range y.WaitRunning("shop", 3) {
		ids[alloc.TaskGroup] = alloc.ID
	}
	y.awaitShell(ids["web"], "web", "wget -qO- http://api.virtual.consul/", ids["api"])
	if got := y.shell(ids["web"], "web", "timeout 1 wget -qO- http://api.virtual.consul:8080/"); strings.Contains(got, ids["api"]) {
		t.Error("an excluded port goes through the mesh")
	}
	awaitPage(t, "http://"+y.address(ids["web"], "open"), ids["web"])
	if _, err := net.DialTimeout("tcp", y.address(ids["web"], "shut"), 300*time.Millisecond); err == nil {
		t.Error("a port behind a transparent proxy is reached without the mesh")
	}
	exposed := "http://" + y.address(ids["api"], "svc_api_ck_0")
	awaitPage(t, exposed+"/health", "well")
	awaitPage(t, exposed+"/index.html", "not exposed")
	awaitPage(t, "http://"+y.address(ids["door"], "in"), ids["api"])
	testkit.Eventually(t, "the deployment", func() error {
		got := y.Must("deployment", "list")
		return harness.Want(strings.Contains(got, "successful"), "%s", got)
	})
	y.Must("job", "stop", "-detach", "shop")
	y.WaitStatus("shop", "complete", 3)
}
