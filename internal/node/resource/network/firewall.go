//go:build linux

package network

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"github.com/google/nftables/xt"
	"golang.org/x/sys/unix"
)

// dnsPort is where the relay listens. Port 53 of the DNS address leads there,
// so that a task on the host's network may still bind 53 itself.
const dnsPort = 18653

// firewall keeps one nftables table for each address family. Its rules are
// fixed; mapping a port only adds an element to a map.
type firewall struct {
	bridge string
	v4, v6 netip.Prefix
	dns    netip.Prefix
	// recorded returns the namespaces on the bridge, to restore after a flush of the ruleset.
	recorded func() []*record

	mu     sync.Mutex
	conn   *nftables.Conn             // lasting, since closing one waits for the kernel
	opened bool                       // this process has seen to the host's chains
	mapped map[portKey]netip.AddrPort // by this process
}

func (f *firewall) connect() (err error) {
	if f.conn == nil {
		f.conn, err = nftables.New(nftables.AsLasting())
	}
	return err
}

// flush sends the queued changes. After an error the socket may hold stale answers, so it is replaced.
func (f *firewall) flush() error {
	err := f.conn.Flush()
	if err != nil {
		f.disconnect()
	}
	return err
}

func (f *firewall) disconnect() {
	if f.conn != nil {
		_ = f.conn.CloseLasting()
		f.conn = nil
	}
}

func (f *firewall) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.disconnect()
}

func (f *firewall) table(v6 bool) *nftables.Table {
	table := &nftables.Table{Name: "caravan-" + f.bridge, Family: nftables.TableFamilyIPv4}
	if v6 {
		table.Family = nftables.TableFamilyIPv6
	}
	return table
}

// portMap is the map of ports on one address, or of those on every address.
func (f *firewall) portMap(v6, bound bool) *nftables.Set {
	ip := nftables.TypeIPAddr
	if v6 {
		ip = nftables.TypeIP6Addr
	}
	name, key := "any_address", []nftables.SetDatatype{nftables.TypeInetProto, nftables.TypeInetService}
	if bound {
		name, key = "one_address", slices.Insert(key, 0, ip)
	}
	return &nftables.Set{
		Table: f.table(v6), Name: name, IsMap: true,
		KeyType: nftables.MustConcatSetType(key...), DataType: nftables.MustConcatSetType(ip, nftables.TypeInetService),
	}
}

func (f *firewall) install() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.installLocked()
}

// installLocked replaces the rules in one transaction, and keeps the ports that are mapped.
func (f *firewall) installLocked() error {
	if err := f.connect(); err != nil {
		return err
	}
	lost := !f.hasTable(f.table(false)) || !f.hasTable(f.guardTable())
	if err := f.installGuard(); err != nil {
		return fmt.Errorf("install nftables rules (the kernel needs nf_tables, with its bridge family): %w", err)
	}
	for _, subnet := range []netip.Prefix{f.v4, f.v6} {
		if !subnet.IsValid() {
			continue
		}
		err := f.connect()
		if err == nil {
			err = f.queueRules(subnet)
		}
		if err == nil {
			err = f.flush()
		}
		if err == nil {
			err = f.openHostFirewall(subnet)
		}
		if err != nil {
			return fmt.Errorf("install nftables rules (the kernel needs nf_tables, nft_nat, nft_masq and nft_fib): %w", err)
		}
	}
	if lost {
		return f.restore()
	}
	return nil
}

