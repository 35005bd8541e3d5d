package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
)

type volume struct {
	Size int64
	Zone string
	// Attached says of each node that has it whether that only reads.
	Attached map[string]bool
}

type snapshot struct {
	Source  string
	Size    int64
	Created time.Time
}

const usualSize = 64 << 20

func idOf(kind, name string) string { return fmt.Sprintf("%s-%.6x", kind, sha256.Sum256([]byte(name))) }

func (p *plugin) find(id string) (*volume, error) {
	if id == "" {
		return nil, errMissing
	}
	if p.Volumes[id] == nil {
		return nil, status.Errorf(codes.NotFound, "there is no volume %s", id)
	}
	return p.Volumes[id], nil
}

func (p *plugin) show(id string) *csi.Volume {
	v := &csi.Volume{VolumeId: id, CapacityBytes: p.Volumes[id].Size, VolumeContext: map[string]string{"file": id}}
	if zone := p.Volumes[id].Zone; zone != "" {
		v.AccessibleTopology = []*csi.Topology{{Segments: map[string]string{"zone": zone}}}
	}
	return v
}

// copyFile leaves holes where the original has zeros.
func (p *plugin) copyFile(from, to string) error {
	source, err := os.Open(p.path(from))
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(p.path(to))
	if err != nil {
		return err
	}
	defer target.Close()
	for at, block := int64(0), make([]byte, 1<<20); ; {
		n, err := source.Read(block)
		if err != nil {
			return target.Truncate(at)
		}
		if bytes.Count(block[:n], []byte{0}) < n {
			if _, err := target.WriteAt(block[:n], at); err != nil {
				return err
			}
		}
		at += int64(n)
	}
}

func (p *plugin) ControllerGetCapabilities(context.Context, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	answer := &csi.ControllerGetCapabilitiesResponse{}
	for name := range strings.FieldsSeq(`CREATE_DELETE_VOLUME PUBLISH_UNPUBLISH_VOLUME LIST_VOLUMES LIST_VOLUMES_PUBLISHED_NODES
		CREATE_DELETE_SNAPSHOT LIST_SNAPSHOTS CLONE_VOLUME PUBLISH_READONLY EXPAND_VOLUME`) {
		kind := &csi.ControllerServiceCapability_RPC{Type: csi.ControllerServiceCapability_RPC_Type(csi.ControllerServiceCapability_RPC_Type_value[name])}
		answer.Capabilities = append(answer.Capabilities, &csi.ControllerServiceCapability{Type: &csi.ControllerServiceCapability_Rpc{Rpc: kind}})
	}
	return answer, nil
}

func (p *plugin) CreateVolume(_ context.Context, r *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	if r.Name == "" || len(r.VolumeCapabilities) == 0 {
		return nil, errMissing
	}
	id, size := idOf("vol", r.Name), cmp.Or(r.CapacityRange.GetRequiredBytes(), usualSize)
	if old := p.Volumes[id]; old != nil && old.Size != size {
		return nil, status.Error(codes.AlreadyExists, "it exists with another size")
	}
	if p.Volumes[id] == nil {
		if err := p.makeFile(id, size, r.VolumeContentSource); err != nil {
			return nil, err
		}
		p.Volumes[id] = &volume{Size: size, Attached: map[string]bool{}}
		if places := r.AccessibilityRequirements.GetRequisite(); len(places) > 0 {
			p.Volumes[id].Zone = places[0].Segments["zone"]
		}
	}
	made := p.show(id)
	made.ContentSource = r.VolumeContentSource
	return &csi.CreateVolumeResponse{Volume: made}, nil
}

func (p *plugin) makeFile(id string, size int64, from *csi.VolumeContentSource) (err error) {
	switch source := cmp.Or(from.GetSnapshot().GetSnapshotId(), from.GetVolume().GetVolumeId()); {
	case source == "":
		err = os.WriteFile(p.path(id), nil, 0o600)
	case p.Volumes[source] == nil && p.Snapshots[source] == nil:
		err = status.Errorf(codes.NotFound, "there is no %s", source)
	default:
		err = p.copyFile(source, id)
	}
	if err != nil {
		return err
	}
	return os.Truncate(p.path(id), size)
}

func (p *plugin) DeleteVolume(_ context.Context, r *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	v, err := p.find(r.VolumeId)
	if err == errMissing {
		return nil, err
	}
	if v == nil {
		return &csi.DeleteVolumeResponse{}, nil
	}
	if len(v.Attached) > 0 {
		return nil, status.Error(codes.FailedPrecondition, "it is attached")
	}
	delete(p.Volumes, r.VolumeId)
	return &csi.DeleteVolumeResponse{}, os.Remove(p.path(r.VolumeId))
}

func (p *plugin) ControllerPublishVolume(_ context.Context, r *csi.ControllerPublishVolumeRequest) (*csi.ControllerPublishVolumeResponse, error) {
	if r.NodeId == "" || r.VolumeCapability == nil {
		return nil, errMissing
	}
	v, err := p.find(r.VolumeId)
	if err != nil {
		return nil, err
	}
	reads, here := v.Attached[r.NodeId]
	switch spans := strings.HasPrefix(r.VolumeCapability.AccessMode.GetMode().String(), "MULTI"); {
	case !p.has("node-" + r.NodeId):
		return nil, status.Error(codes.NotFound, "there is no such node")
	case here && reads != r.Readonly:
		return nil, status.Error(codes.AlreadyExists, "it is attached in another way")
	case !here && !spans && len(v.Attached) > 0:
		p.note("TWICE")
		return nil, status.Error(codes.FailedPrecondition, "it is attached to another node")
	}
	v.Attached[r.NodeId] = r.Readonly
	return &csi.ControllerPublishVolumeResponse{PublishContext: map[string]string{"node": r.NodeId}}, nil
}

