package consul

import (
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// The tables behind Consul's keys, its sessions and its agent's registrations.
var (
	// KV holds the key-value store by key.
	KV = store.NewTable("kv", func(p *model.KVPair) store.Key { return store.Key{p.Key} })
	// Sessions holds sessions by ID.
	Sessions = store.NewTable("sessions", func(s *model.Session) store.Key { return store.Key{s.ID} }).Since(2)
	// SessionsByAgent finds them by their agent's ID.
	SessionsByAgent = store.NewIndex(Sessions, func(s *model.Session) store.Key { return store.Key{s.Agent.ID, s.ID} })
	// LockedKeys finds keys by the session that holds them.
	LockedKeys = store.NewIndex(KV, func(p *model.KVPair) store.Key {
		if p.Session == "" {
			return store.Key{}
		}
		return store.Key{p.Session, p.Key}
	})
	// LockDelays holds by key those that cannot be locked yet.
	LockDelays = store.NewTable("lock_delays", func(d *model.LockDelay) store.Key { return store.Key{d.Key} }).Since(2)

	// AgentServices holds services by their agent's ID and their own.
	AgentServices = store.NewTable("agent_services", func(s *model.AgentService) store.Key { return store.Key{s.Agent.ID, s.ID} }).Since(2)
	// AgentChecks holds checks by their agent's ID and their own.
	AgentChecks = store.NewTable("agent_checks", func(c *model.AgentCheck) store.Key { return store.Key{c.AgentID, c.ID} }).Since(2)
	// AgentChecksByService finds them by their agent's ID and their service's, which may be empty.
	AgentChecksByService = store.NewIndex(AgentChecks, func(c *model.AgentCheck) store.Key { return store.Key{c.AgentID, c.ServiceID, c.ID} })
)
