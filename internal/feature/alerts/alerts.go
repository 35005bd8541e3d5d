// Package alerts tells the receivers of the notify blocks when an incident begins, and when it ends.
//
// An incident is a row, which also says who has been told what. The leader's loops work from the rows, so the next leader goes on
// where they ended. Without a notify block, no loop runs.
package alerts

import (
	"context"
	"fmt"
	"time"

	"caravan/internal/base/webhook"
	"caravan/internal/feature"
	"caravan/internal/model/history"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

var (
	// Alerts holds them by ID.
	Alerts = store.NewTable("alerts", func(a *history.Alert) store.Key { return store.Key{a.ID} }).Since(2)
	byAge  = store.NewIndex(Alerts, func(a *history.Alert) store.Key { return store.Key{store.Number(a.CreateIndex), a.ID} })
	// byJob finds a job's, the newest first.
	byJob = store.NewIndex(Alerts, func(a *history.Alert) store.Key {
		return store.Key{a.Namespace, a.JobID, store.Number(^a.CreateIndex) + a.ID}
	})
	firing = store.NewIndex(Alerts, func(a *history.Alert) store.Key {
		if a.Status != history.Firing {
			return store.Key{}
		}
		return store.Key{store.Number(a.CreateIndex), a.ID}
	})
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{Name: "alerts", Routes: alertRoutes(), Server: server.Extension{Lead: lead}}
}

// CheckReceivers finds the notify blocks that cannot work.
func CheckReceivers(all []*config.Notify) error {
	for _, n := range all {
		if _, err := webhook.New(n.URL, n.Headers, n.CAFile); err != nil {
			return fmt.Errorf("server.notify %q: %w", n.Name, err)
		}
	}
	return nil
}

const (
	reviewEvery = time.Second
	// reviewAnywayEvery is for what changes with the time alone.
	reviewAnywayEvery = 15 * time.Second
	// workShare keeps the judging of all jobs to one part in so many of the time.
	workShare = 20
)

func lead(ctx context.Context, s *server.Server) {
	conf := s.Config()
	if len(conf.Server.Notify) == 0 {
		return
	}
	for _, n := range conf.Server.Notify {
		go newCourier(s, n).run(ctx)
	}
	w := newWatcher(conf, time.Now())
	for pause := reviewEvery; sleep(ctx, pause); {
		began, state := time.Now(), s.Store.State()
		if store.Level(state) < 2 {
			continue
		}
		changes := w.review(state, surroundings{s.Cluster.Members(), s.Shortages()}, began)
		pause = max(reviewEvery, workShare*time.Since(began))
		if len(changes) == 0 {
			continue
		}
		_, err := s.Write(ctx, func(tx *store.Txn) error {
			for _, change := range changes {
				change(tx)
			}
			return nil
		})
		if err != nil && ctx.Err() == nil {
			s.Logger().Warn("alerts were not stored, and will be tried again", "error", err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