func (f *firewall) queueRules(subnet netip.Prefix) error {
	c, v6 := f.conn, subnet.Addr().Is6()
	loopback := netip.MustParsePrefix("127.0.0.0/8")
	if v6 {
		loopback = only(netip.IPv6Loopback())
	}
	table := c.AddTable(f.table(v6))
	c.FlushTable(table)
	bound, wildcard := f.portMap(v6, true), f.portMap(v6, false)
	for _, set := range []*nftables.Set{bound, wildcard} {
		if err := addSet(c, set); err != nil {
			return err
		}
	}

	ports := c.AddChain(&nftables.Chain{Table: table, Name: "ports"})
	if !v6 {
		for _, number := range []byte{unix.IPPROTO_UDP, unix.IPPROTO_TCP} {
			addRule(c, ports, to(is, f.dns), protocol(number), toPort(53), sendToPort(dnsPort))
			addRule(c, ports, to(is, hostResolvers), protocol(number), toPort(53), sendToPort(dnsPort))
		}
	}
	addRule(c, ports, sendByMap(bound, true))
	addRule(c, ports, to(isNot, loopback), toThisHost(), sendByMap(wildcard, false))

	nat := nftables.ChainTypeNAT
	addRule(c, c.AddChain(hook(table, "prerouting", nat, nftables.ChainHookPrerouting, nftables.ChainPriorityNATDest)),
		to(isNot, loopback), jump(ports))
	addRule(c, c.AddChain(hook(table, "output", nat, nftables.ChainHookOutput, nftables.ChainPriorityNATDest)), jump(ports))

	leaving := c.AddChain(hook(table, "postrouting", nat, nftables.ChainHookPostrouting, nftables.ChainPriorityNATSource))
	// The reply to a neighbour that came by a mapped port must go back through the host.
	addRule(c, leaving, from(is, subnet), to(is, subnet), leavesOn(isNot, "lo"), wasMapped(), masquerade())
	addRule(c, leaving, from(is, subnet), to(isNot, subnet), leavesOn(isNot, f.bridge), leavesOn(isNot, "lo"), masquerade())
	if !v6 {
		addRule(c, leaving, from(is, loopback), leavesOn(is, f.bridge), masquerade())
		// route_localnet would otherwise open the host's loopback services to tasks.
		guard := c.AddChain(hook(table, "guard", nftables.ChainTypeFilter, nftables.ChainHookPrerouting, nftables.ChainPriorityRaw))
		addRule(c, guard, arrivesOn(f.bridge), to(is, loopback), verdict(expr.VerdictDrop))
		addRule(c, guard, arrivesOn(f.bridge), from(is, loopback), verdict(expr.VerdictDrop))
	}
	return nil
}

// openHostFirewall lets the bridge's traffic through iptables' own chains, where
// the drop policy of Docker or ufw would win over an accept in any other table.
// It makes the chains if need be, as they may start later, and uses only
// matches that the iptables command can read back.
func (f *firewall) openHostFirewall(subnet netip.Prefix) error {
	c := f.conn
	table := &nftables.Table{Name: "filter", Family: f.table(subnet.Addr().Is6()).Family}
	wanted := map[*nftables.Chain][]clause{
		hook(table, "FORWARD", nftables.ChainTypeFilter, nftables.ChainHookForward,
			nftables.ChainPriorityFilter): {arrivesOn(f.bridge), leavesOn(is, f.bridge)},
	}
	if subnet.Addr().Is4() {
		input := hook(table, "INPUT", nftables.ChainTypeFilter, nftables.ChainHookInput, nftables.ChainPriorityFilter)
		for _, number := range []byte{unix.IPPROTO_UDP, unix.IPPROTO_TCP} {
			wanted[input] = append(wanted[input], slices.Concat(arrivesOn(f.bridge), to(is, f.dns), protocol(number), toPort(dnsPort)))
		}
	}
	for chain, matches := range wanted {
		if _, err := c.ListChain(table, chain.Name); err != nil {
			c.AddTable(table)
			c.AddChain(chain)
		} else if f.isOpen(chain) {
			continue
		}
		for _, match := range matches {
			c.InsertRule(&nftables.Rule{
				Table: table, Chain: chain, UserData: f.mark(),
				Exprs: slices.Concat(match, clause{&expr.Counter{}}, verdict(expr.VerdictAccept)),
			})
		}
	}
	f.opened = true
	return f.flush()
}

func (f *firewall) comment() string { return "caravan bridge " + f.bridge }

func (f *firewall) mark() []byte {
	return userdata.AppendString(nil, userdata.TypeComment, f.comment())
}

// isOpen reports whether a chain has the bridge's rules, as they were made or as iptables-restore writes them.
func (f *firewall) isOpen(chain *nftables.Chain) bool {
	rules, err := f.conn.GetRules(chain.Table, chain)
	if err != nil {
		return f.opened // a chain that cannot be read gets them once
	}
	return slices.ContainsFunc(rules, func(r *nftables.Rule) bool {
		return bytes.Equal(r.UserData, f.mark()) || slices.ContainsFunc(r.Exprs, func(e expr.Any) bool {
			if match, ok := e.(*expr.Match); ok {
				comment, ok := match.Info.(*xt.Comment)
				return ok && string(*comment) == f.comment()
			}
			return false
		})
	})
}

// setIDs guards the counter from which the library numbers the sets of all connections.
var setIDs sync.Mutex

func addSet(c *nftables.Conn, set *nftables.Set) error {
	setIDs.Lock()
	defer setIDs.Unlock()
	return c.AddSet(set, nil)
}
