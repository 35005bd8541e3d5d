package jobs

import (
	"iter"

	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func find(q feature.Query, prefix string) iter.Seq2[string, string] {
	return feature.OfJobs(q, feature.InNamespaces(q, store.Jobs, prefix), func(j *model.Job) (string, string, string) {
		return j.Namespace, j.ID, j.ID
	})
}

func offerNames(q feature.Query, offer feature.Offer) {
	for job := range feature.InNamespaces(q, store.Jobs, "") {
		if !q.ShowsJob(job.Namespace, job.ID) {
			continue
		}
		offer("jobs", job.Name, job.Namespace, job.ID)
		if q.Who.Job(job.Namespace, job.ID, acl.ReadJob) {
			offerPartsOf(job, offer)
		}
	}
}

func offerPartsOf(job *model.Job, offer feature.Offer) {
	for _, group := range job.TaskGroups {
		offer("groups", group.Name, job.Namespace, job.ID)
		for _, service := range group.Services {
			offer("services", service.Name, job.Namespace, job.ID, group.Name)
		}
		for _, task := range group.Tasks {
			offer("tasks", task.Name, job.Namespace, job.ID, group.Name)
			for _, service := range task.Services {
				offer("services", service.Name, job.Namespace, job.ID, group.Name, task.Name)
			}
			for key, context := range map[string]string{"image": "images", "command": "commands", "class": "classes"} {
				if value, ok := task.Config[key].(string); ok {
					offer(context, value, job.Namespace, job.ID, group.Name, task.Name)
				}
			}
		}
	}
}
