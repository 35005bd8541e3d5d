//go:build linux

package keeper

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Options configure a Client.
type Options struct {
	// Dir holds the keeper's socket, journal and FIFOs.
	Dir string
	// Warn logs a message, with names and values in turn. It may be nil.
	Warn func(message string, args ...any)
	// Tether ends the keeper and all its runs when the client goes, however it goes.
	Tether bool
	// Dropped is told, about once a minute, why a run's output is being dropped. It must not block.
	Dropped func(id, reason string)
}

// ErrClosed is the answer of a Client that has been closed.
var ErrClosed = errors.New("the agent is shutting down")

// Client is the agent's side of the keeper. It starts a new keeper whenever
// the old one dies; calls wait for that.
type Client struct {
	dir     string
	warn    func(message string, args ...any)
	tether  bool
	dropped func(id, reason string)
	gone    chan struct{} // closed once the connection has ended for good

	mu        sync.Mutex
	connected *sync.Cond
	wire      *wire // nil between keepers
	keeperPID int
	closing   bool
	seq       uint64
	calls     map[uint64]chan *message
	processes map[string]*Process
	// held keeps each run's FIFOs open, since their bytes vanish with their last holder.
	held map[string][2]int
}

// Open connects to the keeper of a folder, and starts it if there is none.
func Open(o Options) (*Client, error) {
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	if err := CheckVersion(dir); err != nil {
		return nil, err
	}
	keepInheritedFiles()
	if err := os.MkdirAll(filepath.Join(dir, fifoDir), 0o700); err != nil {
		return nil, err
	}
	if o.Warn == nil {
		o.Warn = func(string, ...any) {}
	}
	c := &Client{
		dir: dir, warn: o.Warn, tether: o.Tether, dropped: o.Dropped, gone: make(chan struct{}),
		calls: map[uint64]chan *message{}, processes: map[string]*Process{}, held: map[string][2]int{},
	}
	c.connected = sync.NewCond(&c.mu)
	fifos, _ := os.ReadDir(filepath.Join(dir, fifoDir))
	for _, fifo := range fifos {
		if id, ok := strings.CutSuffix(fifo.Name(), ".stdout"); ok {
			c.hold(id)
		}
	}
	w, greeting, err := c.connect()
	if err != nil {
		c.releaseAll()
		return nil, err
	}
	c.resume(w, greeting)
	go c.listen(w)
	return c, nil
}

// Start starts a process, or returns the one that has the ID. The error of a
// failed system call matches its errno.
func (c *Client) Start(spec Spec) (*Process, error) {
	if spec.Logs.Name != "" && !strings.ContainsAny(spec.ID, "/\x00") {
		if err := makeFIFOs(fifoPaths(c.dir, spec.ID), nil); err != nil {
			return nil, err
		}
		c.hold(spec.ID)
	}
	err := c.call(&message{Op: opStart, Spec: &spec, files: spec.Files})
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.processes[spec.ID]
	if err != nil || p == nil || closed(p.done) {
		c.release(spec.ID)
	}
	if err != nil {
		return nil, err
	}
	if p == nil {
		return nil, errors.New("the run was forgotten while it started")
	}
	return p, nil
}

// Find returns the run with that ID, running or ended, or nil.
func (c *Client) Find(id string) *Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.processes[id]
}

// IDs lists the runs that have not been forgotten.
func (c *Client) IDs() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.processes))
}

// Forget kills a run if it still runs, and drops its record. An unknown ID is no error.
func (c *Client) Forget(id string) error {
	// Asked even of an ID that is not known here, since an earlier agent's start of it may be under way.
	if err := c.call(&message{Op: opForget, ID: id}); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.vanished(id)
	return nil
}

// LimitLogs gives a run the MaxFiles and MaxBytes of logs. An unknown ID is no error.
func (c *Client) LimitLogs(id string, logs Logs) error {
	return c.call(&message{Op: opLimit, ID: id, Logs: &logs})
}

// PID returns the keeper's process ID.
func (c *Client) PID() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.keeperPID
}

// Close leaves the keeper and its runs as they are, unless they are tethered.
func (c *Client) Close() {
	if w := c.beginClosing(); w != nil {
		w.conn.Close()
	}
	<-c.gone
}

