package csi

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/base/suggest"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	wire "caravan/internal/model/csi"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// settleAwaitedFor is how long a request waits for the leader to detach or grow a volume.
const settleAwaitedFor = 30 * time.Second

type askedVolume struct {
	model.CSIVolume
	Secrets map[string]string
}

type volumesRequest struct{ Volumes []*askedVolume }

type volumesAnswer struct {
	Volumes  []*shownVolume
	Warnings string
	Index    uint64
}

func volumeOf(c *httpapi.Call) (*askedVolume, error) {
	var request volumesRequest
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	if len(request.Volumes) != 1 || request.Volumes[0] == nil {
		return nil, fault.Invalid("Volumes must hold one volume")
	}
	v := request.Volumes[0]
	v.Namespace = cmp.Or(v.Namespace, c.Namespace())
	return v, httpapi.SameID(c, "volume", v.ID)
}

// putVolume creates, registers, updates or expands a volume. A provider gives the same volume for the
// same name, so a request that was cut short is finished by sending it again.
func putVolume(c *httpapi.Call, creates bool) (any, error) {
	asked, err := volumeOf(c)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(store.Require(c.State, 2, "a CSI volume"), checkVolume(c.State, &asked.CSIVolume)); err != nil {
		return nil, err
	}
	stored, plugin := store.CSIVolumes.Get(c.State, asked.Namespace, asked.ID), Plugins.Get(c.State, asked.PluginID)
	v, err := merge(c.State, stored, &asked.CSIVolume)
	if err != nil {
		return nil, err
	}
	if plugin == nil && !c.Imports() {
		var known []string
		for p := range Plugins.All(c.State) {
			known = append(known, p.ID)
		}
		hint := cmp.Or(suggest.Hint(asked.PluginID, known), "; run its job first")
		return nil, fault.Invalid("no CSI plugin named: %s could be found%s", asked.PluginID, hint)
	}
	call := wire.Call{PluginID: v.PluginID, Volume: v, Secrets: asked.Secrets}
	if len(asked.Secrets) == 0 {
		call.Secrets, err = secretsOf(c.State, c.Server.Keys, v, nil)
	}
	switch {
	case err != nil:
	case creates && stored == nil:
		err = create(c, plugin, call)
	default:
		err = register(c, model.Val(plugin), call, stored != nil)
	}
	if err != nil {
		return nil, err
	}
	_, err = c.Server.Write(c.Context(), func(tx *store.Txn) error { return storeVolume(c, tx, *v, asked.Secrets) })
	if err != nil {
		return nil, err
	}
	warnings := awaitGrowth(c, v)
	return c.Write(func(tx *store.Txn) (any, error) {
		now := cmp.Or(store.CSIVolumes.Get(tx, v.Namespace, v.ID), v)
		return volumesAnswer{Volumes: []*shownVolume{showVolume(tx, now)}, Warnings: warnings, Index: tx.Index()}, nil
	})
}

func storeVolume(c *httpapi.Call, tx *store.Txn, v model.CSIVolume, secrets map[string]string) error {
	current := store.CSIVolumes.Get(tx, v.Namespace, v.ID)
	if store.Namespaces.Get(tx, v.Namespace) == nil {
		return invalid("no such namespace %q", v.Namespace)
	}
	if current != nil {
		if err := checkUpdate(tx, current, &v); err != nil {
			return err
		}
		v.Capacity, v.GrowsOnNodes = max(v.Capacity, current.Capacity), v.GrowsOnNodes || current.GrowsOnNodes
		v.SealedSecrets = current.SealedSecrets
	}
	if err := cmp.Or(checkTwins(c, tx, &v), seal(tx, c.Server.Keys, &v, secrets)); err != nil {
		return err
	}
	v.CreateTime, v.ModifyTime = cmp.Or(v.CreateTime, tx.Now().UnixNano()), tx.Now().UnixNano()
	store.CSIVolumes.Put(tx, &v)
	return nil
}

