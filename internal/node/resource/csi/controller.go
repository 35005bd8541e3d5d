//go:build linux

package csi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	wire "caravan/internal/model/csi"
	"caravan/internal/node/resource/csi/rpc"
)

// ServeHTTP takes the servers' calls.
func (m *Manager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call wire.Call
	var answer wire.Answer
	err := json.NewDecoder(io.LimitReader(r.Body, 4<<20)).Decode(&call)
	if err == nil {
		answer, err = m.answer(r.Context(), &call)
	}
	if err != nil {
		http.Error(w, err.Error(), fault.Status(err))
		return
	}
	_ = json.NewEncoder(w).Encode(answer) // the server asks again
}

func (m *Manager) answer(ctx context.Context, call *wire.Call) (answer wire.Answer, err error) {
	switch call.Op {
	case wire.Holders:
		records, err := m.recordsOn(call.Volume.Namespace, call.Volume.ID)
		for _, r := range records {
			answer.Holders = append(answer.Holders, r.AllocID)
		}
		return answer, err
	case wire.Grow:
		return answer, m.growMounted(ctx, call)
	}
	p, err := m.await(ctx, call.PluginID, model.CSIController)
	if err != nil {
		return answer, err
	}
	if call.Attachment != nil {
		unlock, err := m.takeStep(ctx, call.Attachment)
		if err != nil {
			return answer, err
		}
		defer unlock()
	}
	// The call outlives the server that made it, so that its successor's comes after it.
	ctx, cancel := context.WithTimeout(m.ctx, wire.CallTimeout)
	defer cancel()
	c := controller{p.conn, call, p.info.ControllerInfo, &answer}
	operation, known := map[string]struct {
		doing string
		do    func(context.Context) error
	}{
		wire.Create: {"create the volume", c.create}, wire.Validate: {"validate the volume", c.validate},
		wire.Delete: {"delete the volume", c.delete}, wire.Expand: {"expand the volume", c.expand}, wire.List: {"list its volumes", c.list},
		wire.Attach: {"attach the volume", c.attach}, wire.Detach: {"detach the volume", c.detach},
		wire.CreateSnapshot: {"create the snapshot", c.createSnapshot}, wire.DeleteSnapshot: {"delete the snapshot", c.deleteSnapshot},
		wire.ListSnapshots: {"list its snapshots", c.listSnapshots},
	}[call.Op]
	if !known {
		return answer, fault.Invalid("this node does not know the CSI operation %q: upgrade it", call.Op)
	}
	err = operation.do(ctx)
	return answer, explain(err, call.PluginID, operation.doing, call.Secrets)
}

// step is the latest wish for a volume's attachment that this node has acted on.
type step struct {
	index uint64
	at    time.Time
}

// takeStep keeps the calls about one volume in order, and refuses a deposed leader's that comes after its successor's.
func (m *Manager) takeStep(ctx context.Context, a *model.CSIAttachment) (unlock func(), err error) {
	unlock, err = m.lock(ctx, "controller "+fileName(a.Namespace, a.VolumeID))
	if err != nil {
		return nil, err
	}
	name := fileName(a.Namespace, a.VolumeID, a.NodeID)
	m.mu.Lock()
	maps.DeleteFunc(m.steps, func(_ string, s step) bool { return time.Since(s.at) > 5*wire.CallTimeout })
	outdated := a.Step < m.steps[name].index
	if !outdated {
		m.steps[name] = step{a.Step, time.Now()}
	}
	m.mu.Unlock()
	if outdated {
		unlock()
		return nil, fault.Failed("a later request for the volume has come first")
	}
	return unlock, nil
}

// controller puts one call to a plugin, and fills in its answer.
type controller struct {
	conn rpc.Conn
	*wire.Call
	can    *model.CSIControllerInfo
	answer *wire.Answer
}

func topologies(all []*model.CSITopology) (said []rpc.Topology) {
	for _, t := range all {
		said = append(said, rpc.Topology{Segments: model.Val(t).Segments})
	}
	return said
}

func (c controller) addVolume(entry rpc.VolumeEntry) {
	v, status := entry.Volume, entry.Status
	e := wire.External{
		ExternalID: v.ID, CapacityBytes: v.Capacity, VolumeContext: v.Context, CloneID: v.Source.Volume.ID, SnapshotID: v.Source.Snapshot.ID,
		PublishedExternalNodeIDs: status.NodeIDs, IsAbnormal: status.Condition.Abnormal, Status: status.Condition.Message,
	}
	for _, t := range v.Topologies {
		e.Topologies = append(e.Topologies, &model.CSITopology{Segments: t.Segments})
	}
	c.answer.Volumes = append(c.answer.Volumes, e)
}

func (c controller) capacity() rpc.CapacityRange {
	return rpc.CapacityRange{Required: c.Volume.RequestedCapacityMin, Limit: c.Volume.RequestedCapacityMax}
}

