package routes

import (
	"cmp"
	"strings"

	"caravan/internal/feature/mesh"
	"caravan/internal/model"
	"caravan/internal/model/route"
	"caravan/internal/server"
	"caravan/internal/server/feed"
	"caravan/internal/server/store"
)

// The keys of the feed's entries begin with these. A namespace's name has no slash.
const (
	serviceKey     = "service/"
	certificateKey = "certificate/"
	trustKey       = "trust"
)

func newFeed(s *server.Server) *feed.Feed {
	return feed.New(s.Store, feed.Source{Keys: allKeys, Touched: touched, Value: func(state *store.State, key string) any {
		if rest, ok := strings.CutPrefix(key, serviceKey); ok {
			namespace, name, _ := strings.Cut(rest, "/")
			return serviceEntry(state, model.MeshName{Namespace: namespace, Name: name}, s.Config().ACL.Enabled)
		}
		if host, ok := strings.CutPrefix(key, certificateKey); ok {
			return certificateEntry(s, state, host)
		}
		trust := &route.Trust{Roots: map[string][]byte{}}
		for a := range mesh.MeshAuthorities.All(state) {
			trust.Roots[a.ID] = a.Certificate
			if a.Retired.IsZero() {
				trust.Authority = a.ID
			}
		}
		return route.Entry{Trust: trust}
	}})
}

func allKeys(state *store.State, touch func(string)) {
	touch(trustKey)
	for r := range Routes.All(state) {
		touch(serviceKey + r.Namespace + "/" + r.Service)
		touch(certificateKey + r.Host)
	}
}

func touched(state *store.State, change store.Change, touch func(string)) {
	touchJob := func(namespace, id string) {
		for r := range byJob.All(state, namespace, id) {
			touch(serviceKey + r.Namespace + "/" + r.Service)
		}
	}
	switch row := cmp.Or(change.New, change.Old).(type) {
	case *route.Route:
		touch(serviceKey + row.Namespace + "/" + row.Service)
		touch(certificateKey + row.Host)
	case *model.ServiceRegistration:
		touch(serviceKey + row.Namespace + "/" + row.ServiceName)
	case *model.Job:
		touchJob(row.Namespace, row.ID)
	case *model.Allocation:
		before, after, _ := store.Allocs.Changed(change)
		if before != nil && after != nil && (before.IsCanary() != after.IsCanary() || before.JobModifyIndex != after.JobModifyIndex) {
			touchJob(row.Namespace, row.JobID)
		}
	case *Certificate:
		touch(certificateKey + row.Host)
	case *model.MeshAuthority:
		touch(trustKey)
	case *route.Ingress:
		allKeys(state, touch)
	}
}

func serviceEntry(state *store.State, name model.MeshName, acls bool) any {
	if Routes.First(state, name.Namespace, name.Name) == nil {
		return nil
	}
	s := &route.Service{MeshName: name}
	s.Scales, s.Sleeps, s.Mesh = autoOf(state, name)
	standings := newDeriver(state, fleetOf(state), name).standings(acls)
	for r := range Routes.All(state, name.Namespace, name.Name) {
		if r.Refusal == "" {
			s.Routes = append(s.Routes, route.Served{Route: r, Instances: standings[r.ID].ready})
			s.Mesh = s.Mesh || standings[r.ID].mesh
		}
	}
	return route.Entry{Service: s}
}

func certificateEntry(s *server.Server, state *store.State, host string) any {
	c := Certificates.Get(state, hostKey(host))
	if c == nil || c.Chain == nil || wishOf(state, fleetOf(state), host).source == "" {
		return nil
	}
	key, err := s.Keys.Unseal(state, c.label(), c.Key)
	if err != nil {
		s.Logger().Error("a route's certificate cannot be read", "host", host, "error", err)
		return nil
	}
	return route.Entry{Certificate: &route.KeyPair{Host: host, Chain: c.Chain, Key: key}}
}
