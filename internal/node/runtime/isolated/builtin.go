//go:build linux

package isolated

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/container/inside"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/node/runtime/security"
)

// Health is the fingerprint of a driver whose containers have that kind of root.
func (r *Runtime) Health(ctx context.Context, kind RootKind, attributes map[string]string) driver.Fingerprint {
	if err := r.Unusable(); err != nil {
		return driver.Fingerprint{Description: err.Error()}
	}
	if err := r.probe(ctx, kind); err != nil {
		return driver.Fingerprint{Detected: true, Description: err.Error(), Attributes: attributes}
	}
	return driver.Fingerprint{Detected: true, Healthy: true, Description: "Healthy", Attributes: attributes}
}

// Recover implements driver.Driver, for a run of either back end.
func (r *Runtime) Recover(ctx context.Context, run launch.Run) (driver.Handle, error) {
	rec, process := r.record(run.ID), r.Keeper.Find(run.ID)
	if rec != nil && rec.OnEngine {
		return r.recoverOnEngine(ctx, rec, run)
	}
	if rec == nil || process == nil || r.Cgroups == nil {
		return nil, driver.ErrNotFound
	}
	r.forward(rec, run)
	return &handle{process, r, rec}, nil
}

// Destroy implements driver.Driver.
func (r *Runtime) Destroy(ctx context.Context, run launch.Run) error { return r.destroy(ctx, run.ID) }

// Begin returns the container of a launch, with Docker's defaults and the task's limits.
func (r *Runtime) Begin(l *launch.Launch) *container.Container {
	return &container.Container{
		ID: l.ID, Spec: container.NewSpec(), Group: r.Cgroups.Group(l.ID), Limits: Limits(l.Resources), Logs: l.Logs,
	}
}

// StartContainer records the container and starts it. Its spec's Env is what lies beneath the launch's.
func (r *Runtime) StartContainer(ctx context.Context, l *launch.Launch, c *container.Container, rec *Record) (_ driver.Handle, err error) {
	if rec.Network.NamespacePath != "" {
		container.SetNamespace(c.Spec, specs.NetworkNamespace, rec.Network.NamespacePath)
	}
	if err := addDevices(l, c); err != nil {
		return nil, err
	}
	switch p := c.Spec.Process; p.ApparmorProfile {
	case security.Unconfined:
		p.ApparmorProfile = ""
	case "", security.DefaultProfile, "docker-default":
		p.ApparmorProfile, err = r.appArmor.Default()
		if err != nil {
			return nil, err
		}
	}
	rec.Process, rec.Delegate, c.StateDir = *c.Spec.Process, c.Delegate, r.stateDir(l.ID)
	rec.Process.Args = nil
	c.Spec.Process.Env = environment(rec.Process.Env, l.Env)
	c.Spec.Linux.Seccomp, err = rec.Seccomp.Profile(c.Spec)
	if err != nil {
		return nil, driver.Permanent(err)
	}
	if err := r.saveWithIDs(c, rec); err != nil {
		return nil, err
	}
	if rec.Forward != nil {
		r.forwarder(rec, l.Run).Mark()
	}
	process, err := r.containers.Start(ctx, c)
	if err != nil {
		return nil, err
	}
	r.AnnounceStart()
	r.forward(rec, l.Run)
	return &handle{process, r, rec}, nil
}

// firstMappedID lies above the users of a machine, and above what /etc/subuid hands out.
const firstMappedID = 1 << 30

// saveWithIDs gives a container that is to have a user namespace a range of IDs that no other has.
func (r *Runtime) saveWithIDs(c *container.Container, rec *Record) error {
	if !c.MapsUsers {
		return r.Save(rec)
	}
	r.choosingIDs.Lock()
	defer r.choosingIDs.Unlock()
	taken := map[int]bool{}
	for _, other := range r.Records() {
		taken[other.FirstID] = true
	}
	c.FirstID = firstMappedID
	for taken[c.FirstID] {
		c.FirstID += inside.MappedIDs
	}
	rec.FirstID = c.FirstID
	return r.Save(rec)
}

func (r *Runtime) stateDir(id string) string { return filepath.Join(r.RunDir(id), "state") }

// environment lays the launch's variables over others. Of two with one name, the later counts.
func environment(beneath []string, launched map[string]string) []string {
	all := map[string]string{}
	for _, entry := range beneath {
		if name, value, ok := strings.Cut(entry, "="); ok {
			all[name] = value
		}
	}
	maps.Copy(all, launched)
	entries := make([]string, 0, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		entries = append(entries, name+"="+all[name])
	}
	return entries
}

