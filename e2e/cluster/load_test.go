package cluster

import (
	"net/http"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/e2e/trial"
	"caravan/internal/testkit"
)

// load writes through every agent, and remembers what it was told.
type load struct{ *trial.Writes }

func clientOf(t *testing.T, agents servers) trial.Client {
	transport := &http.Transport{}
	t.Cleanup(transport.CloseIdleConnections)
	client := trial.Client{Transport: transport}
	for _, a := range agents {
		client.Agents = append(client.Agents, a.URL)
	}
	return client
}

func startLoad(t *testing.T, agents servers, seed int) load {
	return load{trial.StartWrites(t, clientOf(t, agents), seed, 40*time.Millisecond)}
}

func (l load) waitForWrites(t *testing.T) {
	t.Helper()
	want := l.Acknowledged() + 15
	testkit.Eventually(t, "writes to go on", func() error {
		return harness.Want(l.Acknowledged() >= want, "%d are missing", want-l.Acknowledged())
	})
}

func (l load) stopAndCheck(t *testing.T) {
	t.Helper()
	l.StopAndCheck(t)
}
