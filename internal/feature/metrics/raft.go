package metrics

import (
	"sync"
	"time"

	gometrics "github.com/hashicorp/go-metrics/compat"
	promsink "github.com/hashicorp/go-metrics/compat/prometheus"
	"github.com/prometheus/client_golang/prometheus"
)

// raftMeasures holds what the Raft library measures: commit times, elections and the leader's
// contact with its followers. Nomad has the same library, so the names are Nomad's.
type raftMeasures struct {
	totals *prometheus.Registry
	recent *gometrics.InmemSink
	pushed pushedSink
}

// raftMetrics is shared, as the library reports to one sink a process.
var raftMetrics = sync.OnceValue(func() *raftMeasures {
	return &raftMeasures{totals: prometheus.NewRegistry(), recent: gometrics.NewInmemSink(10*time.Second, 20*time.Second)}
})

// keep starts to keep them. Prometheus's summaries hold most of a megabyte, so they are kept only on request.
func (m *raftMeasures) keep(forPrometheus bool) {
	sinks := gometrics.FanoutSink{m.recent, &m.pushed}
	if forPrometheus {
		// It fails only if the process has a server already.
		if totals, err := promsink.NewPrometheusSinkFrom(promsink.PrometheusOpts{Registerer: m.totals}); err == nil {
			sinks = append(sinks, totals)
		}
	}
	_, _ = gometrics.NewGlobal(&gometrics.Config{ // its filters are plain, so it cannot fail
		ServiceName: "nomad", TimerGranularity: time.Millisecond,
		AllowedPrefixes: []string{"nomad.raft."},
		// The server reports the first four itself; the last is the workings of the log's store.
		BlockedPrefixes: []string{
			"nomad.raft.peers", "nomad.raft.lastIndex", "nomad.raft.appliedIndex", "nomad.raft.commitIndex", "nomad.raft.boltdb.txstats",
		},
	}, sinks)
}

// lastInterval returns the counters and timings of the last ten seconds.
func (m *raftMeasures) lastInterval() gometrics.MetricsSummary {
	shown, _ := m.recent.DisplayMetrics(nil, nil)
	summary, _ := shown.(gometrics.MetricsSummary)
	return summary
}
