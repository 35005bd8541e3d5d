package place

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-version"

	"caravan/internal/model"
)

// Resolve returns the value on a node of a target such as "${meta.rack}", and
// whether it has one. Any other text stands for itself.
func Resolve(target string, node *model.Node) (string, bool) {
	if !strings.HasPrefix(target, "${") {
		return target, true
	}
	name := strings.TrimSuffix(target[2:], "}")
	if key, ok := strings.CutPrefix(name, "attr."); ok {
		value, found := node.Attributes[key]
		return value, found
	}
	if key, ok := strings.CutPrefix(name, "meta."); ok {
		value, found := node.Meta[key]
		return value, found
	}
	switch name {
	case "node.unique.id":
		return node.ID, true
	case "node.unique.name":
		return node.Name, true
	case "node.datacenter":
		return node.Datacenter, true
	case "node.class":
		return node.NodeClass, true
	case "node.pool":
		return node.NodePool, true
	case "node.region":
		value, found := node.Attributes["nomad.region"]
		return value, found
	}
	return "", false
}

// builtIn reports whether a target is one that Nomad constrains by itself, to
// find a helper program whose work every Caravan node does without it.
func builtIn(target string) bool {
	switch target {
	case "${attr.consul.version}", "${attr.consul.grpc}", "${attr.consul.connect}", "${attr.vault.version}",
		"${attr.nomad.service_discovery}", "${attr.os.signals}":
		return true
	}
	return strings.HasPrefix(target, "${attr.plugins.cni.version.") || strings.HasPrefix(target, "${attr.plugins.secrets.")
}

// rule is a constraint or an affinity, ready to be tried on nodes.
type rule struct {
	model.Constraint
	weight float64
	// tests holds the compiled form of each right-hand value met so far.
	tests map[string]func(string) bool
	// nodes holds those that run the rule's Job.
	nodes map[string]bool
}

func (r *rule) negates() bool { return r.Operand == "!=" || r.Operand == "not" }

func (r *rule) holds(node *model.Node) bool {
	if r.Job != "" {
		return r.nodes[node.ID] != r.negates()
	}
	left, hasLeft := Resolve(r.LTarget, node)
	right, hasRight := Resolve(r.RTarget, node)
	return r.holdsBetween(left, right, hasLeft, hasRight)
}

func (r *rule) holdsBetween(left, right string, hasLeft, hasRight bool) bool {
	switch r.Operand {
	case model.OpIsNotSet:
		return !hasLeft
	case "!=", "not":
		return left != right || hasLeft != hasRight
	case model.OpIsSet:
		return hasLeft || builtIn(r.LTarget)
	}
	if !hasLeft || !hasRight {
		return !hasLeft && builtIn(r.LTarget)
	}
	switch r.Operand {
	case "=", "==", "is":
		return left == right
	case "<", "<=", ">", ">=":
		return ordered(r.Operand, compareValues(left, right))
	}
	test := r.tests[right]
	if test == nil {
		test = compile(r.Operand, right)
		if r.tests == nil {
			r.tests = map[string]func(string) bool{}
		}
		r.tests[right] = test
	}
	return test(left)
}

func compile(operand, right string) func(string) bool {
	switch operand {
	case model.OpRegexp:
		if pattern, err := regexp.Compile(right); err == nil {
			return pattern.MatchString
		}
	case model.OpVersion:
		if wanted, err := version.NewConstraint(right); err == nil {
			return func(left string) bool {
				have, err := version.NewVersion(left)
				return err == nil && wanted.Check(have)
			}
		}
	case model.OpSemver:
		return func(left string) bool { return meetsSemver(left, right) }
	case model.OpSetContains, model.OpSetContainsAll:
		wanted := members(right)
		return func(left string) bool {
			have := setOf(left)
			return !slices.ContainsFunc(wanted, func(m string) bool { return !have[m] })
		}
	case model.OpSetContainsAny:
		wanted := setOf(right)
		return func(left string) bool {
			return slices.ContainsFunc(members(left), func(m string) bool { return wanted[m] })
		}
	}
	return func(string) bool { return false }
}

// meetsSemver differs from the version operator in ordering a pre-release like any other version.
func meetsSemver(left, bounds string) bool {
	have, err := version.NewSemver(left)
	if err != nil {
		return false
	}
	for _, bound := range members(bounds) {
		number := strings.TrimLeft(bound, "<>=! ")
		wanted, err := version.NewSemver(number)
		if err != nil || !ordered(strings.TrimSpace(strings.TrimSuffix(bound, number)), have.Compare(wanted)) {
			return false
		}
	}
	return true
}

func members(set string) []string {
	parts := strings.Split(set, ",")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return parts
}

func setOf(text string) map[string]bool {
	set := map[string]bool{}
	for _, member := range members(text) {
		set[member] = true
	}
	return set
}

// compareValues compares numbers as numbers, and anything else as text.
func compareValues(left, right string) int {
	if l, err := strconv.ParseInt(left, 10, 64); err == nil {
		if r, err := strconv.ParseInt(right, 10, 64); err == nil {
			return cmp.Compare(l, r)
		}
	}
	if l, err := strconv.ParseFloat(left, 64); err == nil {
		if r, err := strconv.ParseFloat(right, 64); err == nil {
			return cmp.Compare(l, r)
		}
	}
	return strings.Compare(left, right)
}

func ordered(operand string, order int) bool {
	switch operand {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	case "!=":
		return order != 0
	}
	return order == 0
}

// Glob reports whether text matches a pattern in which * stands for anything.
func Glob(pattern, text string) bool {
	head, rest, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, head)
	for ok && wild {
		head, rest, wild = strings.Cut(rest, "*")
		if !wild {
			return strings.HasSuffix(text, head)
		}
		_, text, ok = strings.Cut(text, head)
	}
	return ok && text == ""
}
