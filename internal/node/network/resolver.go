//go:build linux

package network

import (
	"net/netip"
	"os"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"
)

// A Resolver starts the node's DNS server if need be, and has it listen on an
// address: inside the namespace at that path, or on the host if it is empty.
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
	if _, _, err := m.bridge.ensure(); err != nil {
		if namespace == nil {
			return netip.Addr{}, nil // a task on the host's network can run on a kernel with no bridge
		}
		return netip.Addr{}, err
	}
	address := m.bridge.dnsAddress()
	return address, m.resolver("", netip.AddrPortFrom(address, dnsPort))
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
