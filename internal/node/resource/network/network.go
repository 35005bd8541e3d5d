//go:build linux

// Package network gives allocations their network namespaces, addresses and
// mapped ports, and their hosts, hostname and resolver files.
//
// The built-in bridge speaks netlink and nftables itself. The kernel holds the
// truth: Ensure looks at what exists and adds what is missing, so it serves a
// first start, a restart, a crash in mid set-up and a reboot alike.
package network

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"

	"caravan/internal/base/disk"
)

// Options is the node's network configuration. Only Dir is required.
type Options struct {
	Dir          string // a private folder for namespaces and their records
	Bridge       string // default "nomad"
	Subnet       string // default DefaultSubnet
	SubnetIPv6   string // default none
	CNIPath      string // folders of CNI plugins, separated by colons; default /opt/cni/bin
	CNIConfigDir string // default /opt/cni/config
}

// Spec is the namespace that is wanted.
type Spec struct {
	ID   string // the allocation's ID, or a TaskID
	Mode string // "bridge", "none" or "cni/NAME"
	// Team is the job's namespace. On the bridge, other teams reach only the mapped ports.
	Team    string
	Ports   []Port
	CNIArgs map[string]string
}

// Port maps a port of the host, for TCP and UDP, to one inside the namespace.
type Port struct {
	HostIP     string // the address that the scheduler assigned
	AnyAddress bool   // also answer on the host's other addresses
	Host       int
	To         int // the same as Host when not above zero
}

// oneAddress returns the host's address on which the port answers, unless it answers on all.
func (p Port) oneAddress() (netip.Addr, bool) {
	address, err := netip.ParseAddr(p.HostIP)
	return address.Unmap(), err == nil && !p.AnyAddress && !address.IsUnspecified()
}

func (p Port) target() int {
	if p.To > 0 {
		return p.To
	}
	return p.Host
}

// Namespace is a network namespace that is ready for tasks.
type Namespace struct {
	Path      string // for setns
	Interface string
	IP, IPv6  string // either may be empty
	CNI       bool   // CNI plugins made it
	DNS       *DNS   // what the CNI plugins ask for, if anything
	// Member is the allocation, where IP is its address on the cluster network. An Internal one has no other network.
	Member   string `json:"-"`
	Internal bool   `json:"-"`
}

// recordVersion is the format of the record kept beside each namespace.
const recordVersion = 1

type record struct {
	Version   int
	Spec      Spec
	Namespace Namespace
	Ready     bool // false while CNI plugins may have done only part of their work
}

// Manager owns the namespaces of one node. Its methods may be called concurrently.
type Manager struct {
	options  Options
	bridge   *bridge
	resolver Resolver
	choosing sync.Mutex     // held while the DNS server's address is chosen
	locks    [64]sync.Mutex // by a hash of the ID
}

// New checks the options. The bridge is made when first needed, so New needs no privileges.
func New(o Options) (*Manager, error) {
	o.CNIPath, o.CNIConfigDir = cmp.Or(o.CNIPath, "/opt/cni/bin"), cmp.Or(o.CNIConfigDir, "/opt/cni/config")
	b, err := newBridge(cmp.Or(o.Bridge, "nomad"), cmp.Or(o.Subnet, DefaultSubnet), o.SubnetIPv6)
	if err != nil {
		return nil, err
	}
	m := &Manager{options: o, bridge: b}
	b.firewall.recorded = m.bridged
	return m, nil
}

// Close lets go of the manager's sockets. Namespaces and mapped ports stay.
func (m *Manager) Close() { m.bridge.close() }

// Subnet is the bridge's.
func (m *Manager) Subnet() netip.Prefix { return m.bridge.v4 }

// Gateway is the host's address on the bridge.
func (m *Manager) Gateway() netip.Addr { return m.bridge.v4.Addr().Next() }

func (m *Manager) lock(id string) (unlock func()) {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(id))
	mu := &m.locks[hash.Sum32()%uint32(len(m.locks))]
	mu.Lock()
	return mu.Unlock
}

// Path is where the namespace with that ID is, or would be.
func (m *Manager) Path(id string) string { return filepath.Join(m.options.Dir, id+".ns") }

func (m *Manager) recordPath(id string) string { return filepath.Join(m.options.Dir, id+".json") }

// Ensure makes the namespace, or finds it again and repairs it. Call it before every task start.
func (m *Manager) Ensure(ctx context.Context, spec Spec) (*Namespace, error) {
	if spec.ID == "" || strings.ContainsRune(spec.ID, '/') {
		return nil, fmt.Errorf("%q cannot name a network namespace", spec.ID)
	}
	if spec.Mode != "bridge" && spec.Mode != "none" && !strings.HasPrefix(spec.Mode, "cni/") {
		return nil, fmt.Errorf("unknown network mode %q: use bridge, host, none or cni/NAME", spec.Mode)
	}
	if os.Geteuid() != 0 {
		return nil, fmt.Errorf("network mode %q needs an agent that runs as root", spec.Mode)
	}
	defer m.lock(spec.ID)()
	old, err := m.load(spec.ID)
	if err != nil {
		return nil, err
	}
	path := m.Path(spec.ID)
	if old == nil || !old.Ready || old.Spec.Mode != spec.Mode || !isNamespace(path) {
		if err := m.remove(ctx, spec.ID, old); err != nil {
			return nil, err
		}
		if err := createNamespace(path); err != nil {
			return nil, err
		}
		old = nil
	}
	r := &record{Version: recordVersion, Spec: spec, Namespace: Namespace{Path: path}}
	switch {
	case spec.Mode == "bridge":
		err = m.ensureBridged(r, old)
	case old != nil:
		r = old
	case spec.Mode == "none":
		r.Ready = true
		err = m.save(r)
	default:
		err = m.addCNI(ctx, r)
	}
	if err != nil {
		if old == nil {
			err = errors.Join(err, m.remove(context.WithoutCancel(ctx), spec.ID, r))
		}
		return nil, err
	}
	return &r.Namespace, nil
}

