package api

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/x509"
	"net/http"
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/server/directory"
	"caravan/internal/server/meshca"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func meshRoutes() []Route {
	anyIntention := Rule("intention:read", func(c *Call) bool { return c.Who.SomeIntention(acl.Read) })
	return []Route{
		{Method: Get, Path: "/v1/mesh/status", Permission: ListIn(acl.ReadJob), Handle: readMeshStatus},
		{Method: Put, Path: "/v1/mesh/rotate", Permission: OnOperator(acl.Write), Handle: rotateMeshAuthority},
		{Method: Get, Path: "/v1/mesh/intentions", Permission: anyIntention, Handle: listIntentions},
		{Method: Put, Path: "/v1/mesh/intention", Permission: onIntention(acl.Write), Handle: putIntention},
		{Method: Delete, Path: "/v1/mesh/intention", Permission: onIntention(acl.Write), Handle: deleteIntention},
		{Method: Get, Path: "/v1/mesh/check", Permission: onIntention(acl.Read), Handle: checkIntention},
		{Method: Get, Path: "/v1/internal/directory", Permission: FromNode(), Handle: readDirectory},
		{Method: Put, Path: "/v1/internal/mesh/certificate", Permission: FromNode(), Handle: signMeshCertificate},
	}
}

// intentionEnds reads the query's source and destination.
func intentionEnds(c *Call) (source, destination model.MeshName, err error) {
	if c.Query.Get("source") == "" || c.Query.Get("destination") == "" {
		return source, destination, fault.Invalid("the query must name a source and a destination")
	}
	if source, err = mesh.ParseName(c.Query.Get("source"), c.Namespace()); err == nil {
		destination, err = mesh.ParseName(c.Query.Get("destination"), c.Namespace())
	}
	if err != nil {
		err = fault.Invalid("%w", err)
	}
	return source, destination, err
}

// onIntention needs a rule for the destination, since that is what an intention protects.
func onIntention(capability acl.Capability) Permission {
	return Checked(func(c *Call) error {
		if _, destination, err := intentionEnds(c); err != nil && c.Who.SomeIntention(capability) {
			return nil // the handler says what is wrong
		} else if err != nil || !c.Who.Intention(mesh.Format(destination), capability) {
			return Deny("intention:%s on the destination", capability)
		}
		return nil
	})
}

func listIntentions(c *Call) (any, error) {
	list := slices.DeleteFunc(store.Intentions.List(c.State), func(i *model.Intention) bool { return !c.Who.Intention(mesh.Format(i.Destination), acl.Read) })
	slices.SortStableFunc(list, func(a, b *model.Intention) int { return cmp.Compare(b.Precedence, a.Precedence) })
	return list, nil
}

func putIntention(c *Call) (any, error) {
	source, destination, err := intentionEnds(c)
	if err != nil {
		return nil, err
	}
	var body struct{ Action, Description string }
	if err := c.Decode(&body); err != nil {
		return nil, err
	}
	if body.Action != model.IntentionAllow && body.Action != model.IntentionDeny {
		return nil, fault.Invalid(`an intention's Action is "allow" or "deny", and not %.50q`, body.Action)
	}
	if len(body.Description) > 512 {
		return nil, fault.Invalid("an intention's Description has at most 512 bytes")
	}
	replace := c.Bool("replace", true)
	return c.Write(func(tx *store.Txn) (any, error) {
		if old := store.Intentions.Get(tx, store.IntentionKey(source, destination)...); old != nil && !replace && old.Action != body.Action {
			return nil, fault.New(http.StatusConflict, "the intention %s => %s exists, with the action %s; give -replace to change it", mesh.Format(source), mesh.Format(destination), old.Action)
		}
		intention := &model.Intention{
			Source: source, Destination: destination, Action: body.Action, Description: body.Description, Precedence: mesh.Precedence(source, destination),
		}
		store.Intentions.Put(tx, intention)
		return intention, nil
	})
}

func deleteIntention(c *Call) (any, error) {
	source, destination, err := intentionEnds(c)
	if err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		if store.Intentions.Delete(tx, store.IntentionKey(source, destination)...) == nil {
			return nil, fault.NotFound("intention not found")
		}
		return nil, nil
	})
}

func checkIntention(c *Call) (any, error) {
	source, destination, err := intentionEnds(c)
	if err != nil {
		return nil, err
	}
	return mesh.NewPolicy(store.Intentions.List(c.State), !c.Config.ACL.Enabled).Check(source, destination), nil
}

func readMeshStatus(c *Call) (any, error) {
	status := directory.MeshStatus(c.State, c.Config.ACL.Enabled, c.Sees)
	for i, upstream := range status.Upstreams {
		if upstream.Intention != nil && !c.Who.Intention(mesh.Format(upstream.Intention.Destination), acl.Read) {
			status.Upstreams[i].Intention = nil
		}
	}
	return status, nil
}

func readDirectory(c *Call) (any, error) {
	return directory.Build(c.State, c.Config, c.Server.Cluster.Members()), nil
}

func rotateMeshAuthority(c *Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		authority, err := meshca.Renew(tx, c.Server.Keys, true)
		if err != nil {
			return nil, err
		}
		return struct{ ID string }{authority.ID()}, nil
	})
}

func signMeshCertificate(c *Call) (any, error) {
	var request model.MeshCertificateRequest
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	parsed, _ := x509.ParsePKIXPublicKey(request.PublicKey)
	key, ok := parsed.(*ecdsa.PublicKey)
	if !ok {
		return nil, fault.Invalid("a mesh certificate is for an ECDSA key")
	}
	a := store.Allocs.Get(c.State, request.AllocID)
	if !directory.Entitles(c.State, a, c.Who.NodeID, request.Service) {
		return nil, Deny("a live allocation on the node with the mesh service %q", request.Service)
	}
	service := model.MeshName{Namespace: a.Namespace, Name: request.Service}
	if mesh.CheckName(service) != nil || service.Name == mesh.Any {
		return nil, fault.Invalid("%q cannot name a service in the mesh", service.Name)
	}
	now := time.Now()
	if authority, err := meshca.Current(c.State, c.Server.Keys, now); err != nil {
		return nil, err
	} else if authority != nil {
		return authority.Sign(service, key, now)
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		authority, err := meshca.Renew(tx, c.Server.Keys, false)
		if err != nil {
			return nil, err
		}
		return authority.Sign(service, key, tx.Now())
	})
}
