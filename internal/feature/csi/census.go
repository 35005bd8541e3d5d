package csi

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

type jobKey struct{ namespace, id string }

// census keeps each plugin's row in step with the jobs that declare it, and the nodes that run it.
type census struct {
	// declared has the plugins of each job that is not stopped, if it has any.
	declared map[jobKey][]string
	due      map[string]bool
}

func newCensus(state *store.State) *census {
	c := &census{declared: map[jobKey][]string{}, due: map[string]bool{}}
	for job := range store.Jobs.All(state) {
		c.seeJob(job, job)
	}
	for p := range Plugins.All(state) {
		c.due[p.ID] = true
	}
	return c
}

func (c *census) mark(ids []string) {
	for _, id := range ids {
		c.due[id] = true
	}
}

func (c *census) seeJob(before, after *model.Job) {
	key := jobKey{cmp.Or(after, before).Namespace, cmp.Or(after, before).ID}
	c.mark(c.declared[key])
	delete(c.declared, key)
	if after == nil || after.Stop {
		return
	}
	for _, group := range after.TaskGroups {
		for _, p := range group.CSIPlugins() {
			c.declared[key], c.due[p.ID] = append(c.declared[key], p.ID), true
		}
	}
}

func (c *census) seeNode(node *model.Node) {
	if node != nil && len(node.CSIControllerPlugins)+len(node.CSINodePlugins) > 0 {
		c.mark(slices.Collect(maps.Keys(node.CSIControllerPlugins)))
		c.mark(slices.Collect(maps.Keys(node.CSINodePlugins)))
	}
}

// React implements writer.Reactor.
func (c *census) React(tx *store.Txn) time.Time {
	for _, change := range tx.Changes() {
		if before, after, ok := store.Allocs.Changed(change); ok {
			if a := cmp.Or(after, before); a != nil && (before == nil || after == nil || before.Terminal() != after.Terminal()) {
				c.mark(c.declared[jobKey{a.Namespace, a.JobID}])
			}
		} else if before, after, ok := store.Jobs.Changed(change); ok && cmp.Or(after, before) != nil {
			c.seeJob(before, after)
		} else if before, after, ok := store.Nodes.Changed(change); ok {
			c.seeNode(before)
			c.seeNode(after)
		} else if before, after, ok := store.CSIVolumes.Changed(change); ok && before != nil && after == nil {
			c.due[before.PluginID] = true
		}
	}
	if len(c.due) == 0 || store.Level(tx) < 2 {
		return time.Time{}
	}
	for _, id := range slices.Sorted(maps.Keys(c.due)) {
		c.recount(tx, id)
	}
	clear(c.due)
	return time.Time{}
}

func (c *census) recount(tx *store.Txn, id string) {
	old := Plugins.Get(tx, id)
	p := model.CSIPlugin{ID: id, CreateTime: tx.Now().UnixNano()}
	if old != nil {
		p = *old
	}
	declared := c.expect(tx, &p)
	controllers, nodes := instances(tx, id)
	p.ControllersHealthy, p.NodesHealthy = 0, 0
	for _, nodeID := range slices.Sorted(maps.Keys(nodes)) {
		if info := nodes[nodeID]; info.Healthy {
			p.NodesHealthy, p.Provider, p.Version = p.NodesHealthy+1, info.Provider, info.ProviderVersion
		}
	}
	for _, nodeID := range slices.Sorted(maps.Keys(controllers)) {
		if info := controllers[nodeID]; info.Healthy {
			p.ControllersHealthy, p.Provider, p.Version = p.ControllersHealthy+1, info.Provider, info.ProviderVersion
			p.ControllerRequired, p.Abilities = info.RequiresControllerPlugin, info.ControllerInfo
		}
	}
	p.ControllersExpected, p.NodesExpected = max(p.ControllersExpected, len(controllers)), max(p.NodesExpected, len(nodes))
	switch {
	case !declared && len(controllers)+len(nodes) == 0 && !hasVolumes(tx, id):
		Plugins.Delete(tx, id)
	case old == nil || !reflect.DeepEqual(*old, p):
		p.ModifyTime = tx.Now().UnixNano()
		Plugins.Put(tx, &p)
	}
}

// expect counts the tasks that should run a plugin, and reports whether any job declares it.
func (c *census) expect(r store.Reader, p *model.CSIPlugin) (declared bool) {
	p.ControllersExpected, p.NodesExpected = 0, 0
	for key, ids := range c.declared {
		job := store.Jobs.Get(r, key.namespace, key.id)
		if job == nil || !slices.Contains(ids, p.ID) {
			continue
		}
		controllers, nodes := expectedOf(r, job, p.ID)
		declared, p.ControllersExpected, p.NodesExpected = true, p.ControllersExpected+controllers, p.NodesExpected+nodes
	}
	return declared
}

func expectedOf(r store.Reader, job *model.Job, pluginID string) (controllers, nodes int) {
	for _, group := range job.TaskGroups {
		for _, task := range group.CSIPlugins() {
			if task.ID == pluginID && task.Type != model.CSINode {
				controllers += wanted(r, job, group)
			}
			if task.ID == pluginID && task.Type != model.CSIController {
				nodes += wanted(r, job, group)
			}
		}
	}
	return controllers, nodes
}

func wanted(r store.Reader, job *model.Job, group *model.TaskGroup) (count int) {
	if !job.IsSystem() {
		return model.Val(group.Count)
	}
	for a := range store.AllocsByJob.All(r, job.Namespace, job.ID) {
		if a.TaskGroup == group.Name && !a.Terminal() {
			count++
		}
	}
	return count
}

// instances returns what the nodes that are in reach say of a plugin, by node.
func instances(r store.Reader, id string) (controllers, nodes map[string]*model.CSIInfo) {
	controllers, nodes = map[string]*model.CSIInfo{}, map[string]*model.CSIInfo{}
	for node := range store.Nodes.All(r) {
		if node.Status != model.NodeReady {
			continue
		}
		if info := node.CSIControllerPlugins[id]; info != nil {
			controllers[node.ID] = info
		}
		if info := node.CSINodePlugins[id]; info != nil {
			nodes[node.ID] = info
		}
	}
	return controllers, nodes
}

func hasVolumes(r store.Reader, pluginID string) bool {
	for v := range store.CSIVolumes.All(r) {
		if v.PluginID == pluginID {
			return true
		}
	}
	return false
}
