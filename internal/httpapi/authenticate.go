package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// Audience is that of the identities which this API accepts.
const Audience = "nomadproject.io"

func tokenOf(r *http.Request) string {
	bearer := ""
	if scheme, value, _ := strings.Cut(strings.TrimSpace(r.Header.Get("Authorization")), " "); strings.EqualFold(scheme, "Bearer") {
		bearer = value
	}
	return strings.TrimSpace(cmp.Or(r.Header.Get("X-Nomad-Token"), r.Header.Get("X-Consul-Token"), bearer))
}

func forbidden(text string) error { return fault.New(http.StatusForbidden, "%s", text) }

// authenticate says who makes a request. With ACLs off, whoever it is may do everything.
func (a *API) authenticate(state *store.State, token string, from origin) (who *acl.Principal, err error) {
	switch {
	case from.as == link.AsNode && from.nodeID != "":
		who = &acl.Principal{Rights: acl.Combine(), NodeID: from.nodeID}
	case from.as != "":
		allocID, task, _ := strings.Cut(from.as, "/")
		alloc := store.Allocs.Get(state, allocID)
		if alloc == nil || alloc.NodeID != from.nodeID {
			return nil, Deny("allocation %s on the asking node", allocID)
		}
		who, err = a.workload(state, alloc, task)
	case token == "" && from.needsToken:
		return nil, fault.New(http.StatusUnauthorized, "Unauthorized: the Task API always needs a token, such as the task's NOMAD_TOKEN")
	case !a.Config.ACL.Enabled && !from.needsToken:
		who = &acl.Principal{}
	case token == "" || token == AnonymousToken:
		who = &acl.Principal{Rights: a.policies.rights(state, []string{"anonymous"})}
	case strings.Count(token, ".") == 2:
		who, err = a.authenticateIdentity(state, token)
	default:
		who, err = a.authenticateSecret(state, token)
	}
	if err == nil && !a.Config.ACL.Enabled {
		who.Rights = acl.Everything()
	}
	return who, err
}

// AnonymousToken stands for no token.
const AnonymousToken = "anonymous"

// unknownInRegion names the likeliest causes first.
func unknownInRegion(region string, isAuthority bool) error {
	message := fmt.Sprintf("ACL token not found in region %q: it is mistyped or was deleted, or another region made it without -global", region)
	if !isAuthority {
		message += ". If it is global, the log of the servers here says why they have not copied it"
	}
	return forbidden(message)
}

func (a *API) authenticateSecret(state *store.State, secret string) (*acl.Principal, error) {
	token := store.TokensBySecret.Get(state, store.Digest(secret))
	switch {
	case token == nil && a.Server != nil && len(a.Server.Regions.Members()) > 0:
		return nil, unknownInRegion(a.Config.Region, a.Server.IsAuthority())
	case token == nil:
		return nil, forbidden("ACL token not found")
	case token.Expired(time.Now()):
		return nil, forbidden("ACL token expired")
	}
	who := &acl.Principal{Rights: acl.Everything(), Token: token, Expires: model.Val(token.ExpirationTime)}
	if token.Type != model.TokenManagement {
		who.Rights = a.policies.rights(state, PoliciesOfToken(state, token))
	}
	return who, nil
}

// PoliciesOfToken names its own policies and those of its roles.
func PoliciesOfToken(r store.Reader, token *model.ACLToken) []string {
	names := slices.Clone(token.Policies)
	for _, link := range token.Roles {
		if role := store.Roles.Get(r, link.ID); role != nil {
			for _, policy := range role.Policies {
				names = append(names, policy.Name)
			}
		}
	}
	return names
}

func (a *API) authenticateIdentity(state *store.State, token string) (*acl.Principal, error) {
	claims, err := a.Server.Keys.Verify(state, token)
	if err != nil {
		return nil, Deny("a valid identity: %v", err)
	}
	if claims.Expiry != nil && time.Now().After(claims.Expiry.Time()) {
		return nil, forbidden("ACL token expired")
	}
	// One that was made for Vault or another service gives that service no rights here.
	if !claims.Audience.Contains(Audience) {
		return nil, Deny("an identity with the audience %s", Audience)
	}
	who, err := a.workload(state, store.Allocs.Get(state, claims.AllocID), claims.Task)
	if err == nil && claims.Expiry != nil {
		who.Expires = claims.Expiry.Time()
	}
	return who, err
}

func (a *API) workload(state *store.State, alloc *model.Allocation, task string) (*acl.Principal, error) {
	if alloc == nil || alloc.Finished() {
		return nil, Deny("a live allocation")
	}
	workload := &acl.Workload{
		Namespace: alloc.Namespace, JobID: IdentityJobID(state, alloc), Group: alloc.TaskGroup, Task: task, AllocID: alloc.ID,
	}
	return &acl.Principal{Rights: a.policies.rights(state, PoliciesOfWorkload(state, workload)), Workload: workload}, nil
}

// IdentityJobID gives the children of a job their parent's rights.
func IdentityJobID(r store.Reader, alloc *model.Allocation) string {
	if job := store.JobOf(r, alloc); job != nil && job.ParentID != "" && strings.HasPrefix(job.ID, job.ParentID+"/") {
		return job.ParentID
	}
	return alloc.JobID
}

// PoliciesOfWorkload names the policies that are bound to it.
func PoliciesOfWorkload(r store.Reader, w *acl.Workload) (names []string) {
	covers := func(bound, actual string) bool { return bound == "" || bound == actual }
	for policy := range store.PoliciesByNamespace.All(r, w.Namespace) {
		if to := policy.JobACL; covers(to.JobID, w.JobID) && covers(to.Group, w.Group) && covers(to.Task, w.Task) {
			names = append(names, policy.Name)
		}
	}
	return names
}

// policyCache holds policies parsed, by their text.
type policyCache struct {
	mu     sync.Mutex
	parsed map[string]*acl.Policy
}

const maxCachedPolicies = 4096

func (p *policyCache) rights(r store.Reader, names []string) *acl.Rights {
	p.mu.Lock()
	defer p.mu.Unlock()
	var policies []*acl.Policy
	for _, name := range names {
		stored := store.Policies.Get(r, name)
		if stored == nil {
			continue
		}
		if p.parsed[stored.Rules] == nil {
			policy, err := acl.Parse(stored.Rules)
			if err != nil {
				return acl.Combine() // it might have held a deny
			}
			if p.parsed == nil || len(p.parsed) == maxCachedPolicies {
				p.parsed = map[string]*acl.Policy{}
			}
			p.parsed[stored.Rules] = policy
		}
		policies = append(policies, p.parsed[stored.Rules])
	}
	return acl.Combine(policies...)
}

// Authenticate judges the token of a request to a Public route, which the gate has not looked at.
func (c *Call) Authenticate() (*acl.Principal, error) {
	return c.API.authenticate(c.State.State, tokenOf(c.Request), c.origin)
}
