//go:build linux

package network

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func member(id, team string, ports ...Port) Spec {
	return Spec{ID: id, Mode: "bridge", Team: team, Ports: ports}
}

// within runs a script in a namespace.
func within(t *testing.T, ns *Namespace, script string) string {
	t.Helper()
	return run(t, fmt.Sprintf("nsenter --net=%s sh -ec '%s'", ns.Path, script))
}

func mustNotReach(t *testing.T, from *Namespace, address, id string) {
	t.Helper()
	results := make(chan error)
	for _, network := range []string{"tcp", "udp"} {
		go func() { results <- reach(from.Path, network, address, id) }()
	}
	if first, second := <-results, <-results; first == nil || second == nil {
		t.Errorf("%s reaches %s", from.IP, address)
	}
}

func TestOtherTeamsReachOnlyMappedPorts(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	sealed.Need(t, "nft", "nsenter")
	otherMachine(t)
	m := manager(t, Options{Dir: t.TempDir(), SubnetIPv6: "fd00:2::/64"})
	db, app := serve(t, m, member("db", "prod")), serve(t, m, member("app", "prod"))
	site := serve(t, m, member("site", "prod", Port{HostIP: sealed.HostIP, Host: 8001, To: 80}))
	guest := serve(t, m, member("guest", "staging"))
	for _, change := range []string{
		"sysctl -qw net.bridge.bridge-nf-call-iptables=0 || true",
		"sysctl -qw net.bridge.bridge-nf-call-iptables=1 || true; nft flush ruleset",
	} {
		run(t, change)
		testkit.Must(t, m.Repair())
		for _, address := range []string{db.IP + ":80", "[" + db.IPv6 + "]:80"} {
			mustReach(t, app.Path, address, "db")
			mustReach(t, host, address, "db")
			mustNotReach(t, guest, address, "db")
		}
		mustReach(t, guest.Path, sealed.HostIP+":8001", "site")
		testkit.Eventually(t, "the mapped port", func() error { return reach(guest.Path, "tcp", site.IP+":80", "site") })
	}
	within(t, guest, "ip route add "+db.IP+" via "+m.Gateway().String())
	mustNotReach(t, guest, db.IP+":80", "db")

	// Operators save the ruleset, and load it at boot.
	run(t, "nft list table bridge caravan-nomad >/run/saved; nft delete table bridge caravan-nomad; nft -f /run/saved")
	mustReach(t, app.Path, db.IP+":80", "db")
}

func TestALinkPassesOnlyItsOwnAddresses(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	sealed.Need(t, "nsenter")
	m := manager(t, Options{Dir: t.TempDir(), SubnetIPv6: "fd00:2::/64"})
	db, app, odd := serve(t, m, member("db", "prod")), serve(t, m, member("app", "prod")), serve(t, m, member("odd", "prod"))

	// Only odd would answer for an address that nobody has.
	within(t, odd, "sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.eth0.proxy_arp_pvlan=1 net.ipv4.neigh.eth0.proxy_delay=0")
	within(t, odd, "ip addr add fd00:2::99/64 dev eth0 nodad preferred_lft 0")
	mustNotReach(t, app, "172.26.64.99:80", "odd")
	mustNotReach(t, app, "[fd00:2::99]:80", "odd")
	if learned := within(t, app, "ip neigh show 172.26.64.99; ip neigh show fd00:2::99"); strings.Contains(learned, "lladdr") {
		t.Errorf("a link answered for another's address: %s", learned)
	}
	mustReach(t, app.Path, db.IP+":80", "db")

	listener, err := net.ListenPacket("udp", m.Gateway().String()+":9000")
	testkit.Must(t, err)
	defer listener.Close()
	within(t, odd, "ip addr add "+db.IP+"/32 dev eth0")
	for _, source := range []string{db.IP, odd.IP} {
		testkit.Must(t, Inside(odd.Path, func() error {
			conn, err := net.DialUDP("udp", &net.UDPAddr{IP: net.ParseIP(source)}, listener.LocalAddr().(*net.UDPAddr))
			if err == nil {
				defer conn.Close()
				_, err = conn.Write([]byte("?"))
			}
			return err
		}))
	}
	_ = listener.SetDeadline(time.Now().Add(testkit.Patience))
	_, sender, err := listener.ReadFrom(make([]byte, 1))
	if err != nil || sender.(*net.UDPAddr).IP.String() != odd.IP {
		t.Errorf("the first packet came from %v (%v), and only %s may send", sender, err, odd.IP)
	}
}

func TestALinkOfAnOlderVersionGetsItsTeam(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	m := manager(t, Options{Dir: t.TempDir()})
	db, guest := serve(t, m, member("db", "")), serve(t, m, member("guest", "staging"))
	run(t, "ip link set vethac1a4002 group 0")
	mustReach(t, guest.Path, db.IP+":80", "db")
	testkit.Must(t, m.Adopt("db", "prod"))
	mustNotReach(t, guest, db.IP+":80", "db")
	mustReach(t, serve(t, m, member("app", "prod")).Path, db.IP+":80", "db")
}

func TestAPortThatTheHostHasIsRefused(t *testing.T) {
	if !sealed.Enter(t) {
		return
	}
	run(t, "ip addr add 198.18.9.1/24 dev eth0; ip addr add fd00:1::1/64 dev eth0 nodad")
	m := manager(t, Options{Dir: t.TempDir(), SubnetIPv6: "fd00:2::/64"})
	shared := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) })
	}}
	for i, c := range []struct {
		network, address string
		refused          bool
	}{
		{"tcp", "127.0.0.1", true}, {"tcp", "198.18.9.1", true}, {"tcp", "[fd00:1::1]", true}, {"tcp6", "[::]", true},
		{"udp", "127.0.0.1", true}, {"udp", "0.0.0.0", true},
		{"udp", "127.0.0.53", false}, {"tcp", "[::1]", false},
	} {
		port := 8000 + i
		address := fmt.Sprint(c.address, ":", port)
		if c.network == "udp" {
			socket, err := shared.ListenPacket(t.Context(), c.network, address)
			testkit.Must(t, err)
			defer socket.Close()
		} else {
			socket, err := shared.Listen(t.Context(), c.network, address)
			testkit.Must(t, err)
			defer socket.Close()
		}
		_, err := m.Ensure(t.Context(), web(fmt.Sprint(i), port))
		if refused := strings.Contains(fmt.Sprint(err), "already in use"); refused != c.refused || !refused && err != nil {
			t.Errorf("with %s %s held: got %v", c.network, address, err)
		}
	}
}

func TestTextStaysOnItsLine(t *testing.T) {
	m := manager(t, Options{Dir: t.TempDir()})
	for _, files := range []Files{
		{Hostname: "web\n10.0.0.1 db"},
		{ExtraHosts: []string{"web:fe80::1%a\n10.0.0.1 db"}},
		{DNS: DNS{Servers: []string{"fe80::1%a\nnameserver 10.0.0.1"}}},
		{DNS: DNS{Searches: []string{"a\nnameserver 10.0.0.1"}}},
		{DNS: DNS{Options: []string{"ndots:1\rnameserver 10.0.0.1"}}},
	} {
		if _, err := m.WriteFiles(t.TempDir(), files); err == nil {
			t.Errorf("%#v was written", files)
		}
	}
}
