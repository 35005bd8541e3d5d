//go:build linux

package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"caravan/internal/node/driver"
	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/container/inside"
)

// Exec runs a command in the running container whose first process is pid, with
// the user, environment and limits of c's spec, which it changes.
func (r *Runtime) Exec(ctx context.Context, c *Container, pid int, cmd driver.Command) (int, error) {
	if len(cmd.Args) == 0 {
		return 0, errors.New("no command was given")
	}
	c.Spec.Process.Args, c.Spec.Process.Terminal = cmd.Args, cmd.TTY
	if c.Delegate != "" {
		return c.execDelegated(ctx, cmd)
	}
	return r.join(ctx, c, &inside.Order{Join: pid, FirstID: c.FirstID}, cmd, func(int) {})
}

// ExecBeside is Exec in a root of c's own, which shows the container's under inside.TargetDir.
// Started is told the PID of the first process that has that root.
func (r *Runtime) ExecBeside(ctx context.Context, c *Container, pid int, cmd driver.Command, started func(pid int)) (int, error) {
	c.Spec.Process.Args, c.Spec.Process.Terminal = cmd.Args, cmd.TTY
	return r.join(ctx, c, &inside.Order{Join: pid, FirstID: c.FirstID, Overlay: c.Overlay}, cmd, started)
}

func (r *Runtime) join(ctx context.Context, c *Container, order *inside.Order, cmd driver.Command, started func(pid int)) (int, error) {
	pid := order.Join
	h, err := r.handOver(order, c.Spec)
	if err != nil {
		return 0, err
	}
	defer h.close()
	proc := h.command()
	if order.Overlay != nil {
		proc.SysProcAttr.Cloneflags = unix.CLONE_NEWNS
	}
	cmd.OpenTerminal = func() (*os.File, *os.File, error) { return openTerminal(pid) }
	cmd.Lineage.Helpers = 2 // the init, and its reaper
	if c.FirstID != 0 {
		cmd.Lineage.Helpers++ // and the init within the user namespace
	}
	return driver.RunAttached(ctx, proc, cmd, func() error {
		proc.SysProcAttr.Setctty = false // the command takes the terminal, and not the init
		if err := startIn(c.Group, proc); err != nil {
			return err
		}
		started(proc.Process.Pid)
		err := h.await(ctx)
		if err != nil {
			cmd.Lineage.Kill(proc.Process.Pid)
			_ = proc.Wait()
		}
		return err
	})
}

// command returns an init that is the agent's own child.
func (h *handover) command() *exec.Cmd {
	return &exec.Cmd{
		Path: initPath, Args: []string{inside.Role}, Env: initEnv(), Dir: "/", ExtraFiles: h.files(),
		SysProcAttr: &syscall.SysProcAttr{},
	}
}

func startIn(group cgroup.Group, proc *exec.Cmd) error {
	if dir := group.Unified(); dir != "" {
		folder, err := os.Open(dir)
		if err != nil {
			return fmt.Errorf("the task is no longer running: %w", err)
		}
		defer folder.Close()
		proc.SysProcAttr.UseCgroupFD, proc.SysProcAttr.CgroupFD = true, int(folder.Fd())
	}
	return cgroup.StartIn(group.Legacy(), proc.Start)
}

// openTerminal opens a terminal of the container's own, so that it has a name there.
func openTerminal(pid int) (master, slave *os.File, err error) {
	root, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(root)
	place, err := unix.Openat2(root, "dev/pts/ptmx",
		&unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(place)
	// The task controls that path, so look before opening it.
	var system unix.Statfs_t
	if err := unix.Fstatfs(place, &system); err != nil || system.Type != unix.DEVPTS_SUPER_MAGIC {
		return nil, nil, errors.New("the task's /dev/pts is not a devpts file system")
	}
	master, err = os.OpenFile("/proc/self/fd/"+strconv.Itoa(place), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	if err := unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		master.Close()
		return nil, nil, err
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, master.Fd(), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		master.Close()
		return nil, nil, errno
	}
	return master, os.NewFile(peer, "terminal"), nil
}
