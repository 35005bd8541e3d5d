package jobcheck

import (
	"maps"
	"slices"
	"strings"

	"caravan/internal/model"
)

func (c *checker) group(g *model.TaskGroup) {
	if g.Name == "" || strings.ContainsFunc(g.Name, isControl) {
		c.fail("", "a group needs a name, with no control characters")
	}
	c.between("count", *g.Count, 0, MaxCount)
	if c.job.IsSystem() && *g.Count > 1 {
		c.fail("count", "a %s job runs once on each node, so count must be 0 or 1, not %d", c.job.Type, *g.Count)
	}
	c.placement(g.Constraints, g.Affinities, g.Spreads)
	c.strategies(g)
	c.surges(g)
	c.in(g.EphemeralDisk, "ephemeral_disk", "", func() { c.between("size", g.EphemeralDisk.SizeMB, 10, maxResource) })
	c.lasts("shutdown_delay", model.Val(g.ShutdownDelay), 0)
	if g.MaxRunDuration != nil {
		c.lasts("max_run_duration", *g.MaxRunDuration, 1)
		if !c.job.IsBatch() {
			c.fail("max_run_duration", `only a "batch" or "sysbatch" job can have max_run_duration`)
		}
	}
	if g.Scaling != nil {
		c.in(g.Scaling, "scaling", "", func() { c.scaling(g) })
	}
	for _, name := range slices.Sorted(maps.Keys(g.Volumes)) {
		c.in(g.Volumes[name], "volume", name, func() { c.volume(g, g.Volumes[name]) })
	}
	c.networks(g)
	c.services(g)
	c.tasks(g)
	c.unobeyedInGroup(g)
}

func (c *checker) tasks(g *model.TaskGroup) {
	isGateway := func(s *model.Service) bool { return s.Connect != nil && s.Connect.Gateway != nil }
	if len(g.Tasks) == 0 && !slices.ContainsFunc(g.Services, isGateway) {
		c.fail("", "Missing tasks for task group")
	}
	names, leaders, mains := map[string]bool{}, 0, 0
	for _, t := range g.Tasks {
		c.in(t, "task", t.Name, func() {
			c.unique(names, "task", t.Name)
			c.task(g, t)
			if t.Leader {
				leaders++
				if leaders == 2 {
					c.fail("leader", "only one task of a group may be its leader")
				}
			}
		})
		if t.Lifecycle == nil {
			mains++
		}
	}
	if mains == 0 && len(g.Tasks) > 0 {
		c.fail("", "every task has a lifecycle block; at least one must be a main task, with none")
	}
}

func (c *checker) scaling(g *model.TaskGroup) {
	s := g.Scaling
	c.oneOf("type", s.Type, "horizontal")
	c.atLeast("min", int(*s.Min), 0)
	if s.Auto != nil {
		c.in(s.Auto, "auto", "", func() { c.autoScaling(g) })
	}
	switch count := int64(*g.Count); {
	case s.Max == nil:
		c.fail("", "max is required")
	case *s.Max < *s.Min:
		c.fail("max", "max (%d) must not be less than min (%d)", *s.Max, *s.Min)
	case count < *s.Min || count > *s.Max:
		c.fail("", "the group's count (%d) must be between min (%d) and max (%d)", count, *s.Min, *s.Max)
	}
}

func (c *checker) volume(g *model.TaskGroup, v *model.VolumeRequest) {
	c.oneOf("type", v.Type, model.VolumeTypeHost, model.VolumeTypeCSI)
	c.required("source", v.Source)
	c.ownVolume(v)
	if v.PerAlloc && c.job.IsSystem() {
		c.fail("per_alloc", "a %s job cannot use per_alloc", c.job.Type)
	}
	if v.PerAlloc && model.Val(model.Val(g.Update).Canary) > 0 {
		c.fail("per_alloc", "per_alloc cannot be used with canaries, which share an index with the allocations they replace")
	}
	if v.PerAlloc && v.Sticky {
		c.fail("sticky", "a volume cannot be both per_alloc and sticky")
	}
	switch v.Type {
	case model.VolumeTypeHost:
		c.oneOf("access_mode", v.AccessMode, "", "single-node-reader-only", "single-node-writer",
			"single-node-single-writer", "single-node-multi-writer")
		c.oneOf("attachment_mode", v.AttachmentMode, "", "file-system", "block-device")
		if v.MountOptions != nil {
			c.fail("mount_options", "a host volume cannot have mount_options")
		}
	case model.VolumeTypeCSI:
		c.csiVolume(g, v)
	}
}
