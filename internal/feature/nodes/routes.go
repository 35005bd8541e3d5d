package nodes

import (
	"cmp"
	"iter"
	"net/http"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/feature/allocations"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/enrol"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func nodeRoutes() []httpapi.Route {
	read, write := httpapi.OnNodes(acl.Read), httpapi.OnNodes(acl.Write)
	// A node drains itself when it shuts down.
	itself := httpapi.Rule("the node's own link", func(c *httpapi.Call) bool { return c.Who.NodeID != "" && c.Who.NodeID == c.Param("id") })
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/nodes", Permission: read, Handle: listNodes,
			Summary: "Lists nodes.", Answer: []model.NodeStub{},
			Query: httpapi.Paged("os", "prefix", "resources"),
		},
		{
			Method: httpapi.Get, Path: "/v1/nodes/usage", Permission: read, Handle: listNodeUsage,
			Summary: "Lists nodes with what they offer and what is taken of that.", Answer: []nodeUsage{},
			Query: httpapi.Paged("prefix"),
		},
		{
			Method: httpapi.Get, Path: "/v1/node/{id}", Permission: httpapi.AnyOf(read, itself), Handle: readNode,
			Summary: "Shows a node.", Answer: model.Node{},
		},
		{
			Method: httpapi.Get, Path: "/v1/node/{id}/allocations", Permission: read, Handle: listNodeAllocs,
			Summary: "Lists a node's allocations, the newest first.", Answer: []allocations.Full{},
		},
		{
			Method: httpapi.Put, Path: "/v1/node/{id}/drain", Permission: httpapi.AnyOf(write, itself), Handle: drainNode,
			Summary: "Begins or ends a node's drain. With a preview as Expected, it refuses with 412 if the node has work which that did not name.",
			Request: drainRequest{}, Answer: nodeAnswer{},
		},
		{
			Method: httpapi.Put, Path: "/v1/node/{id}/eligibility", Permission: httpapi.AnyOf(write, itself), Handle: setEligibility,
			Summary: "Opens or closes a node to new work.", Answer: nodeAnswer{},
			Request: eligibilityRequest{},
		},
		{
			Method: httpapi.Put, Path: "/v1/node/{id}/evaluate", Permission: write, Handle: evaluateNode,
			Summary: "Has the scheduler look again at the jobs on a node.", Answer: nodeAnswer{},
		},
		{
			Method: httpapi.Put, Path: "/v1/node/{id}/purge", Permission: write, Handle: purgeNode,
			Summary: "Removes a node from the cluster, and ends its certificate.", Answer: nodeAnswer{},
		},
	}
}

func listNodes(c *httpapi.Call) (any, error) {
	return showNodes(c, store.Nodes.Prefixed(c.State, c.Query.Get("prefix")))
}

func showNodes(c *httpapi.Call, nodes iter.Seq[*model.Node]) (any, error) {
	resources, system := c.Bool("resources", false), c.Bool("os", false)
	stubs, err := httpapi.List(c, nodes, func(n *model.Node) string { return n.ID }, func(n *model.Node) *model.NodeStub {
		stub := n.Stub()
		if resources {
			stub.NodeResources, stub.ReservedResources = n.NodeResources, n.ReservedResources
		}
		if system {
			stub.Attributes = map[string]string{"os.name": n.Attributes["os.name"]}
		}
		return stub
	})
	return stubs, err
}

func readNode(c *httpapi.Call) (any, error) {
	node, err := httpapi.ByUUID(c, store.Nodes, "node")
	if err != nil {
		return nil, err
	}
	c.SetIndex(node.ModifyIndex)
	shown, none := *node, map[string]*model.CSIInfo{}
	if shown.CSIControllerPlugins == nil {
		shown.CSIControllerPlugins = none
	}
	if shown.CSINodePlugins == nil {
		shown.CSINodePlugins = none
	}
	return &shown, nil
}

