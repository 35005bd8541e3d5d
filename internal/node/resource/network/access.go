//go:build linux

package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Access lets some members of the cluster network connect to some of this node's.
type Access struct {
	// Name stays the same for as long as it can, so that only the addresses that changed are written.
	Name     string
	From, To []netip.Addr
}

// SetAccess has the router pass on these connections, and no others. The node that has the destination is the judge.
func (r Router) SetAccess(all []Access) error {
	err := Inside(string(r), func() error {
		c, err := nftables.New(nftables.AsLasting())
		if err != nil {
			return err
		}
		// Closing waits for the kernel, and nobody need wait for that.
		defer func() { go func() { _ = c.CloseLasting() }() }()
		if err := writeAccess(c, all); err != nil {
			return err
		}
		// With rp_filter, a member sends from its own address alone.
		return errors.Join(sysctl("net/ipv4/conf/all/rp_filter", "1"), sysctl("net/ipv4/ip_forward", "1"))
	})
	if err != nil {
		return fmt.Errorf("set the cluster network's rules (the kernel needs nf_tables and nft_ct): %w", err)
	}
	return nil
}

func writeAccess(c *nftables.Conn, all []Access) error {
	table := c.AddTable(&nftables.Table{Name: "caravan-cluster", Family: nftables.TableFamilyIPv4})
	chain := hook(table, "forward", nftables.ChainTypeFilter, nftables.ChainHookForward, nftables.ChainPriorityFilter)
	chain.Policy = new(nftables.ChainPolicyDrop)
	c.AddChain(chain)
	if err := c.Flush(); err != nil {
		return err
	}
	old, err := c.GetSets(table)
	if err != nil {
		return err
	}
	wanted := map[string][]netip.Addr{}
	for _, access := range all {
		wanted["from_"+access.Name], wanted["to_"+access.Name] = access.From, access.To
	}
	// What goes is taken out first, and what comes is put in last, so that no step allows more than the old or the new rules.
	missing := map[*nftables.Set][]nftables.SetElement{}
	for name, addresses := range wanted {
		set := &nftables.Set{Table: table, Name: name, KeyType: nftables.TypeIPAddr}
		exists := slices.ContainsFunc(old, func(s *nftables.Set) bool { return s.Name == name })
		missing[set], err = pruneSet(c, set, exists, addresses)
		if err != nil {
			return err
		}
	}
	for set, elements := range missing {
		if err := inLots(c, elements, func(lot []nftables.SetElement) error { return c.SetAddElements(set, lot) }); err != nil {
			return err
		}
	}
	queueAccessRules(c, chain, all)
	for _, set := range old {
		if _, kept := wanted[set.Name]; !kept {
			c.DelSet(set)
		}
	}
	return c.Flush()
}

// pruneSet makes a set, or takes out of it what is not wanted. It returns what the set still lacks.
func pruneSet(c *nftables.Conn, set *nftables.Set, exists bool, wanted []netip.Addr) (missing []nftables.SetElement, err error) {
	var present []nftables.SetElement
	if exists {
		present, err = c.GetSetElements(set)
	} else {
		err = errors.Join(addSet(c, set), c.Flush())
	}
	if err != nil {
		return nil, err
	}
	lacks := map[netip.Addr]bool{}
	for _, address := range wanted {
		lacks[address] = true
	}
	var spare []nftables.SetElement
	for _, e := range present {
		if !lacks[fromSlice(e.Key)] {
			spare = append(spare, nftables.SetElement{Key: e.Key})
		}
		delete(lacks, fromSlice(e.Key))
	}
	for address := range lacks {
		missing = append(missing, nftables.SetElement{Key: address.AsSlice()})
	}
	return missing, inLots(c, spare, func(lot []nftables.SetElement) error { return c.SetDeleteElements(set, lot) })
}

func inLots(c *nftables.Conn, elements []nftables.SetElement, queue func([]nftables.SetElement) error) error {
	for lot := range slices.Chunk(elements, 512) {
		if err := errors.Join(queue(lot), c.Flush()); err != nil {
			return err
		}
	}
	return nil
}

// queueAccessRules judges every packet of the side that connected, so a right that is taken away ends open connections too.
func queueAccessRules(c *nftables.Conn, chain *nftables.Chain, all []Access) {
	const reply = 1
	accept := verdict(expr.VerdictAccept)
	within := func(destination bool, set string) clause {
		return clause{loadAddress(false, destination, 1), &expr.Lookup{SourceRegister: 1, SetName: set}}
	}
	related := clause{
		&expr.Ct{Register: 1, Key: expr.CtKeySTATE},
		&expr.Cmp{Op: is, Register: 1, Data: binary.NativeEndian.AppendUint32(nil, expr.CtStateBitRELATED)},
	}
	c.FlushChain(chain)
	addRule(c, chain, clause{&expr.Ct{Register: 1, Key: expr.CtKeyDIRECTION}, &expr.Cmp{Op: is, Register: 1, Data: []byte{reply}}}, accept)
	addRule(c, chain, protocol(unix.IPPROTO_ICMP), related, accept)
	addRule(c, chain, arrivesOn(Tunnel), leavesOn(is, Tunnel), verdict(expr.VerdictDrop))
	addRule(c, chain, leavesOn(is, Tunnel), accept)
	for _, access := range all {
		addRule(c, chain, within(true, "to_"+access.Name), within(false, "from_"+access.Name), accept)
	}
}
