//go:build linux

package network

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func manager(t *testing.T, o Options) *Manager {
	t.Helper()
	m, err := New(o)
	testkit.Must(t, err)
	t.Cleanup(func() {
		for _, id := range m.List() {
			_ = dropNamespace(m.Path(id))
		}
		m.Close()
	})
	return m
}

// serve makes a namespace that answers with its ID on port 80, over TCP and UDP.
func serve(t *testing.T, m *Manager, spec Spec) *Namespace {
	t.Helper()
	ns, err := m.Ensure(t.Context(), spec)
	testkit.Must(t, err)
	testkit.Must(t, Inside(ns.Path, func() error {
		stream, err := net.Listen("tcp", ":80")
		if err != nil {
			return err
		}
		packets, err := net.ListenPacket("udp", ":80")
		if err != nil {
			return err
		}
		t.Cleanup(func() { _, _ = stream.Close(), packets.Close() })
		go func() {
			for conn, err := stream.Accept(); err == nil; conn, err = stream.Accept() {
				_, _ = conn.Read(make([]byte, 1))
				_, _ = io.WriteString(conn, spec.ID)
				_ = conn.Close()
			}
		}()
		go func() {
			for {
				_, peer, err := packets.ReadFrom(make([]byte, 1))
				if err != nil {
					return
				}
				_, _ = packets.WriteTo([]byte(spec.ID), peer)
			}
		}()
		return nil
	}))
	return ns
}

func ask(conn net.Conn, want string) error {
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte("?"))
	answer := make([]byte, 64)
	if n, err := conn.Read(answer); err != nil || string(answer[:n]) != want {
		return fmt.Errorf("got %q, %v; want %q", answer[:n], err, want)
	}
	return nil
}

func reach(from, network, address, want string) error {
	return Inside(from, func() error {
		conn, err := net.DialTimeout(network, address, time.Second)
		if err != nil {
			return err
		}
		defer conn.Close()
		return ask(conn, want)
	})
}

func mustReach(t *testing.T, from, address, want string) {
	t.Helper()
	for _, network := range []string{"tcp", "udp"} {
		testkit.Eventually(t, network+" "+address+" from "+from, func() error { return reach(from, network, address, want) })
	}
}

