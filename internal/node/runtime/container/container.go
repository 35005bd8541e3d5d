//go:build linux

// Package container runs an OCI runtime spec: by itself, or through runc or its like.
//
// A container is a process of the keeper and a cgroup, and nothing more. Its
// mounts exist only in its own namespace, so they end with it.
package container

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/opencontainers/runc/libcontainer/exeseal"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/container/inside"
	"caravan/internal/node/runtime/keeper"
)

// Container is one container to run.
type Container struct {
	ID string
	// Spec's root and the sources of its bind mounts must hold no links.
	Spec    *specs.Spec
	Overlay *inside.Overlay // mounted on the spec's root, if set
	Group   cgroup.Group
	Limits  cgroup.Limits // but for devices, which the spec lists
	Logs    keeper.Logs
	// Init keeps a first process that passes on signals and reaps orphans.
	Init      bool
	OpenStdin bool
	NoPivot   bool
	// MapsUsers asks for a user namespace, and FirstID is the host's ID of its root.
	MapsUsers bool
	FirstID   int
	// Delegate is the path of another OCI runtime, and StateDir a folder for its records.
	Delegate, StateDir string
}

// Runtime starts containers. Its methods may be called concurrently.
type Runtime struct {
	keeper  *keeper.Client
	binary  func() (*os.File, error)
	filters sync.Map // compiled seccomp profiles, by their hash

	fixedGroups bool
}

// New returns a runtime. scratch is an existing folder.
func New(k *keeper.Client, scratch string) *Runtime {
	setgroups, _ := os.ReadFile("/proc/self/setgroups")
	// The init runs from a copy that nobody can write, since a task can reach it through /proc.
	binary := sync.OnceValues(func() (*os.File, error) { return exeseal.CloneSelfExe(scratch) })
	return &Runtime{keeper: k, binary: binary, fixedGroups: string(setgroups) == "deny\n"}
}

// initPath is the first of the init's files.
const initPath = "/proc/self/fd/3"

func initEnv() []string { return []string{"GOMAXPROCS=1"} }

// Start returns once the container's own program runs, or with the reason why it cannot.
func (r *Runtime) Start(ctx context.Context, c *Container) (*keeper.Process, error) {
	order := &inside.Order{Overlay: c.Overlay, Reap: c.Init, NoPivot: c.NoPivot, FirstID: c.FirstID}
	run := keeper.Spec{
		ID: c.ID, Path: initPath, Args: []string{inside.Role}, Env: initEnv(), Dir: "/",
		Terminal: c.Spec.Process.Terminal, OpenStdin: c.OpenStdin, Logs: c.Logs,
	}
	prepare := prepareBuiltIn
	if c.Delegate != "" {
		prepare = prepareDelegated
	}
	if err := prepare(c, order, &run); err != nil {
		return nil, err
	}
	h, err := r.handOver(order, c.Spec)
	if err != nil {
		return nil, err
	}
	defer h.close()
	run.Files = h.files()
	process, err := r.keeper.Start(run)
	if errors.Is(err, unix.EPERM) {
		return nil, fmt.Errorf("make the container's namespaces (the agent needs CAP_SYS_ADMIN): %w", err)
	} else if err != nil {
		return nil, err
	}
	if err := h.await(ctx); err != nil {
		return nil, errors.Join(err, r.keeper.Forget(c.ID))
	}
	return process, nil
}

func prepareBuiltIn(c *Container, order *inside.Order, run *keeper.Spec) error {
	limits := c.Limits
	limits.Devices, limits.Contained = allowedDevices(c.Spec), true
	if err := c.Group.Create(limits); err != nil {
		return err
	}
	run.Cgroup, run.LegacyCgroups = c.Group.Unified(), c.Group.Legacy()
	order.LegacyCgroups = map[string]string{}
	for _, dir := range run.LegacyCgroups {
		order.LegacyCgroups[filepath.Base(strings.TrimSuffix(dir, c.Group.Path()))] = dir
	}
	flags := map[specs.LinuxNamespaceType]uintptr{
		specs.MountNamespace: unix.CLONE_NEWNS, specs.PIDNamespace: unix.CLONE_NEWPID, specs.IPCNamespace: unix.CLONE_NEWIPC,
		specs.UTSNamespace: unix.CLONE_NEWUTS, specs.NetworkNamespace: unix.CLONE_NEWNET,
	}
	for _, ns := range c.Spec.Linux.Namespaces {
		if ns.Path == "" {
			run.CloneFlags |= flags[ns.Type]
		} else if ns.Type == specs.NetworkNamespace {
			run.NetNS = ns.Path
		}
	}
	if run.CloneFlags&unix.CLONE_NEWNS == 0 {
		return errors.New("a container needs a mount namespace of its own")
	}
	return prepareHooks(c, order)
}

