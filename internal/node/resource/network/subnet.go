//go:build linux

package network

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// DefaultSubnet is Nomad's. Where another link has it, as Nomad's own bridge does, the next free one stands in.
const DefaultSubnet = "172.26.64.0/20"

// hostSubnets returns the IPv4 subnets that the host's links are on, each with one of those links.
func hostSubnets() map[netip.Prefix]string {
	subnets := map[netip.Prefix]string{}
	addresses, _ := netlink.AddrList(nil, unix.AF_INET)
	for _, a := range addresses {
		bits, _ := a.Mask.Size()
		subnets[netip.PrefixFrom(fromSlice(a.IP), bits)] = a.Label
	}
	return subnets
}

// rival describes another link whose routes would compete with the bridge's, if there is one.
func rival(host map[netip.Prefix]string, bridge string, subnet netip.Prefix) error {
	for theirs, link := range host {
		if link != bridge && subnet.Contains(theirs.Addr()) {
			return fmt.Errorf("the link %s has the address %s, in the same subnet; set client.bridge_network_subnet to a free one",
				link, theirs)
		}
	}
	return nil
}

// freeSubnet returns the stand-in for the default that the bridge has already, or else the first that is free.
func freeSubnet(host map[netip.Prefix]string, bridge string) netip.Prefix {
	first := netip.MustParsePrefix(DefaultSubnet)
	var free netip.Prefix
	for i := range uint32(64) {
		subnet := netip.PrefixFrom(add(first.Addr(), i<<(32-first.Bits())), first.Bits())
		if host[netip.PrefixFrom(subnet.Addr().Next(), subnet.Bits())] == bridge {
			return subnet
		}
		if !free.IsValid() && rival(host, bridge, subnet) == nil {
			free = subnet
		}
	}
	if !free.IsValid() {
		return first
	}
	return free
}

func (b *bridge) size() uint32 { return 1 << (32 - b.v4.Bits()) }

// dnsRange is the subnet's last addresses, where each agent on the machine has
// one for its DNS server. The gateway's port 53 stays free for the operator.
func (b *bridge) dnsRange() netip.Prefix {
	bits := 28
	if b.v4.Bits() > 24 {
		bits = 31
	}
	return netip.PrefixFrom(add(b.v4.Addr(), b.size()-1), bits).Masked()
}

// twin is the IPv6 address at the same place in its subnet, if there is one.
func (b *bridge) twin(v4 netip.Addr) netip.Addr {
	if !b.v6.IsValid() {
		return netip.Addr{}
	}
	return add(b.v6.Addr(), binary.BigEndian.Uint32(v4.AsSlice())%b.size())
}

func add(base netip.Addr, offset uint32) netip.Addr {
	raw := base.AsSlice()
	tail := raw[len(raw)-4:]
	binary.BigEndian.PutUint32(tail, binary.BigEndian.Uint32(tail)+offset)
	sum, _ := netip.AddrFromSlice(raw)
	return sum
}

// next goes round the subnet, so that a freed address rests before it is reused.
func (b *bridge) next() netip.Addr {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.last = b.last.Next()
	if b.dnsRange().Contains(b.last) {
		b.last = add(b.v4.Addr(), 2)
	}
	return b.last
}

// hardwareAddress follows from the IP address, so no neighbour's cache is stale when that is reused.
func hardwareAddress(ip netip.Addr) net.HardwareAddr {
	return append([]byte{0x02, 0xca}, ip.AsSlice()...)
}

// neighbour is a fixed entry for an ARP table. All namespaces share room for
// 1,024 learned entries by default, which a few hundred containers would fill.
func neighbour(link int, ip netip.Addr, hardware net.HardwareAddr) *netlink.Neigh {
	return &netlink.Neigh{LinkIndex: link, Family: unix.AF_INET, State: netlink.NUD_PERMANENT, IP: ip.AsSlice(), HardwareAddr: hardware}
}

// outsideName follows from the address. The kernel refuses a second link of the
// same name, so an address has one holder, even among several agents.
func outsideName(ip netip.Addr) string { return fmt.Sprintf("veth%x", ip.AsSlice()) }
