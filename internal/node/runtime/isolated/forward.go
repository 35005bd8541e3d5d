//go:build linux

package isolated

import (
	"path/filepath"

	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/logforward"
)

func (r *Runtime) forwarder(rec *Record, run launch.Run) *logforward.Forwarder {
	f := &logforward.Forwarder{
		Run: run, Container: rec.Name, Logging: rec.Forward, SavedAt: filepath.Join(r.RunDir(rec.ID), "forwarded.json"),
	}
	if rec.ForwardsAsTask {
		f.From = rec.Network.NamespacePath
	}
	return f
}

// forward passes a run's output on, if its logging asks for that, until stopForwarding.
func (r *Runtime) forward(rec *Record, run launch.Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if rec.Forward != nil && r.forwarders[rec.ID] == nil {
		r.forwarders[rec.ID] = r.forwarder(rec, run).Start(r.Logger)
	}
}

func (r *Runtime) stopForwarding(id string) {
	r.mu.Lock()
	stop := r.forwarders[id]
	delete(r.forwarders, id)
	r.mu.Unlock()
	if stop != nil {
		stop()
	}
}
