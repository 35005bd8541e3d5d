package trial

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"caravan/internal/model"
)

// Record is a line of the ledger, in which all tasks say what they do.
type Record struct {
	Kind string
	// Slot is the allocation's name, such as db.g[0].
	Alloc, Slot, Node string
	Text              string
}

// The kinds of record.
const (
	// Started has a text that names the run.
	Started = "started"
	Stopped = "stopped"
	// Done is a batch task's end.
	Done = "done"
	// Unsynced says that the power was cut in the instant after Done.
	Unsynced = "unsynced"
	// Overlapped says that another writer of the slot was running on the node.
	Overlapped = "overlapped"
	// Found and Wrote have a sticky disk's word as their text.
	Found = "found"
	Wrote = "wrote"
)

// learn keeps the newest of what the servers have said of an allocation, since they collect it. The lock is held.
func (r *Trial) learn(a *model.Allocation) {
	if known := r.allocs[a.ID]; known == nil || known.ModifyIndex < a.ModifyIndex {
		a.Job, r.allocs[a.ID] = nil, a
	}
	for _, event := range model.Val(a.TaskStates["t"]).Events {
		if strings.HasPrefix(event.DisplayMessage, "Starting without the data") && !strings.Contains(r.emptied[a.ID], event.DisplayMessage) {
			r.emptied[a.ID] += event.DisplayMessage + ". "
		}
	}
}

// refresh learns what the event stream may have missed.
func (r *Trial) refresh(agent string) error {
	var stubs []*model.Allocation
	if err := r.get(agent+"/v1/allocations?task_states=false", &stubs); err != nil {
		return err
	}
	for _, stub := range stubs {
		r.mu.Lock()
		known := model.Val(r.allocs[stub.ID]).ModifyIndex
		r.mu.Unlock()
		if known >= stub.ModifyIndex {
			continue
		}
		var a model.Allocation
		if err := r.get(agent+"/v1/allocation/"+stub.ID, &a); err != nil {
			return err
		}
		r.mu.Lock()
		r.learn(&a)
		r.mu.Unlock()
	}
	return nil
}

// broken fails the test, and shows all that is known of the slot.
func (r *Trial) broken(promise int, slot, format string, args ...any) {
	if r.shown[slot] {
		return
	}
	r.shown[slot] = true
	var story []string
	for _, record := range r.Ledger() {
		if record.Slot == slot {
			story = append(story, fmt.Sprintf("%s on %s %s %s", model.ShortID(record.Alloc), record.Node, record.Kind, record.Text))
		}
	}
	r.t.Errorf("promise %d: %s: %s\nIts tasks said:\n%s\nIts allocations:\n%s",
		promise, slot, fmt.Sprintf(format, args...), strings.Join(story, "\n"), r.describe(slot))
}

func (r *Trial) describe(slot string) string {
	var lines []string
	for _, a := range r.allocs {
		if a.Name != slot {
			continue
		}
		text := fmt.Sprintf("%06d %s after %q on %s: %s/%s %s %v",
			a.CreateIndex, model.ShortID(a.ID), model.ShortID(a.PreviousAllocation), a.NodeName, a.DesiredStatus, a.ClientStatus, a.DesiredDescription, a.Problems)
		for _, event := range model.Val(a.TaskStates["t"]).Events {
			text += fmt.Sprintf("\n\t%s %s", clockOf(event.Time), event.DisplayMessage)
		}
		lines = append(lines, text)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// checkRuns checks the second and third promises.
func (r *Trial) checkRuns(ledger []Record) {
	starts, runs, done := map[string]uint64{}, map[string]bool{}, map[string]bool{}
	for _, record := range ledger {
		switch record.Kind {
		case Overlapped:
			r.broken(3, record.Slot, "%s started while another writer ran", record.Alloc)
		case Done, Unsynced:
			done[record.Slot] = record.Kind == Done
		case Started:
			starts[record.Alloc]++
			a := model.Val(r.allocs[record.Alloc])
			// The servers hear no more of one that they have given up.
			state := model.Val(a.TaskStates["t"])
			if runs[record.Alloc+record.Text] || state.State == model.TaskDead && a.ClientStatus != model.AllocLost && starts[record.Alloc] > state.Restarts+1 {
				r.broken(2, record.Slot, "%s ran more often than it was started", record.Alloc)
			}
			if done[record.Slot] {
				r.broken(2, record.Slot, "%s ran a batch task that had finished", record.Alloc)
			}
			runs[record.Alloc+record.Text] = true
		}
	}
}

// unfinishedBatch returns a slot of an acknowledged job that has neither run nor said why not.
func (r *Trial) unfinishedBatch(ledger []Record) string {
	over := map[string]bool{}
	for _, record := range ledger {
		over[record.Slot] = over[record.Slot] || record.Kind == Done
	}
	for _, a := range r.allocs {
		over[a.Name] = over[a.Name] || a.OutcomeUnknown() || a.Stopped() && model.Val(a.DesiredTransition.Migrate)
	}
	for _, id := range r.batches {
		for i := range batchCount {
			if slot := fmt.Sprintf("%s.g[%d]", id, i); !over[slot] {
				return slot
			}
		}
	}
	return ""
}

var oldCopy = regexp.MustCompile(`is on node (\S+), in alloc/(\S+) `)

// checkDisks checks the fourth promise: each start finds the last word of the one before.
func (r *Trial) checkDisks(ledger []Record) {
	final := map[string]string{}
	for _, record := range ledger {
		if record.Kind == Wrote {
			final[record.Alloc] = record.Text
		}
	}
	latest, used := map[string]string{}, map[string]bool{}
	for _, record := range ledger {
		switch own, restarted := latest[record.Alloc]; {
		case record.Kind == Wrote:
			latest[record.Alloc], used[record.Slot] = record.Text, true
		case record.Kind == Found && restarted && record.Text != own:
			r.broken(4, record.Slot, "%s wrote %q, and found %q when it restarted", record.Alloc, own, record.Text)
		case record.Kind == Found && !restarted:
			r.checkInheritance(record, final, used[record.Slot])
		}
	}
}

func (r *Trial) checkInheritance(found Record, final map[string]string, slotUsed bool) {
	source, excuse := found.Alloc, ""
	for source == found.Alloc || source != "" && final[source] == "" {
		if r.allocs[source] == nil {
			return // it came and was collected while the event stream was away
		}
		source, excuse = r.allocs[source].PreviousAllocation, excuse+r.emptied[source]
	}
	places := oldCopy.FindAllStringSubmatch(excuse, -1)
	switch {
	case source == "" && slotUsed && excuse == "":
		r.broken(4, found.Slot, "%s follows no allocation that had the disk", found.Alloc)
	case found.Text == final[source]:
	case len(places) == 0:
		r.broken(4, found.Slot, "%s found %q, and %s had left %q. %s", found.Alloc, found.Text, source, final[source], excuse)
	case !slices.ContainsFunc(places, func(place []string) bool { return r.wordAt(place[1], place[2]) == final[source] }):
		r.broken(4, found.Slot, "%s lacks its disk, and the old copy is not where its event says: %s", found.Alloc, excuse)
	}
}

func (r *Trial) wordAt(node, allocID string) string {
	word, _ := os.ReadFile(filepath.Join(r.DataDirs[node], "alloc", allocID, WordFile))
	return strings.TrimSpace(string(word))
}
