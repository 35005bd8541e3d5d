//go:build linux

// Package device finds a node's devices, and gives each task those that the servers chose for it.
//
// They are the devices that CDI specifications describe, and NVIDIA's cards, which need none.
package device

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"tags.cncf.io/container-device-interface/pkg/cdi"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// found is one device, and what a task needs in order to use it.
type found struct {
	vendor, class, model string
	model.NodeDevice
	attributes map[string]*model.DeviceAttribute
	// cdiName and edits are empty for an NVIDIA card that no specification describes.
	cdiName string
	edits   []cdispec.ContainerEdits
	card    *card
}

// Manager is a resource.Kind. The servers count who has a device, so an allocation has nothing to release.
type Manager struct {
	specDirs []string
	nvidia   *nvidia // nil if it is turned off
	log      *slog.Logger

	devices atomic.Pointer[[]*found]
	// told has the faults of the last look, so that each is logged once.
	told []string
}

// New touches nothing.
func New(c *config.Agent, log *slog.Logger) *Manager {
	m := &Manager{specDirs: c.Client.CDISpecDirs, log: log}
	if m.specDirs == nil {
		m.specDirs = cdi.DefaultSpecDirs
	}
	if c.Plugins.NVIDIA.Enabled {
		m.nvidia = &nvidia{ignored: c.Plugins.NVIDIA.IgnoredGPUIDs}
	}
	return m
}

// Look finds the devices again. Its calls do not overlap.
func (m *Manager) Look(ctx context.Context) {
	devices, faults := readSpecs(m.specDirs)
	devices, err := m.nvidia.join(ctx, devices)
	if err != nil {
		faults = append(faults, err.Error())
	}
	for _, text := range faults {
		if !slices.Contains(m.told, text) {
			m.log.Warn("some devices cannot be offered", "error", text)
		}
	}
	m.told = faults
	m.devices.Store(&devices)
}

// Describe adds the devices to a node's fingerprint. Those that are alike form a group.
func (m *Manager) Describe(node *model.Node) {
	groups := &node.NodeResources.Devices
	for _, d := range model.Val(m.devices.Load()) {
		i := slices.IndexFunc(*groups, func(g *model.NodeDeviceResource) bool {
			return g.Vendor == d.vendor && g.Type == d.class && g.Name == d.model && reflect.DeepEqual(g.Attributes, d.attributes)
		})
		if i < 0 {
			i = len(*groups)
			*groups = append(*groups, &model.NodeDeviceResource{Vendor: d.vendor, Type: d.class, Name: d.model, Attributes: d.attributes})
		}
		(*groups)[i].Instances = append((*groups)[i].Instances, new(d.NodeDevice))
	}
}

// Name implements resource.Kind.
func (m *Manager) Name() string { return "device" }

// Holders implements resource.Kind.
func (m *Manager) Holders() []string { return nil }

// Release implements resource.Kind.
func (m *Manager) Release(context.Context, string) error { return nil }

// Acquire implements resource.Kind.
func (m *Manager) Acquire(context.Context, launch.Input, *resource.Holding) error { return nil }

func givenTo(in launch.Input) []*model.AllocatedDeviceResource {
	return model.Val(model.Val(in.Alloc.AllocatedResources).Tasks[in.Task.Name]).Devices
}

// Attach adds a task's devices to its launch.
func (m *Manager) Attach(ctx context.Context, in launch.Input, l *launch.Launch) error {
	for _, given := range givenTo(in) {
		for _, id := range given.DeviceIDs {
			switch d := m.find(given, id); {
			case d == nil:
				return fmt.Errorf("the node no longer has the device %s/%s=%s", given.Vendor, given.Type, id)
			case !d.Healthy:
				return fmt.Errorf("the device %s/%s=%s is unhealthy: %s", d.vendor, d.class, id, d.HealthDescription)
			case d.cdiName == "":
				attachCard(ctx, d.card, l)
			case l.Isolation != driverspec.Unisolated: // which sees the whole host
				attachEdits(d, l)
			}
		}
	}
	m.Announce(in, l)
	return nil
}

// Announce implements resource.Announcer.
func (m *Manager) Announce(in launch.Input, l *launch.Launch) {
	var names, cards []string
	for _, given := range givenTo(in) {
		for _, id := range given.DeviceIDs {
			names = append(names, given.Vendor+"/"+given.Type+"="+id)
			d := model.Val(m.find(given, id))
			if d.card != nil {
				cards = append(cards, id)
			}
			for _, edits := range d.edits {
				for _, entry := range edits.Env {
					name, value, _ := strings.Cut(entry, "=")
					l.Env[name] = value
				}
			}
		}
		if given.MemoryMB > 0 {
			l.Env["CARAVAN_DEVICE_MEMORY_LIMIT"] = strconv.FormatInt(given.MemoryMB, 10)
		}
	}
	if len(names) > 0 {
		l.Env["CARAVAN_DEVICES"] = strings.Join(names, ",")
	}
	if len(cards) > 0 {
		l.Env["NVIDIA_VISIBLE_DEVICES"] = strings.Join(cards, ",")
	}
	if len(cards) > 0 && l.Isolation == driverspec.Unisolated {
		l.Env["CUDA_VISIBLE_DEVICES"] = strings.Join(cards, ",")
	}
}

func (m *Manager) find(given *model.AllocatedDeviceResource, id string) *found {
	for _, d := range model.Val(m.devices.Load()) {
		if d.vendor == given.Vendor && d.class == given.Type && d.ID == id {
			return d
		}
	}
	return nil
}

// addOnce is for what the devices of one kind have in common.
func addOnce[T any](list *[]T, item T) {
	if !slices.ContainsFunc(*list, func(other T) bool { return reflect.DeepEqual(item, other) }) {
		*list = append(*list, item)
	}
}

// numaNodeOf reads the place of a device's folder in /sys. It is nil if the machine does not tell.
func numaNodeOf(folder string) *int {
	text, _ := os.ReadFile(filepath.Join(folder, "numa_node"))
	return parseNUMANode(string(text))
}

func parseNUMANode(text string) *int {
	node, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || node < 0 {
		return nil
	}
	return &node
}
