package mesh

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/x509"
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature/services"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func meshRoutes() []httpapi.Route {
	anyIntention := httpapi.Rule("intention:read", func(c *httpapi.Call) bool { return c.Who.SomeIntention(acl.Read) })
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/mesh/status", Permission: httpapi.ListIn(acl.ReadJob), Handle: readMeshStatus,
			Summary: "Shows the mesh's services, upstreams and authorities.", Answer: model.MeshStatus{},
		},
		{
			Method: httpapi.Put, Path: "/v1/mesh/rotate", Permission: httpapi.OnOperator(acl.Write), Handle: rotateMeshAuthority,
			Summary: "Replaces the mesh's certificate authority.",
			Answer:  rotateAnswer{},
		},
		{
			Method: httpapi.Get, Path: "/v1/mesh/intentions", Permission: anyIntention, Handle: listIntentions,
			Summary: "Lists intentions, the most specific first.", Answer: []model.Intention{},
		},
		{
			Method: httpapi.Put, Path: "/v1/mesh/intention", Permission: onIntention(acl.Write), Handle: putIntention,
			Summary: "Allows or denies one service's calls to another.", Answer: model.Intention{},
			Query: []string{"destination", "replace", "source"}, Request: intentionRequest{},
		},
		{
			Method: httpapi.Delete, Path: "/v1/mesh/intention", Permission: onIntention(acl.Write), Handle: deleteIntention,
			Summary: "Deletes an intention.",
			Query:   []string{"destination", "source"},
		},
		{
			Method: httpapi.Get, Path: "/v1/mesh/check", Permission: onIntention(acl.Read), Handle: checkIntention,
			Summary: "Says whether one service may call another.", Answer: model.IntentionCheck{},
			Query: []string{"destination", "source"},
		},
		{
			Method: httpapi.Put, Path: "/v1/internal/mesh/certificate", Permission: httpapi.FromNode(), Handle: signMeshCertificate,
			Summary: "Signs a mesh certificate for a service of the asking node.",
			Request: model.MeshCertificateRequest{}, Answer: model.MeshCertificate{},
		},
	}
}

// intentionEnds reads the query's source and destination.
func intentionEnds(c *httpapi.Call) (source, destination model.MeshName, err error) {
	if c.Query.Get("source") == "" || c.Query.Get("destination") == "" {
		return source, destination, fault.Invalid("the query must name a source and a destination")
	}
	source, err = mesh.ParseName(c.Query.Get("source"), c.Namespace())
	if err == nil {
		destination, err = mesh.ParseName(c.Query.Get("destination"), c.Namespace())
	}
	if err != nil {
		err = fault.Invalid("%w", err)
	}
	return source, destination, err
}

func intentionIndex(c *httpapi.Call, r store.Reader) uint64 {
	source, destination, _ := intentionEnds(c) // the handler has read them
	return model.Val(Intentions.Get(r, IntentionKey(source, destination)...)).ModifyIndex
}

// onIntention needs a rule for the destination, since that is what an intention protects.
func onIntention(capability acl.Capability) httpapi.Permission {
	return httpapi.Checked(func(c *httpapi.Call) error {
		if _, destination, err := intentionEnds(c); err != nil && c.Who.SomeIntention(capability) {
			return nil // the handler says what is wrong
		} else if err != nil || !c.Who.Intention(mesh.Format(destination), capability) {
			return httpapi.Needs("intention:%s on the destination", capability)
		}
		return nil
	})
}

func listIntentions(c *httpapi.Call) (any, error) {
	list := slices.DeleteFunc(Intentions.List(c.State), func(i *model.Intention) bool {
		return !c.Who.Intention(mesh.Format(i.Destination), acl.Read)
	})
	slices.SortStableFunc(list, func(a, b *model.Intention) int { return cmp.Compare(b.Precedence, a.Precedence) })
	return list, nil
}

type intentionRequest struct{ Action, Description string }

