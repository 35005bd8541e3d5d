package regions

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
)

const (
	retryAfter = 500 * time.Millisecond
	// An entry takes this many rows or bytes, so that a large copy holds up no other write.
	rowsPerWrite  = 256
	bytesPerWrite = 1 << 20
)

// replica is the side of another region's leader. It begins each term with a whole copy, and writes only what differs.
type replica struct {
	server *server.Server
	tables []feature.Shared
	works  atomic.Bool
	has    atomic.Pointer[position]

	// applying is held while news is written, which is what guards keys.
	applying sync.Mutex
	// keys holds by table those of the authority's rows.
	keys map[string]map[string]bool
}

func (r *replica) run(ctx context.Context) {
	if !r.awaitAuthority(ctx) {
		return
	}
	// A failure here shows in the loop too.
	r.server.Regions.OnCatchUp(func(ctx context.Context) { _ = r.pull(ctx, false) })
	log, complaint := r.server.Logger().With("authoritative_region", r.server.Authority()), ""
	for ctx.Err() == nil {
		began := time.Now()
		err := r.pull(ctx, r.works.Load())
		pause := min(time.Since(began), 20*time.Millisecond)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			pause = retryAfter
			if err.Error() != complaint {
				complaint = err.Error()
				log.Warn("cannot copy policies, tokens and namespaces; this region goes on with those that it has", "error", err)
			}
		case !r.works.Load():
			complaint = ""
			log.Info("this region has caught up with the authoritative one")
		}
		r.works.Store(err == nil)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// awaitAuthority returns true once the region has another as its authority, which a region that a token founds learns a moment late.
func (r *replica) awaitAuthority(ctx context.Context) bool {
	for {
		watch := r.server.Store.Watch()
		store.Cluster.Get(watch)
		if !r.server.IsAuthority() {
			return true
		}
		if r.server.Store.Wait(ctx, watch) != nil {
			return false
		}
	}
}

func (r *replica) pull(ctx context.Context, wait bool) error {
	ask, cancel := context.WithTimeout(ctx, 4*longestWait)
	defer cancel()
	acl := r.server.Config().ACL
	q := question{Token: acl.ReplicationToken, Has: model.Val(r.has.Load()), Wait: wait, HasACLs: acl.Enabled}
	var answer news
	if err := r.server.Regions.Ask(ask, r.server.Authority(), "shared", q, &answer); err != nil {
		return err
	}
	r.applying.Lock()
	defer r.applying.Unlock()
	has := model.Val(r.has.Load())
	if has.Epoch != q.Has.Epoch || has.Epoch == answer.At.Epoch && has.Index > answer.At.Index {
		return nil // a later answer came first
	}
	err := r.apply(ctx, answer)
	if err == nil {
		r.has.Store(&answer.At)
	}
	return err
}

// apply removes first, and goes on past a row that it cannot store, so that nothing delays a revocation.
func (r *replica) apply(ctx context.Context, answer news) (err error) {
	for name, changes := range answer.Tables {
		r.keys[name] = make(map[string]bool, len(changes.Keys))
		for _, key := range changes.Keys {
			r.keys[name][key] = true
		}
	}
	var steps []step
	for _, table := range r.tables {
		if r.keys[table.Name] == nil {
			continue
		}
		// Also in a table with no news, since a row may have been kept while something here needed it.
		for _, key := range table.Keys(r.server.Store.State()) {
			if !r.keys[table.Name][key] {
				steps = append(steps, step{len(key), func(tx *store.Txn) error {
					table.Remove(tx, key)
					return nil
				}})
			}
		}
	}
	for _, table := range r.tables {
		for _, row := range answer.Tables[table.Name].Rows {
			steps = append(steps, step{len(row), func(tx *store.Txn) error { return table.Import(tx, row) }})
		}
	}
	return r.write(ctx, steps)
}

type step struct {
	size int
	run  func(*store.Txn) error
}

func (r *replica) write(ctx context.Context, steps []step) (refusal error) {
	for len(steps) > 0 {
		n := 0
		for size := 0; n < min(len(steps), rowsPerWrite) && size < bytesPerWrite; n++ {
			size += steps[n].size
		}
		var failure error
		batch := steps[:n]
		_, err := r.server.Write(ctx, func(tx *store.Txn) error {
			for _, s := range batch {
				failure = cmp.Or(failure, tx.Try(func() error { return s.run(tx) }))
			}
			return nil
		})
		if err != nil {
			return err
		}
		steps, refusal = steps[n:], cmp.Or(refusal, failure)
	}
	return refusal
}
