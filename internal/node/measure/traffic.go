//go:build linux

package measure

import (
	"context"
	"slices"
	"strings"
	"time"

	"caravan/internal/model/history"
)

// counters are the totals of one subject's traffic. Its Latency is a sum of seconds, and Open is no total.
type counters [history.Metrics]float64

// trafficMeter has them as they last were.
type trafficMeter struct {
	last map[history.Subject]*counters
}

// trafficMetric says what each counter of the mesh and the ingress is for.
func trafficMetric(name, code string) (history.Metric, bool) {
	switch name {
	case "caravan.mesh.connections_total":
		return history.Connections, true
	case "caravan.mesh.open_connections":
		return history.Open, true
	case "caravan.mesh.refusals_total":
		return history.Refusals, true
	case "caravan.mesh.dial_errors_total", "caravan.ingress.errors_total":
		return history.Errors, true
	case "caravan.mesh.sent_bytes_total":
		return history.NetIn, true
	case "caravan.mesh.received_bytes_total":
		return history.NetOut, true
	case "caravan.ingress.latency_seconds_count":
		return history.Requests, true
	case "caravan.ingress.latency_seconds_sum":
		return history.Latency, true
	}
	return history.Refusals, name == "caravan.ingress.requests_total" && code == "4xx"
}

func readTraffic(ctx context.Context, s *Sampler) map[history.Subject]*counters {
	all := map[history.Subject]*counters{}
	s.Traffic(ctx, func(name string, value float64, labels ...string) {
		label := func(name string) string {
			for pair := range slices.Chunk(labels, 2) {
				if pair[0] == name {
					return pair[1]
				}
			}
			return ""
		}
		m, kept := trafficMetric(name, label("code"))
		if !kept {
			return
		}
		subject := history.Subject{Kind: history.OfIngress, Namespace: label("namespace"), Service: label("service"), Route: label("route")}
		if strings.HasPrefix(name, "caravan.mesh.") {
			subject = history.Subject{
				Kind: history.OfMesh, Namespace: label("destination_namespace"), Service: label("destination"),
				CallerNamespace: label("source_namespace"), Caller: label("source"), Inbound: label("side") == "destination",
			}
		}
		if all[subject] == nil {
			all[subject] = new(counters)
		}
		all[subject][m] += value
	})
	return all
}

// read returns a sample for each subject that has had any traffic. The first call only learns the counters.
func (t *trafficMeter) read(ctx context.Context, s *Sampler, length time.Duration) (samples []sample) {
	now := readTraffic(ctx, s)
	if t.last == nil {
		t.last = now
		return nil
	}
	// A subject that is missing keeps its counters: a busy relay may not have answered.
	for subject, total := range now {
		before := t.last[subject]
		t.last[subject] = total
		if before == nil || total[history.Connections] < before[history.Connections] || total[history.Requests] < before[history.Requests] {
			before = new(counters) // its process has started anew
		}
		if *total != *before || total[history.Open] > 0 {
			samples = append(samples, trafficSample(subject, total, before, length))
		}
	}
	if len(t.last) > 2*len(now)+1000 {
		t.last = now
	}
	return samples
}

func trafficSample(subject history.Subject, total, before *counters, length time.Duration) sample {
	out := sample{Subject: subject}
	rates := []history.Metric{history.Requests, history.Errors, history.Refusals}
	if subject.Kind == history.OfMesh {
		rates = []history.Metric{history.Connections, history.Errors, history.Refusals, history.NetIn, history.NetOut}
		out.set(history.Open, total[history.Open])
	}
	for _, m := range rates {
		out.set(m, rate(total[m], before[m], length))
	}
	if requests := total[history.Requests] - before[history.Requests]; requests > 0 {
		out.set(history.Latency, max(0, total[history.Latency]-before[history.Latency])/requests)
	}
	return out
}
