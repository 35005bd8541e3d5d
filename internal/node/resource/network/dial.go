//go:build linux

package network

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

// Dial connects from inside the namespace at path, or from the host if that is empty.
// The host's resolver looks a name up.
func Dial(ctx context.Context, path, network, address string) (net.Conn, error) {
	if path == "" {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", cmp.Or(host, "localhost"))
	if err != nil {
		return nil, err
	}
	// Most namespaces have no IPv6, and the first failure is the one to tell of.
	slices.SortStableFunc(ips, func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
	var conn net.Conn
	err = Inside(path, func() (first error) {
		for i, ip := range ips {
			var dialer net.Dialer
			if i < len(ips)-1 {
				dialer.Timeout = 10 * time.Second
			}
			// Given an IP address, the dialer makes its socket on this very thread.
			var err error
			conn, err = dialer.DialContext(ctx, network, net.JoinHostPort(ip.Unmap().String(), port))
			if err == nil {
				return nil
			}
			first = cmp.Or(first, err)
		}
		return first
	})
	return conn, err
}

// Maps reports whether a host and port is one that was assigned to a namespace, and leads into it.
func (m *Manager) Maps(id, address string) bool {
	r, _ := m.load(id)
	return r != nil && r.Ready && r.Spec.Mode != "none" && slices.ContainsFunc(r.Spec.Ports, func(p Port) bool {
		return net.JoinHostPort(p.HostIP, strconv.Itoa(p.Host)) == address
	})
}
