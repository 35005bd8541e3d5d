//go:build linux

package network

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// The guard is a table of the bridge family. It lets each link send from its
// own addresses alone, and keeps teams apart. It tracks no connections, since
// many kernels cannot on a bridge.
//
// Every key of its sets begins with a link's group, which stands for its team,
// and its name. So what one team left behind never applies to another's link.
const (
	setLinks    = "links"
	setHardware = "hardware_addresses"
	setIPv4     = "ipv4_addresses"
	setIPv6     = "ipv6_addresses"
	setOpen     = "mapped_ports"
)

// guardSets gives what follows the link in each set's key.
var guardSets = map[string][]nftables.SetDatatype{
	setLinks:    nil,
	setHardware: {nftables.TypeEtherAddr},
	setIPv4:     {nftables.TypeIPAddr},
	setIPv6:     {nftables.TypeIP6Addr},
	setOpen:     {nftables.TypeInetService},
}

// linkGroup is the group of a team's links. It is never 0, which is that of a link with no guard.
func linkGroup(team string) uint32 {
	sum := sha256.Sum256([]byte(team))
	return binary.BigEndian.Uint32(sum[:])>>1 | 1
}

// Named returns the team of those who are on one of a namespace's named networks. No namespace's name has a slash.
func Named(namespace, network string) string { return namespace + "/" + network }

// OfTeam reports whether an address is that of a namespace of the team, on a bridge of this machine.
func OfTeam(address netip.Addr, team string) bool {
	link, err := netlink.LinkByName(outsideName(address))
	return err == nil && (link.Attrs().Group == linkGroup(team) || link.Attrs().Alias == team)
}

// fence gives a link its team, and ties its hardware address to it. A learned
// address could be stolen, and would be flooded to all once it is forgotten.
func fence(link netlink.Link, address netip.Addr, team string) error {
	err := netlink.NeighSet(&netlink.Neigh{
		LinkIndex: link.Attrs().Index, Family: unix.AF_BRIDGE, Flags: netlink.NTF_MASTER,
		State: netlink.NUD_NOARP, HardwareAddr: hardwareAddress(address),
	})
	if err == nil {
		err = netlink.LinkSetLearning(link, false)
	}
	if namespace, _, isNamed := strings.Cut(team, "/"); err == nil && isNamed {
		err = netlink.LinkSetAlias(link, namespace)
	}
	if err == nil {
		err = netlink.LinkSetGroup(link, int(linkGroup(team)))
	}
	return err
}

func (f *firewall) guardTable() *nftables.Table {
	return &nftables.Table{Name: "caravan-" + f.bridge, Family: nftables.TableFamilyBridge}
}

func (f *firewall) guardSet(name string) *nftables.Set {
	key := append([]nftables.SetDatatype{nftables.TypeDevGroup, nftables.TypeIFName}, guardSets[name]...)
	return &nftables.Set{Table: f.guardTable(), Name: name, KeyType: nftables.MustConcatSetType(key...)}
}

// guardElements returns what each set holds for a namespace.
func (r *record) guardElements() map[string][]nftables.SetElement {
	address, err := netip.ParseAddr(r.Namespace.IP)
	if err != nil {
		return nil
	}
	link := make([]byte, 4+unix.IFNAMSIZ)
	binary.NativeEndian.PutUint32(link, linkGroup(r.Spec.Team))
	copy(link[4:], outsideName(address))
	all := map[string][]nftables.SetElement{}
	add := func(set string, value []byte) {
		padding := make([]byte, -len(value)&3)
		all[set] = append(all[set], nftables.SetElement{Key: slices.Concat(link, value, padding)})
	}
	add(setLinks, nil)
	add(setHardware, hardwareAddress(address))
	add(setIPv4, address.AsSlice())
	if v6, err := netip.ParseAddr(r.Namespace.IPv6); err == nil {
		add(setIPv6, v6.AsSlice())
		add(setIPv6, linkLocal(address).AsSlice())
	}
	var ports []int
	for _, port := range r.Spec.Ports {
		ports = append(ports, port.target())
	}
	slices.Sort(ports)
	for _, port := range slices.Compact(ports) {
		add(setOpen, portBytes(uint16(port)))
	}
	return all
}

