package schedule_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
	"caravan/internal/spec/jobcheck"
	"caravan/internal/spec/jobspec"
)

// world is a leader with the real store and scheduler, and a clock that the test moves.
type world struct {
	t         testing.TB
	config    config.Server
	state     *store.State
	scheduler interface{ React(*store.Txn) time.Time }
	seed      uint64
	now, wake time.Time
	// committed sees every commit.
	committed func(*store.Commit)
}

func newWorld(t testing.TB, seed uint64) *world {
	w := &world{t: t, config: config.Default().Server, state: store.Empty(), seed: seed, committed: func(*store.Commit) {}}
	w.now = time.Date(2026, time.March, 7, 12, 0, 0, 0, time.UTC)
	w.elect()
	w.must(func(tx *store.Txn) error {
		store.Namespaces.Put(tx, &model.Namespace{Name: "default"})
		store.NodePools.Put(tx, &model.NodePool{Name: "default"})
		store.NodePools.Put(tx, &model.NodePool{Name: "all"})
		store.SchedulerConfig.Put(tx, &model.SchedulerConfiguration{PreemptionConfig: model.PreemptionConfig{SystemSchedulerEnabled: true}})
		return nil
	})
	return w
}

// elect replaces the leader, which forgets all that is not in the store.
func (w *world) elect() {
	scheduler := schedule.New(w.state, w.config, builtin.Descriptors)
	w.seed += 1 << 32
	scheduler.Seed(w.seed)
	w.scheduler = scheduler
	_ = w.batch() // only a request can fail
}

// batch runs requests in one transaction, and lets the scheduler work until it rests. It returns the last error.
func (w *world) batch(requests ...func(*store.Txn) error) (err error) {
	for round := 0; round == 0 || !w.wake.IsZero() && !w.wake.After(w.now); round++ {
		if round > 5000 {
			w.t.Fatal("the scheduler never rests")
		}
		tx := w.state.Begin(w.now)
		for _, request := range requests {
			tx.Next()
			err = tx.Try(func() error { return request(tx) })
		}
		requests, w.wake = nil, w.scheduler.React(tx)
		if commit := tx.Commit(); commit != nil {
			w.state = commit.State
			w.committed(commit)
		}
	}
	return err
}

func (w *world) must(request func(*store.Txn) error) {
	w.t.Helper()
	if err := w.batch(request); err != nil {
		w.t.Fatal(err)
	}
}

// wait moves the clock, and wakes the scheduler whenever it asked for that.
func (w *world) wait(d time.Duration) {
	end := w.now.Add(d)
	for !w.wake.IsZero() && !w.wake.After(end) {
		w.now = w.wake.UTC()
		_ = w.batch() // only a request can fail
	}
	w.now = end
}

func (w *world) collect() {
	sweep := &schedule.Sweep{Config: w.config, Force: true}
	for finished := false; !finished; {
		w.must(func(tx *store.Txn) error {
			finished = sweep.Step(tx)
			return nil
		})
	}
}

func (w *world) job(id string) *model.Job { return store.Jobs.Get(w.state, "default", id) }

func (w *world) register(job *model.Job) func(*store.Txn) error {
	return func(tx *store.Txn) error {
		_, err := schedule.Register(tx, w.config, schedule.Registration{Job: job})
		return err
	}
}

// jobText is a job of one group and one task, with further text for each of the three.
type jobText struct {
	inResources     string
	id, kind, image string
	// container has the task run its image on the docker driver.
	container              bool
	count, memory          int
	inJob, inGroup, inTask string
}

func (j jobText) parse(t testing.TB) *model.Job {
	t.Helper()
	text := fmt.Sprintf("job %q {\ntype = %q\n%s\ngroup \"g\" {\ncount = %d\n%s\ntask \"t\" {\ndriver = \"raw_exec\"\n%s\n"+
		"config { command = %q }\nresources {\nmemory = %d\n%s}\n}\n}\n}",
		j.id, j.kind, j.inJob, j.count, j.inGroup, j.inTask, j.image, j.memory, j.inResources)
	if j.container {
		text = strings.NewReplacer(`"raw_exec"`, `"docker"`, "config { command", "config { image").Replace(text)
	}
	job := parseJob(t, text)
	job.SetDefaults()
	if errs, _ := jobcheck.Check(job, builtin.Descriptors); len(errs) > 0 {
		t.Fatalf("%v\n%s", errs, text)
	}
	return job
}

