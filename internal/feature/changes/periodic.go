package changes

import (
	"context"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server"
	"caravan/internal/server/schedule"
)

// lookEvery is how often the leader asks whether a rebalance is due.
const lookEvery = 2 * time.Second

// rebalancePeriodically obeys RebalanceInterval. A new leader counts from its election.
func rebalancePeriodically(ctx context.Context, s *server.Server) {
	tick := time.NewTicker(lookEvery)
	defer tick.Stop()
	for last := time.Now(); ; {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		policy := schedule.Configuration(s.Store.State())
		every := time.Duration(policy.RebalanceInterval)
		if every == 0 || policy.PauseEvalBroker || time.Since(last) < every {
			continue
		}
		if err := rebalanceAll(ctx, s); err != nil && ctx.Err() == nil {
			s.Logger().Warn("the periodic rebalance failed, and is tried again at its next time", "error", err)
		}
		last = time.Now()
	}
}

func rebalanceAll(ctx context.Context, s *server.Server) error {
	all := func(*model.Job) bool { return true }
	found, err := schedule.PlanRebalance(ctx, s.Store.State(), s.Config().Server, builtin.Descriptors, all, time.Now())
	if err != nil || !found.Moves() {
		return err
	}
	_, err = s.Write(ctx, found.Apply)
	return err
}
