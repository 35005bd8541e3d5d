package volumes

import (
	"cmp"
	"net/http"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/feature/csi"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/quota"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func (p *provisioner) routes() []httpapi.Route {
	inBody := func(c *httpapi.Call) string {
		volume, _ := volumeOf(c)
		return volume.Namespace
	}
	stored := func(c *httpapi.Call) string {
		return model.Val(store.HostVolumes.Get(c.State, c.Param("id"))).Namespace
	}
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/volumes", Permission: httpapi.ListIn(append(csi.Listing(), acl.HostVolumeRead)...),
			Handle:  listVolumes,
			Summary: "Lists dynamic host volumes, or CSI volumes.", Answer: []model.HostVolume{},
			Query: httpapi.Paged("node_id", "node_pool", "plugin_id", "prefix", "type"),
		},
		{
			Method: httpapi.Put, Path: "/v1/volume/host/create", Permission: httpapi.OnObject(inBody, acl.HostVolumeCreate),
			Handle:  p.putVolume,
			Summary: "Has a node make a host volume.",
			Request: volumeRequest{}, Answer: volumeAnswer{}, Query: []string{"check"},
		},
		{
			Method: httpapi.Put, Path: "/v1/volume/host/register", Permission: httpapi.OnObject(inBody, acl.HostVolumeRegister),
			Handle:  p.putVolume,
			Summary: "Registers a node's folder as a host volume.",
			Request: volumeRequest{}, Answer: volumeAnswer{}, Query: []string{"check"},
		},
		{
			Method: httpapi.Get, Path: "/v1/volume/host/{id}", Permission: httpapi.OnObject(stored, acl.HostVolumeRead),
			Handle:  readVolume,
			Summary: "Shows a host volume, and the allocations that use it.", Answer: model.HostVolume{},
		},
		{
			Method: httpapi.Delete, Path: "/v1/volume/host/{id}", Permission: httpapi.OnObject(stored, acl.HostVolumeDelete),
			Handle:  p.deleteVolume,
			Summary: "Deletes a host volume that no allocation uses.",
			Query:   []string{"force"}, Answer: httpapi.IndexAnswer{},
		},
		{
			Method: httpapi.Get, Path: "/v1/volumes/claims", Permission: httpapi.ListIn(acl.HostVolumeRead), Handle: listClaims,
			Summary: "Lists the sticky volumes that bind allocations to nodes.", Answer: []stickyClaim{},
			Query: httpapi.Paged("claim_id", "job_id", "prefix", "task_group", "volume_name"),
		},
		{
			Method: httpapi.Delete, Path: "/v1/volumes/claim/{id}", Permission: httpapi.InNamespace(acl.HostVolumeWrite),
			Handle:  deleteClaim,
			Summary: "Frees an allocation's successors from a sticky volume's node.",
			Answer:  httpapi.IndexAnswer{},
		},
	}
}

type volumeRequest struct{ Volume model.HostVolume }

func volumeOf(c *httpapi.Call) (model.HostVolume, error) {
	var request volumeRequest
	err := c.Decode(&request)
	request.Volume.Namespace = cmp.Or(request.Volume.Namespace, c.Namespace())
	request.Volume.Move, request.Volume.Source = nil, nil
	return request.Volume, err
}

func listVolumes(c *httpapi.Call) (any, error) {
	if c.Query.Get("type") != "host" {
		return csi.ListVolumes(c)
	}
	asked := func(name, actual string) bool { return c.Query.Get(name) == "" || c.Query.Get(name) == actual }
	prefix := c.Query.Get("prefix")
	return httpapi.List(c, httpapi.Where(store.HostVolumes.All(c.State), func(v *model.HostVolume) bool {
		return c.Sees(v.Namespace) && c.Who.Namespace(v.Namespace, acl.HostVolumeRead) &&
			asked("node_id", v.NodeID) && asked("node_pool", v.NodePool) &&
			(strings.HasPrefix(v.ID, prefix) || strings.HasPrefix(v.Name, prefix))
	}), func(v *model.HostVolume) string { return v.ID }, func(v *model.HostVolume) *model.HostVolume {
		stub := showVolume(c.State, v)
		stub.Allocations = nil
		return stub
	})
}

func readVolume(c *httpapi.Call) (any, error) {
	if volume := store.HostVolumes.Get(c.State, c.Param("id")); volume != nil {
		return showVolume(c.State, volume), nil
	}
	return nil, fault.NotFound("volume not found")
}

type volumeAnswer struct {
	Volume   *model.HostVolume
	Warnings string
	Index    uint64
}

