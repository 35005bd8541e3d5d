package jobcheck

import (
	"slices"
	"strings"

	"caravan/internal/model"
)

// mostNames bounds a group's aliases and its segments, which every node is told of.
const mostNames = 64

func isPlainName(name string, longest int) bool {
	odd := func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("-_.", r) }
	return name != "" && len(name) <= longest && isAlphanumeric(rune(name[0])) && !strings.ContainsFunc(name, odd)
}

func (c *checker) clusterNetwork(n *model.NetworkResource) {
	if n.Mode != model.NetworkModeCluster && (n.Internal || len(n.Aliases)+len(n.Segments) > 0) {
		c.fail("mode", `aliases, segments and internal need mode = "cluster"`)
	}
	if n.Internal && len(n.Ports()) > 0 {
		c.fail("internal", "an internal network has no ports on the host: remove them, or internal")
	}
	names := func(key string, names []string) {
		if len(names) > mostNames {
			c.fail(key, "%s has %d names, and the limit is %d", key, len(names), mostNames)
		}
		if at := slices.IndexFunc(names, func(name string) bool { return !isPlainName(name, 253) }); at >= 0 {
			c.fail(key, "%.100q must begin with a letter or digit, and have up to 253 of those and - _ .", names[at])
		}
	}
	names("aliases", n.Aliases)
	names("segments", n.Segments)
}

func (c *checker) ownVolume(v *model.VolumeRequest) {
	switch {
	case !v.Create:
	case v.Type != model.VolumeTypeHost || v.PerAlloc || v.Sticky || v.AccessMode != "" || v.AttachmentMode != "":
		c.fail("create", `create makes one folder that holds the group to its node: it needs type = "host", `+
			"and no per_alloc, sticky, access_mode or attachment_mode")
	case !isPlainName(v.Source, 400):
		c.fail("source", "%.100q must begin with a letter or digit, and have up to 400 of those and - _ .", v.Source)
	}
}

func (c *checker) condition(d *model.Dependency, own *model.Graph) {
	if d.Condition == "" {
		return
	}
	c.oneOf("condition", d.Condition, model.ConditionStarted, model.ConditionHealthy, model.ConditionCompleted)
	if !d.Within(c.job) || c.job.Type != model.JobTypeService {
		c.fail("condition", "condition is for a group of the same service job")
		return
	}
	for _, target := range own.Groups(model.TargetOf(c.job, d)) {
		if d.Condition == model.ConditionCompleted && !target.Group.MayFinish() {
			c.fail("condition", "group %q never completes: set may_finish = true in its tasks", d.Group)
		}
	}
}

func (c *checker) finishing(t *model.Task) {
	if t.MayFinish && (c.job.Type != model.JobTypeService || t.Hook() != "") {
		c.fail("may_finish", "may_finish is for a main task of a service job")
	}
}

func (c *checker) containerCheck(k *model.ServiceCheck) {
	c.lasts("interval", k.Interval, 0)
	c.lasts("timeout", k.Timeout, 0)
	c.lasts("start_period", k.StartPeriod, 0)
	c.lasts("start_interval", k.StartInterval, 0)
	if k.TaskName == "" {
		c.fail("", "a container check of a group's service needs task, to say where it runs")
	}
	if k.Command == "" && len(k.Args) > 0 {
		c.fail("args", "args needs command")
	}
}
