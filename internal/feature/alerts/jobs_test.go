package alerts

import (
	"slices"
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

func TestAFailureInAPipelineIsOneAlert(t *testing.T) {
	now := time.Unix(1e9, 0)
	tx := store.Empty().Begin(now)
	for id, after := range map[string]string{"p1": "", "p2": "p1", "p3": "p2"} {
		group := &model.TaskGroup{Name: "g", ReschedulePolicy: &model.ReschedulePolicy{Attempts: new(0), Unlimited: new(false)}}
		if after != "" {
			group.DependsOn = []*model.Dependency{{Job: after}}
		}
		job := &model.Job{Namespace: "default", ID: id, Type: model.JobTypeBatch, TaskGroups: []*model.TaskGroup{group}}
		job.SetDefaults()
		job.Status = model.JobStatusDead
		store.Jobs.Put(tx, job)
		store.JobVersions.Put(tx, job)
		store.Summaries.Put(tx, &model.JobSummary{Namespace: "default", JobID: id})
	}
	first := store.Jobs.Get(tx, "default", "p1")
	store.Allocs.Put(tx, &model.Allocation{
		ID: model.NewID(), Namespace: "default", JobID: "p1", JobType: model.JobTypeBatch, TaskGroup: "g", Name: "p1.g[0]",
		JobModifyIndex: first.CreateIndex, DesiredStatus: model.AllocDesiredRun, ClientStatus: model.AllocFailed,
	})
	state := tx.Commit().State
	tx = state.Begin(now)
	for _, change := range newWatcher(config.Default(), now).review(state, surroundings{}, now) {
		change(tx)
	}
	var alerted []string
	for a := range Alerts.All(tx) {
		alerted = append(alerted, a.JobID)
	}
	if !slices.Equal(alerted, []string{"p1"}) {
		t.Errorf("there are alerts for %q", alerted)
	}
}