func listNodeAllocs(c *httpapi.Call) (any, error) {
	allocs := []*allocations.Full{}
	for a := range store.AllocsByNode.All(c.State, c.Param("id")) {
		if c.Who.Job(a.Namespace, a.JobID, acl.ReadJob) {
			allocs = append(allocs, allocations.NewFull(c.State, a))
		}
	}
	slices.SortStableFunc(allocs, func(a, b *allocations.Full) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
	return allocs, nil
}

type nodeAnswer struct {
	EvalIDs         []string
	EvalCreateIndex uint64
	NodeModifyIndex uint64
	Index           uint64
	// ShutOut says that a purge has ended the node's certificate.
	ShutOut bool `json:",omitempty"`
}

// changeNode is Write, for a change to the node in the path. change returns the evaluations that it made.
func changeNode(c *httpapi.Call, change func(*store.Txn, *model.Node) ([]string, error)) (any, error) {
	node, err := httpapi.ByUUID(c, store.Nodes, "node")
	if err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		wasEnrolled := enrol.Holds(tx, node.ID)
		evals, err := change(tx, node)
		answer := nodeAnswer{EvalIDs: evals, Index: tx.Index(), ShutOut: wasEnrolled && !enrol.Holds(tx, node.ID)}
		// The CLI waits for the node to reach this index.
		answer.NodeModifyIndex = tx.Index()
		if store.Nodes.Get(tx, node.ID) != nil {
			answer.NodeModifyIndex = store.Nodes.Get(tx, node.ID).ModifyIndex
		}
		if len(evals) > 0 {
			answer.EvalCreateIndex = tx.Index()
		}
		return answer, err
	})
}

type drainRequest struct {
	NodeID       string
	DrainSpec    *model.DrainSpec
	MarkEligible bool
	Meta         map[string]string
	// Expected is the preview that the caller saw, or nil.
	Expected []model.Relocation
}

// checkPreviewed refuses if a new preview would name an allocation that the caller's did not. Work that has ended since is no reason.
func checkPreviewed(c *httpapi.Call, tx *store.Txn, node *model.Node, preview []model.Relocation) error {
	named := map[string]bool{}
	for _, r := range preview {
		named[r.AllocID] = true
	}
	for a := range store.AllocsByNode.All(tx, node.ID) {
		if !named[a.ID] && !a.Terminal() && a.Takeover == nil && c.Who.Job(a.Namespace, a.JobID, acl.ReadJob) {
			return fault.New(http.StatusPreconditionFailed, "%s has come to %s since you looked at it, so nothing was done.", a.Name, node.Name)
		}
	}
	return nil
}

func drainNode(c *httpapi.Call) (any, error) {
	var request drainRequest
	if err := cmp.Or(c.Decode(&request), httpapi.SameID(c, "Node", request.NodeID)); err != nil {
		return nil, err
	}
	drain := schedule.Drain{
		Spec: request.DrainSpec, MarkEligible: request.MarkEligible, Meta: request.Meta, AccessorID: model.Val(c.Who.Token).AccessorID,
	}
	if c.Who.NodeID != "" {
		drain.AccessorID = "client:" + c.Who.NodeID
	}
	return changeNode(c, func(tx *store.Txn, node *model.Node) ([]string, error) {
		if request.Expected != nil {
			if err := checkPreviewed(c, tx, node, request.Expected); err != nil {
				return nil, err
			}
		}
		return nil, schedule.SetDrain(tx, node.ID, drain)
	})
}

type eligibilityRequest struct{ NodeID, Eligibility string }

func setEligibility(c *httpapi.Call) (any, error) {
	var request eligibilityRequest
	if err := cmp.Or(c.Decode(&request), httpapi.SameID(c, "Node", request.NodeID)); err != nil {
		return nil, err
	}
	return changeNode(c, func(tx *store.Txn, node *model.Node) ([]string, error) {
		// A node may undo the drain that it asked for itself, but not an operator's wish.
		if own := "client:" + node.ID; c.Config.ACL.Enabled && c.Who.NodeID != "" && model.Val(node.LastDrain).AccessorID != own {
			return nil, httpapi.Needs("node:write, since the node did not drain itself")
		}
		return nil, schedule.SetEligibility(tx, node.ID, request.Eligibility)
	})
}

func evaluateNode(c *httpapi.Call) (any, error) {
	return changeNode(c, func(tx *store.Txn, node *model.Node) ([]string, error) { return schedule.EvaluateNode(tx, node), nil })
}

func purgeNode(c *httpapi.Call) (any, error) {
	id := c.Param("id")
	if store.Nodes.Get(c.State, id) == nil && store.EnrolmentsByNode.First(c.State, id) != nil {
		// It was collected after a day's absence, and its certificate would still let it back.
		return c.Write(func(tx *store.Txn) (any, error) {
			enrol.Purge(tx, id)
			return nodeAnswer{Index: tx.Index(), NodeModifyIndex: tx.Index(), ShutOut: true}, nil
		})
	}
	return changeNode(c, func(tx *store.Txn, node *model.Node) ([]string, error) {
		enrol.Purge(tx, node.ID)
		return schedule.PurgeNode(tx, node.ID)
	})
}
