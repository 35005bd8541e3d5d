package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
)

// migrations run in the order of their levels, and then of their capabilities.
func (s *Server) migrations() (all []Migration) {
	for _, e := range s.options.Extensions {
		all = append(all, e.Migrations...)
	}
	slices.SortStableFunc(all, func(a, b Migration) int { return a.Level - b.Level })
	return all
}

// awaitUpgrades raises the cluster's format level, once every server reads a newer one.
func (s *Server) awaitUpgrades(ctx context.Context, t *term) {
	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	for {
		level := store.Level(s.Store.State())
		if level >= store.NewestLevel {
			return
		}
		if len(s.Cluster.Behind(level+1)) == 0 {
			common := s.Cluster.CommonLevel(ctx)
			// A failure ends the term, and the next one tries again.
			_, _ = t.writer.Write(ctx, func(tx *store.Txn) error {
				s.tryRaise(tx, common)
				return nil
			})
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

// tryRaise brings the cluster to a level. If a migration fails, it stays where it was, and works on.
func (s *Server) tryRaise(tx *store.Txn, level int) {
	from := store.Level(tx)
	if level <= from {
		return
	}
	err := tx.Try(func() error {
		raised := *store.Cluster.Get(tx)
		raised.Level = level
		store.Cluster.Put(tx, &raised)
		for _, m := range s.migrations() {
			if m.Level <= from || m.Level > level {
				continue
			}
			if err := m.Run(tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		s.logger.Error("cannot raise the cluster's format", "format", level, "error", err)
		return
	}
	s.logger.Info("every server reads a newer format, so the cluster writes it from now on", "format", level)
}

// explainLevel adds to a LevelError the servers that hold the cluster back. Any other error it leaves.
func (s *Server) explainLevel(err error) error {
	refusal, ok := errors.AsType[*store.LevelError](err)
	if !ok {
		return err
	}
	var names []string
	for _, m := range s.Cluster.Behind(refusal.Level) {
		if m.Status == cluster.Alive {
			names = append(names, fmt.Sprintf("%s (Caravan %s)", m.Name, m.Version))
		} else {
			names = append(names, fmt.Sprintf("%s (not answering: start it, or remove it with \"caravan server force-leave\")", m.Name))
		}
	}
	if len(names) == 0 {
		return fault.New(http.StatusServiceUnavailable, "%w: they all do now, so try again in a moment", refusal)
	}
	return fault.New(http.StatusConflict, "%w: upgrade %s", refusal, strings.Join(names, ", "))
}
