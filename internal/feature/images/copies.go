package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"caravan/internal/base/fault"
	"caravan/internal/model/pushed"
	"caravan/internal/server"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
)

// keeper is one server's share in keeping the images.
type keeper struct {
	server   *server.Server
	shelf    shelf
	changed  chan struct{}
	fetching singleflight.Group
	tidying  sync.Mutex
}

const (
	tidyEvery = time.Minute
	// copyWithin bounds the copy of one blob, so that a server that has frozen holds up nothing for good.
	copyWithin = 30 * time.Minute
)

func (k *keeper) open(s *server.Server) {
	config := s.Config()
	k.server, k.shelf = s, shelf(filepath.Join(cmp.Or(config.Server.DataDir, filepath.Join(config.DataDir, "server")), "images"))
	peers := s.PeerRoutes()
	cluster.Handle(peers, "images/tidy", func(ctx context.Context, _ struct{}) (struct{}, error) { return struct{}{}, k.tidy(ctx) })
	cluster.Handle(peers, "images/copy", func(ctx context.Context, blobs []blob) (struct{}, error) { return struct{}{}, k.copy(ctx, blobs) })
	peers.HandleFunc("GET /peer/images/{owner}/{digest}", func(w http.ResponseWriter, r *http.Request) {
		if b := (blob{r.PathValue("owner"), r.PathValue("digest")}); b.valid() {
			http.ServeFile(w, r, k.shelf.path(b))
		} else {
			http.NotFound(w, r)
		}
	})
}

func (k *keeper) signal() {
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

// lead has every server, a new one too, hold all that is needed and nothing else. It rests in a cluster that has never had an image.
func (k *keeper) lead(ctx context.Context, s *server.Server) {
	var rounds sync.WaitGroup
	defer rounds.Wait()
	for {
		var again <-chan time.Time
		if _, err := os.Stat(string(k.shelf)); err == nil || images.Len(s.Store.State()) > 0 {
			again = time.After(tidyEvery)
			k.forget(ctx)
			rounds.Go(func() { k.warn(ctx, "this server", k.tidy(ctx)) })
			for _, m := range k.others() {
				rounds.Go(func() { k.warn(ctx, m.Name, s.Cluster.Ask(ctx, m.RPCAddr, "images/tidy", struct{}{}, new(struct{}))) })
			}
		}
		select {
		case <-again:
		case <-k.changed:
		case <-ctx.Done():
			return
		}
	}
}

func (k *keeper) warn(ctx context.Context, server string, err error) {
	if err != nil && ctx.Err() == nil {
		k.server.Logger().Warn("a server lacks its copy of an image; still trying", "server", server, "error", err)
	}
}

func (k *keeper) others() []cluster.Member {
	return slices.DeleteFunc(k.server.Cluster.Others(), func(m cluster.Member) bool { return m.Status != cluster.Alive })
}

func (k *keeper) forget(ctx context.Context) {
	if len(forgotten(k.server.Store.State(), time.Now())) == 0 {
		return
	}
	_, _ = k.server.Write(ctx, func(tx *store.Txn) error { // else the next round does
		for _, img := range forgotten(tx, tx.Now()) {
			images.Delete(tx, img.Namespace, img.Name, img.Digest)
		}
		return nil
	})
}

// tidy fetches the blobs that this server lacks, and removes those that no image has.
func (k *keeper) tidy(ctx context.Context) error {
	if !k.tidying.TryLock() {
		return nil
	}
	defer k.tidying.Unlock()
	if err := k.server.Sync(ctx); err != nil {
		return err
	}
	state, needed, usedBy := k.server.Store.State(), map[blob]bool{}, map[blob]*pushed.Image{}
	for img := range images.All(state) {
		for _, digest := range img.Blobs() {
			b := blob{ownerOf(state, img.Namespace), digest}
			needed[b], usedBy[b] = true, img
		}
	}
	k.shelf.sweep(needed, time.Now().Add(-grace))
	var first error
	for b := range needed {
		if _, missing := os.Stat(k.shelf.path(b)); missing == nil {
			continue
		}
		err := k.obtain(ctx, b)
		if err != nil && first == nil {
			first = fmt.Errorf("the image %s in the namespace %s: %w", usedBy[b].Name, usedBy[b].Namespace, err)
		}
	}
	return first
}

// copy returns once this server has the blobs.
func (k *keeper) copy(ctx context.Context, blobs []blob) error {
	for _, b := range blobs {
		if err := k.obtain(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// obtain gets a blob from any other server, unless this one has it.
func (k *keeper) obtain(ctx context.Context, b blob) error {
	if !b.valid() {
		return fault.Invalid("%.100q is not a SHA-256 digest", b.Digest)
	}
	_, err, _ := k.fetching.Do(k.shelf.path(b), func() (any, error) {
		if k.shelf.claim(b) {
			return nil, nil
		}
		var failures error
		for _, m := range k.others() {
			err := k.fetch(ctx, m.RPCAddr, b)
			if err == nil {
				return nil, nil
			} else if !errors.Is(err, os.ErrNotExist) {
				failures = errors.Join(failures, err)
			}
		}
		return nil, cmp.Or(failures, error(fault.New(http.StatusConflict, "no server has the blob %.19s: push the image again", b.Digest)))
	})
	return err
}

func (k *keeper) fetch(ctx context.Context, from string, b blob) error {
	ctx, cancel := context.WithTimeout(ctx, copyWithin)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+from+"/peer/images/"+b.Owner+"/"+b.Digest, nil)
	if err != nil {
		return err
	}
	response, err := k.server.Cluster.Transport().RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return os.ErrNotExist
	}
	return k.shelf.store(b, response.Body)
}

// spread returns once this server has the blobs, and enough others that the cluster cannot outlast all that do.
func (k *keeper) spread(ctx context.Context, blobs []blob) error {
	if err := k.copy(ctx, blobs); err != nil {
		return err
	}
	others := k.others()
	results := make(chan error, len(others))
	for _, m := range others {
		go func() {
			// Those that are slower go on after the push has its answer.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), copyWithin)
			defer cancel()
			results <- k.server.Cluster.Ask(ctx, m.RPCAddr, "images/copy", blobs, new(struct{}))
		}()
	}
	lacking := (len(others) + 1) / 2
	var failures error
	for range others {
		err := <-results
		if err == nil {
			lacking--
		}
		if lacking == 0 {
			return nil
		}
		failures = errors.Join(failures, err)
	}
	if failures != nil {
		return fmt.Errorf("too few other servers took a copy of the image: %w", failures)
	}
	return nil
}
