//go:build linux

package allocnet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
	"caravan/internal/node/resource/network"
	"caravan/internal/node/resource/wireguard"
)

// cluster is the node's part of the cluster network. It exists only while an allocation here is on that.
// The kernel holds what was set, so the network goes on while the agent is away.
type cluster struct {
	Options
	router network.Router
	tunnel wireguard.Tunnel

	mu        sync.Mutex
	directory *model.Directory
	changed   chan struct{} // closed and replaced with each directory
	// node is known from the first allocation that is acquired, as each one is when an agent starts.
	node *model.Node
	// access and peers are what this process has last set, or nil.
	access  []network.Access
	peers   *wireguard.Config
	trouble atomic.Pointer[trouble]
}

// trouble is why the node's members may be out of reach.
type trouble struct {
	cause    string
	allocIDs []string
}

func newCluster(o Options) *cluster {
	dir := filepath.Join(o.Dir, "cluster")
	return &cluster{
		Options: o, router: network.Router(filepath.Join(dir, "router")), tunnel: wireguard.Tunnel{Dir: dir, Keeper: o.Keeper},
		directory: &model.Directory{}, changed: make(chan struct{}),
	}
}

// see takes a directory that the relay has already.
func (c *cluster) see(ctx context.Context, d *model.Directory) error {
	c.mu.Lock()
	c.directory = &model.Directory{ClusterSubnet: d.ClusterSubnet, Peers: d.Peers, Members: d.Members, Intentions: d.Intentions}
	close(c.changed)
	c.changed = make(chan struct{})
	if c.node == nil || !c.router.Exists() {
		c.mu.Unlock()
		return nil
	}
	err := c.obey()
	c.mu.Unlock()
	err = errors.Join(err, c.introduce(ctx))
	if ctx.Err() == nil {
		c.note(err, d)
	}
	return err
}

// note tells the operator, and "why", when the network's state is no longer as it was.
func (c *cluster) note(err error, d *model.Directory) {
	now := &trouble{}
	if err != nil {
		now.cause = err.Error()
		for _, m := range d.Members {
			now.allocIDs = append(now.allocIDs, m.AllocID)
		}
	}
	was := model.Val(c.trouble.Swap(now))
	if was.cause == now.cause {
		return
	}
	if err != nil {
		c.Logger.Warn("the cluster network is not as it should be; still trying", "error", err)
	}
	for _, id := range slices.Concat(was.allocIDs, now.allocIDs) {
		c.Changed(id)
	}
}

func (c *cluster) problems(allocID string) []model.Problem {
	if t := model.Val(c.trouble.Load()); slices.Contains(t.allocIDs, allocID) {
		return []model.Problem{{Kind: "network", Message: "other nodes may not reach it on the cluster network: " + t.cause}}
	}
	return nil
}

// obey sets the router and the tunnel by the directory. c.mu is held.
func (c *cluster) obey() error {
	if access := accessOn(c.node.ID, c.directory); c.access == nil || !reflect.DeepEqual(access, c.access) {
		c.access = nil
		if err := c.router.SetAccess(access); err != nil {
			return err
		}
		c.access = access
	}
	config := &wireguard.Config{Router: c.router, Port: c.port()}
	config.Whole, _ = netip.ParsePrefix(c.directory.ClusterSubnet)
	others := false
	for _, p := range c.directory.Peers {
		others = others || p.NodeID != c.node.ID
		endpoint, err := netip.ParseAddrPort(p.Endpoint)
		subnet, _ := netip.ParsePrefix(p.Subnet)
		if p.NodeID != c.node.ID && err == nil && len(p.PublicKey) == wgtypes.KeyLen {
			config.Peers = append(config.Peers, wireguard.Peer{Key: wgtypes.Key(p.PublicKey), Endpoint: endpoint, Subnet: subnet})
		}
	}
	if !others && c.peers == nil || reflect.DeepEqual(config, c.peers) { // a node that is alone opens no port
		return nil
	}
	key, err := c.tunnel.Key()
	if err != nil {
		return err
	}
	whole := *config
	whole.PrivateKey, whole.MTU = key, network.TunnelMTU()
	if err := c.tunnel.Set(whole); err != nil {
		return err
	}
	c.peers = config
	return nil
}

func (c *cluster) port() int { return cmp.Or(c.Config.Ports.WireGuard, c.Config.Ports.HTTP+3) }

// endpoint is where the other nodes find this one. c.mu is held.
func (c *cluster) endpoint() string {
	host, _, _ := net.SplitHostPort(c.Config.Advertise.HTTP)
	address, err := netip.ParseAddr(host)
	if err != nil || address.IsLoopback() || address.IsUnspecified() {
		address, _ = netip.ParseAddr(cmp.Or(c.node.Attributes["unique.network.ip-address"], "127.0.0.1"))
	}
	return netip.AddrPortFrom(address, uint16(c.port())).String()
}

