//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/node/resource/network"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// echoInside answers TCP and UDP at a port of an allocation with what it is sent.
func echoInside(t *testing.T, node *harness.Agent, allocID, address string) {
	var tcp net.Listener
	var udp net.PacketConn
	testkit.Must(t, network.Inside(filepath.Join(node.DataDir, "client/network", allocID+".ns"), func() (err error) {
		tcp, err = net.Listen("tcp4", address)
		if err == nil {
			udp, err = net.ListenPacket("udp4", address)
		}
		return err
	}))
	t.Cleanup(func() {
		tcp.Close()
		udp.Close()
	})
	go func() {
		for conn, err := tcp.Accept(); err == nil; conn, err = tcp.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	go func() {
		datagram := make([]byte, 64)
		for n, caller, err := udp.ReadFrom(datagram); err == nil; n, caller, err = udp.ReadFrom(datagram) {
			_, _ = udp.WriteTo(datagram[:n], caller)
		}
	}()
}

func echoes(conn net.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	_, _ = conn.Write([]byte("ping"))
	_, err := io.ReadFull(conn, make([]byte, 4))
	return err
}

// awaitEcho returns a connection that has been answered.
func awaitEcho(t *testing.T, protocol, address string) (conn net.Conn) {
	t.Helper()
	testkit.Eventually(t, "an echo from "+address, func() (err error) {
		conn, err = net.Dial(protocol, address)
		if err != nil {
			return err
		}
		err = echoes(conn)
		if err != nil {
			conn.Close()
		}
		return err
	})
	t.Cleanup(func() { conn.Close() })
	return conn
}

const sixNetworks = `client {
	host_network "six" { cidr = "fd00:1::/64" }
}`

func TestAPortOnAnIPv6HostNetworkAnswersThroughAnIPv4Bridge(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	harness.Must(t, "ip", "addr", "add", "fd00:1::1/64", "dev", "eth0", "nodad")
	y := newYard(t, harness.Options{Config: sixNetworks})
	const port = "port \"six\" {\nto = 80\nhost_network = \"six\"\n}\n"
	y.submit("job \"plain\" {\ngroup \"g\" {\nnetwork {\n" + port + "}\n" + shellTask("t", "docker", serveAllocID("80"), `ports = ["six"]`, "") + "}\n}")
	y.submit("job \"bridged\" {\ngroup \"g\" {\nnetwork {\nmode = \"bridge\"\n" + port + "}\n" + shellTask("t", "exec", idle, "", "") + "}\n}")
	plain, bridged := y.WaitRunning("plain", 1)[0].ID, y.WaitRunning("bridged", 1)[0].ID
	awaitPage(t, "http://"+y.address(plain, "six"), plain)
	echoInside(t, y.Agent, bridged, ":80")
	address := y.address(bridged, "six")
	tcp, udp := awaitEcho(t, "tcp", address), awaitEcho(t, "udp", address)
	y.Restart()
	y.Must("alloc", "restart", plain)
	awaitPage(t, "http://"+y.address(plain, "six"), plain)
	testkit.Must(t, echoes(tcp))
	testkit.Must(t, echoes(udp))
	y.Must("job", "stop", "-detach", "bridged")
	testkit.Eventually(t, "the port to be free", func() error {
		listener, err := net.Listen("tcp", address)
		if err == nil {
			listener.Close()
		}
		return err
	})
}

func gatewayJob(name string, port int, settings string) string {
	return fmt.Sprintf(`job %[1]q {
		group "g" {
			restart { attempts = 0 }
			network {
				mode = "bridge"
				port "in" { static = %[2]d }
			}
			service {
				name = %[1]q
				connect {
					gateway {
						ingress {
							listener {
								port = %[2]d
								service {
									name = "db"
									%[3]s
								}
							}
						}
					}
				}
			}
		}
	}`, name, port, settings)
}

func startEchoService(t *testing.T, a *harness.Agent) {
	a.Submit(bridgeJob("default", "db", "service {\nname = \"db\"\nport = 5432\nconnect {\nsidecar_service {}\n}\n}"))
	echoInside(t, a, runningIn(t, a, "default", "db").ID, "127.0.0.1:5432")
}

// holdsToOne checks that a gateway takes a second connection only once the first has ended.
func holdsToOne(t *testing.T, address string) {
	t.Helper()
	first := awaitEcho(t, "tcp", address)
	second, err := net.Dial("tcp", address)
	testkit.Must(t, err)
	defer second.Close()
	if echoes(second) == nil {
		t.Error("a second connection is carried")
	}
	testkit.Must(t, echoes(first))
	first.Close()
	awaitEcho(t, "tcp", address)
}

func TestAGatewayHoldsToMaxConnections(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	startEchoService(t, agent)
	agent.Submit(gatewayJob("door", 8080, "max_connections = 1"))
	holdsToOne(t, sealed.HostIP+":8080")
	agent.Submit(gatewayJob("door", 8080, "max_connections = 2"))
	awaitEcho(t, "tcp", sealed.HostIP+":8080")
}

func TestAnOldRelayIsGivenNothingThatItWouldIgnore(t *testing.T) {
	release := harness.Release(t)
	if !harness.Enter(t) {
		return
	}
	agent := harness.New(t, harness.Options{})
	agent.UseBinary(release)
	agent.Launch()
	agent.WaitHealthy()
	startEchoService(t, agent)
	agent.Submit(gatewayJob("old", 8080, "max_connections = 1"))
	held := awaitEcho(t, "tcp", sealed.HostIP+":8080")

	agent.UseBinary(harness.Binary())
	agent.Restart()
	awaitWhy := func(job, want string) {
		testkit.Eventually(t, want, func() error {
			got := agent.Run("why", job).Output()
			return harness.Want(strings.Contains(got, want) && strings.Contains(got, "caravan-relay"), "it says:\n%s", got)
		})
	}
	awaitWhy("old", "max_connections is not obeyed yet")
	agent.Submit(gatewayJob("new", 8081, "max_connections = 1"))
	awaitWhy("new", "max_connections, or the upstream's socket, cannot be obeyed")
	testkit.Must(t, echoes(held))

	held.Close()
	agent.Submit(gatewayJob("later", 8082, "max_connections = 1"))
	holdsToOne(t, sealed.HostIP+":8082")
	holdsToOne(t, sealed.HostIP+":8080")
}
