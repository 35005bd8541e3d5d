//go:build linux

package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// run is one process in the keeper's care. keeper.mu guards it.
type run struct {
	record
	pumps   []*pump
	flushed <-chan struct{} // of its terminal, if it has one
	pidfd   *os.File        // when it is not the keeper's child
	started chan struct{}   // closed once the start has worked or failed
	ended   chan struct{}   // closed once the exit may be told: the tree is dead, the output stored
	killing sync.Mutex      // held until the processes that one search has found are gone
	failure error           // of the start
}

func newRun(r record) *run {
	return &run{record: r, started: make(chan struct{}), ended: make(chan struct{})}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (r *run) status() status {
	s := status{ID: r.ID, PID: r.PID, StartedAt: r.StartedAt}
	if closed(r.ended) {
		s.Exit = r.Exit
	}
	return s
}

// start starts a run, unless its ID is known.
func (k *keeper) start(spec *Spec) (*run, error) {
	if spec == nil || spec.ID == "" || strings.ContainsAny(spec.ID, "/\x00") {
		return nil, errors.New("a run needs an ID that can name a file")
	}
	if spec.Restart && (len(spec.Env) > 0 || len(spec.Files) > 0) {
		return nil, errors.New("a helper is stored, so it can have no environment and no files")
	}
	spec.Logs = spec.Logs.withDefaults()
	k.mu.Lock()
	r, known := k.runs[spec.ID]
	if !known {
		r = newRun(record{
			ID: spec.ID, Boot: k.boot, StartedAt: time.Now(), Cgroup: spec.Cgroup, Marks: spec.Marks, Logs: spec.Logs,
			LogsOnly: spec.Path == "",
		})
		if spec.Restart {
			r.Helper = spec
		}
		k.runs[r.ID] = r
		r.failure = k.save(&r.record) // so that the next keeper finds its FIFOs
	}
	k.mu.Unlock()
	if known {
		<-r.started
		return r, r.failure
	}

	defer close(r.started)
	if r.failure == nil && spec.Logs.Name != "" {
		r.failure = makeFIFOs(fifoPaths(k.dir, r.ID), cmp.Or(spec.Logs.Owner, spec.User))
		if r.failure == nil {
			r.failure = k.startPumps(r)
		}
	}
	if r.failure == nil && !r.LogsOnly {
		r.failure = k.fork(r, spec)
	}
	if r.failure != nil {
		k.stopPumps(r)
		k.drop(r)
	}
	return r, r.failure
}

func (k *keeper) fork(r *run, spec *Spec) error {
	k.forking.RLock()
	defer k.forking.RUnlock()
	if err := k.noteFork(r); err != nil {
		return err
	}
	pid, flushed, err := spawn(spec, fifoPaths(k.dir, r.ID))
	if err != nil {
		return err
	}
	st, _ := ReadStat(pid)
	k.mu.Lock()
	defer k.mu.Unlock()
	r.PID, r.Birth, r.StartedAt, r.flushed = pid, st.Birth, time.Now(), flushed
	k.children[pid] = r
	_ = k.save(&r.record)
	k.keepSpare(&r.record)
	return nil
}

// noteFork tells the next keeper that the run may have begun, and what to look for.
func (k *keeper) noteFork(r *run) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if r.Forking { // a helper that is started again
		return nil
	}
	r.Forking = true
	return k.save(&r.record)
}

func (k *keeper) startPumps(r *run) error {
	timesDir := ""
	if r.Helper == nil {
		timesDir = TimesDir(k.dir, r.Logs.Root)
	}
	for _, path := range fifoPaths(k.dir, r.ID) {
		p, err := startPump(path, r.Logs, timesDir, func(err error) { k.tell(&message{Op: opDropped, ID: r.ID, Error: err.Error()}) })
		if err != nil {
			return err
		}
		r.pumps = append(r.pumps, p)
	}
	return nil
}

func (k *keeper) limitLogs(r *run, wanted Logs) error {
	<-r.started
	wanted = wanted.withDefaults()
	k.mu.Lock()
	defer k.mu.Unlock()
	if r.failure != nil || r.Exit != nil || r.Logs.MaxFiles == wanted.MaxFiles && r.Logs.MaxBytes == wanted.MaxBytes {
		return nil
	}
	r.Logs.MaxFiles, r.Logs.MaxBytes = wanted.MaxFiles, wanted.MaxBytes
	for _, p := range r.pumps {
		p.logs.Store(new(r.Logs))
	}
	return k.save(&r.record)
}

func (k *keeper) stopPumps(r *run) {
	for _, p := range r.pumps {
		p.finish()
	}
	r.pumps = nil
	for _, path := range fifoPaths(k.dir, r.ID) {
		_ = unix.Unlink(path)
	}
}

// reap collects every child that has ended. An exit is recorded before its
// zombie is released, so that no kill of the keeper falls between the two.
func (k *keeper) reap() {
	for {
		var info unix.Siginfo
		err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
		if err == unix.EINTR {
			continue
		}
		child := (*childInfo)(unsafe.Pointer(&info))
		if err != nil || child.pid == 0 {
			return
		}
		pid := int(child.pid)
		r := k.takeChild(pid)
		if r == nil {
			// An orphan, or a child whose fork has yet to return.
			k.forking.Lock()
			r = k.takeChild(pid)
			k.forking.Unlock()
		}
		if r != nil {
			k.exited(r, child.exit())
		}
		_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
	}
}

