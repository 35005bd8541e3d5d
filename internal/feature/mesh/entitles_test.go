package mesh

import (
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

func TestANodeIsEntitledOnlyToTheServicesPlacedOnIt(t *testing.T) {
	sidecar := &model.ConsulConnect{SidecarService: &model.ConsulSidecarService{}}
	job := &model.Job{Namespace: "default", ID: "shop", Name: "shop", JobModifyIndex: 7, TaskGroups: []*model.TaskGroup{
		{Name: "web", Services: []*model.Service{{Name: "${NOMAD_JOB_NAME}-web", Connect: sidecar}, {Name: "edge-${meta.rack}", Connect: sidecar}, {Name: "plain"}}},
		{Name: "db", Services: []*model.Service{{Name: "db", Connect: sidecar}}},
	}}
	tx := store.Empty().Begin(time.Now())
	store.JobVersions.Put(tx, job)
	for _, c := range []struct {
		rule, node, status, service string
		want                        bool
	}{
		{"its own service", "here", "running", "shop-web", true},
		{"one that the node names", "here", "running", "edge-r1", true},
		{"another group's", "here", "running", "db", false},
		{"a like name", "here", "running", "bank-web", false},
		{"one outside the mesh", "here", "running", "plain", false},
		{"another node's", "there", "running", "shop-web", false},
		{"one that has ended", "here", "complete", "shop-web", false},
	} {
		a := &model.Allocation{Namespace: "default", JobID: "shop", JobModifyIndex: 7, TaskGroup: "web", NodeID: "here"}
		a.ClientStatus = c.status
		if got := Entitles(tx, a, c.node, c.service); got != c.want {
			t.Errorf("%s: got %v", c.rule, got)
		}
	}
}
