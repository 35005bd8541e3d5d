package acl

import (
	"slices"
	"strings"
)

// ofJobs reports whether a capability concerns single jobs, so that a job rule can give or withhold it.
func ofJobs(c Capability) bool {
	name := string(c)
	return !strings.HasPrefix(name, "host-volume-") && !strings.HasPrefix(name, "csi-") && c != SentinelOverride
}

// jobKind is the namespace rule, less what does not concern single jobs.
func jobKind(namespace ruleKind) ruleKind {
	only := func(all []Capability) []Capability {
		return slices.DeleteFunc(slices.Clone(all), func(c Capability) bool { return !ofJobs(c) })
	}
	kind := ruleKind{policies: map[string][]Capability{}, extra: only(namespace.extra), implies: namespace.implies}
	for word, capabilities := range namespace.policies {
		kind.policies[word] = only(capabilities)
	}
	return kind
}

// HasJobRules reports whether any rule is limited to some jobs. Without one, every job is judged as its namespace is.
func (r *Rights) HasJobRules() bool { return len(r.rules[ruleJob]) > 0 }

// Job reports whether one of the capabilities holds for a job. A periodic or dispatched child counts as its parent.
// An empty ID stands for what belongs to no one job, and needs the capability for all of them.
func (r *Rights) Job(namespace, jobID string, oneOf ...Capability) bool {
	if jobID == "" || !r.HasJobRules() {
		return r.inWholeNamespace(namespace, oneOf)
	}
	for _, mark := range []string{"/periodic-", "/dispatch-"} {
		jobID, _, _ = strings.Cut(jobID, mark)
	}
	whole := r.closest(ruleNamespace, namespace, "")
	var best *rule
	for _, candidate := range r.jobRulesIn(namespace, whole) {
		if Glob(candidate.path, jobID) && (best == nil || closer(candidate, best, namespace, jobID)) {
			best = candidate
		}
	}
	return slices.ContainsFunc(oneOf, func(c Capability) bool {
		if best != nil && ofJobs(c) {
			return best.grants([]Capability{c})
		}
		return whole.grants([]Capability{c})
	})
}

// SomeJob reports whether one of the capabilities may hold for at least one job of a namespace.
func (r *Rights) SomeJob(namespace string, oneOf ...Capability) bool {
	whole := r.closest(ruleNamespace, namespace, "")
	return r.everything || whole.grants(oneOf) ||
		slices.ContainsFunc(r.jobRulesIn(namespace, whole), func(candidate *rule) bool { return candidate.grants(oneOf) })
}

// inWholeNamespace is true of a capability only if no job rule withholds it, so that code which knows nothing of jobs shows too little.
func (r *Rights) inWholeNamespace(namespace string, oneOf []Capability) bool {
	if !r.HasJobRules() {
		return r.allows(ruleNamespace, namespace, "", oneOf...)
	}
	whole := r.closest(ruleNamespace, namespace, "")
	limited := r.jobRulesIn(namespace, whole)
	return slices.ContainsFunc(oneOf, func(c Capability) bool {
		withholds := func(candidate *rule) bool { return ofJobs(c) && !candidate.grants([]Capability{c}) }
		return whole.grants([]Capability{c}) && !slices.ContainsFunc(limited, withholds)
	})
}

// jobRulesIn returns the job rules that count in a namespace, which the rule whole governs. There are none if that denies.
// One that names the namespace more loosely than whole does counts only if it denies.
func (r *Rights) jobRulesIn(namespace string, whole *rule) (found []*rule) {
	if whole.isDenial() {
		return nil
	}
	for i := range r.rules[ruleJob] {
		candidate := &r.rules[ruleJob][i]
		looser := whole != nil && distance(candidate.name, namespace) > distance(whole.name, namespace)
		if Glob(candidate.name, namespace) && (!looser || candidate.isDenial()) {
			found = append(found, candidate)
		}
	}
	return found
}

// closer says whether job rule a governs a job before b: by the job's name, then by the namespace's, and then if it denies.
func closer(a, b *rule, namespace, jobID string) bool {
	for _, difference := range []int{
		distance(a.path, jobID) - distance(b.path, jobID), distance(a.name, namespace) - distance(b.name, namespace),
	} {
		if difference != 0 {
			return difference < 0
		}
	}
	if a.isDenial() != b.isDenial() {
		return a.isDenial()
	}
	return a.name+a.path < b.name+b.path
}

// distance is how many characters of a text a pattern leaves to its stars. That of the text itself is the least.
func distance(pattern, text string) int {
	if pattern == text {
		return -1
	}
	return len(text) - len(pattern) + strings.Count(pattern, "*")
}

func (r *rule) isDenial() bool { return r != nil && slices.Contains(r.capabilities, Deny) }

// viewpoint says what Namespace speaks of. The zero value is all the jobs of a namespace.
type viewpoint struct {
	jobID  string
	anyJob bool
}

// ForJob returns the principal as it stands to one job: Namespace then answers for that job. An empty ID changes nothing.
func (p *Principal) ForJob(jobID string) *Principal { return p.from(viewpoint{jobID: jobID}) }

// ForAnyJob returns the principal with a Namespace that answers as SomeJob does. It is for the gate of a list.
func (p *Principal) ForAnyJob() *Principal { return p.from(viewpoint{anyJob: true}) }

func (p *Principal) from(view viewpoint) *Principal {
	if !p.HasJobRules() {
		return p
	}
	rights, who := *p.Rights, *p
	rights.view, who.Rights = view, &rights
	return &who
}
