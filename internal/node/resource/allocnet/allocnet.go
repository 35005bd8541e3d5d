//go:build linux

// Package allocnet is an allocation's network as a resource: its namespaces, its place in the mesh, and its files for /etc.
package allocnet

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/node/discovery"
	"caravan/internal/node/resource/network"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/config"
)

// Options are what Networks is built from.
type Options struct {
	Config *config.Agent
	// Dir is the node's private state folder. It exists.
	Dir    string
	Keeper *keeper.Client
	Link   *link.Client
	Logger *slog.Logger
	// Changed has an allocation's loop ask for its Problems again. It never blocks.
	Changed func(allocID string)
	// OnEngine reports whether a driver's tasks run on a Docker engine, which has named networks of its own.
	OnEngine func(driver string) bool
}

// Networks is a resource.Kind.
type Networks struct {
	options   Options
	manager   *network.Manager
	discovery *discovery.Discovery
	cluster   *cluster
}

// Open finds the bridge and the relay, and makes neither before it is needed.
func Open(o Options) (*Networks, error) {
	c := &o.Config.Client
	n := &Networks{options: o, cluster: newCluster(o)}
	networkDir := filepath.Join(o.Dir, "network")
	err := os.MkdirAll(networkDir, 0o711)
	if err != nil {
		return nil, err
	}
	n.manager, err = network.New(network.Options{
		Dir: networkDir, Bridge: c.BridgeNetworkName, Subnet: c.BridgeNetworkSubnet, SubnetIPv6: c.BridgeNetworkSubnetIPv6,
		CNIPath: c.CNIPath, CNIConfigDir: c.CNIConfigDir,
	})
	if err != nil {
		return nil, err
	}
	if subnet := n.manager.Subnet(); c.BridgeNetworkSubnet == network.DefaultSubnet && subnet.String() != network.DefaultSubnet {
		o.Logger.Warn("another link has the bridge's usual subnet, so it takes the next free one",
			"usual", network.DefaultSubnet, "subnet", subnet)
	}
	if keys := slices.DeleteFunc(slices.Sorted(maps.Keys(c.Meta)), func(key string) bool { return !mesh.IsEnvoyMeta(key) }); len(keys) > 0 {
		o.Logger.Warn("no Envoy runs in Caravan's mesh, so these meta keys have no effect", "keys", keys)
	}
	n.discovery, err = discovery.Open(discovery.Options{
		Dir: filepath.Join(o.Dir, "relay"), Keeper: o.Keeper, Servers: o.Link.AsNode(), ConsulDNS: consulDNS(o.Config.Consul.Address),
		Logger: o.Logger, Changed: o.Changed, See: n.cluster.see,
	})
	if err != nil {
		return nil, err
	}
	n.manager.UseResolver(n.discovery.Resolve)
	return n, nil
}

// Name implements resource.Kind.
func (n *Networks) Name() string { return "network" }

// Holders lists the allocations that have a namespace, or files for /etc.
func (n *Networks) Holders() (allocIDs []string) {
	for _, id := range n.manager.List() {
		allocIDs = append(allocIDs, network.Owner(id))
	}
	folders, _ := os.ReadDir(n.filesDir("", ""))
	for _, folder := range folders {
		allocIDs = append(allocIDs, folder.Name())
	}
	slices.Sort(allocIDs)
	return slices.Compact(allocIDs)
}

// Release begins with the relay, since its sockets keep a namespace alive.
func (n *Networks) Release(ctx context.Context, allocID string) error {
	if err := n.cluster.leave(allocID); err != nil {
		return err
	}
	return errors.Join(n.discovery.Release(ctx, allocID), n.manager.Release(ctx, allocID), os.RemoveAll(n.filesDir(allocID, "")))
}

// Bridge returns the host's address on the bridge, and the bridge's subnet.
func (n *Networks) Bridge() (netip.Addr, netip.Prefix) {
	return n.manager.Gateway(), n.manager.Subnet()
}

// Describe adds the network modes on offer to the fingerprint of a node that runs as root.
func (n *Networks) Describe(node *model.Node) {
	node.Attributes["nomad.bridge.hairpin_mode"] = "true"
	modes := []string{model.NetworkModeBridge, model.NetworkModeCluster}
	for _, name := range n.manager.CNINetworks() {
		modes = append(modes, "cni/"+name)
	}
	for _, mode := range modes {
		node.NodeResources.Networks = append(node.NodeResources.Networks, &model.NetworkResource{Mode: mode})
	}
}

// Run keeps the firewall and the mesh as they should be, until ctx ends.
func (n *Networks) Run(ctx context.Context, live func(allocID string) bool) {
	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	upkeep.Go(func() { n.keepFirewall(ctx) })
	n.discovery.Run(ctx, live, func() bool { return n.hasIsolatedTasks() || n.cluster.router.Exists() })
}

func (n *Networks) hasIsolatedTasks() bool {
	dir, err := os.Open(n.filesDir("", ""))
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1)
	return len(names) > 0
}

// keepFirewall puts the bridge's rules back after a reload of the host's firewall has flushed them.
func (n *Networks) keepFirewall(ctx context.Context) {
	ticker := time.NewTicker(5 * time.Second)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := n.manager.Repair()
		if err != nil && !failing {
			n.options.Logger.Warn("the bridge's firewall rules cannot be restored, so mapped ports may not answer", "error", err)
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

// Close leaves the bridge and its rules, since other agents may use them.
func (n *Networks) Close() { n.manager.Close() }