// checkTwins also keeps a team from reaching another's data under a name of its own.
func checkTwins(c *httpapi.Call, r store.Reader, v *model.CSIVolume) error {
	for _, twin := range twins(r, v) {
		if err := cmp.Or(mayReach(c, twin), checkTwin(r, v, twin)); err != nil {
			return err
		}
	}
	return nil
}

func mayReach(c *httpapi.Call, other *model.CSIVolume) error {
	if c.Who.Namespace(other.Namespace, acl.CSIWriteVolume) {
		return nil
	}
	return httpapi.NeedsOnHidden("csi-write-volume in the namespace that has that volume of the provider",
		"csi-write-volume in namespace "+other.Namespace)
}

// mayRead refuses a provider's volume that is registered where the caller has no right to it.
func mayRead(c *httpapi.Call, pluginID, externalID string) error {
	for _, other := range twins(c.State, &model.CSIVolume{PluginID: pluginID, ExternalID: externalID}) {
		if err := mayReach(c, other); err != nil {
			return err
		}
	}
	return nil
}

// able refuses a request that a plugin's controller cannot serve.
func able(plugin *model.CSIPlugin, what string, can func(model.CSIControllerInfo) bool) error {
	switch {
	case plugin.Abilities == nil:
		return fault.Invalid("plugin %q has no controller that has been healthy, so it cannot %s", plugin.ID, what)
	case !can(*plugin.Abilities):
		return fault.Invalid("plugin %q cannot %s", plugin.ID, what)
	}
	return nil
}

func create(c *httpapi.Call, plugin *model.CSIPlugin, call wire.Call) error {
	v := call.Volume
	v.Name = cmp.Or(v.Name, v.ID)
	if v.ExternalID != "" {
		return invalid("the provider chooses a new volume's external_id: remove it, or use volume register")
	}
	for other := range store.CSIVolumes.All(c.State) {
		if other.PluginID == v.PluginID && other.Name == v.Name {
			return invalid("plugin %q has a volume named %q already, and would give that one: choose another name", v.PluginID, v.Name)
		}
	}
	plugin = cmp.Or(plugin, &model.CSIPlugin{ID: v.PluginID})
	err := able(plugin, "create volumes", func(i model.CSIControllerInfo) bool { return i.SupportsCreateDelete })
	if err == nil && v.CloneID != "" {
		err = cmp.Or(able(plugin, "clone volumes", func(i model.CSIControllerInfo) bool { return i.SupportsClone }), mayRead(c, v.PluginID, v.CloneID))
	}
	if err == nil && v.SnapshotID != "" {
		err = mayReadSnapshot(c, plugin, v.SnapshotID, call.Secrets)
	}
	if err != nil {
		return err
	}
	call.Op = wire.Create
	answer, err := callController(c.Context(), c.Server, call)
	if err != nil {
		return err
	}
	made := answer.Volumes[0]
	v.ExternalID, v.Capacity, v.Topologies = made.ExternalID, made.CapacityBytes, made.Topologies
	if len(made.VolumeContext) > 0 {
		v.Context = made.VolumeContext
	}
	return nil
}

func register(c *httpapi.Call, plugin model.CSIPlugin, call wire.Call, exists bool) error {
	v := call.Volume
	isGuessed := v.ExternalID == ""
	v.ExternalID = cmp.Or(v.ExternalID, v.ID)
	if err := checkTwins(c, c.State, v); err != nil {
		return err
	}
	if plugin.ControllerRequired && !c.Imports() {
		call.Op = wire.Validate
		_, err := callController(c.Context(), c.Server, call)
		if err != nil && isGuessed && fault.Status(err)/100 == 4 {
			return fault.Invalid("%w; give the provider's ID of the volume as external_id", err)
		}
		if err != nil {
			return err
		}
	}
	grows := exists && v.RequestedCapacityMin > v.Capacity
	// The capacity of a volume that was only registered is not known, so only a larger request is one to grow.
	if was := store.CSIVolumes.Get(c.State, v.Namespace, v.ID); grows && v.Capacity == 0 {
		grows = v.RequestedCapacityMin > was.RequestedCapacityMin
	}
	if !grows {
		return nil
	}
	if err := able(&plugin, "expand volumes", func(i model.CSIControllerInfo) bool { return i.SupportsExpand }); err != nil {
		return err
	}
	call.Op = wire.Expand
	answer, err := callController(c.Context(), c.Server, call)
	v.Capacity, v.GrowsOnNodes = max(answer.Capacity, v.RequestedCapacityMin), answer.GrowsOnNodes
	return err
}

