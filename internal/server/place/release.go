package place

import (
	"caravan/internal/model"
	"caravan/internal/spec/driverspec"
)

// needOfNode says what keeps a group off the nodes of older releases.
func needOfNode(job *model.Job, group *model.TaskGroup, drivers driverspec.Set) model.NodeNeed {
	need := job.NeedOfNode(group)
	if need.Format <= 2 && leavesHostAccessToNode(job, group, drivers) {
		return model.NodeNeed{Format: 2, What: "the check of its settings for host-access"}
	}
	return need
}

// leavesHostAccessToNode reports whether only its node can tell if a group asks for what its job may not have.
func leavesHostAccessToNode(job *model.Job, group *model.TaskGroup, drivers driverspec.Set) bool {
	if job.MayReachHost() {
		return false
	}
	for _, task := range group.Tasks {
		for _, reach := range drivers.Named(task.Driver).Reaches(task.Config, nil) {
			if reach.Needs == driverspec.HostAccess && !reach.OnEngine {
				return true
			}
		}
	}
	return false
}
