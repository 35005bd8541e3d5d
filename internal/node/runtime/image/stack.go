//go:build linux

package image

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
)

// stackedIDs names each layer by its own hash and those below it, since they decide what it unpacks to.
// The prefix keeps a lowest layer, whose hash anyone can choose, from having the name of a higher one.
func stackedIDs(hashes []string) []string {
	ids := slices.Clone(hashes)
	for i := 1; i < len(ids); i++ {
		ids[i] = fmt.Sprintf("on-%x", sha256.Sum256([]byte(ids[i-1]+" "+hashes[i])))
	}
	return ids
}

// supplier is where the layers of one image come from.
type supplier struct {
	// name is the registry's host, or stands for a file.
	name string
	// fetch returns a layer as Store.spool does.
	fetch func(ctx context.Context, i int) (*os.File, error)
	// audience returns the namespace that the image is for, or everyone if it has needed no login so far.
	audience func() string
}

// everyone stands for all namespaces.
const everyone = ""

// ensureLayers fetches an image's layers side by side, and applies them in order. A layer that is
// stored is fetched all the same if its audience has never had it, since to know its hash proves nothing.
func (s *Store) ensureLayers(ctx context.Context, img *Image, from supplier) error {
	group, ctx := errgroup.WithContext(ctx)
	below := make(chan struct{})
	close(below)
	for i := range img.Layers {
		ready, done := below, make(chan struct{})
		below = done
		awaitBelow := func() error {
			select {
			case <-ready:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		group.Go(func() error {
			err := s.ensureLayer(ctx, img, i, from, awaitBelow)
			if err == nil {
				close(done)
			}
			return err
		})
	}
	return group.Wait()
}

func (s *Store) ensureLayer(ctx context.Context, img *Image, i int, from supplier, awaitBelow func() error) error {
	id := img.Layers[i]
	// For each supplier, so that one that stalls holds up no other.
	unlock, err := s.lock(ctx, id+" "+from.name)
	if err != nil {
		return err
	}
	defer unlock()
	if s.serves(id, from.audience()) {
		return awaitBelow()
	}
	content, err := s.fetchInTurn(ctx, i, from)
	if err != nil {
		return err
	}
	defer content.Close()
	layer, err := readChange(content)
	if err != nil {
		return fmt.Errorf("unpack layer %d: %w", i+1, err)
	}
	if err := awaitBelow(); err != nil {
		return err
	}
	if err := s.unpack(ctx, img, i, layer); err != nil {
		return err
	}
	audience := from.audience()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteShown(id, audience)
	return nil
}

func (s *Store) fetchInTurn(ctx context.Context, i int, from supplier) (*os.File, error) {
	found, _ := s.slots.LoadOrStore(from.name, make(chan struct{}, layersAtOnce))
	slots := found.(chan struct{})
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
		return from.fetch(ctx, i)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// noteShown records that a namespace, or everyone, could fetch a layer. s.mu is held.
func (s *Store) noteShown(id, audience string) {
	if !slices.Contains(s.shown[id], audience) {
		s.shown[id] = append(s.shown[id], audience)
	}
}

// serves reports whether a layer is stored, and the audience may have it without fetching it.
func (s *Store) serves(id, audience string) bool {
	s.mu.Lock()
	allowed := slices.Contains(s.shown[id], everyone) || slices.Contains(s.shown[id], audience)
	s.mu.Unlock()
	return allowed && s.hasLayer(id)
}
