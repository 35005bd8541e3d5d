// Package writer is the leader's one writer.
//
// It runs queued requests in order in one transaction, lets the reactors add
// what follows from them, and proposes the changed rows as one log entry. No
// request is answered before the state that it saw is in the log.
package writer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"caravan/internal/server/store"
)

// Bounds on one entry. A batch ends at the first request that passes one.
const (
	maxRequests = 512
	maxChanges  = 4096
	// Requests get maxBuild. While no client waits, reports get as long as the reactors last took.
	maxBuild = 25 * time.Millisecond
	// One entry is built while the one before is synced.
	maxInFlight = 2
	// stuckAfter is far more than a new leader of the largest cluster takes for its first entry.
	stuckAfter = 30 * time.Second
)

var (
	// ErrNotLeader says that a request had no effect, and may be sent to the leader.
	ErrNotLeader = errors.New("this server is not the leader")
	// ErrUnsure says that a request may or may not have had its effect.
	ErrUnsure = errors.New("the leader changed while the write was in progress, so it may or may not have been applied")
)

// Log is the replicated log.
type Log interface {
	// Propose appends a commit. Wait returns nil once it is applied here.
	Propose(commit *store.Commit) (wait func() error)
	// Confirm returns nil if this server led at some moment after the call.
	Confirm(ctx context.Context) error
}

// Reactor adds to a transaction what follows from its changes and from the
// time. It returns when it next wants to run, or the zero time.
type Reactor interface {
	React(tx *store.Txn) (wake time.Time)
}

// ReactorFunc is a Reactor that keeps nothing in memory.
type ReactorFunc func(tx *store.Txn) time.Time

// React calls f.
func (f ReactorFunc) React(tx *store.Txn) time.Time { return f(tx) }

// NewReactor builds a reactor from a state that it has seen nothing of.
type NewReactor func(state *store.State) Reactor

type request struct {
	ctx    context.Context
	change func(*store.Txn) error
	index  uint64
	err    error
	done   chan struct{}
}

type batch struct {
	requests []*request
	wait     func() error
}

// Writer serves one term of leadership.
type Writer struct {
	// Clock gives transactions their time. It may be replaced before Run.
	Clock func() time.Time

	log      Log
	logger   *slog.Logger
	builders []NewReactor
	reactors []Reactor
	reacted  time.Duration
	tip      atomic.Pointer[store.State]
	// Reports have a queue of their own, so that thousands of nodes get half the turns and not all.
	queue, reports chan *request
	stopped        chan struct{}
	// clients counts the calls of Write in progress.
	clients atomic.Int32
	// building is when the entry in progress was begun, and panicked what a reactor last failed with.
	building atomic.Pointer[time.Time]
	panicked atomic.Pointer[error]
}

// New returns a writer that builds on a state which holds the whole log.
func New(base *store.State, log Log, logger *slog.Logger, reactors ...NewReactor) *Writer {
	w := &Writer{
		Clock: time.Now, log: log, logger: logger, builders: reactors, reactors: make([]Reactor, len(reactors)),
		queue: make(chan *request), reports: make(chan *request), stopped: make(chan struct{}),
	}
	w.tip.Store(base)
	return w
}

// Proposed returns the index of the latest request that was given to the log.
func (w *Writer) Proposed() uint64 { return w.tip.Load().Index() }

