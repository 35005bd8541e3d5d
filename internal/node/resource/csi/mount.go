//go:build linux

package csi

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	wire "caravan/internal/model/csi"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
	"caravan/internal/node/resource/csi/rpc"
)

// Acquire has each of an allocation's volumes attached and mounted. Whatever fails, the allocation waits and says why.
func (m *Manager) Acquire(ctx context.Context, in launch.Input, _ *resource.Holding) error {
	var missing []*record
	for _, claim := range in.Alloc.CSIClaims() {
		r := &record{AllocID: in.Alloc.ID, Namespace: in.Alloc.Namespace, CSIClaim: claim}
		if err := load(m.fileOf(r), r); err != nil {
			return err
		}
		if !m.isPublished(r) {
			missing = append(missing, r)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	err := m.pursue(ctx, in.Alloc.ID, false, func(say func(string)) error {
		for _, r := range missing {
			if err := m.publish(r, say); err != nil {
				return fmt.Errorf("volume %q: %w", r.VolumeID, err)
			}
		}
		return nil
	})
	if err != nil {
		return resource.NotYet(err)
	}
	return nil
}

// isPublished looks at the mount itself, so that no task starts on the empty folder beneath one that has gone.
func (m *Manager) isPublished(r *record) bool {
	if r.Boot != m.Boot {
		return false
	}
	target := m.onHost(r, r.target())
	mounts, err := m.Machine.Mounts(target)
	_, unusable := os.Stat(target)
	return err == nil && unusable == nil && (!r.IsMount || len(mounts) > 0)
}

func (m *Manager) publish(r *record, say func(string)) error {
	// The servers go by this record when they ask who still has the volume, so it comes before the claim.
	r.Boot = ""
	if err := m.save(r); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(m.ctx, 2*wire.CallTimeout)
	defer cancel()
	say(fmt.Sprintf("the plugin %q to be healthy", r.PluginID))
	p, err := m.await(ctx, r.PluginID, model.CSINode)
	if err != nil {
		return err
	}
	say(fmt.Sprintf("volume %q to be attached", r.VolumeID))
	var grant wire.Grant
	_, err = m.Servers.Do(ctx, http.MethodPut, wire.ClaimPath, wire.Claim{AllocID: r.AllocID, CSIClaim: r.CSIClaim, Boot: m.Boot}, &grant)
	if err != nil {
		return err
	}
	unlock, err := m.lock(ctx, r.lockName())
	if err != nil {
		return err
	}
	defer unlock()
	r.ExternalID = grant.Volume.ExternalID
	if err := m.save(r); err != nil {
		return err
	}
	say(fmt.Sprintf("the plugin %q to mount volume %q", r.PluginID, r.VolumeID))
	if err := m.mount(ctx, p, r, grant); err != nil {
		return err
	}
	target := m.onHost(r, r.target())
	if _, err := os.Stat(target); err != nil {
		return fmt.Errorf("plugin %q has published it, and the node sees nothing there; a node plugin must run privileged: %w", p.ID, err)
	}
	mounts, err := m.Machine.Mounts(target)
	if err != nil {
		return err
	}
	r.Boot, r.IsMount = m.Boot, len(mounts) > 0
	return m.save(r)
}

// stagingFor returns the path at which a plugin stages a volume, as it sees that. It is empty if it does not.
func stagingFor(p plugin, r *record) string {
	if !p.info.NodeInfo.RequiresNodeStageVolume {
		return ""
	}
	return filepath.Join(p.base, r.staging())
}

func (m *Manager) mount(ctx context.Context, p plugin, r *record, grant wire.Grant) error {
	ctx, cancel := context.WithTimeout(ctx, wire.CallTimeout)
	defer cancel()
	volume := grant.Volume
	capability := capabilityOf(r.AccessMode, r.AttachmentMode, volume.MountOptions)
	if err := os.MkdirAll(filepath.Dir(m.onHost(r, r.target())), 0o755); err != nil {
		return err
	}
	if staging := stagingFor(p, r); staging != "" {
		// One that exists may be a mount whose server has gone, which is the plugin's to mend.
		if err := os.MkdirAll(m.onHost(r, r.staging()), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		err := p.conn.Call(ctx, rpc.NodeStageVolume, rpc.StageRequest{
			VolumeID: r.ExternalID, PublishContext: grant.PublishContext, Staging: staging, Capability: capability,
			Secrets: grant.Secrets, Context: volume.Context,
		}, nil)
		if err != nil {
			return explain(err, p.ID, "stage it", grant.Secrets)
		}
	}
	err := p.conn.Call(ctx, rpc.NodePublishVolume, rpc.PublishRequest{
		VolumeID: r.ExternalID, PublishContext: grant.PublishContext, Staging: stagingFor(p, r), Target: filepath.Join(p.base, r.target()),
		Capability: capability, ReadOnly: !r.Writes, Secrets: grant.Secrets, Context: volume.Context,
	}, nil)
	if err != nil {
		return explain(err, p.ID, "publish it", grant.Secrets)
	}
	if !grant.GrowsOnNodes || !r.Writes {
		return nil
	}
	// A volume that cannot grow is still of use. The servers ask again, and say why it fails.
	if err := grow(ctx, p, r, volume, grant.Secrets); err != nil {
		m.Logger.Warn("a CSI volume has yet to grow to its new size", "volume", r.VolumeID, "error", err)
	}
	return nil
}

func grow(ctx context.Context, p plugin, r *record, volume *model.CSIVolume, secrets map[string]string) error {
	if !p.info.NodeInfo.SupportsExpand {
		return nil
	}
	err := p.conn.Call(ctx, rpc.NodeExpandVolume, rpc.GrowRequest{
		VolumeID: r.ExternalID, Path: filepath.Join(p.base, r.target()), Staging: stagingFor(p, r), Secrets: secrets,
		Capacity: rpc.CapacityRange{Required: volume.Capacity}, Capability: capabilityOf(r.AccessMode, r.AttachmentMode, volume.MountOptions),
	}, nil)
	return explain(err, p.ID, "expand it on the node", secrets)
}

// growMounted finishes the expansion of a volume that is in use here.
func (m *Manager) growMounted(ctx context.Context, call *wire.Call) error {
	ctx, cancel := context.WithTimeout(ctx, wire.CallTimeout)
	defer cancel()
	p, err := m.await(ctx, call.PluginID, model.CSINode)
	if err != nil {
		return err
	}
	unlock, err := m.lock(ctx, (&record{Namespace: call.Volume.Namespace, CSIClaim: model.CSIClaim{VolumeID: call.Volume.ID}}).lockName())
	if err != nil {
		return err
	}
	defer unlock()
	records, err := m.recordsOn(call.Volume.Namespace, call.Volume.ID)
	if i := slices.IndexFunc(records, func(r *record) bool { return r.Writes && m.isPublished(r) }); i >= 0 {
		return grow(ctx, p, records[i], call.Volume, call.Secrets)
	}
	return errors.Join(err, fault.New(http.StatusTooEarly, "it is not mounted yet"))
}

// Attach gives a plugin's task its folders, and any task the CSI volumes that it mounts.
func (m *Manager) Attach(_ context.Context, in launch.Input, l *launch.Launch) error {
	if in.Task.CSIPluginConfig != nil {
		if err := m.attachPlugin(in, l); err != nil {
			return err
		}
	}
	if len(in.Alloc.CSIClaims()) == 0 {
		return nil
	}
	scope := in.Scope()
	for _, mount := range in.Task.VolumeMounts {
		request := in.Group().Volumes[scope.Expand(mount.Volume)]
		if model.Val(request).Type != model.VolumeTypeCSI {
			continue
		}
		id, use := request.SourceFor(in.Alloc.Index()), model.UseOf(request)
		r := &record{AllocID: in.Alloc.ID, CSIClaim: model.CSIClaim{VolumeID: id, CSIUse: use}}
		if err := load(m.fileOf(r), r); err != nil || !m.isPublished(r) {
			return errors.Join(fmt.Errorf("CSI volume %q is no longer mounted on the node", id), err)
		}
		source, target := m.onHost(r, r.target()), filepath.Join("/", scope.Expand(mount.Destination))
		readOnly := !use.Writes || mount.ReadOnly
		switch {
		case use.AttachmentMode != model.AttachBlockDevice:
			l.Mounts = append(l.Mounts, launch.Mount{Source: source, Target: target, ReadOnly: readOnly, Propagation: mount.PropagationMode})
		case readOnly:
			l.Devices.Nodes = append(l.Devices.Nodes, launch.DeviceNode{HostPath: source, Path: target, Access: "r"})
		default:
			l.Devices.Nodes = append(l.Devices.Nodes, launch.DeviceNode{HostPath: source, Path: target, Access: "rw"})
		}
	}
	return nil
}
