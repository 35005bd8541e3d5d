//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/node/alloc"
	"caravan/internal/node/resource"
	"caravan/internal/node/resource/allocdir"
	hostvolume "caravan/internal/node/resource/volume"
	"caravan/internal/testkit"
)

// replace stops an allocation, and gives the node its successor.
func (r *rig) replace(a *model.Allocation) *model.Allocation {
	stopped, next := *a, *a
	next.ID, next.PreviousAllocation, next.CreateIndex = model.NewID(), a.ID, a.CreateIndex+1
	stopped.DesiredStatus, stopped.NextAllocation, stopped.AllocModifyIndex = model.AllocDesiredStop, next.ID, a.AllocModifyIndex+1
	r.apply(link.Delta{Allocs: []*model.Allocation{&next, &stopped}})
	return &next
}

func TestQuickUpdatesWaitForTheOldestAndKeepItsDisk(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	release := filepath.Join(r.dir, "release")
	first := r.place("service", "ephemeral_disk { sticky = true }", shell("t", `cd $NOMAD_ALLOC_DIR/data; note found $(cat f)
		trap 'until [ -e `+release+` ]; do sleep 0.02; done; echo last word >f; exit' INT; note up; while :; do sleep 0.02; done`,
		`kill_timeout = "30s"`))
	r.awaitNotes(first, "found up")
	last := first
	for range 3 {
		previous := last
		last = r.replace(previous)
		if previous != first {
			r.awaitStatus(previous, model.AllocComplete)
		}
	}
	r.boot()
	testkit.Must(t, os.WriteFile(release, nil, 0o644))
	r.awaitNotes(last, "found last word up")
}

func TestADiskThatNoSuccessorTookIsNotCollected(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	a := r.place("service", "ephemeral_disk { migrate = true }", shell("t", "echo word >$NOMAD_ALLOC_DIR/data/f; "+waits("t"), ""))
	r.awaitNotes(a, "+t")
	r.apply(link.Delta{Full: true}) // the node was away, and the servers have replaced and forgotten it
	<-r.Runner(a.ID).Done()
	testkit.Must(t, r.CollectAll(t.Context()))
	if !r.Runner(a.ID).Dir().Exists("alloc/data/f") {
		t.Fatal("the only copy was removed")
	}
	r.call("DELETE", "allocation/"+a.ID+"/snapshot", "")
	testkit.Must(t, r.CollectAll(t.Context()))
	if r.Runner(a.ID) != nil {
		t.Error("a copy that was handed on is kept")
	}
}

func TestADiskIsKeptIfItsNodeHeardOfTheEndButNotOfTheSuccessor(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	const writes = "echo word >$NOMAD_ALLOC_DIR/data/f; "
	missed := r.place("service", "ephemeral_disk { sticky = true }", shell("t", writes+waits("t"), ""))
	r.awaitNotes(missed, "+t")
	r.stopAlloc(missed)
	<-r.Runner(missed.ID).Done()
	r.apply(link.Delta{Full: true})

	heard := r.place("service", "ephemeral_disk { sticky = true }", shell("t", writes+waits("t"), ""))
	r.awaitNotes(heard, "+t")
	r.stopAlloc(heard)
	<-r.Runner(heard.ID).Done()
	r.apply(link.Delta{Removed: []string{heard.ID}})

	testkit.Must(t, r.CollectAll(t.Context()))
	if r.Runner(heard.ID) != nil {
		t.Error("a disk is kept that is known to have no successor")
	}
	if kept := r.Runner(missed.ID); kept == nil || !kept.Dir().Exists("alloc/data/f") {
		t.Error("the only copy was removed")
	}
}

// stuckHost has one more resource, which cannot be released for now.
type stuckHost struct {
	alloc.Host
	port *stuckPort
}

func (h stuckHost) Resources() resource.List {
	return append(resource.List{h.port}, h.Host.Resources()...)
}

type stuckPort struct {
	hostvolume.Host // which holds nothing
	stuck           atomic.Bool
	tries           atomic.Int32
}

func (p *stuckPort) Release(context.Context, string) error {
	p.tries.Add(1)
	if p.stuck.Load() {
		return errors.New("the port is stuck")
	}
	return nil
}

func TestAnAllocationFinishesOnlyOnceItIsReleased(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	port := &stuckPort{}
	port.stuck.Store(true)
	r.shared.Host = stuckHost{r.shared.Host, port}
	a := r.place("batch", shell("t", "true", ""))
	testkit.Eventually(t, "a second try", func() error {
		if port.tries.Load() < 2 {
			return errors.New("there was none")
		}
		return nil
	})
	if status := r.Runner(a.ID).Status(); model.IsFinished(status) {
		t.Errorf("it is %s while it holds its port", status)
	}
	port.stuck.Store(false)
	r.awaitStatus(a, model.AllocComplete)
}

