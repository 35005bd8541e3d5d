//go:build linux

package discovery

import (
	"context"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/relay"
)

func doorOf(in launch.Input, services []*model.Service) relay.Door {
	in.Task = nil // the group's services are named in the group's scope
	door, scope := relay.Door{AllocID: in.Alloc.ID}, in.Scope()
	for _, s := range services {
		door.Services = append(door.Services, scope.Expand(s.Name))
	}
	return door
}

// AwaitRequests turns new connections away from some of an allocation's services,
// and returns once the open ones have no request under way, or after so long.
func (d *Discovery) AwaitRequests(ctx context.Context, in launch.Input, services []*model.Service, within time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	d.relay.AwaitRequests(ctx, doorOf(in, services))
}

// AdmitRequests undoes AwaitRequests.
func (d *Discovery) AdmitRequests(ctx context.Context, in launch.Input, services []*model.Service) error {
	return d.relay.AdmitRequests(ctx, doorOf(in, services))
}
