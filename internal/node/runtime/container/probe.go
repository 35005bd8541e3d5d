//go:build linux

package container

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"

	"caravan/internal/node/runtime/container/inside"
	"caravan/internal/node/runtime/keeper"
)

// Probe takes a container through every step of a start, short of running a program, and removes its cgroup.
func (r *Runtime) Probe(ctx context.Context, c *Container) (err error) {
	defer func() { err = errors.Join(err, c.Group.Remove()) }()
	order := &inside.Order{Overlay: c.Overlay, NoPivot: c.NoPivot, Probe: true}
	var run keeper.Spec
	if err := prepareBuiltIn(c, order, &run); err != nil {
		return err
	}
	h, err := r.handOver(order, c.Spec)
	if err != nil {
		return err
	}
	defer h.close()
	proc := h.command()
	proc.SysProcAttr.Cloneflags = run.CloneFlags
	if err := startIn(c.Group, proc); err != nil {
		return fmt.Errorf("make the container's namespaces (the agent needs CAP_SYS_ADMIN): %w", err)
	}
	return awaitProbe(ctx, h, proc)
}

func awaitProbe(ctx context.Context, h *handover, proc *exec.Cmd) error {
	if err := h.await(ctx); err != nil {
		_ = proc.Process.Signal(syscall.SIGKILL)
		_ = proc.Wait()
		return err
	}
	return proc.Wait()
}
