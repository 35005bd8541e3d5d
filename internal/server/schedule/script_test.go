package schedule_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"caravan/internal/feature/why/diagnose"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

var update = flag.Bool("update", false, "rewrite the output in testdata/")

// TestCases plays each file of testdata/, whose README gives the language.
func TestCases(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			t.Parallel()
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *update {
				if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != string(want) {
				t.Errorf("the output differs; run with -update and read the diff. Got:\n%s", got)
			}
		})
	}
}

type script struct {
	*world
	out   strings.Builder
	start time.Time
	// labels names allocations a1, a2, ... in the order of their making.
	labels map[string]string
	// texts remembers each job's last text, so that a run names only what differs.
	texts map[string]jobText
}

func play(t *testing.T, text string) string {
	s := &script{world: newWorld(t, 1), labels: map[string]string{}, texts: map[string]jobText{}}
	s.start, s.committed = s.now, s.describe
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		line := lines[i]
		if line == "" || line[0] == '#' || line[0] == '>' {
			s.out.WriteString(line + "\n")
		}
		if !strings.HasPrefix(line, ">") {
			continue
		}
		var blocks []string
		for ; i+1 < len(lines) && strings.HasPrefix(lines[i+1], "|"); i++ {
			s.out.WriteString(lines[i+1] + "\n")
			blocks = append(blocks, strings.TrimSpace(lines[i+1][1:]))
		}
		words := strings.Fields(line[1:])
		if err := s.run(words[0], words[1:], blocks); err != nil {
			s.say("error: %v", err)
		}
	}
	return s.out.String()
}

var randomID = regexp.MustCompile(`\b[0-9a-f]{8}(-[0-9a-f-]{27})?\b`)

func (s *script) say(format string, args ...any) {
	s.out.WriteString(randomID.ReplaceAllStringFunc(fmt.Sprintf(format, args...), func(id string) string {
		return cmp.Or(s.labels[model.ShortID(id)], "ID")
	}) + "\n")
}

func (s *script) run(command string, args, blocks []string) error {
	first := append(args, "")[0]
	change := func(f func(*store.Txn)) error { return s.batch(func(tx *store.Txn) error { f(tx); return nil }) }
	steer := func(f func(tx *store.Txn, id string) (schedule.Steered, error)) error {
		return s.batch(func(tx *store.Txn) error { return only(f(tx, store.LatestDeployment(tx, s.job(first)).ID)) })
	}
	switch command {
	case "nodes":
		return s.addNodes(args)
	case "volume":
		return s.batch(s.addVolume(args))
	case "move-volume":
		return change(func(tx *store.Txn) { moveVolume(tx, first, args[1]) })
	case "csi":
		return change(func(tx *store.Txn) { store.CSIVolumes.Put(tx, csiVolume(args)) })
	case "run":
		return s.batch(s.register(s.jobFrom(args, blocks)))
	case "plan":
		before := s.texts[first]
		defer func() { s.texts[first] = before }()
		return s.preview(s.jobFrom(args, blocks))
	case "stop", "purge":
		return change(func(tx *store.Txn) {
			schedule.Deregister(tx, s.config, "default", first, schedule.Removal{Purge: command == "purge"})
		})
	case "scale":
		event := model.ScalingEvent{Count: new(int64(number(args[1])))}
		return s.batch(func(tx *store.Txn) error { return only(schedule.Scale(tx, s.config, s.job(first), "g", event, nil)) })
	case "force-reschedule":
		return s.batch(func(tx *store.Txn) error { return only(schedule.Evaluate(tx, s.job(first), true)) })
	case "stop-alloc":
		return s.batch(func(tx *store.Txn) error { return only(schedule.StopAlloc(tx, s.alloc(first).ID, schedule.Stop{})) })
	case "unbind":
		return change(func(tx *store.Txn) { schedule.Unbind(tx, s.alloc(first)) })
	case "promote":
		return steer(func(tx *store.Txn, id string) (schedule.Steered, error) { return schedule.Promote(tx, id, nil) })
	case "pause", "resume":
		return steer(func(tx *store.Txn, id string) (schedule.Steered, error) {
			return schedule.Pause(tx, id, command == "pause")
		})
	case "abort":
		return steer(func(tx *store.Txn, id string) (schedule.Steered, error) { return schedule.Fail(tx, s.config, id) })
	case "healthy", "unhealthy", "running", "failed", "complete":
		return s.reportAll(command, args)
	case "silent":
		return change(func(tx *store.Txn) { schedule.MarkSilent(tx, first) })
	case "alive":
		return change(func(tx *store.Txn) { schedule.MarkAlive(tx, first) })
	case "drain":
		spec := &model.DrainSpec{Deadline: duration(args[1]), IgnoreSystemJobs: slices.Contains(args, "ignore-system")}
		return s.batch(func(tx *store.Txn) error { return schedule.SetDrain(tx, first, schedule.Drain{Spec: spec}) })
	case "eligible", "ineligible":
		return s.batch(func(tx *store.Txn) error { return schedule.SetEligibility(tx, first, command) })
	case "purge-node":
		return s.batch(func(tx *store.Txn) error { return only(schedule.PurgeNode(tx, first)) })
	case "policy":
		policy := model.SchedulerConfiguration{SchedulerAlgorithm: first, PauseEvalBroker: first == "paused"}
		policy.PreemptionConfig.ServiceSchedulerEnabled = first == "preempt"
		return change(func(tx *store.Txn) { store.SchedulerConfig.Put(tx, &policy) })
	case "wait":
		s.wait(duration(first))
	case "elect": // after the given time with no leader
		s.now = s.now.Add(duration(first))
		s.elect()
	case "why":
		s.explain(diagnose.Job(s.state, s.job(first), s.now))
	case "gc":
		s.collect()
		fallthrough
	case "rows":
		s.say("jobs=%d versions=%d allocs=%d evals=%d deployments=%d nodes=%d", store.Jobs.Len(s.state), store.JobVersions.Len(s.state),
			store.Allocs.Len(s.state), store.Evals.Len(s.state), store.Deployments.Len(s.state), store.Nodes.Len(s.state))
	default:
		return s.runChange(command, args)
	}
	return nil
}

