//go:build linux

package node

import (
	"context"
	"maps"
	"net/http"
	"reflect"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/model/route"
	"caravan/internal/node/clientapi"
	"caravan/internal/node/fingerprint"
	"caravan/internal/node/resource/device"
	"caravan/internal/node/runtime/isolated"
)

const (
	metaKey     = "meta"
	lookAgainIn = 30 * time.Second
	// lookCloselyIn keeps the drivers' slow checks out of the way of the agent's start.
	lookCloselyIn = 100 * time.Millisecond
)

// sources are what the node's fingerprint is made from. No map or value in it is ever changed, only replaced.
type sources struct {
	machine *model.Node
	drivers map[string]*model.DriverInfo
	// surroundings are the attributes of the cloud, Consul and Vault.
	surroundings map[string]string
	meta         map[string]*string // set at run time; nil hides the configured value
	volumes      map[string]*volume
}

// measure reads the sources that must be sound before anything starts.
func (n *Node) measure() (err error) {
	n.sources.machine, err = fingerprint.Machine(n.config, n.shared.Root)
	if err != nil {
		return err
	}
	n.sources.surroundings, err = fingerprint.Cloud(n.shared.Context, &n.config.Client)
	if err != nil {
		n.log.Warn("the node lacks attributes of its cloud", "error", err)
	}
	n.meter = &fingerprint.Meter{AllocDir: n.shared.Root, TotalMHz: n.sources.machine.NodeResources.Cpu.CpuShares}
	if _, err := n.state.Get(metaKey, &n.sources.meta); err != nil {
		return err
	}
	_, err = n.state.Get(volumesKey, &n.sources.volumes)
	return err
}

// describe changes the sources, and tells the servers if the fingerprint is then another.
func (n *Node) describe(change func(*sources)) {
	n.described.Lock()
	defer n.described.Unlock()
	s := &n.sources
	change(s)
	self := model.Copy(s.machine)
	self.ID, self.Drivers, self.Meta = n.identity.ID, s.drivers, n.mergedMeta()
	if n.config.Client.DefaultIneligible {
		self.SchedulingEligibility = model.NodeIneligible // the servers heed it only in a node that is new to them
	}
	maps.Copy(self.Attributes, s.surroundings)
	n.machine.Host.Describe(self)
	n.volumePlugins.Describe(self.Attributes)
	n.shared.Supplies.Plugins.Describe(self.Attributes)
	if n.ingress != nil {
		self.Attributes[route.NodeAttribute] = "true"
	}
	for _, d := range s.drivers {
		if d.Detected {
			maps.Copy(self.Attributes, d.Attributes)
		}
	}
	for _, v := range s.volumes {
		if v.Move == "" && !v.missing {
			self.HostVolumes[v.Name] = &model.HostVolumeInfo{ID: v.ID, Name: v.Name, Path: v.HostPath}
		}
	}
	if !reflect.DeepEqual(self, n.self.Load()) {
		n.self.Store(self)
		n.link.SetNode(model.Copy(self))
	}
}

// Redescribe tells the servers of a change that the host has found by itself.
func (n *Node) Redescribe() { n.describe(func(*sources) {}) }

// probe asks the programs that the node depends on how they are.
func (n *Node) probe(ctx context.Context, s *sources) {
	n.probeDrivers(ctx, s)
	n.machine.Host.Look(ctx)
	n.volumePlugins.Look(ctx, n.log)
	n.shared.Supplies.Plugins.Look(ctx, n.log)
	consuls, vaults := n.shared.Supplies.Peers()
	s.surroundings = maps.Clone(s.surroundings)
	for name, consul := range consuls {
		fingerprint.Consul(ctx, name, consul, s.surroundings)
	}
	for name, vault := range vaults {
		fingerprint.Vault(ctx, name, vault, s.surroundings)
	}
}

