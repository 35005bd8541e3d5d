//go:build linux

package allocnet

import (
	"context"
	"maps"
	"slices"
	"strings"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
	"caravan/internal/node/resource/network"
)

// Acquire makes or repairs what the tasks of a group share: its network namespace and its place in the mesh.
func (n *Networks) Acquire(ctx context.Context, in launch.Input, into *resource.Holding) (err error) {
	into.Network, err = n.joinGroup(ctx, in)
	return err
}

func (n *Networks) joinGroup(ctx context.Context, in launch.Input) (*model.AllocNetworkStatus, error) {
	mode := in.Group().NetworkMode()
	if mode == model.NetworkModeHost {
		for _, task := range in.Group().Tasks {
			if err := n.manager.Adopt(network.TaskID(in.Alloc.ID, task.Name), in.Alloc.Namespace); err != nil {
				return nil, err
			}
		}
		return nil, n.discovery.Join(ctx, in, "")
	}
	if mode == model.NetworkModeCluster {
		return n.joinCluster(ctx, in)
	}
	spec := network.Spec{ID: in.Alloc.ID, Mode: mode, Team: in.Alloc.Namespace, Ports: n.groupPorts(in)}
	if strings.HasPrefix(mode, "cni/") {
		spec.CNIArgs = cniArgs(in)
	}
	namespace, err := n.ensureMapped(ctx, spec)
	if err == nil {
		err = n.discovery.Join(ctx, in, namespace.Path)
	}
	if err != nil {
		return nil, err
	}
	return &model.AllocNetworkStatus{InterfaceName: namespace.Interface, Address: namespace.IP, AddressIPv6: namespace.IPv6}, nil
}

// ensureMapped makes or repairs a namespace, and has the relay carry those of its ports that the kernel cannot.
func (n *Networks) ensureMapped(ctx context.Context, spec network.Spec) (*network.Namespace, error) {
	_, existed := n.manager.Find(spec.ID)
	if !existed {
		// Those of an earlier namespace would count as taken.
		if err := n.discovery.Forward(ctx, spec.ID, "", nil); err != nil {
			return nil, err
		}
	}
	namespace, err := n.manager.Ensure(ctx, spec)
	if err != nil {
		return nil, err
	}
	return namespace, n.discovery.Forward(ctx, spec.ID, namespace.Path, namespace.Forwards(spec.Ports))
}

// cniArgs returns the job's own, and those that tell the plugins whose network it is.
func cniArgs(in launch.Input) map[string]string {
	a, scope := in.Alloc, in.Scope()
	args := map[string]string{
		"NOMAD_REGION": a.Job.Region, "NOMAD_NAMESPACE": a.Namespace, "NOMAD_JOB_ID": a.JobID, "NOMAD_GROUP_NAME": a.TaskGroup,
		"NOMAD_ALLOC_ID": a.ID,
	}
	maps.DeleteFunc(args, func(_, value string) bool { return strings.ContainsAny(value, ";=") }) // which the protocol cannot carry
	for key, value := range model.Val(groupNetwork(in).CNI).Args {
		args[key] = scope.Expand(value)
	}
	return args
}

func groupNetwork(in launch.Input) *model.NetworkResource {
	if networks := in.Group().Networks; len(networks) > 0 {
		return networks[0]
	}
	return &model.NetworkResource{}
}

// groupPorts returns the ports of the group and of all its tasks, with each port_map applied.
func (n *Networks) groupPorts(in launch.Input) []network.Port {
	var ports []network.Port
	onLoopback := map[string]bool{}
	for _, p := range groupNetwork(in).Ports() {
		onLoopback[p.Label] = p.HostNetwork == model.LoopbackNetwork
	}
	for _, in.Task = range append([]*model.Task{nil}, in.Group().Tasks...) {
		for _, p := range in.Ports() {
			i := slices.IndexFunc(ports, func(known network.Port) bool { return known.HostIP == p.HostIP && known.Host == p.Host })
			if i < 0 {
				// As in Nomad, a node that names no host networks answers on all its addresses.
				ports = append(ports, network.Port{
					HostIP: p.HostIP, Host: p.Host, To: p.To,
					AnyAddress: len(n.options.Config.Client.HostNetworks) == 0 && !onLoopback[p.Label],
				})
			} else if ports[i].To == 0 {
				ports[i].To = p.To
			}
		}
	}
	return ports
}