func (p *plugin) ControllerUnpublishVolume(_ context.Context, r *csi.ControllerUnpublishVolumeRequest) (*csi.ControllerUnpublishVolumeResponse, error) {
	v, err := p.find(r.VolumeId)
	if err == errMissing {
		return nil, err
	}
	if v != nil {
		delete(v.Attached, r.NodeId)
	}
	return &csi.ControllerUnpublishVolumeResponse{}, nil
}

func (p *plugin) ValidateVolumeCapabilities(_ context.Context, r *csi.ValidateVolumeCapabilitiesRequest) (*csi.ValidateVolumeCapabilitiesResponse, error) {
	if len(r.VolumeCapabilities) == 0 {
		return nil, errMissing
	}
	_, err := p.find(r.VolumeId)
	confirmed := &csi.ValidateVolumeCapabilitiesResponse_Confirmed{VolumeCapabilities: r.VolumeCapabilities}
	return &csi.ValidateVolumeCapabilitiesResponse{Confirmed: confirmed}, err
}

// page cuts a list. A token is the position of the next entry.
func page[T any](all []T, size int32, token string) (part []T, next string, err error) {
	from, err := strconv.Atoi(cmp.Or(token, "0"))
	if err != nil || from < 0 || from > len(all) {
		return nil, "", status.Error(codes.Aborted, "the token is not valid")
	}
	if to := from + int(size); size > 0 && to < len(all) {
		return all[from:to], strconv.Itoa(to), nil
	}
	return all[from:], "", nil
}

func (p *plugin) ListVolumes(_ context.Context, r *csi.ListVolumesRequest) (*csi.ListVolumesResponse, error) {
	var all []*csi.ListVolumesResponse_Entry
	for _, id := range slices.Sorted(maps.Keys(p.Volumes)) {
		nodes := &csi.ListVolumesResponse_VolumeStatus{PublishedNodeIds: slices.Sorted(maps.Keys(p.Volumes[id].Attached))}
		all = append(all, &csi.ListVolumesResponse_Entry{Volume: p.show(id), Status: nodes})
	}
	entries, next, err := page(all, r.MaxEntries, r.StartingToken)
	return &csi.ListVolumesResponse{Entries: entries, NextToken: next}, err
}

func (p *plugin) ControllerExpandVolume(_ context.Context, r *csi.ControllerExpandVolumeRequest) (*csi.ControllerExpandVolumeResponse, error) {
	if r.CapacityRange == nil {
		return nil, errMissing
	}
	v, err := p.find(r.VolumeId)
	if err != nil {
		return nil, err
	}
	v.Size = max(v.Size, r.CapacityRange.RequiredBytes)
	return &csi.ControllerExpandVolumeResponse{CapacityBytes: v.Size, NodeExpansionRequired: true}, os.Truncate(p.path(r.VolumeId), v.Size)
}

func (s *snapshot) show(id string) *csi.Snapshot {
	return &csi.Snapshot{SnapshotId: id, SourceVolumeId: s.Source, SizeBytes: s.Size, CreationTime: timestamppb.New(s.Created), ReadyToUse: true}
}

func (p *plugin) CreateSnapshot(_ context.Context, r *csi.CreateSnapshotRequest) (*csi.CreateSnapshotResponse, error) {
	if r.Name == "" {
		return nil, errMissing
	}
	v, err := p.find(r.SourceVolumeId)
	if err != nil {
		return nil, err
	}
	id := idOf("snap", r.Name)
	if p.Snapshots[id] == nil {
		p.Snapshots[id], err = &snapshot{r.SourceVolumeId, v.Size, time.Now()}, p.copyFile(r.SourceVolumeId, id)
	}
	if p.Snapshots[id].Source != r.SourceVolumeId {
		return nil, status.Error(codes.AlreadyExists, "it is of another volume")
	}
	return &csi.CreateSnapshotResponse{Snapshot: p.Snapshots[id].show(id)}, err
}

func (p *plugin) DeleteSnapshot(_ context.Context, r *csi.DeleteSnapshotRequest) (*csi.DeleteSnapshotResponse, error) {
	if r.SnapshotId == "" {
		return nil, errMissing
	}
	if p.Snapshots[r.SnapshotId] == nil {
		return &csi.DeleteSnapshotResponse{}, nil
	}
	delete(p.Snapshots, r.SnapshotId)
	return &csi.DeleteSnapshotResponse{}, os.Remove(p.path(r.SnapshotId))
}

func (p *plugin) ListSnapshots(_ context.Context, r *csi.ListSnapshotsRequest) (*csi.ListSnapshotsResponse, error) {
	var all []*csi.ListSnapshotsResponse_Entry
	for _, id := range slices.Sorted(maps.Keys(p.Snapshots)) {
		if s := p.Snapshots[id]; cmp.Or(r.SnapshotId, id) == id && cmp.Or(r.SourceVolumeId, s.Source) == s.Source {
			all = append(all, &csi.ListSnapshotsResponse_Entry{Snapshot: s.show(id)})
		}
	}
	entries, next, err := page(all, r.MaxEntries, r.StartingToken)
	return &csi.ListSnapshotsResponse{Entries: entries, NextToken: next}, err
}
