package schedule_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"caravan/internal/feature/why/diagnose"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/place"
	"caravan/internal/server/plan"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the simulation's first seed")
	seeds     = flag.Uint64("seeds", 40, "how many seeds the simulation plays")
)

const simulatedSteps = 250

// TestSimulation plays random histories. Each subtest is named for its seed;
// -seed N -seeds 1 plays it again.
func TestSimulation(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count = min(count, 3)
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			s := &simulation{world: newWorld(t, seed), chance: rand.New(rand.NewPCG(seed, 1)), texts: map[string]jobText{}, done: map[string]bool{}}
			s.committed = s.check
			defer func() {
				if t.Failed() {
					t.Logf("the last steps:\n%s", strings.Join(s.history[max(0, len(s.history)-14):], "\n"))
				}
			}()
			for i := range 4 {
				s.must(s.addNode(i, 1000))
			}
			for range simulatedSteps {
				s.step()
			}
			s.settle()
		})
	}
}

type simulation struct {
	*world
	chance  *rand.Rand
	texts   map[string]jobText
	history []string
	// done holds the batch work that has completed, by run and place.
	done map[string]bool
}

var (
	simulatedJobs  = []string{"service1", "service2", "service3", "batch1", "system1", "sysbatch1"}
	simulatedNodes = []string{"n0", "n1", "n2", "n3", "n4", "n5"}
)

func pick[T any](s *simulation, items ...T) T { return items[s.chance.IntN(len(items))] }

func (s *simulation) log(format string, args ...any) {
	s.history = append(s.history, s.now.Format(time.TimeOnly)+" "+fmt.Sprintf(format, args...))
}

func (s *simulation) addNode(i int, memory int64) func(*store.Txn) error {
	node := newNode(fmt.Sprint("n", i), memory)
	node.Meta["rack"] = fmt.Sprint("r", i%3)
	node.HostVolumes["data"] = &model.HostVolumeInfo{Name: "data", ID: node.ID}
	modes := []*model.HostVolumeCapability{{AccessMode: model.AccessSingleWriter}, {AccessMode: model.AccessMultiWriter}}
	return func(tx *store.Txn) error {
		store.HostVolumes.Put(tx, &model.HostVolume{ID: node.ID, Name: "data", Namespace: "default", NodeID: node.ID, RequestedCapabilities: modes})
		return schedule.RegisterNode(tx, node)
	}
}

func (s *simulation) step() {
	switch roll := s.chance.IntN(100); {
	case roll < 10:
		d := pick(s, time.Second, 20*time.Second, 3*time.Minute, 11*time.Minute)
		s.log("wait %s", d)
		s.wait(d)
	case roll < 12:
		s.log("elect")
		s.elect()
	case roll < 13:
		s.log("collect")
		s.collect()
	case roll < 55:
		s.log("nodes report")
		_ = s.batch(s.reports(false)...)
	default:
		var requests []func(*store.Txn) error
		for range pick(s, 1, 1, 1, 3) {
			requests = append(requests, s.request())
		}
		_ = s.batch(requests...) // many are rightly refused
	}
	s.checkNothingIsOverlooked()
	for job := range store.Jobs.All(s.state) {
		if d := diagnose.Job(s.state, job, s.now); d.Verdict == model.VerdictFailing && len(d.Findings) == 0 {
			s.t.Fatalf("%s is failing, and nothing says why", job.ID)
		}
	}
}

