package schedule_test

import (
	"fmt"
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/testkit"
)

const benchJobSize = 200

func benchWorld(tb testing.TB, nodes int) *world {
	w := newWorld(tb, 1)
	w.must(func(tx *store.Txn) error {
		for i := range nodes {
			node := newNode(model.NewID(), 1<<20)
			node.NodeResources.Cpu.CpuShares, node.NodeResources.Disk.DiskMB, node.Meta["rack"] = 1<<16, 1<<30, fmt.Sprint(i%20)
			if err := schedule.RegisterNode(tx, node); err != nil {
				return err
			}
		}
		return nil
	})
	return w
}

// BenchmarkPlacement registers, plans and places jobs, up to the transaction's commit.
func BenchmarkPlacement(b *testing.B) {
	for _, nodes := range []int{1000, 10000} {
		for _, mode := range [][2]string{{"binpack", ""}, {"spread", `spread { attribute = "${meta.rack}" }`}} {
			b.Run(fmt.Sprintf("%s/nodes=%d", mode[0], nodes), func(b *testing.B) {
				w := benchWorld(b, nodes)
				job := jobText{id: "job", kind: "service", image: "x", count: benchJobSize, memory: 16, inGroup: mode[1]}.parse(b)
				for i := 0; b.Loop(); i++ {
					next := *job
					next.ID = fmt.Sprint("job", i)
					w.must(w.register(&next))
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(store.Allocs.Len(w.state)), "ns/placement")
			})
		}
	}
}

// A job far larger than one transaction is placed over many, and a small one does not wait for it.
func TestAHugeJobHoldsNoOtherUp(t *testing.T) {
	w := benchWorld(t, 100)
	small := w.register(jobText{id: "small", kind: "batch", image: "x", count: 1, memory: 16}.parse(t))
	huge := w.register(jobText{id: "huge", kind: "service", image: "x", count: 10000, memory: 16}.parse(t))
	for _, request := range []func(*store.Txn) error{huge, small} {
		tx := w.state.Begin(w.now)
		if err := request(tx); err != nil {
			t.Fatal(err)
		}
		if wake := w.scheduler.React(tx); !wake.Equal(w.now) || len(tx.Changes()) > 2000 {
			t.Fatalf("%d rows were written, and the next wake is %v", len(tx.Changes()), wake)
		}
		w.state = tx.Commit().State
	}
	if w.job("small").Status != model.JobStatusRunning {
		t.Error("the small job was not placed at once")
	}
	w.elect()
	names := map[string]bool{}
	for a := range store.AllocsByJob.All(w.state, "default", "huge") {
		names[a.Name] = true
	}
	state := store.LatestDeployment(w.state, w.job("huge")).TaskGroups["g"]
	if len(names) != 10000 || store.Allocs.Len(w.state) != 10001 || state.PlacedAllocs != 10000 || store.OpenEvals.Len(w.state) != 0 {
		t.Errorf("%d names in %d allocations, %+v, %d open evaluations", len(names), store.Allocs.Len(w.state), state, store.OpenEvals.Len(w.state))
	}
}

func TestCoresAreGivenOnceAndMemoryMaxOnlyWhenAllowed(t *testing.T) {
	w := newWorld(t, 1)
	w.must(func(tx *store.Txn) error { return schedule.RegisterNode(tx, newNode("n1", 1000)) })
	run := func(id string, cores int) *model.AllocatedTaskResources {
		job := jobText{id: id, kind: "batch", image: "x", count: 1, memory: 100}.parse(t)
		*job.TaskGroups[0].Tasks[0].Resources = model.Resources{Cores: cores, MemoryMB: 100, MemoryMaxMB: 5000}
		w.must(w.register(job))
		return model.Val(model.Val(store.AllocsByJob.First(w.state, "default", id)).AllocatedResources).Tasks["t"]
	}
	if got := fmt.Sprint(*run("first", 3)); got != "{{12000 [0 1 2]} {100 0 <nil>} [] []}" {
		t.Errorf("the first has %s", got)
	}
	if got := run("greedy", 2); got != nil {
		t.Errorf("two cores were found: %+v", got)
	}
	w.must(func(tx *store.Txn) error {
		store.SchedulerConfig.Put(tx, &model.SchedulerConfiguration{MemoryOversubscriptionEnabled: true})
		return nil
	})
	if got := fmt.Sprint(*run("last", 1)); got != "{{4000 [3]} {100 5000 <nil>} [] []}" {
		t.Errorf("the last has %s", got)
	}
}

func TestASlowMachineWritesFewerRowsAtOnce(t *testing.T) {
	for perLook, want := range map[time.Duration]int{0: 900, 100 * time.Microsecond: 400, time.Second: 251} {
		w := benchWorld(t, 100)
		var clock time.Time
		w.scheduler.(*schedule.Scheduler).Timed(func() time.Time { clock = clock.Add(perLook); return clock })
		tx := w.state.Begin(w.now)
		testkit.Must(t, w.register(jobText{id: "large", kind: "batch", image: "x", count: 900, memory: 16}.parse(t))(tx))
		w.scheduler.React(tx)
		if got := store.Allocs.Len(tx); got < want || got > want+1 {
			t.Errorf("at %v a row, %d were placed at once, want %d", perLook, got, want)
		}
		w.state = tx.Commit().State
		w.must(func(*store.Txn) error { return nil })
		if got := store.Allocs.Len(w.state); got != 900 {
			t.Errorf("at %v a row, %d were placed in the end", perLook, got)
		}
	}
}
