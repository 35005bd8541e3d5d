package api

import (
	"cmp"
	"net/http"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func schedulerRoutes() []Route {
	const configuration = "/v1/operator/scheduler/configuration"
	return []Route{
		{Method: Get, Path: configuration, Permission: OnOperator(acl.Read), Handle: readSchedulerConfig},
		{Method: Put, Path: configuration, Permission: OnOperator(acl.Write), Handle: putSchedulerConfig},
		{Method: Get, Path: "/v1/agent/schedulers", Permission: OnAgent(acl.Read), Handle: listSchedulers, Traits: Unsynced},
		{Method: Get, Path: "/v1/agent/schedulers/config", Permission: OnAgent(acl.Read), Handle: readSchedulerCount, Traits: Unsynced},
		{Method: Put, Path: "/v1/agent/schedulers/config", Permission: OnAgent(acl.Write), Handle: putSchedulerCount, Traits: Unsynced},
		{Method: Put, Path: "/v1/system/gc", Permission: Management(), Handle: collectNow},
		{Method: Put, Path: "/v1/system/reconcile/summaries", Permission: Management(), Handle: recountSummaries},
	}
}

func schedulerTypes() []string {
	return []string{model.JobTypeService, model.JobTypeBatch, model.JobTypeSystem, model.JobTypeSysBatch, "_core"}
}

// listSchedulers describes a server's one scheduler, which works while the server leads.
func listSchedulers(c *Call) (any, error) {
	self, status := c.Server.Cluster.Self(), "Paused"
	if c.Server.Leads() {
		status = "Started"
	}
	return map[string]any{"server_id": showMember(self).Name, "schedulers": []map[string]any{
		{"id": self.ID, "enabled_schedulers": schedulerTypes(), "status": status},
	}}, nil
}

func readSchedulerCount(c *Call) (any, error) {
	return map[string]any{"server_id": showMember(c.Server.Cluster.Self()).Name, "num_schedulers": 1, "enabled_schedulers": schedulerTypes()}, nil
}

// putSchedulerCount accepts only what already holds.
func putSchedulerCount(c *Call) (any, error) {
	var request struct {
		Count int      `json:"num_schedulers"`
		Types []string `json:"enabled_schedulers"`
	}
	if err := c.Decode(&request); err != nil || request.Count < 0 {
		return nil, cmp.Or(err, fault.Invalid("Invalid request"))
	}
	if request.Count != 1 || slices.ContainsFunc(schedulerTypes(), func(kind string) bool { return !slices.Contains(request.Types, kind) }) {
		return nil, fault.New(http.StatusNotImplemented, "Caravan has one scheduler, for every type of job; to pause it, run: caravan operator scheduler set-config -pause-eval-broker")
	}
	return readSchedulerCount(c)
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
