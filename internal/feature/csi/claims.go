package csi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	wire "caravan/internal/model/csi"
	"caravan/internal/server"
	"caravan/internal/server/store"
)

// claimAwaitedFor is how long a node's request is held, before it is told what the volume waits for.
const claimAwaitedFor = 8 * time.Second

func notYet(format string, args ...any) error { return fault.New(http.StatusConflict, format, args...) }

// admission returns the attachment as it must be for a claim to go ahead, and why it cannot yet, if it cannot.
// It is the one place where an allocation is let in to a volume.
func admission(r store.Reader, nodeID string, claim wire.Claim) (*model.CSIAttachment, error) {
	alloc := store.Allocs.Get(r, claim.AllocID)
	if alloc == nil || alloc.NodeID != nodeID || alloc.Finished() || !slices.Contains(alloc.CSIClaims(), claim.CSIClaim) {
		return nil, httpapi.Needs("a live allocation on the node that claims the volume")
	}
	volume, plugin := store.CSIVolumes.Get(r, alloc.Namespace, claim.VolumeID), Plugins.Get(r, claim.PluginID)
	place := model.Val(model.Val(store.Nodes.Get(r, nodeID)).CSINodePlugins[claim.PluginID]).NodeInfo
	switch {
	case volume == nil || volume.Deleting || volume.PluginID != claim.PluginID:
		return nil, notYet("it is no longer registered")
	case plugin == nil || place == nil:
		return nil, notYet("the servers have yet to hear of the plugin %q on this node", claim.PluginID)
	case plugin.ControllersExpected > 0 && plugin.Abilities == nil:
		return nil, notYet("no controller of the plugin %q has been healthy yet", claim.PluginID)
	}
	mine := model.CSIAttachment{
		Namespace: volume.Namespace, VolumeID: volume.ID, NodeID: nodeID, PluginID: volume.PluginID, ExternalNodeID: place.ID,
		Use: claim.CSIUse, ByController: model.Val(plugin.Abilities).SupportsAttachDetach,
	}
	for other := range store.CSIAttachments.All(r, volume.Namespace, volume.ID) {
		if err := exclusion(r, other, &mine, claim); err != nil {
			return nil, err
		}
		if other.NodeID == nodeID {
			mine = *other
		}
	}
	if !slices.ContainsFunc(mine.Holders, func(h model.CSIHolder) bool { return h.AllocID == alloc.ID && h.Use == claim.CSIUse }) {
		group := model.Val(store.JobOf(r, alloc).Group(alloc.TaskGroup))
		holder := model.CSIHolder{AllocID: alloc.ID, Use: claim.CSIUse, StopsAfter: model.Val(model.Val(group.Disconnect).StopOnClientAfter)}
		mine.Holders = append(slices.Clone(mine.Holders), holder)
	}
	// A provider may have forgotten an attachment while the machine was off.
	if mine.Boot != claim.Boot {
		mine.Boot, mine.State, mine.Step, mine.Trouble = claim.Boot, model.CSIAttaching, 0, ""
	}
	return &mine, nil
}

// exclusion says why an attachment that exists keeps a claim waiting, if it does.
func exclusion(r store.Reader, other, mine *model.CSIAttachment, claim wire.Claim) error {
	here := other.NodeID == mine.NodeID
	node := cmp.Or(model.Val(store.Nodes.Get(r, other.NodeID)).Name, model.ShortID(other.NodeID))
	because := ""
	if other.Trouble != "" {
		because = ": " + other.Trouble
	}
	for _, h := range other.Holders {
		if h.AllocID != claim.AllocID && claim.Excludes(h.Use, here) {
			return notYet("allocation %s on node %s still has it%s", model.ShortID(h.AllocID), node, because)
		}
	}
	if here && (other.State == model.CSIDetaching || !claim.AttachesLike(other.Use)) || !here && claim.Excludes(other.Use, false) {
		return notYet("it is still attached to node %s%s", node, because)
	}
	return nil
}

func admit(tx *store.Txn, nodeID string, claim wire.Claim) error {
	a, err := admission(tx, nodeID, claim)
	if err != nil {
		return err
	}
	a.Step = cmp.Or(a.Step, tx.Index())
	store.CSIAttachments.Put(tx, a)
	return nil
}

// claimVolume answers a node once the volume is attached to it.
func claimVolume(c *httpapi.Call) (any, error) {
	var claim wire.Claim
	if err := c.Decode(&claim); err != nil {
		return nil, err
	}
	// A deposed leader must not grant what its successor has given to another node.
	if err := c.Server.Sync(c.Context()); err != nil {
		return nil, err
	}
	var grant *wire.Grant
	err := awaitState(c.Context(), c.Server, claimAwaitedFor, func(r store.Reader) error {
		a, err := admission(r, c.Who.NodeID, claim)
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(a, store.CSIAttachments.Get(r, a.Namespace, a.VolumeID, a.NodeID)) {
			_, err := c.Server.Write(c.Context(), func(tx *store.Txn) error { return admit(tx, c.Who.NodeID, claim) })
			return cmp.Or(err, notYet("it is being attached"))
		}
		if a.State != model.CSIAttached {
			return notYet("it is being attached: %s", cmp.Or(a.Trouble, fmt.Sprintf("the controller of %q has not answered yet", a.PluginID)))
		}
		volume := asMounted(r, a, claim.AllocID)
		grant = &wire.Grant{Volume: volume, PublishContext: a.PublishContext, GrowsOnNodes: volume.GrowsOnNodes}
		grant.Secrets, err = secretsOf(r, c.Server.Keys, volume, nil)
		return err
	})
	return grant, err
}

// awaitState calls check whenever what it read changes, for as long as that answers notYet, and returns its last answer.
func awaitState(ctx context.Context, s *server.Server, patience time.Duration, check func(store.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		watch := s.Store.Watch()
		err := check(watch)
		if known, _ := errors.AsType[*fault.Error](err); known == nil || fault.Status(err) != http.StatusConflict {
			return err
		}
		if s.Store.Wait(ctx, watch) != nil {
			return err
		}
	}
}

// asMounted returns an attachment's volume with the mount options of one allocation's job laid over its own.
func asMounted(r store.Reader, a *model.CSIAttachment, allocID string) *model.CSIVolume {
	volume, alloc := model.Val(store.CSIVolumes.Get(r, a.Namespace, a.VolumeID)), store.Allocs.Get(r, allocID)
	if alloc == nil {
		return &volume
	}
	for _, request := range model.Val(store.JobOf(r, alloc).Group(alloc.TaskGroup)).Volumes {
		if request.Type != model.VolumeTypeCSI || request.SourceFor(alloc.Index()) != volume.ID || request.MountOptions == nil {
			continue
		}
		options := model.Val(volume.MountOptions)
		options.FSType = cmp.Or(request.MountOptions.FSType, options.FSType)
		if len(request.MountOptions.MountFlags) > 0 {
			options.MountFlags = request.MountOptions.MountFlags
		}
		volume.MountOptions = &options
	}
	return &volume
}