func (c controller) create(ctx context.Context) error {
	v, wanted := c.Volume, model.Val(c.Volume.RequestedTopologies)
	var made rpc.VolumeEntry
	err := c.conn.Call(ctx, rpc.CreateVolume, rpc.CreateRequest{
		Name: v.Name, Capacity: c.capacity(), Capabilities: capabilitiesOf(v), Parameters: v.Parameters, Secrets: c.Secrets,
		Source:   rpc.ContentSource{Snapshot: rpc.Source{ID: v.SnapshotID}, Volume: rpc.Source{ID: v.CloneID}},
		Topology: rpc.TopologyRequirement{Requisite: topologies(wanted.Required), Preferred: topologies(wanted.Preferred)},
	}, &made)
	if err == nil && made.Volume.ID == "" {
		return errors.New("it gave the volume no ID")
	}
	c.addVolume(made)
	return err
}

func (c controller) validate(ctx context.Context) error {
	v := c.Volume
	var verdict rpc.Verdict
	err := c.conn.Call(ctx, rpc.ValidateVolumeCapabilities, rpc.ValidateRequest{
		VolumeID: v.ExternalID, Context: v.Context, Capabilities: capabilitiesOf(v), Parameters: v.Parameters, Secrets: c.Secrets,
	}, &verdict)
	if rpc.CodeOf(err) == rpc.Unimplemented {
		return nil
	}
	// Many plugins confirm nothing and object to nothing.
	if err == nil && verdict.Confirmed == nil && verdict.Message != "" {
		return &rpc.Error{Code: rpc.InvalidArgument, Message: verdict.Message}
	}
	return err
}

func (c controller) delete(ctx context.Context) error {
	return unlessGone(c.conn.Call(ctx, rpc.DeleteVolume, rpc.DeleteRequest{ID: c.Volume.ExternalID, Secrets: c.Secrets}, nil))
}

func (c controller) expand(ctx context.Context) error {
	var grown rpc.Expanded
	err := c.conn.Call(ctx, rpc.ControllerExpandVolume, rpc.ExpandRequest{
		VolumeID: c.Volume.ExternalID, Capacity: c.capacity(), Secrets: c.Secrets, Capability: capabilitiesOf(c.Volume)[0],
	}, &grown)
	c.answer.Capacity, c.answer.GrowsOnNodes = grown.Capacity, grown.NeedsNodes
	return err
}

func (c controller) list(ctx context.Context) error {
	var page rpc.VolumeList
	err := c.conn.Call(ctx, rpc.ListVolumes, rpc.ListRequest{MaxEntries: c.PerPage, Token: c.NextToken}, &page)
	for _, entry := range page.Entries {
		c.addVolume(entry)
	}
	c.answer.NextToken = page.NextToken
	return err
}

func (c controller) attach(ctx context.Context) error {
	v, use := c.Volume, c.Attachment.Use
	var attached rpc.Attached
	err := c.conn.Call(ctx, rpc.ControllerPublishVolume, rpc.AttachRequest{
		VolumeID: v.ExternalID, NodeID: c.Attachment.ExternalNodeID, ReadOnly: use.AttachesReadOnly() && c.can.SupportsReadOnlyAttach,
		Capability: capabilityOf(use.AccessMode, use.AttachmentMode, v.MountOptions), Secrets: c.Secrets, Context: v.Context,
	}, &attached)
	c.answer.Context = attached.PublishContext
	return err
}

func (c controller) detach(ctx context.Context) error {
	request := rpc.DetachRequest{VolumeID: c.Volume.ExternalID, NodeID: c.Attachment.ExternalNodeID, Secrets: c.Secrets}
	return unlessGone(c.conn.Call(ctx, rpc.ControllerUnpublishVolume, request, nil))
}

func (c controller) addSnapshot(s rpc.Snapshot) {
	c.answer.Snapshots = append(c.answer.Snapshots, wire.Snapshot{
		ID: s.ID, ExternalSourceVolumeID: s.VolumeID, SizeBytes: s.Size, CreateTime: s.Created.Value, IsReady: s.Ready, PluginID: c.PluginID,
	})
}

func (c controller) createSnapshot(ctx context.Context) error {
	var made rpc.SnapshotEntry
	err := c.conn.Call(ctx, rpc.CreateSnapshot, rpc.SnapshotRequest{
		VolumeID: c.Volume.ExternalID, Name: c.Snapshot.Name, Secrets: c.Secrets, Parameters: c.Snapshot.Parameters,
	}, &made)
	c.addSnapshot(made.Snapshot)
	return err
}

func (c controller) deleteSnapshot(ctx context.Context) error {
	return unlessGone(c.conn.Call(ctx, rpc.DeleteSnapshot, rpc.DeleteRequest{ID: c.Snapshot.ID, Secrets: c.Secrets}, nil))
}

func (c controller) listSnapshots(ctx context.Context) error {
	var page rpc.SnapshotList
	request := rpc.ListRequest{MaxEntries: c.PerPage, Token: c.NextToken, SnapshotID: c.Snapshot.ID, Secrets: c.Secrets}
	err := c.conn.Call(ctx, rpc.ListSnapshots, request, &page)
	for _, entry := range page.Entries {
		c.addSnapshot(entry.Snapshot)
	}
	c.answer.NextToken = page.NextToken
	return err
}
