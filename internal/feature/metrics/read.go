package metrics

import (
	"bytes"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/server"
)

// measure works out every figure when it is asked for, so that an idle agent spends nothing on metrics.
func measure(a *httpapi.API, scope metricsScope, emit server.Emit) {
	withHost := func(name string, value float64, labels ...string) {
		if !scope.shows(name, labels) {
			return
		}
		if !a.Config.Telemetry.DisableHostname {
			labels = append([]string{"host", a.Config.Name}, labels...)
		}
		emit(name, value, labels...)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	for name, value := range map[string]uint64{
		"alloc_bytes": memory.Alloc, "sys_bytes": memory.Sys, "heap_objects": memory.HeapObjects,
		"malloc_count": memory.Mallocs, "free_count": memory.Frees,
		"total_gc_pause_ns": memory.PauseTotalNs, "total_gc_runs": uint64(memory.NumGC), "num_goroutines": uint64(runtime.NumGoroutine()),
	} {
		withHost("nomad.runtime."+name, float64(value))
	}
	for class := 2; class <= 5; class++ {
		withHost("caravan.http.requests_total", float64(a.Answered(class)), "status", strconv.Itoa(class)+"xx")
	}
	if a.Server != nil {
		a.Server.Metrics(withHost)
	}
	if a.Agent != nil {
		a.Agent.Metrics(withHost)
	}
	if a.Node != nil {
		a.Node.Metrics(withHost)
	}
}

// metrics is a Prometheus collector whose series are not known beforehand.
type metrics struct {
	api   *httpapi.API
	scope metricsScope
}

func (*metrics) Describe(chan<- *prometheus.Desc) {}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	flat := strings.NewReplacer(".", "_", "-", "_")
	measure(m.api, m.scope, func(name string, value float64, labels ...string) {
		name, kind := flat.Replace(name), prometheus.GaugeValue
		if strings.HasPrefix(name, "caravan_") && strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		if metric, err := prometheus.NewConstMetric(prometheus.NewDesc(name, name, nil, labelMap(labels)), kind, value); err == nil {
			out <- metric
		}
	})
}

func labelMap(labels []string) map[string]string {
	named := make(map[string]string, len(labels)/2)
	for i := 0; i+1 < len(labels); i += 2 {
		named[labels[i]] = labels[i+1]
	}
	return named
}

type shownGauge struct {
	Name   string
	Value  float64
	Labels map[string]string
}

type metricsAnswer struct {
	Timestamp string
	Gauges    []shownGauge
	Counters  any
	Points    []any
	Samples   any
}

func readMetrics(c *httpapi.Call) (any, error) {
	scope, err := scopeOf(c)
	if err != nil {
		return nil, err
	}
	if c.Query.Get("format") == "prometheus" {
		return readPrometheus(c, scope)
	}
	var gauges []shownGauge
	measure(c.API, scope, func(name string, value float64, labels ...string) {
		gauges = append(gauges, shownGauge{name, value, labelMap(labels)})
	})
	recent := raftMetrics().lastInterval()
	return metricsAnswer{
		Timestamp: time.Now().UTC().Truncate(time.Second).String(), Gauges: gauges,
		Counters: recent.Counters, Points: []any{}, Samples: recent.Samples,
	}, nil
}

func readPrometheus(c *httpapi.Call, scope metricsScope) (any, error) {
	if !c.Config.Telemetry.PrometheusMetrics {
		return nil, fault.New(http.StatusUnsupportedMediaType, "Prometheus is not enabled")
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(&metrics{c.API, scope}, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	families, err := prometheus.Gatherers{registry, raftMetrics().totals}.Gather()
	if err != nil {
		c.API.Logger.Warn("some metrics are left out", "error", err)
	}
	var text bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return nil, err
		}
	}
	return httpapi.Raw{ContentType: "text/plain; version=0.0.4; charset=utf-8", Data: text.Bytes()}, nil
}