func (s *simulation) request() func(*store.Txn) error {
	id, n, flip := pick(s, simulatedJobs...), s.chance.IntN(len(simulatedNodes)), s.chance.IntN(2) == 0
	kind := pick(s, "run", "run", "run", "run", "stop", "scale", "promote", "promote", "pause", "abort", "stop-alloc",
		"silent", "register", "register", "register", "drain", "undrain", "undrain", "purge-node", "policy", "restart", "restart", "rebalance")
	s.log("%s %s n%d %v", kind, id, n, flip)
	node, count := simulatedNodes[n], int64(s.chance.IntN(6))
	if kind == "run" {
		return s.register(s.vary(id).parse(s.t))
	}
	if kind == "rebalance" {
		return s.planRebalance().Apply
	}
	return func(tx *store.Txn) error {
		job := store.Jobs.Get(tx, "default", id)
		d := model.Val(store.DeploymentsByJob.First(tx, "default", id))
		switch {
		case kind == "stop":
			schedule.Deregister(tx, s.config, "default", id, schedule.Removal{Purge: flip})
		case kind == "scale" && job != nil:
			return only(schedule.Scale(tx, s.config, job, "g", model.ScalingEvent{Count: &count}, nil))
		case kind == "restart" && job != nil:
			return only(schedule.BeginRestart(tx, job, model.RestartSpec{Reschedule: flip, BatchSize: int(count) / 2}))
		case kind == "promote":
			return only(schedule.Promote(tx, d.ID, nil))
		case kind == "pause":
			return only(schedule.Pause(tx, d.ID, flip))
		case kind == "abort" && flip:
			return only(schedule.Fail(tx, s.config, d.ID))
		case kind == "stop-alloc":
			return only(schedule.StopAlloc(tx, model.Val(store.AllocsByJob.First(tx, "default", id)).ID, schedule.Stop{}))
		case kind == "silent":
			schedule.MarkSilent(tx, node)
		case kind == "register":
			return s.addNode(n, 1000)(tx)
		case kind == "drain":
			return schedule.SetDrain(tx, node, schedule.Drain{Spec: &model.DrainSpec{Deadline: time.Duration(count-1) * time.Minute, IgnoreSystemJobs: flip}})
		case kind == "undrain":
			return schedule.SetDrain(tx, node, schedule.Drain{MarkEligible: true})
		case kind == "purge-node" && flip:
			return only(schedule.PurgeNode(tx, node))
		case kind == "policy":
			store.SchedulerConfig.Put(tx, &model.SchedulerConfiguration{
				SchedulerAlgorithm: []string{"binpack", "spread"}[count%2],
				PreemptionConfig:   model.PreemptionConfig{SystemSchedulerEnabled: true, ServiceSchedulerEnabled: flip},
			})
		}
		return nil
	}
}

// vary returns the next version of a job: the same, a small change, or a new one altogether.
func (s *simulation) vary(id string) jobText {
	text, known := s.texts[id]
	switch roll := s.chance.IntN(10); {
	case known && roll < 1:
	case known && roll < 5:
		text.image = fmt.Sprint("image", s.chance.IntN(3))
	case known && roll < 6:
		text.inTask = fmt.Sprintf("kill_timeout = \"%ds\"", 1+s.chance.IntN(3))
	default:
		text = jobText{id: id, kind: strings.TrimRight(id, "123"), image: "image0", count: 1, memory: pick(s, 50, 100, 300)}
		text.inJob = fmt.Sprintf("priority = %d", pick(s, 30, 50, 70))
		parts := []string{
			pick(s, "", "", "constraint {\nattribute = \"${meta.rack}\"\noperator = \"!=\"\nvalue = \"r0\"\n}"),
			pick(s, "", "network {\nport \"a\" {}\nport \"b\" {}\n}", "network {\nport \"a\" { static = "+fmt.Sprint(20000+slices.Index(simulatedJobs, id)*100)+" }\n}"),
			pick(s, "", "", "disconnect { lost_after = \"5m\" }", "disconnect {\nlost_after = \"5m\"\nreplace = false\n}",
				"disconnect {\nlost_after = \"9m\"\nreconcile = \"keep_replacement\"\n}"),
		}
		if !strings.HasPrefix(id, "sys") {
			text.count = s.chance.IntN(6)
			parts = append(parts, pick(s, "", "", "constraint { distinct_hosts = true }", "spread { attribute = \"${meta.rack}\" }"))
		}
		if mode := map[string]string{"service1": model.AccessSingleWriter, "batch1": model.AccessMultiWriter}[id]; mode != "" {
			parts = append(parts, pick(s, "", fmt.Sprintf("volume \"v\" {\ntype = \"host\"\nsource = \"data\"\naccess_mode = %q\n}", mode)))
		}
		if !strings.Contains(id, "batch") {
			canary := pick(s, 0, 0, 1, 2)
			parts = append(parts, fmt.Sprintf("update {\nmax_parallel = %d\ncanary = %d\nauto_revert = %v\nauto_promote = %v\n%s\n}",
				pick(s, 1, 1, 2), canary, pick(s, true, false), canary > 0 && pick(s, true, false), s.surge(id)))
			parts = append(parts, pick(s, "", "", predeployTask))
		}
		if id == "service2" {
			parts = append(parts, "migrate {\n"+s.surge(id)+"\n}")
		}
		if id == "service3" {
			parts = append(parts, pick(s, "", `depends_on { job = "service2" }`, `depends_on { job = "batch1" }`),
				pick(s, "", `affinity { job = "service1" }`))
		}
		text.container = pick(s, true, false)
		text.inGroup = strings.Join(parts, "\n")
	}
	s.texts[id] = text
	s.log("  %+v", strings.ReplaceAll(fmt.Sprint(text), "\n", " "))
	return text
}