func putIntention(c *httpapi.Call) (any, error) {
	source, destination, err := intentionEnds(c)
	if err != nil {
		return nil, err
	}
	var body intentionRequest
	if err := c.Decode(&body); err != nil {
		return nil, err
	}
	if err := checkAction(body.Action, body.Description); err != nil {
		return nil, err
	}
	replace := c.Bool("replace", true)
	return c.Write(func(tx *store.Txn) (any, error) {
		return saveIntention(tx, source, destination, body.Action, body.Description, replace)
	})
}

func deleteIntention(c *httpapi.Call) (any, error) {
	source, destination, err := intentionEnds(c)
	if err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		if Intentions.Delete(tx, IntentionKey(source, destination)...) == nil {
			return nil, fault.NotFound("intention not found")
		}
		return nil, nil
	})
}

func checkIntention(c *httpapi.Call) (any, error) {
	source, destination, err := intentionEnds(c)
	if err != nil {
		return nil, err
	}
	return mesh.NewPolicy(Intentions.List(c.State), !c.Config.ACL.Enabled).Check(source, destination), nil
}

func readMeshStatus(c *httpapi.Call) (any, error) {
	status := MeshStatus(c.State, c.Config.ACL.Enabled, c.SeesJob)
	for i, upstream := range status.Upstreams {
		if upstream.Intention != nil && !c.Who.Intention(mesh.Format(upstream.Intention.Destination), acl.Read) {
			status.Upstreams[i].Intention = nil
		}
	}
	return status, nil
}

type rotateAnswer struct{ ID string }

func rotateMeshAuthority(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		authority, err := RenewAuthority(tx, c.Server.Keys, true)
		if err != nil {
			return nil, err
		}
		return rotateAnswer{authority.ID()}, nil
	})
}

// ReadCertificateRequest returns a call's body, and the key in it.
func ReadCertificateRequest(c *httpapi.Call) (request model.MeshCertificateRequest, _ *ecdsa.PublicKey, _ error) {
	if err := c.Decode(&request); err != nil {
		return request, nil, err
	}
	parsed, _ := x509.ParsePKIXPublicKey(request.PublicKey)
	key, ok := parsed.(*ecdsa.PublicKey)
	if !ok {
		return request, nil, fault.Invalid("a mesh certificate is for an ECDSA key")
	}
	return request, key, nil
}

func signMeshCertificate(c *httpapi.Call) (any, error) {
	request, key, err := ReadCertificateRequest(c)
	if err != nil {
		return nil, err
	}
	a := store.Allocs.Get(c.State, request.AllocID)
	if !Entitles(c.State, a, c.Who.NodeID, request.Service) {
		return nil, httpapi.Needs("a live allocation on the node with the mesh service %q", request.Service)
	}
	service := model.MeshName{Namespace: a.Namespace, Name: request.Service}
	if mesh.CheckName(service) != nil || service.Name == mesh.Any || service == mesh.Ingress() {
		return nil, fault.Invalid("%q cannot name a service in the mesh", service.Name)
	}
	var hosts []string
	job := store.JobOf(c.State, a)
	for _, block := range services.DeclaredIn(job, job.Group(a.TaskGroup)) {
		if block.Name == service.Name || services.Variable.MatchString(block.Name) {
			hosts = append(hosts, mesh.GatewayNames(block.Service)...)
		}
	}
	return Certify(c, service, key, hosts...)
}

// Certify answers a call with a certificate for a service, which may have host names too.
func Certify(c *httpapi.Call, service model.MeshName, key *ecdsa.PublicKey, hosts ...string) (any, error) {
	now := time.Now()
	if authority, err := CurrentAuthority(c.State, c.Server.Keys, now); err != nil {
		return nil, err
	} else if authority != nil {
		return authority.Sign(service, key, now, hosts...)
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		authority, err := RenewAuthority(tx, c.Server.Keys, false)
		if err != nil {
			return nil, err
		}
		return authority.Sign(service, key, tx.Now(), hosts...)
	})
}
