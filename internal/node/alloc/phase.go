//go:build linux

package alloc

import (
	"time"
)

// phase is where an allocation stands on this node. None is stored: each follows from the history, in phaseByHistory.
//
//	adopting → (unconfirmed →) (standby →) preparing → running ⇄ restarting
//	                                 any of those five → stopping → releasing → finished
type phase string

const (
	adopting    phase = "adopting"    // it looks for the runs that an earlier agent started
	unconfirmed phase = "unconfirmed" // the machine rebooted, and the servers have yet to say that it is still wanted
	standby     phase = "standby"     // it pulls its images, while the allocation that it replaces runs on
	preparing   phase = "preparing"   // it acquires its resources
	running     phase = "running"     // its tasks start in their order, and restart by their policies
	restarting  phase = "restarting"  // all its tasks stop, to go through their lifecycle again
	stopping    phase = "stopping"    // its tasks stop for good, and its poststop tasks run
	releasing   phase = "releasing"   // it gives back its resources
	finished    phase = "finished"    // only its folder is left
	closed      phase = "closed"      // it was collected, or the agent is ending
)

// nextPhase works out the phase from how things stand.
func (r *Runner) nextPhase() phase {
	switch r.phase {
	case adopting, releasing, finished, closed:
		return r.phase // only the end of their work leaves these
	}
	return r.phaseByHistory()
}

func (r *Runner) phaseByHistory() phase {
	switch {
	case r.past.Ending != nil && r.work == nil && r.allEnded():
		return releasing
	case r.past.Ending != nil:
		return stopping
	case r.past.Rerun:
		return restarting
	case r.standing == doubted:
		return unconfirmed
	case r.alloc.OnStandby():
		return standby
	case r.holding == holdsNothing:
		return preparing
	}
	return running
}

// enter is the one way in which the phase changes.
func (r *Runner) enter(next phase) {
	if next == r.phase || r.phase == closed {
		return
	}
	if r.phase == standby {
		r.leaveStandby()
	}
	r.phase = next
	r.node.Logger.Debug("allocation phase", "alloc_id", r.id, "phase", next)
	switch next {
	case releasing:
		r.retryWork, r.trouble = time.Time{}, nil
	case finished:
		close(r.done)
	}
}

// converge takes the steps of the phase. None of them waits.
func (r *Runner) converge() {
	switch r.phase {
	case finished:
		return
	case adopting:
		r.adopt()
		return
	}
	for _, t := range r.tasks {
		t.noticeExit()
	}
	r.decideEnding()
	r.enter(r.nextPhase())
	switch r.phase {
	case standby:
		r.pull()
	case preparing, running:
		r.acquire()
	case restarting:
		r.acquire()
		r.orderStops()
	case stopping:
		r.acquireForPoststop()
		r.orderStops()
	}
	r.tend()
	r.enter(r.nextPhase())
	switch {
	case r.phase == releasing:
		r.release()
	case r.phase == stopping && r.allEnded():
		r.work() // cancels the acquiring, which alone keeps it from releasing
	}
}

// tend keeps the services, the tasks and the verdict on health in line with the phase.
func (r *Runner) tend() {
	r.publish()
	r.restartUnhealthy()
	r.obeyChanges()
	r.obeyRestartOrder()
	for _, t := range r.tasks {
		t.limitLogs()
		t.limitPrestop()
		t.advanceStop()
		t.startIfDue()
	}
	r.judge()
}

// offersGroupServices reports whether the group's own services may be listed.
func (p phase) offersGroupServices() bool { return p == preparing || p == running }

// standing is what the servers have said of an allocation since the agent started.
type standing int

const (
	assumed   standing = iota // nothing yet, and it goes on as it was stored
	doubted                   // nothing yet, and it may have been replaced while the machine was down
	confirmed                 // they have named it
	forgotten                 // they no longer know it
)

// holding is how far an allocation has its resources.
type holding int

const (
	holdsNothing holding = iota
	holdsAll
	holdsDamaged // tasks run on them, and a repair is to be tried again
)

// activity is what a runner is doing with one task.
type activity int

const (
	idle      activity = iota // it waits for its turn, or is dead
	starting                  // its start is under way
	watching                  // it has a run
	killing                   // its run has outlasted the kill_timeout
	recording                 // it has done its work, which is not told until that is durable
	cleaning                  // its last run is being destroyed
)

// part is a piece of an allocation that the node's state holds under a key of its own.
type part uint8

const (
	wantedPart part = 1 << iota
	historyPart
	diskPart
	orderPart
)

// reporting is whether the servers have an allocation's status.
type reporting int

const (
	neverReported reporting = iota
	reportDue
	reportQueued
)