// linkLocal is the IPv6 address that the kernel derives from a namespace's hardware address.
func linkLocal(address netip.Addr) netip.Addr {
	h := hardwareAddress(address)
	return netip.AddrFrom16([16]byte{0: 0xfe, 0x80, 8: h[0] ^ 2, h[1], h[2], 0xff, 0xfe, h[3], h[4], h[5]})
}

// setGuard adds a namespace's elements, or removes them.
func (f *firewall) setGuard(r *record, wanted bool) error {
	if err := f.connect(); err != nil {
		return err
	}
	for name, elements := range r.guardElements() {
		for lot := range slices.Chunk(elements, 512) {
			// Also before a removal, which fails on an element that is missing.
			err := f.conn.SetAddElements(f.guardSet(name), lot)
			if err == nil && !wanted {
				err = f.conn.SetDeleteElements(f.guardSet(name), lot)
			}
			if err != nil {
				return err
			}
		}
	}
	err := f.flush()
	if !wanted && errors.Is(err, unix.ENOENT) {
		return nil // gone with a flush of the ruleset
	}
	return err
}

func (b *bridge) guard(r *record, wanted bool) error {
	f := b.firewall
	f.mu.Lock()
	defer f.mu.Unlock()
	if wanted {
		if err := f.repair(); err != nil {
			return err
		}
	}
	if err := f.setGuard(r, wanted); err != nil {
		return fmt.Errorf("change the bridge's rules for %s: %w", r.Namespace.IP, err)
	}
	return nil
}

func (f *firewall) installGuard() error {
	if err := f.connect(); err != nil {
		return err
	}
	table := f.conn.AddTable(f.guardTable())
	f.conn.FlushTable(table)
	for name := range guardSets {
		if err := addSet(f.conn, f.guardSet(name)); err != nil {
			return err
		}
	}
	f.queueSenderRules(table)
	f.queueTeamRules(table)
	return f.flush()
}

// bridgePriority comes before the bridge hands a frame to the IP firewall, which may rewrite it.
var bridgePriority = nftables.ChainPriorityRef(-200)

// queueSenderRules drops what a link sends in another's name.
func (f *firewall) queueSenderRules(table *nftables.Table) {
	c := f.conn
	accept, drop := verdict(expr.VerdictAccept), verdict(expr.VerdictDrop)
	own := func(set string, base expr.PayloadBase, offset, length uint32) clause {
		return linkIn(set, expr.MetaKeyIIFGROUP, expr.MetaKeyIIFNAME, &expr.Payload{Base: base, Offset: offset, Len: length})
	}
	const frame, packet = expr.PayloadBaseLLHeader, expr.PayloadBaseNetworkHeader
	ipv4, ipv6 := carries(unix.ETH_P_IP), carries(unix.ETH_P_IPV6)

	chain := c.AddChain(hook(table, "senders", nftables.ChainTypeFilter, nftables.ChainHookPrerouting, bridgePriority))
	addRule(c, chain, not(fromGuardedLink()), accept)
	addRule(c, chain, not(own(setHardware, frame, 6, 6)), drop)
	addRule(c, chain, carries(unix.ETH_P_ARP), own(setHardware, packet, 8, 6), own(setIPv4, packet, 14, 4), accept)

	// The host would route such a packet back to the bridge, past the rules for teams.
	gateway := f.v4.Addr().Next()
	addRule(c, chain, ipv4, sentToHost(), to(is, f.v4), to(isNot, only(gateway)), to(isNot, f.dns), drop)
	addRule(c, chain, ipv4, own(setIPv4, packet, 12, 4), accept)
	if f.v6.IsValid() {
		const routerAdvert, neighbourAdvert, redirect = 134, 136, 137
		addRule(c, chain, ipv6, sentToHost(), to(is, f.v6), to(isNot, only(f.v6.Addr().Next())), drop)
		addRule(c, chain, ipv6, icmpv6(routerAdvert), drop)
		addRule(c, chain, ipv6, icmpv6(redirect), drop)
		addRule(c, chain, ipv6, icmpv6(neighbourAdvert), jump(f.queueAdvertRules(table)))
		addRule(c, chain, ipv6, own(setIPv6, packet, 8, 16), accept)
	}
	addRule(c, chain, drop)
}

