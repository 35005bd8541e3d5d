package plan

import (
	"maps"
	"strconv"

	"caravan/internal/model"
)

const (
	forcesCreate  = "forces create"
	forcesDestroy = "forces destroy"
	forcesInPlace = "forces in-place update"
	forcesReplace = "forces create/destroy update"
)

// Annotate marks on the difference between two versions what each part does to allocations. from may be nil.
func Annotate(diff *model.JobDiff, from, to *model.Job, counts map[string]*model.DesiredUpdates) {
	for _, group := range diff.TaskGroups {
		n := model.Val(counts[group.Name])
		group.Updates = map[string]uint64{
			"ignore": n.Ignore, "create": n.Place, "migrate": n.Migrate, "destroy": n.Stop,
			"in-place update": n.InPlaceUpdate, "create/destroy update": n.DestructiveUpdate, "canary": n.Canary,
		}
		maps.DeleteFunc(group.Updates, func(_ string, count uint64) bool { return count == 0 })
		for _, field := range group.Fields {
			before, _ := strconv.Atoi(field.Old)
			after, _ := strconv.Atoi(field.New)
			if field.Name == "Count" && after > before {
				field.Annotations = []string{forcesCreate}
			} else if field.Name == "Count" && after < before {
				field.Annotations = []string{forcesDestroy}
			}
		}
		for _, task := range group.Tasks {
			switch {
			case task.Type == model.DiffNone:
			case group.Type == model.DiffAdded:
				task.Annotations = []string{forcesCreate}
			case group.Type == model.DiffDeleted:
				task.Annotations = []string{forcesDestroy}
			case task.Type != model.DiffEdited || taskNeedsReplace(from.Group(group.Name).Task(task.Name), to.Group(group.Name).Task(task.Name)):
				task.Annotations = []string{forcesReplace}
			default:
				task.Annotations = []string{forcesInPlace}
			}
		}
	}
}

func taskNeedsReplace(from, to *model.Task) bool {
	alone := func(task *model.Task) *model.Job {
		return &model.Job{TaskGroups: []*model.TaskGroup{{Tasks: []*model.Task{task}}}}
	}
	return model.NeedsReplace(alone(from), alone(to), "")
}
