//go:build linux

// Package isolated holds the drivers whose tasks have a root of their own:
// docker, podman, exec and java.
//
// Each turns a launch into a container, once the gate has judged it against what the
// operator and its submitter allow. A run's record says how to find it again and holds nothing secret.
package isolated

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/node/driver"
	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/engine"
	"caravan/internal/node/runtime/image"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/config"
)

// Options are what the drivers are built from.
type Options struct {
	Config *config.Agent
	Dir    string // a private folder for images, volumes and runs
	Keeper *keeper.Client
	// Cgroups is nil if the agent cannot make them, and NoCgroups then says why.
	Cgroups   *cgroup.Tree
	NoCgroups error
	Gateway   netip.Addr   // the host's address on the bridge
	Subnet    netip.Prefix // the bridge's
	Logger    *slog.Logger
}

// Runtime is what the drivers share. Its methods may be called concurrently.
type Runtime struct {
	Options
	images     *image.Store
	containers *container.Runtime
	engine     *engine.Engine
	accounts   sync.Map   // of each image, by its ID
	volumes    sync.Mutex // held while a named volume is filled

	hasBase atomic.Bool
	probes  probes

	profiles      sync.Mutex
	profileIsOurs bool // this agent has loaded the default AppArmor profile

	mu   sync.Mutex
	runs map[string]*record
	// resting has the allocation of each container, by name, whose image is held for its next run.
	resting    map[string]string
	started    chan struct{} // closed and replaced whenever a container starts
	forwarders map[string]func()
}

// Open finds the images and runs that an earlier agent left.
func Open(o Options) (*Runtime, error) {
	err := os.MkdirAll(filepath.Join(o.Dir, "runs"), 0o700)
	if err == nil {
		o.Dir, err = filepath.EvalSymlinks(o.Dir)
	}
	if err != nil {
		return nil, err
	}
	r := &Runtime{Options: o, runs: map[string]*record{}, resting: map[string]string{}, started: make(chan struct{}), forwarders: map[string]func(){}}
	plugin := &o.Config.Plugins.Docker
	r.images, err = image.Open(image.Options{
		Dir: filepath.Join(o.Dir, "images"), Insecure: plugin.InsecureRegistries, Mirrors: plugin.Mirrors,
		CAFile: plugin.CAFile, ActivityTimeout: plugin.PullActivityTimeout,
	})
	if err != nil {
		return nil, err
	}
	r.containers = container.New(o.Keeper, filepath.Join(o.Dir, "images", "empty"))
	if err := r.loadRecords(); err != nil {
		return nil, err
	}
	if err := r.learnVolumeUsers(); err != nil {
		return nil, fmt.Errorf("record who uses the named volumes: %w", err)
	}
	// Runs on the engine are seen to their end, even if it is no longer chosen.
	if plugin.Engine == config.EngineDocker || slices.ContainsFunc(r.records(), func(rec *record) bool { return rec.OnEngine }) {
		r.engine, err = engine.Open(engine.Endpoint{Host: plugin.Endpoint, TLS: plugin.TLS}, o.Dir)
	}
	return r, err
}

// Drivers returns the drivers by name.
func (r *Runtime) Drivers() map[string]driver.Driver {
	plugins := &r.Config.Plugins
	podman := plugins.Docker
	podman.Volumes.SELinuxLabel, podman.Auth, podman.Logging = plugins.Podman.Volumes.SELinuxLabel, plugins.Podman.Auth, config.Logging{}
	var docker driver.Driver = &imageDriver{builtIn{r}, "docker", &plugins.Docker}
	if plugins.Docker.Engine == config.EngineDocker {
		docker = &engineDriver{builtIn{r}, &plugins.Docker}
	}
	drivers := map[string]driver.Driver{
		"docker": docker,
		"podman": &imageDriver{builtIn{r}, "podman", &podman},
		"exec":   &execDriver{builtIn{r}, &plugins.Exec},
		"java":   &javaDriver{execDriver: execDriver{builtIn{r}, &plugins.Java}},
	}
	for name, d := range drivers {
		drivers[name] = gated{d, r, name}
	}
	return drivers
}

func (r *Runtime) removeOrphans(ctx context.Context, live func(allocID string) bool) {
	for _, rec := range r.records() {
		if !live(rec.AllocID) {
			if err := r.destroy(ctx, rec.ID); err != nil {
				r.Logger.Warn("a container is left over", "name", rec.Name, "error", err)
			}
		}
	}
	r.mu.Lock()
	resting := maps.Clone(r.resting)
	r.mu.Unlock()
	for name, allocID := range resting {
		if !live(allocID) {
			r.mu.Lock()
			r.images.Release(name)
			delete(r.resting, name)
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
		if err := r.images.Sync(); err != nil {
			r.Logger.Warn("new image layers have not reached the disk", "error", err)
		}
		if gc.Image {
			r.collect(ctx, time.Now().Add(-gc.ImageDelay))
		}
	}
}

func (r *Runtime) collect(ctx context.Context, unusedSince time.Time) {
	removed, err := r.images.Collect(unusedSince, r.diskIsShort)
	if r.engine != nil {
		if r.diskIsShort() { // but not one that a task is about to start from
			unusedSince = slices.MaxFunc([]time.Time{unusedSince, time.Now().Add(-time.Minute)}, time.Time.Compare)
		}
		more, failure := r.engine.Collect(ctx, unusedSince)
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
	return over(disk.Blocks-disk.Bfree, disk.Bavail, c.GCDiskUsageThreshold) || over(disk.Files-disk.Ffree, disk.Ffree, c.GCInodeUsageThreshold)
}

// Close stops what runs in the agent. Tasks go on.
func (r *Runtime) Close() {
	for _, rec := range r.records() {
		r.stopForwarding(rec.ID)
	}
}

// unusable says why the built-in runtime cannot work here, if it cannot.
func (r *Runtime) unusable() error {
	if os.Geteuid() != 0 {
		return errors.New("isolated tasks need an agent that runs as root: start it with sudo, or use the raw_exec driver")
	}
	return r.NoCgroups
}
