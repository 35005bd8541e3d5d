// Package console has the routes that exist for the web console's sake: its one socket, its menu, and its editor's reference.
package console

import (
	"iter"
	"slices"
	"sync"

	"caravan/internal/feature"
	"caravan/internal/feature/consul"
	"caravan/internal/feature/csi"
	"caravan/internal/feature/images"
	"caravan/internal/feature/mesh"
	"caravan/internal/feature/routes"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/manual"
)

// New declares the capability.
func New() feature.Feature {
	keys := sync.OnceValue(func() jobKeys { return jobKeys{manual.Job().Key, manual.Drivers(builtin.Descriptors).Key} })
	return feature.Feature{Name: "console", Routes: []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/live", Permission: httpapi.Public(), Handle: httpapi.ServeLive,
			Traits:  httpapi.Local | httpapi.Stream | httpapi.Socket,
			Summary: "Is a websocket that carries many reads and streams at once, each with its own token.",
		},
		{
			Method: httpapi.Get, Path: "/v1/in-use", Permission: httpapi.Anyone(), Handle: listInUse,
			Summary: "Names the region, and the kinds of object that its cluster has any of.", Answer: inUse{},
		},
		{
			Method: httpapi.Get, Path: "/v1/jobs/keys", Permission: httpapi.Anyone(),
			Handle:  func(*httpapi.Call) (any, error) { return keys(), nil },
			Summary: "Describes every key of a job file, and of each driver's config block.", Answer: jobKeys{},
		},
	}}
}

type jobKeys struct{ Job, Drivers *manual.Key }

type inUse struct {
	Region string
	Names  []string
}

func some[T any](rows iter.Seq[T], is func(T) bool) bool {
	for row := range rows {
		if is(row) {
			return true
		}
	}
	return false
}

func hasDependencies(job *model.Job) bool {
	return !job.Stop && slices.ContainsFunc(job.TaskGroups, func(g *model.TaskGroup) bool { return len(g.DependsOn) > 0 })
}

// listInUse names a kind only to a caller who might be shown some of it.
func listInUse(c *httpapi.Call) (any, error) {
	r, who := c.State, c.Who.ForAnyJob()
	member, reads := who.SomeNamespace(), who.SomeNamespace(acl.ReadJob)
	hasDevices := func(n *model.Node) bool { return len(model.Val(n.NodeResources).Devices) > 0 }
	inMesh := func(s *model.ServiceRegistration) bool { return s.MeshAddress != "" }
	const builtInPools = 2
	answer := inUse{Region: c.Config.Region, Names: []string{}}
	for name, used := range map[string]bool{
		"services":     reads && store.Services.Len(r) > 0,
		"routes":       reads && routes.Routes.Len(r) > 0,
		"mesh":         (reads || who.SomeIntention(acl.Read)) && (mesh.Intentions.Len(r) > 0 || some(store.Services.All(r), inMesh)),
		"dependencies": reads && some(store.Jobs.All(r), hasDependencies),
		"volumes":      member && store.HostVolumes.Len(r)+store.CSIVolumes.Len(r)+csi.Plugins.Len(r) > 0,
		"images":       member && images.Any(r),
		"devices":      who.Node(acl.Read) && some(store.Nodes.All(r), hasDevices),
		"keys":         who.SomeKey(acl.Read) && consul.KV.Len(r) > 0,
		"servers":      (who.Node(acl.Read) || who.Operator(acl.Read)) && !c.Server.Cluster.Alone(),
		"namespaces":   member && store.Namespaces.Len(r) > 1,
		"pools":        who.SomeNodePool() && store.NodePools.Len(r) > builtInPools,
		"quotas":       (member || who.Quota(acl.Read)) && store.Quotas.Len(r) > 0,
		"access":       c.Config.ACL.Enabled && who.IsManagement(),
	} {
		if used {
			answer.Names = append(answer.Names, name)
		}
	}
	slices.Sort(answer.Names)
	return answer, nil
}
