//go:build linux

package allocnet

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource/network"
	"caravan/internal/node/runtime/container"
	"caravan/internal/spec/driverspec"
)

// containerNetworkMode returns in.Task's network_mode, and whether it is a container at all.
func containerNetworkMode(in launch.Input) (mode string, isContainer bool) {
	if in.Driver().Isolation != driverspec.Image {
		return "", false
	}
	mode, _ = in.Task.Config["network_mode"].(string)
	if mode != "" {
		mode = in.Scope().Expand(mode)
	}
	return mode, true
}

// onHostNetwork reports whether in.Task reaches all that the agent does.
func onHostNetwork(in launch.Input) bool {
	mode, isContainer := containerNetworkMode(in)
	return mode == "host" || !isContainer && in.Group().NetworkMode() == model.NetworkModeHost
}

// Origin is where connections are made from. Its zero value is the host.
type Origin struct {
	Namespace string // its path
	Resolver  string // a resolv.conf for it
}

// ForDownloads returns where in.Task's artifacts are fetched from. Unless there is an error, the caller calls release.
func (n *Networks) ForDownloads(ctx context.Context, in launch.Input) (from Origin, release func(), err error) {
	files, release, err := n.downloadNetwork(ctx, in)
	if err != nil || files.Namespace == nil {
		return Origin{}, release, err
	}
	dir := n.filesDir(in.Alloc.ID, files.ID)
	from = Origin{files.Namespace.Path, filepath.Join(dir, network.TaskID("downloads", in.Task.Name))}
	err = container.WithUsualUmask(func() error { return os.MkdirAll(dir, 0o755) })
	if err == nil {
		err = n.manager.WriteResolver(from.Resolver, files)
	}
	if err != nil {
		release()
	}
	return from, release, err
}

// downloadNetwork returns the namespace from which to fetch in.Task's artifacts, which is nil for the host's.
func (n *Networks) downloadNetwork(ctx context.Context, in launch.Input) (files network.Files, release func(), err error) {
	files, release = network.Files{ID: in.Alloc.ID, Team: in.Alloc.Namespace}, func() {}
	if in.Alloc.Job.MayReachHost() || onHostNetwork(in) {
		return files, release, nil
	}
	mode, _ := containerNetworkMode(in)
	if mode != "none" && in.Group().NetworkMode() != model.NetworkModeHost {
		namespace, ok := n.findGroup(in)
		if !ok {
			return files, release, fmt.Errorf("the network namespace of allocation %s has gone", model.ShortID(in.Alloc.ID))
		}
		files.Namespace = namespace
		return files, release, nil
	}
	// A container's own namespace is made at its start, so one like it stands in.
	files.ID = network.TaskID(in.Alloc.ID, in.Task.Name+"/downloads")
	spec := network.Spec{ID: files.ID, Mode: model.NetworkModeBridge, Team: files.Team}
	if mode == "none" {
		spec.Mode = mode
	}
	files.Namespace, err = n.manager.Ensure(ctx, spec)
	return files, func() { _ = n.manager.Remove(context.WithoutCancel(ctx), spec.ID) }, err // else it goes with the allocation
}

// DialCheck connects for a check. Unless the job has host-access, it reaches the allocation's own
// ports and what its tasks could. taskIPs are the addresses that the running containers have.
func (n *Networks) DialCheck(ctx context.Context, in launch.Input, taskIPs []string, address string) (net.Conn, error) {
	from, err := n.checkNetwork(in, taskIPs, address)
	if err != nil {
		return nil, err
	}
	conn, err := network.Dial(ctx, from, "tcp", address)
	ip, _, _ := net.SplitHostPort(address)
	if err != nil && from != "" && net.ParseIP(ip).IsLoopback() {
		err = fmt.Errorf("%w (tried inside the allocation's network; the host's loopback needs the capability host-access)", err)
	}
	return conn, err
}

// checkNetwork returns the path of the namespace to dial from, which is empty for the host's.
func (n *Networks) checkNetwork(in launch.Input, taskIPs []string, address string) (string, error) {
	ip, _, _ := net.SplitHostPort(address)
	if group, ok := n.findGroup(in); ok && group.Member != "" && ip == group.IP { // which the host has no route to
		return group.Path, nil
	}
	fromHost := in.Alloc.Job.MayReachHost()
	ids := []string{in.Alloc.ID}
	if in.Task != nil {
		ids = slices.Insert(ids, 0, network.TaskID(in.Alloc.ID, in.Task.Name))
	}
	for _, in.Task = range in.Group().Tasks {
		fromHost = fromHost || onHostNetwork(in)
		ids = append(ids, network.TaskID(in.Alloc.ID, in.Task.Name))
	}
	var inside string
	for _, id := range ids {
		namespace, ok := n.manager.Find(id)
		if !ok {
			continue
		}
		// From inside, since the mesh closes a service's port to the host.
		if ip != "" && (ip == namespace.IP || ip == namespace.IPv6) {
			return namespace.Path, nil
		}
		fromHost = fromHost || n.manager.Maps(id, address)
		if inside == "" {
			inside = namespace.Path
		}
	}
	switch {
	case fromHost || slices.Contains(taskIPs, ip):
		return "", nil
	case inside != "":
		return inside, nil
	case len(taskIPs) == 0:
		return "", fmt.Errorf("dial tcp %s: no task has started: %w", address, syscall.ECONNREFUSED)
	}
	// The containers are on a Docker engine's own network, which maps their ports.
	for _, port := range n.groupPorts(in) {
		if net.JoinHostPort(port.HostIP, strconv.Itoa(port.Host)) == address {
			return "", nil
		}
	}
	return "", fmt.Errorf("%s is not the allocation's own: on a Docker engine's network, a check of it "+
		"needs the capability host-access", address)
}
