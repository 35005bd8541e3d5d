//go:build long

package cluster

import (
	"runtime"
	"strings"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
)

func TestTenBusyMinutesCauseNoElectionAndLoseNoNode(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	all, _ := startServers(t, 3, "")
	agents := all.without()
	for range 2 {
		agents = append(agents, harness.Start(t, harness.Options{ClientOnly: true, Join: all}))
	}
	term := func() string {
		var self nomad.AgentSelf
		all[0].Get("/v1/agent/self", &self)
		return self.Stats["raft"]["term"]
	}
	before, writes := term(), startLoad(t, agents, 1)
	for range 2 * runtime.NumCPU() {
		harness.Spawn(t, nil, "sh", "-c", "while :; do :; done")
	}
	time.Sleep(10 * time.Minute)
	writes.stopAndCheck(t)
	if after := term(); after != before {
		t.Errorf("the term went from %s to %s", before, after)
	}
	for _, server := range all {
		if strings.Contains(server.Log(), "missed their heartbeats") {
			t.Errorf("%s marked a node down", server.Name)
		}
	}
}
