package timeline

import (
	"context"
	"time"

	"caravan/internal/model/history"
	"caravan/internal/server"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
)

const serverLost, serverBack = "is lost: it does not answer the others", "is back"

// watchServers records the servers that are lost and come back. No row changes for that, so the leader looks.
func watchServers(ctx context.Context, s *server.Server) {
	const every = 3 * time.Second
	lost := map[string]bool{}
	for e := range byJob.All(s.Store.State(), "") {
		if e.Kind == history.KindServer {
			lost[e.NodeName] = e.Message == serverLost
		}
	}
	for ticks := time.Tick(every); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		status := map[string]string{} // by name, which a new server may have taken over
		for _, m := range s.Cluster.Members() {
			if status[m.Name] != cluster.Alive {
				status[m.Name] = m.Status
			}
		}
		for name, now := range status {
			e := history.Event{Kind: history.KindServer, NodeName: name, Message: serverBack, By: "its agent"}
			if now == cluster.Failed && !lost[name] {
				e.Message, e.By = serverLost, "the leader, "+s.Config().Name
			} else if now != cluster.Alive || !lost[name] {
				continue
			}
			if store.Level(s.Store.State()) >= 2 && record(ctx, s, e) == nil {
				lost[name] = now == cluster.Failed
			}
		}
	}
}

func record(ctx context.Context, s *server.Server, e history.Event) error {
	_, err := s.Write(ctx, func(tx *store.Txn) error {
		(&recorder{tx: tx, count: 1 << 20}).add(e) // past the numbers of the reactor's in that entry
		return nil
	})
	return err
}
