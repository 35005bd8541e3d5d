//go:build linux

package network

import (
	"errors"
	"fmt"
	"net/netip"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// checkFree fails if a program on the host has one of the ports, on any address
// that the mapping would cover, as that would silently take its traffic.
func checkFree(ports []Port, withIPv6 bool) error {
	for _, port := range ports {
		address, taken, err := port.holder(withIPv6)
		if err != nil {
			return fmt.Errorf("see whether port %d is free: %w", port.Host, err)
		}
		if taken {
			const cure = "stop it, choose another port, or list it in client.reserved.reserved_ports"
			return fmt.Errorf("port %d is already in use by a program on this node, on %s: %s", port.Host, address, cure)
		}
	}
	return nil
}

// holder returns an address on which the port would answer, and on which a socket of the host has it.
func (p Port) holder(withIPv6 bool) (address netip.Addr, taken bool, err error) {
	if address, one := p.oneAddress(); one {
		return address, isBound(address, p.Host), nil
	}
	if !isBound(netip.IPv6Unspecified(), p.Host) && !isBound(netip.IPv4Unspecified(), p.Host) {
		return address, false, nil
	}
	// Something has it, but perhaps on an address that is not mapped, as systemd-resolved has 127.0.0.53.
	local, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return address, false, err
	}
	for _, a := range local {
		address = fromSlice(a.IP)
		mapped := (address.Is4() || withIPv6) && (!address.IsLoopback() || address == localhost)
		if mapped && isBound(address, p.Host) {
			return address, true, nil
		}
	}
	return address, false, nil
}

// isBound reports whether a TCP or UDP socket has a port on an address.
func isBound(ip netip.Addr, port int) bool {
	// A child that is forked meanwhile would hold a copy of the socket, for the next call to find.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	family, address := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: port, Addr: ip.As16()})
	if ip.Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Port: port, Addr: ip.As4()}
	}
	for _, kind := range []int{unix.SOCK_STREAM, unix.SOCK_DGRAM} {
		fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			continue
		}
		if kind == unix.SOCK_STREAM {
			// Connections that are closing do not count. For UDP this would hide a holder that set it too.
			_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
		}
		err = unix.Bind(fd, address)
		_ = unix.Close(fd)
		if errors.Is(err, unix.EADDRINUSE) {
			return true
		}
	}
	return false
}
