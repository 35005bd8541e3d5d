//go:build linux

package allocnet

import (
	"context"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/discovery"
	"caravan/internal/node/launch"
)

// MeshAddress returns the host and port at which the mesh reaches a service of the group, if it does.
func (n *Networks) MeshAddress(in launch.Input, s *model.Service) string {
	return discovery.MeshAddress(in, s)
}

// AwaitRequests has the mesh take nothing new to some of an allocation's services,
// and returns once what it has open to them is finished, or after so long.
func (n *Networks) AwaitRequests(ctx context.Context, in launch.Input, services []*model.Service, within time.Duration) {
	n.discovery.AwaitRequests(ctx, in, services, within)
}

// AdmitRequests undoes AwaitRequests.
func (n *Networks) AdmitRequests(ctx context.Context, in launch.Input, services []*model.Service) error {
	return n.discovery.AdmitRequests(ctx, in, services)
}

// Problems lists what holds an allocation back, for "why". It must be quick.
func (n *Networks) Problems(allocID string) []model.Problem {
	return slices.Concat(n.discovery.Problems(allocID), n.cluster.problems(allocID))
}

// MeshMetrics counts the mesh's traffic on this node, for each source and destination.
func (n *Networks) MeshMetrics(ctx context.Context, emit func(name string, value float64, labels ...string)) {
	for _, t := range n.discovery.Traffic(ctx) {
		side := "source"
		if t.Inbound {
			side = "destination"
		}
		for name, value := range map[string]int64{
			"connections_total": t.Connections, "open_connections": t.Open, "refusals_total": t.Refusals, "dial_errors_total": t.DialErrors,
			"sent_bytes_total": t.SentBytes, "received_bytes_total": t.ReceivedBytes,
		} {
			emit("caravan.mesh."+name, float64(value), "side", side, "source", t.Source.Name, "source_namespace", t.Source.Namespace,
				"destination", t.Destination.Name, "destination_namespace", t.Destination.Namespace)
		}
	}
}
