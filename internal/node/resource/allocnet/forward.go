//go:build linux

package allocnet

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource/network"
)

// endpoint is an address, and the namespace to dial it from. That is empty for the host's.
type endpoint struct {
	namespace, host string
	port            int
}

// DialPort connects to any port of a network that is the allocation's own, and on the host's only to those that it was given.
// The port is a number or a label. With no in.Task, each task's network is tried.
func (n *Networks) DialPort(ctx context.Context, in launch.Input, port string) (conn net.Conn, first error) {
	tasks := in.Group().Tasks
	if in.Task != nil {
		tasks = []*model.Task{in.Task}
	}
	var endpoints []endpoint
	var declared []string
	for _, in.Task = range tasks {
		endpoints = append(endpoints, n.endpointsOf(in, port)...)
		for _, p := range in.Ports() {
			declared = append(declared, fmt.Sprintf("%s (%d)", p.Label, p.Inner()))
		}
	}
	for i, e := range endpoints {
		if slices.Index(endpoints, e) < i {
			continue
		}
		conn, err := network.Dial(ctx, e.namespace, "tcp", net.JoinHostPort(e.host, strconv.Itoa(e.port)))
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, fmt.Errorf("nothing takes connections on port %d of the allocation: %w", e.port, err))
	}
	slices.Sort(declared)
	known := cmp.Or(strings.Join(slices.Compact(declared), ", "), "none")
	if _, notNumber := strconv.ParseUint(port, 10, 16); notNumber != nil {
		return nil, cmp.Or(first, fmt.Errorf("the allocation has no port %.64q; it has: %s", port, known))
	}
	return nil, cmp.Or(first, fmt.Errorf("the allocation is on the host's network, where only its declared ports can be reached: %s", known))
}

func (n *Networks) endpointsOf(in launch.Input, port string) (all []endpoint) {
	number, notNumber := strconv.ParseUint(port, 10, 16)
	ports := in.Ports()
	i := slices.IndexFunc(ports, func(p launch.Port) bool { return p.Label == port })
	namespace, own := n.manager.Find(network.TaskID(in.Alloc.ID, in.Task.Name))
	if !own && !onHostNetwork(in) {
		namespace, own = n.manager.Find(in.Alloc.ID)
	}
	if own {
		if i >= 0 {
			number = uint64(ports[i].Inner())
		} else if notNumber != nil {
			return nil
		}
		for _, host := range []string{"127.0.0.1", namespace.IP, "::1"} {
			if host != "" {
				all = append(all, endpoint{namespace.Path, host, int(number)})
			}
		}
		return all
	}
	if i < 0 && notNumber == nil {
		i = slices.IndexFunc(ports, func(p launch.Port) bool { return p.Host == int(number) || p.To > 0 && p.To == int(number) })
	}
	if i < 0 {
		return nil
	}
	all = append(all, endpoint{"", ports[i].HostIP, ports[i].Host})
	if onHostNetwork(in) { // else a stranger would answer there
		all = append(all, endpoint{"", "127.0.0.1", ports[i].Host})
	}
	return all
}