// prepareHooks writes the bundle in which a hook looks for the container's root.
func prepareHooks(c *Container, order *inside.Order) error {
	if c.Spec.Hooks == nil {
		return nil
	}
	order.Hooks = c.Spec.Hooks.CreateContainer
	state, badState := json.Marshal(specs.State{Version: c.Spec.Version, ID: c.ID, Status: specs.StateCreating, Pid: 1, Bundle: c.StateDir})
	bundle, badBundle := json.Marshal(specs.Spec{Version: c.Spec.Version, Root: c.Spec.Root})
	order.State = state
	return errors.Join(badState, badBundle, os.MkdirAll(c.StateDir, 0o700), os.WriteFile(filepath.Join(c.StateDir, "config.json"), bundle, 0o600))
}

// handover carries an order to an init, and its failure back.
type handover struct {
	binary, order, theirs, report *os.File
}

func (r *Runtime) handOver(order *inside.Order, spec *specs.Spec) (*handover, error) {
	binary, err := r.binary()
	if err != nil {
		return nil, fmt.Errorf("make a sealed copy of the caravan binary: %w", err)
	}
	order.FixedGroups = r.fixedGroups
	linux := spec.Linux
	order.Spec = inside.Spec{
		Root: *cmp.Or(spec.Root, &specs.Root{}), Hostname: spec.Hostname, Process: spec.Process, Mounts: spec.Mounts,
		Namespaces: linux.Namespaces, Sysctl: linux.Sysctl, Devices: linux.Devices, MaskedPaths: linux.MaskedPaths,
		ReadonlyPaths: linux.ReadonlyPaths,
	}
	if order.Delegate != nil {
		whole := *spec
		whole.Root = &specs.Root{Path: filepath.Join(spec.Root.Path, inside.DelegatedRoot), Readonly: spec.Root.Readonly}
		order.Bundle, err = json.Marshal(whole)
	} else if linux.Seccomp != nil {
		order.Filter, err = r.filter(linux.Seccomp)
	}
	if err != nil {
		return nil, err
	}
	h := &handover{binary: binary}
	h.order, err = inMemory(order)
	if err != nil {
		return nil, err
	}
	h.report, h.theirs, err = os.Pipe()
	if err != nil {
		h.order.Close()
		return nil, err
	}
	return h, nil
}

// inMemory returns a file that holds a value as JSON, and never touches the disk.
func inMemory(value any) (*os.File, error) {
	fd, err := unix.MemfdCreate("order", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "order")
	if err := json.NewEncoder(file).Encode(value); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (r *Runtime) filter(profile *specs.LinuxSeccomp) ([]byte, error) {
	text, err := json.Marshal(profile)
	if err != nil {
		return nil, err
	}
	compile, _ := r.filters.LoadOrStore(sha256.Sum256(text),
		sync.OnceValues(func() ([]byte, error) { return compileFilter(profile, runtime.GOARCH) }))
	return compile.(func() ([]byte, error))()
}

func (h *handover) files() []*os.File { return []*os.File{h.binary, h.order, h.theirs} }

// await returns when the started init has become the task, or has failed.
func (h *handover) await(ctx context.Context) error {
	h.theirs.Close()
	defer context.AfterFunc(ctx, func() { h.report.Close() })()
	reason, err := io.ReadAll(io.LimitReader(h.report, 16<<10))
	switch {
	case len(reason) > 0:
		return errors.New(string(reason))
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	}
	return err
}

func (h *handover) close() {
	h.order.Close()
	h.theirs.Close()
	h.report.Close()
}