func only[T any](_ T, err error) error { return err }

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func duration(text string) time.Duration {
	d, _ := time.ParseDuration(text)
	return d
}

func (s *script) addNodes(args []string) error {
	var requests []func(*store.Txn) error
	for name := range strings.SplitSeq(args[0], ",") {
		node := newNode(name, 1000)
		for _, setting := range args[1:] {
			switch key, value, _ := strings.Cut(setting, "="); key {
			case "memory":
				node.NodeResources.Memory.MemoryMB = int64(number(value))
			case "reserved":
				node.ReservedResources = &model.NodeReservedResources{Memory: model.NodeMemoryResources{MemoryMB: int64(number(value))}}
			case "dc":
				node.Datacenter = value
			case "format":
				node.Attributes[model.FormatAttribute] = value
			case "pool":
				node.NodePool = value
			case "volume":
				node.HostVolumes[value] = &model.HostVolumeInfo{Name: value}
			case "gpus", "numa", "csi":
				equip(node, key, value)
			default:
				node.Meta[key] = value
			}
		}
		requests = append(requests, func(tx *store.Txn) error { return schedule.RegisterNode(tx, node) })
	}
	return s.batch(requests...)
}

// addVolume makes a dynamic host volume from: NAME NODE NAMESPACE [MODE...].
func (s *script) addVolume(args []string) func(*store.Txn) error {
	volume := &model.HostVolume{ID: args[0] + "@" + args[1], Name: args[0], NodeID: args[1], Namespace: args[2]}
	for _, mode := range args[3:] {
		volume.RequestedCapabilities = append(volume.RequestedCapabilities, &model.HostVolumeCapability{AccessMode: "single-node-" + mode})
	}
	return func(tx *store.Txn) error {
		node := *store.Nodes.Get(tx, volume.NodeID)
		node.HostVolumes = maps.Clone(node.HostVolumes)
		node.HostVolumes[volume.Name] = &model.HostVolumeInfo{Name: volume.Name, ID: volume.ID}
		store.HostVolumes.Put(tx, volume)
		return schedule.RegisterNode(tx, &node)
	}
}

// moveVolume begins to move a job's own volume to a node, or ends that with "done" or "cancel".
func moveVolume(tx *store.Txn, name, step string) {
	volume := *store.HostVolumes.Get(tx, model.OwnVolumeID("default", name))
	switch step {
	case "done":
		volume.NodeID, volume.Move = volume.Move.NodeID, nil
	case "cancel":
		volume.Move = &model.VolumeMove{NodeID: volume.Move.NodeID, Failure: "it was cancelled"}
	default:
		volume.Move = &model.VolumeMove{NodeID: step}
	}
	store.HostVolumes.Put(tx, &volume)
}

func (s *script) jobFrom(args, blocks []string) *model.Job {
	text := cmp.Or(s.texts[args[0]], jobText{id: args[0], kind: "service", image: "one", count: 1, memory: 100})
	for _, setting := range args[1:] {
		switch key, value, _ := strings.Cut(setting, "="); key {
		case "type":
			text.kind = value
		case "count":
			text.count = number(value)
		case "memory":
			text.memory = number(value)
		case "driver":
			text.container = value == "docker"
		case "image":
			text.image = value
		default:
			s.t.Fatalf("no setting %q", key)
		}
	}
	if len(blocks) > 0 {
		text.inJob, text.inGroup, text.inTask, text.inResources = "", "", "", ""
	}
	for _, block := range blocks {
		block = strings.NewReplacer("; ", "\n", "{ ", "{\n", " }", "\n}").Replace(block) + "\n"
		if rest, ok := strings.CutPrefix(block, "job:"); ok {
			text.inJob += rest
		} else if rest, ok := strings.CutPrefix(block, "task:"); ok {
			text.inTask += rest
		} else if rest, ok := strings.CutPrefix(block, "resources:"); ok {
			text.inResources += rest
		} else {
			text.inGroup += block
		}
	}
	s.texts[text.id] = text
	return text.parse(s.t)
}

