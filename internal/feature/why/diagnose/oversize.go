package diagnose

import (
	"fmt"

	"caravan/internal/model"
	"caravan/internal/server/place"
	"caravan/internal/server/store"
)

// oversizeOf finds a group of a periodic or parameterized job that no node of its pool could hold.
// Nothing has failed yet, and a larger node may join before the next run, so the job is not failing.
func oversizeOf(r store.Reader, job *model.Job) *model.Finding {
	for _, group := range job.TaskGroups {
		if model.Val(group.Count) == 0 {
			continue
		}
		if closest := closestTooSmall(r, job.NodePool, group); closest != nil {
			return &model.Finding{Group: group.Name, Problem: shortfall(group, closest)}
		}
	}
	return nil
}

// closestTooSmall returns the node with the most memory, if the pool has nodes and the group is too large for each.
func closestTooSmall(r store.Reader, pool string, group *model.TaskGroup) (closest *model.Node) {
	for node := range store.Nodes.All(r) {
		if pool != place.AllPools && node.NodePool != pool {
			continue
		}
		capacity := place.CapacityOf(node)
		if place.SizeOn(group, node).Within(capacity) {
			return nil
		}
		if closest == nil || capacity.Memory > place.CapacityOf(closest).Memory {
			closest = node
		}
	}
	return closest
}

func shortfall(group *model.TaskGroup, node *model.Node) model.Problem {
	asks, has := place.SizeOn(group, node), place.CapacityOf(node)
	asked, offered, unit, setting := asks.Memory, has.Memory, "MiB of memory", "resources.memory"
	switch {
	case asks.Memory > has.Memory:
	case asks.CPU > has.CPU:
		asked, offered, unit, setting = asks.CPU, has.CPU, "MHz of CPU", "resources.cpu"
	default:
		asked, offered, unit, setting = asks.Disk, has.Disk, "MiB of disk", "ephemeral_disk.size"
	}
	return model.Problem{
		Kind:    KindRun,
		Message: fmt.Sprintf("no node is large enough for a run: it asks for %d %s, and %s has %d in all", asked, unit, node.Name, offered),
		Cure:    fmt.Sprintf("Lower %s, or add a larger node.", setting),
	}
}