const predeployTask = "task \"migrate\" {\ndriver = \"raw_exec\"\nlifecycle { hook = \"predeploy\" }\n" +
	"config { command = \"migrate\" }\nresources { memory = 50 }\n}"

func (s *simulation) surge(id string) string {
	if id != "service2" && id != "service3" {
		return ""
	}
	return pick(s, "", "max_surge = 1", "max_surge = 2")
}

// reports moves allocations on, as their nodes would. Unless all is well, some stay behind and some fail.
func (s *simulation) reports(well bool) (requests []func(*store.Txn) error) {
	for a := range store.AllocsByNode.Every(s.state) {
		roll := s.chance.IntN(100)
		switch node := store.Nodes.Get(s.state, a.NodeID); {
		case a.Finished() || node.Status != model.NodeReady || !well && roll < 30:
		case a.Stopped():
			requests = append(requests, report(a, model.AllocComplete, nil))
		case a.OnStandby():
			requests = append(requests, reportMore(a, func(said *model.AllocStatus) {
				said.ClientStatus, said.Pulled = model.AllocPending, true
			}))
		case a.Restarting() && a.ClientStatus == model.AllocRunning:
			requests = append(requests, restarted(a, ""))
		case a.ClientStatus != model.AllocRunning:
			requests = append(requests, report(a, model.AllocRunning, nil))
		case !well && roll < 33:
			requests = append(requests, report(a, model.AllocFailed, nil))
		case plan.IsBatch(a):
			if well || roll < 50 {
				requests = append(requests, report(a, model.AllocComplete, nil))
			}
		case a.Health() == nil:
			requests = append(requests, report(a, model.AllocRunning, new(well || roll > 36)))
		}
	}
	return requests
}

// check holds after every commit.
func (s *simulation) check(commit *store.Commit) {
	for node := range store.Nodes.All(s.state) {
		s.checkNode(node)
	}
	for _, change := range commit.Changes {
		before, a, _ := store.Allocs.Changed(change)
		if a == nil {
			continue
		}
		s.log("    %s %s v%d on %s: %s/%s %s", model.ShortID(a.ID), a.Name, a.JobVersion, a.NodeID, a.DesiredStatus, a.ClientStatus, a.DesiredDescription)
		if before == nil && !a.Predeploy && a.JobModifyIndex == model.Val(s.job(a.JobID)).JobModifyIndex {
			s.checkPredeployed(a)
		}
		if before != nil && !before.Stopped() && a.DesiredDescription == plan.Updating && model.Val(a.Health()) && a.JobType == model.JobTypeService {
			if next := store.Allocs.Get(s.state, a.NextAllocation); !model.Val(next.Health()) { // a surge takes nothing away
				s.checkRollout(s.job(a.JobID))
			}
		}
		summary := store.Summaries.Get(s.state, "default", a.JobID)
		if !plan.IsBatch(a) || summary == nil || a.JobModifyIndex < summary.RunSince {
			continue
		}
		work := fmt.Sprint(summary.RunSince, a.Name)
		if a.JobType == model.JobTypeSysBatch {
			work += fmt.Sprint(a.NodeID, model.Val(store.Nodes.Get(s.state, a.NodeID)).CreateIndex)
		}
		if before == nil && s.done[work] {
			s.t.Fatalf("%s had finished, and runs again", a.Name)
		}
		s.done[work] = s.done[work] || a.ClientStatus == model.AllocComplete && !a.Stopped()
	}
	s.checkSummaries()
}

