//go:build linux

package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// insideName is the interface that tasks see.
const insideName = "eth0"

// bridge is the host's side of bridge mode.
type bridge struct {
	name   string
	v4, v6 netip.Prefix // v6 may be invalid

	mu       sync.Mutex
	link     *netlink.LinkAttrs // once it is set up
	last     netip.Addr         // handed out most recently
	firewall *firewall
	flows    flowCleaner
}

func newBridge(name, subnet, subnet6 string) (*bridge, error) {
	if len(name) >= unix.IFNAMSIZ {
		return nil, fmt.Errorf("bridge_network_name %q is longer than %d characters", name, unix.IFNAMSIZ-1)
	}
	v4, err := netip.ParsePrefix(subnet)
	if err != nil || !v4.Addr().Is4() || v4.Bits() > 29 || v4.Bits() < 8 {
		return nil, fmt.Errorf("bridge_network_subnet %q is not an IPv4 subnet of /8 to /29, such as 172.26.64.0/20", subnet)
	}
	if subnet == DefaultSubnet {
		v4 = freeSubnet(hostSubnets(), name)
	}
	b := &bridge{name: name, v4: v4.Masked()}
	if subnet6 != "" {
		v6, err := netip.ParsePrefix(subnet6)
		if err != nil || !v6.Addr().Is6() || 128-v6.Bits() < 32-v4.Bits() {
			return nil, fmt.Errorf("bridge_network_subnet_ipv6 %q is not an IPv6 subnet as large as %s, such as fd00:a110:c8::/64",
				subnet6, v4)
		}
		b.v6 = v6.Masked()
	}
	b.last = b.v4.Addr().Next()
	b.firewall = &firewall{bridge: name, v4: b.v4, v6: b.v6, dns: b.dnsRange()}
	return b, nil
}

// ensure sets the bridge up, unless it is as this process left it.
func (b *bridge) ensure() (*netlink.LinkAttrs, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	link, err := netlink.LinkByName(b.name)
	if err == nil && b.link != nil && link.Attrs().Index == b.link.Index && link.Attrs().Flags&net.FlagUp != 0 {
		return b.link, nil
	}
	if err := b.setUp(); err != nil {
		return nil, fmt.Errorf("set up the bridge %s: %w", b.name, err)
	}
	return b.link, nil
}

func (b *bridge) setUp() error {
	if err := rival(hostSubnets(), b.name, b.v4); err != nil {
		return err
	}
	gateway := b.v4.Addr().Next()
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.HardwareAddr, attrs.MTU = b.name, hardwareAddress(gateway), uplinkMTU()
	if err := netlink.LinkAdd(&netlink.Bridge{LinkAttrs: attrs}); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("the kernel needs the bridge module, and the agent CAP_NET_ADMIN: %w", err)
	}
	link, err := netlink.LinkByName(b.name)
	if err != nil {
		return err
	}
	if link.Type() != "bridge" {
		return fmt.Errorf("a %s link has that name (set client.bridge_network_name to another)", link.Type())
	}
	addresses := []netip.Prefix{netip.PrefixFrom(gateway, b.v4.Bits())}
	for address := b.dnsRange().Addr(); b.dnsRange().Contains(address.Next()); address = address.Next() {
		addresses = append(addresses, only(address))
	}
	settings := [][2]string{{"net/ipv4/ip_forward", "1"}}
	if b.v6.IsValid() {
		addresses = append(addresses, netip.PrefixFrom(b.twin(gateway), b.v6.Bits()))
		settings = append(settings, [2]string{"net/ipv6/conf/all/forwarding", "1"},
			[2]string{"net/ipv6/conf/" + b.name + "/disable_ipv6", "0"}, [2]string{"net/ipv6/conf/" + b.name + "/accept_dad", "0"})
	}
	if err := b.firewall.install(); err != nil {
		return err
	}
	// Only now that the firewall guards 127/8 may mapped ports be reached from there.
	settings = append(settings, [2]string{"net/ipv4/conf/" + b.name + "/route_localnet", "1"})
	for _, s := range settings {
		if err := sysctl(s[0], s[1]); err != nil {
			return err
		}
	}
	for _, address := range addresses {
		if err := netlink.AddrReplace(link, linkAddress(address)); err != nil {
			return fmt.Errorf("add address %s: %w", address, err)
		}
	}
	if err := netlink.LinkSetUp(link); err != nil {
		return err
	}
	b.link = link.Attrs()
	return nil
}

// uplinkMTU keeps packets small enough for the host's default route, as on a VPN or some clouds.
func uplinkMTU() int {
	mtu := 1500
	routes, _ := netlink.RouteListFiltered(unix.AF_INET, &netlink.Route{}, netlink.RT_FILTER_DST)
	for _, route := range routes {
		if link, err := netlink.LinkByIndex(route.LinkIndex); err == nil {
			mtu = min(mtu, max(link.Attrs().MTU, 1280))
		}
	}
	return mtu
}

func linkAddress(p netip.Prefix) *netlink.Addr {
	address := &netlink.Addr{IPNet: &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}}
	if p.Addr().Is6() {
		address.Flags = unix.IFA_F_NODAD
	}
	return address
}

