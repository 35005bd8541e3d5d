package keys

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server/keyring"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

func claimsOf(r store.Reader, agent *config.Agent, alloc *model.Allocation, request link.IdentityRequest) (keyring.Claims, error) {
	job, now := store.JobOf(r, alloc), time.Now()
	claims := keyring.Claims{
		Namespace: alloc.Namespace, JobID: httpapi.IdentityJobID(r, alloc), AllocID: alloc.ID, Task: request.Task, Service: request.Service,
	}
	group, at := job.Group(alloc.TaskGroup), -1
	if group != nil {
		at = slices.IndexFunc(group.Tasks, func(t *model.Task) bool { return t.Name == request.Task })
	}
	if at < 0 && (request.Task != "" || request.Service == "") {
		return claims, fault.Invalid("allocation %s has no task %q", alloc.ID, request.Task)
	}
	if request.Service != "" {
		claims.Task = ""
	}
	claims.Claims = jwt.Claims{
		ID: model.NewID(), Issuer: agent.Server.OIDCIssuer, Audience: request.Audience,
		IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now),
		Subject: strings.Join([]string{
			agent.Region, alloc.Namespace, claims.JobID, alloc.TaskGroup, cmp.Or(request.Service, request.Task), request.Name,
		}, ":"),
	}
	if len(claims.Audience) == 0 && request.Name == model.DefaultIdentityName {
		claims.Audience = jwt.Audience{httpapi.Audience}
	}
	if request.TTL > 0 {
		claims.Expiry = jwt.NewNumericDate(now.Add(request.TTL))
	}
	templates, cluster := map[string]string{}, model.DefaultCluster
	if at >= 0 && strings.HasPrefix(request.Name, "vault_") && group.Tasks[at].Vault != nil {
		claims.VaultRole, claims.Vault = group.Tasks[at].Vault.Role, group.Tasks[at].Vault.Namespace
		cluster = group.Tasks[at].VaultCluster()
		maps.Copy(templates, model.Val(model.Val(agent.AllVaults()[cluster]).DefaultIdentity).ExtraClaims)
	}
	namespace := model.Val(store.Namespaces.Get(r, alloc.Namespace))
	for _, name := range optedClaims(group, request) {
		if template, offered := namespace.OptionalExtraClaims[name]; offered {
			templates[name] = template
		}
	}
	maps.Copy(templates, namespace.RequiredExtraClaims)
	claims.Extra = extraClaims(templates, job, alloc, store.Nodes.Get(r, alloc.NodeID), claims, cluster)
	return claims, nil
}

// optedClaims returns the extra_claims of the identity block that a request is for.
func optedClaims(group *model.TaskGroup, request link.IdentityRequest) []string {
	task := model.Val(group.Task(request.Task))
	if request.Service != "" {
		for _, service := range slices.Concat(task.Services, model.Val(group).Services) {
			if service.Identity != nil && service.Name == request.Service {
				return service.Identity.ExtraClaims
			}
		}
		return nil
	}
	for _, identity := range append([]*model.WorkloadIdentity{task.Identity}, task.Identities...) {
		if identity != nil && identity.Name == request.Name {
			return identity.ExtraClaims
		}
	}
	return nil
}

func extraClaims(
	templates map[string]string, job *model.Job, alloc *model.Allocation, node *model.Node, claims keyring.Claims, cluster string,
) map[string]string {
	if len(templates) == 0 {
		return nil
	}
	if node == nil {
		node = &model.Node{}
	}
	fill := strings.NewReplacer(
		"${job.region}", job.Region, "${job.namespace}", job.Namespace, "${job.id}", claims.JobID, "${job.node_pool}", job.NodePool,
		"${group.name}", alloc.TaskGroup, "${alloc.id}", alloc.ID, "${task.name}", claims.Task,
		"${node.id}", node.ID, "${node.datacenter}", node.Datacenter, "${node.pool}", node.NodePool, "${node.class}", node.NodeClass,
		"${vault.namespace}", claims.Vault, "${vault.role}", claims.VaultRole, "${vault.cluster}", cluster,
	)
	filled := map[string]string{}
	for name, template := range templates {
		filled[name] = fill.Replace(template)
	}
	return filled
}
