package harness

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"caravan/internal/testkit/sealed"
)

// LAN is the bridge between hosts, and LANIP the test's own address on it.
const (
	LAN   = "lan"
	LANIP = "198.19.0.254"
)

// Host is another machine: a network namespace with an eth0 on the LAN.
type Host struct {
	Name, IP string
	t        testing.TB
}

var hosts atomic.Int32

// NewHost adds a machine to the sealed host's LAN.
func NewHost(t testing.TB) *Host {
	t.Helper()
	sealed.Need(t, "nsenter")
	n := hosts.Add(1)
	h := &Host{Name: fmt.Sprint("host", n), IP: fmt.Sprint("198.19.0.", n), t: t}
	ip := func(command string) { Must(t, "ip", strings.Fields(command)...) }
	if n == 1 {
		ip("link add " + LAN + " address 02:00:00:00:00:fe type bridge")
		ip("addr add " + LANIP + "/24 dev " + LAN)
		ip("link set " + LAN + " up")
	}
	ip("netns add " + h.Name)
	ip("link add " + h.Name + " type veth peer name eth0 netns " + h.Name)
	ip("link set " + h.Name + " master " + LAN + " up")
	for _, command := range []string{"link set lo up", "addr add " + h.IP + "/24 dev eth0", "link set eth0 up", "route add default via " + LANIP} {
		ip("-n " + h.Name + " " + command)
	}
	return h
}

// Enter returns the words that run a command on the host.
func (h *Host) Enter() []string { return []string{"nsenter", "--net=/run/netns/" + h.Name} }

// Must runs a program on the host. It has to succeed.
func (h *Host) Must(command ...string) string {
	h.t.Helper()
	return Must(h.t, "nsenter", slices.Concat(h.Enter()[1:], command)...)
}

// Deafen drops every packet that comes to the host from the others.
func (h *Host) Deafen(from ...*Host) {
	h.t.Helper()
	sealed.Need(h.t, "nft")
	rules := "add table ip partition; add chain ip partition input { type filter hook input priority -400; }"
	for _, other := range from {
		rules += "; add rule ip partition input ip saddr " + other.IP + " drop"
	}
	h.Must("nft", rules)
}

// Heal undoes Deafen.
func (h *Host) Heal() {
	h.t.Helper()
	h.Must("nft", "add table ip partition; delete table ip partition")
}