// childInfo is siginfo_t as waitid fills it.
type childInfo struct {
	_, _, code int32
	_          [0]uintptr // the union is aligned as a pointer is
	pid        int32
	_          uint32
	status     int32
}

func (c *childInfo) exit() Exit {
	const exited = 1 // CLD_EXITED
	if c.code == exited {
		return exitOf(unix.WaitStatus(c.status << 8))
	}
	return exitOf(unix.WaitStatus(c.status))
}

func (k *keeper) takeChild(pid int) *run {
	k.mu.Lock()
	defer k.mu.Unlock()
	r := k.children[pid]
	delete(k.children, pid)
	return r
}

// exited records the end of a run's main process.
func (k *keeper) exited(r *run, exit Exit) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if r.Exit != nil {
		return
	}
	if r.Helper != nil {
		r.PID = 0
		go k.revive(r, time.Since(r.StartedAt) < time.Second)
		return
	}
	r.Exit = &exit
	_ = k.save(&r.record)
	go k.settle(r, r.record)
}

// settle ends what a run left behind and stores the last of its output.
func (k *keeper) settle(r *run, was record) {
	<-r.started
	if was.Boot == k.boot {
		r.killing.Lock()
		killTree(&was)
		r.killing.Unlock()
	}
	if r.flushed != nil {
		select {
		case <-r.flushed:
		case <-time.After(time.Second):
		}
	}
	k.stopPumps(r)
	k.mu.Lock()
	alone := k.agent == nil
	k.mu.Unlock()
	if alone {
		k.journal.sync()
	} else {
		time.AfterFunc(ExitSyncedAfter, func() { k.syncIfKept(r) })
	}
	close(r.ended)
	k.announce(r)
	k.leaveIfIdle()
}

// ExitSyncedAfter is how long an agent has to store an exit, before the keeper makes it durable itself.
const ExitSyncedAfter = 250 * time.Millisecond

func (k *keeper) syncIfKept(r *run) {
	k.mu.Lock()
	kept := k.runs[r.ID] == r
	k.mu.Unlock()
	if kept {
		k.journal.sync()
	}
}

// revive starts a helper again, after a pause if it did not last.
func (k *keeper) revive(r *run, pause bool) {
	for ; ; pause = true {
		if pause {
			time.Sleep(250 * time.Millisecond)
		}
		k.mu.Lock()
		spec := r.Helper
		k.mu.Unlock()
		if spec == nil {
			k.exited(r, Exit{At: time.Now()})
			return
		}
		if k.fork(r, spec) == nil {
			k.announce(r)
			return
		}
	}
}

func (k *keeper) signal(r *run, sig unix.Signal) error {
	<-r.started
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case r.pidfd != nil && r.Exit == nil:
		raw, err := r.pidfd.SyscallConn()
		if err == nil {
			_ = raw.Control(func(fd uintptr) { err = unix.PidfdSendSignal(int(fd), sig, nil, 0) })
		}
		if err != unix.ESRCH {
			return err
		}
	case r.PID > 0 && r.Exit == nil:
		if err := unix.Kill(r.PID, sig); err != unix.ESRCH {
			return err
		}
	}
	return nil
}

// kill ends a run's whole tree.
func (k *keeper) kill(r *run) error {
	<-r.started
	if r.LogsOnly {
		k.exited(r, Exit{At: time.Now()})
		return nil
	}
	k.mu.Lock()
	was := r.record
	k.mu.Unlock()
	if was.Exit == nil && was.Cgroup == "" {
		r.killing.Lock()
		killTree(&was) // while the main process still ties its descendants to it
		r.killing.Unlock()
	}
	return k.signal(r, unix.SIGKILL)
}

// forget kills a run if need be, and drops its record.
func (k *keeper) forget(r *run) error {
	k.mu.Lock()
	r.Helper = nil
	k.mu.Unlock()
	<-r.started
	if r.failure != nil {
		return nil
	}
	for range 30 {
		if err := k.kill(r); err != nil {
			return err
		}
		select {
		case <-r.ended:
			k.drop(r)
			return nil
		case <-time.After(time.Second):
		}
	}
	return fmt.Errorf("%s has not ended 30 seconds after SIGKILL; it may be stuck on a disk or a mount", r.ID)
}

func (k *keeper) drop(r *run) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.runs[r.ID] == r {
		delete(k.runs, r.ID)
		_ = k.save(&record{ID: r.ID, Forgotten: true})
	}
}

// save writes a record down. k.mu is held.
func (k *keeper) save(r *record) error {
	if k.journal.isDue(len(k.runs)) && k.journal.rewrite(k.runs) == nil {
		return nil
	}
	if err := k.journal.append(r); err != nil {
		return fmt.Errorf("record the run in %s: %w", filepath.Dir(k.journal.path), err)
	}
	return nil
}
