package api

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

func namespaceRoutes() []Route {
	member := Checked(func(c *Call) error { return c.Require(c.Param("name")) })
	return []Route{
		{Method: Get, Path: "/v1/namespaces", Permission: Anyone(), Handle: listNamespaces},
		{Method: Put, Path: "/v1/namespace", Permission: Management(), Handle: putNamespace},
		{Method: Get, Path: "/v1/namespace/{name}", Permission: member, Handle: readNamespace},
		{Method: Put, Path: "/v1/namespace/{name}", Permission: Management(), Handle: putNamespace},
		{Method: Delete, Path: "/v1/namespace/{name}", Permission: Management(), Handle: deleteNamespace},
		{Method: Get, Path: metricsScopePath, Permission: Anyone(), Handle: readMetricsScope, Traits: Unsynced},
	}
}

func listNamespaces(c *Call) (any, error) {
	visible := Where(store.Namespaces.Prefixed(c.State, c.Query.Get("prefix")), func(n *model.Namespace) bool {
		return c.Who.Namespace(n.Name) || c.Who.SomeVariable(n.Name)
	})
	return List(c, visible, func(n *model.Namespace) string { return n.Name }, Whole)
}

func readNamespace(c *Call) (any, error) {
	namespace := store.Namespaces.Get(c.State, c.Param("name"))
	if namespace == nil {
		return nil, fault.NotFound("Namespace not found")
	}
	c.SetIndex(namespace.ModifyIndex)
	return namespace, nil
}

func putNamespace(c *Call) (any, error) {
	var namespace model.Namespace
	if err := c.Decode(&namespace); err != nil {
		return nil, err
	}
	if named := c.Param("name"); named != "" && named != namespace.Name {
		return nil, fault.Invalid("Namespace name does not match request path")
	}
	problems := checkScope(namespace.Name, "-", namespace.Description)
	if namespace.Quota != "" {
		problems = append(problems, errors.New("quotas are not supported: leave out quota"))
	}
	for _, choice := range []*model.NamespaceChoice{namespace.VaultConfiguration, namespace.ConsulConfiguration} {
		if limit := model.Val(choice); limit.Default != "" && limit.Default != "default" || len(limit.Allowed)+len(limit.Denied) > 0 {
			problems = append(problems, errors.New("a choice among Vault or Consul clusters is not supported: leave out the vault and consul blocks"))
		}
	}
	if len(problems) > 0 {
		return nil, fault.Failed("Invalid namespace %q: %v", namespace.Name, joinProblems(problems))
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		store.Namespaces.Put(tx, &namespace)
		return nil, nil
	})
}

func deleteNamespace(c *Call) (any, error) {
	name := c.Param("name")
	if name == "default" {
		return nil, fault.Failed("can not delete default namespace")
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		if store.Namespaces.Delete(tx, name) == nil {
			return nil, fault.Failed("namespace not found")
		}
		var problems []error
		for _, left := range leftIn(tx, name) {
			if len(left.names) > 0 {
				problems = append(problems, fmt.Errorf("namespace %q has %s in regions: [%s]: %s (%s)", name, left.what, c.Config.Region, some(left.names), left.cure))
			}
		}
		if len(problems) > 0 {
			return nil, joinProblems(problems)
		}
		for _, job := range store.Jobs.List(tx, name) {
			schedule.Deregister(tx, c.Config.Server, name, job.ID, schedule.Removal{Purge: true})
		}
		return nil, nil
	})
}

// remains are the things of one kind that keep a namespace from being deleted.
type remains struct {
	what, cure string
	names      []string
}

// leftIn lists all that a later namespace of this name, which may have other owners, would come into.
func leftIn(r store.Reader, namespace string) []remains {
	flag := " -namespace " + namespace
	return []remains{
		{"non-terminal jobs", "caravan job stop" + flag, namesOf(store.Jobs.All(r, namespace), func(j *model.Job) (string, bool) {
			return j.ID, j.Status != model.JobStatusDead
		})},
		{"non-terminal allocations", "wait for them to end", namesOf(store.AllocsByJob.All(r, namespace), func(a *model.Allocation) (string, bool) {
			return model.ShortID(a.ID), !a.Finished()
		})},
		{"variables associated with it", "caravan var purge" + flag, namesOf(store.Variables.All(r, namespace), func(v *model.SealedVariable) (string, bool) {
			return v.Path, true
		})},
		{"host volumes", "caravan volume delete -type host" + flag, namesOf(store.HostVolumes.All(r), func(v *model.HostVolume) (string, bool) {
			return v.Name + " " + v.ID, v.Namespace == namespace
		})},
		{"keys", "caravan kv delete", namesOf(store.KV.Prefixed(r, "nomad/namespaces/"+namespace+"/"), func(p *model.KVPair) (string, bool) {
			return p.Key, true
		})},
		{"intentions", "caravan intention delete", namesOf(store.Intentions.All(r), func(i *model.Intention) (string, bool) {
			return mesh.Format(i.Source) + " => " + mesh.Format(i.Destination), i.Source.Namespace == namespace || i.Destination.Namespace == namespace
		})},
		{"ACL policies for its workloads", "caravan acl policy delete", namesOf(store.PoliciesByNamespace.All(r, namespace), func(p *model.ACLPolicy) (string, bool) {
			return p.Name, true
		})},
	}
}

func namesOf[T any](rows iter.Seq[T], name func(T) (text string, counts bool)) (names []string) {
	for row := range rows {
		if text, counts := name(row); counts {
			names = append(names, text)
		}
	}
	return names
}

// some lists the first few names, and counts the rest.
func some(names []string) string {
	const shown = 10
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
