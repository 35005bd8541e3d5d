//go:build linux

package fingerprint

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/model"
	"caravan/internal/spec/config"
)

// device is an interface with its usable addresses, IPv4 first.
type device struct {
	net.Interface
	addresses []netip.Addr
}

// devices leaves out the host's ends of containers' links, of which there may be thousands.
func devices(wanted string) ([]device, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("list the network interfaces: %w", err)
	}
	var all []device
	for _, i := range interfaces {
		if i.Name != wanted && readText("/sys/class/net/"+i.Name+"/brport/state") != "" {
			continue
		}
		d := device{Interface: i}
		addresses, _ := i.Addrs()
		for _, a := range addresses {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && !prefix.Addr().IsLinkLocalUnicast() {
				d.addresses = append(d.addresses, prefix.Addr())
			}
		}
		slices.SortStableFunc(d.addresses, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
		all = append(all, d)
	}
	return all, nil
}

// defaultRoute names the interface of the cheapest default route.
func defaultRoute() (name string) {
	best := -1
	for line := range strings.Lines(readText("/proc/net/route")) {
		if f := strings.Fields(line); len(f) > 7 && f[1] == "00000000" && f[7] == "00000000" {
			if metric, _ := strconv.Atoi(f[6]); best < 0 || metric < best {
				name, best = f[0], metric
			}
		}
	}
	return name
}

// chooseDefault picks the interface whose address tasks get: the configured one,
// or that of the default route, or the first that is no container bridge, or loopback.
func chooseDefault(all []device, c *config.Client) (device, error) {
	route := defaultRoute()
	for _, fits := range []func(device) bool{
		func(d device) bool { return d.Name == cmp.Or(c.NetworkInterface, route) },
		func(d device) bool {
			ours := d.Name == c.BridgeNetworkName || d.Name == "nomad" || strings.HasPrefix(d.Name, "docker") ||
				strings.HasPrefix(d.Name, "br-")
			return c.NetworkInterface == "" && d.Flags&net.FlagUp != 0 && d.Flags&net.FlagLoopback == 0 && !ours
		},
		func(d device) bool { return c.NetworkInterface == "" && d.Flags&net.FlagLoopback != 0 },
	} {
		if i := slices.IndexFunc(all, func(d device) bool { return len(d.addresses) > 0 && fits(d) }); i >= 0 {
			return all[i], nil
		}
	}
	var usable []string
	for _, d := range all {
		if len(d.addresses) > 0 {
			usable = append(usable, d.Name)
		}
	}
	return device{}, fmt.Errorf("network_interface %q is missing or has no address; these have one: %s",
		c.NetworkInterface, strings.Join(usable, ", "))
}

// preferFamily puts the addresses of a family, ipv4 or ipv6, first.
func preferFamily(addresses []netip.Addr, family string) {
	rank := func(a netip.Addr) int {
		if family == "" || a.Is4() == (family == "ipv4") {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return rank(a) - rank(b) })
}

func describeNetworks(n *model.Node, c *config.Client) error {
	all, err := devices(c.NetworkInterface)
	if err != nil {
		return err
	}
	for _, d := range all {
		preferFamily(d.addresses, c.PreferredAddressFamily)
	}
	main, err := chooseDefault(all, c)
	if err != nil {
		return err
	}
	r, address := n.NodeResources, main.addresses[0]
	n.Attributes["unique.network.ip-address"] = address.String()
	r.Networks = []*model.NetworkResource{{
		Mode: model.NetworkModeHost, Device: main.Name, IP: address.String(), CIDR: netip.PrefixFrom(address, address.BitLen()).String(),
		MBits: main.speed(),
	}}
	for _, h := range c.HostNetworks {
		if _, err := netip.ParsePrefix(h.CIDR); err != nil && h.CIDR != "" {
			return fmt.Errorf("host_network %q: %q is not a CIDR such as 10.0.0.0/8", h.Name, h.CIDR)
		}
		n.HostNetworks[h.Name] = &model.HostNetworkInfo{Name: h.Name, CIDR: h.CIDR, Interface: h.Interface, ReservedPorts: h.ReservedPorts}
	}
	for _, d := range all {
		var addresses []model.NodeNetworkAddress
		for _, a := range d.addresses {
			add := func(alias, reserved string) {
				family := map[bool]string{true: "ipv4", false: "ipv6"}[a.Is4()]
				addresses = append(addresses, model.NodeNetworkAddress{
					Family: family, Alias: alias, Address: a.String(), ReservedPorts: reserved,
				})
			}
			if d.Name == main.Name && n.HostNetworks["default"] == nil {
				add("default", "")
			}
			for _, h := range c.HostNetworks {
				prefix, _ := netip.ParsePrefix(h.CIDR)
				if (h.CIDR == "" || prefix.Contains(a)) && (h.Interface == "" || h.Interface == d.Name) {
					add(h.Name, h.ReservedPorts)
				}
			}
		}
		if len(addresses) > 0 {
			r.NodeNetworks = append(r.NodeNetworks, &model.NodeNetworkResource{
				Mode: model.NetworkModeHost, Device: d.Name, MacAddress: d.HardwareAddr.String(), Speed: d.speed(), Addresses: addresses,
			})
		}
	}
	return nil
}

// speed is in Mbit/s, and as in Nomad 1,000 when the interface does not tell.
func (d device) speed() int {
	if speed, _ := strconv.Atoi(readText("/sys/class/net/" + d.Name + "/speed")); speed > 0 {
		return speed
	}
	return 1000
}

// WithNetworks returns the node with its addresses as they are now, or unchanged if it has none for the moment.
func WithNetworks(n *model.Node, c *config.Client) *model.Node {
	fresh := model.Copy(n)
	fresh.NodeResources.NodeNetworks = nil
	if describeNetworks(fresh, c) != nil {
		return n
	}
	return fresh
}
