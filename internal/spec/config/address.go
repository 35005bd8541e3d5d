package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	sockaddr "github.com/hashicorp/go-sockaddr/template"
)

// expand evaluates a go-sockaddr template.
func expand(key, text string) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	result, err := sockaddr.Parse(text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", key, err)
	}
	if strings.TrimSpace(result) == "" {
		return "", fmt.Errorf("%s: %s matches nothing on this machine", key, text)
	}
	return strings.TrimSpace(result), nil
}

func (c *Agent) finishAddresses() error {
	var errs []error
	hosts := func(key, text string) []string {
		if text == "" {
			key, text = "bind_addr", cmp.Or(c.BindAddr, "0.0.0.0")
		}
		text, err := expand(key, text)
		fields := strings.Fields(text)
		if err == nil && len(fields) != 1 && (key != "addresses.http" || len(fields) == 0) {
			err = fmt.Errorf("%s must be one address, not %q", key, text)
		}
		for i, host := range fields {
			if _, _, notSplit := net.SplitHostPort(host); notSplit == nil {
				err = fmt.Errorf("%s must be an address with no port, not %q; ports are set in the ports block", key, host)
			}
			fields[i] = strings.Trim(host, "[]")
		}
		if err != nil {
			errs = append(errs, err)
			return []string{"127.0.0.1"}
		}
		return fields
	}
	c.BindAddr = hosts("bind_addr", "")[0]
	c.Listen = Listen{
		RPC:  withPort(hosts("addresses.rpc", c.Addresses.RPC)[0], c.Ports.RPC),
		Serf: withPort(hosts("addresses.serf", c.Addresses.Serf)[0], c.Ports.Serf),
	}
	for _, host := range hosts("addresses.http", c.Addresses.HTTP) {
		if address := withPort(host, c.Ports.HTTP); !slices.Contains(c.Listen.HTTP, address) {
			c.Listen.HTTP = append(c.Listen.HTTP, address)
		}
	}
	extra := func(key, address string, port, usual int) (listen string, optional bool) {
		switch {
		case port < 0:
		case port > 0 || address != "":
			return withPort(hosts(key, address)[0], cmp.Or(port, usual)), false
		case c.Dev && c.Consul.Address == "":
			return withPort("127.0.0.1", usual), true
		}
		return "", false
	}
	c.Listen.ConsulHTTP, c.Listen.ConsulHTTPOptional = extra("addresses.consul_http", c.Addresses.ConsulHTTP, c.Ports.ConsulHTTP, 8500)
	c.Listen.DNS, c.Listen.DNSOptional = extra("addresses.dns", c.Addresses.DNS, c.Ports.DNS, 8600)

	var err error
	c.Client.NetworkInterface, err = expand("client.network_interface", c.Client.NetworkInterface)
	return errors.Join(append(errs, err,
		c.finishAdvertise("advertise.http", &c.Advertise.HTTP, c.Listen.HTTP[0]),
		c.finishAdvertise("advertise.rpc", &c.Advertise.RPC, c.Listen.RPC),
		c.finishAdvertise("advertise.serf", &c.Advertise.Serf, c.Listen.Serf))...)
}

func withPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

func (c *Agent) finishAdvertise(key string, address *string, listen string) error {
	host, port, _ := net.SplitHostPort(listen)
	if *address != "" {
		text, err := expand(key, *address)
		if err != nil {
			return err
		}
		if h, p, err := net.SplitHostPort(text); err == nil {
			host, port = h, p
		} else {
			host = strings.Trim(text, "[]")
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.Contains(host, " ") {
			return fmt.Errorf("%s must be one address, with or without a port, not %q", key, text)
		}
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsUnspecified() {
		host = ownAddress(c.Client.BridgeNetworkName)
	}
	*address = net.JoinHostPort(host, port)
	return nil
}

// ownAddress returns the address at which other machines most likely reach this one:
// private before public, IPv4 before IPv6, and never that of a container bridge.
func ownAddress(bridge string) string {
	best, bestScore := "127.0.0.1", 0
	routed := routedAddress()
	interfaces, _ := net.Interfaces()
	for _, link := range interfaces {
		isBridge := link.Name == bridge ||
			slices.ContainsFunc([]string{"caravan", "nomad", "docker", "br-", "veth", "cni", "podman", "virbr"},
				func(prefix string) bool { return strings.HasPrefix(link.Name, prefix) })
		if link.Flags&net.FlagUp == 0 {
			continue
		}
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			network, ok := address.(*net.IPNet)
			if !ok || !network.IP.IsGlobalUnicast() || isBridge && !network.IP.Equal(routed) {
				continue
			}
			score := 1
			for weight, holds := range []bool{network.IP.Equal(routed), network.IP.IsPrivate(), network.IP.To4() != nil} {
				if holds {
					score += 1 << weight
				}
			}
			if score > bestScore {
				best, bestScore = network.IP.String(), score
			}
		}
	}
	return best
}

// routedAddress returns the source address of the default route, or nil. Connecting a UDP socket sends nothing.
func routedAddress() net.IP {
	conn, err := net.DialUDP("udp4", nil, &net.UDPAddr{IP: net.IPv4(203, 0, 113, 1), Port: 9})
	if err != nil {
		return nil
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).IP
}
