package allocations

import (
	"net/http"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// A node takes over an allocation's disk by GET, and says by DELETE that it has all of it.
// It names the allocation that is to have the disk in the parameter "heir". Nodes of format 1 name none.
func handoverRoute(method, summary string) httpapi.Route {
	permission := httpapi.Rule("a later allocation on the asking node", func(c *httpapi.Call) bool {
		heir := heirOf(c)
		if heir == nil || heir.NodeID != c.Who.NodeID {
			return false
		}
		for a := heir; a != nil; a = store.Allocs.Get(c.State, a.PreviousAllocation) {
			if a.PreviousAllocation == c.Param("id") {
				return true
			}
		}
		return false
	})
	return httpapi.Route{
		Method: method, Path: "/v1/client/allocation/{id}/snapshot", Permission: permission.Always(),
		Handle: handOverDisk, Traits: httpapi.ToNode, Summary: summary,
		Query: []string{"heir"},
	}
}

func heirOf(c *httpapi.Call) *model.Allocation {
	if id := c.Query.Get("heir"); id != "" {
		return store.Allocs.Get(c.State, id)
	}
	return store.Allocs.Get(c.State, model.Val(store.Allocs.Get(c.State, c.Param("id"))).NextAllocation)
}

// handOverDisk answers 410 if the disk will never come, with no text if there was none, and 503 if it may come later.
func handOverDisk(c *httpapi.Call) (any, error) {
	if !c.Query.Has("heir") || c.Request.Method != http.MethodGet {
		return passToAllocNode(c)
	}
	source, heir := store.Allocs.Get(c.State, c.Param("id")), heirOf(c)
	if source == nil {
		return nil, fault.New(http.StatusGone, "the servers have collected that allocation")
	}
	if !source.EverStarted() && source.PreviousAllocation != "" {
		c.Writer.Header().Set(link.HeaderPrevious, source.PreviousAllocation)
	}
	if err := whyNoDisk(c.State, source, heir); err != nil {
		return nil, err
	}
	err := c.PassToNode(source.NodeID, nil)
	if fault.Status(err) == http.StatusNotFound {
		return nil, fault.New(http.StatusServiceUnavailable, "node %s has no link to a server", source.NodeName)
	}
	return nil, err
}

func whyNoDisk(r store.Reader, source, heir *model.Allocation) error {
	// One that is not known to have started may have the disk all the same, or may have left it with the one before.
	oldCopy := "The old copy"
	if !source.EverStarted() {
		oldCopy += ", if it had one,"
	}
	gone := func(why string) error {
		return fault.New(http.StatusGone, "%s. %s is on node %s, in alloc/%s below its data_dir, and is kept for %.0f hours",
			why, oldCopy, source.NodeName, source.ID, model.DiskKeptFor.Hours())
	}
	node, group := store.Nodes.Get(r, source.NodeID), model.Val(store.JobOf(r, heir).Group(heir.TaskGroup))
	migrates := model.Val(group.EphemeralDisk).Migrate
	neverRan := !source.EverStarted() && source.Finished() && source.ClientStatus != model.AllocLost
	inherited := model.Val(store.Allocs.Get(r, source.PreviousAllocation)).NodeID == source.NodeID
	switch {
	case source.NodeID == heir.NodeID && !source.EverStarted(), neverRan && !migrates && !inherited:
		return fault.New(http.StatusGone, "")
	case source.NodeID == heir.NodeID:
		return fault.New(http.StatusGone, "this node has collected it")
	case !source.EverStarted() && source.Terminal() && !source.Finished() && model.Val(node).Status == model.NodeReady:
		// If it turns out to have run, an earlier copy is out of date, and must stay where its event says.
		return fault.New(http.StatusServiceUnavailable, "it is not yet known whether it ran on node %s", node.Name)
	case !migrates:
		return gone("it ran on another node, and ephemeral_disk.migrate is not set")
	case node == nil:
		return gone("its node was purged")
	case !source.Terminal():
		return gone("it may still be running")
	case node.Status != model.NodeReady:
		until := time.Unix(node.StatusUpdatedAt, 0).Add(model.DiskSourcePatience)
		if time.Now().After(until) {
			return gone("its node has been " + node.Status + " for over " + model.DiskSourcePatience.String())
		}
		return fault.New(http.StatusServiceUnavailable, "node %s is %s, and is waited for until %s. To start empty now, purge that node",
			node.Name, node.Status, until.UTC().Format(time.TimeOnly+" MST"))
	case !source.Finished():
		return fault.New(http.StatusServiceUnavailable, "it has not stopped yet on node %s", node.Name)
	}
	return nil
}