// introduce gives the servers the node's public key and endpoint, unless they have those.
func (c *cluster) introduce(ctx context.Context) error {
	c.mu.Lock()
	key, err := c.tunnel.Key()
	public := key.PublicKey()
	own := model.ClusterPeer{NodeID: c.node.ID, PublicKey: public[:], Endpoint: c.endpoint()}
	outdated := slices.ContainsFunc(c.directory.Peers, func(p *model.ClusterPeer) bool {
		return p.NodeID == own.NodeID && (p.Endpoint != own.Endpoint || !bytes.Equal(p.PublicKey, own.PublicKey))
	})
	c.mu.Unlock()
	if err == nil && outdated {
		_, err = c.Link.AsNode().Do(ctx, http.MethodPut, link.PeerPath, own, nil)
	}
	return err
}

const addressComesWithin = 10 * time.Second

// awaitAddress returns an allocation's address, which the directory brings about when the allocation itself comes.
func (c *cluster) awaitAddress(ctx context.Context, allocID string) (netip.Addr, error) {
	for late := time.After(addressComesWithin); ; {
		c.mu.Lock()
		members, changed := c.directory.Members, c.changed
		c.mu.Unlock()
		if at := slices.IndexFunc(members, func(m *model.ClusterMember) bool { return m.AllocID == allocID }); at >= 0 {
			return members[at].IP(), nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return netip.Addr{}, ctx.Err()
		case <-late:
			return netip.Addr{}, errors.New("the servers have given it no address on the cluster network: " +
				"they are out of reach, or server.cluster_network_subnet has none left for this node")
		}
	}
}

// join puts an allocation's namespace on the network, or finds it there.
func (c *cluster) join(ctx context.Context, in launch.Input, path string) (netip.Addr, error) {
	address, err := c.awaitAddress(ctx, in.Alloc.ID)
	if err != nil {
		return address, resource.NotYet(err)
	}
	c.mu.Lock()
	c.node = in.Node
	whole, _ := netip.ParsePrefix(c.directory.ClusterSubnet)
	if !c.router.Exists() { // what a reboot has left of the tunnel knows no router
		c.access, c.peers = nil, nil
		err = errors.Join(c.tunnel.Stop(), c.router.Ensure())
	}
	if err == nil {
		err = c.obey()
	}
	if err == nil {
		err = c.router.Attach(in.Alloc.ID, path, address, whole)
	}
	c.mu.Unlock()
	if err == nil {
		err = c.introduce(ctx)
	}
	if err != nil {
		return address, resource.NotYet(err)
	}
	return address, nil
}

// leave takes an allocation off the network, and with the last one all the rest.
func (c *cluster) leave(allocID string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.router.Exists() {
		return nil
	}
	left, err := c.router.Detach(allocID)
	if err != nil || left > 0 {
		return err
	}
	if err := c.tunnel.Stop(); err != nil {
		return fmt.Errorf("stop the tunnel: %w", err)
	}
	return c.router.Remove()
}

// joinCluster gives a group a namespace like a bridge group's, for its ports and its way out, with a second link for the rest.
func (n *Networks) joinCluster(ctx context.Context, in launch.Input) (*model.AllocNetworkStatus, error) {
	// As a team of its own, it takes nothing but its mapped ports by way of the bridge.
	spec := network.Spec{ID: in.Alloc.ID, Mode: model.NetworkModeBridge, Team: in.Alloc.Namespace + "/" + in.Alloc.ID, Ports: n.groupPorts(in)}
	if groupNetwork(in).Internal {
		spec.Mode = model.NetworkModeNone
	}
	namespace, err := n.ensureMapped(ctx, spec)
	if err == nil {
		err = n.discovery.Follow(ctx)
	}
	if err != nil {
		return nil, err
	}
	address, err := n.cluster.join(ctx, in, namespace.Path)
	if err == nil {
		err = n.discovery.Join(ctx, in, namespace.Path)
	}
	if err != nil {
		return nil, err
	}
	return &model.AllocNetworkStatus{InterfaceName: network.MemberLink, Address: address.String()}, nil
}

// findGroup returns a group's namespace as its tasks know it: on the cluster network, by its address there.
func (n *Networks) findGroup(in launch.Input) (*network.Namespace, bool) {
	namespace, ok := n.manager.Find(in.Alloc.ID)
	if !ok || in.Group().NetworkMode() != model.NetworkModeCluster {
		return namespace, ok
	}
	address := network.MemberAddress(namespace.Path)
	return &network.Namespace{
		Path: namespace.Path, Interface: network.MemberLink, IP: address.String(), Member: in.Alloc.ID, Internal: groupNetwork(in).Internal,
	}, address.IsValid()
}
