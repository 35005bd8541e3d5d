//go:build linux

package node

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/node/clientapi"
	"caravan/internal/node/resource/allocdir"
)

const volumesKey = "volumes"

// volume is a dynamic host volume.
type volume struct {
	ID, Name, HostPath string
	// Made says that the node made the folder, and so removes it with the volume.
	Made bool
}

// AddVolume makes a dynamic host volume, or registers a path that exists, and returns its path. It may be repeated.
func (n *Node) AddVolume(ctx context.Context, request clientapi.Volume) (path string, err error) {
	if !model.IsID(request.ID) || request.Name == "" {
		return "", fault.Invalid("a volume needs a name, and an ID in UUID form")
	}
	v := &volume{ID: request.ID, Name: request.Name, HostPath: request.HostPath}
	n.describe(func(s *sources) {
		if other := n.self.Load().HostVolumes[v.Name]; other != nil && other.ID != v.ID {
			err = fault.Invalid("node %s already has a host volume named %q", s.machine.Name, v.Name)
			return
		}
		if err = n.provide(v, request); err != nil {
			return
		}
		if was := s.volumes[v.ID]; was != nil && was.HostPath == v.HostPath {
			v.Made = was.Made
		}
		err = n.storeVolumes(s, func(volumes map[string]*volume) { volumes[v.ID] = v })
	})
	n.awaitReports(ctx)
	return v.HostPath, err
}

func (n *Node) provide(v *volume, request clientapi.Volume) error {
	if request.PluginID == "" && v.HostPath != "" {
		if _, err := os.Stat(v.HostPath); err != nil || !filepath.IsAbs(v.HostPath) {
			return fault.Invalid("host_path %q must be an absolute path that exists on the node", v.HostPath)
		}
		return nil
	}
	if request.PluginID != "mkdir" && request.PluginID != "" {
		return fault.Invalid("there is no host volume plugin %q: use \"mkdir\", or make the volume yourself and register its host_path",
			request.PluginID)
	}
	settings := map[string]int64{"mode": 0o700, "uid": -1, "gid": -1}
	for name, text := range request.Parameters {
		base := map[string]int{"mode": 8, "uid": 10, "gid": 10}[name]
		value, err := strconv.ParseUint(text, base, 31)
		if base == 0 || err != nil {
			return fault.Invalid("the mkdir plugin takes mode (in octal), uid and gid, not %s = %q", name, text)
		}
		settings[name] = int64(value)
	}
	parent := n.folder(n.config.Client.HostVolumesDir, "host_volumes")
	v.HostPath, v.Made = filepath.Join(parent, v.ID), true
	if err := os.MkdirAll(parent, 0o711); err != nil {
		return err
	}
	if err := os.Mkdir(v.HostPath, 0o700); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	err := errors.Join(os.Chown(v.HostPath, int(settings["uid"]), int(settings["gid"])),
		os.Chmod(v.HostPath, fs.FileMode(settings["mode"])&fs.ModePerm))
	if err != nil {
		_ = os.Remove(v.HostPath)
	}
	return err
}

// RemoveVolume drops a dynamic host volume, with its files if the node made it. An unknown one is no error.
func (n *Node) RemoveVolume(ctx context.Context, id string) (err error) {
	n.describe(func(s *sources) {
		v := s.volumes[id]
		if v == nil {
			return
		}
		if slices.ContainsFunc(n.wanted(), func(a *model.Allocation) bool { return mounts(a, v.Name) }) {
			err = fault.Invalid("volume %s is in use by an allocation that has not stopped yet", v.Name)
			return
		}
		if v.Made {
			err = allocdir.RemoveTree(v.HostPath)
		}
		if err == nil {
			err = n.storeVolumes(s, func(volumes map[string]*volume) { delete(volumes, id) })
		}
	})
	n.awaitReports(ctx)
	return err
}

// wanted lists the allocations that have not finished.
func (n *Node) wanted() (list []*model.Allocation) {
	for _, r := range n.allRunners() {
		if !isDone(r) {
			list = append(list, r.Wanted())
		}
	}
	return list
}

func mounts(a *model.Allocation, name string) bool {
	for _, request := range a.Job.Group(a.TaskGroup).Volumes {
		if request.Source == name || request.PerAlloc && request.Source+"["+strconv.Itoa(a.Index())+"]" == name {
			return true
		}
	}
	return false
}

func (n *Node) storeVolumes(s *sources, change func(map[string]*volume)) error {
	volumes := map[string]*volume{}
	maps.Copy(volumes, s.volumes)
	change(volumes)
	if err := n.putDurably(volumesKey, volumes); err != nil {
		return err
	}
	s.volumes = volumes
	return nil
}
