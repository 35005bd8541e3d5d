package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

// runHere does the restart from this process, while the cluster is being upgraded and its servers cannot.
func (r *restart) runHere(job *api.Job, spec model.RestartSpec) error {
	allocs, err := r.choose(job)
	if err != nil || len(allocs) == 0 {
		return r.done(err, "No allocations to restart")
	}
	size := max(spec.BatchSize, (len(allocs)*min(spec.BatchPercent, 100)+99)/100)
	r.step("Restarting %s", plural(len(allocs), "allocation"))
	var failures []error
	for i, batch := range slices.Collect(slices.Chunk(allocs, size)) {
		if i > 0 {
			r.sleep(spec.BatchWait)
			if spec.PauseBetween {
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