func (n *Node) probeDrivers(ctx context.Context, s *sources) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	drivers := map[string]*model.DriverInfo{}
	for name, d := range n.machine.Host.Drivers() {
		found, was := d.Fingerprint(ctx), s.drivers[name]
		info := &model.DriverInfo{
			Attributes: map[string]string{}, Detected: found.Detected, Healthy: found.Healthy, HealthDescription: found.Description,
			UpdateTime: model.Val(was).UpdateTime,
		}
		maps.Copy(info.Attributes, found.Attributes)
		if found.Detected {
			info.Attributes["driver."+name] = "1"
		}
		if !reflect.DeepEqual(info, was) {
			info.UpdateTime = time.Now().UTC()
		}
		if was != nil && was.Healthy != info.Healthy && n.shared.Context.Err() == nil {
			n.log.Warn("a driver's health has changed", "driver", name, "healthy", info.Healthy, "description", info.HealthDescription)
		}
		drivers[name] = info
	}
	s.drivers = drivers
}

func (n *Node) watchMachine(ctx context.Context) {
	select {
	case <-time.After(lookCloselyIn):
		n.describe(func(s *sources) { n.probeDrivers(ctx, s) })
	case <-ctx.Done():
	}
	ticker := time.NewTicker(lookAgainIn)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		n.describe(func(s *sources) {
			n.probe(ctx, s)
			// An interface may get its address after the agent has started.
			s.machine = fingerprint.WithNetworks(s.machine, &n.config.Client)
		})
	}
}

func (n *Node) mergedMeta() map[string]string {
	meta := map[string]string{}
	maps.Copy(meta, n.config.Client.Meta)
	for key, value := range n.sources.meta {
		delete(meta, key)
		if value != nil {
			meta[key] = *value
		}
	}
	return meta
}

// Meta returns the node's meta, and where each part of it comes from.
func (n *Node) Meta() clientapi.Meta {
	n.described.Lock()
	defer n.described.Unlock()
	m := clientapi.Meta{Meta: n.mergedMeta(), Dynamic: map[string]*string{}, Static: map[string]string{}}
	maps.Copy(m.Dynamic, n.sources.meta)
	maps.Copy(m.Static, n.config.Client.Meta)
	return m
}

// SetMeta sets keys, or with nil unsets them, over restarts too.
func (n *Node) SetMeta(ctx context.Context, changes map[string]*string) (err error) {
	n.describe(func(s *sources) {
		meta := map[string]*string{}
		maps.Copy(meta, s.meta)
		for key, value := range changes {
			if _, configured := n.config.Client.Meta[key]; value == nil && !configured {
				delete(meta, key)
			} else {
				meta[key] = value
			}
		}
		if size := sizeOfMeta(meta); size > maxMetaBytes && size > sizeOfMeta(s.meta) {
			err = fault.Invalid("the node's meta would come to %d bytes, and the limit is %d: unset some keys", size, maxMetaBytes)
			return
		}
		err = n.putDurably(metaKey, meta)
		if err != nil {
			err = fault.Failed("store the node's meta: %w", err)
			return
		}
		s.meta = meta
	})
	if err != nil {
		return err
	}
	for _, r := range n.allRunners() {
		r.Refresh()
	}
	n.awaitReports(ctx) // so that a job that is run next finds it
	return nil
}

// maxMetaBytes bounds the meta that is set while a node runs, since every server holds all of it.
const maxMetaBytes = 256 << 10

func sizeOfMeta(meta map[string]*string) (size int) {
	for key, value := range meta {
		size += len(key) + len(model.Val(value))
	}
	return size
}

// Self returns the node's fingerprint. The caller does not change it.
func (n *Node) Self() *model.Node { return n.self.Load() }

// Usage measures the machine.
func (n *Node) Usage() fingerprint.Usage { return n.meter.Read() }

// DeviceStats measures the node's devices.
func (n *Node) DeviceStats(ctx context.Context) []device.GroupStats {
	return n.machine.Host.DeviceStats(ctx)
}

// Storage takes the servers' calls to the node's CSI plugins.
func (n *Node) Storage() http.Handler { return n.machine.Host.Storage() }

// Containers lists those that run on the built-in runtime.
func (n *Node) Containers() []isolated.Listed { return n.machine.Host.Containers() }
