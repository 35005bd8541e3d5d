package acl

import (
	"reflect"
	"slices"
	"strings"
)

// Rights is what a set of policies allows together. Nothing is allowed by default.
type Rights struct {
	everything bool
	// rules holds, by kind, one merged rule for each name and path.
	rules map[string][]rule
	view  viewpoint
}

// Everything returns the rights of a management token.
func Everything() *Rights { return &Rights{everything: true} }

// Combine merges policies. Among rules of one name, a deny wins.
func Combine(policies ...*Policy) *Rights {
	rights := &Rights{rules: map[string][]rule{}}
	positions := map[[3]string]int{}
	for _, policy := range policies {
		for _, r := range policy.rules {
			id := [3]string{r.kind, r.name, r.path}
			at, ok := positions[id]
			if !ok {
				at = len(rights.rules[r.kind])
				positions[id] = at
				rights.rules[r.kind] = append(rights.rules[r.kind], rule{kind: r.kind, name: r.name, path: r.path})
			}
			merged := &rights.rules[r.kind][at]
			merged.capabilities = append(merged.capabilities, r.capabilities...)
		}
	}
	return rights
}

// IsManagement reports whether the rights have no limit.
func (r *Rights) IsManagement() bool { return r.everything }

// closest returns the rule that governs a name: the exact one, or else the
// glob that leaves the fewest characters to its stars.
func (r *Rights) closest(kind, name, path string) *rule {
	var best *rule
	bestDistance := 0
	for i := range r.rules[kind] {
		candidate := &r.rules[kind][i]
		if candidate.name == name && candidate.path == path {
			return candidate
		}
		if !Glob(candidate.name, name) || !Glob(candidate.path, path) {
			continue
		}
		pattern := candidate.name + candidate.path
		distance := len(name) + len(path) - len(pattern) + strings.Count(pattern, "*")
		if best == nil || distance < bestDistance || distance == bestDistance && pattern < best.name+best.path {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// grants reports whether the rule has one of the capabilities, or any at all if none is given.
func (r *rule) grants(oneOf []Capability) bool {
	if r == nil || slices.Contains(r.capabilities, Deny) {
		return false
	}
	return slices.ContainsFunc(r.capabilities, func(c Capability) bool { return len(oneOf) == 0 || slices.Contains(oneOf, c) })
}

func (r *Rights) allows(kind, name, path string, oneOf ...Capability) bool {
	return r.everything || r.closest(kind, name, path).grants(oneOf)
}

func (r *Rights) allowsAnywhere(kind string, oneOf ...Capability) bool {
	return r.everything || slices.ContainsFunc(r.rules[kind], func(candidate rule) bool { return candidate.grants(oneOf) })
}

// Namespace reports whether one of the capabilities holds in a namespace, for all of its jobs.
// With none given, it reports whether the caller has any right there.
func (r *Rights) Namespace(namespace string, oneOf ...Capability) bool {
	switch {
	case len(oneOf) == 0:
		return r.SomeJob(namespace) || r.SomeVariable(namespace)
	case r.view.anyJob:
		return r.SomeJob(namespace, oneOf...)
	}
	return r.Job(namespace, r.view.jobID, oneOf...)
}

// SomeNamespace reports whether one of the capabilities holds in at least one namespace, if only for some jobs.
func (r *Rights) SomeNamespace(oneOf ...Capability) bool {
	return r.allowsAnywhere(ruleNamespace, oneOf...) || r.allowsAnywhere(ruleJob, oneOf...)
}

// Variable reports whether a variable may be read, written, listed or destroyed.
func (r *Rights) Variable(namespace, path string, c Capability) bool {
	return r.allows(ruleVariables, namespace, path, c) && !r.denies(ruleNamespace, namespace, "")
}

// DeniesVariable reports whether a rule forbids a variable outright.
func (r *Rights) DeniesVariable(namespace, path string) bool {
	return r.denies(ruleVariables, namespace, path) || r.denies(ruleNamespace, namespace, "")
}

// SomeVariable reports whether any variable of a namespace ("*" for any) may be used.
func (r *Rights) SomeVariable(namespace string) bool {
	return r.everything || !r.denies(ruleNamespace, namespace, "") &&
		slices.ContainsFunc(r.rules[ruleVariables], func(candidate rule) bool {
			return (namespace == "*" || Glob(candidate.name, namespace)) && candidate.grants(nil)
		})
}

func (r *Rights) denies(kind, name, path string) bool {
	return r.closest(kind, name, path).isDenial()
}

// NodePool reports whether a pool may be read, written or deleted.
func (r *Rights) NodePool(name string, c Capability) bool { return r.allows(ruleNodePool, name, "", c) }

// SomeNodePool reports whether at least one pool may be read.
func (r *Rights) SomeNodePool() bool { return r.allowsAnywhere(ruleNodePool, Read) }

// HostVolume reports whether a job may mount a host volume in the given way.
func (r *Rights) HostVolume(name string, c Capability) bool {
	return r.allows(ruleHostVolume, name, "", c)
}

// Key reports whether a key of the key-value store may be read or written.
func (r *Rights) Key(key string, c Capability) bool { return r.allows(ruleKey, key, "", c) }

// DeniesKey reports whether a rule forbids a key outright.
func (r *Rights) DeniesKey(key string) bool { return r.denies(ruleKey, key, "") }

// SomeKey reports whether at least one key may be read or written.
func (r *Rights) SomeKey(c Capability) bool { return r.allowsAnywhere(ruleKey, c) }

// Intention reports whether the intentions towards a service may be read or written.
func (r *Rights) Intention(destination string, c Capability) bool {
	return r.allows(ruleIntention, destination, "", c)
}

// SomeIntention reports whether those of at least one service may be.
func (r *Rights) SomeIntention(c Capability) bool { return r.allowsAnywhere(ruleIntention, c) }

// Node reports whether nodes may be read or written.
func (r *Rights) Node(c Capability) bool { return r.allows(ruleNode, "", "", c) }

// Agent reports whether agents may be read or written.
func (r *Rights) Agent(c Capability) bool { return r.allows(ruleAgent, "", "", c) }

// Operator reports whether an operator's capability holds.
func (r *Rights) Operator(c Capability) bool { return r.allows(ruleOperator, "", "", c) }

// Quota reports whether quotas may be read or written.
func (r *Rights) Quota(c Capability) bool { return r.allows(ruleQuota, "", "", c) }

// Plugin reports whether plugins may be listed, read or written.
func (r *Rights) Plugin(c Capability) bool { return r.allows(rulePlugin, "", "", c) }

// Glob reports whether text matches a pattern in which * stands for any run of characters.
func Glob(pattern, text string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return head == text
	}
	text, ok := strings.CutPrefix(text, head)
	for ok {
		var part string
		part, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}

// Equal reports whether two sets of rights come from the same rules.
func (r *Rights) Equal(other *Rights) bool { return reflect.DeepEqual(r, other) }
