package access

import (
	"regexp"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

const maxDescription = 256

var aclNameLetters = regexp.MustCompile(`^[a-zA-Z0-9-]+$`)

func isACLName(name string) bool { return len(name) <= 128 && aclNameLetters.MatchString(name) }

func checkNamed(kind, name, description string) error {
	if !isACLName(name) {
		return fault.Invalid("%s invalid: invalid name %q: use up to 128 letters, digits and -", kind, name)
	}
	if len(description) > maxDescription {
		return fault.Invalid("%s invalid: description longer than %d", kind, maxDescription)
	}
	return nil
}

func checkPolicy(policy *model.ACLPolicy) (*acl.Policy, error) {
	if err := checkNamed("policy", policy.Name, policy.Description); err != nil {
		return nil, err
	}
	parsed, err := acl.Parse(policy.Rules)
	if err != nil {
		return nil, fault.Invalid("policy invalid: failed to parse rules: %w", err)
	}
	if to := policy.JobACL; to != nil &&
		(to.JobID != "" && to.Namespace == "" || to.Group != "" && to.JobID == "" || to.Task != "" && to.Group == "") {
		return nil, fault.Invalid("policy invalid: a job needs its namespace, a group its job, and a task its group")
	}
	return parsed, nil
}

// savePolicy writes a policy, unless it is stored as it is.
func savePolicy(tx *store.Txn, policy model.ACLPolicy, parsed *acl.Policy) (any, error) {
	if parsed.IsFormat2() {
		if err := store.Require(tx, 2, "a session, service or job rule"); err != nil {
			return nil, err
		}
	}
	if current := store.Policies.Get(tx, policy.Name); current == nil || !slices.Equal(showPolicy(current).Hash, showPolicy(&policy).Hash) {
		store.Policies.Put(tx, new(policy))
	}
	return nil, nil
}

// saveRole makes or updates a role. One that is imported takes the place of another of its name, and may lack its policies.
func saveRole(tx *store.Txn, role model.ACLRole, mustExist, imports bool) (any, error) {
	if mustExist && store.Roles.Get(tx, role.ID) == nil {
		return nil, fault.Invalid("cannot find role %s", role.ID)
	}
	if other := store.RolesByName.Get(tx, role.Name); other != nil && other.ID != role.ID {
		if !imports {
			return nil, fault.Invalid("role with name %s already exists", role.Name)
		}
		handOverRole(tx, other.ID, role.ID)
	}
	for _, link := range role.Policies {
		if store.Policies.Get(tx, link.Name) == nil && !imports {
			return nil, fault.Invalid("cannot find policy %s", link.Name)
		}
	}
	stored := new(role)
	store.Roles.Put(tx, stored)
	return showRole(stored), nil
}

// handOverRole deletes a role, and gives its tokens the one that replaces it.
func handOverRole(tx *store.Txn, from, to string) {
	store.Roles.Delete(tx, from)
	for _, token := range store.Tokens.List(tx) {
		at := slices.IndexFunc(token.Roles, func(link *model.ACLRoleLink) bool { return link.ID == from })
		if at >= 0 {
			next := *token
			next.Roles = slices.Clone(token.Roles)
			next.Roles[at] = &model.ACLRoleLink{ID: to, Name: token.Roles[at].Name}
			store.Tokens.Put(tx, &next)
		}
	}
}
