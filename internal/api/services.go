package api

import (
	"cmp"
	"crypto/sha256"
	"iter"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func serviceRoutes() []Route {
	discovery := AnyOf(ListIn(acl.ReadJob), workloadOrNode())
	return []Route{
		{Method: Get, Path: "/v1/services", Permission: discovery, Handle: listServices},
		{Method: Get, Path: "/v1/service/{name}", Permission: discovery, Handle: readService},
		{Method: Delete, Path: "/v1/service/{name}/{id}", Permission: InNamespace(acl.DeleteServiceRecords), Handle: deleteService},
		{Method: Get, Path: "/v1/job/{id...}/services", Permission: InNamespace(acl.ReadJob), Handle: listJobServices},
		{Method: Get, Path: "/v1/allocation/{id}/services", Permission: OnObject(namespaceOfAlloc, acl.ReadJob), Handle: listAllocServices},
		{Method: Get, Path: "/v1/internal/catalog", Permission: workloadOrNode(), Handle: readCatalog},
	}
}

func workloadOrNode() Permission {
	return Rule("a workload's or a node's identity", func(c *Call) bool { return c.Who.Workload != nil || c.Who.NodeID != "" })
}

// instances yields those that the caller may see, of one service if it is named.
func instances(c *Call, namespace, name string) iter.Seq[*model.ServiceRegistration] {
	return func(yield func(*model.ServiceRegistration) bool) {
		store.Services.Len(c.State) // watched even if the caller sees no namespace yet
		for ns := range store.Namespaces.All(c.State.State) {
			seesAll := c.Who.Services(ns.Name)
			if namespace != AllNamespaces && namespace != ns.Name || !seesAll && !c.Who.SomeService(acl.Read) {
				continue
			}
			key := []string{ns.Name}
			if name != "" {
				key = append(key, name)
			}
			for instance := range store.Services.All(c.State, key...) {
				sees := seesAll || c.Who.Service(ns.Name, instance.ServiceName, acl.Read)
				if sees && !yield(instance) {
					return
				}
			}
		}
	}
}

func instanceKey(s *model.ServiceRegistration) string { return s.Namespace + "." + s.ID }

// wanted applies ?passing, or the server's default for it.
func wanted(c *Call, all iter.Seq[*model.ServiceRegistration]) iter.Seq[*model.ServiceRegistration] {
	if !c.Bool("passing", c.Config.Server.ServicesPassingOnly) {
		return all
	}
	return Where(all, (*model.ServiceRegistration).Usable)
}

func listServices(c *Call) (any, error) {
	type stub struct {
		ServiceName string
		Tags        []string
		// Healthy counts the instances that may be sent traffic.
		Instances, Healthy int
	}
	type group struct {
		Namespace string
		Services  []*stub
	}
	c.Query.Del("per_page") // pages of instances would split a service's tags
	found, err := List(c, instances(c, c.Namespace(), ""), instanceKey, Whole)
	var groups []*group
	for _, instance := range found {
		if len(groups) == 0 || groups[len(groups)-1].Namespace != instance.Namespace {
			groups = append(groups, &group{Namespace: instance.Namespace})
		}
		g := groups[len(groups)-1]
		if len(g.Services) == 0 || g.Services[len(g.Services)-1].ServiceName != instance.ServiceName {
			g.Services = append(g.Services, &stub{ServiceName: instance.ServiceName, Tags: []string{}})
		}
		s := g.Services[len(g.Services)-1]
		s.Tags = mergeTags(s.Tags, instance.Tags)
		if s.Instances++; instance.Usable() {
			s.Healthy++
		}
	}
	return groups, err
}

func mergeTags(tags, more []string) []string {
	for _, tag := range more {
		if at, found := slices.BinarySearch(tags, tag); !found {
			tags = slices.Insert(tags, at, tag)
		}
	}
	return tags
}

func readService(c *Call) (any, error) {
	found, err := List(c, wanted(c, instances(c, c.Namespace(), c.Param("name"))), instanceKey, Whole)
	if err != nil || c.Query.Get("choose") == "" {
		return found, err
	}
	text, key, _ := strings.Cut(c.Query.Get("choose"), "|")
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 || key == "" {
		return nil, fault.Invalid("failed to choose services: parameter for choose is malformed: write NUMBER|KEY")
	}
	// Rendezvous hashing: a key keeps its instances while others come and go.
	weight := func(s *model.ServiceRegistration) string {
		sum := sha256.Sum256([]byte(key + "\n" + s.ID))
		return string(sum[:])
	}
	slices.SortFunc(found, func(a, b *model.ServiceRegistration) int { return strings.Compare(weight(a), weight(b)) })
	return found[:min(count, len(found))], nil
}

func deleteService(c *Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		if store.Services.Delete(tx, c.Namespace(), c.Param("name"), c.Param("id")) == nil {
			return nil, fault.NotFound("service registration not found")
		}
		return nil, nil
	})
}

func listJobServices(c *Call) (any, error) {
	if store.Jobs.Get(c.State, c.Namespace(), c.Param("id")) == nil {
		return nil, fault.NotFound("job not found")
	}
	return slices.Collect(Where(store.Services.All(c.State, c.Namespace()), func(s *model.ServiceRegistration) bool { return s.JobID == c.Param("id") })), nil
}

func listAllocServices(c *Call) (any, error) {
	if namespaceOfAlloc(c) == "" {
		return nil, fault.NotFound("alloc not found")
	}
	return store.ServicesByAlloc.List(c.State, c.Param("id")), nil
}

// readCatalog gives nodes every instance, for DNS, templates and the mesh.
func readCatalog(c *Call) (any, error) {
	return slices.Collect(instances(c, cmp.Or(c.Query.Get("namespace"), AllNamespaces), c.Query.Get("name"))), nil
}
