package schedule

import (
	"cmp"
	"slices"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

func (s *Scheduler) seeCSIVolume(before, after *model.CSIVolume) {
	s.cluster.SetCSIVolume(before, after)
	if after != nil {
		s.reconsiderVolumes()
	}
}

// reconsiderVolumes follows a volume that has come within reach of some node.
func (s *Scheduler) reconsiderVolumes() {
	s.retryWaiting()
	for _, key := range s.systemJobs.items {
		s.enqueue(key, cause{trigger: model.TriggerQueuedAllocs})
	}
}

func (s *Scheduler) seeAttachment(before, after *model.CSIAttachment) {
	if after == nil {
		s.wakePlugins(before.NodeID)
	}
}

// seeClaimsEnd follows an allocation that has given its volumes up. Any node may now have them.
func (s *Scheduler) seeClaimsEnd(a *model.Allocation) {
	s.retryWaiting()
	s.wakePlugins(a.NodeID)
}

// wakePlugins has the plugins of a draining node see whether they may leave.
func (s *Scheduler) wakePlugins(nodeID string) {
	if model.Val(s.cluster.Node(nodeID)).DrainStrategy == nil {
		return
	}
	for a := range store.AllocsByNode.All(s.tx, nodeID) {
		if !a.Terminal() && len(pluginsOf(s.tx, a)) > 0 {
			s.enqueue(ownerOf(a), cause{model.TriggerNodeDrain, nodeID})
		}
	}
}

func pluginsOf(r store.Reader, a *model.Allocation) []*model.TaskCSIPluginConfig {
	return store.JobOf(r, a).Group(a.TaskGroup).CSIPlugins()
}

// ServesVolumes reports whether an allocation on a draining node runs a plugin that others there need in order to leave.
// Past the deadline it waits for their volumes to be unmounted, and no longer for them to be detached.
func (s *Scheduler) ServesVolumes(a *model.Allocation) bool {
	plugins := pluginsOf(s.tx, a)
	if len(plugins) == 0 {
		return false
	}
	runs := func(id string) bool {
		return slices.ContainsFunc(plugins, func(p *model.TaskCSIPluginConfig) bool { return p.ID == id })
	}
	drain := model.Val(model.Val(s.cluster.Node(a.NodeID)).DrainStrategy)
	staying := map[string]bool{}
	for other := range store.AllocsByNode.All(s.tx, a.NodeID) {
		for _, claim := range other.CSIClaims() {
			switch {
			case other.Finished() || !runs(claim.PluginID):
			case drain.IgnoreSystemJobs && other.JobType == model.JobTypeSystem, len(pluginsOf(s.tx, other)) > 0:
				staying[other.Namespace+"/"+claim.VolumeID] = true
			default:
				return true
			}
		}
	}
	if !s.tx.Now().Before(cmp.Or(drain.ForceDeadline, s.tx.Now().Add(1))) {
		return false
	}
	return slices.ContainsFunc(store.CSIAttachmentsByNode.List(s.tx, a.NodeID), func(at *model.CSIAttachment) bool {
		return runs(at.PluginID) && !staying[at.Namespace+"/"+at.VolumeID]
	})
}
