//go:build linux

package alloc

import (
	"context"
	"fmt"
	"net"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/spec/driverspec"
)

// runFor is runOf for a command, whose user the launch then has.
func (r *Runner) runFor(ctx context.Context, name string, cmd driver.Command) (driver.Handle, *launch.Launch, error) {
	handle, l, err := r.runOf(ctx, name)
	if err != nil || cmd.User == "" {
		return handle, l, err
	}
	if _, obeys := handle.(driver.Host); !obeys {
		return nil, nil, fault.Invalid("the %s driver runs a command only as the task's own user", l.Driver)
	}
	l.User = cmd.User
	return handle, l, r.checkUser(l)
}

// InFiles calls do on a thread that sees a task's files as a command would.
func (r *Runner) InFiles(ctx context.Context, name string, cmd driver.Command, do func() error) error {
	handle, l, err := r.runFor(ctx, name, cmd)
	if err != nil {
		return err
	}
	host, hasFiles := handle.(driver.Host)
	if !hasFiles {
		return fault.Invalid("the %s driver cannot show the files of task %q", l.Driver, l.Task)
	}
	return host.InFiles(ctx, l, cmd, do)
}

// Debug runs a command of another image beside a task.
func (r *Runner) Debug(ctx context.Context, name, image string, cmd driver.Command) (int, error) {
	handle, l, err := r.runFor(ctx, name, cmd)
	if err != nil {
		return 0, err
	}
	if _, obeys := handle.(driver.Host); !obeys || l.Isolation == driverspec.Unisolated {
		return 0, fault.Invalid("task %q is in no container that an image could be put beside: use alloc exec", l.Task)
	}
	// It is judged as a task with that image and nothing else. The task's own login is not for a registry of the caller's choice.
	wanted := *l
	wanted.ID, wanted.Config, wanted.Mounts, wanted.User = l.ID+".visit-"+model.NewID(), map[string]any{"image": image}, nil, ""
	wanted.Driver, wanted.Isolation, wanted.HostAccess = r.imageDriver(l), driverspec.Image, false
	lender, lends := r.node.Host.Drivers()[wanted.Driver].(driver.Lender)
	if !lends {
		return 0, fault.Invalid("this node has no driver that runs images")
	}
	cmd.Root, err = lender.Lend(ctx, &wanted, func(message string, _ map[string]string) {
		if cmd.TTY {
			_, _ = fmt.Fprint(cmd.Stderr, message, "\r\n")
		}
	})
	if err != nil {
		return 0, err
	}
	defer cmd.Root.Release()
	code, err := handle.Exec(ctx, l, cmd)
	return code, redacted(err, l.Supplied)
}

// imageDriver returns the task's driver if that runs images, and else the first of the node's that does.
func (r *Runner) imageDriver(l *launch.Launch) string {
	i := slices.IndexFunc(r.node.Drivers, func(d driverspec.Descriptor) bool {
		return d.Isolation == driverspec.Image && r.node.Host.Drivers()[d.Name] != nil
	})
	if l.Isolation == driverspec.Image || i < 0 {
		return l.Driver
	}
	return r.node.Drivers[i].Name
}

// portDialer is a Network that reaches an allocation's ports for an operator.
type portDialer interface {
	DialPort(ctx context.Context, in launch.Input, port string) (net.Conn, error)
}

// DialPort connects to a port, given by its number or its label. A task's name matters where each has a network of its own.
func (r *Runner) DialPort(ctx context.Context, name, port string) (net.Conn, error) {
	if err := r.settled(ctx, name); err != nil {
		return nil, err
	}
	tasks, err := r.choose(name)
	var in launch.Input
	if err == nil && len(tasks) > 0 {
		in = r.baseInput(tasks[0])
	}
	running := slices.ContainsFunc(tasks, func(t *task) bool { return t.handle != nil })
	r.mu.Unlock()
	dialer, dials := r.node.Host.Network().(portDialer)
	switch {
	case err != nil:
		return nil, err
	case !running || !dials:
		return nil, fault.NotFound("no task of allocation %s is running", model.ShortID(r.id))
	case name == "":
		in.Task = nil
	}
	return dialer.DialPort(ctx, in, port)
}
