//go:build linux

package alloc

import (
	"context"

	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
	"caravan/internal/node/resource/allocdir"
)

// folder is an allocation's first resource. It outlasts the release, for its logs and its successor, until Destroy.
type folder struct{ r *Runner }

func (folder) Name() string { return "folder" }
func (folder) Holders() []string {
	return nil
}                                                                         // the node's collector finds those that are left over
func (folder) Attach(context.Context, launch.Input, *launch.Launch) error { return nil }

// Acquire makes the folder, and once in its life waits for the allocations before it and takes over their data.
func (f folder) Acquire(ctx context.Context, in launch.Input, _ *resource.Holding) error {
	f.r.node.DiskWork <- struct{}{}
	err := f.r.dir.Make()
	<-f.r.node.DiskWork
	if err != nil || f.inherited() {
		return err
	}
	return f.r.inherit(ctx, in.Alloc)
}

// Release finishes a move that has begun, or the disk would stay in two halves.
func (f folder) Release(context.Context, string) error {
	if f.inherited() {
		return nil
	}
	_, err := f.r.finishMove(f.r.Wanted())
	return err
}

func (f folder) inherited() bool {
	f.r.mu.Lock()
	defer f.r.mu.Unlock()
	return f.r.past.Inherited
}

func (r *Runner) dropSecrets(tasks []string) {
	r.node.DiskWork <- struct{}{}
	r.unmountSecrets(tasks)
	<-r.node.DiskWork
	r.node.Finished()
}

func (r *Runner) unmountSecrets(tasks []string) {
	for _, name := range tasks {
		allocdir.Unmount(r.dir.Path(name, "secrets"))
	}
}
