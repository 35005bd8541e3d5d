// Package routes keeps the routes that the ingress serves: whose each host name is, which instances a route has, and its certificate.
//
// A reactor derives the routes from jobs and from instances' tags. The leader gets the certificates, and every server
// feeds the ingress nodes that link to it. While no node has an ingress, tags are not read.
package routes

import (
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/model/route"
	"caravan/internal/server"
	"caravan/internal/server/feed"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
	"caravan/internal/spec/acl"
)

const level = 2

// The tables.
var (
	// Routes holds routes by namespace, service and ID.
	Routes = store.NewTable("routes", func(r *route.Route) store.Key { return store.Key{r.Namespace, r.Service, r.ID} }).Since(level)
	byJob  = store.NewIndex(Routes, func(r *route.Route) store.Key { return store.Key{r.Namespace, r.JobID, r.ID} })
	byHost = store.NewIndex(Routes, func(r *route.Route) store.Key { return store.Key{hostKey(r.Host), r.Namespace, r.ID} })
	// Ingresses holds them by node ID.
	Ingresses = store.NewTable("ingresses", func(i *route.Ingress) store.Key { return store.Key{i.NodeID} }).Since(level)
	// Certificates holds them by hostKey.
	Certificates = store.NewTable("route_certificates", func(c *Certificate) store.Key { return store.Key{hostKey(c.Host)} }).Since(level)
	// Signers holds them by name.
	Signers = store.NewTable("route_signers", func(s *Signer) store.Key { return store.Key{s.Name} }).Since(level)
)

// hostKey is never empty, as an index leaves such keys out.
func hostKey(host string) string { return host + "/" }

// New declares the capability.
func New() feature.Feature {
	var changes *feed.Feed
	follow := func(c *httpapi.Call) (any, error) {
		changes.Serve(c.Context(), c.Writer)
		return nil, nil
	}
	return feature.Feature{
		Name:    "routes",
		Routes:  append(publicRoutes(), nodeRoutes(follow)...),
		Secrets: feature.Secrets{OnFullRotation: reseal, BeforeKeyRemoval: resealBeforeRemoval},
		Server: server.Extension{
			Open:    func(s *server.Server) { changes = newFeed(s) },
			Reactor: func(*server.Server, *store.State) writer.Reactor { return writer.ReactorFunc(keepRoutes) },
			Lead:    keepCertificates,
			Metrics: certificateMetrics,
		},
	}
}

func publicRoutes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/routes", Permission: httpapi.ListIn(acl.ReadJob), Handle: listRoutes,
			Summary: "Lists the HTTP routes, with their instances and certificates.", Answer: []route.Status{},
			Query: httpapi.Paged("job"),
		},
		{
			Method: httpapi.Get, Path: "/v1/routes/ca", Permission: httpapi.Public(), Handle: readAuthority,
			Summary: "Gives the certificate of the cluster's own authority for routes, in PEM.", Answer: "",
		},
		{
			Method: httpapi.Get, Path: "/v1/ingresses", Permission: httpapi.OnNodes(acl.Read), Handle: listIngresses,
			Summary: "Lists the nodes that have an ingress.", Answer: []route.Ingress{}, Query: httpapi.Paged("prefix"),
		},
		{
			Method: httpapi.Put, Path: "/v1/ingress/{id}/admit", Permission: httpapi.Management(), Handle: admitIngress,
			Summary: "Lets a node's ingress have every route and certificate.", Answer: route.Ingress{},
		},
	}
}

func nodeRoutes(follow func(*httpapi.Call) (any, error)) []httpapi.Route {
	admitted := httpapi.Rule("the link of a node whose ingress is admitted", func(c *httpapi.Call) bool {
		return model.Val(Ingresses.Get(c.State, c.Who.NodeID)).Admitted
	}).Always()
	return []httpapi.Route{
		{
			Method: httpapi.Put, Path: route.RegisterPath, Permission: httpapi.FromNode(), Handle: registerIngress,
			Summary: "Tells the servers of a node's ingress.", Request: route.Ingress{}, Answer: route.Ingress{},
		},
		{
			Method: httpapi.Get, Path: route.FeedPath, Permission: admitted, Handle: follow, Traits: httpapi.Stream,
			Summary: "Gives an ingress its routes and certificates, and then each change.",
		},
		{
			Method: httpapi.Put, Path: route.IdentityPath, Permission: admitted, Handle: signIdentity,
			Summary: "Signs the certificate with which an ingress enters the mesh.",
			Request: model.MeshCertificateRequest{}, Answer: model.MeshCertificate{},
		},
		{
			Method: httpapi.Put, Path: route.FinishPath, Permission: httpapi.FromNode(), Handle: awaitFinish, Traits: httpapi.Unsynced,
			Summary: "Answers once no ingress has a request open to instances that were withdrawn.", Request: []string{},
		},
	}
}