func (s *script) alloc(label string) *model.Allocation {
	for a := range store.Allocs.All(s.state) {
		if s.labels[model.ShortID(a.ID)] == label {
			return a
		}
	}
	s.t.Fatalf("no allocation %q", label)
	return nil
}

func (s *script) reportAll(word string, labels []string) error {
	status, verdict := word, (*bool)(nil)
	if strings.HasSuffix(word, "healthy") {
		status, verdict = model.AllocRunning, new(word == "healthy")
	}
	var requests []func(*store.Txn) error
	for _, label := range labels {
		requests = append(requests, report(s.alloc(label), status, verdict))
	}
	for a := range store.Allocs.All(s.state) {
		if len(labels) > 0 || a.Finished() || store.Nodes.Get(s.state, a.NodeID).Status != model.NodeReady {
			continue
		}
		if a.Stopped() {
			requests = append(requests, report(a, model.AllocComplete, nil))
		} else {
			requests = append(requests, report(a, status, verdict))
		}
	}
	return s.batch(requests...)
}

func (s *script) preview(job *model.Job) error {
	preview, err := schedule.Preview(context.Background(), s.state, s.config, builtin.Descriptors, schedule.Registration{Job: job}, true, s.now)
	if err != nil {
		return err
	}
	for _, group := range preview.Diff.TaskGroups {
		var notes []string
		for _, task := range group.Tasks {
			notes = append(notes, task.Annotations...)
		}
		s.say("%s: %v %v", group.Type, group.Updates, notes)
	}
	s.sayFindings(preview.Findings)
	return nil
}

func (s *script) explain(d *model.Diagnosis) {
	s.say("%s: %s", d.Verdict, d.Summary)
	s.sayFindings(d.Findings)
}

func (s *script) sayFindings(findings []model.Finding) {
	for _, f := range findings {
		s.say("  %s", strings.Join(slices.DeleteFunc([]string{f.Message, f.Detail, f.Cure}, func(part string) bool { return part == "" }), " | "))
	}
}

// describe says what the scheduler decided, and leaves out what nodes reported.
func (s *script) describe(commit *store.Commit) {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, change := range commit.Changes {
		if before, r, _ := store.Restarts.Changed(change); r != nil && model.Val(before).Status != r.Status {
			add("restart %s: %s", r.JobID, strings.Join(append([]string{r.Status}, r.Failures...), "; "))
		} else if before, a, _ := store.Allocs.Changed(change); a != nil {
			if line := s.describeAlloc(before, a); line != "" {
				add("%s", line)
			}
		} else if before, d, _ := store.Deployments.Changed(change); d != nil && model.Val(before).StatusDescription != d.StatusDescription {
			add("deployment %s v%d: %s", d.JobID, d.JobVersion, d.StatusDescription)
		} else if before, job, _ := store.Jobs.Changed(change); job != nil && (before == nil || before.Status != job.Status) {
			add("job %s: %s", job.ID, job.Status)
		} else if before, n, _ := store.Nodes.Changed(change); n != nil && before != nil && (before.Status != n.Status || before.Drain && !n.Drain) {
			add("node %s: %s (%s)", n.Name, n.Status, n.Events[len(n.Events)-1].Message)
		} else if before, e, _ := store.Evals.Changed(change); e != nil && e.Status == model.EvalBlocked {
			if metrics := model.Val(e.FailedTGAllocs["g"]); before == nil || !maps.Equal(before.QueuedAllocations, e.QueuedAllocations) {
				add("blocked %s: %d queued, filtered %v, exhausted %v", e.JobID, e.QueuedAllocations["g"], metrics.ConstraintFiltered, metrics.DimensionExhausted)
			}
		}
	}
	for _, line := range lines {
		s.say("%s %s", s.now.Sub(s.start), line)
	}
}

func (s *script) describeAlloc(before, a *model.Allocation) string {
	if before == nil {
		s.labels[model.ShortID(a.ID)] = fmt.Sprint("a", len(s.labels)+1)
		line := fmt.Sprintf("place %s %s v%d on %s", a.ID, a.Name, a.JobVersion, a.NodeName) + equipmentOf(a)
		if a.IsCanary() {
			line += " as canary"
		}
		if a.PreviousAllocation != "" {
			line += " after " + a.PreviousAllocation
		}
		if a.OnStandby() {
			line += ", to pull first"
		} else if a.Takeover != nil {
			line += ", to start first"
		}
		return line
	}
	switch {
	case !before.Stopped() && a.Stopped():
		return fmt.Sprintf("%s %s: %s", a.DesiredStatus, a.ID, a.DesiredDescription)
	case before.ClientStatus != a.ClientStatus && (a.ClientStatus == model.AllocUnknown || a.ClientStatus == model.AllocLost):
		return a.ClientStatus + " " + a.ID
	case before.JobVersion != a.JobVersion:
		return fmt.Sprintf("update %s to v%d", a.ID, a.JobVersion)
	case before.RestartOrder != a.RestartOrder:
		return "restart " + a.ID
	case before.TurnAnswer != a.TurnAnswer:
		return "turn of " + a.ID
	}
	return ""
}
