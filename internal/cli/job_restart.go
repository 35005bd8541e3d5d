package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

func jobRestartCommands() []*command {
	return []*command{{
		name: "job restart", args: "JOB", setup: jobRestart,
		summary: "Restart or replace a job's allocations, in batches",
		details: "A batch is over when its tasks run again. The command does the work, so stopping it stops the restart.",
		example: "job restart -batch-size 25% -batch-wait 30s web",
	}}
}

// restart is one run of "job restart".
type restart struct {
	*call
	groups, tasks                      *[]string
	allTasks, reschedule, noDelay, yes *bool
	size, pause, onError               *string
	printing                           sync.Mutex
}

func jobRestart(c *call) func() error {
	c.verboseFlag()
	r := &restart{
		call:   c,
		groups: c.listFlag("group", "<group> Only this group"), tasks: c.listFlag("task", "<task> Only this task"),
		allTasks:   c.boolFlag("all-tasks", "Run the whole lifecycle again, finished tasks too"),
		reschedule: c.boolFlag("reschedule", "Replace the allocations, perhaps on other nodes"),
		noDelay:    c.boolFlag("no-shutdown-delay", "With -reschedule, skip the tasks' shutdown_delay"),
		yes:        c.boolFlag("yes", "Answer every question with yes"),
		size:       c.flags.String("batch-size", "1", "<n|n%> How many allocations at a time"),
		pause:      c.flags.String("batch-wait", "0s", "<duration|ask> The pause between batches"),
		onError:    c.flags.String("on-error", "ask", "<ask|fail> What to do when a batch fails"),
	}
	return c.onJob(r.run)
}

func (r *restart) run(job *api.Job) error {
	pause, err := time.ParseDuration(*r.pause)
	switch {
	case err != nil && *r.pause != "ask":
		return fmt.Errorf(`-batch-wait must be a duration such as 30s, or "ask", not %q`, *r.pause)
	case *r.onError != "ask" && *r.onError != "fail":
		return fmt.Errorf(`-on-error must be "ask" or "fail", not %q`, *r.onError)
	case len(*r.tasks) > 0 && (*r.allTasks || *r.reschedule):
		return errors.New("-task cannot be used with -all-tasks or -reschedule")
	}
	allocs, err := r.choose(job)
	if err != nil || len(allocs) == 0 {
		return r.done(err, "No allocations to restart")
	}
	digits, isPercent := strings.CutSuffix(*r.size, "%")
	size, err := strconv.Atoi(digits)
	if err != nil || size < 1 {
		return fmt.Errorf("-batch-size must be a number or percentage above zero, not %q", *r.size)
	} else if isPercent {
		size = (len(allocs)*min(size, 100) + 99) / 100
	}
	r.step("Restarting %s", plural(len(allocs), "allocation"))
	var failures []error
	for i, batch := range slices.Collect(slices.Chunk(allocs, size)) {
		if i > 0 {
			r.sleep(pause)
			if *r.pause == "ask" && !*r.yes {
				if err := r.confirm("Go on with the next batch?"); err != nil {
					return err
				}
			}
		}
		if now, err := get[*api.Job](r.call, route("job/%s", *job.ID)); err != nil || *now.Version != *job.Version {
			return cmp.Or(err, errors.New("the job has changed, so the restart stops here"))
		}
		if err := r.batch(batch); err != nil {
			failures = append(failures, err)
			if *r.onError == "fail" || !*r.yes && (!isTerminal(r.Stdin) || r.confirm(cleanLines(err.Error())+"\nGo on?") != nil) {
				break
			}
		}
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}
	r.step("Job restart finished")
	return r.done(nil, "\nJob restarted successfully!")
}