func (p *provisioner) putVolume(c *httpapi.Call) (any, error) {
	registers := strings.HasSuffix(c.Route.Path, "/register")
	volume, err := volumeOf(c)
	onlyCheck := c.Bool("check", false)
	if onlyCheck && store.Namespaces.Get(c.State, volume.Namespace) == nil { // it may be about to be made
		volume.Namespace = "default"
	}
	if err == nil {
		err = cmp.Or(c.QueryError(), checkVolume(c.State, &volume, registers))
	}
	if err != nil {
		return nil, err
	}
	if registers {
		volume.PluginID = ""
	}
	node, err := nodeForVolume(c.State, &volume)
	if err != nil || onlyCheck {
		return nil, err
	}
	volume.NodeID, volume.NodePool = node.ID, node.NodePool
	if volume.ID == "" {
		volume.ID = newVolumeID(c)
	}
	if !registers {
		volume.PluginID, volume.HostPath, volume.CapacityBytes = cmp.Or(volume.PluginID, builtInPlugin), "", 0
	}
	if err := quota.CheckVolume(c.State, c.Config.Region, &volume); err != nil {
		return nil, err
	}
	release, err := p.hold(c.Context(), volume.ID)
	if err != nil {
		return nil, err
	}
	defer release()
	made, err := makeVolume(c, volume)
	if err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		stored := volume
		current := model.Val(store.HostVolumes.Get(tx, volume.ID))
		if current.NodeID != volume.NodeID {
			return nil, fault.Invalid("volume %s was moved or deleted meanwhile: try again", volume.ID)
		}
		stored.HostPath, stored.CapacityBytes = made.HostPath, cmp.Or(made.CapacityBytes, stored.CapacityBytes)
		stored.State, stored.Allocations, stored.Move, stored.Source = "", nil, current.Move, current.Source
		stored.CreateTime, stored.ModifyTime = cmp.Or(stored.CreateTime, tx.Now().UnixNano()), tx.Now().UnixNano()
		if err := quota.CheckVolume(tx, c.Config.Region, &stored); err != nil {
			return nil, err
		}
		store.HostVolumes.Put(tx, &stored)
		warnings := namesakes(tx, &stored)
		if stored.PluginID == builtInPlugin && stored.RequestedCapacityMinBytes+stored.RequestedCapacityMaxBytes > 0 {
			warnings = append(warnings, "the mkdir plugin makes a plain folder, and neither reserves nor limits its capacity")
		}
		return volumeAnswer{Volume: showVolume(tx, &stored), Warnings: strings.Join(warnings, "\n"), Index: tx.Index()}, nil
	})
}

// makeVolume stores a new volume's row before its node acts, so that the leader finishes what a crash leaves undone.
func makeVolume(c *httpapi.Call, volume model.HostVolume) (made model.VolumeProgress, err error) {
	if !c.Server.Reaches(c.Context(), volume.NodeID) {
		return made, fault.Failed("No path to node %s: it has no link to a server", model.ShortID(volume.NodeID))
	}
	_, err = c.Server.Write(c.Context(), func(tx *store.Txn) error {
		current := store.HostVolumes.Get(tx, volume.ID)
		if current == nil {
			if err := quota.CheckVolume(tx, c.Config.Region, &volume); err != nil {
				return err
			}
			intent := volume
			intent.State, intent.Allocations, intent.CreateTime = "", nil, tx.Now().UnixNano()
			store.HostVolumes.Put(tx, &intent)
		} else if current.Deleting {
			return fault.Invalid("volume %s is being deleted", volume.ID)
		} else if current.Moving() || current.NodeID != volume.NodeID {
			return fault.Invalid("volume %s is being moved: wait for that, or cancel it", volume.ID)
		}
		return nil
	})
	if err != nil {
		return made, err
	}
	made, err = makeOnNode(c.Context(), c.Server, &volume)
	if requested, _ := volumeOf(c); fault.Status(err) == http.StatusBadRequest && requested.ID == "" {
		return made, cmp.Or(changeRow(c.Context(), c.Server, volume.ID, func(*model.HostVolume) bool { return false }), err)
	}
	return made, err
}

// newVolumeID is the same for a request that is sent again, so that the node makes one folder.
func newVolumeID(c *httpapi.Call) string {
	if c.RequestID() == "" {
		return model.NewID()
	}
	return derivedID(c.RequestID())
}

func (p *provisioner) deleteVolume(c *httpapi.Call) (any, error) {
	stored := store.HostVolumes.Get(c.State, c.Param("id"))
	if stored == nil {
		return nil, fault.NotFound("volume not found")
	}
	if err := hasOneCopy(c.State, stored); err != nil && !c.Bool("force", false) {
		return nil, err
	}
	if users := showVolume(c.State, stored).Allocations; len(users) > 0 {
		return nil, fault.Failed("volume %s in use by allocations: %s; stop them first", stored.ID, users[0].ID)
	}
	release, err := p.hold(c.Context(), stored.ID)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := unmakeVolume(c, stored); server.Retryable(err) {
		return nil, err
	} else if err != nil && !c.Bool("force", false) {
		return nil, fault.Failed("%w; force=true removes the volume's record and leaves its files", err)
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		store.HostVolumes.Delete(tx, stored.ID)
		return map[string]any{"Index": tx.Index()}, nil
	})
}

// unmakeVolume marks the row before the node acts, and takes the mark back if the node refuses.
func unmakeVolume(c *httpapi.Call, volume *model.HostVolume) error {
	if !c.Server.Reaches(c.Context(), volume.NodeID) {
		return fault.Failed("No path to node %s: it has no link to a server", model.ShortID(volume.NodeID))
	}
	mark := func(deleting bool) error {
		return changeRow(c.Context(), c.Server, volume.ID, func(v *model.HostVolume) bool {
			v.Deleting = deleting && store.Level(c.State) >= 2
			return true
		})
	}
	if err := mark(true); err != nil {
		return err
	}
	err := removeFromNode(c.Context(), c.Server, volume)
	if fault.Status(err) == http.StatusBadRequest {
		return cmp.Or(mark(false), err)
	}
	return err
}
