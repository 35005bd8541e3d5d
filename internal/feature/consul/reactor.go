package consul

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/server/store"
)

const (
	// A sweep reads every session and check, so it comes no more often than sweepPause.
	sweepPause = 250 * time.Millisecond
	// serverGrace is how long a server with no node may be silent, which is about what a node is given.
	serverGrace = 15 * time.Second
)

// Leases are the renewals that the leader has noted, which stay out of the log.
type Leases interface {
	Take(id string) (renewed time.Time, ok bool)
}

// Reactor keeps the catalog and the sessions true to the agents, their checks and the time.
type Reactor struct {
	leases Leases
	// server reports whether a server is a member of the cluster, and whether it answers.
	server func(id string) (member, alive bool)
	// renewed holds the last renewal of each session and TTL check. A new leader starts them all afresh.
	renewed map[string]time.Time
	// silentSince holds when each agent that is only a server was first missed.
	silentSince map[string]time.Time
	swept       time.Time
	// nextSweep is zero while nothing waits for a time.
	nextSweep time.Time
}

// NewReactor returns the reactor of one term of leadership.
func NewReactor(leases Leases, server func(id string) (member, alive bool), now time.Time) *Reactor {
	return &Reactor{leases: leases, server: server, nextSweep: now}
}

// React implements writer.Reactor.
func (r *Reactor) React(tx *store.Txn) time.Time {
	if !r.nextSweep.IsZero() && !tx.Now().Before(r.nextSweep) {
		r.sweep(tx)
	}
	agents := map[string]bool{}
	// What observe writes is observed in turn.
	for i := 0; i < len(tx.Changes()); i++ {
		id := r.observe(tx, tx.Changes()[i])
		if id != "" {
			agents[id] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(agents)) {
		r.review(tx, id)
	}
	return r.nextSweep
}

// observe returns the ID of the agent whose services or sessions a change may bear on.
func (r *Reactor) observe(tx *store.Txn, change store.Change) (agentID string) {
	if change.Old == nil && change.New == nil {
		return ""
	}
	if before, after, ok := store.Nodes.Changed(change); ok && (after == nil || inTouch(before) != inTouch(after)) {
		if AgentChecks.First(tx, cmp.Or(after, before).ID) != nil {
			r.sweepSoon()
		}
		return cmp.Or(after, before).ID
	}
	if before, after, ok := store.Services.Changed(change); ok {
		instance := cmp.Or(after, before)
		if after == nil && before.AllocID == "" {
			r.followDelete(tx, before)
		}
		if SessionsByAgent.First(tx, instance.NodeID) != nil {
			return instance.NodeID
		}
	}
	if before, after, ok := AgentServices.Changed(change); ok {
		if before != nil && (after == nil || after.Name != before.Name || after.Namespace != before.Namespace) {
			unlist(tx, before)
		}
		r.sweepSoon()
		return cmp.Or(after, before).Agent.ID
	}
	if before, after, ok := AgentChecks.Changed(change); ok {
		r.leaseChanged(after == nil, LeaseOf(cmp.Or(after, before)))
		return cmp.Or(after, before).AgentID
	}
	if before, after, ok := Sessions.Changed(change); ok {
		r.leaseChanged(after == nil, cmp.Or(after, before).ID)
	}
	if before, after, ok := store.Namespaces.Changed(change); ok && after == nil {
		for _, s := range AgentServices.List(tx) {
			if s.Namespace == before.Name {
				DeregisterService(tx, s.Agent.ID, s.ID)
			}
		}
	}
	return ""
}

// followDelete deregisters a service that "service delete" has taken from the catalog.
func (r *Reactor) followDelete(tx *store.Txn, instance *model.ServiceRegistration) {
	s := AgentServices.Get(tx, instance.NodeID, ServiceID(instance))
	if s == nil || s.Name != instance.ServiceName || s.Namespace != instance.Namespace || s.ModifyIndex > instance.ModifyIndex {
		return
	}
	if _, alive := r.standing(tx, s.Agent); alive {
		DeregisterService(tx, s.Agent.ID, s.ID)
	}
}

// leaseChanged notes a change of something with a lease, and drops the lease if that is gone.
func (r *Reactor) leaseChanged(gone bool, lease string) {
	if gone {
		r.leases.Take(lease)
		delete(r.renewed, lease)
	}
	r.sweepSoon()
}

func (r *Reactor) sweepSoon() { r.sweepAt(r.swept) }

func (r *Reactor) sweepAt(at time.Time) {
	if earliest := r.swept.Add(sweepPause); at.Before(earliest) {
		at = earliest
	}
	if r.nextSweep.IsZero() || at.Before(r.nextSweep) {
		r.nextSweep = at
	}
}

// standing reports whether an agent is still part of the cluster, and whether it is in touch.
func (r *Reactor) standing(tx *store.Txn, agent model.ConsulAgent) (known, alive bool) {
	if !agent.ServerOnly {
		node := store.Nodes.Get(tx, agent.ID)
		return node != nil, inTouch(node)
	}
	since, silent := r.silentSince[agent.ID]
	if !silent || tx.Now().Sub(since) < serverGrace {
		return true, true
	}
	return r.server(agent.ID)
}

// review lists an agent's services as they now stand, and ends those of its sessions that have lost a check.
func (r *Reactor) review(tx *store.Txn, agentID string) {
	for _, s := range AgentServices.List(tx, agentID) {
		known, alive := r.standing(tx, s.Agent)
		if alive {
			list(tx, s)
		} else {
			unlist(tx, s)
		}
		if !known {
			DeregisterService(tx, agentID, s.ID)
		}
	}
	for _, session := range SessionsByAgent.List(tx, agentID) {
		known, alive := r.standing(tx, session.Agent)
		fails := func(checkID string) bool {
			if checkID == model.AgentAliveCheck {
				return !alive
			}
			status := checkStatus(tx, agentID, checkID)
			return status == "" || status == model.HealthCritical
		}
		// One with a TTL may be renewed through another agent.
		abandoned := !known && lifetime(session) == 0
		if abandoned || slices.ContainsFunc(session.NodeChecks, fails) || slices.ContainsFunc(session.ServiceChecks, fails) {
			EndSession(tx, session.ID)
			r.leaseChanged(true, session.ID)
		}
	}
}

// sweep ends what has run out of time, and works out when to look again.
func (r *Reactor) sweep(tx *store.Txn) {
	now, earlier := tx.Now(), r.renewed
	r.swept, r.nextSweep, r.renewed = now, time.Time{}, map[string]time.Time{}
	reached := func(at time.Time) bool {
		if now.Before(at) {
			r.sweepAt(at)
		}
		return !now.Before(at)
	}
	lapsed := func(lease string, lasts time.Duration) bool {
		last := cmp.Or(earlier[lease], now)
		if renewed, ok := r.leases.Take(lease); ok && renewed.After(last) {
			last = renewed
		}
		r.renewed[lease] = last
		return reached(last.Add(lasts))
	}
	servers := map[string]bool{}
	for _, session := range Sessions.List(tx) {
		if session.Agent.ServerOnly {
			servers[session.Agent.ID] = true
		}
		if lasts := lifetime(session); lasts > 0 && lapsed(session.ID, lasts) {
			EndSession(tx, session.ID)
		}
	}
	for _, check := range AgentChecks.List(tx) {
		switch {
		case r.isOrphan(tx, check):
			AgentChecks.Delete(tx, check.AgentID, check.ID)
		case AgentChecks.Get(tx, check.AgentID, check.ID) == nil: // it went with its service
		case check.TTL > 0 && lapsed(LeaseOf(check), check.TTL) && check.Status != model.HealthCritical:
			SetStatus(tx, check, model.HealthCritical, "TTL expired")
		case check.DeregisterAfter > 0 && check.Status == model.HealthCritical && reached(check.CriticalSince.Add(check.DeregisterAfter)):
			DeregisterService(tx, check.AgentID, check.ServiceID)
		}
	}
	for _, delay := range LockDelays.List(tx) {
		if reached(delay.Until) {
			LockDelays.Delete(tx, delay.Key)
		}
	}
	for s := range AgentServices.All(tx) {
		if s.Agent.ServerOnly {
			servers[s.Agent.ID] = true
		}
	}
	r.watchServers(tx, servers)
}

// isOrphan reports whether a check with no service has outlived its agent.
func (r *Reactor) isOrphan(tx *store.Txn, check *model.AgentCheck) bool {
	if check.ServiceID != "" || store.Nodes.Get(tx, check.AgentID) != nil {
		return false
	}
	member, _ := r.server(check.AgentID)
	return !member
}

// watchServers looks after agents that are only servers, since no row says whether they are alive.
func (r *Reactor) watchServers(tx *store.Txn, ids map[string]bool) {
	earlier := r.silentSince
	r.silentSince = map[string]time.Time{}
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		_, alive := r.server(id)
		if !alive {
			r.silentSince[id] = cmp.Or(earlier[id], tx.Now())
		}
		// During its grace a server's services stay as they are, which after an election may be unlisted.
		if alive || tx.Now().Sub(r.silentSince[id]) >= serverGrace {
			r.review(tx, id)
		}
		r.sweepAt(tx.Now().Add(time.Second))
	}
}