// attach connects a namespace to the bridge. It keeps the address that the namespace had, if it can.
func (b *bridge) attach(path string, had netip.Addr, team string) (netip.Addr, error) {
	bridge, err := b.ensure()
	if err != nil {
		return had, err
	}
	address, wired := had, false
	if had.IsValid() {
		if err := Inside(path, func() error {
			link, err := netlink.LinkByName(insideName)
			wired = err == nil
			if wired && !b.v4.Contains(had) {
				wired = false
				return netlink.LinkDel(link)
			}
			return nil
		}); err != nil {
			return had, err
		}
	}
	if !wired {
		address, err = b.addPair(path, had, bridge.MTU)
		if err != nil {
			return had, err
		}
	}
	outside, err := netlink.LinkByName(outsideName(address))
	if err == nil && outside.Attrs().MasterIndex != bridge.Index {
		// Every port hears the others' IPv6 discovery, which grows with the square of their number.
		_ = sysctl("net/ipv6/conf/"+outside.Attrs().Name+"/disable_ipv6", "1")
		err = netlink.LinkSetMasterByIndex(outside, bridge.Index)
		if errors.Is(err, unix.EXFULL) {
			err = errors.New("a Linux bridge has room for 1,023 links; put some tasks on the host's network, or on another node")
		} else if err == nil {
			err = netlink.LinkSetHairpin(outside, true)
		}
	}
	if err == nil && (outside.Attrs().MasterIndex != bridge.Index || outside.Attrs().Group != linkGroup(team)) {
		err = fence(outside, address, team)
	}
	if err == nil && outside.Attrs().Flags&net.FlagUp == 0 {
		err = netlink.LinkSetUp(outside)
	}
	if err == nil {
		err = Inside(path, func() error { return b.configureInside(address, bridge.HardwareAddr) })
	}
	if err == nil {
		err = netlink.NeighSet(neighbour(bridge.Index, address, hardwareAddress(address)))
	}
	if err != nil {
		return had, fmt.Errorf("connect %s to the bridge %s: %w", address, b.name, err)
	}
	// Asking for the link makes the kernel act on its carrier now, which it may otherwise put off for a second.
	_, _ = netlink.LinkByIndex(outside.Attrs().Index)
	_, _ = netlink.LinkByIndex(bridge.Index)
	return address, nil
}

func (b *bridge) addPair(path string, address netip.Addr, mtu int) (netip.Addr, error) {
	namespace, err := os.Open(path)
	if err != nil {
		return address, err
	}
	defer namespace.Close()
	if !b.v4.Contains(address) {
		address = b.next()
	}
	for range b.size() {
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.MTU, attrs.NumTxQueues, attrs.NumRxQueues = outsideName(address), mtu, 1, 1
		pair := netlink.NewVeth(attrs)
		pair.PeerName, pair.PeerNamespace, pair.PeerHardwareAddr = insideName, netlink.NsFd(namespace.Fd()), hardwareAddress(address)
		switch err := netlink.LinkAdd(pair); {
		case err == nil:
			return address, nil
		case !errors.Is(err, unix.EEXIST):
			return address, fmt.Errorf("make a veth pair (the kernel needs the veth module): %w", err)
		}
		address = b.next()
	}
	return address, fmt.Errorf("every address in %s is taken (widen client.bridge_network_subnet)", b.v4)
}

func (b *bridge) configureInside(address netip.Addr, bridge net.HardwareAddr) error {
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer handle.Close()
	link, err := handle.LinkByName(insideName)
	if err != nil {
		return err
	}
	gateway := b.v4.Addr().Next()
	gateways := map[netip.Prefix]netip.Addr{netip.PrefixFrom(address, b.v4.Bits()): gateway}
	if b.v6.IsValid() {
		gateways[netip.PrefixFrom(b.twin(address), b.v6.Bits())] = b.twin(gateway)
		_ = sysctl("net/ipv6/conf/"+insideName+"/accept_dad", "0") // a hairpin port would echo the probe
	} else {
		_ = sysctl("net/ipv6/conf/"+insideName+"/disable_ipv6", "1")
	}
	if err := handle.LinkSetUp(link); err != nil {
		return err
	}
	if err := handle.NeighSet(neighbour(link.Attrs().Index, gateway, bridge)); err != nil {
		return err
	}
	for own, gateway := range gateways {
		// A task may have changed its routes on purpose, as a VPN does, so only a new address gets one.
		if err := handle.AddrAdd(link, linkAddress(own)); errors.Is(err, unix.EEXIST) {
			continue
		} else if err != nil {
			return err
		}
		route := &netlink.Route{LinkIndex: link.Attrs().Index, Gw: gateway.AsSlice()}
		if err := handle.RouteAdd(route); err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	_, err = handle.LinkByIndex(link.Attrs().Index) // settles the carrier, as in attach
	return err
}

// detach undoes what does not end with the namespace.
func (b *bridge) detach(r *record) error {
	address, err := netip.ParseAddr(r.Namespace.IP)
	if bridge, missing := netlink.LinkByName(b.name); err == nil && missing == nil {
		_ = netlink.NeighDel(neighbour(bridge.Attrs().Index, address, nil)) // a reboot has removed it already
	}
	if err := b.unmap(r.mappings()); err != nil || !isNamespace(r.Namespace.Path) {
		return err // after a reboot, the address may have another holder
	}
	return b.guard(r, false)
}

func (b *bridge) close() { b.firewall.close() }
