package jobcheck

import (
	"maps"
	"slices"
	"strings"

	"caravan/internal/model"
)

func (c *checker) lifecycle(t *model.Task) {
	hook := t.Lifecycle.Hook
	c.oneOf("hook", hook, model.HookPrestart, model.HookPoststart, model.HookPoststop, model.HookPredeploy, model.HookPrestop)
	if hook != model.HookPredeploy && hook != model.HookPrestop {
		return
	}
	if t.Lifecycle.Sidecar || t.Leader {
		c.fail("", "a %s task runs to its end, so it can be neither a sidecar nor the leader", hook)
	}
	if hook == model.HookPredeploy && c.job.IsBatch() {
		c.fail("hook", "a %s job has no rollouts, so it cannot have a predeploy task; put that in a group of its own, and use depends_on", c.job.Type)
	}
}

func (c *checker) surges(g *model.TaskGroup) {
	if u := g.Update; u != nil && u.MaxSurge != nil {
		c.in(u, "update", "", func() { c.surge(g, *u.MaxSurge, *u.MaxParallel) })
	}
	if m := g.Migrate; m != nil && m.MaxSurge != nil {
		c.in(m, "migrate", "", func() { c.surge(g, *m.MaxSurge, *m.MaxParallel) })
	}
}

// surge refuses a max_surge where two allocations could never run side by side.
func (c *checker) surge(g *model.TaskGroup, surge, parallel int) {
	c.between("max_surge", surge, 0, MaxCount)
	if surge <= 0 {
		return
	}
	refuse := func(cause string) {
		c.fail("max_surge", "max_surge starts a replacement while the old allocation runs, which cannot work %s; remove it, or set it to 0", cause)
	}
	switch {
	case c.job.IsSystem():
		refuse("in a system job, which has one allocation on each node")
	case parallel == 0:
		refuse("with max_parallel = 0, which turns this block's pacing off")
	case g.HasStickyDisk():
		refuse("with a sticky or migrating ephemeral_disk, which is handed on only when the old one has stopped")
	}
	for _, name := range slices.Sorted(maps.Keys(g.Volumes)) {
		if v := g.Volumes[name]; v.AccessMode == model.AccessSingleWriter || !v.ReadOnly && (v.PerAlloc || v.Sticky) {
			refuse("with the volume \"" + name + "\", which has a single writer")
		}
	}
	networks := slices.Clip(g.Networks)
	for _, t := range g.Tasks {
		networks = append(networks, t.Resources.Networks...)
	}
	for _, n := range networks {
		if at := slices.IndexFunc(n.ReservedPorts, func(p model.Port) bool { return !p.IgnoreCollision }); at >= 0 {
			c.warn("max_surge", "the static port %d means that a replacement needs a node of its own, and waits until one is free",
				n.ReservedPorts[at].Value)
			return
		}
	}
}

func (c *checker) dependencies(g *model.TaskGroup, own *model.Graph) {
	for _, d := range g.DependsOn {
		c.in(d, "depends_on", "", func() {
			switch {
			case *d == model.Dependency{}:
				c.fail("", "name a job, a group or a service")
			case d.Service != "" && (d.Job != "" || d.Group != ""):
				c.fail("service", "give either service, or job and group")
			case interpolated(d.Job + d.Group + d.Service):
				c.fail("", "it is looked at before there is a node, so it cannot hold a ${...}")
			case d.Within(c.job) && d.Group == "":
				c.fail("job", "a group cannot wait for all of its own job; name another group of it")
			case d.Within(c.job) && len(own.Groups(model.TargetOf(c.job, d))) == 0:
				c.fail("group", "the job has no group %q", d.Group)
			default:
				c.condition(d, own)
			}
		})
	}
}

// waits checks what the groups depend on, and finds the cycles within the job. A server also finds those through other jobs.
func (c *checker) waits() {
	own := model.NewGraph(c.job, nil)
	for _, g := range c.job.TaskGroups {
		c.in(g, "group", g.Name, func() { c.dependencies(g, own) })
	}
	if c.counts[Error] > 0 {
		return
	}
	if cycle := own.Cycle(); cycle != nil {
		c.fail("", "depends_on makes a cycle, in which nothing could start: %.1000s; remove one of those", strings.Join(cycle, " -> "))
	}
}
