package jobcheck

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"

	"caravan/internal/model"
)

// The limits on the parts of a job that multiply each other. Package limits has those on any one value.
const (
	maxGroups       = 10_000
	maxTasks        = 20_000
	maxPorts        = 20_000
	maxOfAKind      = 1000
	maxDependencies = 100
	maxRuleWeight   = 64 << 20
	// maxTaskName leaves room, in a file name of 255 bytes, for an ID before it and a suffix after.
	maxTaskName = 200

	// maxPatternSteps bounds the program of one regular expression, and maxMatchSteps that times a literal's length.
	maxPatternSteps = 10_000
	maxMatchSteps   = 10_000_000
	// What a rule, and a step of a pattern, take in memory once compiled.
	weightOfRule, weightOfStep = 200, 100
)

func (c *checker) atMost(kind string, count, most int) {
	if count > most {
		c.fail("", "it has %d %s, and the limit is %d: split it", count, kind, most)
	}
}

// sizes runs before all other checks, whose own cost it bounds.
func (c *checker) sizes() {
	j := c.job
	c.atMost("groups", len(j.TaskGroups), maxGroups)
	c.atMost("cron lines", len(model.Val(j.Periodic).Specs), maxOfAKind)
	c.atMost("keys in meta_required", len(model.Val(j.ParameterizedJob).MetaRequired), maxOfAKind)
	c.atMost("keys in meta_optional", len(model.Val(j.ParameterizedJob).MetaOptional), maxOfAKind)
	c.atMost("datacenters", len(j.Datacenters), maxOfAKind)
	tasks, weight := 0, c.compiledSize(j.Constraints, j.Affinities, j.Spreads)*len(j.TaskGroups)
	for _, g := range j.TaskGroups {
		tasks += len(g.Tasks)
		c.in(g, "group", g.Name, func() { weight += c.groupSizes(g) })
	}
	c.atMost("tasks", tasks, maxTasks)
	if weight > maxRuleWeight {
		c.fail("", "its constraints, affinities and spreads come to %d MiB, and the limit is %d: "+
			"those of the job count once for each group", weight>>20, maxRuleWeight>>20)
	}
}

// groupSizes returns the weight of the group's rules.
func (c *checker) groupSizes(g *model.TaskGroup) int {
	weight := c.compiledSize(g.Constraints, g.Affinities, g.Spreads)
	services, ports := len(g.Services), portCount(g.Networks)
	for _, t := range g.Tasks {
		services += len(t.Services)
		ports += portCount(t.Resources.Networks)
		c.in(t, "task", t.Name, func() {
			weight += c.compiledSize(t.Constraints, t.Affinities, nil)
			c.atMost("templates", len(t.Templates), maxOfAKind)
			c.atMost("artifacts", len(t.Artifacts), maxOfAKind)
			c.atMost("volume mounts", len(t.VolumeMounts), maxOfAKind)
			c.atMost("secrets", len(t.Secrets), maxOfAKind)
			c.atMost("identities", len(t.Identities), maxOfAKind)
			c.atMost("scaling policies", len(t.ScalingPolicies), maxOfAKind)
		})
	}
	c.atMost("tasks", len(g.Tasks), maxOfAKind)
	c.atMost("services", services, maxOfAKind)
	c.atMost("depends_on blocks", len(g.DependsOn), maxDependencies)
	c.atMost("volumes", len(g.Volumes), maxOfAKind)
	c.atMost("ports", ports, maxPorts)
	return weight
}

func portCount(networks []*model.NetworkResource) (n int) {
	for _, network := range networks {
		n += len(network.ReservedPorts) + len(network.DynamicPorts)
	}
	return n
}

// compiledSize returns about how many bytes rules take, once they are ready to be tried on nodes.
func (c *checker) compiledSize(constraints []*model.Constraint, affinities []*model.Affinity, spreads []*model.Spread) (weight int) {
	rule := func(attribute, operator, value string) {
		weight += weightOfRule + len(attribute) + len(value)
		if operator == model.OpRegexp && weight <= maxRuleWeight {
			weight += weightOfStep * c.patternSize(attribute, value)
		}
	}
	for _, k := range constraints {
		c.in(k, "constraint", "", func() { rule(k.LTarget, k.Operand, k.RTarget) })
	}
	for _, a := range affinities {
		c.in(a, "affinity", "", func() { rule(a.LTarget, a.Operand, a.RTarget) })
	}
	for _, s := range spreads {
		weight += weightOfRule * (1 + len(s.SpreadTarget))
	}
	return weight
}

// patternSize refuses a regular expression that would take long to compile or to match.
func (c *checker) patternSize(attribute, pattern string) int {
	steps := len(pattern)
	if steps <= maxPatternSteps {
		if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil {
			steps = max(steps, stepsOf(parsed))
		}
	}
	switch {
	case steps > maxPatternSteps:
		c.fail("value", "the regular expression comes to %d steps, and the limit is %d: repeat less, or use set_contains_any for a list",
			steps, maxPatternSteps)
	case !strings.HasPrefix(attribute, "${") && steps*len(attribute) > maxMatchSteps:
		c.fail("attribute", "the attribute is a text of %d bytes, too long to match against this expression: "+
			"name a value of the node, such as ${meta.rack}", len(attribute))
	}
	return steps
}

// stepsOf estimates an expression's program, without building it.
func stepsOf(e *syntax.Regexp) int {
	steps := 1 + len(e.Rune)/2
	for _, part := range e.Sub {
		steps += stepsOf(part)
	}
	if e.Op == syntax.OpRepeat {
		steps = (steps - 1) * max(1, e.Min, e.Max)
	}
	return steps
}

// Counts refuses a job that asks for more allocations, or more canaries, than a server's job_max_count. Zero is no limit.
func Counts(job *model.Job, most int) error {
	total, canaries := 0, 0
	for _, g := range job.TaskGroups {
		total += model.Val(g.Count)
		if !job.IsSystem() { // there it is a percentage
			canaries += model.Val(model.Val(g.Update).Canary)
		}
	}
	switch {
	case most > 0 && total > most:
		return fmt.Errorf("total count was greater than configured job_max_count: %d > %d", total, most)
	case most > 0 && canaries > most:
		return fmt.Errorf("total canary count was greater than configured job_max_count: %d > %d", canaries, most)
	}
	return nil
}

// Constraints returns the first fault of constraints that stand in no job, such as a volume's.
func Constraints(constraints []*model.Constraint) error {
	c := checker{job: &model.Job{}}
	c.atMost("constraints", len(constraints), maxOfAKind)
	c.compiledSize(constraints, nil, nil)
	if slices.ContainsFunc(constraints, func(k *model.Constraint) bool { return k.Job != "" }) {
		c.fail("job", "only a job's constraint can name a job")
	}
	if len(c.problems) > 0 {
		return c.problems[0]
	}
	return nil
}
