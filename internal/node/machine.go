//go:build linux

package node

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"strings"

	"caravan/internal/base/disk"
	"caravan/internal/model"
	"caravan/internal/model/pushed"
	"caravan/internal/node/alloc"
	"caravan/internal/node/host"
	"caravan/internal/node/ingress"
	"caravan/internal/node/resource/device"
	"caravan/internal/node/runtime/isolated"
	"caravan/internal/node/runtime/keeper"
)

// Machine is what a node runs on. A simulation gives one of its own.
type Machine struct {
	// Boot names this boot of the machine.
	Boot   string
	Device disk.Device
	Keeper Keeper
	Host   Host
}

// Keeper is the part of *keeper.Client that a node uses.
type Keeper interface {
	alloc.Keeper
	Forget(id string) error
	Shutdown()
	Close()
}

// Host is the part of *host.Host that a node uses.
type Host interface {
	alloc.Host
	Look(context.Context)
	Describe(*model.Node)
	DeviceStats(context.Context) []device.GroupStats
	Storage() http.Handler
	Containers() []isolated.Listed
	MeshMetrics(ctx context.Context, emit Emit)
	Run(ctx context.Context, live func(allocID string) bool)
	Close()
}

// keeperFolder is the keeper's, in the node's state folder.
const keeperFolder = "keeper"

// openMachine finds the real machine's keeper and host. It calls meanwhile while a new keeper starts.
func (n *Node) openMachine(dir string, meanwhile func() error) error {
	done := make(chan error, 1)
	go func() { done <- meanwhile() }()
	k, err := keeper.Open(keeper.Options{
		Dir: filepath.Join(dir, keeperFolder), Warn: n.log.Warn, Tether: n.config.Dev, Dropped: n.outputDropped,
	})
	if err == nil {
		n.machine.Boot, n.machine.Keeper = keeper.BootID(), k
	}
	if err := errors.Join(<-done, err); err != nil {
		return err
	}
	h, err := host.Open(host.Options{
		Config: n.config, Drivers: n.drivers, Dir: dir, Keeper: k, Link: n.link, Logger: n.log, Changed: n.refresh,
		Redescribe: n.Redescribe,
	})
	if err != nil {
		return err
	}
	n.machine.Host = h
	n.ingress, err = ingress.Open(ingress.Options{
		Config: n.config, Dir: filepath.Join(dir, "ingress"), Keeper: k, Servers: n.link.AsNode(), Logger: n.log,
	})
	return err
}

// withDrivers adds to a node's routes the one at which its drivers give other nodes their layers.
func withDrivers(own http.Handler, of Host) http.Handler {
	drivers, has := of.(interface{ DriverRoutes() http.Handler })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if has && strings.HasPrefix(r.URL.Path, pushed.NodePath) {
			drivers.DriverRoutes().ServeHTTP(w, r)
		} else {
			own.ServeHTTP(w, r)
		}
	})
}