// awaitGrowth returns a warning if a node that uses the volume does not see its new size soon.
func awaitGrowth(c *httpapi.Call, v *model.CSIVolume) string {
	err := awaitState(c.Context(), c.Server, settleAwaitedFor, func(r store.Reader) error {
		for a := range store.CSIAttachments.All(r, v.Namespace, v.ID) {
			if mustGrow(r, a) {
				return notYet("node %s: %s", model.ShortID(a.NodeID), cmp.Or(a.Trouble, "it has yet to grow there"))
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Sprintf("the volume is expanded, and the leader goes on trying on %v", err)
	}
	return ""
}

func storedVolume(c *httpapi.Call) (*model.CSIVolume, error) {
	if v := store.CSIVolumes.Get(c.State, c.Namespace(), c.Param("id")); v != nil {
		return v, nil
	}
	return nil, fault.NotFound("volume not found: %s", c.Param("id"))
}

func awaitUnused(c *httpapi.Call, v *model.CSIVolume) error {
	return awaitState(c.Context(), c.Server, settleAwaitedFor, func(r store.Reader) error { return checkUnused(r, v) })
}

func deregisterVolume(c *httpapi.Call) (any, error) {
	v, err := storedVolume(c)
	force := c.Bool("force", false)
	if err == nil && !force {
		err = awaitUnused(c, v)
	}
	if err != nil {
		return nil, err
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		if force {
			for _, a := range store.CSIAttachments.List(tx, v.Namespace, v.ID) {
				store.CSIAttachments.Delete(tx, a.Namespace, a.VolumeID, a.NodeID)
			}
		}
		if err := checkUnused(tx, v); err != nil {
			return nil, err
		}
		store.CSIVolumes.Delete(tx, v.Namespace, v.ID)
		return nil, nil
	})
}

// headerSecrets reads the secrets that a request with no body brings, as "a=b,c=d".
func headerSecrets(c *httpapi.Call) map[string]string {
	secrets := map[string]string{}
	for pair := range strings.SplitSeq(c.Request.Header.Get("X-Nomad-CSI-Secrets"), ",") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			secrets[name] = value
		}
	}
	return secrets
}

