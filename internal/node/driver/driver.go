// Package driver says what the allocation loop needs from whatever runs a task.
//
// A driver only runs a finished launch. Folders, networks, restarts and the
// order of stopping belong to the allocation.
package driver

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"caravan/internal/node/check"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/keeper"
)

// Driver runs tasks of one kind. Its methods are called concurrently.
type Driver interface {
	// Fingerprint says whether the driver can work here. It is called at start,
	// where it must be quick (see InHaste), again just after, and then about twice a minute.
	Fingerprint(ctx context.Context) Fingerprint
	// Start fetches what the task needs and starts it. Cancelling ctx gives up a
	// start in progress, and does nothing to a task that has started. A failure is
	// tried again by the restart policy, unless it is wrapped by Permanent.
	Start(ctx context.Context, l *launch.Launch, events Events) (Handle, error)
	// Recover finds a run that an earlier agent started, running or ended.
	// It returns ErrNotFound if the run was never started.
	Recover(ctx context.Context, run launch.Run) (Handle, error)
	// Destroy removes all that a run left, once its end is recorded or its start
	// has failed. It may be called twice, and for a run that never started.
	Destroy(ctx context.Context, run launch.Run) error
}

type hasteKey struct{}

// Hasten marks the context of the fingerprints that the agent's start waits for.
func Hasten(ctx context.Context) context.Context { return context.WithValue(ctx, hasteKey{}, true) }

// InHaste reports whether a slow check is to be left to the next fingerprint.
func InHaste(ctx context.Context) bool { return ctx.Value(hasteKey{}) != nil }

// Puller is a Driver whose tasks have images.
type Puller interface {
	// Pull brings a task's image to the node, and starts nothing. The launch has no network or volumes attached.
	Pull(ctx context.Context, l *launch.Launch, events Events) error
}

// Pull has a driver pull a task's image, if it is a Puller.
func Pull(ctx context.Context, d Driver, l *launch.Launch, events Events) error {
	if puller, ok := d.(Puller); ok {
		return puller.Pull(ctx, l, events)
	}
	return nil
}

// Handle is one run of a task.
type Handle interface {
	// PID is the main process as the host sees it, or 0.
	PID() int
	StartedAt() time.Time
	// Done is closed once the task has ended and its output is stored.
	Done() <-chan struct{}
	// Result is valid once Done is closed.
	Result() Result
	// StopSignal is sent to stop a task whose job names no kill_signal.
	StopSignal() syscall.Signal
	// Signal signals the main process.
	Signal(sig syscall.Signal) error
	// Kill ends every process of the task. Done follows.
	Kill() error
	// Exec runs a command where the task runs, and returns its exit code once all
	// its output is written. l is the task's launch as it would be now. Cancelling
	// ctx kills the command.
	Exec(ctx context.Context, l *launch.Launch, cmd Command) (int, error)
	// Usage reads the task's counters.
	Usage() (Usage, error)
}

// Checked is a Handle whose task has an image.
type Checked interface {
	// HealthCheck returns the image's own, which may be empty.
	HealthCheck() check.OfImage
}

// Fingerprint is a driver's state on this node.
type Fingerprint struct {
	Detected    bool
	Healthy     bool
	Description string // when not healthy, the cause and the cure
	// Attributes have their full names, as "driver.docker.version". The node adds "driver.NAME".
	Attributes map[string]string
}

// Events adds a task event of the type "Driver". details may be nil.
type Events func(message string, details map[string]string)

// Result is how a run ended.
type Result struct {
	keeper.Exit
	// OOMKilled says that it failed, and that one of its processes had at some time been killed for want of memory.
	OOMKilled bool
}

// DiedOfMemory reports whether that kill is what ended it. A shell passes one on as the code 137.
func (r Result) DiedOfMemory() bool {
	return r.OOMKilled && (r.Signal == int(syscall.SIGKILL) || r.Code == 128+int(syscall.SIGKILL))
}

// Command is a command to run beside a task.
type Command struct {
	Args []string
	// TTY asks for a terminal, whose output all goes to Stdout.
	TTY            bool
	Stdin          io.Reader // nil is empty
	Stdout, Stderr io.Writer
	Resize         <-chan TerminalSize // may be nil
	// Confined says that the caller lacks host-access, and so may not enter a task that has used it.
	Confined bool
	// Visit, which only a Host is given, says how it differs from the task's own processes.
	Visit
	// Lineage is set by a driver that starts the command through other processes.
	Lineage Lineage
	// OpenTerminal is set by a driver whose tasks have terminals of their own.
	OpenTerminal func() (master, slave *os.File, err error)
}

// Lineage says how a command's processes are collected once they are killed.
type Lineage struct {
	// Helpers counts the generations above the command, which are left to end by themselves.
	Helpers int
	// LeavesFirst is for a container with no reaper of ours. Each process is then
	// collected by its own parent, and none becomes a zombie.
	LeavesFirst bool
}

// TerminalSize is in characters.
type TerminalSize struct{ Height, Width uint16 }

// Usage holds a task's counters. Times count from its start, and sizes are bytes.
type Usage struct {
	User, System     time.Duration
	ThrottledPeriods uint64
	ThrottledTime    time.Duration

	RSS, Cache, Swap uint64
	Memory           uint64 // all that is charged to the task
	MaxMemory        uint64
}

// ErrNotFound is Recover's answer for a run that was never started.
var ErrNotFound = errors.New("no such run")

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks a failure to start that trying again cannot cure.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// IsPermanent reports whether err was marked by Permanent.
func IsPermanent(err error) bool { return errors.As(err, new(permanent)) }
