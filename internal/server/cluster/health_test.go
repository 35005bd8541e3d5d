package cluster

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"
)

func TestADeadServersTimesCountFromItsDeath(t *testing.T) {
	joined := time.Unix(1000, 0)
	died := joined.Add(2 * time.Minute)
	stateOf := func(status autopilot.NodeStatus) *autopilot.State {
		return &autopilot.State{Servers: map[raft.ServerID]*autopilot.ServerState{"a": {
			Server: autopilot.Server{NodeStatus: status},
			Health: autopilot.ServerHealth{Healthy: status == autopilot.NodeAlive, StableSince: joined},
		}}}
	}
	var log healthLog
	check := func(status autopilot.NodeStatus, now, since time.Time, contact time.Duration) {
		t.Helper()
		log.note(stateOf(status), now)
		got := log.corrected(*stateOf(status), func(string) time.Time { return died }, now).Servers["a"]
		if !got.Health.StableSince.Equal(since) || got.Stats.LastContact != contact {
			t.Errorf("it is %s since %v, with a last contact %v ago", status, got.Health.StableSince, got.Stats.LastContact)
		}
	}
	check(autopilot.NodeAlive, died, joined, 0)
	noticed, back := died.Add(time.Second), died.Add(time.Minute)
	check(autopilot.NodeFailed, noticed, noticed, time.Second)
	check(autopilot.NodeFailed, died.Add(5*time.Second), noticed, 5*time.Second)
	check(autopilot.NodeAlive, back, back, 0)
}
