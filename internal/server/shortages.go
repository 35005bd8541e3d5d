package server

import (
	"context"
	"sync"
	"time"

	"caravan/internal/model/history"
)

// shortagesLast is how long an agent's word counts. It repeats it well within that.
const shortagesLast = 4 * history.ShortagesEvery

// shortages is what agents have told the leader. It is kept in memory alone.
type shortages struct {
	mu      sync.Mutex
	byAgent map[string]heardShortages
}

type heardShortages struct {
	list []history.Trouble
	at   time.Time
}

// TellShortages passes an agent's shortages to the leader.
func (s *Server) TellShortages(ctx context.Context, told history.Shortages) error {
	_, err := askLeader(ctx, s, "shortages", s.noteShortages, told)
	return err
}

func (s *Server) noteShortages(_ context.Context, told history.Shortages) (struct{}, error) {
	if len(s.Config().Server.Notify) == 0 {
		return struct{}{}, nil
	}
	s.shortages.mu.Lock()
	defer s.shortages.mu.Unlock()
	if s.shortages.byAgent == nil {
		s.shortages.byAgent = map[string]heardShortages{}
	}
	s.shortages.byAgent[told.AgentID] = heardShortages{told.List, time.Now()}
	return struct{}{}, nil
}

// Shortages returns what agents have lately told this server. Each ID begins with that of its agent.
func (s *Server) Shortages() (all []history.Trouble) {
	s.shortages.mu.Lock()
	defer s.shortages.mu.Unlock()
	for agentID, heard := range s.shortages.byAgent {
		if time.Since(heard.at) > shortagesLast {
			delete(s.shortages.byAgent, agentID)
			continue
		}
		for _, trouble := range heard.list {
			trouble.ID = agentID + " " + trouble.ID
			all = append(all, trouble)
		}
	}
	return all
}