func (s *simulation) checkNode(node *model.Node) {
	var memory int64
	var writers []string
	ports, present := map[int]bool{}, map[string]*model.Allocation{}
	for a := range store.AllocsByNode.All(s.state, node.ID) {
		if a.Terminal() || a.OnStandby() {
			continue
		}
		memory += place.SizeOf(a.AllocatedResources).Memory
		if a.Predeploy {
			continue
		}
		for _, port := range a.AllocatedResources.Shared.Ports {
			if ports[port.Value] {
				s.t.Fatalf("port %d is given twice on %s", port.Value, node.ID)
			}
			ports[port.Value] = true
		}
		job := store.JobOf(s.state, a)
		if volume := job.TaskGroups[0].Volumes["v"]; volume != nil {
			writers = append(writers, volume.AccessMode)
		}
		for _, c := range job.TaskGroups[0].Constraints {
			twin := present[a.JobID]
			shares := twin != nil && twin.JobModifyIndex == a.JobModifyIndex && len(twin.AllocStates)+len(a.AllocStates) == 0
			if c.Operand == "!=" && node.Meta["rack"] == c.RTarget || c.Operand == model.OpDistinctHosts && shares {
				s.t.Fatalf("%s on %s breaks %s", a.Name, node.ID, c)
			}
		}
		if job.IsSystem() && present[a.JobID] != nil {
			s.t.Fatalf("%s is twice on %s", a.Name, node.ID)
		}
		present[a.JobID] = a
	}
	if len(writers) > 1 && slices.Contains(writers, model.AccessSingleWriter) {
		s.t.Fatalf("the volume of %s has the writers %v", node.ID, writers)
	}
	if memory > place.CapacityOf(node).Memory {
		s.t.Fatalf("%s is overbooked, with %d MiB", node.ID, memory)
	}
}

// checkPredeployed holds whenever an allocation of a job's latest version is placed.
func (s *simulation) checkPredeployed(a *model.Allocation) {
	since := store.Summaries.Get(s.state, "default", a.JobID).PredeploySince
	succeeded := slices.ContainsFunc(store.AllocsByJob.List(s.state, "default", a.JobID), func(run *model.Allocation) bool {
		return plan.PredeployCounts(run, since) && run.ClientStatus == model.AllocComplete
	})
	if since != 0 && !succeeded {
		s.t.Fatalf("%s is placed before its predeploy task has succeeded", a.Name)
	}
}

// checkRollout holds whenever a rollout takes a healthy allocation away.
func (s *simulation) checkRollout(job *model.Job) {
	group, serving := job.TaskGroups[0], 0
	for a := range store.AllocsByJob.All(s.state, "default", job.ID) {
		justUpdated := a.Health() == nil && a.ClientStatus == model.AllocRunning && a.AllocModifyIndex > a.CreateIndex
		if !a.Terminal() && (model.Val(a.Health()) || justUpdated || a.ClientStatus == model.AllocUnknown) {
			serving++
		}
	}
	// A restart that overlaps it may have as many out as its own batch allows.
	out := *group.Update.MaxParallel
	if restart := store.Restarts.Get(s.state, "default", job.ID); restart.Active() {
		out = max(out, restart.BatchSize)
	}
	if serving < *group.Count-out {
		s.t.Fatalf("the rollout of %s leaves %d of %d healthy, with max_parallel %d", job.ID, serving, *group.Count, *group.Update.MaxParallel)
	}
}

