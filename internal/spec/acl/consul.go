package acl

import "slices"

// Session reports whether the sessions of a node may be read or written.
func (r *Rights) Session(node string, c Capability) bool { return r.allows(ruleSession, node, "", c) }

// SomeSession reports whether those of at least one node may be.
func (r *Rights) SomeSession(c Capability) bool { return r.allowsAnywhere(ruleSession, c) }

// Service reports whether a service may be found, or registered without a job.
func (r *Rights) Service(namespace, name string, c Capability) bool {
	return r.allows(ruleService, namespace+"/"+name, "", c)
}

// SomeService reports whether at least one may be.
func (r *Rights) SomeService(c Capability) bool { return r.allowsAnywhere(ruleService, c) }

// IsFormat2 reports whether the policy has a session, service or job rule, which a server of format 1 cannot read.
func (p *Policy) IsFormat2() bool {
	return slices.ContainsFunc(p.rules, func(r rule) bool { return r.kind == ruleSession || r.kind == ruleService || r.kind == ruleJob })
}