func run(t *testing.T, script string) string {
	t.Helper()
	out, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

const host = "/proc/self/ns/net"

// otherMachine puts a machine at the far end of the sealed host's link.
func otherMachine(t *testing.T) string {
	run(t, `ip netns add other; ip link set nowhere netns other; ip addr add fd00:1::1/64 dev eth0 nodad
		ip -n other addr add 198.18.0.2/24 dev nowhere; ip -n other addr add fd00:1::2/64 dev nowhere nodad; ip -n other link set nowhere up`)
	return "/run/netns/other"
}

func web(id string, port int) Spec {
	return Spec{ID: id, Mode: "bridge", Ports: []Port{{HostIP: sealed.HostIP, AnyAddress: true, Host: port, To: 80}}}
}

func TestMappedPortsAnswerFromEverywhere(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	sealed.Need(t, "iptables")
	other := otherMachine(t)
	m := manager(t, Options{Dir: t.TempDir(), SubnetIPv6: "fd00:2::/64"})
	a := serve(t, m, web("a", 8001))
	b := serve(t, m, Spec{ID: "b", Mode: "bridge", Ports: []Port{{HostIP: sealed.HostIP, Host: 8002, To: 80}}})
	if rules := run(t, "iptables -P FORWARD DROP; iptables -S"); !strings.Contains(rules, "-A FORWARD -i nomad") {
		t.Fatalf("iptables cannot read the rules:\n%s", rules)
	}
	for _, bridgeFilter := range []string{"0", "1"} {
		_ = sysctl("net/bridge/bridge-nf-call-iptables", bridgeFilter)
		for _, from := range []string{host, other, a.Path, b.Path} {
			mustReach(t, from, sealed.HostIP+":8001", "a")
			mustReach(t, from, sealed.HostIP+":8002", "b")
		}
	}
	mustReach(t, host, "127.0.0.1:8001", "a")
	mustReach(t, other, "[fd00:1::1]:8001", "a")
	mustReach(t, b.Path, a.IP+":80", "a")
	if reach(host, "tcp", "127.0.0.1:8002", "b") == nil {
		t.Error("a port of one address answers on another")
	}

	// The other machine has no route to the bridge, so its answer shows that the source was translated.
	var listener net.Listener
	testkit.Must(t, Inside(other, func() (err error) { listener, err = net.Listen("tcp", ":9000"); return err }))
	defer listener.Close()
	testkit.Must(t, Inside(a.Path, func() error { _, err := net.DialTimeout("tcp", "198.18.0.2:9000", testkit.Patience); return err }))
}

func TestWhatExistsIsFoundAgainAndRepaired(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	sealed.Need(t, "nft", "iptables")
	options := Options{Dir: t.TempDir()}
	first := serve(t, manager(t, options), web("a", 8001))
	m := manager(t, options)
	for _, damage := range []string{"true", "nft flush ruleset", "ip link del nomad", "ip link del vethac1a4002"} {
		run(t, damage)
		again, err := m.Ensure(t.Context(), web("a", 8001))
		if err != nil || *again != *first {
			t.Fatalf("after %s: %+v, %v; want %+v", damage, again, err, first)
		}
		mustReach(t, host, sealed.HostIP+":8001", "a")
	}
	run(t, "nft flush ruleset")
	testkit.Must(t, m.Repair())
	mustReach(t, host, sealed.HostIP+":8001", "a")

	run(t, `for match in "conntrack --ctstate RELATED" "limit --limit 3/min" "addrtype --dst-type LOCAL" "multiport -p tcp --dports 1,2" "comment --comment other"; do
		iptables -A FORWARD -m $match -j LOG; done`)
	for _, change := range []string{"true", "iptables-save | iptables-restore", "iptables -F"} {
		run(t, change)
		testkit.Must(t, errors.Join(m.Repair(), m.Repair()))
		if rules := run(t, "iptables -S"); strings.Count(rules, "caravan bridge") != 4 {
			t.Fatalf("after %s, the rules are:\n%s", change, rules)
		}
	}

	testkit.Must(t, createNamespace(m.Path("half-made")))
	serve(t, m, web("half-made", 8002))
	mustReach(t, host, sealed.HostIP+":8002", "half-made")
}

func TestManyStartAtOnceAndLeaveNothing(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	sealed.Need(t, "nft")
	managers := []*Manager{manager(t, Options{Dir: t.TempDir()}), manager(t, Options{Dir: t.TempDir()})}
	var group sync.WaitGroup
	var addresses sync.Map
	for i := range 30 {
		group.Go(func() {
			ns, err := managers[i%2].Ensure(t.Context(), web(fmt.Sprint(i), 8000+i))
			if err != nil {
				t.Error(err)
			} else if _, taken := addresses.LoadOrStore(ns.IP, true); taken {
				t.Errorf("%s was handed out twice", ns.IP)
			}
		})
	}
	group.Wait()
	for _, m := range managers {
		for _, id := range m.List() {
			testkit.Must(t, m.Remove(t.Context(), id))
		}
		if left, _ := os.ReadDir(m.options.Dir); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	}
	testkit.Eventually(t, "links and ports to go", func() error {
		if left := run(t, "ip link show master nomad; nft list ruleset | grep elements || true"); left != "" {
			return fmt.Errorf("left %s", left)
		}
		return nil
	})
}

func TestAPortMovesToItsNewOwner(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	m := manager(t, Options{Dir: t.TempDir()})
	serve(t, m, web("old", 8001))
	flow, err := net.Dial("udp", sealed.HostIP+":8001")
	testkit.Must(t, err)
	testkit.Eventually(t, "the old owner", func() error { return ask(flow, "old") })
	serve(t, m, web("new", 8001))
	testkit.Eventually(t, "the running flow to move", func() error { return ask(flow, "new") })
	testkit.Must(t, m.Remove(t.Context(), "old"))
	mustReach(t, host, sealed.HostIP+":8001", "new")

	taken, err := net.Listen("tcp", ":8002")
	testkit.Must(t, err)
	defer taken.Close()
	if _, err := m.Ensure(t.Context(), web("late", 8002)); err == nil || !strings.Contains(err.Error(), "port 8002 is already in use") || len(m.List()) != 1 {
		t.Fatalf("got %v, with namespaces %v", err, m.List())
	}
}

func TestCNINetwork(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	sealed.Need(t, "/usr/lib/cni/bridge", "iptables")
	dir := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "lab.conflist"), []byte(`{"cniVersion": "0.4.0", "name": "lab", "plugins": [
		{"type": "bridge", "bridge": "lab0", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.77.0.0/24"}},
		{"type": "portmap", "capabilities": {"portMappings": true}}]}`), 0o600))
	m := manager(t, Options{Dir: t.TempDir(), CNIPath: "/usr/lib/cni", CNIConfigDir: dir})
	spec := web("a", 8001)
	spec.Mode, spec.CNIArgs = "cni/lab", map[string]string{"IP": "10.77.0.9"}
	if ns := serve(t, m, spec); ns.IP != "10.77.0.9" {
		t.Fatalf("got %+v", ns)
	}
	mustReach(t, host, sealed.HostIP+":8001", "a")
	testkit.Must(t, m.Remove(t.Context(), "a"))
	if _, err := os.Stat("/var/lib/cni/networks/lab/10.77.0.9"); err == nil {
		t.Error("the address was not released")
	}
	spec.Mode = "cni/lba"
	if _, err := m.Ensure(t.Context(), spec); err == nil || !strings.Contains(err.Error(), "[lab]") {
		t.Fatalf("got %v", err)
	}
}

func TestHostsFileKeepsWhatTasksAppend(t *testing.T) {
	m, dir := manager(t, Options{Dir: t.TempDir()}), t.TempDir()
	files := Files{
		Hostname: "web", Namespace: &Namespace{IP: "10.0.0.2"},
		ExtraHosts: []string{"db:10.0.0.9", "six:::2", "host:host-gateway"},
	}
	paths, err := m.WriteFiles(dir, files)
	testkit.Must(t, err)
	run(t, "echo '10.1.1.1 mine' >>"+paths.Hosts)
	files.Namespace.IP = "10.0.0.3"
	_, err = m.WriteFiles(dir, files)
	testkit.Must(t, err)
	const want = "10.0.0.3\tweb\n10.0.0.9\tdb\n::2\tsix\n172.26.64.1\thost\n10.1.1.1 mine\n"
	if got := run(t, "cat "+paths.Hosts); !strings.HasSuffix(got, want) || strings.Contains(got, "10.0.0.2") {
		t.Fatalf("got\n%s", got)
	}
	if _, err := m.WriteFiles(dir, Files{ExtraHosts: []string{"db"}}); err == nil {
		t.Fatal("an entry with no address was accepted")
	}
}
