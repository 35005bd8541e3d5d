package jobcheck

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/go-version"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
)

func (c *checker) placement(constraints []*model.Constraint, affinities []*model.Affinity, spreads []*model.Spread) {
	for _, k := range constraints {
		c.in(k, "constraint", "", func() { c.constraint(k) })
	}
	for _, a := range affinities {
		c.in(a, "affinity", "", func() {
			c.needsChoice("an affinity")
			if *a.Weight == 0 {
				c.fail("weight", "weight must not be zero")
			}
			c.between("weight", *a.Weight, -100, 100)
			if a.Job != "" {
				c.neighbour(a.Job, a.LTarget, a.Operand, a.RTarget)
			} else {
				c.comparison(a.LTarget, a.Operand, a.RTarget)
			}
		})
	}
	for _, s := range spreads {
		c.in(s, "spread", "", func() { c.spread(s) })
	}
}

// needsChoice is for a preference among nodes. Nomad refuses one in a system job, and stores it in a sysbatch job.
func (c *checker) needsChoice(what string) {
	switch c.job.Type {
	case model.JobTypeSystem:
		c.fail("", "a system job runs on every node, so it cannot have %s", what)
	case model.JobTypeSysBatch:
		c.warn("", "a sysbatch job runs on every node, so %s has no effect", what)
	}
}

func (c *checker) constraint(k *model.Constraint) {
	if k.Job != "" {
		c.neighbour(k.Job, k.LTarget, k.Operand, k.RTarget)
		return
	}
	switch k.Operand {
	case model.OpDistinctHosts:
		if _, err := strconv.ParseBool(k.RTarget); err != nil && k.RTarget != "" {
			c.fail("value", "distinct_hosts must be true or false, not %q", k.RTarget)
		}
	case model.OpDistinctProperty:
		c.target(k.LTarget)
		if n, err := strconv.Atoi(k.RTarget); k.RTarget != "" && (err != nil || n < 1) {
			c.fail("value", "distinct_property allows a count of 1 or more for each value, not %q", k.RTarget)
		}
	default:
		c.comparison(k.LTarget, k.Operand, k.RTarget)
	}
}

// neighbour checks a rule that names another job.
func (c *checker) neighbour(job, attribute, operator, value string) {
	if attribute != "" || value != "" {
		c.fail("job", "give either job, or attribute and value")
	}
	if job == c.job.ID {
		c.fail("job", "job must name another job; to keep this one's allocations apart, use distinct_hosts or spread")
	}
	c.oneOf("operator", operator, "=", "==", "is", "!=", "not")
}

func (c *checker) comparison(attribute, operator, value string) {
	c.target(attribute)
	switch operator {
	case model.OpIsSet, model.OpIsNotSet:
		if value != "" {
			c.fail("value", "the operator %s takes no value", operator)
		}
		return
	case model.OpRegexp:
		if _, err := regexp.Compile(value); err != nil {
			c.fail("value", "%q is not a regular expression: %v", value, err)
		}
		return
	case model.OpVersion, model.OpSemver:
		if _, err := version.NewConstraint(value); err != nil && !interpolated(value) {
			c.fail("value", `%q is not a version constraint such as ">= 1.2, < 2.0"`, value)
		} else if operator == model.OpSemver && strings.Contains(value, "~>") {
			c.fail("value", `semver has no ~>: write both bounds, or use the operator "version"`)
		}
		return
	default:
		c.oneOf("operator", operator, "=", "==", "is", "!=", "not", "<", "<=", ">", ">=",
			model.OpRegexp, model.OpVersion, model.OpSemver, model.OpSetContains, model.OpSetContainsAll,
			model.OpSetContainsAny, model.OpIsSet, model.OpIsNotSet, model.OpDistinctHosts, model.OpDistinctProperty)
	}
	c.required("value", value)
}

// target catches a node variable that no node can have.
func (c *checker) target(attribute string) {
	c.required("attribute", attribute)
	name, isVariable := strings.CutPrefix(attribute, "${")
	name = strings.TrimSuffix(name, "}")
	if !isVariable || strings.HasPrefix(name, "attr.") || strings.HasPrefix(name, "meta.") || strings.HasPrefix(name, "device.") {
		return
	}
	known := []string{"node.unique.id", "node.unique.name", "node.datacenter", "node.region", "node.class", "node.pool"}
	if suggest.Nearest(name, known) != name {
		c.warn("attribute", "no node has %s: names start with attr., meta. or node.%s", attribute, suggest.Hint(name, known))
	}
}

func (c *checker) spread(s *model.Spread) {
	c.needsChoice("a spread")
	c.target(s.Attribute)
	c.between("weight", *s.Weight, 1, 100)
	total, seen := 0, map[string]bool{}
	for _, t := range s.SpreadTarget {
		c.in(t, "target", t.Value, func() {
			c.unique(seen, "target", t.Value)
			c.between("percent", t.Percent, 0, 100)
		})
		total += t.Percent
	}
	if total > 100 {
		c.fail("", "the targets add up to %d%%, which is over 100%%", total)
	}
}