// queueAdvertRules drops a neighbour advertisement for another's address. All of a
// link's addresses end in the same bits, which are compared one by one: older
// versions of nft could not load a saved rule that looks the address up in a set.
func (f *firewall) queueAdvertRules(table *nftables.Table) *nftables.Chain {
	const senderEnd, targetEnd = 12, 24
	chain := f.conn.AddChain(&nftables.Chain{Table: table, Name: "adverts"})
	for n := range uint32(32 - f.v4.Bits()) {
		bit := func(base expr.PayloadBase, end uint32, op expr.CmpOp) clause {
			return clause{
				&expr.Payload{DestRegister: 1, Base: base, Offset: end - 1 - n/8, Len: 1},
				&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{1 << (n % 8)}, Xor: []byte{0}},
				&expr.Cmp{Op: op, Register: 1, Data: []byte{0}},
			}
		}
		for _, ops := range [][2]expr.CmpOp{{is, isNot}, {isNot, is}} {
			sender, target := bit(expr.PayloadBaseLLHeader, senderEnd, ops[0]), bit(expr.PayloadBaseTransportHeader, targetEnd, ops[1])
			addRule(f.conn, chain, sender, target, verdict(expr.VerdictDrop))
		}
	}
	return chain
}

// queueTeamRules lets a link open to those of another team only their mapped TCP ports.
func (f *firewall) queueTeamRules(table *nftables.Table) {
	c := f.conn
	accept, tcp := verdict(expr.VerdictAccept), protocol(unix.IPPROTO_TCP)
	chain := c.AddChain(hook(table, "teams", nftables.ChainTypeFilter, nftables.ChainHookForward, bridgePriority))
	addRule(c, chain, not(fromGuardedLink()), accept)
	addRule(c, chain, linkIn(setLinks, expr.MetaKeyOIFGROUP, expr.MetaKeyIIFNAME, nil), accept)
	// An older version made that link, and its allocation is about to be adopted.
	addRule(c, chain, meta(expr.MetaKeyOIFGROUP, is, make([]byte, 4)), accept)
	// Only the translation of a mapped port brings a frame for the host here.
	addRule(c, chain, sentToHost(), accept)
	addRule(c, chain, carries(unix.ETH_P_ARP), accept)
	addRule(c, chain, protocol(unix.IPPROTO_ICMP), accept)
	addRule(c, chain, protocol(unix.IPPROTO_ICMPV6), accept)
	addRule(c, chain, tcp, opensConnection(isNot), accept)
	addRule(c, chain, tcp, linkIn(setOpen, expr.MetaKeyOIFGROUP, expr.MetaKeyOIFNAME, loadPort(0)), accept)
	addRule(c, chain, verdict(expr.VerdictDrop))
}

// linkIn looks up a link's group and name, and then a part of the frame, if one is given.
func linkIn(set string, group, name expr.MetaKey, part *expr.Payload) clause {
	c := clause{&expr.Meta{Key: group, Register: register}, &expr.Meta{Key: name, Register: register + 1}}
	if part != nil {
		part.DestRegister = register + 1 + unix.IFNAMSIZ/4
		c = append(c, part)
	}
	return append(c, &expr.Lookup{SourceRegister: register, SetName: set})
}

// not turns a clause that ends with a lookup into its opposite.
func not(c clause) clause {
	c[len(c)-1].(*expr.Lookup).Invert = true
	return c
}

func fromGuardedLink() clause {
	return linkIn(setLinks, expr.MetaKeyIIFGROUP, expr.MetaKeyIIFNAME, nil)
}

func carries(etherType uint16) clause {
	return meta(expr.MetaKeyPROTOCOL, is, binary.BigEndian.AppendUint16(nil, etherType))
}

func sentToHost() clause { return meta(expr.MetaKeyPKTTYPE, is, []byte{unix.PACKET_HOST}) }

func icmpv6(kind byte) clause {
	return append(protocol(unix.IPPROTO_ICMPV6),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Len: 1},
		&expr.Cmp{Op: is, Register: 1, Data: []byte{kind}},
	)
}
