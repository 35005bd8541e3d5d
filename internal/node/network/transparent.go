//go:build linux

package network

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Capture sends a namespace's TCP traffic through the mesh.
type Capture struct {
	// Connections to Virtual go to Proxy, but for those that are excluded.
	Virtual       netip.Prefix
	Proxy         netip.AddrPort
	ExcludedPorts []uint16
	ExcludedCIDRs []netip.Prefix
	ExcludedUIDs  []uint32
	// OpenPorts are the only ones that can be reached from outside.
	OpenPorts []uint16
}

// SetCapture replaces the rules in the namespace at path. Nil removes them.
func SetCapture(path string, capture *Capture) error {
	err := Inside(path, func() error {
		c, err := nftables.New()
		if err != nil {
			return err
		}
		for _, family := range []nftables.TableFamily{nftables.TableFamilyIPv4, nftables.TableFamilyIPv6} {
			table := c.AddTable(&nftables.Table{Name: "caravan-mesh", Family: family})
			c.FlushTable(table)
			if capture != nil {
				capture.queueRules(c, table)
			}
		}
		return c.Flush()
	})
	if err != nil {
		return fmt.Errorf("set up the transparent proxy's firewall rules: %w", err)
	}
	return nil
}

func (capture *Capture) queueRules(c *nftables.Conn, table *nftables.Table) {
	tcp, accept := protocol(unix.IPPROTO_TCP), verdict(expr.VerdictAccept)
	input := c.AddChain(hook(table, "input", nftables.ChainTypeFilter, nftables.ChainHookInput, nftables.ChainPriorityFilter))
	addRule(c, input, arrivesOn("lo"), accept)
	for _, port := range capture.OpenPorts {
		addRule(c, input, tcp, toPort(port), accept)
	}
	addRule(c, input, tcp, opensConnection(), verdict(expr.VerdictDrop))
	if table.Family != nftables.TableFamilyIPv4 {
		return
	}
	output := c.AddChain(hook(table, "output", nftables.ChainTypeNAT, nftables.ChainHookOutput, nftables.ChainPriorityNATDest))
	for _, port := range capture.ExcludedPorts {
		addRule(c, output, tcp, toPort(port), accept)
	}
	for _, prefix := range capture.ExcludedCIDRs {
		if prefix.Addr().Is4() {
			addRule(c, output, to(is, prefix), accept)
		}
	}
	for _, uid := range capture.ExcludedUIDs {
		addRule(c, output, meta(expr.MetaKeySKUID, is, binary.NativeEndian.AppendUint32(nil, uid)), accept)
	}
	addRule(c, output, to(is, capture.Virtual), tcp, sendTo(capture.Proxy))
}

// opensConnection matches a TCP segment with SYN and without ACK.
func opensConnection() clause {
	const flagsAt, syn, ack = 13, 0x02, 0x10
	return clause{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: flagsAt, Len: 1},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{syn | ack}, Xor: []byte{0}},
		&expr.Cmp{Op: is, Register: 1, Data: []byte{syn}},
	}
}

// HostServers returns the host's own resolvers that a namespace can reach.
func HostServers() []string { return reachable(HostDNS("/etc/resolv.conf").Servers) }
