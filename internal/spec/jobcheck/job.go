package jobcheck

import (
	"slices"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/spec/cron"
)

const (
	maxPriority = 32766
	// MaxCount bounds a group's count, whatever a server's job_max_count says.
	MaxCount = 10_000_000
)

func (c *checker) checkJob() {
	j := c.job
	c.sizes()
	if len(c.problems) > 0 {
		return
	}
	switch {
	case j.ID == "":
		c.fail("id", "Missing job ID")
	case strings.Contains(j.ID, " "):
		c.fail("id", "Job ID contains a space")
	case j.ID == "." || j.ID == "..":
		c.fail("id", "a job's ID cannot be %q, which no URL can name", j.ID)
	case strings.Contains(j.ID, "\x00"):
		c.fail("id", "Job ID contains a null character")
	case strings.ContainsFunc(strings.ReplaceAll(j.ID, "\n", ""), isControl): // Nomad's clients count on a line feed
		c.fail("id", "Job ID contains a control character")
	}
	if strings.Contains(j.Name, "\x00") {
		c.fail("name", "Job Name contains a null character")
	}
	c.oneOf("type", j.Type, model.JobTypeService, model.JobTypeBatch, model.JobTypeSystem, model.JobTypeSysBatch)
	c.between("priority", j.Priority, 1, maxPriority)
	if slices.Contains(j.Datacenters, "") {
		c.fail("datacenters", "a datacenter must not be an empty string")
	}
	if len(j.TaskGroups) == 0 {
		c.fail("", "Missing job task groups")
	}
	c.placement(j.Constraints, j.Affinities, j.Spreads)
	if j.Periodic != nil {
		c.in(j.Periodic, "periodic", "", c.periodic)
	}
	if j.ParameterizedJob != nil {
		c.in(j.ParameterizedJob, "parameterized", "", c.parameterized)
	}
	if j.Multiregion != nil {
		c.in(j.Multiregion, "multiregion", "", func() { c.multiregion(j.Multiregion) })
	}
	c.unobeyedInJob()
	groups := map[string]bool{}
	for _, g := range j.TaskGroups {
		c.in(g, "group", g.Name, func() {
			c.unique(groups, "group", g.Name)
			c.group(g)
		})
	}
	c.waits()
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

func (c *checker) periodic() {
	p := c.job.Periodic
	if !c.job.IsBatch() {
		c.fail("", `only a "batch" or "sysbatch" job can be periodic; this one is %q`, c.job.Type)
	}
	if !model.Val(p.Enabled) {
		return
	}
	key := "crons"
	if p.Spec != "" {
		key = "cron"
	}
	switch {
	case p.Spec != "" && len(p.Specs) > 0:
		c.fail(key, "give either cron or crons, not both")
	case len(p.Crons()) == 0:
		c.fail("", `a schedule is required, such as crons = ["0 3 * * *"]`)
	}
	c.oneOf("SpecType", p.SpecType, "cron")
	for _, line := range p.Crons() {
		if err := cron.Check(line); err != nil {
			c.fail(key, "%.200q is not a cron line: %v", line, err)
		} else if cron.Next(&model.PeriodicConfig{Spec: line}, time.Now()).IsZero() {
			c.warn(key, "%q matches only times that have passed, and so launches nothing", line)
		}
	}
	if _, err := time.LoadLocation(p.TimeZone); err != nil {
		c.fail("time_zone", `%q is not a time zone such as "Europe/Paris"`, p.TimeZone)
	}
}

func (c *checker) parameterized() {
	p := c.job.ParameterizedJob
	if !c.job.IsBatch() {
		c.fail("", `only a "batch" or "sysbatch" job can be parameterized; this one is %q`, c.job.Type)
	}
	c.atLeast("max_concurrent", p.MaxConcurrent, 0)
	if p.MaxConcurrent > 0 && c.job.IsPeriodic() {
		c.fail("max_concurrent", "the children of a periodic job never end, so it cannot have max_concurrent; see prohibit_overlap")
	}
	c.oneOf("payload", p.Payload, model.PayloadOptional, model.PayloadRequired, model.PayloadForbidden)
	for _, key := range p.MetaRequired {
		if slices.Contains(p.MetaOptional, key) {
			c.fail("meta_optional", "%q is in both meta_required and meta_optional", key)
		}
	}
}
