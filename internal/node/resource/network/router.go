//go:build linux

package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Router is the path of a network namespace in which a node's part of the cluster network meets: a link
// to each of its members, and the tunnel to the other nodes. So none of that is in reach of the
// host's own network, its firewall or another agent on the machine. Its methods are for one goroutine at a time.
type Router string

const (
	// Tunnel is the router's WireGuard link.
	Tunnel = "wg0"
	// MemberLink is the link on the cluster network that tasks see.
	MemberLink = "eth1"
	// tunnelOverhead is what WireGuard adds to a packet over IPv6.
	tunnelOverhead = 80
)

// TunnelMTU is the largest packet that crosses the tunnel in one piece.
func TunnelMTU() int { return uplinkMTU() - tunnelOverhead }

// routerAddress is every member's way out. Nothing answers there.
func routerAddress() netip.Addr { return netip.AddrFrom4([4]byte{169, 254, 1, 1}) }

// Exists reports whether the router has been made since the machine started.
func (r Router) Exists() bool { return isNamespace(string(r)) }

// Ensure makes the router. It passes nothing on before SetAccess.
func (r Router) Ensure() error {
	if r.Exists() {
		return nil
	}
	return createNamespace(string(r))
}

// Remove drops the router with its links.
func (r Router) Remove() error { return dropNamespace(string(r)) }

// ErrAddressHeld says that an allocation that the servers have given up still has the address.
var ErrAddressHeld = errors.New("an earlier allocation still has its address")

// Attach gives the namespace at path its address, and its route to the whole network.
func (r Router) Attach(allocID, path string, address netip.Addr, whole netip.Prefix) error {
	namespace, err := os.Open(path)
	if err != nil {
		return err
	}
	defer namespace.Close()
	var inside netlink.Link
	err = Inside(path, func() error {
		inside, _ = netlink.LinkByName(MemberLink)
		return nil
	})
	mtu := TunnelMTU()
	if err == nil {
		err = Inside(string(r), func() error { return linkMember(allocID, address, namespace, inside != nil, mtu) })
	}
	if err == nil {
		err = Inside(path, func() error { return configureMember(address, whole) })
	}
	if err != nil {
		return fmt.Errorf("connect %s to the cluster network: %w", address, err)
	}
	return nil
}

// linkMember runs in the router.
func linkMember(allocID string, address netip.Addr, namespace *os.File, wired bool, mtu int) error {
	name := outsideName(address)
	link, missing := netlink.LinkByName(name)
	if missing == nil && link.Attrs().Alias != allocID && link.Attrs().Alias != "" {
		return ErrAddressHeld
	}
	if missing == nil && !wired { // its other end was in a namespace that has been made anew
		if err := netlink.LinkDel(link); err != nil && !errors.Is(err, unix.ENODEV) {
			return err
		}
	}
	if missing != nil || !wired {
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.MTU, attrs.HardwareAddr = name, mtu, hardwareAddress(routerAddress())
		attrs.NumTxQueues, attrs.NumRxQueues = 1, 1
		pair := netlink.NewVeth(attrs)
		pair.PeerName, pair.PeerNamespace, pair.PeerHardwareAddr = MemberLink, netlink.NsFd(namespace.Fd()), hardwareAddress(address)
		if err := netlink.LinkAdd(pair); err != nil {
			return err
		}
		link = pair
	}
	_ = sysctl("net/ipv6/conf/"+name+"/disable_ipv6", "1")
	index := link.Attrs().Index
	return errors.Join(
		netlink.LinkSetAlias(link, allocID), netlink.LinkSetUp(link), netlink.NeighSet(neighbour(index, address, hardwareAddress(address))),
		netlink.RouteReplace(&netlink.Route{LinkIndex: index, Dst: IPNet(only(address)), Scope: netlink.SCOPE_LINK}),
	)
}

// configureMember runs in the allocation's namespace.
func configureMember(address netip.Addr, whole netip.Prefix) error {
	link, err := netlink.LinkByName(MemberLink)
	if err != nil {
		return err
	}
	_ = sysctl("net/ipv6/conf/"+MemberLink+"/disable_ipv6", "1")
	index, router := link.Attrs().Index, routerAddress()
	err = errors.Join(
		netlink.LinkSetUp(link), netlink.AddrReplace(link, linkAddress(only(address))),
		netlink.NeighSet(neighbour(index, router, hardwareAddress(router))),
		netlink.RouteReplace(&netlink.Route{LinkIndex: index, Dst: IPNet(whole), Gw: router.AsSlice(), Flags: int(netlink.FLAG_ONLINK)}),
	)
	_, _ = netlink.LinkByIndex(index) // settles the carrier
	return err
}

// IPNet says a subnet in the older type.
func IPNet(p netip.Prefix) *net.IPNet { return linkAddress(p).IPNet }

// Detach removes an allocation's link, and returns how many members are left.
func (r Router) Detach(allocID string) (left int, err error) {
	err = Inside(string(r), func() error {
		links, err := netlink.LinkList()
		for _, link := range slices.DeleteFunc(links, func(l netlink.Link) bool { return l.Type() != "veth" }) {
			if link.Attrs().Alias != allocID {
				left++
			} else if failure := netlink.LinkDel(link); !errors.Is(failure, unix.ENODEV) {
				err = errors.Join(err, failure)
			}
		}
		return err
	})
	return left, err
}

// MemberAddress returns the address on the cluster network that the namespace at path has, if any.
func MemberAddress(path string) (address netip.Addr) {
	_ = Inside(path, func() error {
		link, err := netlink.LinkByName(MemberLink)
		if err != nil {
			return err
		}
		all, err := netlink.AddrList(link, unix.AF_INET)
		if len(all) > 0 {
			address = fromSlice(all[0].IP)
		}
		return err
	})
	return address
}
