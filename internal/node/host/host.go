//go:build linux

// Package host is what a machine offers its allocations: drivers, networks,
// artifacts and the mesh.
//
// Every method looks at what exists and adds what is missing, so the allocation
// loop calls the same ones for a first start, a restart and a recovery.
package host

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/node/discovery"
	"caravan/internal/node/driver"
	"caravan/internal/node/resource/allocdir"
	"caravan/internal/node/resource/network"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/node/runtime/security"
	"caravan/internal/spec/config"
)

// Options are what a Host is built from.
type Options struct {
	Config  *config.Agent
	Drivers []driver.Kind
	// Dir is the node's private state folder. It exists.
	Dir    string
	Keeper *keeper.Client
	Link   *link.Client
	Logger *slog.Logger
	// Changed has an allocation's loop ask for its Problems again. It never blocks.
	Changed func(allocID string)
}

// Host is safe for concurrent use.
type Host struct {
	options   Options
	networks  *network.Manager
	machine   *driver.Machine
	discovery *discovery.Discovery
	drivers   map[string]driver.Driver
}

// Open is on the way to a node's first task, so it leaves what is slow for when it is needed.
func Open(o Options) (*Host, error) {
	c := &o.Config.Client
	h := &Host{options: o}
	networkDir := filepath.Join(o.Dir, "network")
	err := errors.Join(os.MkdirAll(networkDir, 0o711), os.RemoveAll(h.scratchDir()))
	if err != nil {
		return nil, err
	}
	h.networks, err = network.New(network.Options{
		Dir: networkDir, Bridge: c.BridgeNetworkName, Subnet: c.BridgeNetworkSubnet, SubnetIPv6: c.BridgeNetworkSubnetIPv6,
		CNIPath: c.CNIPath, CNIConfigDir: c.CNIConfigDir,
	})
	if err != nil {
		return nil, err
	}
	if subnet := h.networks.Subnet(); c.BridgeNetworkSubnet == network.DefaultSubnet && subnet.String() != network.DefaultSubnet {
		o.Logger.Warn("another link has the bridge's usual subnet, so it takes the next free one", "usual", network.DefaultSubnet, "subnet", subnet)
	}
	if keys := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Meta)), func(key string) bool { return !mesh.IsEnvoyMeta(key) }); len(keys) > 0 {
		o.Logger.Warn("no Envoy runs in Caravan's mesh, so these meta keys have no effect", "keys", keys)
	}
	h.discovery, err = discovery.Open(discovery.Options{
		Dir: filepath.Join(o.Dir, "relay"), Keeper: o.Keeper, Servers: o.Link.AsNode(), ConsulDNS: consulDNS(o.Config.Consul.Address), Logger: o.Logger, Changed: o.Changed,
	})
	if err != nil {
		return nil, err
	}
	h.networks.UseResolver(h.discovery.Resolve)
	if err := h.openDrivers(); err != nil {
		return nil, err
	}
	return h, nil
}

// Describe adds the network modes on offer, and their attributes, to a node's fingerprint.
func (h *Host) Describe(node *model.Node) {
	if h.machine.Cgroups != nil {
		node.CgroupParent = h.machine.Cgroups.Parent()
		node.Attributes["os.cgroups.version"] = h.machine.Cgroups.Version()
	}
	if os.Geteuid() != 0 {
		return
	}
	node.Attributes["os.apparmor"] = security.AppArmorState()
	node.Attributes["nomad.bridge.hairpin_mode"] = strconv.FormatBool(h.options.Config.Client.BridgeNetworkHairpinMode)
	modes := []string{model.NetworkModeBridge}
	for _, name := range h.networks.CNINetworks() {
		modes = append(modes, "cni/"+name)
	}
	for _, mode := range modes {
		node.NodeResources.Networks = append(node.NodeResources.Networks, &model.NetworkResource{Mode: mode})
	}
}

// Run does the host's own upkeep until ctx ends. It is called once every stored
// allocation is known, and live tells whether one may still run tasks.
func (h *Host) Run(ctx context.Context, live func(allocID string) bool) {
	for _, id := range h.networks.List() {
		if !live(network.Owner(id)) {
			if err := h.networks.Remove(ctx, id); err != nil {
				h.options.Logger.Warn("a network namespace is left over", "id", id, "error", err)
			}
		}
	}
	folders, _ := os.ReadDir(h.filesDir("", ""))
	for _, folder := range folders {
		if !live(folder.Name()) {
			_ = os.RemoveAll(h.filesDir(folder.Name(), ""))
		}
	}
	h.closeFolders()
	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	for _, service := range h.machine.Services() {
		upkeep.Go(func() { service.Run(ctx, live) })
	}
	upkeep.Go(func() { h.keepFirewall(ctx) })
	h.discovery.Run(ctx, live, h.hasIsolatedTasks)
}

// closeFolders shuts other users out of the allocations' folders that format 1 made.
func (h *Host) closeFolders() {
	c := h.options.Config
	root := cmp.Or(c.Client.AllocDir, filepath.Join(c.DataDir, "alloc"))
	folders, _ := os.ReadDir(root)
	for _, folder := range folders {
		if !model.IsID(folder.Name()) {
			continue
		}
		if err := allocdir.Dir(filepath.Join(root, folder.Name())).Close(); err != nil && !errors.Is(err, os.ErrNotExist) {
			h.options.Logger.Warn("an allocation's folder is still open to other users", "error", err)
		}
	}
}

func (h *Host) hasIsolatedTasks() bool {
	dir, err := os.Open(h.filesDir("", ""))
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1)
	return len(names) > 0
}

// keepFirewall puts the bridge's rules back after a reload of the host's firewall has flushed them.
func (h *Host) keepFirewall(ctx context.Context) {
	ticker := time.NewTicker(5 * time.Second)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := h.networks.Repair()
		if err != nil && !failing {
			h.options.Logger.Warn("the bridge's firewall rules cannot be restored, so mapped ports may not answer", "error", err)
		}
		failing = err != nil
	}
}

// consulDNS returns where the Consul agent at an HTTP address answers DNS by default.
func consulDNS(address string) string {
	if address == "" {
		return ""
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return net.JoinHostPort(cmp.Or(parsed.Hostname(), "127.0.0.1"), "8600")
}

// Close lets go of the host. The bridge and its rules stay, since other agents may use them.
func (h *Host) Close() {
	for _, service := range h.machine.Services() {
		service.Close()
	}
	h.networks.Close()
}
