package volumes

import (
	"net/http"
	"path"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func (p *provisioner) dataRoutes() []httpapi.Route {
	stored := func(c *httpapi.Call) model.HostVolume {
		return model.Val(store.HostVolumes.Get(c.State, c.Param("id")))
	}
	writes := httpapi.OnObject(func(c *httpapi.Call) string { return stored(c).Namespace }, acl.HostVolumeWrite)
	mounts := func(words string, oneOf ...acl.Capability) httpapi.Permission {
		return httpapi.Both(writes, httpapi.Rule(words, func(c *httpapi.Call) bool {
			return slices.ContainsFunc(oneOf, func(right acl.Capability) bool { return c.Who.HostVolume(stored(c).Name, right) })
		}))
	}
	receives := httpapi.Rule("the link of the node to which the volume moves", func(c *httpapi.Call) bool {
		v := stored(c)
		return v.Moving() && v.Move.NodeID == c.Who.NodeID && v.Move.ID == c.Query.Get("move")
	})
	const below = "/v1/volume/host/{id}/"
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: below + "export", Handle: passToNode, Traits: httpapi.ToNode,
			Permission: mounts("a rule to mount the volume", acl.MountReadOnly, acl.MountReadWrite),
			Summary:    "Gives a host volume's files as a tar archive.", Query: []string{"live"},
		},
		{
			Method: httpapi.Put, Path: below + "import", Handle: passToNode, Traits: httpapi.ToNode | httpapi.Upload,
			Permission: mounts("a rule to mount the volume for writing", acl.MountReadWrite),
			Summary:    "Fills a host volume from the tar archive in the body.", Query: []string{"dry_run", "replace"},
		},
		{
			Method: httpapi.Put, Path: below + "move", Permission: writes, Handle: p.changing(beginMove),
			Summary: "Has a host volume copied to another node, verified, and used there.", Request: moveRequest{}, Answer: httpapi.IndexAnswer{},
		},
		{
			Method: httpapi.Delete, Path: below + "move", Permission: writes, Handle: p.changing(cancelMove),
			Summary: "Gives up a move that has not switched over.", Answer: httpapi.IndexAnswer{},
		},
		{
			Method: httpapi.Delete, Path: below + "source", Permission: writes, Handle: p.changing(dropSource),
			Summary: "Deletes the copy that a move has left behind.", Answer: httpapi.IndexAnswer{},
		},
		{
			Method: httpapi.Get, Path: below + "handover", Permission: receives.Always(), Handle: passToNode, Traits: httpapi.ToNode,
			Summary: "Gives a host volume's files to the node to which it moves.", Query: []string{"move"},
		},
	}
}

func passToNode(c *httpapi.Call) (any, error) {
	volume := store.HostVolumes.Get(c.State, c.Param("id"))
	node := store.Nodes.Get(c.State, model.Val(volume).NodeID)
	switch {
	case volume == nil:
		return nil, fault.NotFound("volume not found")
	case volume.Moving() && c.Route.Method == httpapi.Put:
		return nil, fault.Invalid("volume %s is being moved: wait for that, or cancel it", volume.Name)
	case node != nil && node.Format() < 2:
		return nil, fault.Invalid("the volume's node runs an older version of Caravan: upgrade it")
	}
	return nil, c.PassToNode(volume.NodeID, func(r *http.Request) {
		r.URL.Path, r.URL.RawPath = volumesPath+"/"+volume.ID+"/"+path.Base(c.Route.Path), ""
	})
}

// changing makes a handler of a rule that edits a volume's row.
func (p *provisioner) changing(rule func(*httpapi.Call, *store.Txn, *model.HostVolume) error) func(*httpapi.Call) (any, error) {
	return func(c *httpapi.Call) (any, error) {
		defer p.wake()
		return c.Write(func(tx *store.Txn) (any, error) {
			volume := model.Val(store.HostVolumes.Get(tx, c.Param("id")))
			if volume.ID == "" || volume.Deleting {
				return nil, fault.NotFound("volume not found")
			}
			if err := rule(c, tx, &volume); err != nil {
				return nil, err
			}
			store.HostVolumes.Put(tx, &volume)
			return httpapi.IndexAnswer{Index: tx.Index()}, nil
		})
	}
}

func (p *provisioner) wake() { nudge(p.begun) }

func nudge(waiter chan struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}