// choose returns the running allocations that the flags select.
func (r *restart) choose(job *api.Job) ([]*api.AllocationListStub, error) {
	known := map[string]bool{}
	for _, g := range job.TaskGroups {
		known["group "+*g.Name] = true
		for _, t := range g.Tasks {
			known["task "+t.Name] = true
		}
	}
	for kind, names := range map[string][]string{"group": *r.groups, "task": *r.tasks} {
		for _, name := range names {
			if !known[kind+" "+name] {
				return nil, fmt.Errorf("job %q has no %s %q", *job.ID, kind, name)
			}
		}
	}
	allocs, err := get[[]*api.AllocationListStub](r.call, route("job/%s/allocations", *job.ID))
	sortAllocs(allocs)
	return slices.DeleteFunc(allocs, func(a *api.AllocationListStub) bool {
		hasTask := len(*r.tasks) == 0 || slices.ContainsFunc(*r.tasks, func(name string) bool { return a.TaskStates[name] != nil })
		inGroup := len(*r.groups) == 0 || slices.Contains(*r.groups, a.TaskGroup)
		return !hasTask || !inGroup || a.ClientStatus != api.AllocClientStatusRunning || a.DesiredStatus != api.AllocDesiredStatusRun
	}), err
}

func (r *restart) batch(allocs []*api.AllocationListStub) error {
	errs := make([]error, len(allocs))
	var group sync.WaitGroup
	for i, a := range allocs {
		act, verb := r.inPlace, "Restarting"
		if *r.reschedule {
			act, verb = r.replace, "Rescheduling"
		}
		r.progress("%s allocation %q of group %q", verb, r.id(a.ID), a.TaskGroup)
		group.Go(func() {
			if err := act(a); err != nil {
				errs[i] = fmt.Errorf("allocation %s: %w", r.id(a.ID), err)
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

func (r *restart) inPlace(a *api.AllocationListStub) error {
	before, err := get[*api.Allocation](r.call, route("allocation/%s", a.ID))
	if err != nil {
		return err
	}
	names := *r.tasks
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		if name != "" && before.TaskStates[name] == nil {
			continue
		}
		request := api.AllocationRestartRequest{TaskName: name, AllTasks: *r.allTasks}
		if err := r.send(route("client/allocation/%s/restart", a.ID), request); err != nil {
			return err
		}
	}
	return watch(r.call, route("allocation/%s", a.ID), 10*time.Second, func(now *api.Allocation) (bool, error) {
		if model.IsFinished(now.ClientStatus) {
			return true, fmt.Errorf("it is now %s; \"%s why %s\" says why", now.ClientStatus, r.program, r.id(a.ID))
		}
		for name, was := range before.TaskStates {
			isChosen := was.State == model.TaskRunning && (len(*r.tasks) == 0 || slices.Contains(names, name))
			is := now.TaskStates[name]
			if isChosen && is != nil && (is.State == model.TaskPending || is.State == was.State && is.Restarts == was.Restarts) {
				return false, nil
			}
		}
		return true, nil
	})
}

func (r *restart) replace(a *api.AllocationListStub) error {
	stopped, err := put[api.AllocStopResponse](r.call,
		withQuery(route("allocation/%s/stop", a.ID), "no_shutdown_delay", *r.noDelay, "reschedule", true), nil)
	if err != nil {
		return err
	}
	return watch(r.call, route("job/%s/allocations", a.JobID), time.Second, func(allocs []*api.AllocationListStub) (bool, error) {
		sortAllocs(allocs)
		isSystem := a.JobType == model.JobTypeSystem || a.JobType == model.JobTypeSysBatch
		for _, next := range allocs {
			if next.Name != a.Name || next.CreateIndex <= a.CreateIndex || isSystem && next.NodeID != a.NodeID {
				continue
			}
			switch next.ClientStatus {
			case api.AllocClientStatusFailed:
				return true, fmt.Errorf("its replacement failed; \"%s why %s\" says why", r.program, r.id(next.ID))
			case api.AllocClientStatusPending:
				return false, nil
			}
			r.printing.Lock()
			defer r.printing.Unlock()
			r.progress("Allocation %q replaced by %q", r.id(a.ID), r.id(next.ID))
			return true, nil
		}
		if eval, err := get[evaluation](r.call, route("evaluation/%s", stopped.EvalID)); err == nil && eval.FailedTGAllocs[a.TaskGroup] != nil {
			return true, fmt.Errorf("there is no room for its replacement; \"%s why %s\" says why", r.program, a.JobID)
		}
		return false, nil
	})
}
