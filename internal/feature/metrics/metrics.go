// Package metrics shows an agent's figures as JSON or for Prometheus, as far as the caller may see them.
package metrics

import (
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/server"
)

// New declares the capability.
func New() feature.Feature {
	open := func(s *server.Server) { raftMetrics().keep(s.Config().Telemetry.PrometheusMetrics) }
	return feature.Feature{Name: "metrics", Routes: routes(), Server: server.Extension{Open: open}}
}

func routes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/metrics", Permission: httpapi.Public(), Handle: readMetrics, Traits: httpapi.Local,
			Summary: "Shows those of the agent's metrics that the token may see, as JSON or for Prometheus.",
			Query:   []string{"format"}, Answer: metricsAnswer{},
		},
		{
			Method: httpapi.Get, Path: metricsScopePath, Permission: httpapi.Anyone(), Handle: readMetricsScope, Traits: httpapi.Unsynced,
			Summary: "Tells a node which metrics a token may see.", Answer: metricsScope{},
		},
	}
}
