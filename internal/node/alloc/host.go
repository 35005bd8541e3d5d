//go:build linux

package alloc

import (
	"context"
	"net"
	"time"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
	"caravan/internal/node/runtime/keeper"
)

// Host is what the runners need of their machine. Package host has the real one, and says what each method does.
type Host interface {
	Drivers() map[string]driver.Driver
	Resources() resource.List
	Network() Network
	Fetch(ctx context.Context, in launch.Input, declared *model.TaskArtifact) error
}

// Network is what services and their checks need of the node's networks.
type Network interface {
	DialCheck(ctx context.Context, in launch.Input, taskIPs []string, address string) (net.Conn, error)
	MeshAddress(in launch.Input, s *model.Service) string
	Problems(allocID string) []model.Problem
	AwaitRequests(ctx context.Context, in launch.Input, services []*model.Service, within time.Duration)
	AdmitRequests(ctx context.Context, in launch.Input, services []*model.Service) error
}

// Keeper is what the runners need of the keeper, besides what their drivers do.
type Keeper interface {
	IDs() []string
	LimitLogs(id string, logs keeper.Logs) error
}

// Link is the part of *link.Client that the runners use.
type Link interface {
	Report(*model.AllocStatus)
	WaitReported(ctx context.Context, allocID string) error
	Status() link.Status
	AsNode() link.Caller
}