// Trouble says why the reactors do not run, if that is so.
func (w *Writer) Trouble() error {
	if began := w.building.Load(); began != nil && time.Since(*began) > stuckAfter {
		return fmt.Errorf("one write has taken %s so far", time.Since(*began).Round(time.Second))
	}
	if failure := w.panicked.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Write runs change, and returns an index of a state that holds its effect.
func (w *Writer) Write(ctx context.Context, change func(*store.Txn) error) (uint64, error) {
	w.clients.Add(1)
	defer w.clients.Add(-1)
	return w.submit(ctx, w.queue, change)
}

// Report is Write for what a node has to say.
func (w *Writer) Report(ctx context.Context, change func(*store.Txn) error) (uint64, error) {
	return w.submit(ctx, w.reports, change)
}

func (w *Writer) submit(ctx context.Context, queue chan<- *request, change func(*store.Txn) error) (uint64, error) {
	r := &request{ctx: ctx, change: change, done: make(chan struct{})}
	select {
	case queue <- r:
	case <-w.stopped:
		return 0, ErrNotLeader
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	<-r.done // change may still use the caller's variables
	return r.index, r.err
}

// Run writes until ctx ends or an entry fails. A new Writer must then take over.
func (w *Writer) Run(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	slots, proposed, answered := make(chan struct{}, maxInFlight), make(chan batch, maxInFlight), make(chan struct{})
	go func() {
		defer close(answered)
		for b := range proposed {
			if err := b.answer(); err != nil {
				fail(err)
			}
			<-slots
		}
	}()
	defer func() {
		close(w.stopped)
		close(proposed)
		<-answered
	}()

	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		slots <- struct{}{}
		var first *request
		select {
		case first = <-w.queue:
		case first = <-w.reports:
		case <-timer.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		b, wake := w.build(ctx, first)
		proposed <- b
		timer.Stop()
		if !wake.IsZero() {
			timer.Reset(wake.Sub(w.Clock()))
		}
	}
}

func (b batch) answer() error {
	err := b.wait()
	for _, r := range b.requests {
		if err != nil {
			r.err = err
		}
		close(r.done)
	}
	return err
}

func (w *Writer) build(ctx context.Context, first *request) (b batch, wake time.Time) {
	began := time.Now()
	w.building.Store(new(began))
	defer w.building.Store(nil)
	tx := w.tip.Load().Begin(w.Clock().Round(0))
	take := func(r *request) {
		if r != nil {
			w.run(tx, r)
			b.requests = append(b.requests, r)
		}
	}
	// Whatever woke the writer, and however long that takes, each queue gets a turn.
	take(first)
	take(waiting(w.queue, nil))
	take(waiting(nil, w.reports))
	for len(b.requests) < maxRequests && len(tx.Changes()) < maxChanges && time.Since(began) < w.buildTime() {
		next := waiting(w.queue, w.reports)
		if next == nil {
			break
		}
		take(next)
	}
	began = time.Now()
	defer func() { w.reacted = time.Since(began) }()
	var failure error
	for i := range w.reactors {
		at, err := w.react(tx, i)
		failure = errors.Join(failure, err)
		if !at.IsZero() && (wake.IsZero() || at.Before(wake)) {
			wake = at
		}
	}
	w.panicked.Store(&failure)
	if commit := tx.Commit(); commit != nil {
		w.tip.Store(commit.State)
		b.wait = w.log.Propose(commit)
	} else if len(b.requests) > 0 {
		b.wait = func() error { return w.log.Confirm(ctx) }
	} else {
		b.wait = func() error { return nil }
	}
	return b, wake
}

func (w *Writer) buildTime() time.Duration {
	if w.clients.Load() > 0 {
		return maxBuild
	}
	return max(maxBuild, w.reacted)
}

// waiting returns a request from either queue, or nil if both are empty.
func waiting(one, other <-chan *request) (r *request) {
	select {
	case r = <-one:
	case r = <-other:
	default:
	}
	return r
}

func (w *Writer) run(tx *store.Txn, r *request) {
	r.err = r.ctx.Err()
	if r.err == nil {
		r.err = w.guard(tx, func() error { return r.change(tx) })
	}
	tx.Next()
	r.index = tx.Index() - 1
}

// react runs one reactor. One that panics is built anew, and holds up no request.
func (w *Writer) react(tx *store.Txn, i int) (wake time.Time, err error) {
	err = w.guard(tx, func() error {
		if w.reactors[i] == nil {
			w.reactors[i] = w.builders[i](tx.Base())
		}
		wake = w.reactors[i].React(tx)
		return nil
	})
	tx.Next()
	if err != nil {
		w.reactors[i] = nil
		return tx.Now().Add(time.Second), err
	}
	return wake, nil
}

func (w *Writer) guard(tx *store.Txn, change func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			w.logger.Error("a write panicked and was undone; please report this", "panic", r, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error, and nothing was changed: %v", r)
		}
	}()
	return tx.Try(change)
}
