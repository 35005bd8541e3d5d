//go:build linux

package network

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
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

// MeshRules are the firewall of a namespace whose allocation is in the mesh.
type MeshRules struct {
	// ClosedPorts take connections only from inside, so that none can go round the intentions.
	ClosedPorts []uint16
	Capture     *Capture // with a transparent proxy
}

// The mesh's connections reach a service from these addresses. Many programs trust 127.0.0.1 and ::1.
var (
	MeshSourceIPv4 = netip.MustParseAddr("127.0.0.6")
	MeshSourceIPv6 = netip.MustParseAddr("::6")
)

// SetMeshRules replaces the rules in the namespace at path.
func SetMeshRules(path string, rules MeshRules) error {
	err := Inside(path, func() error {
		_ = netlink.AddrReplace(byIndex(1), linkAddress(only(MeshSourceIPv6))) // the kernel may have no IPv6
		c, err := nftables.New()
		if err != nil {
			return err
		}
		for _, family := range []nftables.TableFamily{nftables.TableFamilyIPv4, nftables.TableFamilyIPv6} {
			table := c.AddTable(&nftables.Table{Name: "caravan-mesh", Family: family})
			c.FlushTable(table)
			rules.queue(c, table)
		}
		return c.Flush()
	})
	if err != nil {
		return fmt.Errorf("set up the mesh's firewall rules: %w", err)
	}
	return nil
}

func (rules MeshRules) queue(c *nftables.Conn, table *nftables.Table) {
	input := c.AddChain(hook(table, "input", nftables.ChainTypeFilter, nftables.ChainHookInput, nftables.ChainPriorityFilter))
	addRule(c, input, arrivesOn("lo"), verdict(expr.VerdictAccept))
	if rules.Capture != nil {
		rules.Capture.queue(c, input)
		return
	}
	for _, port := range rules.ClosedPorts {
		addRule(c, input, protocol(unix.IPPROTO_TCP), toPort(port), opensConnection(is), verdict(expr.VerdictDrop))
	}
}

func (capture *Capture) queue(c *nftables.Conn, input *nftables.Chain) {
	table, tcp, accept := input.Table, protocol(unix.IPPROTO_TCP), verdict(expr.VerdictAccept)
	for _, port := range capture.OpenPorts {
		addRule(c, input, tcp, toPort(port), accept)
	}
	addRule(c, input, tcp, opensConnection(is), verdict(expr.VerdictDrop))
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

// opensConnection matches a TCP segment with SYN and without ACK, or with isNot, any other.
func opensConnection(op expr.CmpOp) clause {
	const flagsAt, syn, ack = 13, 0x02, 0x10
	return clause{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: flagsAt, Len: 1},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{syn | ack}, Xor: []byte{0}},
		&expr.Cmp{Op: op, Register: 1, Data: []byte{syn}},
	}
}

// HostServers returns the host's own resolvers that a namespace can reach.
func HostServers() []string { return reachable(HostDNS("/etc/resolv.conf").Servers) }