func (s *simulation) checkSummaries() {
	for summary := range store.Summaries.All(s.state) {
		var want model.GroupSummary
		for a := range store.AllocsByJob.All(s.state, "default", summary.JobID) {
			if a.JobModifyIndex >= summary.CreateIndex {
				want.Count(a.ClientStatus, 1)
			}
		}
		if got := summary.Summary["g"]; got.Starting != want.Starting || got.Running != want.Running || got.Unknown != want.Unknown || got.Failed < want.Failed {
			s.t.Fatalf("the summary of %s is %+v, and its allocations are %+v", summary.JobID, got, want)
		}
	}
	for instance := range store.Services.All(s.state) {
		if a := store.Allocs.Get(s.state, instance.AllocID); a == nil || a.Finished() {
			s.t.Fatalf("a registration of %s has outlived its allocation", instance.ServiceName)
		}
	}
}

// checkNothingIsOverlooked has a new leader plan every job. It must find nothing to do.
func (s *simulation) checkNothingIsOverlooked() {
	tx := s.state.Begin(s.now)
	schedule.New(s.state, s.config, builtin.Descriptors).React(tx)
	for _, change := range tx.Changes() {
		_, _, evaluation := store.Evals.Changed(change)
		if _, _, summary := store.Summaries.Changed(change); !evaluation && !summary {
			s.t.Fatalf("a new leader would write %.900s", fmt.Sprintf("%T %+v", change.New, change.New))
		}
	}
}

// settle mends every fault, expects each job at its count, and then an empty store once all are stopped.
func (s *simulation) settle() {
	s.log("settle")
	for i := range 18 {
		s.must(s.addNode(i, 10000))
		s.must(func(tx *store.Txn) error {
			return schedule.SetDrain(tx, fmt.Sprint("n", i), schedule.Drain{MarkEligible: true})
		})
	}
	for round := range 60 {
		_ = s.batch(s.reports(true)...)
		for _, id := range simulatedJobs {
			if round == 3 {
				text, known := s.texts[id]
				if !known {
					text = s.vary(id) // another may depend on it
				}
				text.image = "good"
				s.must(s.register(text.parse(s.t)))
			}
			if d := store.DeploymentsByJob.First(s.state, "default", id); d.Active() {
				_ = s.batch(func(tx *store.Txn) error { return only(schedule.Promote(tx, d.ID, nil)) })
			}
		}
		s.wait(10 * time.Second)
	}
	for job := range store.Jobs.All(s.state) {
		want, got := *job.TaskGroups[0].Count, 0
		if job.IsSystem() {
			want *= 18 - 6*len(job.TaskGroups[0].Constraints)
		}
		for a := range store.AllocsByJob.All(s.state, "default", job.ID) {
			if a.JobModifyIndex == job.JobModifyIndex && !a.Stopped() && a.ClientStatus != model.AllocFailed && !a.Predeploy {
				got++
			} else if !a.Finished() {
				s.t.Fatalf("%s of version %d is still %s", a.Name, a.JobVersion, a.ClientStatus)
			}
		}
		if d := diagnose.Job(s.state, job, s.now); got != want || d.Verdict != model.VerdictHealthy {
			s.t.Fatalf("%s settles at %d of %d: %+v", job.ID, got, want, d)
		}
	}
	for _, id := range simulatedJobs {
		s.must(func(tx *store.Txn) error {
			schedule.Deregister(tx, s.config, "default", id, schedule.Removal{})
			return nil
		})
	}
	_ = s.batch(s.reports(true)...)
	s.wait(25 * time.Hour)
	for _, table := range s.state.Tables() {
		if table.Rows > 0 && !strings.Contains("host_volumes nodes node_pools namespaces scheduler_config", table.Name) {
			s.t.Errorf("%d rows of %s were never collected", table.Rows, table.Name)
		}
	}
}
