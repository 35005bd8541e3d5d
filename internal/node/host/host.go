//go:build linux

// Package host puts together what a real machine offers its allocations: drivers, resources and downloads.
package host

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/node/alloc"
	"caravan/internal/node/driver"
	"caravan/internal/node/resource"
	"caravan/internal/node/resource/allocnet"
	"caravan/internal/node/resource/csi"
	"caravan/internal/node/resource/device"
	"caravan/internal/node/resource/volume"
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
	// Redescribe has the node take its fingerprint again.
	Redescribe func()
}

// Host is safe for concurrent use.
type Host struct {
	options   Options
	networks  *allocnet.Networks
	storage   *csi.Manager
	devices   *device.Manager
	resources resource.List
	machine   *driver.Machine
	drivers   map[string]driver.Driver
}

// Open is on the way to a node's first task, so it leaves what is slow for when it is needed.
func Open(o Options) (*Host, error) {
	h := &Host{options: o}
	if err := os.RemoveAll(h.scratchDir()); err != nil {
		return nil, err
	}
	var err error
	h.networks, err = allocnet.Open(allocnet.Options{
		Config: o.Config, Dir: o.Dir, Keeper: o.Keeper, Link: o.Link, Logger: o.Logger, Changed: o.Changed, OnEngine: h.onEngine,
	})
	if err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(o.Dir)
	if err != nil {
		return nil, err
	}
	h.storage = csi.New(csi.Options{
		Dir: filepath.Join(dir, "csi"), Boot: keeper.BootID(), Machine: csi.Real{}, Servers: o.Link.AsNode(), Logger: o.Logger,
		Changed: o.Redescribe,
	})
	h.devices = device.New(o.Config, o.Logger)
	// A new kind of resource is a line here.
	h.resources = resource.List{
		h.networks,
		volume.Host{},
		h.storage,
		h.devices,
	}
	if err := h.openDrivers(); err != nil {
		return nil, err
	}
	return h, nil
}

// Look finds out again which devices there are, and how they are.
func (h *Host) Look(ctx context.Context) { h.devices.Look(ctx) }

// DeviceStats measures the devices that can be.
func (h *Host) DeviceStats(ctx context.Context) []device.GroupStats { return h.devices.Stats(ctx) }

// Storage takes the servers' calls to the CSI plugins that run here.
func (h *Host) Storage() http.Handler { return h.storage }

// Describe adds the devices, CSI plugins and network modes on offer to a node's fingerprint.
func (h *Host) Describe(node *model.Node) {
	h.storage.Describe(node)
	h.devices.Describe(node)
	if h.machine.Cgroups != nil {
		node.CgroupParent = h.machine.Cgroups.Parent()
		node.Attributes["os.cgroups.version"] = h.machine.Cgroups.Version()
	}
	if os.Geteuid() != 0 {
		return
	}
	node.Attributes["os.apparmor"] = security.AppArmorState()
	h.networks.Describe(node)
}

// Close lets go of the host. The bridge and its rules stay, since other agents may use them.
func (h *Host) Close() {
	for _, service := range h.machine.Services() {
		service.Close()
	}
	h.storage.Close()
	h.networks.Close()
}

// Resources returns what an allocation holds here besides its folder. The caller does not change the list.
func (h *Host) Resources() resource.List { return h.resources }

// Network returns what allocations ask of the node's networks.
func (h *Host) Network() alloc.Network { return h.networks }

// MeshMetrics counts the mesh's traffic on this node.
func (h *Host) MeshMetrics(ctx context.Context, emit func(name string, value float64, labels ...string)) {
	h.networks.MeshMetrics(ctx, emit)
}
