package services

import (
	"iter"
	"strings"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

// Declaration is a service block, with the variables that need no node filled in.
type Declaration struct {
	*model.Service
	// Name hides the block's own.
	Name  string
	Group *model.TaskGroup
	// Task is empty for a service of the group.
	Task string
	job  *model.Job
}

// Expand fills in those variables of a text that need no node.
func (d Declaration) Expand(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return KnownVariables(d.job, d.Group, "${NOMAD_TASK_NAME}", d.Task).Replace(text)
}

// DeclaredIn returns the services of a group and of its tasks.
func DeclaredIn(job *model.Job, group *model.TaskGroup) (all []Declaration) {
	add := func(task string, services []*model.Service) {
		for _, s := range services {
			d := Declaration{Service: s, Group: group, Task: task, job: job}
			d.Name = d.Expand(s.Name)
			all = append(all, d)
		}
	}
	add("", group.Services)
	for _, task := range group.Tasks {
		add(task.Name, task.Services)
	}
	return all
}

// Declaring yields the blocks of a service name, each with its job's latest version. That may be stopped.
func Declaring(r store.Reader, name model.MeshName) iter.Seq2[*model.Job, Declaration] {
	return func(yield func(*model.Job, Declaration) bool) {
		for c := range ServiceClaims.All(r, strings.ToLower(name.Name), name.Namespace) {
			job := store.Jobs.Get(r, c.Namespace, c.JobID)
			for _, group := range model.Val(job).TaskGroups {
				for _, d := range DeclaredIn(job, group) {
					if d.Name == name.Name && !yield(job, d) {
						return
					}
				}
			}
		}
	}
}
