package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/spec/acl"
)

// Permission says who may use a route. The zero value admits nobody.
type Permission struct {
	// check returns a *Denial, or another error if the request cannot be judged.
	check func(*Call) error
	// public routes do not look at the token at all.
	public bool
	// always is checked with ACLs off too.
	always bool
	// listed is what Call.Sees asks of a namespace.
	listed []acl.Capability
	// needs is what the reference says of it. It is empty for a rule of a route's own.
	needs string
}

// Needs says in words what a caller must have.
func (p Permission) Needs() string { return cmp.Or(p.needs, "rights that depend on the request") }

func (p Permission) needing(words string) Permission {
	p.needs = words
	return p
}

// Denial is a request that the caller has no right to make.
type Denial struct{ missing, cause string }

func (d *Denial) Error() string {
	if d.cause == "" {
		return "Permission denied"
	}
	return "Permission denied: " + d.cause
}

// Cause is what the caller is told beyond that, or "".
func (d *Denial) Cause() string { return d.cause }

// Unwrap gives the denial its status.
func (d *Denial) Unwrap() error { return fault.New(http.StatusForbidden, "%s", d.Error()) }

// Deny refuses a request. What was missing goes to the log, and not to the caller.
func Deny(missing string, args ...any) error {
	return &Denial{missing: fmt.Sprintf(missing, args...)}
}

// DenyBecause is Deny with a cause that the caller is told.
func DenyBecause(missing, cause string) error { return &Denial{missing, cause} }

// Needs refuses a request, and tells the caller what it takes. That may name only what the request itself names.
func Needs(missing string, args ...any) error {
	text := fmt.Sprintf(missing, args...)
	return NeedsOnHidden(text, text)
}

// NeedsOnHidden is Needs for an object that the caller may not see: only the log gets the details.
func NeedsOnHidden(told, logged string) error { return DenyBecause(logged, "this needs "+told) }

// Check judges a call by the permission, for a handler whose need depends on what it finds.
func (p Permission) Check(c *Call) error { return p.check(c) }

// Always returns the permission as one that is checked with ACLs off too.
func (p Permission) Always() Permission {
	p.always = true
	return p
}

// Checked is a permission with a rule of its own, which returns Deny's error or nil.
func Checked(check func(*Call) error) Permission { return Permission{check: check} }

// Rule admits those for whom allows is true. Missing says what the others lack.
func Rule(missing string, allows func(*Call) bool) Permission {
	return Checked(func(c *Call) error {
		if allows(c) {
			return nil
		}
		return Needs("%s", missing)
	}).needing(missing)
}

// Public admits everyone.
func Public() Permission {
	return Permission{public: true, needs: "no token", check: func(*Call) error { return nil }}
}

// Anyone admits every caller whose token, if there is one, is valid. The
// handler shows each only what is theirs to see.
func Anyone() Permission {
	return Checked(func(*Call) error { return nil }).needing("no particular right, and shows only what the caller may see")
}

// Authenticated admits any valid credential.
func Authenticated() Permission {
	return Rule("a token", func(c *Call) bool { return !c.Who.Anonymous() })
}

// Management admits management tokens.
func Management() Permission {
	return Rule("a management token", func(c *Call) bool { return c.Who.IsManagement() })
}

// FromNode admits only a node that speaks over its link, with ACLs off too.
func FromNode() Permission {
	p := Rule("a node's link", func(c *Call) bool { return c.Who.NodeID != "" })
	p.always = true
	return p
}

// OnNodes needs a node rule.
func OnNodes(capability acl.Capability) Permission {
	return Rule("node:"+string(capability), func(c *Call) bool { return c.Who.Node(capability) })
}

// OnAgent needs an agent rule.
func OnAgent(capability acl.Capability) Permission {
	return Rule("agent:"+string(capability), func(c *Call) bool { return c.Who.Agent(capability) })
}

// OnOperator needs an operator rule.
func OnOperator(capability acl.Capability) Permission {
	return Rule("operator:"+string(capability), func(c *Call) bool { return c.Who.Operator(capability) })
}

// Require refuses a caller who has none of the capabilities in a namespace. The answer does not name
// it, and is that of RequireSomewhere, so it tells neither where an object is nor whether it exists.
func (c *Call) Require(namespace string, oneOf ...acl.Capability) error {
	if c.May(namespace, oneOf...) {
		return nil
	}
	told := describe(oneOf)
	if c.Who.HasJobRules() {
		told += " for this job, and the token's policies name only some jobs"
	}
	return NeedsOnHidden(told, fmt.Sprintf("%s in namespace %q", describe(oneOf), namespace))
}

