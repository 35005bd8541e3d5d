//go:build linux

package network

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"
)

// A Resolver starts the node's DNS server if need be, and has it listen at a socket.
// If the address is taken, its error is EADDRINUSE.
type Resolver func(ResolverSocket) error

// ResolverSocket is where the node's DNS server listens.
type ResolverSocket struct {
	ID, Team string // of those who ask there; empty on the bridge, where all do
	Path     string // of the network namespace; empty is the host's
	Listen   netip.AddrPort
	Member   string // as in Namespace
	Internal bool
}

// hostResolvers has an address for each allocation on the host's network. Its
// tasks have no source address of their own by which to tell their team.
var hostResolvers = netip.MustParsePrefix("127.80.0.0/12")

// UseResolver points resolver files at the node's own DNS server. Call it before any other method.
func (m *Manager) UseResolver(r Resolver) { m.resolver = r }

// builtInResolver returns the address at which tasks reach the node's DNS server, if there is one. Their files are in dir.
func (m *Manager) builtInResolver(f Files, dir string) (netip.Addr, error) {
	namespace := f.Namespace
	if m.resolver == nil || os.Geteuid() != 0 || namespace != nil && namespace.Interface == "" {
		return netip.Addr{}, nil
	}
	if namespace != nil && (namespace.CNI || namespace.Member != "") {
		// A foreign network may have no route to the bridge, so the server listens inside it. That also tells it which member asks.
		listen := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 11}), dnsPort)
		if err := redirectDNS(namespace.Path, listen); err != nil {
			return netip.Addr{}, err
		}
		return listen.Addr(), m.resolver(ResolverSocket{
			ID: f.ID, Team: f.Team, Path: namespace.Path, Listen: listen, Member: namespace.Member, Internal: namespace.Internal,
		})
	}
	if _, err := m.bridge.ensure(); err != nil {
		if namespace == nil {
			return netip.Addr{}, nil // a task on the host's network can run on a kernel with no bridge
		}
		return netip.Addr{}, err
	}
	if namespace == nil {
		return m.resolveOnLoopback(f, filepath.Join(dir, "resolver"))
	}
	return m.resolveOnBridge()
}

// resolveOnLoopback keeps to the address that is noted at path, or takes a free one.
func (m *Manager) resolveOnLoopback(f Files, path string) (netip.Addr, error) {
	m.choosing.Lock()
	defer m.choosing.Unlock()
	text, _ := os.ReadFile(path)
	address, _ := netip.ParseAddr(string(text))
	var err error
	for range 16 {
		if !hostResolvers.Contains(address) {
			address = add(hostResolvers.Addr(), rand.Uint32N(1<<(32-hostResolvers.Bits())))
		}
		err = m.resolver(ResolverSocket{ID: f.ID, Team: f.Team, Listen: netip.AddrPortFrom(address, dnsPort)})
		if !errors.Is(err, unix.EADDRINUSE) {
			return address, errors.Join(err, writeInPlace(path, address.String()))
		}
		address = netip.Addr{}
	}
	return address, fmt.Errorf("a program on this node has the port %d, at which tasks' DNS is answered; stop it: %w", dnsPort, err)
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
	err := m.resolver(ResolverSocket{Listen: netip.AddrPortFrom(had, dnsPort)})
	if !errors.Is(err, unix.EADDRINUSE) {
		return had, err
	}
	for address := first; addresses.Contains(address); address = address.Prev() {
		err = m.resolver(ResolverSocket{Listen: netip.AddrPortFrom(address, dnsPort)})
		if !errors.Is(err, unix.EADDRINUSE) {
			return address, errors.Join(err, os.WriteFile(path, []byte(address.String()), 0o600))
		}
	}
	return had, fmt.Errorf("other agents on this machine have every DNS address in %s; "+
		"give this one a bridge_network_name and bridge_network_subnet of its own: %w", addresses, err)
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
