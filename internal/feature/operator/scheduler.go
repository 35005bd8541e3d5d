package operator

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature/nodes"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func schedulerRoutes() []httpapi.Route {
	const configuration = "/v1/operator/scheduler/configuration"
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: configuration, Permission: httpapi.OnOperator(acl.Read), Handle: readSchedulerConfig,
			Summary: "Shows the scheduler's settings.",
			Answer:  shownSchedulerConfig{},
		},
		{
			Method: httpapi.Put, Path: configuration, Permission: httpapi.OnOperator(acl.Write), Handle: putSchedulerConfig,
			Summary: "Replaces the scheduler's settings.", Request: model.SchedulerConfiguration{},
			Query: []string{"cas"}, Answer: updateAnswer{},
		},
		{
			Method: httpapi.Get, Path: "/v1/agent/schedulers", Permission: httpapi.OnAgent(acl.Read),
			Handle: listSchedulers, Traits: httpapi.Unsynced,
			Summary: "Shows whether this server's scheduler runs.",
			Answer:  schedulerList{},
		},
		{
			Method: httpapi.Get, Path: "/v1/agent/schedulers/config", Permission: httpapi.OnAgent(acl.Read),
			Handle: readSchedulerCount, Traits: httpapi.Unsynced,
			Summary: "Shows the number of schedulers, which is one.",
			Answer:  schedulerCount{},
		},
		{
			Method: httpapi.Put, Path: "/v1/agent/schedulers/config", Permission: httpapi.OnAgent(acl.Write),
			Handle: putSchedulerCount, Traits: httpapi.Unsynced,
			Summary: "Accepts only one scheduler for all types of job.",
			Request: schedulerCountRequest{}, Answer: schedulerCount{},
		},
		{
			Method: httpapi.Put, Path: "/v1/system/gc", Permission: httpapi.Management(), Handle: collectNow,
			Summary: "Collects finished jobs, evaluations, allocations and lost nodes now.",
		},
		{
			Method: httpapi.Put, Path: "/v1/system/reconcile/summaries", Permission: httpapi.Management(), Handle: recountSummaries,
			Summary: "Counts every job's allocations again.",
		},
	}
}

func schedulerTypes() []string {
	return []string{model.JobTypeService, model.JobTypeBatch, model.JobTypeSystem, model.JobTypeSysBatch, "_core"}
}

type schedulerList struct {
	ServerID   string           `json:"server_id"`
	Schedulers []map[string]any `json:"schedulers"`
}

// listSchedulers describes a server's one scheduler, which works while the server leads.
func listSchedulers(c *httpapi.Call) (any, error) {
	self, status := c.Server.Cluster.Self(), "Paused"
	if c.Server.Leads() {
		status = "Started"
	}
	return schedulerList{ServerID: self.Name + "." + self.Region, Schedulers: []map[string]any{
		{"id": self.ID, "enabled_schedulers": schedulerTypes(), "status": status},
	}}, nil
}

type schedulerCount struct {
	ServerID          string   `json:"server_id"`
	NumSchedulers     int      `json:"num_schedulers"`
	EnabledSchedulers []string `json:"enabled_schedulers"`
}

func readSchedulerCount(c *httpapi.Call) (any, error) {
	self := c.Server.Cluster.Self()
	return schedulerCount{ServerID: self.Name + "." + self.Region, NumSchedulers: 1, EnabledSchedulers: schedulerTypes()}, nil
}

type schedulerCountRequest struct {
	Count int      `json:"num_schedulers"`
	Types []string `json:"enabled_schedulers"`
}

// putSchedulerCount accepts only what already holds.
func putSchedulerCount(c *httpapi.Call) (any, error) {
	var request schedulerCountRequest
	if err := c.Decode(&request); err != nil || request.Count < 0 {
		return nil, cmp.Or(err, fault.Invalid("Invalid request"))
	}
	if request.Count != 1 || slices.ContainsFunc(schedulerTypes(), func(kind string) bool { return !slices.Contains(request.Types, kind) }) {
		return nil, fault.New(http.StatusNotImplemented, "Caravan has one scheduler, for every type of job; to pause it, run: "+
			"caravan operator scheduler set-config -pause-eval-broker")
	}
	return readSchedulerCount(c)
}

type shownSchedulerConfig struct {
	SchedulerConfig model.SchedulerConfiguration
	httpapi.IndexAnswer
	httpapi.QueryMeta
}

func readSchedulerConfig(c *httpapi.Call) (any, error) {
	policy := schedule.Configuration(c.State)
	return shownSchedulerConfig{policy, httpapi.IndexAnswer{Index: policy.ModifyIndex}, httpapi.QueryMeta{KnownLeader: true}}, nil
}

type updateAnswer struct {
	Updated bool
	Index   uint64
}

const leastRebalanceInterval = 10 * time.Second

func putSchedulerConfig(c *httpapi.Call) (any, error) {
	// Nomad's clients do not know the interval, and must not clear it.
	policy := model.SchedulerConfiguration{RebalanceInterval: schedule.Configuration(c.State).RebalanceInterval}
	if err := c.Decode(&policy); err != nil {
		return nil, err
	}
	if !nodes.KnownAlgorithm(policy.SchedulerAlgorithm) {
		return nil, fault.Invalid("invalid scheduler algorithm: %s; write binpack or spread", policy.SchedulerAlgorithm)
	}
	if every := time.Duration(policy.RebalanceInterval); every != 0 && every < leastRebalanceInterval {
		return nil, fault.Invalid("RebalanceInterval must be 0, for never, or at least %s", leastRebalanceInterval)
	}
	policy.SchedulerAlgorithm = cmp.Or(policy.SchedulerAlgorithm, "binpack")
	expected, guarded := c.Uint("cas")
	return c.Write(func(tx *store.Txn) (any, error) {
		updated := !guarded || expected == schedule.Configuration(tx).ModifyIndex
		if updated {
			store.SchedulerConfig.Put(tx, &policy)
		}
		return updateAnswer{updated, schedule.Configuration(tx).ModifyIndex}, nil
	})
}

// collectNow sweeps in many writes, so that other requests get their turns.
func collectNow(c *httpapi.Call) (any, error) {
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

func recountSummaries(c *httpapi.Call) (any, error) {
	return c.Write(func(tx *store.Txn) (any, error) {
		schedule.Recount(tx)
		return nil, nil
	})
}
