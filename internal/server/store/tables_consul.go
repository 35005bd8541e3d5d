package store

import "caravan/internal/model"

// The tables behind Consul's sessions and its agent's registrations.
var (
	// Sessions holds sessions by ID.
	Sessions = newTable("sessions", func(s *model.Session) Key { return Key{s.ID} }).since(2)
	// SessionsByAgent finds them by their agent's ID.
	SessionsByAgent = newIndex(Sessions, func(s *model.Session) Key { return Key{s.Agent.ID, s.ID} })
	// LockedKeys finds keys by the session that holds them.
	LockedKeys = newIndex(KV, func(p *model.KVPair) Key {
		if p.Session == "" {
			return Key{}
		}
		return Key{p.Session, p.Key}
	})
	// LockDelays holds by key those that cannot be locked yet.
	LockDelays = newTable("lock_delays", func(d *model.LockDelay) Key { return Key{d.Key} }).since(2)

	// AgentServices holds services by their agent's ID and their own.
	AgentServices = newTable("agent_services", func(s *model.AgentService) Key { return Key{s.Agent.ID, s.ID} }).since(2)
	// AgentChecks holds checks by their agent's ID and their own.
	AgentChecks = newTable("agent_checks", func(c *model.AgentCheck) Key { return Key{c.AgentID, c.ID} }).since(2)
	// AgentChecksByService finds them by their agent's ID and their service's, which may be empty.
	AgentChecksByService = newIndex(AgentChecks, func(c *model.AgentCheck) Key { return Key{c.AgentID, c.ServiceID, c.ID} })
)
