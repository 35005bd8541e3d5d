//go:build linux

package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/node/resource/allocdir"
	volumes "caravan/internal/node/resource/volume"
)

const volumesKey = "volumes"

// builtInPlugin makes a plain folder.
const builtInPlugin = "mkdir"

// volume is a dynamic host volume.
type volume struct {
	ID, Name, HostPath string
	// Made says that the node made the folder, and so removes it with the volume.
	Made bool
	// Plugin names the program that made it instead, and Settings are the variables that this was given.
	Plugin   string   `cbor:",omitempty"`
	Settings []string `cbor:",omitempty"`
	// Move names the move for which it is being copied here. It is not offered until the servers have switched over.
	Move string `cbor:",omitempty"`
	// missing says that its plugin has failed to bring it back after a restart.
	missing bool
}

func (n *Node) volumesDir() string { return n.folder(n.config.Client.HostVolumesDir, "host_volumes") }

func (n *Node) volume(id string) *volume {
	n.described.Lock()
	defer n.described.Unlock()
	return n.sources.volumes[id]
}

// AddVolume makes a dynamic host volume, or registers a path that exists. It may be repeated.
func (n *Node) AddVolume(ctx context.Context, request *model.HostVolume) (made model.VolumeProgress, err error) {
	made, err = n.addVolume(request, "")
	n.awaitReports(ctx)
	return made, err
}

func (n *Node) addVolume(request *model.HostVolume, move string) (made model.VolumeProgress, err error) {
	if !model.IsID(request.ID) || request.Name == "" {
		return made, fault.Invalid("a volume needs a name, and an ID in UUID form")
	}
	n.volumeWork.Lock()
	defer n.volumeWork.Unlock()
	if other := n.Self().HostVolumes[request.Name]; other != nil && other.ID != request.ID {
		return made, fault.Invalid("node %s already has a host volume named %q", n.Self().Name, request.Name)
	}
	was, v := n.volume(request.ID), &volume{ID: request.ID, Name: request.Name, HostPath: request.HostPath, Move: move}
	switch {
	case request.PluginID == "" && v.HostPath != "":
		if _, missing := os.Stat(v.HostPath); missing != nil || !filepath.IsAbs(v.HostPath) {
			err = fault.Invalid("host_path %q must be an absolute path that exists on the node", v.HostPath)
		}
	case cmp.Or(request.PluginID, builtInPlugin) == builtInPlugin:
		err = n.makeFolder(v, request)
	default:
		made.CapacityBytes, err = n.makeByPlugin(v, request)
	}
	if err != nil {
		return made, err
	}
	if was != nil && was.HostPath == v.HostPath && v.Plugin == "" {
		v.Made, v.Plugin, v.Settings = was.Made, was.Plugin, was.Settings
	}
	made.HostPath = v.HostPath
	return made, n.storeVolumes(func(all map[string]*volume) { all[v.ID] = v })
}

// makeByPlugin deletes nothing if the plugin fails, which may be because it found data in its way.
func (n *Node) makeByPlugin(v *volume, request *model.HostVolume) (capacity int64, err error) {
	if !n.volumePlugins.Has(request.PluginID) {
		return 0, fault.Invalid("there is no host volume plugin %q on node %s: put it in %s, or use %q",
			request.PluginID, n.Self().Name, n.volumePlugins.Dir, builtInPlugin)
	}
	parameters, _ := json.Marshal(request.Parameters) // text always encodes
	v.Plugin, v.Settings = request.PluginID, []string{
		"DHV_NAMESPACE=" + request.Namespace, "DHV_PARAMETERS=" + string(parameters),
		fmt.Sprint("DHV_CAPACITY_MIN_BYTES=", request.RequestedCapacityMinBytes),
		fmt.Sprint("DHV_CAPACITY_MAX_BYTES=", request.RequestedCapacityMaxBytes),
	}
	v.HostPath, capacity, err = n.create(v)
	if err != nil {
		return 0, fault.Invalid("%w", err)
	}
	return capacity, nil
}

func (n *Node) create(v *volume) (path string, capacity int64, err error) {
	var made struct {
		Path  string
		Bytes int64
	}
	if err := errors.Join(os.MkdirAll(n.volumesDir(), 0o711), n.runPlugin(v, &made, "create")); err != nil {
		return "", 0, err
	}
	if _, err := os.Stat(made.Path); err != nil || !filepath.IsAbs(made.Path) {
		return "", 0, fmt.Errorf("plugin %q gave the path %q, which must be absolute and exist", v.Plugin, made.Path)
	}
	return made.Path, made.Bytes, nil
}

