//go:build linux

package csi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/node/resource/csi/rpc"
)

// describe asks a plugin what it is, and what it can do in the roles that it has.
func describe(ctx context.Context, conn rpc.Conn, kind string, info *model.CSIInfo) (err error) {
	var named rpc.PluginInfo
	var offered rpc.Capabilities
	if err := conn.Call(ctx, rpc.GetPluginInfo, rpc.Empty{}, &named); err != nil {
		return err
	}
	if err := conn.Call(ctx, rpc.GetPluginCapabilities, rpc.Empty{}, &offered); err != nil {
		return err
	}
	info.Provider, info.ProviderVersion = named.Name, named.Version
	info.RequiresControllerPlugin, info.RequiresTopologies = offered.Has(rpc.OffersController), offered.Has(rpc.OffersTopology)
	info.ControllerInfo = &model.CSIControllerInfo{}
	if kind != model.CSINode && info.RequiresControllerPlugin {
		info.ControllerInfo, err = describeController(ctx, conn)
	}
	if kind != model.CSIController && err == nil {
		info.NodeInfo, err = describeNode(ctx, conn)
	}
	return err
}

func describeController(ctx context.Context, conn rpc.Conn) (*model.CSIControllerInfo, error) {
	var offered rpc.Capabilities
	if err := conn.Call(ctx, rpc.ControllerGetCapabilities, rpc.Empty{}, &offered); err != nil {
		return nil, err
	}
	has := offered.Has
	return &model.CSIControllerInfo{
		SupportsCreateDelete: has(rpc.CanCreate), SupportsAttachDetach: has(rpc.CanAttach),
		SupportsListVolumes: has(rpc.CanList), SupportsGetCapacity: has(rpc.CanTellCapacity),
		SupportsCreateDeleteSnapshot: has(rpc.CanSnapshot), SupportsListSnapshots: has(rpc.CanListSnapshots),
		SupportsClone: has(rpc.CanClone), SupportsReadOnlyAttach: has(rpc.CanAttachReadOnly), SupportsExpand: has(rpc.CanExpand),
		SupportsListVolumesAttachedNodes: has(rpc.CanListNodes), SupportsCondition: has(rpc.CanTellCondition),
		SupportsGet: has(rpc.CanGet),
	}, nil
}

func describeNode(ctx context.Context, conn rpc.Conn) (*model.CSINodeInfo, error) {
	var offered rpc.Capabilities
	var node rpc.NodeInfo
	if err := conn.Call(ctx, rpc.NodeGetCapabilities, rpc.Empty{}, &offered); err != nil {
		return nil, err
	}
	if err := conn.Call(ctx, rpc.NodeGetInfo, rpc.Empty{}, &node); err != nil {
		return nil, err
	}
	if node.ID == "" {
		return nil, errors.New("NodeGetInfo gives no ID for the node")
	}
	info := &model.CSINodeInfo{
		ID: node.ID, MaxVolumes: max(0, node.MaxVolumes),
		RequiresNodeStageVolume: offered.Has(rpc.NodeStages), SupportsStats: offered.Has(rpc.NodeHasStats),
		SupportsExpand: offered.Has(rpc.NodeExpands), SupportsCondition: offered.Has(rpc.NodeTellsCondition),
	}
	if len(node.Topology.Segments) > 0 {
		info.AccessibleTopology = &model.CSITopology{Segments: node.Topology.Segments}
	}
	return info, nil
}

// capabilityOf says the three modes of one node's writers as one, which every plugin knows. The servers count the writers.
func capabilityOf(access, attachment string, options *model.CSIMountOptions) rpc.VolumeCapability {
	mode := map[string]int64{
		model.AccessReaderOnly: rpc.SingleNodeReader, model.AccessMultiNodeReader: rpc.MultiNodeReader,
		model.AccessMultiNodeSingleWriter: rpc.MultiNodeSingleWriter, model.AccessMultiNodeMultiWriter: rpc.MultiNodeMultiWriter,
	}[access]
	c := rpc.VolumeCapability{AccessMode: rpc.Number{Value: cmp.Or(mode, rpc.SingleNodeWriter)}}
	if attachment == model.AttachBlockDevice {
		c.Block = &rpc.Empty{}
	} else {
		c.Mount = &rpc.MountVolume{FSType: model.Val(options).FSType, Flags: model.Val(options).MountFlags}
	}
	return c
}

func capabilitiesOf(v *model.CSIVolume) (all []rpc.VolumeCapability) {
	for _, c := range v.RequestedCapabilities {
		all = append(all, capabilityOf(c.AccessMode, c.AttachmentMode, v.MountOptions))
	}
	return all
}

// unlessGone passes over the answer that there is no such volume, for a call that only undoes.
func unlessGone(err error) error {
	if rpc.CodeOf(err) == rpc.NotFound {
		return nil
	}
	return err
}

// explain words a plugin's error without the secrets. Its status is 4xx only if the plugin has surely done nothing.
func explain(err error, pluginID, doing string, secrets map[string]string) error {
	if err == nil {
		return nil
	}
	code := http.StatusBadGateway
	switch rpc.CodeOf(err) {
	case rpc.InvalidArgument, rpc.AlreadyExists, rpc.OutOfRange, rpc.FailedPrecondition, rpc.Unimplemented,
		rpc.ResourceExhausted, rpc.PermissionDenied, rpc.Unauthenticated, rpc.NotFound:
		code = http.StatusBadRequest
	}
	message := err.Error()
	for _, secret := range secrets {
		if len(secret) >= 4 {
			message = strings.ReplaceAll(message, secret, "[REDACTED]")
		}
	}
	return fault.New(code, "plugin %q failed to %s: %.1000s", pluginID, doing, message)
}
