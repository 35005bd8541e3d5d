package api

import (
	"sync"
	"time"

	gometrics "github.com/hashicorp/go-metrics/compat"
	sink "github.com/hashicorp/go-metrics/compat/prometheus"
	"github.com/prometheus/client_golang/prometheus"
)

// raftMetrics starts to keep what the Raft library measures: commit times, elections and the
// leader's contact with its followers. Nomad has the same library, so the names are Nomad's.
// The library reports to one sink a process.
var raftMetrics = sync.OnceValue(func() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	to, err := sink.NewPrometheusSinkFrom(sink.PrometheusOpts{Registerer: registry})
	if err == nil { // nothing else is in the registry, so there is no error
		_, _ = gometrics.NewGlobal(&gometrics.Config{
			ServiceName: "nomad", TimerGranularity: time.Millisecond,
			AllowedPrefixes: []string{"nomad.raft."},
			// The server reports the first four itself; the rest are the workings of the log's store.
			BlockedPrefixes: []string{"nomad.raft.peers", "nomad.raft.lastIndex", "nomad.raft.appliedIndex", "nomad.raft.commitIndex", "nomad.raft.boltdb.txstats"},
		}, to)
	}
	return registry
})
