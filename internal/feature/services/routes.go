package services

import (
	"cmp"
	"crypto/sha256"
	"iter"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/feature/allocations"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func serviceRoutes() []httpapi.Route {
	discovery := httpapi.AnyOf(httpapi.ListIn(acl.ReadJob), httpapi.WorkloadOrNode())
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/services", Permission: discovery, Handle: listServices,
			Summary: "Lists services by namespace, with their tags and counts.",
			Query:   []string{"filter"}, Answer: []namespaceServices{},
		},
		{
			Method: httpapi.Get, Path: "/v1/service/{name}", Permission: discovery, Handle: readService,
			Summary: "Lists a service's instances.", Answer: []model.ServiceRegistration{},
			Query: httpapi.Paged("all", "choose", "passing"),
		},
		{
			Method: httpapi.Delete, Path: "/v1/service/{name}/{id}", Permission: httpapi.InNamespace(acl.DeleteServiceRecords),
			JobOf: jobOfInstance, Handle: deleteService,
			Summary: "Takes an instance out of the catalog.",
		},
		{
			Method: httpapi.Get, Path: "/v1/job/{id...}/services", Permission: httpapi.InNamespace(acl.ReadJob), Handle: listJobServices,
			Summary: "Lists a job's service instances.", Answer: []model.ServiceRegistration{},
		},
		{
			Method: httpapi.Get, Path: "/v1/allocation/{id}/services", Permission: httpapi.OnObject(allocations.NamespaceOf, acl.ReadJob),
			Handle:  listAllocServices,
			Summary: "Lists an allocation's service instances.", Answer: []model.ServiceRegistration{},
		},
		{
			Method: httpapi.Get, Path: "/v1/internal/catalog", Permission: httpapi.WorkloadOrNode(), Handle: readCatalog,
			Summary: "Gives a node or a workload all the instances that it may see.", Answer: []model.ServiceRegistration{},
		},
	}
}

// Instances yields those that the caller may see, of one service if it is named.
func Instances(c *httpapi.Call, namespace, name string) iter.Seq[*model.ServiceRegistration] {
	return func(yield func(*model.ServiceRegistration) bool) {
		namespaces := []*model.Namespace{{Name: namespace}}
		if namespace == httpapi.AllNamespaces {
			namespaces = store.Namespaces.List(c.State)
		}
		for _, ns := range namespaces {
			key := []string{ns.Name}
			if name != "" {
				key = append(key, name)
			}
			instances := store.Services.All(c.State, key...) // watched even if the caller sees none yet
			seesAll := c.Who.Services(ns.Name)
			if !seesAll && !c.Who.SomeService(acl.Read) && !c.Who.SomeJob(ns.Name, acl.ReadJob) {
				continue
			}
			for instance := range instances {
				sees := seesAll || c.Who.Service(ns.Name, instance.ServiceName, acl.Read) || c.Who.Job(ns.Name, instance.JobID, acl.ReadJob)
				if sees && !yield(instance) {
					return
				}
			}
		}
	}
}

func instanceKey(s *model.ServiceRegistration) string { return s.Namespace + "." + s.ID }

// wanted applies ?passing, or the server's default for it. An instance that is still starting
// is listed only on request, and to templates, by which peers find each other.
func wanted(c *httpapi.Call, all iter.Seq[*model.ServiceRegistration]) iter.Seq[*model.ServiceRegistration] {
	switch {
	case c.Bool("all", false):
		return all
	case c.Bool("passing", c.Config.Server.ServicesPassingOnly):
		return httpapi.Where(all, (*model.ServiceRegistration).Usable)
	case c.Query.Has("passing") || c.FromTemplate():
		return all
	}
	return httpapi.Where(all, func(s *model.ServiceRegistration) bool { return !s.Starting })
}

type serviceStub struct {
	ServiceName string
	Tags        []string
	// Healthy counts the instances that may be sent traffic.
	Instances, Healthy int
	// State is "healthy" if every instance passes its checks, "critical" if none may be sent traffic, and else "degraded".
	State string
}

type namespaceServices struct {
	Namespace string
	Services  []*serviceStub
}

func listServices(c *httpapi.Call) (any, error) {
	c.Query.Del("per_page") // pages of instances would split a service's tags
	found, err := httpapi.List(c, Instances(c, c.Namespace(), ""), instanceKey, httpapi.Whole)
	var groups []*namespaceServices
	for _, instance := range found {
		if len(groups) == 0 || groups[len(groups)-1].Namespace != instance.Namespace {
			groups = append(groups, &namespaceServices{Namespace: instance.Namespace})
		}
		g := groups[len(groups)-1]
		if len(g.Services) == 0 || g.Services[len(g.Services)-1].ServiceName != instance.ServiceName {
			g.Services = append(g.Services, &serviceStub{ServiceName: instance.ServiceName, Tags: []string{}})
		}
		s := g.Services[len(g.Services)-1]
		s.Tags = MergeTags(s.Tags, instance.Tags)
		s.Instances++
		if instance.Usable() {
			s.Healthy++
		}
		s.State = stateWith(s, instance)
	}
	return groups, err
}

// stateWith returns the state of a service whose counts have just taken in one more instance.
func stateWith(s *serviceStub, instance *model.ServiceRegistration) string {
	switch {
	case s.Healthy == 0:
		return model.HealthCritical
	case s.Healthy < s.Instances || instance.Health == model.HealthWarning:
		return "degraded"
	}
	return cmp.Or(s.State, model.VerdictHealthy)
}

// MergeTags adds more to a sorted list of tags, each once.
func MergeTags(tags, more []string) []string {
	for _, tag := range more {
		if at, found := slices.BinarySearch(tags, tag); !found {
			tags = slices.Insert(tags, at, tag)
		}
	}
	return tags
}

func readService(c *httpapi.Call) (any, error) {
	found, err := httpapi.List(c, wanted(c, Instances(c, c.Namespace(), c.Param("name"))), instanceKey, httpapi.Whole)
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

func jobOfInstance(c *httpapi.Call) string {
	return model.Val(store.Services.Get(c.State, c.Namespace(), c.Param("name"), c.Param("id"))).JobID
}

func deleteService(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		if store.Services.Delete(tx, c.Namespace(), c.Param("name"), c.Param("id")) == nil {
			return nil, fault.NotFound("service registration not found")
		}
		return nil, nil
	})
}

func listJobServices(c *httpapi.Call) (any, error) {
	if store.Jobs.Get(c.State, c.Namespace(), c.Param("id")) == nil {
		return nil, fault.NotFound("job not found")
	}
	return slices.Collect(httpapi.Where(store.Services.All(c.State, c.Namespace()), func(s *model.ServiceRegistration) bool {
		return s.JobID == c.Param("id")
	})), nil
}

func listAllocServices(c *httpapi.Call) (any, error) {
	if allocations.NamespaceOf(c) == "" {
		return nil, fault.NotFound("alloc not found")
	}
	return store.ServicesByAlloc.List(c.State, c.Param("id")), nil
}

// readCatalog gives nodes every instance, for DNS, templates and the mesh.
func readCatalog(c *httpapi.Call) (any, error) {
	return slices.Collect(Instances(c, cmp.Or(c.Query.Get("namespace"), httpapi.AllNamespaces), c.Query.Get("name"))), nil
}
