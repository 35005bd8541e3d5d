package routes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"caravan/internal/base/fault"
	"caravan/internal/feature/mesh"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	meshrules "caravan/internal/model/mesh"
	"caravan/internal/model/route"
	"caravan/internal/server"
	"caravan/internal/server/store"
)

// fleet is the ingresses that are admitted.
type fleet []*route.Ingress

func fleetOf(r store.Reader) fleet {
	return slices.DeleteFunc(Ingresses.List(r), func(i *route.Ingress) bool { return !i.Admitted })
}

// Serving returns the IDs of the nodes that are up and have an admitted ingress.
func Serving(r store.Reader) (nodeIDs []string) {
	for _, i := range fleetOf(r) {
		if model.Val(store.Nodes.Get(r, i.NodeID)).Status == model.NodeReady {
			nodeIDs = append(nodeIDs, i.NodeID)
		}
	}
	return nodeIDs
}

// context is the same for all, so the first that has each setting decides.
func (f fleet) context() (in route.Context) {
	for _, i := range slices.Backward(f) {
		if i.Context.DefaultDomain != "" {
			in.DefaultDomain = i.Context.DefaultDomain
		}
		if len(i.Context.Middlewares) > 0 {
			in.Middlewares = i.Context.Middlewares
		}
	}
	return in
}

// serving returns those that would serve a route.
func (f fleet) serving(r *route.Route) fleet {
	if r.Stopped || r.Refusal != "" || r.Unsupported != "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f), func(i *route.Ingress) bool { return !r.Enters(i.EntryPoints) })
}

func registerIngress(c *httpapi.Call) (any, error) {
	var told route.Ingress
	if err := c.Decode(&told); err != nil {
		return nil, err
	}
	// An ingress gets every site's keys, which is more than a node is trusted with.
	trusted := !c.Config.ACL.Enabled || c.Server.IsOwnNode(c.Context(), c.Who.NodeID)
	return c.Write(func(tx *store.Txn) (any, error) {
		if err := store.Require(tx, level, "the ingress"); err != nil {
			return nil, err
		}
		node, old := store.Nodes.Get(tx, c.Who.NodeID), Ingresses.Get(tx, c.Who.NodeID)
		if !hasIngress(node) {
			return nil, fault.Failed("the node has not said that it has an ingress")
		}
		row := told
		row.NodeID, row.NodeName, row.Admitted = node.ID, node.Name, trusted || model.Val(old).Admitted
		if !reflect.DeepEqual(old, &row) {
			Ingresses.Put(tx, &row)
		}
		return row, nil
	})
}

func hasIngress(node *model.Node) bool {
	return node != nil && node.Attributes[route.NodeAttribute] != ""
}

func listIngresses(c *httpapi.Call) (any, error) {
	return httpapi.List(c, Ingresses.Prefixed(c.State, c.Query.Get("prefix")), func(i *route.Ingress) string { return i.NodeID }, httpapi.Whole)
}

func admitIngress(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		old := Ingresses.Get(tx, c.Param("id"))
		if old == nil {
			return nil, fault.NotFound("no node %q has an ingress: see caravan ingress list", c.Param("id"))
		}
		row := *old
		row.Admitted = true
		Ingresses.Put(tx, &row)
		return row, nil
	})
}

func signIdentity(c *httpapi.Call) (any, error) {
	_, key, err := mesh.ReadCertificateRequest(c)
	if err != nil {
		return nil, err
	}
	return mesh.Certify(c, meshrules.Ingress(), key)
}

// tellAll sends a request to every ingress that is up. It returns how many took it, and why the others did not.
func tellAll(ctx context.Context, s *server.Server, path string, body any) (told int, _ error) {
	nodeIDs := Serving(s.Store.State())
	failures := make([]error, len(nodeIDs))
	var calls sync.WaitGroup
	for i, id := range nodeIDs {
		calls.Go(func() {
			if err := s.CallNode(ctx, id, http.MethodPut, path, body, nil); err != nil {
				failures[i] = fmt.Errorf("the ingress of node %s: %w", model.ShortID(id), err)
			}
		})
	}
	calls.Wait()
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	return len(nodeIDs) - len(failures), errors.Join(failures...)
}

func awaitFinish(c *httpapi.Call) (any, error) {
	var ids []string
	if err := c.Decode(&ids); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.Context(), route.FinishWithin)
	defer cancel()
	_, _ = tellAll(ctx, c.Server, route.FinishPath, ids) // an ingress that is out of reach must not hold a task up
	return nil, nil
}

// ServingService is Serving for those that serve a route of a service.
func ServingService(r store.Reader, name model.MeshName) (nodeIDs []string) {
	f, serves := fleetOf(r), map[string]bool{}
	for each := range Routes.All(r, name.Namespace, name.Name) {
		for _, i := range f.serving(each) {
			serves[i.NodeID] = true
		}
	}
	return slices.DeleteFunc(Serving(r), func(id string) bool { return !serves[id] })
}
