package server

import (
	"time"

	"caravan/internal/server/cluster"
	"caravan/internal/server/consul"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
)

func (s *Server) newConsulReactor(*store.State) writer.Reactor {
	return consul.NewReactor(&s.Leases, s.standingOf, time.Now())
}

// standingOf reports whether a server belongs to the cluster, and whether it answers.
func (s *Server) standingOf(id string) (member, alive bool) {
	for _, m := range s.Cluster.Members() {
		if m.ID == id {
			return m.Status != cluster.Left, m.Status == cluster.Alive
		}
	}
	return false, false
}