// parseJob returns a job as written.
func parseJob(t testing.TB, text string) *model.Job {
	t.Helper()
	file, err := jobspec.Parse(jobspec.Source{Name: "job.hcl", Text: []byte(text), Sealed: true})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return file.Job
}

func newNode(name string, memory int64) *model.Node {
	return &model.Node{
		ID: name, Name: name, Datacenter: "dc1", Meta: map[string]string{}, Attributes: map[string]string{"kernel.name": "linux", model.FormatAttribute: "2"},
		Drivers:     map[string]*model.DriverInfo{"raw_exec": {Detected: true, Healthy: true}, "docker": {Detected: true, Healthy: true}},
		HostVolumes: map[string]*model.HostVolumeInfo{},
		NodeResources: &model.NodeResources{
			Cpu:    model.NodeCpuResources{CpuShares: 16000, TotalCpuCores: 4, ReservableCpuCores: []uint16{0, 1, 2, 3}},
			Memory: model.NodeMemoryResources{MemoryMB: memory}, Disk: model.NodeDiskResources{DiskMB: 100_000},
			Networks:       []*model.NetworkResource{{Mode: "host", IP: "10.0.0.1"}},
			MinDynamicPort: 20000, MaxDynamicPort: 20015,
		},
	}
}

// report is a node's word on an allocation. verdict may be nil.
func report(a *model.Allocation, status string, verdict *bool) func(*store.Txn) error {
	return func(tx *store.Txn) error {
		said := &model.AllocStatus{ID: a.ID, ClientStatus: status, TaskStates: map[string]*model.TaskState{"t": {State: model.TaskRunning, StartedAt: tx.Now()}}}
		if before := a.TaskStates["t"]; before != nil {
			said.TaskStates["t"].StartedAt = before.StartedAt
		}
		if status == model.AllocFailed {
			said.TaskStates["t"].Failed = true
			said.TaskStates["t"].Events = []*model.TaskEvent{{Type: model.EventTerminated, DisplayMessage: "Exit Code: 1"}}
		}
		if verdict != nil {
			said.Health = &model.AllocHealth{DeploymentID: a.DeploymentID, Healthy: *verdict, Reason: "its check failed"}
		}
		said.Services = []*model.ServiceRegistration{{ID: a.ID, ServiceName: a.JobID}}
		schedule.ApplyStatus(tx, a.NodeID, []*model.AllocStatus{said})
		return nil
	}
}

// reportMore repeats a node's last word on an allocation, with something added.
func reportMore(a *model.Allocation, add func(*model.AllocStatus)) func(*store.Txn) error {
	return func(tx *store.Txn) error {
		said := &model.AllocStatus{ID: a.ID, ClientStatus: a.ClientStatus, TaskStates: a.TaskStates, Turn: a.Turn, Pulled: a.Pulled}
		add(said)
		schedule.ApplyStatus(tx, a.NodeID, []*model.AllocStatus{said})
		return nil
	}
}

func pulled(said *model.AllocStatus) { said.Pulled = true }

func restarted(a *model.Allocation, failure string) func(*store.Txn) error {
	return reportMore(a, func(said *model.AllocStatus) {
		said.Restarted = &model.RestartResult{ID: a.RestartOrder.ID, Failure: failure}
	})
}

func (w *world) planRebalance() *schedule.Rebalance {
	found, err := schedule.PlanRebalance(w.t.Context(), w.state, w.config, builtin.Descriptors, func(*model.Job) bool { return true }, w.now)
	if err != nil {
		w.t.Fatal(err)
	}
	return found
}
