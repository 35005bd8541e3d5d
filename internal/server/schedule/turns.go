package schedule

import (
	"cmp"
	"slices"

	"caravan/internal/model"
	"caravan/internal/server/plan"
	"caravan/internal/server/store"
)

// rolls holds the jobs in whose rolling restarts something has happened.
type rolls struct {
	moved orderedSet[jobKey]
	// failed holds the allocations whose turns have just failed.
	failed map[string]bool
}

func (r *rolls) observe(before, after *model.Allocation) {
	was, now := model.Val(before.Turn), model.Val(after.Turn)
	if was == now && (now.Number == 0 || takesPart(before) == takesPart(after) && before.JobModifyIndex == after.JobModifyIndex) {
		return
	}
	r.moved.add(ownerOf(after))
	if now.State == model.TurnFailed && was.State != model.TurnFailed {
		if r.failed == nil {
			r.failed = map[string]bool{}
		}
		r.failed[after.ID] = true
	}
}

func takesPart(a *model.Allocation) bool {
	return !a.Terminal() && a.ClientStatus != model.AllocUnknown
}

// answerTurns grants the turns for which there is room, and refuses all that wait behind one that has failed.
func (s *Scheduler) answerTurns() {
	pending := s.rolls
	s.rolls = rolls{}
	for _, key := range pending.moved.items {
		delete(s.turnsAwaited, key)
		job := store.Jobs.Get(s.tx, key.namespace, key.id)
		if job == nil || SetAside(s.tx, job) != nil {
			continue
		}
		outer := s.begin(key, s.allowanceOf(key))
		allocs := map[string][]*model.Allocation{}
		for a := range store.AllocsByJob.All(s.tx, key.namespace, key.id) {
			allocs[a.TaskGroup] = append(allocs[a.TaskGroup], a)
			if takesPart(a) && model.Val(a.Turn).State == model.TurnWaiting && a.AnswerTo(a.Turn) == nil {
				s.turnsAwaited[key] = true
			}
		}
		for _, group := range job.TaskGroups {
			for a, answer := range answers(group, allocs[group.Name], pending.failed) {
				answered := *a
				answered.TurnAnswer = answer
				putWanted(s.tx, &answered)
			}
		}
		s.stint.Store(outer)
	}
}

// answers decides the open requests of one group, in the order of the allocations' names.
func answers(
	group *model.TaskGroup, allocs []*model.Allocation, failed map[string]bool,
) func(yield func(*model.Allocation, *model.TurnAnswer) bool) {
	var waiting []*model.Allocation
	var haltedBy string
	room := model.Val(model.Val(group.Update).MaxParallel)
	if room == 0 {
		room = len(allocs)
	}
	for _, a := range allocs {
		if a.Turn == nil {
			if plan.Out(a, group) {
				room--
			}
			continue
		}
		if failed[a.ID] {
			haltedBy = a.ID
		}
		switch answer := a.AnswerTo(a.Turn); {
		case !takesPart(a):
		case a.Restarting() || a.Turn.State != model.TurnWaiting || answer != nil && answer.HaltedBy == "":
			room--
		case answer == nil:
			waiting = append(waiting, a)
		}
	}
	// One that is out already goes first, since its restart costs nothing more.
	order := func(a *model.Allocation) int {
		if plan.Out(a, group) {
			return -1
		}
		return a.Index()
	}
	slices.SortFunc(waiting, func(a, b *model.Allocation) int { return cmp.Or(order(a)-order(b), cmp.Compare(a.ID, b.ID)) })
	if haltedBy == "" {
		waiting = waiting[:min(len(waiting), max(room, 0))]
	}
	return func(yield func(*model.Allocation, *model.TurnAnswer) bool) {
		for _, a := range waiting {
			if !yield(a, &model.TurnAnswer{Number: a.Turn.Number, HaltedBy: haltedBy}) {
				return
			}
		}
	}
}