func TestANodeThatLostItsStateRunsNothingAgain(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	batch, service := r.place("batch", shell("t", "note ran", "")), r.place("service", shell("t", waits("t"), ""))
	r.awaitStatus(batch, model.AllocComplete)
	r.awaitNotes(service, "+t")
	r.awaitStatus(service, model.AllocRunning) // a task may speak before the node has heard of its start
	testkit.Must(t, r.Runner(service.ID).Restart(t.Context(), "", false))
	r.awaitNotes(service, "+t -t +t")
	r.halt()
	testkit.Must(t, os.Remove(filepath.Join(r.dir, "client/node.state")))
	r.boot()
	r.apply(link.Delta{Full: true, Allocs: []*model.Allocation{batch, service}}) // the servers had heard nothing of either
	r.awaitStatus(batch, model.AllocFailed)
	r.expect(r.events(batch, "t"), "never run twice")
	r.awaitStatus(service, model.AllocRunning)
	r.stopAlloc(service)
	r.awaitStatus(service, model.AllocComplete)
	if got := r.notes(batch) + ", " + r.notes(service); got != "ran, +t -t +t -t" {
		t.Errorf("the tasks noted %q", got)
	}
}

func TestFoldersOfAllocationsThatWereNeverStoredAreTidied(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	r.halt()
	bare, used := allocdir.Dir(filepath.Join(r.dir, "alloc", model.NewID())), allocdir.Dir(filepath.Join(r.dir, "alloc", model.NewID()))
	for _, dir := range []allocdir.Dir{bare, used} {
		testkit.Must(t, errors.Join(dir.Make(), dir.MakeTask("t", 1), os.WriteFile(dir.Path("t/secrets/key"), nil, 0o600)))
	}
	testkit.Must(t, os.WriteFile(used.Path("alloc/data/rows"), nil, 0o600))
	r.boot()
	r.apply(link.Delta{Full: true})
	exists := func(path string) bool { _, err := os.Stat(path); return err == nil }
	r.await("false false true", func() string {
		return fmt.Sprint(exists(bare.Path()), exists(used.Path("t/secrets/key")), exists(used.Path("alloc/data/rows")))
	})
}

func TestTasksOutlastNewServersUntilTheseAreRestored(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	kept, dropped := r.place("service", shell("t", waits("t"), "")), r.place("service", shell("t", waits("t"), ""))
	r.apply(link.Delta{Full: true, ClusterID: "old", Allocs: []*model.Allocation{kept, dropped}})
	r.awaitNotes(kept, "+t")
	r.awaitNotes(dropped, "+t")
	r.apply(link.Delta{Full: true, ClusterID: "new"})
	r.apply(link.Delta{Full: true, ClusterID: "new", Restored: true, Allocs: []*model.Allocation{kept}})
	r.awaitNotes(dropped, "+t -t")
	if notes := r.notes(kept); notes != "+t" {
		t.Errorf("the task noted %q", notes)
	}
	r.apply(link.Delta{Full: true, ClusterID: "third"})
	r.call("PUT", "gc", "")
	r.await("true", func() string { return fmt.Sprint(!r.isLive(kept.ID)) })
}

func TestADiskOutlivesARestoreThatForgetsItsHolder(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	saved := r.place("service", "ephemeral_disk { sticky = true }",
		shell("t", "cd $NOMAD_ALLOC_DIR/data; printf x >>f; note $(cat f); "+waits("t"), ""))
	r.awaitNotes(saved, "x +t")
	r.awaitNotes(r.replace(saved), "xx +t")
	r.apply(link.Delta{Full: true, Restored: true, Allocs: []*model.Allocation{saved}})
	r.awaitNotes(r.replace(saved), "xxx +t")
}

func TestASuccessorThatWasStoredBeforeTheStopWaitsForTheServers(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	first := r.place("service", "ephemeral_disk { sticky = true }",
		shell("t", "cd $NOMAD_ALLOC_DIR/data; printf x >>f; note $(cat f); "+waits("t"), ""))
	r.awaitNotes(first, "x +t")
	stopped, next := *first, *first
	next.ID, next.PreviousAllocation = model.NewID(), first.ID
	testkit.Must(t, alloc.New(r.shared, &next).Save())
	r.boot()
	testkit.Eventually(r, "its folder", func() error {
		_, err := os.Stat(r.Runner(next.ID).Dir().Path("alloc/data"))
		return err
	})
	stopped.DesiredStatus, stopped.AllocModifyIndex = model.AllocDesiredStop, 1
	r.apply(link.Delta{Full: true, Allocs: []*model.Allocation{&stopped, &next}})
	r.awaitNotes(&next, "xx +t")
}
