//go:build linux

package keeper

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	roleName = "caravan-keeper"
	// The agent hands the keeper its lock and its listening socket.
	lockFD, listenerFD = 3, 4
	forksAtOnce        = 8
	// The keeper mostly idles, so it gives back what starting up, or a burst of starts, has left.
	trimAfter = 500 * time.Millisecond
)

// init runs before that of most packages, as long as this one imports few: a test pins them.
func init() {
	if len(os.Args) == 2 && os.Args[0] == roleName {
		fmt.Fprintln(os.Stderr, roleName+":", serve(os.Args[1]))
		os.Exit(1)
	}
}

type keeper struct {
	dir, boot string
	// unread counts the lines of the journal that were damaged.
	unread int
	// forking is held shared from a fork until its child is in children.
	forking sync.RWMutex
	starts  chan struct{} // bounds the threads that starts can tie up
	trim    *time.Timer

	mu       sync.Mutex
	runs     map[string]*run
	children map[int]*run
	journal  journal
	spare    journal
	agent    *session
	served   bool // an agent has connected
}

// session is the connection of an agent. Messages to it are queued, so that a
// frozen agent never stops the logs.
type session struct {
	wire  *wire
	queue []*message // guarded by keeper.mu
	wake  chan struct{}
}

func serve(dir string) error {
	syscall.CloseOnExec(lockFD)
	syscall.CloseOnExec(listenerFD)
	_ = writeTo("/proc/self/comm", roleName)
	// Service files often shield the agent from the OOM killer. A task that inherited that would hang at its limit.
	_ = writeTo("/proc/self/oom_score_adj", "0")
	runtime.GOMAXPROCS(min(runtime.NumCPU(), 4))
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	// Caught and not ignored, since tasks would inherit the ignoring.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGPIPE)
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, unix.SIGCHLD)

	records, unread, err := readJournal(dir)
	if err != nil {
		return err
	}
	k := &keeper{
		dir: dir, boot: BootID(), unread: unread, starts: make(chan struct{}, forksAtOnce),
		runs: map[string]*run{}, children: map[int]*run{},
		journal: journal{path: filepath.Join(dir, journalName)}, spare: journal{path: filepath.Join(dir, spareName)},
	}
	k.trim = time.AfterFunc(trimAfter, runtime.GC)
	k.addSpares(records)
	k.adoptAll(records)
	go func() {
		for ; ; <-deaths {
			k.reap()
		}
	}()

	if err := unix.SetNonblock(listenerFD, true); err != nil {
		return err
	}
	listener := os.NewFile(listenerFD, "listener")
	for {
		conn, err := accept(listener)
		if err == nil {
			go k.attend(&wire{conn: conn})
		} else if !errors.Is(err, unix.EMFILE) && !errors.Is(err, unix.ENFILE) {
			return err
		} else {
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 1e8}, nil)
		}
	}
}

// attend serves one agent, in place of any earlier one.
func (k *keeper) attend(w *wire) {
	s := &session{wire: w, wake: make(chan struct{}, 1)}
	k.greet(s)
	go k.deliver(s)
	tethered := false
	for {
		m, err := w.receive()
		if err != nil {
			break
		}
		tethered = tethered || m.Op == opTether
		go k.answer(s, m)
	}
	w.conn.Close()
	if tethered {
		k.shutdown()
	}
	k.mu.Lock()
	if k.agent == s {
		k.agent = nil
	}
	close(s.wake)
	k.mu.Unlock()
	k.leaveIfIdle()
}

func (k *keeper) greet(s *session) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.agent != nil {
		k.agent.wire.conn.Close()
	}
	greeting := &message{Op: opGreeting, Version: protocolVersion, Build: buildID(), PID: os.Getpid(), Unread: k.unread}
	for _, r := range k.runs {
		// One that is still starting is found by starting it again.
		if closed(r.started) {
			greeting.Runs = append(greeting.Runs, r.status())
		}
	}
	k.agent, k.served = s, true
	k.enqueue(greeting)
}

func (k *keeper) deliver(s *session) {
	for range s.wake {
		k.mu.Lock()
		queue := s.queue
		s.queue = nil
		k.mu.Unlock()
		for _, m := range queue {
			if s.wire.send(m) != nil {
				s.wire.conn.Close()
			}
		}
	}
}

// enqueue sends a message to the agent, if there is one. k.mu is held.
func (k *keeper) enqueue(m *message) {
	if s := k.agent; s != nil {
		s.queue = append(s.queue, m)
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

// tell is for news that may be lost, from a caller that must not wait.
func (k *keeper) tell(m *message) {
	go func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.enqueue(m)
	}()
}

func (k *keeper) announce(r *run) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.runs[r.ID] == r {
		k.enqueue(&message{Op: opChanged, Runs: []status{r.status()}})
	}
}

func (k *keeper) answer(s *session, m *message) {
	k.mu.Lock()
	r := k.runs[m.ID]
	k.mu.Unlock()
	var err error
	switch {
	case m.Op == opStart && m.Spec != nil:
		m.Spec.Files = m.files
		k.starts <- struct{}{}
		r, err = k.start(m.Spec)
		<-k.starts
		k.trim.Reset(trimAfter)
	case m.Op == opUpgrade && len(m.files) == 1:
		err = k.upgrade(m.files[0])
	case m.Op == opShutdown:
		k.shutdown()
	case r == nil:
	case m.Op == opSignal:
		err = k.signal(r, unix.Signal(m.Signal))
	case m.Op == opLimit && m.Logs != nil:
		err = k.limitLogs(r, *m.Logs)
	case m.Op == opKill:
		err = k.kill(r)
	case m.Op == opForget:
		err = k.forget(r)
	}
	closeFiles(m.files)

	reply := &message{Op: opReply, Seq: m.Seq}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		reply.Error, reply.Errno = err.Error(), int(errno)
	} else if m.Op == opStart && r != nil {
		reply.Runs = []status{r.status()}
	}
	if k.agent != s {
		reply.Op = opChanged // the asker is gone, but its successor should know the run
	}
	k.enqueue(reply)
}

// upgrade becomes another binary. Children, lock and socket stay.
func (k *keeper) upgrade(binary *os.File) error {
	k.forking.Lock()
	defer k.forking.Unlock()
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, r := range k.runs {
		if r.flushed != nil && r.Exit == nil {
			return fmt.Errorf("%s has a terminal, which an upgrade would hang up", r.ID)
		}
	}
	for _, fd := range []int{lockFD, listenerFD} {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0)
		defer syscall.CloseOnExec(fd)
	}
	return syscall.Exec("/proc/self/fd/"+strconv.Itoa(int(binary.Fd())), os.Args, os.Environ())
}

// shutdown kills every run and ends the keeper.
func (k *keeper) shutdown() {
	k.mu.Lock()
	runs := slices.Collect(maps.Values(k.runs))
	k.mu.Unlock()
	var all sync.WaitGroup
	for _, r := range runs {
		all.Go(func() { _ = k.forget(r) })
	}
	all.Wait()
	os.Exit(0)
}

// leaveIfIdle ends the keeper when it has no agent and nothing runs. Exits are on disk.
func (k *keeper) leaveIfIdle() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.agent != nil || !k.served {
		return
	}
	for _, r := range k.runs {
		if !closed(r.ended) {
			return
		}
	}
	os.Exit(0)
}