func (m *Manager) ensureBridged(r, old *record) error {
	var address netip.Addr
	if old == nil {
		if err := checkFree(r.Spec.Ports, m.bridge.v6.IsValid()); err != nil {
			return err
		}
	} else {
		address, _ = netip.ParseAddr(old.Namespace.IP)
	}
	address, err := m.bridge.attach(r.Namespace.Path, address, r.Spec.Team)
	if err != nil {
		return err
	}
	r.Ready, r.Namespace.Interface, r.Namespace.IP = true, insideName, address.String()
	if v6 := m.bridge.twin(address); v6.IsValid() {
		r.Namespace.IPv6 = v6.String()
	}
	if old != nil {
		if err := m.bridge.unmap(without(old.mappings(), r.mappings())); err != nil {
			return err
		}
	}
	if old != nil && old.Spec.Team != "" && !reflect.DeepEqual(old.guardElements(), r.guardElements()) {
		if err := m.bridge.guard(old, false); err != nil {
			return err
		}
	}
	// Recorded first, so that a crash cannot leave a port that nobody knows to remove.
	if err := m.save(r); err != nil {
		return err
	}
	if err := m.bridge.guard(r, true); err != nil {
		return err
	}
	return m.bridge.mapPorts(r.mappings())
}

// Adopt gives a team to a namespace on the bridge that an older version made without one.
func (m *Manager) Adopt(id, team string) error {
	defer m.lock(id)()
	old, err := m.load(id)
	if err != nil || old == nil || old.Spec.Mode != "bridge" || old.Spec.Team != "" || !isNamespace(m.Path(id)) {
		return err
	}
	r := *old
	r.Spec.Team = team
	return m.ensureBridged(&r, old)
}

// Find returns the namespace if it exists, and changes nothing.
func (m *Manager) Find(id string) (*Namespace, bool) {
	r, err := m.load(id)
	if err != nil || r == nil || !r.Ready || !isNamespace(m.Path(id)) {
		return nil, false
	}
	return &r.Namespace, true
}

// List returns the ID of every namespace that has left any trace, for removing orphans.
func (m *Manager) List() []string {
	entries, _ := os.ReadDir(m.options.Dir)
	var ids []string
	seen := map[string]bool{}
	for _, entry := range entries {
		kind := filepath.Ext(entry.Name())
		if id := strings.TrimSuffix(entry.Name(), kind); (kind == ".ns" || kind == ".json") && !seen[id] {
			seen[id], ids = true, append(ids, id)
		}
	}
	return ids
}

// TaskID names the namespace of one container outside a bridge group. It lasts as long as its allocation.
func TaskID(allocID, task string) string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(task))
	return fmt.Sprintf("%s_%x", allocID, hash.Sum64())
}

// Owner returns the allocation's ID, given that of one of its namespaces.
func Owner(id string) string {
	allocID, _, _ := strings.Cut(id, "_")
	return allocID
}

// Release removes every namespace of an allocation.
func (m *Manager) Release(ctx context.Context, allocID string) error {
	var errs []error
	for _, id := range m.List() {
		if Owner(id) == allocID {
			errs = append(errs, m.Remove(ctx, id))
		}
	}
	return errors.Join(errs...)
}

// Remove unmaps the namespace's ports and drops it. A missing one is no error.
func (m *Manager) Remove(ctx context.Context, id string) error {
	defer m.lock(id)()
	r, err := m.load(id)
	if err != nil {
		return err
	}
	return m.remove(ctx, id, r)
}

func (m *Manager) remove(ctx context.Context, id string, r *record) error {
	var err error
	switch {
	case r == nil:
	case r.Spec.Mode == "bridge":
		err = m.bridge.detach(r)
	case strings.HasPrefix(r.Spec.Mode, "cni/"):
		err = m.deleteCNI(ctx, r)
	}
	if err != nil {
		return err
	}
	// The kernel deletes the links along with the namespace, far faster than one by one.
	if err := dropNamespace(m.Path(id)); err != nil {
		return err
	}
	for _, path := range []string{m.recordPath(id) + ".new", m.recordPath(id)} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// load returns nil for a record that is missing, or that a power cut left torn.
func (m *Manager) load(id string) (*record, error) {
	data, err := os.ReadFile(m.recordPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var r record
	err = json.Unmarshal(data, &r)
	if r.Version > recordVersion {
		return nil, fmt.Errorf("%s has format %d, and this Caravan knows only %d: run the newer version",
			m.recordPath(id), r.Version, recordVersion)
	}
	if err != nil {
		return nil, nil
	}
	return &r, nil
}

func (m *Manager) save(r *record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	path := m.recordPath(r.Spec.ID)
	if current, _ := os.ReadFile(path); string(current) == string(data) {
		return nil
	}
	if err := disk.WriteUnsynced(path, data); err != nil {
		return fmt.Errorf("record the network namespace: %w", err)
	}
	return nil
}
