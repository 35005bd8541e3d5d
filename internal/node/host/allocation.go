//go:build linux

package host

import (
	"context"
	"fmt"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/network"
)

// JoinGroup makes or repairs what the tasks of a group share: its network
// namespace and its place in the mesh. It is called before every start, when a
// running allocation is adopted, and after an update in place. in.Task is nil.
// The result is nil on the host's network.
func (h *Host) JoinGroup(ctx context.Context, in launch.Input) (*model.AllocNetworkStatus, error) {
	mode := in.Group().NetworkMode()
	if mode == model.NetworkModeHost {
		return nil, nil
	}
	spec := network.Spec{ID: in.Alloc.ID, Mode: mode, CNIArgs: model.Val(in.Group().Networks[0].CNI).Args}
	for _, p := range in.Ports() {
		spec.Ports = append(spec.Ports, network.Port{HostIP: p.HostIP, Host: p.Host, To: p.To})
	}
	namespace, err := h.networks.Ensure(ctx, spec)
	if err != nil {
		return nil, err
	}
	return &model.AllocNetworkStatus{InterfaceName: namespace.Interface, Address: namespace.IP, AddressIPv6: namespace.IPv6}, nil
}

// JoinTask finishes l.Network before a start: the namespace to join, and the
// hosts and resolver files. Its IP is the one that address_mode = "driver" gives.
func (h *Host) JoinTask(_ context.Context, in launch.Input, l *launch.Launch) error {
	if namespace, ok := h.networks.Find(in.Alloc.ID); ok {
		l.Network.NamespacePath, l.Network.IP = namespace.Path, namespace.IP
	}
	return nil
}

// Fetch downloads one artifact of in.Task. The loop remembers which it has fetched.
// An error is tried again by the restart policy, unless driver.Permanent marks it.
func (h *Host) Fetch(_ context.Context, _ launch.Input, artifact *model.TaskArtifact) error {
	return fmt.Errorf("this node cannot fetch %s", artifact.GetterSource)
}

// MeshAddress returns the host and port at which the mesh reaches a service of the group, if it does.
func (h *Host) MeshAddress(launch.Input, *model.Service) string { return "" }

// Problems lists what holds an allocation back, for "why". It must be quick.
func (h *Host) Problems(string) []model.Problem { return nil }

// Release removes all that an allocation holds here, once its last task has
// ended. It may be called twice, and for an allocation that never started.
func (h *Host) Release(ctx context.Context, allocID string) error {
	return h.networks.Release(ctx, allocID)
}
