package csi

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	wire "caravan/internal/model/csi"
	"caravan/internal/server"
	"caravan/internal/server/store"
)

// attachment is a row that is being worked on, and the state in which it was read.
type attachment struct {
	*model.CSIAttachment
	server *server.Server
	state  *store.State
}

// nextStep returns what brings an attachment nearer to what is wanted, or nil. The attachment may be nil.
func nextStep(r store.Reader, a *model.CSIAttachment) func(*attachment, context.Context) error {
	switch {
	case a == nil:
		return nil
	case a.State == model.CSIDetaching:
		return (*attachment).detach
	case len(endedHolders(r, a)) > 0:
		return (*attachment).dropHolders
	case isUnwanted(r, a):
		return (*attachment).giveUp
	case a.State == model.CSIAttaching:
		return (*attachment).attach
	case mustGrow(r, a):
		return (*attachment).grow
	}
	return nil
}

func endedHolders(r store.Reader, a *model.CSIAttachment) []model.CSIHolder {
	return slices.DeleteFunc(slices.Clone(a.Holders), func(h model.CSIHolder) bool {
		alloc := store.Allocs.Get(r, h.AllocID)
		return alloc != nil && !alloc.Finished()
	})
}

// isUnwanted keeps an attachment for a successor on the same node, which spares the provider two slow calls.
func isUnwanted(r store.Reader, a *model.CSIAttachment) bool {
	if len(a.Holders) > 0 {
		return false
	}
	node := model.Val(store.Nodes.Get(r, a.NodeID))
	if a.Forced || node.Status != model.NodeReady || model.Val(model.Val(node.CSINodePlugins[a.PluginID]).NodeInfo).ID != a.ExternalNodeID {
		return true
	}
	for alloc := range store.AllocsByNode.All(r, a.NodeID) {
		for _, claim := range alloc.CSIClaims() {
			if !alloc.Terminal() && alloc.Namespace == a.Namespace && claim.VolumeID == a.VolumeID && claim.CSIUse == a.Use {
				return false
			}
		}
	}
	return true
}

func mustGrow(r store.Reader, a *model.CSIAttachment) bool {
	volume := model.Val(store.CSIVolumes.Get(r, a.Namespace, a.VolumeID))
	return volume.GrowsOnNodes && a.Capacity < volume.Capacity && slices.ContainsFunc(a.Holders, func(h model.CSIHolder) bool { return h.Use.Writes })
}

// change edits the row, unless something else has come to be wanted of it since it was read. It deletes one whose State is cleared.
func (a *attachment) change(ctx context.Context, edit func(now *model.CSIAttachment)) error {
	return a.changeIn(ctx, func(_ *store.Txn, now *model.CSIAttachment) { edit(now) })
}

func (a *attachment) changeIn(ctx context.Context, edit func(tx *store.Txn, now *model.CSIAttachment)) error {
	_, err := a.server.Write(ctx, func(tx *store.Txn) error {
		stored := store.CSIAttachments.Get(tx, a.Namespace, a.VolumeID, a.NodeID)
		if stored == nil || stored.Step != a.Step {
			return nil
		}
		now := *stored
		now.Trouble = ""
		edit(tx, &now)
		if now.State == "" {
			store.CSIAttachments.Delete(tx, a.Namespace, a.VolumeID, a.NodeID)
		} else {
			store.CSIAttachments.Put(tx, &now)
		}
		return nil
	})
	return err
}

// dropHolders lets go of the allocations that have ended, once it is sure that they do not write any more.
func (a *attachment) dropHolders(ctx context.Context) error {
	ended := endedHolders(a.state, a.CSIAttachment)
	node := store.Nodes.Get(a.state, a.NodeID)
	// An allocation is complete or failed only once its node has unmounted its volumes. Of a lost one, nothing is known.
	doubtful := slices.DeleteFunc(slices.Clone(ended), func(h model.CSIHolder) bool {
		alloc := store.Allocs.Get(a.state, h.AllocID)
		return a.Forced || alloc != nil && alloc.ClientStatus != model.AllocLost
	})
	inReach := model.Val(node).Status == model.NodeReady
	var err error
	switch {
	case len(doubtful) == 0:
	case inReach:
		err = a.askNode(ctx, doubtful)
	case len(ended) < len(a.Holders):
		err = fmt.Errorf("node %s is out of reach, and another allocation there may still return", model.ShortID(a.NodeID))
	default:
		err = a.mayAbandon(node, doubtful)
	}
	if err != nil {
		return err
	}
	return a.changeIn(ctx, func(tx *store.Txn, now *model.CSIAttachment) {
		rest := slices.DeleteFunc(slices.Clone(now.Holders), func(h model.CSIHolder) bool { return slices.Contains(ended, h) })
		switch abandons := len(doubtful) > 0 && !inReach; {
		case abandons && len(rest) > 0: // the node has come back meanwhile, and can be asked
		case abandons:
			now.Holders, now.State, now.Step = nil, model.CSIDetaching, tx.Index()
		default:
			now.Holders = rest
		}
	})
}

func (a *attachment) askNode(ctx context.Context, doubtful []model.CSIHolder) error {
	answer, err := callNode(ctx, a.server, a.NodeID, wire.Call{Op: wire.Holders, Volume: &model.CSIVolume{Namespace: a.Namespace, ID: a.VolumeID}})
	for _, h := range doubtful {
		if slices.Contains(answer.Holders, h.AllocID) {
			return fmt.Errorf("allocation %s was given up for lost, and its node has yet to unmount the volume", model.ShortID(h.AllocID))
		}
	}
	return err
}

