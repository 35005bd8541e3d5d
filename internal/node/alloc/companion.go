//go:build linux

package alloc

import (
	"context"

	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
)

// accompany has the resources that work beside a task do so until a run of it ends.
func (t *task) accompany(handle driver.Handle) {
	for _, kind := range t.r.resources {
		companion, is := kind.(resource.Companion)
		if !is || !companion.Accompanies(t.spec) {
			continue
		}
		ctx, cancel := context.WithCancel(t.r.node.Context)
		go func() {
			defer cancel()
			select {
			case <-handle.Done():
			case <-ctx.Done():
			}
		}()
		go t.runBeside(ctx, companion, t.r.baseInput(t), handle)
	}
}

func (t *task) runBeside(ctx context.Context, companion resource.Companion, in launch.Input, handle driver.Handle) {
	err := companion.Accompany(ctx, in, func(message string) { t.tell(model.EventDriver, message, nil) })
	t.r.change(func() {
		if err != nil && t.handle == handle {
			t.restartFor(err.Error(), thenPolicy)
		}
	})
}
