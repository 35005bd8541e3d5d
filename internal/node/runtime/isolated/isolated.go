//go:build linux

// Package isolated is what the drivers of containers share: it starts a container, finds it again and removes it.
//
// A run's record says how to find it again, and holds nothing secret.
package isolated

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/model/pushed"
	"caravan/internal/node/driver"
	"caravan/internal/node/runtime/accounts"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/engine"
	"caravan/internal/node/runtime/image"
	"caravan/internal/node/runtime/security"
	"caravan/internal/spec/config"
)

// Runtime is what the drivers share. Its methods may be called concurrently.
type Runtime struct {
	*driver.Machine
	// Dir is a private folder for images, volumes and runs.
	Dir    string
	Images *image.Store
	// Engine is nil unless a Docker engine is chosen, or has runs.
	Engine *engine.Engine

	containers  *container.Runtime
	accounts    sync.Map // of each image, by its ID
	probes      probes
	appArmor    security.AppArmor
	choosingIDs sync.Mutex

	mu   sync.Mutex
	runs map[string]*Record
	// betweenRuns has the allocation of each container, by name, whose image is held for its next run.
	betweenRuns map[string]string
	started     chan struct{} // closed and replaced whenever a container starts
	forwarders  map[string]func()
}

// Of returns a machine's runtime.
func Of(m *driver.Machine) (*Runtime, error) { return driver.Shared(m, open) }

// open finds the images and runs that an earlier agent left.
func open(m *driver.Machine) (*Runtime, error) {
	dir := filepath.Join(m.Dir, "containers")
	err := os.MkdirAll(filepath.Join(dir, "runs"), 0o700)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	r := &Runtime{
		Machine: m, Dir: dir, runs: map[string]*Record{}, betweenRuns: map[string]string{}, started: make(chan struct{}),
		forwarders: map[string]func(){},
	}
	plugin := &m.Config.Plugins.Docker
	options := image.Options{
		Dir: filepath.Join(dir, "images"), Insecure: plugin.InsecureRegistries, Mirrors: plugin.Mirrors,
		CAFile: plugin.CAFile, ActivityTimeout: plugin.PullActivityTimeout,
	}
	if m.Link != nil {
		options.Servers = m.Link.AsNode()
	}
	r.Images, err = image.Open(options)
	if err != nil {
		return nil, err
	}
	m.Routes.HandleFunc("GET "+pushed.NodePath, r.Images.ServeShared)
	r.containers = container.New(m.Keeper, filepath.Join(dir, "images", "empty"))
	if err := r.loadRecords(); err != nil {
		return nil, err
	}
	r.endOldVisits()
	// Runs on the engine are seen to their end, even if it is no longer chosen.
	if plugin.Engine == config.EngineDocker || slices.ContainsFunc(r.Records(), func(rec *Record) bool { return rec.OnEngine }) {
		r.Engine, err = engine.Open(engine.Endpoint{Host: plugin.Endpoint, TLS: plugin.TLS}, dir)
	}
	m.Serve(r)
	return r, err
}

func (r *Runtime) removeOrphans(ctx context.Context, live func(allocID string) bool) {
	for _, rec := range r.Records() {
		if !live(rec.AllocID) {
			if err := r.destroy(ctx, rec.ID); err != nil {
				r.Logger.Warn("a container is left over", "name", rec.Name, "error", err)
			}
		}
	}
	r.mu.Lock()
	betweenRuns := maps.Clone(r.betweenRuns)
	r.mu.Unlock()
	for name, allocID := range betweenRuns {
		if !live(allocID) {
			r.mu.Lock()
			r.Images.Release(name)
			delete(r.betweenRuns, name)
			r.mu.Unlock()
		}
	}
}

// Run removes unused images, and the runs of allocations that are gone, until ctx ends.
func (r *Runtime) Run(ctx context.Context, live func(allocID string) bool) {
	gc := r.Config.Plugins.Docker.GC
	ticker := time.NewTicker(min(max(gc.ImageDelay/2, time.Second), time.Minute))
	defer ticker.Stop()
	for {
		r.removeOrphans(ctx, live)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if err := r.Images.Sync(); err != nil {
			r.Logger.Warn("new image layers have not reached the disk", "error", err)
		}
		r.Images.DropShared(r.diskIsShort())
		if gc.Image {
			r.collect(ctx, time.Now().Add(-gc.ImageDelay))
		}
	}
}

func (r *Runtime) collect(ctx context.Context, unusedSince time.Time) {
	removed, err := r.Images.Collect(unusedSince, r.diskIsShort)
	if r.Engine != nil {
		if r.diskIsShort() { // but not one that a task is about to start from
			unusedSince = slices.MaxFunc([]time.Time{unusedSince, time.Now().Add(-time.Minute)}, time.Time.Compare)
		}
		more, failure := r.Engine.Collect(ctx, unusedSince)
		removed, err = append(removed, more...), errors.Join(err, failure)
	}
	if len(removed) > 0 {
		r.accounts.Clear()
		r.Logger.Info("removed unused images", "images", removed)
	}
	if err != nil {
		r.Logger.Warn("unused images are left over", "error", err)
	}
}

func (r *Runtime) diskIsShort() bool {
	var disk unix.Statfs_t
	if unix.Statfs(r.Dir, &disk) != nil {
		return false
	}
	over := func(used, free uint64, percent float64) bool { return float64(used) > float64(used+free)*percent/100 }
	c := &r.Config.Client
	return over(disk.Blocks-disk.Bfree, disk.Bavail, c.GCDiskUsageThreshold) ||
		over(disk.Files-disk.Ffree, disk.Ffree, c.GCInodeUsageThreshold)
}

// Close stops what runs in the agent. Tasks go on.
func (r *Runtime) Close() {
	for _, rec := range r.Records() {
		r.stopForwarding(rec.ID)
	}
}

// Unusable says why the built-in runtime cannot work here, if it cannot.
func (r *Runtime) Unusable() error {
	if os.Geteuid() != 0 {
		return errors.New("isolated tasks need an agent that runs as root: start it with sudo, or use the raw_exec driver")
	}
	return r.NoCgroups
}

// ImageAccounts returns an image's users and groups.
func (r *Runtime) ImageAccounts(img *image.Image) (accounts.Files, error) {
	read, _ := r.accounts.LoadOrStore(img.ID, sync.OnceValues(func() (found accounts.Files, err error) {
		err = r.Images.View(img, func(root string) error {
			found = accounts.Read(root)
			return nil
		})
		return found, err
	}))
	found, err := read.(func() (accounts.Files, error))()
	if err != nil {
		r.accounts.Delete(img.ID)
	}
	return found, err
}
