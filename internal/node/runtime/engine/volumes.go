//go:build linux

package engine

import (
	"context"
	"fmt"
	"maps"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
)

// namespaceLabel marks the volumes that tasks made. One without it is the operator's, or older, and open to all.
const namespaceLabel = "caravan.namespace"

// OwnVolume points a mount of a named volume at its namespace's, which it makes if need be.
// The first namespace to use a name gets the plain one, and any other NAME.NAMESPACE.
func (e *Engine) OwnVolume(ctx context.Context, m *mount.Mount, namespace string) error {
	plugin := m.VolumeOptions.DriverConfig
	if m.Source == "" || plugin.Name != "" && plugin.Name != "local" {
		return nil // a plugin's names mean something outside this node
	}
	defer e.images.lock("volume " + m.Source)()
	plain, suffixed := m.Source, m.Source+"."+namespace
	owners := map[string]string{}
	for _, name := range []string{plain, suffixed} {
		found, err := e.api.VolumeInspect(ctx, name, client.VolumeInspectOptions{})
		if err == nil {
			owners[name] = found.Volume.Labels[namespaceLabel]
		} else if !errdefs.IsNotFound(err) {
			return err
		}
	}
	owner, taken := owners[plain]
	if owners[suffixed] == namespace || taken && owner != "" && owner != namespace {
		m.Source = suffixed
	}
	if owner, exists := owners[m.Source]; exists {
		if m.Source == suffixed && owner != namespace {
			return fmt.Errorf("the volumes %s and %s both belong to others; choose another name", plain, suffixed)
		}
		return nil
	}
	labels := map[string]string{}
	maps.Copy(labels, m.VolumeOptions.Labels)
	labels[namespaceLabel] = namespace
	_, err := e.api.VolumeCreate(ctx, client.VolumeCreateOptions{
		Name: m.Source, Driver: plugin.Name, DriverOpts: plugin.Options, Labels: labels,
	})
	return err
}
