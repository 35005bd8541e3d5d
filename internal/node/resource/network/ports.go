//go:build linux

package network

import (
	"bytes"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// portKey is a port of the host. An unspecified address stands for all of its family.
type portKey struct {
	protocol byte
	host     netip.AddrPort
}

var localhost = netip.AddrFrom4([4]byte{127, 0, 0, 1})

type mappings = map[portKey]netip.AddrPort

func (r *record) mappings() mappings {
	all := mappings{}
	for _, text := range []string{r.Namespace.IP, r.Namespace.IPv6} {
		inside, err := netip.ParseAddr(text)
		if err != nil {
			continue
		}
		for _, port := range r.Spec.Ports {
			// Not all of 127/8: mapping port 53 must not capture a resolver on 127.0.0.53.
			hosts := []netip.Addr{netip.IPv4Unspecified(), localhost, netip.IPv6Unspecified()}
			if host, one := port.oneAddress(); one {
				hosts = []netip.Addr{host}
			}
			if hosts[0] == netip.IPv6Loopback() {
				continue // the kernel routes nothing from there to a bridge
			}
			for _, host := range hosts {
				for _, protocol := range []byte{unix.IPPROTO_TCP, unix.IPPROTO_UDP} {
					if host.Is4() == inside.Is4() {
						all[portKey{
							protocol, netip.AddrPortFrom(host, uint16(port.Host)),
						}] = netip.AddrPortFrom(inside, uint16(port.target()))
					}
				}
			}
		}
	}
	return all
}

// Forward is a port of the host that the kernel cannot map, so that a program has to carry it.
type Forward struct{ Listen, Target netip.AddrPort }

// Forwards returns the ports that are on IPv6 loopback, or on IPv6 while the bridge has none.
func (n *Namespace) Forwards(ports []Port) (all []Forward) {
	inside, err := netip.ParseAddr(n.IP)
	if err != nil || n.CNI {
		return nil
	}
	for _, port := range ports {
		host, _ := port.oneAddress()
		if host.Is6() && (n.IPv6 == "" || host.IsLoopback()) {
			all = append(all, Forward{netip.AddrPortFrom(host, uint16(port.Host)), netip.AddrPortFrom(inside, uint16(port.target()))})
		}
	}
	return all
}

func without(all, kept mappings) mappings {
	maps.DeleteFunc(all, func(key portKey, target netip.AddrPort) bool { return kept[key] == target })
	return all
}

// element pads each part to a whole register, as nftables concatenates them.
func element(key portKey, target netip.AddrPort) nftables.SetElement {
	var e nftables.SetElement
	if !key.host.Addr().IsUnspecified() {
		e.Key = key.host.Addr().AsSlice()
	}
	e.Key = slices.Concat(e.Key, []byte{key.protocol, 0, 0, 0}, portBytes(key.host.Port()), []byte{0, 0})
	e.Val = slices.Concat(target.Addr().AsSlice(), portBytes(target.Port()), []byte{0, 0})
	return e
}

// inBatches groups the elements by map, in lots that fit a netlink message.
func (f *firewall) inBatches(all mappings, do func(*nftables.Set, []nftables.SetElement) error) error {
	groups := map[[2]bool][]nftables.SetElement{}
	for key, target := range all {
		which := [2]bool{key.host.Addr().Is6(), !key.host.Addr().IsUnspecified()}
		groups[which] = append(groups[which], element(key, target))
	}
	for which, elements := range groups {
		for lot := range slices.Chunk(elements, 512) {
			if err := f.connect(); err != nil {
				return err
			}
			if err := do(f.portMap(which[0], which[1]), lot); err != nil {
				return err
			}
			if err := f.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *firewall) add(all mappings) error {
	return f.inBatches(all, func(set *nftables.Set, lot []nftables.SetElement) error { return f.conn.SetAddElements(set, lot) })
}

// evict removes the ports that lead to their given target, or with others set, those that lead elsewhere.
func (f *firewall) evict(all mappings, others bool) error {
	return f.inBatches(all, func(set *nftables.Set, lot []nftables.SetElement) error {
		present, err := f.conn.GetSetElements(set)
		if err != nil {
			if _, missing := f.conn.GetSetByName(set.Table, set.Name); missing != nil {
				return nil // gone with a reboot or a flush of the ruleset
			}
			return err
		}
		targets := map[string][]byte{}
		for _, e := range present {
			targets[string(e.Key)] = e.Val
		}
		var doomed []nftables.SetElement
		for _, e := range lot {
			if target, ok := targets[string(e.Key)]; ok && bytes.Equal(target, e.Val) != others {
				doomed = append(doomed, nftables.SetElement{Key: e.Key})
			}
		}
		if len(doomed) == 0 {
			return nil
		}
		return f.conn.SetDeleteElements(set, doomed)
	})
}

// repair puts the rules and the ports back, if a reload of the host's firewall flushed them.
func (f *firewall) repair() error {
	if err := f.connect(); err != nil {
		return err
	}
	if f.hasTable(f.table(false)) && f.hasTable(f.guardTable()) {
		return nil
	}
	return f.installLocked()
}

func (f *firewall) hasTable(table *nftables.Table) bool {
	_, err := f.conn.ListTableOfFamily(table.Name, table.Family)
	return err == nil
}

// restore gives tables that were made anew the elements of every namespace.
func (f *firewall) restore() error {
	all := mappings{}
	for _, r := range f.recorded() {
		maps.Copy(all, r.mappings())
		if err := f.setGuard(r, true); err != nil {
			return err
		}
	}
	return f.claim(all)
}

// claim maps ports. The scheduler gave them to their new holders, so whatever else has one is on its way out.
func (f *firewall) claim(all mappings) error {
	if f.add(all) == nil {
		return nil
	}
	if err := f.evict(all, true); err != nil {
		return err
	}
	return f.add(all)
}

func (b *bridge) mapPorts(all mappings) error {
	f := b.firewall
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.claim(all); err != nil {
		return fmt.Errorf("map ports: %w", err)
	}
	if f.mapped == nil {
		f.mapped = mappings{}
	}
	fresh := without(maps.Clone(all), f.mapped)
	maps.Copy(f.mapped, all)
	b.flows.forget(fresh)
	return nil
}

func (b *bridge) unmap(all mappings) error {
	f := b.firewall
	f.mu.Lock()
	defer f.mu.Unlock()
	without(f.mapped, all)
	if err := f.evict(all, false); err != nil {
		return fmt.Errorf("unmap ports: %w", err)
	}
	return nil
}

// bridged returns the records of the namespaces that are on the bridge.
func (m *Manager) bridged() (all []*record) {
	for _, id := range m.List() {
		r, _ := m.load(id)
		if r != nil && r.Spec.Mode == "bridge" && isNamespace(m.Path(id)) {
			all = append(all, r)
		}
	}
	return all
}

// Repair restores the bridge's rules if something else on the host removed them. It is cheap when all is well.
func (m *Manager) Repair() error {
	if _, err := netlink.LinkByName(m.bridge.name); err != nil || os.Geteuid() != 0 {
		return nil
	}
	f := m.bridge.firewall
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.repair()
	for _, subnet := range []netip.Prefix{f.v4, f.v6} {
		if err == nil && subnet.IsValid() {
			err = f.openHostFirewall(subnet)
		}
	}
	return err
}
