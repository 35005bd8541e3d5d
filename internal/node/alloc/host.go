//go:build linux

package alloc

import (
	"context"
	"net"

	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/keeper"
)

// Host is what the runners need of their machine. Package host has the real one, and says what each method does.
type Host interface {
	Drivers() map[string]driver.Driver
	JoinGroup(ctx context.Context, in launch.Input) (*model.AllocNetworkStatus, error)
	JoinTask(ctx context.Context, in launch.Input, l *launch.Launch) error
	Fetch(ctx context.Context, in launch.Input, declared *model.TaskArtifact) error
	DialCheck(ctx context.Context, in launch.Input, taskIPs []string, address string) (net.Conn, error)
	MeshAddress(in launch.Input, s *model.Service) string
	Problems(allocID string) []model.Problem
	Release(ctx context.Context, allocID string) error
}

// Keeper is what the runners need of the keeper, besides what their drivers do.
type Keeper interface {
	IDs() []string
	LimitLogs(id string, logs keeper.Logs) error
}
