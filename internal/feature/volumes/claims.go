package volumes

import (
	"maps"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

// stickyClaim is a sticky volume that binds an allocation, and those that follow it, to a node.
type stickyClaim struct {
	ID, Namespace, JobID, TaskGroupName, AllocID, VolumeID, VolumeName string
	model.Indexes
}

// stickyClaims finds the claims by ID. They are not stored: the latest allocation of each name holds them.
func stickyClaims(r store.Reader) map[string]stickyClaim {
	claims := map[string]stickyClaim{}
	for job := range store.Jobs.All(r) {
		if !slices.ContainsFunc(job.TaskGroups, (*model.TaskGroup).HasStickyVolume) {
			continue
		}
		latest := map[string]*model.Allocation{}
		for a := range store.AllocsByJob.All(r, job.Namespace, job.ID) {
			if a.JobModifyIndex >= job.CreateIndex && a.NextAllocation == "" && a.CreateIndex > model.Val(latest[a.Name]).CreateIndex {
				latest[a.Name] = a
			}
		}
		for _, a := range latest {
			node := store.Nodes.Get(r, a.NodeID)
			for name, request := range sourcesOf(r, a) {
				if id := derivedID(a.Namespace + "/" + a.Name + "/" + name); request.Sticky && !a.Unbound && node != nil {
					claims[id] = stickyClaim{id, a.Namespace, a.JobID, a.TaskGroup, a.ID, model.Val(node.HostVolumes[name]).ID, name, a.Indexes}
				}
			}
		}
	}
	return claims
}

func listClaims(c *httpapi.Call) (any, error) {
	asked := func(name, actual string) bool { return c.Query.Get(name) == "" || c.Query.Get(name) == actual }
	sorted := slices.SortedFunc(maps.Values(stickyClaims(c.State)), func(a, b stickyClaim) int { return strings.Compare(a.ID, b.ID) })
	return httpapi.List(c, httpapi.Where(slices.Values(sorted), func(claim stickyClaim) bool {
		return c.Sees(claim.Namespace) && strings.HasPrefix(claim.ID, c.Query.Get("prefix")) && asked("claim_id", claim.ID) &&
			asked("job_id", claim.JobID) && asked("task_group", claim.TaskGroupName) && asked("volume_name", claim.VolumeName)
	}), func(claim stickyClaim) string { return claim.ID }, httpapi.Whole)
}

func deleteClaim(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		claim, found := stickyClaims(tx)[c.Param("id")]
		if !found || claim.Namespace != c.Namespace() {
			return nil, fault.NotFound("task group volume claim does not exist")
		}
		schedule.Unbind(tx, store.Allocs.Get(tx, claim.AllocID))
		return httpapi.IndexAnswer{Index: tx.Index()}, nil
	})
}
