//go:build linux

package node

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/testkit"
)

const quickRestarts = "restart {\nattempts = 2\ndelay = \"10ms\"\nmode = \"fail\"\n}"

// after delays a script until a word is in the notes, so that their order is certain.
func after(word, script string) string {
	return "until grep -q -- '" + word + "' $NOMAD_ALLOC_DIR/notes; do sleep 0.01; done; " + script
}

func TestHooksStartAndStopInOrder(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	a := r.place("service",
		shell("cleanup", "note cleanup", hook("poststop", false)),
		shell("announce", after("+main", "note announce"), hook("poststart", false)),
		shell("main", waits("main"), ""),
		shell("init", after("+proxy", "sleep 0.1; note init"), hook("prestart", false)),
		shell("proxy", waits("proxy"), hook("prestart", true)))
	const started = "+proxy init +main announce"
	r.awaitNotes(a, started)
	r.expect(r.call("PUT", "allocation/"+a.ID+"/restart", `{"TaskName":"main"}`), "200")
	r.awaitNotes(a, started+" -main +main")
	r.expect(r.call("PUT", "allocation/"+a.ID+"/restart", `{"TaskName":"init"}`), "Task not running")

	testkit.Must(t, os.Remove(filepath.Join(r.dir, "alloc", a.ID, "alloc/notes")))
	r.expect(r.call("PUT", "allocation/"+a.ID+"/restart", `{"AllTasks":true}`), "200")
	r.awaitNotes(a, "-main -proxy "+started)
	r.stopAlloc(a)
	r.awaitStatus(a, model.AllocComplete)
	r.awaitNotes(a, "-main -proxy "+started+" -main -proxy cleanup")
}

func TestATaskThatUsesUpItsRestartsFailsItsGroup(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	a := r.place("service", quickRestarts, shell("crash", after("+other", "note try; exit 7"), ""), shell("other", waits("other"), ""))
	r.awaitStatus(a, model.AllocFailed)
	r.awaitNotes(a, "+other try try try -other")
	r.expect(r.events(a, "crash"), "Terminated: Exit Code: 7", "Not Restarting: Exceeded allowed attempts 2")
	r.expect(r.events(a, "other"), `Sibling Task Failed: Task's sibling "crash" failed`)
	if crash, other := r.task(a, "crash"), r.task(a, "other"); crash.Restarts != 2 || !crash.Failed || other.Failed {
		t.Errorf("got %+v and %+v", crash, other)
	}
}

func TestAFailedPrestartTaskKeepsTheMainTaskFromStarting(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	a := r.place("batch", quickRestarts, shell("init", "exit 1", hook("prestart", false)), shell("main", "note main", ""),
		shell("cleanup", "note cleanup", hook("poststop", false)))
	r.awaitStatus(a, model.AllocFailed)
	r.awaitNotes(a, "cleanup")
}

func TestABatchGroupEndsWithItsLeader(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	a := r.place("batch", shell("lead", after("+follow", "note done"), "leader = true"), shell("follow", waits("follow"), ""))
	r.awaitStatus(a, model.AllocComplete)
	r.awaitNotes(a, "+follow done -follow")
	r.expect(r.events(a, "follow"), "Leader Task Dead")
}

func TestAStopWaitsSignalsAndThenKillsTheWholeTree(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	// The stubborn one may be killed before it has had the time to note its signal.
	a := r.place("service", `shutdown_delay = "100ms"`,
		shell("willing", "trap 'note usr1; exit' USR1; note up; while :; do sleep 0.02; done",
			"kill_signal = \"SIGUSR1\"\nkill_timeout = \"30s\""),
		shell("stubborn", after("up", "trap '' USR1; setsid sleep 600 & note $!; while :; do sleep 0.02; done"),
			"kill_signal = \"SIGUSR1\"\nkill_timeout = \"500ms\"\nshutdown_delay = \"100ms\""))
	var child int
	testkit.Eventually(t, "the child's PID", func() (err error) {
		child, err = strconv.Atoi(strings.TrimPrefix(r.notes(a), "up "))
		return err
	})
	r.await(model.TaskRunning, func() string { return r.task(a, "stubborn").State })
	r.stopAlloc(a)
	r.awaitStatus(a, model.AllocComplete)
	r.expect(r.notes(a), "usr1")
	r.expect(r.events(a, "stubborn"), "group's shutdown_delay of 100ms", "Waiting for shutdown_delay of 100ms",
		"Waiting 500ms before force killing", "Signal: 9")
	r.await("no such process", func() string { return errorText(syscall.Kill(child, 0)) })
}

