package schedule_test

import (
	"slices"
	"strings"

	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

// runChange has the commands of restarts, moves and queues.
func (s *script) runChange(command string, args []string) error {
	first, rest := append(args, "")[0], args[min(1, len(args)):]
	switch command {
	case "pulled":
		return s.batch(reportMore(s.alloc(first), pulled))
	case "restarted":
		return s.batch(restarted(s.alloc(first), strings.Join(rest, " ")))
	case "restarting":
		return s.batch(reportMore(s.alloc(first), func(said *model.AllocStatus) {
			events := []*model.TaskEvent{{Type: model.EventRestarting, DisplayMessage: "Task restarting in 0s", Time: s.now.UnixNano()}}
			said.ClientStatus = model.AllocPending
			said.TaskStates = map[string]*model.TaskState{"t": {State: model.TaskPending, Restarts: 1, Events: events}}
		}))
	case "turn":
		return s.batch(reportMore(s.alloc(first), func(said *model.AllocStatus) {
			said.Turn = map[bool]*model.Turn{true: {Number: 1, State: model.TurnWaiting}}[len(rest) == 0]
		}))
	case "restart":
		return s.batch(func(tx *store.Txn) error { return only(schedule.BeginRestart(tx, s.job(first), restartSpec(rest))) })
	case "resume-restart":
		return s.batch(func(tx *store.Txn) error { return only(schedule.ResumeRestart(tx, s.job(first))) })
	case "cancel-restart":
		return s.batch(func(tx *store.Txn) error { return only(schedule.CancelRestart(tx, s.job(first))) })
	case "undrain":
		return s.batch(func(tx *store.Txn) error { return schedule.SetDrain(tx, first, schedule.Drain{MarkEligible: true}) })
	case "dispatch":
		order := schedule.Order{IdPrefixTemplate: rest[0], Priority: number(append(rest, "")[1])}
		return s.batch(func(tx *store.Txn) error { return only(schedule.Dispatch(tx, s.config, s.job(first), order)) })
	case "rebalance":
		found := s.planRebalance()
		s.sayRelocations(found.Relocations)
		if first != "dry" {
			return s.batch(found.Apply)
		}
	case "preview-drain":
		found, err := schedule.PreviewDrain(s.t.Context(), s.state, s.config, builtin.Descriptors, first, model.DrainSpec{Deadline: 1}, s.now)
		s.sayRelocations(found)
		return err
	default:
		s.t.Fatalf("no command %q", command)
	}
	return nil
}

func restartSpec(settings []string) model.RestartSpec {
	spec := model.RestartSpec{Reschedule: slices.Contains(settings, "reschedule"), PauseBetween: slices.Contains(settings, "ask")}
	for _, setting := range settings {
		switch key, value, _ := strings.Cut(setting, "="); key {
		case "batch":
			spec.BatchSize = number(value)
		case "wait":
			spec.BatchWait = duration(value)
		case "on-error":
			spec.OnError = value
		case "task":
			spec.Tasks = append(spec.Tasks, value)
		case "group":
			spec.Groups = append(spec.Groups, value)
		}
	}
	return spec
}

func (s *script) sayRelocations(all []model.Relocation) {
	if len(all) == 0 {
		s.say("nothing")
	}
	for _, r := range all {
		first := map[bool]string{true: "starting first"}[r.StartsFirst]
		words := []string{r.AllocID, r.Outcome, r.To, first, r.Reason}
		s.say("%s", strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " | "))
	}
}
