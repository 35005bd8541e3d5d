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

	"caravan/internal/node/check"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/image"
	"caravan/internal/node/runtime/security"
	"caravan/internal/spec/driverspec"
)

const recordVersion = 1

// Record is what a later agent needs to know of a run. It does not change once saved.
type Record struct {
	Version   int
	ID        string
	AllocID   string
	Namespace string
	Name      string // TASK-ALLOCID
	Network   launch.Network

	OnEngine   bool         `json:",omitempty"`
	Image      *image.Image `json:",omitempty"`
	StopSignal syscall.Signal
	Health     check.OfImage `json:",omitzero"`
	// Process is how commands are run in the container. Its Env is what lies beneath the launch's.
	Process specs.Process
	Seccomp security.Seccomp
	// Delegate is the path of the OCI runtime that runs it, if not the built-in one.
	Delegate string              `json:",omitempty"`
	Forward  *driverspec.Logging `json:",omitempty"`
	// ForwardsAsTask says that Forward's address is dialled from the task's network.
	ForwardsAsTask bool `json:",omitempty"`
	// Labels are those of its image and its task, without the task's secrets.
	Labels map[string]string `json:",omitempty"`
	// FirstID is the host's ID of its root, if it has a user namespace.
	FirstID int `json:",omitempty"`
	// ReachesHost says whether it has what only host-access opens. It is nil if format 1 started it.
	ReachesHost *bool `json:",omitempty"`
}

// NewRecord begins the record of a launch.
func NewRecord(l *launch.Launch) *Record {
	return &Record{
		Version: recordVersion, ID: l.ID, AllocID: l.AllocID, Namespace: l.Namespace, Name: ContainerName(l.Run),
		Network: l.Network, ReachesHost: new(l.ReachesHost),
	}
}

// ContainerName returns TASK-ALLOCID.
func ContainerName(run launch.Run) string { return run.Task + "-" + run.AllocID }

// RunDir is a run's private folder.
func (r *Runtime) RunDir(id string) string { return filepath.Join(r.Dir, "runs", id) }

func (r *Runtime) loadRecords() error {
	entries, err := os.ReadDir(r.RunDir(""))
	for _, entry := range entries {
		path := filepath.Join(r.RunDir(entry.Name()), "run.json")
		data, _ := os.ReadFile(path)
		var rec Record
		torn := json.Unmarshal(data, &rec) != nil
		if rec.Version > recordVersion {
			return fmt.Errorf("%s has format %d, and this Caravan knows only %d: run the newer version", path, rec.Version, recordVersion)
		}
		if torn { // nothing of it runs, and its folder is all there is to remove
			rec = Record{ID: entry.Name(), AllocID: fmt.Sprintf("%.36s", entry.Name())}
		}
		r.runs[rec.ID] = &rec
		if rec.Image != nil {
			r.Images.Hold(rec.ID, rec.Image)
		}
	}
	return err
}

// Save records a run, before it is started.
func (r *Runtime) Save(rec *Record) error {
	data, err := json.Marshal(rec)
	if err == nil {
		err = os.MkdirAll(r.RunDir(rec.ID), 0o700)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(r.RunDir(rec.ID), "run.json"), data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("record the container: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runs[rec.ID] = rec
	return nil
}

func (r *Runtime) record(id string) *Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs[id]
}

// Records lists the runs that have not been destroyed.
func (r *Runtime) Records() []*Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.runs))
}

// AnnounceStart wakes those who wait for a container.
func (r *Runtime) AnnounceStart() {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.started)
	r.started = make(chan struct{})
}

// AwaitContainer returns the running container of that name in the launch's namespace, and its PID.
func (r *Runtime) AwaitContainer(ctx context.Context, l *launch.Launch, name string, events driver.Events) (*Record, int, error) {
	if name == ContainerName(l.Run) {
		return nil, 0, driver.Permanent(fmt.Errorf("container:%s names the task itself", name))
	}
	notice := time.After(time.Second)
	for {
		r.mu.Lock()
		started := r.started
		r.mu.Unlock()
		for _, rec := range r.Records() {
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
			keep = EngineName(rec.Name)
		}
		if err := r.Engine.Remove(ctx, id, keep); err != nil {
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
	if err := os.RemoveAll(r.RunDir(id)); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if rec := r.runs[id]; rec != nil && rec.Image != nil {
		r.Images.Hold(rec.Name, rec.Image)
		r.betweenRuns[rec.Name] = rec.AllocID
	}
	r.Images.Release(id)
	if r.Engine != nil {
		r.Engine.Release(id)
	}
	delete(r.runs, id)
	return nil
}

// HealthCheck implements driver.Checked.
func (h *handle) HealthCheck() check.OfImage { return h.record.Health }

// HealthCheck implements driver.Checked.
func (h *engineHandle) HealthCheck() check.OfImage { return h.record.Health }
