//go:build linux

// Package wireguard keeps the tunnel between a node's router and those of the other nodes.
//
// It uses the kernel's WireGuard. Where that is missing, the keeper runs wireguard-go in a process of its own, which outlasts
// the agent: a binary that imports this package becomes that when it is started under the name "caravan-wireguard".
// Either way the link is in the router, and its UDP socket on the host's network.
package wireguard

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"golang.zx2c4.com/wireguard/wgctrl"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"caravan/internal/base/disk"
	"caravan/internal/node/resource/network"
	"caravan/internal/node/runtime/keeper"
)

// keepAlive also makes a node that has started again greet its peers at once, and keeps a NAT open.
const keepAlive = 25 * time.Second

// Config is all that a tunnel goes by.
type Config struct {
	Router     network.Router
	PrivateKey wgtypes.Key
	Port, MTU  int
	Whole      netip.Prefix
	Peers      []Peer
}

// Peer is another node.
type Peer struct {
	Key      wgtypes.Key
	Endpoint netip.AddrPort
	Subnet   netip.Prefix
}

// Tunnel is for one goroutine at a time.
type Tunnel struct {
	// Dir is a private folder.
	Dir    string
	Keeper *keeper.Client
}

// Key returns the node's private key, which it makes when first asked. It never leaves the node.
func (t Tunnel) Key() (wgtypes.Key, error) {
	path := filepath.Join(t.Dir, "key")
	if stored, _ := os.ReadFile(path); len(stored) == wgtypes.KeyLen {
		return wgtypes.Key(stored), nil
	}
	key, err := wgtypes.GeneratePrivateKey()
	if err == nil {
		err = os.MkdirAll(t.Dir, 0o700)
	}
	if err == nil {
		err = disk.WriteFile(path, key[:])
	}
	return key, err
}

// Set makes the tunnel, or changes it. Sessions with the peers that stay go on.
func (t Tunnel) Set(c Config) error {
	inKernel, err := t.makeInKernel(c)
	switch {
	case err != nil:
	case inKernel:
		err = network.Inside(string(c.Router), func() error { return configureKernel(c) })
	default:
		err = t.setInProcess(c)
	}
	if errors.Is(err, unix.EADDRINUSE) {
		return fmt.Errorf("another program has the UDP port %d; set ports.wireguard to a free one", c.Port)
	} else if err != nil {
		return fmt.Errorf("set up WireGuard: %w", err)
	}
	return nil
}

// Stop ends the process, if there is one. The kernel's link goes with the router.
func (t Tunnel) Stop() error {
	if t.Keeper.Find(runID) == nil {
		return nil
	}
	return t.Keeper.Forget(runID)
}

func (t Tunnel) makeInKernel(c Config) (inKernel bool, err error) {
	if t.running() {
		return false, nil
	}
	err = network.Inside(string(c.Router), func() error {
		link, missing := netlink.LinkByName(network.Tunnel)
		inKernel = missing == nil && link.Type() == "wireguard"
		return nil
	})
	if err != nil || inKernel {
		return inKernel, err
	}
	router, err := os.Open(string(c.Router))
	if err != nil {
		return false, err
	}
	defer router.Close()
	// The link keeps its socket in the namespace from which it was made.
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU, attrs.Namespace = network.Tunnel, c.MTU, netlink.NsFd(router.Fd())
	err = netlink.LinkAdd(&netlink.Wireguard{LinkAttrs: attrs})
	if errors.Is(err, unix.EOPNOTSUPP) {
		return false, nil
	}
	return true, err
}

// configureKernel runs in the router.
func configureKernel(c Config) error {
	client, err := wgctrl.New()
	if err != nil {
		return err
	}
	defer client.Close()
	device, err := client.Device(network.Tunnel)
	if err != nil {
		return err
	}
	change := wgtypes.Config{PrivateKey: &c.PrivateKey, ListenPort: &c.Port}
	for _, old := range device.Peers {
		if !c.has(old.PublicKey) {
			change.Peers = append(change.Peers, wgtypes.PeerConfig{PublicKey: old.PublicKey, Remove: true})
		}
	}
	for _, p := range c.Peers {
		change.Peers = append(change.Peers, wgtypes.PeerConfig{
			PublicKey: p.Key, Endpoint: net.UDPAddrFromAddrPort(p.Endpoint), PersistentKeepaliveInterval: new(keepAlive),
			ReplaceAllowedIPs: true, AllowedIPs: []net.IPNet{*network.IPNet(p.Subnet)},
		})
	}
	if err := client.ConfigureDevice(network.Tunnel, change); err != nil {
		return err
	}
	return raise(c)
}

func (c Config) has(key wgtypes.Key) bool {
	return slices.ContainsFunc(c.Peers, func(p Peer) bool { return p.Key == key })
}

// raise runs in the router, and sends into the tunnel all that is for no member there.
func raise(c Config) error {
	link, err := netlink.LinkByName(network.Tunnel)
	if err != nil {
		return err
	}
	if err := errors.Join(netlink.LinkSetMTU(link, c.MTU), netlink.LinkSetUp(link)); err != nil {
		return err
	}
	return netlink.RouteReplace(&netlink.Route{LinkIndex: link.Attrs().Index, Dst: network.IPNet(c.Whole), Scope: netlink.SCOPE_LINK})
}
