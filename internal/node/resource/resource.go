// Package resource gives one shape to all that an allocation holds on a node. Each kind has a package below this one.
package resource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/launch"
)

// Kind is one kind of thing that allocations hold on a node. Its methods are called concurrently.
//
// Each looks at what exists and does only what is missing. The agent may die
// between any two lines, and the next one calls the same methods again.
type Kind interface {
	// Name is the word for it in messages, such as "network".
	Name() string
	// Acquire makes an allocation's share, or finds it again and repairs it. It is called before the first task, before
	// each later start, when a running allocation is adopted, and after an update in place. in.Task is nil.
	// An error fails the tasks that have yet to start, unless NotYet marks it.
	Acquire(ctx context.Context, in launch.Input, into *Holding) error
	// Attach adds to a task's launch what that task gets of it.
	Attach(ctx context.Context, in launch.Input, l *launch.Launch) error
	// Holders finds, on the machine, the allocations that hold some of it.
	Holders() []string
	// Release gives back an allocation's share, if it has one. It is tried until it succeeds,
	// and the allocation is not finished before.
	Release(ctx context.Context, allocID string) error
}

// Holding is what an allocation has learned by acquiring its resources.
type Holding struct {
	// Network is nil on the host's.
	Network *model.AllocNetworkStatus
}

// List is kinds in the order in which they are acquired. They are released in the opposite one.
type List []Kind

// Failure is an error of one kind.
type Failure struct {
	Kind string
	error
}

func (f *Failure) Unwrap() error { return f.error }

// Acquire stops at the first kind that fails, with a *Failure. Each gets its input afresh, since one may wait for long.
func (l List) Acquire(ctx context.Context, input func() launch.Input) (Holding, error) {
	var holding Holding
	for _, kind := range l {
		err := kind.Acquire(ctx, input(), &holding)
		for pause := 10 * time.Millisecond; errors.Is(err, errSoon) && pause < time.Second && ctx.Err() == nil; pause += pause / 4 {
			time.Sleep(pause)
			err = kind.Acquire(ctx, input(), &holding)
		}
		if err != nil {
			return Holding{}, &Failure{kind.Name(), err}
		}
	}
	return holding, nil
}

// Attach finishes a launch.
func (l List) Attach(ctx context.Context, in launch.Input, to *launch.Launch) error {
	for _, kind := range l {
		if err := kind.Attach(ctx, in, to); err != nil {
			return err
		}
	}
	return nil
}

// Announcer is a Kind that tells a task of what it has by variables, which the commands beside the task need too.
type Announcer interface {
	Announce(in launch.Input, to *launch.Launch)
}

// Announce adds those variables, and changes nothing on the node.
func (l List) Announce(in launch.Input, to *launch.Launch) {
	for _, kind := range l {
		if announcer, ok := kind.(Announcer); ok {
			announcer.Announce(in, to)
		}
	}
}

// Release tries every kind, so that one that is stuck does not keep the others.
func (l List) Release(ctx context.Context, allocID string) error {
	var failures []error
	for _, kind := range slices.Backward(l) {
		failures = append(failures, kind.Release(ctx, allocID))
	}
	return errors.Join(failures...)
}

// Sweep releases what is held by allocations that are not live.
func (l List) Sweep(ctx context.Context, live func(allocID string) bool) error {
	var failures []error
	for _, kind := range slices.Backward(l) {
		for _, id := range kind.Holders() {
			if live(id) {
				continue
			}
			if err := kind.Release(ctx, id); err != nil {
				failures = append(failures, fmt.Errorf("the %s of allocation %s: %w", kind.Name(), model.ShortID(id), err))
			}
		}
	}
	return errors.Join(failures...)
}

// These mark an error for errors.Is, and are never shown.
var (
	ErrNotYet  = errors.New("the resource is not there yet")
	ErrInvalid = errors.New("the job asks for what cannot be given")
	errSoon    = errors.New("the resource is on its way")
)

type marked struct {
	error
	mark error
}

func (m marked) Unwrap() []error { return []error{m.error, m.mark} }

// NotYet marks a failure to acquire that time may cure. The allocation waits, says why, and tries again.
func NotYet(err error) error { return marked{err, ErrNotYet} }

// Invalid marks a failure to attach that is the job's fault. The task is not tried again.
func Invalid(err error) error { return marked{err, ErrInvalid} }

// Companion is a Kind that works beside some tasks for as long as they run.
type Companion interface {
	Accompanies(*model.Task) bool
	// Accompany returns once ctx ends. If it fails before, the task is stopped and its restart policy applies.
	Accompany(ctx context.Context, in launch.Input, tell func(message string)) error
}

// Soon is NotYet for what is on its way. The allocation says nothing of it for the first seconds.
func Soon(err error) error { return marked{NotYet(err), errSoon} }
