//go:build linux

package driver

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"

	"caravan/internal/link"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/config"
)

// Machine is what a node lends its drivers.
type Machine struct {
	Config *config.Agent
	Dir    string // the node's private state folder
	Logger *slog.Logger
	Keeper *keeper.Client
	Link   *link.Client // nil in some tests
	// Routes are what the drivers answer for the servers.
	Routes http.ServeMux
	// Cgroups is nil if the agent cannot make them, and NoCgroups then says why.
	Cgroups   *cgroup.Tree
	NoCgroups error
	Gateway   netip.Addr   // the host's address on the bridge
	Subnet    netip.Prefix // the bridge's
	// Judge is the gate's verdict on a launch: an error, or the settings that its host-access opens.
	Judge func(*launch.Launch) (opened []string, err error)

	shared   []any
	services []Service
}

// Shared returns the machine's one value of a type that several drivers use, and opens it for the first that asks.
// It is for an Opener to call.
func Shared[T any](m *Machine, open func(*Machine) (T, error)) (T, error) {
	for _, part := range m.shared {
		if found, ok := part.(T); ok {
			return found, nil
		}
	}
	part, err := open(m)
	if err == nil {
		m.shared = append(m.shared, part)
	}
	return part, err
}

// Grouped is a Handle whose processes may be in a cgroup of the machine's.
type Grouped interface {
	Group() (_ cgroup.Group, has bool)
}

// Service is work that a driver does beside its tasks, such as removing what is unused.
type Service interface {
	// Run works until ctx ends. live tells whether an allocation may still run tasks.
	Run(ctx context.Context, live func(allocID string) bool)
	// Close stops what runs in the agent. Tasks go on.
	Close()
}

// Serve has the node run a service. It is for an Opener to call.
func (m *Machine) Serve(s Service) { m.services = append(m.services, s) }

// Services returns those that the drivers have added.
func (m *Machine) Services() []Service {
	return m.services
}
