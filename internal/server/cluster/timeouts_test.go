package cluster

import (
	"testing"

	"caravan/internal/spec/config"
)

func TestTheMultiplierStretchesRaftsTimeouts(t *testing.T) {
	c := &Cluster{options: Options{Config: &config.Agent{Server: config.Server{RaftMultiplier: 4}}}}
	got := c.raftConfig()
	if want := 4 * raftTimeout; got.HeartbeatTimeout != want || got.ElectionTimeout != want || got.LeaderLeaseTimeout != want {
		t.Errorf("got %s, %s and %s, want %s", got.HeartbeatTimeout, got.ElectionTimeout, got.LeaderLeaseTimeout, want)
	}
}
