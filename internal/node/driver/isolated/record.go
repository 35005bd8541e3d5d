//go:build linux

package isolated

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/image"
	"caravan/internal/spec/driverspec"
)

const recordVersion = 1

// record is what a later agent needs to know of a run. It does not change once saved.
type record struct {
	Version   int
	ID        string
	AllocID   string
	Namespace string
	Name      string // TASK-ALLOCID
	Network   launch.Network

	OnEngine   bool         `json:",omitempty"`
	Image      *image.Image `json:",omitempty"`
	StopSignal syscall.Signal
	// Process is how commands are run in the container. Its Env is what lies beneath the launch's.
	Process specs.Process
	Seccomp seccompChoice
	// Delegate is the path of the OCI runtime that runs it, if not the built-in one.
	Delegate string              `json:",omitempty"`
	Forward  *driverspec.Logging `json:",omitempty"`
	// ForwardsAsTask says that Forward's address is dialled from the task's network.
	ForwardsAsTask bool `json:",omitempty"`
	// ReachesHost says whether it has what only host-access opens. It is nil if format 1 started it.
	ReachesHost *bool `json:",omitempty"`
}

func newRecord(l *launch.Launch) *record {
	return &record{
		Version: recordVersion, ID: l.ID, AllocID: l.AllocID, Namespace: l.Namespace, Name: containerName(l.Run),
		Network: l.Network, ReachesHost: new(l.ReachesHost),
	}
}

func containerName(run launch.Run) string { return run.Task + "-" + run.AllocID }

func (r *Runtime) runDir(id string) string { return filepath.Join(r.Dir, "runs", id) }

func (r *Runtime) loadRecords() error {
	entries, err := os.ReadDir(r.runDir(""))
	for _, entry := range entries {
		path := filepath.Join(r.runDir(entry.Name()), "run.json")
		data, _ := os.ReadFile(path)
		var rec record
		torn := json.Unmarshal(data, &rec) != nil
		if rec.Version > recordVersion {
			return fmt.Errorf("%s has format %d, and this Caravan knows only %d: run the newer version", path, rec.Version, recordVersion)
		}
		if torn { // nothing of it runs, and its folder is all there is to remove
			rec = record{ID: entry.Name(), AllocID: fmt.Sprintf("%.36s", entry.Name())}
		}
		r.runs[rec.ID] = &rec
		if rec.Image != nil {
			r.images.Hold(rec.ID, rec.Image)
		}
	}
	return err
}

// save records a run, before it is started.
func (r *Runtime) save(rec *record) error {
	data, err := json.Marshal(rec)
	if err == nil {
		err = os.MkdirAll(r.runDir(rec.ID), 0o700)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(r.runDir(rec.ID), "run.json"), data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("record the container: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runs[rec.ID] = rec
	return nil
}

func (r *Runtime) record(id string) *record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs[id]
}

func (r *Runtime) records() []*record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.runs))
}

func (r *Runtime) announceStart() {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.started)
	r.started = make(chan struct{})
}

// awaitContainer returns the running container of that name in the launch's namespace, and its PID.
func (r *Runtime) awaitContainer(ctx context.Context, l *launch.Launch, name string, events driver.Events) (*record, int, error) {
	if name == containerName(l.Run) {
		return nil, 0, driver.Permanent(fmt.Errorf("container:%s names the task itself", name))
	}
	notice := time.After(time.Second)
	for {
		r.mu.Lock()
		started := r.started
		r.mu.Unlock()
		for _, rec := range r.records() {
			if process := r.Keeper.Find(rec.ID); rec.Name == name && rec.Namespace == l.Namespace && process != nil {
				select {
				case <-process.Done():
				default:
					return rec, process.PID(), nil
				}
			}
		}
		select {
		case <-started:
		case <-notice:
			events(fmt.Sprintf("Waiting for the container %s to run (containers are named TASK-ALLOCID)", name), nil)
		case <-ctx.Done():
			return nil, 0, ctx.Err()
		}
	}
}

// destroy removes all that a run left.
func (r *Runtime) destroy(ctx context.Context, id string) error {
	if rec := r.record(id); rec != nil && rec.OnEngine {
		keep := ""
		if !r.Config.Plugins.Docker.GC.Container {
			keep = engineName(rec.Name)
		}
		if err := r.engine.Remove(ctx, id, keep); err != nil {
			return err
		}
	}
	if err := r.Keeper.Forget(id); err != nil {
		return err
	}
	r.stopForwarding(id)
	if r.Cgroups != nil {
		if err := r.Cgroups.Group(id).Remove(); err != nil {
			return err
		}
		if rec := r.record(id); rec != nil && rec.Delegate != "" {
			container.RemoveDelegated(r.Cgroups.Group(id))
		}
	}
	if err := os.RemoveAll(r.runDir(id)); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if rec := r.runs[id]; rec != nil && rec.Image != nil {
		r.images.Hold(rec.Name, rec.Image)
		r.resting[rec.Name] = rec.AllocID
	}
	if r.images.Release(id); r.engine != nil {
		r.engine.Release(id)
	}
	delete(r.runs, id)
	return nil
}
