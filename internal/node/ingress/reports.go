//go:build linux

package ingress

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"caravan/internal/model"
	"caravan/internal/model/route"
	"caravan/internal/node/proxy"
)

// Handle adds the routes on which the servers ask things of the ingress.
func (a *Agent) Handle(mux *http.ServeMux) {
	handle(mux, route.ChallengePath, func(ctx context.Context, c route.Challenge) (any, error) {
		if len(a.generations()) == 0 {
			return nil, errors.New("its process has not started")
		}
		return nil, a.askAll(ctx, route.ChallengePath, c)
	})
	handle(mux, route.FinishPath, func(ctx context.Context, ids []string) (any, error) {
		return nil, a.askAll(ctx, route.FinishPath, ids)
	})
}

func (a *Agent) askAll(ctx context.Context, path string, in any) (err error) {
	for _, generation := range a.generations() {
		err = errors.Join(err, a.ask(ctx, generation, path, in, nil))
	}
	return err
}

// Loads returns the traffic of the services that scale by it. It reports false if there are none, or it is not known.
func (a *Agent) Loads(ctx context.Context) (all []model.ServiceLoad, known bool) {
	if !a.anyService(func(s summary) bool { return s.scales }) {
		return nil, false
	}
	for _, generation := range a.generations() {
		var loads []model.ServiceLoad
		known = a.askBriefly(ctx, generation, loadPath, nil, &loads) == nil // the newest decides
		all = append(all, loads...)
	}
	return all, known
}

// Metrics counts each route's requests, errors and latency.
func (a *Agent) Metrics(ctx context.Context, emit func(name string, value float64, labels ...string)) {
	type series struct {
		model.MeshName
		route, name, label, value string
	}
	sums, open := map[series]float64{}, 0
	for _, generation := range a.generations() {
		var s status
		var routes []traffic
		_ = a.askBriefly(ctx, generation, statusPath, nil, &s) // one that is starting has counted nothing
		_ = a.askBriefly(ctx, generation, trafficPath, nil, &routes)
		open += s.Open
		for _, t := range routes {
			add := func(name string, amount float64, label, value string) {
				sums[series{t.Service, t.Route, name, label, value}] += amount
			}
			for class := 1; class < len(t.ByClass); class++ {
				add("requests_total", float64(t.ByClass[class]), "code", strconv.Itoa(class)+"xx")
			}
			add("errors_total", float64(t.ByClass[5]), "", "")
			add("latency_seconds_sum", t.Seconds, "", "")
			var below int64
			for i, count := range t.ByLatency {
				bound := "+Inf"
				if i < len(proxy.LatencyBounds) {
					bound = strconv.FormatFloat(proxy.LatencyBounds[i].Seconds(), 'f', -1, 64)
				}
				below += count
				add("latency_seconds_bucket", float64(below), "le", bound)
			}
			add("latency_seconds_count", float64(below), "", "")
		}
	}
	if len(a.generations()) > 0 {
		emit("caravan.ingress.open_connections", float64(open))
	}
	for s, sum := range sums {
		labels := []string{"namespace", s.Namespace, "service", s.Name, "route", s.route}
		if s.label != "" {
			labels = append(labels, s.label, s.value)
		}
		emit("caravan.ingress."+s.name, sum, labels...)
	}
}