// runPlugin is not cut short when its caller leaves, since a plugin may not survive that.
func (n *Node) runPlugin(v *volume, answer any, operation string) error {
	env := append(slices.Clone(v.Settings),
		"DHV_VOLUMES_DIR="+n.volumesDir(), "DHV_PLUGIN_DIR="+n.volumePlugins.Dir, "DHV_VOLUME_NAME="+v.Name, "DHV_VOLUME_ID="+v.ID,
		"DHV_NODE_ID="+n.ID(), "DHV_NODE_POOL="+cmp.Or(n.config.Client.NodePool, "default"))
	if operation == "delete" {
		env = append(env, "DHV_CREATED_PATH="+v.HostPath)
	}
	return n.volumePlugins.Call(context.WithoutCancel(n.shared.Context), v.Plugin, env, answer, operation)
}

// restoreVolumes comes before any task starts. A plugin may have to mount its volume again, and an import may have been cut short.
func (n *Node) restoreVolumes() {
	var all sync.WaitGroup
	for _, v := range n.sources.volumes {
		all.Go(func() {
			var err error
			if v.Plugin != "" {
				var path string
				path, _, err = n.create(v)
				v.HostPath, v.missing = cmp.Or(path, v.HostPath), err != nil
			}
			if err == nil {
				err = volumes.Settle(v.HostPath)
			}
			if err != nil {
				n.log.Warn("a host volume cannot be used yet", "volume", v.Name, "error", err)
			}
		})
	}
	all.Wait()
}

func (n *Node) makeFolder(v *volume, request *model.HostVolume) error {
	settings := map[string]int64{"mode": 0o700, "uid": -1, "gid": -1}
	for name, text := range request.Parameters {
		base := map[string]int{"mode": 8, "uid": 10, "gid": 10}[name]
		value, err := strconv.ParseUint(text, base, 31)
		if base == 0 || err != nil {
			return fault.Invalid("the mkdir plugin takes mode (in octal), uid and gid, not %s = %q", name, text)
		}
		settings[name] = int64(value)
	}
	parent := n.volumesDir()
	if err := os.MkdirAll(parent, 0o711); err != nil {
		return err
	}
	if v.ID == model.OwnVolumeID(request.Namespace, v.Name) {
		// It is open to every user of a task, as Docker's is, so the node's own users are kept out above it.
		parent, settings["mode"] = filepath.Join(parent, "own"), 0o755
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return err
		}
	}
	v.HostPath, v.Made = filepath.Join(parent, v.ID), true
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
// With the ID of a move, it drops only the copy that this was making.
func (n *Node) RemoveVolume(ctx context.Context, id, move string) (err error) {
	n.endTransfer(id)
	defer n.awaitReports(ctx)
	n.volumeWork.Lock()
	defer n.volumeWork.Unlock()
	switch v := n.volume(id); {
	case v == nil || move != "" && v.Move != move:
		return nil
	case move == "" && n.userOf(v, false) != nil:
		return fault.Invalid("volume %s is in use by an allocation that has not stopped yet", v.Name)
	case v.Plugin != "":
		err = n.runPlugin(v, nil, "delete")
	case v.Made:
		err = allocdir.RemoveTree(v.HostPath)
	}
	if err != nil {
		return err
	}
	return n.storeVolumes(func(all map[string]*volume) { delete(all, id) })
}

// userOf returns an allocation that has not finished and has a volume, or with writes, may write to it.
func (n *Node) userOf(v *volume, writes bool) *model.Allocation {
	for _, r := range slices.DeleteFunc(n.allRunners(), isDone) {
		a := r.Wanted()
		for _, request := range a.Job.Group(a.TaskGroup).Volumes {
			if request.Type != model.VolumeTypeCSI && request.SourceFor(a.Index()) == v.Name && (!writes || model.UseOf(request).Writes) {
				return a
			}
		}
	}
	return nil
}

func (n *Node) storeVolumes(change func(map[string]*volume)) (err error) {
	n.describe(func(s *sources) {
		all := map[string]*volume{}
		maps.Copy(all, s.volumes)
		change(all)
		err = n.putDurably(volumesKey, all)
		if err == nil {
			s.volumes = all
		}
	})
	return err
}