// Shutdown kills every run, ends the keeper and closes the client.
func (c *Client) Shutdown() {
	if w := c.beginClosing(); w != nil {
		_ = w.send(&message{Op: opShutdown})
	}
	<-c.gone
}

func (c *Client) beginClosing() *wire {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
	c.connected.Broadcast()
	return c.wire
}

// call sends a request until a keeper has answered it. Every request may be repeated.
func (c *Client) call(m *message) error {
	for {
		c.mu.Lock()
		for c.wire == nil && !c.closing {
			c.connected.Wait()
		}
		if c.closing {
			c.mu.Unlock()
			return ErrClosed
		}
		c.seq++
		m.Seq = c.seq
		w, answer := c.wire, make(chan *message, 1)
		c.calls[m.Seq] = answer
		c.mu.Unlock()

		if err := w.send(m); errors.Is(err, errTooLarge) || errors.Is(err, syscall.EBADF) {
			c.mu.Lock()
			delete(c.calls, m.Seq)
			c.mu.Unlock()
			return err
		} else if err != nil {
			w.conn.Close()
		}
		if reply := <-answer; reply != nil && reply.Error != "" {
			return remoteError{reply.Error, syscall.Errno(reply.Errno)}
		} else if reply != nil {
			return nil
		}
	}
}

type remoteError struct {
	text  string
	errno syscall.Errno
}

func (e remoteError) Error() string { return e.text }
func (e remoteError) Unwrap() error { return e.errno }

func (c *Client) listen(w *wire) {
	defer close(c.gone)
	defer c.releaseAll()
	for {
		for m, err := w.receive(); err == nil; m, err = w.receive() {
			c.dispatch(m)
		}
		w.conn.Close()
		for w = nil; w == nil; {
			if c.suspend() {
				return
			}
			c.warn("the keeper has gone; starting another, which adopts its tasks")
			next, greeting, err := c.connect()
			if err != nil {
				c.warn("no keeper", "error", err)
			} else if c.resume(next, greeting) {
				w = next
			}
		}
	}
}

// suspend has the calls in flight try again, and reports whether the client is closing.
func (c *Client) suspend() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wire = nil
	for seq, answer := range c.calls {
		close(answer)
		delete(c.calls, seq)
	}
	return c.closing
}

func (c *Client) resume(w *wire, greeting *message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		w.conn.Close()
		return false
	}
	known := map[string]bool{}
	for _, s := range greeting.Runs {
		known[s.ID] = true
		c.note(s)
	}
	for id := range c.processes {
		if !known[id] {
			c.vanished(id)
		}
	}
	c.wire, c.keeperPID = w, greeting.PID
	c.connected.Broadcast()
	return true
}

func (c *Client) dispatch(m *message) {
	if m.Op == opDropped && c.dropped != nil {
		c.dropped(m.ID, m.Error)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range m.Runs {
		c.note(s)
	}
	if answer := c.calls[m.Seq]; answer != nil && m.Op == opReply {
		answer <- m
		delete(c.calls, m.Seq)
	}
}

// note takes in what the keeper says of a run. c.mu is held, here and below.
func (c *Client) note(s status) {
	p := c.processes[s.ID]
	if p == nil {
		p = &Process{client: c, id: s.ID, done: make(chan struct{})}
		c.processes[s.ID] = p
	}
	p.pid, p.startedAt = s.PID, s.StartedAt
	if s.Exit != nil && !closed(p.done) {
		p.exit = *s.Exit
		close(p.done)
		c.release(s.ID)
	}
}

func (c *Client) vanished(id string) {
	if p := c.processes[id]; p != nil {
		c.note(status{ID: id, PID: p.pid, StartedAt: p.startedAt, Exit: &Exit{At: time.Now(), Unknown: true}})
		delete(c.processes, id)
	}
}

func (c *Client) release(id string) {
	if fds, ok := c.held[id]; ok {
		syscall.Close(fds[0])
		syscall.Close(fds[1])
		delete(c.held, id)
	}
}

func (c *Client) hold(id string) {
	var fds [2]int
	for i, path := range fifoPaths(c.dir, id) {
		fds[i], _ = syscall.Open(path, syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.release(id)
	c.held[id] = fds
}

func (c *Client) releaseAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.held {
		c.release(id)
	}
}
