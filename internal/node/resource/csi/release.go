//go:build linux

package csi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/resource/csi/rpc"
)

// pluginPatience is how long a plugin may be away, or fail, before the node unmounts its volumes without it.
const pluginPatience = 45 * time.Second

// Release unmounts an allocation's volumes. The servers detach them once they hear that it has finished.
func (m *Manager) Release(ctx context.Context, allocID string) error {
	m.mu.Lock()
	underWay := m.efforts[allocID] != nil
	m.mu.Unlock()
	if _, err := os.Stat(m.path(claimsDir, allocID)); err != nil && !underWay {
		return m.removeSockets(allocID)
	}
	if err := m.pursue(ctx, allocID, true, func(say func(string)) error { return m.releaseAll(allocID, say) }); err != nil {
		return err
	}
	m.layout.Lock()
	m.unshareIfUnused()
	m.layout.Unlock()
	return m.removeSockets(allocID)
}

func (m *Manager) releaseAll(allocID string, say func(string)) error {
	m.mu.Lock()
	since, tried := m.failingSince[allocID]
	if !tried {
		since = time.Now()
		m.failingSince[allocID] = since
	}
	m.mu.Unlock()
	records, err := m.recordsOf(allocID)
	for _, r := range records {
		say(fmt.Sprintf("the plugin %q to unmount volume %q", r.PluginID, r.VolumeID))
		if failure := m.release(r, since); failure != nil {
			err = errors.Join(err, fmt.Errorf("CSI volume %q: %w", r.VolumeID, failure))
		}
	}
	if err != nil {
		return err
	}
	m.mu.Lock()
	delete(m.failingSince, allocID)
	m.mu.Unlock()
	return os.RemoveAll(m.path(claimsDir, allocID))
}

func (m *Manager) release(r *record, since time.Time) error {
	unlock, err := m.lock(m.ctx, r.lockName())
	if err != nil {
		return err
	}
	defer unlock()
	if r.ExternalID == "" {
		return os.Remove(m.fileOf(r))
	}
	others, err := m.recordsOn(r.Namespace, r.VolumeID)
	if err != nil {
		return err
	}
	last := !slices.ContainsFunc(others, func(other *record) bool { return other.ExternalID != "" && m.fileOf(other) != m.fileOf(r) })
	if err := m.unpublish(r, last); err != nil {
		if time.Since(since) < pluginPatience || m.ctx.Err() != nil {
			return fmt.Errorf("%w; the node unmounts it by itself %s after the first try", err, pluginPatience)
		}
		m.Logger.Warn("unmounting a CSI volume without its plugin", "volume", r.VolumeID, "alloc_id", r.AllocID, "error", err)
	}
	if err := m.clear(m.onHost(r, r.target())); err != nil {
		return err
	}
	_ = os.Remove(filepath.Dir(m.onHost(r, r.target()))) // unless the allocation has another volume there
	if last {
		if err := m.clear(m.onHost(r, r.staging())); err != nil {
			return err
		}
	}
	return os.Remove(m.fileOf(r))
}

func (m *Manager) unpublish(r *record, last bool) error {
	ctx, cancel := context.WithTimeout(m.ctx, pluginPatience)
	defer cancel()
	p, err := m.await(ctx, r.PluginID, model.CSINode)
	if err != nil {
		return err
	}
	err = p.conn.Call(ctx, rpc.NodeUnpublishVolume, rpc.UnmountRequest{VolumeID: r.ExternalID, Path: filepath.Join(p.base, r.target())}, nil)
	if unlessGone(err) != nil || !last || stagingFor(p, r) == "" {
		return explain(unlessGone(err), p.ID, "unpublish it", nil)
	}
	err = p.conn.Call(ctx, rpc.NodeUnstageVolume, rpc.UnmountRequest{VolumeID: r.ExternalID, Path: stagingFor(p, r)}, nil)
	return explain(unlessGone(err), p.ID, "unstage it", nil)
}

// clear unmounts what is left at a path. It removes no folder that holds anything, since that may be a volume's data.
func (m *Manager) clear(path string) error {
	mounts, err := m.Machine.Mounts(path)
	for _, point := range mounts {
		err = errors.Join(err, m.Machine.Unmount(point))
	}
	if err == nil {
		_ = os.Remove(path)
	}
	return err
}