// RequireSomewhere refuses a caller who has none of the capabilities in any namespace.
func (c *Call) RequireSomewhere(oneOf ...acl.Capability) error {
	if c.Who.SomeNamespace(oneOf...) {
		return nil
	}
	return NeedsOnHidden(describe(oneOf), describe(oneOf)+" in any namespace")
}

func describe(oneOf []acl.Capability) string {
	names := make([]string, len(oneOf))
	for i, capability := range oneOf {
		names[i] = string(capability)
	}
	if len(names) == 0 {
		return "a capability"
	}
	return strings.Join(names, " or ")
}

// InNamespace needs one of the capabilities in the query's namespace. It is
// for objects that are looked up by that namespace, such as jobs.
func InNamespace(oneOf ...acl.Capability) Permission {
	return Checked(func(c *Call) error { return c.requireInAsked(oneOf) }).needing(describe(oneOf) + " in the namespace")
}

func (c *Call) requireInAsked(oneOf []acl.Capability) error {
	if c.May(c.Namespace(), oneOf...) {
		return nil
	}
	if c.Who.HasJobRules() && strings.HasPrefix(c.Route.Path, "/v1/job/") {
		return Needs("%s on job %q in namespace %q", describe(oneOf), c.Param("id"), c.Namespace())
	}
	return Needs("%s in namespace %q", describe(oneOf), c.Namespace())
}

// ListIn is InNamespace for lists, whose namespace may be "*". The handler
// leaves out each row for which Call.SeesJob is false, or Call.Sees if it belongs to no job.
func ListIn(oneOf ...acl.Capability) Permission {
	return Permission{listed: oneOf, needs: describe(oneOf) + " in the namespace", check: func(c *Call) error {
		if c.Namespace() == AllNamespaces {
			return c.RequireSomewhere(oneOf...)
		}
		if c.Who.SomeJob(c.Namespace(), oneOf...) {
			return nil
		}
		return Needs("%s in namespace %q", describe(oneOf), c.Namespace())
	}}
}

// Sees reports whether a ListIn route shows the rows of a namespace: the
// query asks for it, and the caller may read all of it.
func (c *Call) Sees(namespace string) bool { return c.SeesJob(namespace, "") }

// OnObject needs one of the capabilities in the namespace of the object itself,
// which namespaceOf finds in the path or the body. If that returns "", as for
// a missing object, any namespace will do and the handler gives the answer.
func OnObject(namespaceOf func(*Call) string, oneOf ...acl.Capability) Permission {
	return Checked(func(c *Call) error {
		if namespace := namespaceOf(c); namespace != "" {
			return c.Require(namespace, oneOf...)
		}
		return c.RequireSomewhere(oneOf...)
	}).needing(describe(oneOf) + " in the object's namespace")
}

// AnyOf admits those whom at least one of the permissions admits.
func AnyOf(permissions ...Permission) Permission {
	either := Checked(func(c *Call) (err error) {
		for _, p := range slices.Backward(permissions) {
			err = p.check(c)
			if err == nil {
				break
			}
		}
		return err
	})
	var needs []string
	for _, p := range permissions {
		either.listed = append(either.listed, p.listed...)
		needs = append(needs, p.Needs())
	}
	return either.needing(strings.Join(needs, ", or "))
}

// WorkloadOrNode admits tasks and nodes.
func WorkloadOrNode() Permission {
	return Rule("a workload's or a node's identity", func(c *Call) bool { return c.Who.Workload != nil || c.Who.NodeID != "" })
}

// Both admits those whom both permissions admit. Call.Sees goes by the second.
func Both(first, second Permission) Permission {
	both := Checked(func(c *Call) error { return cmp.Or(first.check(c), second.check(c)) })
	both.listed = second.listed
	return both.needing(first.Needs() + ", and " + second.Needs())
}

// OnPool needs a capability on the node pool that the path names, or else the body.
func OnPool(capability acl.Capability) Permission {
	return Checked(func(c *Call) error {
		pool := struct{ Name string }{c.Param("name")}
		if pool.Name == "" {
			_ = c.Decode(&pool) // the handler reports it
		}
		if c.Who.NodePool(pool.Name, capability) {
			return nil
		}
		return Needs("%s on node pool %q", capability, pool.Name)
	}).needing(string(capability) + " on the node pool")
}