// Limits turns a task's resources into those of its cgroup.
func Limits(r launch.Resources) cgroup.Limits {
	l := cgroup.Limits{CPUShares: r.CPU, MemoryBytes: r.MemoryMB << 20, MemoryNode: r.NUMANode, UsualPids: true}
	if r.MemoryMaxMB > r.MemoryMB || r.MemoryMaxMB < 0 {
		l.MemorySoftBytes, l.MemoryBytes = l.MemoryBytes, max(r.MemoryMaxMB, 0)<<20
	}
	cores := make([]string, len(r.Cores))
	for i, core := range r.Cores {
		cores[i] = strconv.Itoa(int(core))
	}
	l.Cores = strings.Join(cores, ",")
	return l
}

// handle is a container of the built-in runtime.
type handle struct {
	*keeper.Process
	runtime *Runtime
	record  *Record
}

func (h *handle) group() cgroup.Group        { return h.runtime.Cgroups.Group(h.record.ID) }
func (h *handle) StopSignal() syscall.Signal { return h.record.StopSignal }

// Group implements driver.Grouped.
func (h *handle) Group() (cgroup.Group, bool) { return h.group(), true }

func (h *handle) Result() driver.Result {
	exit := h.Exit()
	return driver.Result{Exit: exit, OOMKilled: exit.Code != 0 && h.group().OOMKills() > 0}
}

func (h *handle) Signal(sig syscall.Signal) error {
	c := &container.Container{ID: h.record.ID, Delegate: h.record.Delegate, StateDir: h.runtime.stateDir(h.record.ID)}
	switch {
	case c.Delegate == "":
	case sig == syscall.SIGKILL:
		return h.Kill()
	case c.SignalDelegated(sig) == nil: // it fails while the runtime has yet to make the container
		return nil
	}
	return h.Process.Signal(sig)
}

func (h *handle) Kill() error {
	if h.record.Delegate != "" {
		if err := h.group().Kill(); err != nil {
			return err
		}
	}
	return h.Process.Kill()
}

func (h *handle) Exec(ctx context.Context, l *launch.Launch, cmd driver.Command) (_ int, err error) {
	select {
	case <-h.Done():
		return 0, errors.New("the task is not running") // its PID may be a stranger's by now
	default:
	}
	if err := h.runtime.mayEnter(h.record, l, cmd); err != nil {
		return 0, err
	}
	if cmd.Root == nil {
		cmd.Args = ownCommand(h.record, l, cmd.Args)
	}
	process, err := h.processFor(l, cmd)
	if err != nil {
		return 0, err
	}
	beneath := process.Env
	if cmd.TTY {
		beneath = append([]string{"TERM=xterm"}, beneath...)
	}
	process.Env = environment(beneath, l.Env)
	if cmd.Root != nil {
		process.Env = environment(process.Env, map[string]string{"PATH": cmd.Root.Path})
	}
	spec := &specs.Spec{Process: &process, Linux: &specs.Linux{}}
	spec.Linux.Seccomp, err = h.record.Seccomp.Profile(spec)
	if err != nil {
		return 0, err
	}
	c := &container.Container{
		ID: h.record.ID, Spec: spec, Group: h.group(), Delegate: h.record.Delegate, StateDir: h.runtime.stateDir(h.record.ID),
		FirstID: h.record.FirstID,
	}
	if cmd.Root != nil {
		return h.execBeside(ctx, c, cmd)
	}
	return h.runtime.containers.Exec(ctx, c, h.PID(), cmd)
}

func (h *handle) Usage() (driver.Usage, error) {
	s, err := h.group().Stats()
	return driver.Usage{
		User: s.CPUUser, System: s.CPUSystem, ThrottledPeriods: s.ThrottledPeriods, ThrottledTime: s.ThrottledTime,
		RSS: s.RSS, Cache: s.Cache, Swap: s.Swap, Memory: s.Usage, MaxMemory: s.MaxUsage,
	}, err
}

// mayEnter refuses a command in a run that reaches the host, unless both its caller and the job's present version may.
func (r *Runtime) mayEnter(rec *Record, l *launch.Launch, cmd driver.Command) error {
	if l.HostAccess && !cmd.Confined {
		return nil
	}
	reaches := rec.ReachesHost != nil && *rec.ReachesHost
	if rec.ReachesHost == nil { // format 1 started it
		confined := *l
		confined.HostAccess = false
		_, err := r.Judge(&confined)
		reaches = err != nil
	}
	if reaches {
		return fmt.Errorf("permission denied: the task reaches the node itself, "+
			"so a command in it needs the capability host-access in namespace %q, "+
			"both of its caller and of the job's submitter", l.Namespace)
	}
	return nil
}
