// Package volume mounts a node's host volumes in tasks.
package volume

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strconv"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
)

// Host is the resource of host volumes. They belong to the node, and the
// servers count who uses them, so an allocation has nothing to release.
type Host struct{}

// Name implements resource.Kind.
func (Host) Name() string { return "volume" }

// Acquire keeps an allocation waiting while one of its volumes is being filled.
func (Host) Acquire(_ context.Context, in launch.Input, _ *resource.Holding) error {
	for _, request := range in.Group().Volumes {
		offered := model.Val(in.Node.HostVolumes[request.SourceFor(in.Alloc.Index())])
		if request.Create && offered.ID != model.OwnVolumeID(in.Alloc.Namespace, request.Source) {
			return resource.Soon(fmt.Errorf("the node has yet to be told to make %q", request.Source))
		}
		if request.Type != model.VolumeTypeCSI && offered.ID != "" && isBeingFilled(offered.Path) {
			return resource.NotYet(fmt.Errorf("an import into %q is under way", offered.Name))
		}
	}
	return nil
}

// Holders implements resource.Kind.
func (Host) Holders() []string { return nil }

// Release implements resource.Kind.
func (Host) Release(context.Context, string) error { return nil }

// Attach adds the task's volume_mount blocks to its launch.
func (Host) Attach(_ context.Context, in launch.Input, l *launch.Launch) error {
	if len(in.Task.VolumeMounts) == 0 {
		return nil
	}
	scope := in.Scope()
	mounts, err := mountsOf(in, scope)
	if err := cmp.Or(err, scope.Err()); err != nil {
		return resource.Invalid(err)
	}
	l.Mounts = append(l.Mounts, mounts...)
	return nil
}

func mountsOf(in launch.Input, scope *launch.Scope) (mounts []launch.Mount, err error) {
	for _, m := range in.Task.VolumeMounts {
		name := scope.Expand(m.Volume)
		request := in.Group().Volumes[name]
		if request == nil {
			return nil, fmt.Errorf("volume_mount names %q, but the group has no such volume block", name)
		}
		if request.Type == model.VolumeTypeCSI {
			continue
		}
		source := scope.Expand(request.Source)
		if request.PerAlloc {
			source += "[" + strconv.Itoa(in.Alloc.Index()) + "]"
		}
		volume := in.Node.HostVolumes[source]
		if volume == nil {
			return nil, fmt.Errorf("node %s has no host volume %q; add a host_volume block to its client configuration",
				in.Node.Name, source)
		}
		mounts = append(mounts, launch.Mount{
			Source: volume.Path, Target: filepath.Join("/", scope.Expand(m.Destination)), Propagation: m.PropagationMode, Seed: m.Seed,
			ReadOnly: volume.ReadOnly || request.ReadOnly || m.ReadOnly || request.AccessMode == "single-node-reader-only",
		})
	}
	return mounts, nil
}
