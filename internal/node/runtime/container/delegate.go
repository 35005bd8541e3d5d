//go:build linux

package container

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"caravan/internal/node/driver"
	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/container/inside"
	"caravan/internal/node/runtime/keeper"
)

// Another runtime wants an empty cgroup, so it and its container each get one below the task's.
const monitorGroup, payloadGroup = "monitor", "container"

func prepareDelegated(c *Container, order *inside.Order, run *keeper.Spec) error {
	if c.Overlay == nil || c.Init {
		return errors.New("init = true works only on the built-in runtime; remove it, or the runtime setting")
	}
	if err := c.Group.Create(c.Limits); err != nil {
		return err
	}
	if dir := c.Group.Unified(); dir != "" {
		run.Cgroup = filepath.Join(dir, monitorGroup)
		if err := os.MkdirAll(run.Cgroup, 0o755); err != nil {
			return err
		}
	}
	showLimits(c.Spec.Linux.Resources, c.Limits)
	c.Spec.Linux.CgroupsPath = filepath.Join(c.Group.Path(), payloadGroup)
	order.Delegate = append(c.delegateCommand("run"), c.delegateName())
	run.CloneFlags = unix.CLONE_NEWNS
	return nil
}

// showLimits repeats the task's limits on the container's own cgroup, which is the only one that it sees.
func showLimits(resources *specs.LinuxResources, l cgroup.Limits) {
	if l.MemoryBytes > 0 {
		resources.Memory = &specs.LinuxMemory{Limit: &l.MemoryBytes}
	}
	if l.CPUQuota > 0 {
		resources.CPU = &specs.LinuxCPU{Quota: &l.CPUQuota, Period: new(uint64(l.Period()))}
	}
}

func (c *Container) delegateCommand(verb string) []string {
	return []string{c.Delegate, "--root", c.StateDir, verb}
}

// delegateName is short, since some runtimes put it in the name of a socket.
func (c *Container) delegateName() string {
	sum := sha256.Sum256([]byte(c.ID))
	return hex.EncodeToString(sum[:8])
}

// SignalDelegated has the other runtime pass a signal on, since not every one forwards those that it gets.
func (c *Container) SignalDelegated(sig syscall.Signal) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	args := append(c.delegateCommand("kill"), c.delegateName(), strconv.Itoa(int(sig)))
	return exec.CommandContext(ctx, args[0], args[1:]...).Run()
}

func (c *Container) execDelegated(ctx context.Context, cmd driver.Command) (int, error) {
	process, err := inMemory(c.Spec.Process)
	if err != nil {
		return 0, err
	}
	defer process.Close()
	args := append(c.delegateCommand("exec"), "--process", "/proc/self/fd/3", c.delegateName())
	proc := exec.Command(args[0], args[1:]...)
	proc.ExtraFiles = []*os.File{process}
	cmd.Lineage = driver.Lineage{Helpers: 1, LeavesFirst: true}
	return driver.RunAttached(ctx, proc, cmd, nil)
}

// RemoveDelegated removes the cgroups that another runtime made in hierarchies
// that Caravan does not use. The group's processes must be gone.
func RemoveDelegated(group cgroup.Group) {
	hierarchies, _ := filepath.Glob("/sys/fs/cgroup/*")
	for _, root := range slices.Backward(hierarchies) {
		_ = unix.Rmdir(filepath.Join(root, group.Path(), payloadGroup))
		_ = unix.Rmdir(filepath.Join(root, group.Path()))
	}
}