// deleteVolume marks the row before the provider acts, so that nothing claims it meanwhile, and the leader finishes what a crash leaves.
func deleteVolume(c *httpapi.Call) (any, error) {
	v, err := storedVolume(c)
	if err != nil {
		return nil, err
	}
	plugin := cmp.Or(Plugins.Get(c.State, v.PluginID), &model.CSIPlugin{ID: v.PluginID})
	if err := able(plugin, "delete volumes", func(i model.CSIControllerInfo) bool { return i.SupportsCreateDelete }); err != nil {
		return nil, fault.Invalid("%w; volume deregister forgets the volume, and leaves its data", err)
	}
	if len(twins(c.State, v)) > 0 {
		return nil, fault.Invalid("the provider's volume %q is registered under another name too: deregister one of them first", v.ExternalID)
	}
	_, noController := healthyControllers(c.State, v.PluginID)
	secrets, err := secretsOf(c.State, c.Server.Keys, v, headerSecrets(c))
	if err := cmp.Or(err, noController); err != nil {
		return nil, err
	}
	if err := awaitUnused(c, v); err != nil {
		return nil, err
	}
	_, err = c.Server.Write(c.Context(), func(tx *store.Txn) error {
		marked := model.Val(store.CSIVolumes.Get(tx, v.Namespace, v.ID))
		if marked.CreateIndex != v.CreateIndex {
			return fault.NotFound("volume not found: %s", v.ID)
		}
		marked.Deleting = true
		if err := cmp.Or(checkUnused(tx, v), seal(tx, c.Server.Keys, &marked, secrets)); err != nil {
			return err
		}
		store.CSIVolumes.Put(tx, &marked)
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = askToDelete(c.Context(), c.Server, v, secrets)
	if err != nil && fault.Status(err)/100 != 4 {
		err = fault.Failed("%w; the leader goes on trying, and volume deregister makes it stop", err)
	}
	return nil, err
}

// askToDelete removes the row once the provider has deleted the volume, and takes the mark back if it refuses.
func askToDelete(ctx context.Context, s *server.Server, v *model.CSIVolume, secrets map[string]string) error {
	_, refusal := callController(ctx, s, wire.Call{Op: wire.Delete, PluginID: v.PluginID, Volume: v, Secrets: secrets})
	if refusal != nil && fault.Status(refusal)/100 != 4 {
		return refusal
	}
	_, err := s.Write(ctx, func(tx *store.Txn) error {
		switch now := model.Val(store.CSIVolumes.Get(tx, v.Namespace, v.ID)); {
		case now.CreateIndex != v.CreateIndex:
		case refusal == nil:
			store.CSIVolumes.Delete(tx, v.Namespace, v.ID)
		default:
			now.Deleting, now.SealedSecrets = false, v.SealedSecrets
			store.CSIVolumes.Put(tx, &now)
		}
		return nil
	})
	return cmp.Or(refusal, err)
}

// finishDeletion first leaves the request that marked the volume some time to finish by itself.
func finishDeletion(ctx context.Context, s *server.Server, namespace, id string) {
	for told := ""; ctx.Err() == nil; {
		sleep(ctx, longestRetry)
		if s.Sync(ctx) != nil {
			continue
		}
		state := s.Store.State()
		v := deletedVolumes.Get(state, namespace, id)
		if v == nil {
			return
		}
		secrets, err := secretsOf(state, s.Keys, v, nil)
		if err == nil {
			err = askToDelete(ctx, s, v, secrets)
		}
		if err != nil && ctx.Err() == nil && err.Error() != told {
			told = err.Error()
			s.Logger().Warn("a CSI volume is not deleted yet", "namespace", namespace, "volume", id, "error", err)
		}
	}
}

// detachVolume takes an operator's word that a node has let go of a volume.
func detachVolume(c *httpapi.Call) (any, error) {
	v, err := storedVolume(c)
	nodeID := c.Query.Get("node")
	if err != nil {
		return nil, err
	}
	if nodeID == "" {
		return nil, fault.Invalid("detach requires node ID")
	}
	_, err = c.Server.Write(c.Context(), func(tx *store.Txn) error {
		a := store.CSIAttachments.Get(tx, v.Namespace, v.ID, nodeID)
		if a == nil {
			return nil
		}
		for _, h := range a.Holders {
			if alloc := store.Allocs.Get(tx, h.AllocID); alloc != nil && !alloc.Finished() {
				return fault.Failed("volume in use: %s, by allocation %s, which is %s; stop that first, or purge its node",
					v.ID, model.ShortID(alloc.ID), alloc.ClientStatus)
			}
		}
		forced := *a
		forced.Holders, forced.Forced, forced.State, forced.Step, forced.Trouble = nil, true, model.CSIDetaching, tx.Index(), ""
		store.CSIAttachments.Put(tx, &forced)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return nil, awaitState(c.Context(), c.Server, settleAwaitedFor, func(r store.Reader) error {
		if a := store.CSIAttachments.Get(r, v.Namespace, v.ID, nodeID); model.Val(a).Forced {
			return notYet("it is not detached yet, and the leader goes on trying: %s", cmp.Or(a.Trouble, "the controller has not answered"))
		}
		return nil
	})
}
