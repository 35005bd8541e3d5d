//go:build linux

package host

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/resource/allocdir"
)

const sweepAgainIn = 30 * time.Second

// Run does the host's own upkeep until ctx ends. It is called once every stored
// allocation is known, and live tells whether one may still run tasks.
func (h *Host) Run(ctx context.Context, live func(allocID string) bool) {
	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	if err := h.resources.Sweep(ctx, live); err != nil {
		h.options.Logger.Warn("an allocation that is gone has left something; still trying to release it", "error", err)
		upkeep.Go(func() { h.sweepUntilClean(ctx, live) })
	}
	h.closeFolders()
	for _, service := range h.machine.Services() {
		upkeep.Go(func() { service.Run(ctx, live) })
	}
	h.networks.Run(ctx, live)
}

func (h *Host) sweepUntilClean(ctx context.Context, live func(allocID string) bool) {
	for clean := false; !clean; clean = h.resources.Sweep(ctx, live) == nil {
		select {
		case <-time.After(sweepAgainIn):
		case <-ctx.Done():
			return
		}
	}
}

// closeFolders shuts other users out of the allocations' folders that format 1 made.
func (h *Host) closeFolders() {
	c := h.options.Config
	root := cmp.Or(c.Client.AllocDir, filepath.Join(c.DataDir, "alloc"))
	folders, _ := os.ReadDir(root)
	for _, folder := range folders {
		if !model.IsID(folder.Name()) {
			continue
		}
		if err := allocdir.Dir(filepath.Join(root, folder.Name())).Close(); err != nil && !errors.Is(err, os.ErrNotExist) {
			h.options.Logger.Warn("an allocation's folder is still open to other users", "error", err)
		}
	}
}
