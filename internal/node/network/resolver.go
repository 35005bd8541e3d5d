//go:build linux

package network

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"
)

// A Resolver starts the node's DNS server if need be, and has it listen on an
// address: inside the namespace at that path, or on the host if it is empty.
// If the address is taken, its error is EADDRINUSE.
type Resolver func(namespace string, listen netip.AddrPort) error

// UseResolver points resolver files at the node's own DNS server. Call it before any other method.
func (m *Manager) UseResolver(r Resolver) { m.resolver = r }

// builtInResolver returns the address at which a namespace's tasks reach the node's DNS server, if there is one.
func (m *Manager) builtInResolver(namespace *Namespace) (netip.Addr, error) {
	if m.resolver == nil || os.Geteuid() != 0 || namespace != nil && namespace.Interface == "" {
		return netip.Addr{}, nil
	}
	if namespace != nil && namespace.CNI {
		// A foreign network may have no route to the bridge, so the server listens inside it.
		listen := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 11}), dnsPort)
		if err := redirectDNS(namespace.Path, listen); err != nil {
			return netip.Addr{}, err
		}
		return listen.Addr(), m.resolver(namespace.Path, listen)
	}
	if _, err := m.bridge.ensure(); err != nil {
		if namespace == nil {
			return netip.Addr{}, nil // a task on the host's network can run on a kernel with no bridge
		}
		return netip.Addr{}, err
	}
	return m.resolveOnBridge()
}

// resolveOnBridge keeps to the address that this agent had, or takes one that no other agent on the machine has.
func (m *Manager) resolveOnBridge() (netip.Addr, error) {
	m.choosing.Lock()
	defer m.choosing.Unlock()
	addresses, path := m.bridge.dnsRange(), filepath.Join(m.options.Dir, "resolver")
	first := add(m.bridge.v4.Addr(), m.bridge.size()-2)
	text, _ := os.ReadFile(path)
	had, _ := netip.ParseAddr(string(text))
	if !addresses.Contains(had) {
		had = first
	}
	err := m.resolver("", netip.AddrPortFrom(had, dnsPort))
	if !errors.Is(err, unix.EADDRINUSE) {
		return had, err
	}
	for address := first; addresses.Contains(address); address = address.Prev() {
		if err = m.resolver("", netip.AddrPortFrom(address, dnsPort)); !errors.Is(err, unix.EADDRINUSE) {
			return address, errors.Join(err, os.WriteFile(path, []byte(address.String()), 0o600))
		}
	}
	return had, fmt.Errorf("other agents on this machine have every DNS address in %s; give this one a bridge_network_name and bridge_network_subnet of its own: %w", addresses, err)
}

func redirectDNS(path string, listen netip.AddrPort) error {
	return replaceTable(path, "caravan-dns", func(c *nftables.Conn, table *nftables.Table) {
		output := c.AddChain(hook(table, "output", nftables.ChainTypeNAT, nftables.ChainHookOutput, nftables.ChainPriorityNATDest))
		for _, number := range []byte{unix.IPPROTO_UDP, unix.IPPROTO_TCP} {
			addRule(c, output, to(is, only(listen.Addr())), protocol(number), toPort(53), sendTo(listen))
		}
	})
}

// replaceTable sets the rules of an IPv4 table inside a namespace, in one transaction.
func replaceTable(path, name string, fill func(*nftables.Conn, *nftables.Table)) error {
	return Inside(path, func() error {
		c, err := nftables.New()
		if err != nil {
			return err
		}
		table := c.AddTable(&nftables.Table{Name: name, Family: nftables.TableFamilyIPv4})
		c.FlushTable(table)
		fill(c, table)
		return c.Flush()
	})
}