// mayAbandon says why a volume cannot be taken from a node that is out of reach, if it cannot.
// A controller cuts the node off from it. Without one, a writer there may be writing still.
func (a *attachment) mayAbandon(node *model.Node, doubtful []model.CSIHolder) error {
	if a.ByController || node == nil {
		return nil
	}
	for _, h := range doubtful {
		stopped := h.StopsAfter > 0 && time.Since(time.Unix(node.StatusUpdatedAt, 0)) > h.StopsAfter
		if h.Use.WritesAlone() && !stopped {
			return fmt.Errorf("node %s is %s and may still be writing, and the plugin cannot cut it off; "+
				"once that machine is off, run: %s",
				node.Name, node.Status, model.Command(a.Namespace, "volume detach", a.VolumeID, model.ShortID(node.ID)))
		}
	}
	return nil
}

func (a *attachment) giveUp(ctx context.Context) error {
	return a.changeIn(ctx, func(tx *store.Txn, now *model.CSIAttachment) {
		if isUnwanted(tx, now) {
			now.State, now.Step = model.CSIDetaching, tx.Index()
		}
	})
}

func (a *attachment) attach(ctx context.Context) error {
	answer, asked, err := a.askController(ctx, wire.Attach)
	if !asked || err != nil {
		return err
	}
	return a.change(ctx, func(now *model.CSIAttachment) { now.State, now.PublishContext = model.CSIAttached, answer.Context })
}

func (a *attachment) detach(ctx context.Context) error {
	_, asked, err := a.askController(ctx, wire.Detach)
	if !asked || err != nil {
		return err
	}
	return a.change(ctx, func(now *model.CSIAttachment) { now.State = "" })
}

func (a *attachment) grow(ctx context.Context) error {
	call, err := a.call(wire.Grow)
	if err == nil {
		_, err = callNode(ctx, a.server, a.NodeID, call)
	}
	if err != nil {
		return fmt.Errorf("it has yet to grow on its node: %w", err)
	}
	return a.change(ctx, func(now *model.CSIAttachment) { now.Capacity = call.Volume.Capacity })
}

func (a *attachment) call(op string) (call wire.Call, err error) {
	holder := ""
	if len(a.Holders) > 0 {
		holder = a.Holders[0].AllocID
	}
	call = wire.Call{Op: op, PluginID: a.PluginID, Volume: asMounted(a.state, a.CSIAttachment, holder), Attachment: a.CSIAttachment}
	call.Secrets, err = secretsOf(a.state, a.server.Keys, call.Volume, nil)
	return call, err
}

// askController keeps to the controller that the row names, whose node puts the calls of all leaders in order.
// If that one is gone it only stores the choice of another, and asked is false.
func (a *attachment) askController(ctx context.Context, op string) (answer wire.Answer, asked bool, err error) {
	if !a.ByController {
		return answer, true, nil
	}
	healthy, err := healthyControllers(a.state, a.PluginID)
	if err != nil {
		return answer, false, err
	}
	failsForLong := a.Trouble != "" && len(healthy) > 1 && time.Since(a.ViaSince) > 2*wire.CallTimeout
	if !slices.Contains(healthy, a.Via) || failsForLong {
		return answer, false, a.changeIn(ctx, func(tx *store.Txn, now *model.CSIAttachment) {
			now.Via, now.ViaSince = healthy[rand.IntN(len(healthy))], tx.Now()
			if slices.Contains(healthy, a.NodeID) && a.Via == "" {
				now.Via = a.NodeID
			}
		})
	}
	call, err := a.call(op)
	if err != nil {
		return answer, false, err
	}
	answer, err = callNode(ctx, a.server, a.Via, call)
	return answer, true, err
}

// healthyControllers returns the IDs of the nodes that run one.
func healthyControllers(r store.Reader, pluginID string) ([]string, error) {
	controllers, _ := instances(r, pluginID)
	maps.DeleteFunc(controllers, func(_ string, info *model.CSIInfo) bool { return !info.Healthy })
	if len(controllers) == 0 {
		return nil, fault.Failed("the plugin %q has no healthy controller: see caravan plugin status %s", pluginID, pluginID)
	}
	return slices.Sorted(maps.Keys(controllers)), nil
}

// callNode gives up once the node is down, since its link may stay open for long.
func callNode(ctx context.Context, s *server.Server, nodeID string, call wire.Call) (answer wire.Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*wire.CallTimeout)
	defer cancel()
	go func() {
		defer cancel()
		for watch := s.Store.Watch(); model.Val(store.Nodes.Get(watch, nodeID)).Status == model.NodeReady; watch = s.Store.Watch() {
			if s.Store.Wait(ctx, watch) != nil {
				return
			}
		}
	}()
	err = s.CallNode(ctx, nodeID, http.MethodPut, wire.CallPath, call, &answer)
	if err != nil && ctx.Err() != nil {
		err = fault.Failed("node %s has not answered", model.ShortID(nodeID))
	}
	return answer, err
}

// callController tries each healthy controller until one answers, with a result or a refusal.
func callController(ctx context.Context, s *server.Server, call wire.Call) (answer wire.Answer, err error) {
	nodes, err := healthyControllers(s.Store.State(), call.PluginID)
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	for _, nodeID := range nodes[:min(len(nodes), 3)] {
		answer, err = callNode(ctx, s, nodeID, call)
		if code := fault.Status(err); err == nil || code/100 == 4 || code == http.StatusBadGateway {
			break
		}
	}
	return answer, err
}
