//go:build linux

package alloc

import (
	"caravan/internal/model"
)

// orderHistory is how the servers' latest RestartOrder stands. It has a key of its own, which format 1 passes over.
type orderHistory struct {
	ID     string
	Trial  trial
	Result *model.RestartResult `cbor:",omitempty"`
}

// obeyRestartOrder restarts the tasks once for each order, and then judges them as a rollout would.
func (r *Runner) obeyRestartOrder() {
	if !r.alloc.Restarting() || r.past.Ending != nil || r.standing == doubted {
		return
	}
	order := r.alloc.RestartOrder
	if r.order.ID != order.ID {
		r.order = orderHistory{ID: order.ID, Trial: trial{Since: r.now}}
		r.unsaved |= orderPart
		names := order.Tasks
		if len(names) == 0 {
			names = []string{""}
		}
		for _, name := range names {
			_, _ = r.orderRestart(name, order.AllTasks) // a task that is of another group, or does not run, needs none
		}
		r.Wake()
		return
	}
	if r.order.Result != nil || r.past.Rerun {
		return
	}
	if verdict := r.try(&r.order.Trial, r.updateCriteria()); verdict != nil {
		r.order.Result = &model.RestartResult{ID: order.ID, Failure: verdict.Reason}
		r.unsaved |= orderPart
		r.reportAgain()
	}
}
