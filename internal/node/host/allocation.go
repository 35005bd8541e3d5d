//go:build linux

package host

import (
	"context"
	"errors"
	"os"

	"caravan/internal/model"
	"caravan/internal/node/launch"
)

// MeshAddress returns the host and port at which the mesh reaches a service of the group, if it does.
func (h *Host) MeshAddress(launch.Input, *model.Service) string { return "" }

// Problems lists what holds an allocation back, for "why". It must be quick.
func (h *Host) Problems(string) []model.Problem { return nil }

// Release removes all that an allocation holds here, once its last task has
// ended. It may be called twice, and for an allocation that never started.
func (h *Host) Release(ctx context.Context, allocID string) error {
	return errors.Join(h.networks.Release(ctx, allocID), os.RemoveAll(h.filesDir(allocID, "")))
}
