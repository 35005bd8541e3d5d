//go:build linux

package network

import (
	"maps"
	"net/netip"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// flowCleaner deletes the tracked UDP flows of ports that have a new owner. A
// sender that never pauses would otherwise keep reaching the old one. Listing
// flows takes milliseconds, so it runs in the background, once for a burst.
type flowCleaner struct {
	mu      sync.Mutex
	pending mappings
}

const flowDelay = 100 * time.Millisecond

func (c *flowCleaner) forget(moved mappings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil && len(moved) > 0 {
		c.pending = mappings{}
		time.AfterFunc(flowDelay, c.clean)
	}
	maps.Copy(c.pending, moved)
}

func (c *flowCleaner) clean() {
	c.mu.Lock()
	stale := staleFlows{moved: c.pending, local: map[netip.Addr]bool{}}
	c.pending = nil
	c.mu.Unlock()
	addresses, _ := netlink.AddrList(nil, netlink.FAMILY_ALL)
	for _, a := range addresses {
		stale.local[fromSlice(a.IP)] = true
	}
	families := map[netlink.InetFamily]bool{}
	for key := range stale.moved {
		if key.host.Addr().Is6() {
			families[unix.AF_INET6] = true
		} else {
			families[unix.AF_INET] = true
		}
	}
	for family := range families {
		// Without conntrack's netlink module, such flows end when they pause.
		_ = deleteUDPFlows(uint8(family), stale.matches)
	}
}

type staleFlows struct {
	moved mappings
	local map[netip.Addr]bool
}

func (s staleFlows) matches(f flow) bool {
	if f.replier.Port() == dnsPort {
		return false
	}
	host := f.destination.Addr()
	target, ok := s.moved[portKey{unix.IPPROTO_UDP, f.destination}]
	if !ok && s.local[host] {
		wildcard := netip.IPv4Unspecified()
		if host.Is6() {
			wildcard = netip.IPv6Unspecified()
		}
		target, ok = s.moved[portKey{unix.IPPROTO_UDP, netip.AddrPortFrom(wildcard, f.destination.Port())}]
	}
	return ok && f.replier.Addr() != target.Addr()
}

func fromSlice(ip []byte) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}
