//go:build linux

package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	imagetypes "github.com/moby/moby/api/types/image"

	"caravan/internal/node/runtime/image"
)

// Pushed returns the image that was pushed to the cluster under a request's name, or nil if there is none.
// The engine knows it by its ID alone, since its names are shared by all namespaces.
func (e *Engine) Pushed(ctx context.Context, store *image.Store, r image.Request) (*imagetypes.InspectResponse, error) {
	key := r.Namespace + " " + r.Ref.String()
	defer e.images.lock(key)()
	e.images.mu.Lock()
	id := e.images.Pushed[key]
	e.images.mu.Unlock()
	old, lacksOld := e.api.ImageInspect(ctx, id)
	_, lacksNamed := e.api.ImageInspect(ctx, r.Ref.String())
	found, err := store.AskServers(ctx, r, lacksOld == nil || lacksNamed == nil)
	switch {
	case lacksOld == nil && (err != nil || found != nil && found.Config == id):
		e.images.hold(r.Holder, id)
		return &old.InspectResponse, nil
	case err != nil && lacksNamed != nil:
		return nil, err
	case found == nil && id == "":
		return nil, nil
	case found == nil:
		return nil, e.images.change(func() { delete(e.images.Pushed, key) })
	}
	r.Tell("Downloading image from the servers")
	e.images.hold(r.Holder, found.Config)
	archive, writer := io.Pipe()
	defer archive.Close()
	go func() { writer.CloseWithError(store.Save(ctx, r, found, writer)) }()
	_, lackedBefore := e.api.ImageInspect(ctx, found.Config)
	progress, err := e.api.ImageLoad(ctx, archive)
	if err == nil {
		err = readProgress(progress, func(string) {})
	}
	loaded, lacks := e.api.ImageInspect(ctx, found.Config)
	if err != nil || lacks != nil {
		return nil, fmt.Errorf("load %s into the engine: %w", r.Ref, errors.Join(err, lacks))
	}
	return &loaded.InspectResponse, e.images.change(func() {
		if e.images.Pushed == nil {
			e.images.Pushed = map[string]string{}
		}
		e.images.Pushed[key] = loaded.ID
		if lackedBefore != nil { // else it is not Caravan's to collect
			e.images.ByID[loaded.ID] = &pulled{Namespaces: []string{r.Namespace}, Used: time.Now()}
		}
	})
}
