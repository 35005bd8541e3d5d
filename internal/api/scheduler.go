package api

import (
	"cmp"

	"caravan/internal/acl"
	"caravan/internal/fault"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

func schedulerRoutes() []Route {
	const configuration = "/v1/operator/scheduler/configuration"
	return []Route{
		{Method: Get, Path: configuration, Permission: OnOperator(acl.Read), Handle: readSchedulerConfig},
		{Method: Put, Path: configuration, Permission: OnOperator(acl.Write), Handle: putSchedulerConfig},
		{Method: Put, Path: "/v1/system/gc", Permission: Management(), Handle: collectNow},
		{Method: Put, Path: "/v1/system/reconcile/summaries", Permission: Management(), Handle: recountSummaries},
	}
}

func readSchedulerConfig(c *Call) (any, error) {
	policy := schedule.Configuration(c.State)
	return struct {
		SchedulerConfig model.SchedulerConfiguration
		indexAnswer
		queryMeta
	}{policy, indexAnswer{policy.ModifyIndex}, queryMeta{KnownLeader: true}}, nil
}

func knownAlgorithm(name string) bool { return name == "" || name == "binpack" || name == "spread" }

func putSchedulerConfig(c *Call) (any, error) {
	var policy model.SchedulerConfiguration
	if err := c.Decode(&policy); err != nil {
		return nil, err
	}
	if !knownAlgorithm(policy.SchedulerAlgorithm) {
		return nil, fault.Invalid("invalid scheduler algorithm: %s; write binpack or spread", policy.SchedulerAlgorithm)
	}
	policy.SchedulerAlgorithm = cmp.Or(policy.SchedulerAlgorithm, "binpack")
	expected, guarded := c.Uint("cas")
	return c.Write(func(tx *store.Txn) (any, error) {
		updated := !guarded || expected == schedule.Configuration(tx).ModifyIndex
		if updated {
			store.SchedulerConfig.Put(tx, &policy)
		}
		return struct {
			Updated bool
			Index   uint64
		}{updated, schedule.Configuration(tx).ModifyIndex}, nil
	})
}

// collectNow sweeps in many writes, so that other requests get their turns.
func collectNow(c *Call) (any, error) {
	sweep := &schedule.Sweep{Config: c.Config.Server, Force: true}
	for finished := false; !finished; {
		_, index, err := c.Server.WriteOnce(c.Context(), "", func(tx *store.Txn) (any, error) {
			finished = sweep.Step(tx)
			return nil, nil
		})
		if err != nil {
			return nil, err
		}
		c.SetIndex(index)
	}
	return nil, nil
}

func recountSummaries(c *Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		schedule.Recount(tx)
		return nil, nil
	})
}