func errorText(err error) string {
	if err == nil {
		return "no error"
	}
	return err.Error()
}

func TestAStartThatCannotWorkSaysWhyAndIsNotRepeated(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	a := r.place("service", "task \"t\" {\ndriver = \"raw_exec\"\nconfig { command = \"sleep 10\" }\n}")
	r.awaitStatus(a, model.AllocFailed)
	r.expect(r.events(a, "t"), "put its arguments in args", "Error was unrecoverable")
}

func TestARestartedNodeAdoptsItsTasksWithNoServer(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	lasting := r.place("service", shell("t", waits("t"), ""))
	ending := r.place("batch", "restart { attempts = 0 }", shell("t", "note +t; "+after("go", "note gone; exit 42"), ""))
	r.awaitNotes(lasting, "+t")
	r.awaitNotes(ending, "+t")
	id := r.ID()
	r.halt()
	testkit.Must(t, os.WriteFile(filepath.Join(r.dir, "alloc", ending.ID, "alloc/notes"), []byte("go "), 0o644))
	r.awaitNotes(ending, "go gone")

	r.boot()
	r.awaitStatus(ending, model.AllocFailed)
	r.expect(r.events(ending, "t"), "Exit Code: 42")
	r.stopAlloc(lasting)
	r.awaitNotes(lasting, "+t -t")
	if r.ID() != id {
		t.Errorf("the node was %s, and is now %s", id, r.ID())
	}
}

func TestASuccessorWaitsAndTakesOverAStickyDisk(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	const script = `note found $(cat local/last); trap 'sleep 0.2; echo word >local/last; exit' INT; note +t; while :; do sleep 0.02; done`
	first := r.place("service", "ephemeral_disk { sticky = true }", shell("t", script, ""))
	r.awaitNotes(first, "found +t")
	stopped, next := *first, *first
	stopped.DesiredStatus, next.ID, next.PreviousAllocation = model.AllocDesiredStop, model.NewID(), first.ID
	r.apply(link.Delta{Allocs: []*model.Allocation{&next, &stopped}})
	r.awaitNotes(&next, "found word +t")
}

func TestWhatTheServersNoLongerKnowIsStoppedAndRemoved(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	a := r.place("service", shell("t", waits("t"), ""))
	r.awaitNotes(a, "+t")
	r.apply(link.Delta{Full: true})
	r.await("", func() string {
		entries, _ := filepath.Glob(filepath.Join(r.dir, "alloc/*-*"))
		return strings.Join(append(append(entries, r.machine.Keeper.IDs()...), r.state.Keys("")...), " ")
	})
	r.want(a)
	if r.Runner(a.ID) != nil {
		t.Error("a late message started it again")
	}
}

func TestAFailingCheckRestartsItsTaskByThePolicy(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	a := r.place("service", quickRestarts, shell("t", waits("t"), `service {
		name = "s"
		check {
			type = "script"
			command = "sh"
			args = ["-c", "grep -q '+t $' $NOMAD_ALLOC_DIR/notes && exit 2 || exit 0"]
			interval = "50ms"
			timeout = "30s"
			check_restart {
				limit = 2
				grace = "0s"
			}
		}
	}`))
	r.awaitStatus(a, model.AllocFailed)
	r.awaitNotes(a, "+t -t +t -t +t -t")
	r.expect(r.events(a, "t"), "Restart Signaled: healthcheck", "Not Restarting")
}
