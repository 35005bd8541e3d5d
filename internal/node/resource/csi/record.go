//go:build linux

package csi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"caravan/internal/base/disk"
	"caravan/internal/model"
)

// record says how far one claim of an allocation may have come. It holds no secret.
type record struct {
	AllocID, Namespace string
	model.CSIClaim
	// ExternalID is empty until the servers have granted the claim. No plugin is asked before.
	ExternalID string
	// Boot is set once the volume is published, and IsMount if that has made a mount.
	Boot    string
	IsMount bool
}

func (r *record) name() string {
	return fileName(r.VolumeID, r.AccessMode, r.AttachmentMode, r.Writes)
}

func (r *record) lockName() string { return "volume " + fileName(r.Namespace, r.VolumeID) }

// staging and target are below the plugin's folder of mounts.
func (r *record) staging() string { return filepath.Join("staging", fileName(r.Namespace, r.VolumeID)) }
func (r *record) target() string  { return filepath.Join("per-alloc", r.AllocID, r.name()) }

func (m *Manager) onHost(r *record, place string) string {
	return filepath.Join(m.mountsOf(r.PluginID), place)
}

func (m *Manager) fileOf(r *record) string { return m.path(claimsDir, r.AllocID, r.name()+".json") }

func (m *Manager) save(r *record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(m.path(claimsDir, r.AllocID), 0o700); err != nil {
		return err
	}
	return errors.Join(disk.WriteFile(m.fileOf(r), data), disk.SyncFolder(m.path(claimsDir)))
}

// load fills a record in from its file, if it has one.
func load(path string, into *record) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("the record %s cannot be read; unmount its volume, and then remove it: %w", path, err)
	}
	return nil
}

func (m *Manager) recordsOf(allocID string) (records []*record, err error) {
	for _, name := range namesIn(m.path(claimsDir, allocID)) {
		r := &record{}
		if filepath.Ext(name) == ".json" {
			err = errors.Join(err, load(m.path(claimsDir, allocID, name), r))
		}
		if r.AllocID != "" {
			records = append(records, r)
		}
	}
	return records, err
}

// recordsOn returns every allocation's records of one volume.
func (m *Manager) recordsOn(namespace, volumeID string) (found []*record, err error) {
	for _, allocID := range namesIn(m.path(claimsDir)) {
		records, unreadable := m.recordsOf(allocID)
		found, err = append(found, records...), errors.Join(err, unreadable)
	}
	return slices.DeleteFunc(found, func(r *record) bool { return r.Namespace != namespace || r.VolumeID != volumeID }), err
}

func namesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // it is missing until first needed
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Holders implements resource.Kind.
func (m *Manager) Holders() []string {
	return slices.Compact(slices.Sorted(slices.Values(append(namesIn(m.path(claimsDir)), namesIn(m.path(socketsDir))...))))
}
