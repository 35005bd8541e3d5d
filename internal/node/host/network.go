//go:build linux

package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
	"caravan/internal/node/discovery"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource/network"
	"caravan/internal/node/runtime/container"
	"caravan/internal/spec/driverspec"
)

// JoinGroup makes or repairs what the tasks of a group share: its network
// namespace and its place in the mesh. It is called before every start, when a
// running allocation is adopted, and after an update in place. in.Task is nil.
// The result is nil on the host's network.
func (h *Host) JoinGroup(ctx context.Context, in launch.Input) (*model.AllocNetworkStatus, error) {
	mode := in.Group().NetworkMode()
	if mode == model.NetworkModeHost {
		for _, task := range in.Group().Tasks {
			if err := h.networks.Adopt(network.TaskID(in.Alloc.ID, task.Name), in.Alloc.Namespace); err != nil {
				return nil, err
			}
		}
		return nil, h.discovery.Join(ctx, in, "")
	}
	spec := network.Spec{ID: in.Alloc.ID, Mode: mode, Team: in.Alloc.Namespace, Ports: h.groupPorts(in)}
	if strings.HasPrefix(mode, "cni/") {
		spec.CNIArgs = cniArgs(in)
	}
	namespace, err := h.ensureMapped(ctx, spec)
	if err == nil {
		err = h.discovery.Join(ctx, in, namespace.Path)
	}
	if err != nil {
		return nil, err
	}
	return &model.AllocNetworkStatus{InterfaceName: namespace.Interface, Address: namespace.IP, AddressIPv6: namespace.IPv6}, nil
}

// ensureMapped makes or repairs a namespace, and has the relay carry those of its ports that the kernel cannot.
func (h *Host) ensureMapped(ctx context.Context, spec network.Spec) (*network.Namespace, error) {
	_, existed := h.networks.Find(spec.ID)
	if !existed {
		// Those of an earlier namespace would count as taken.
		if err := h.discovery.Forward(ctx, spec.ID, "", nil); err != nil {
			return nil, err
		}
	}
	namespace, err := h.networks.Ensure(ctx, spec)
	if err != nil {
		return nil, err
	}
	return namespace, h.discovery.Forward(ctx, spec.ID, namespace.Path, namespace.Forwards(spec.Ports))
}

// cniArgs returns the job's own, and those that tell the plugins whose network it is.
func cniArgs(in launch.Input) map[string]string {
	a, scope := in.Alloc, in.Scope()
	args := map[string]string{
		"NOMAD_REGION": a.Job.Region, "NOMAD_NAMESPACE": a.Namespace, "NOMAD_JOB_ID": a.JobID, "NOMAD_GROUP_NAME": a.TaskGroup, "NOMAD_ALLOC_ID": a.ID,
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
func (h *Host) groupPorts(in launch.Input) []network.Port {
	var ports []network.Port
	for _, in.Task = range append([]*model.Task{nil}, in.Group().Tasks...) {
		for _, p := range in.Ports() {
			i := slices.IndexFunc(ports, func(known network.Port) bool { return known.HostIP == p.HostIP && known.Host == p.Host })
			if i < 0 {
				// As in Nomad, a node that names no host networks answers on all its addresses.
				ports = append(ports, network.Port{HostIP: p.HostIP, AnyAddress: len(h.options.Config.Client.HostNetworks) == 0, Host: p.Host, To: p.To})
			} else if ports[i].To == 0 {
				ports[i].To = p.To
			}
		}
	}
	return ports
}

// containerConfig reads the config of in.Task if it runs an image, and is empty for any other.
func containerConfig(in launch.Input, config map[string]any) *driverspec.Container {
	c, err := in.Driver().Container(config)
	if err != nil {
		return &driverspec.Container{} // the driver reports it
	}
	return c
}

// JoinTask finishes l.Network before a start: the namespace to join, and the
// hosts and resolver files. Its IP is the one that address_mode = "driver" gives.
func (h *Host) JoinTask(ctx context.Context, in launch.Input, l *launch.Launch) error {
	c := containerConfig(in, l.Config)
	if !driverspec.NetworkIsOurs(c.NetworkMode) {
		return nil
	}
	scope := in.Scope()
	owner, namespace, err := h.taskNamespace(ctx, in, l, c)
	if err != nil {
		return err
	}
	files := network.Files{ID: owner, Team: l.Namespace, Namespace: namespace, Hostname: scope.Expand(groupNetwork(in).Hostname)}
	if namespace != nil {
		l.Network.NamespacePath, l.Network.IP = namespace.Path, namespace.IP
		if c.AdvertiseIPv6Address {
			l.Network.IP = cmp.Or(namespace.IPv6, namespace.IP)
		}
	}
	if l.Isolation == driverspec.Unisolated {
		return nil
	}
	if owner != l.AllocID {
		files.Hostname = cmp.Or(c.Hostname, files.Hostname)
	}
	if files.Hostname == "" && namespace != nil {
		files.Hostname = defaultHostname(l.AllocID)
	} else if files.Hostname == "" {
		files.Hostname, _ = os.Hostname()
	}
	files.ExtraHosts = extraHosts(in, l, c, namespace, owner == l.AllocID)
	dns := model.Val(groupNetwork(in).DNS)
	expand := func(values []string) (expanded []string) {
		for _, value := range values {
			expanded = append(expanded, scope.Expand(value))
		}
		return expanded
	}
	files.DNS = network.DNS{Servers: expand(dns.Servers), Searches: expand(dns.Searches), Options: expand(dns.Options)}
	if len(dns.Servers) == 0 && discovery.WantsNoDNS(in.Group()) {
		files.DNS.Servers = network.HostServers()
	}
	if err := checkNames(files, c); err != nil {
		return driver.Permanent(err)
	}
	paths, err := h.networks.WriteFiles(h.filesDir(l.AllocID, owner), files)
	if err != nil {
		return err
	}
	l.Network.Hostname, l.Network.HostsFile, l.Network.ResolvFile, l.Network.HostnameFile = files.Hostname, paths.Hosts, paths.Resolver, paths.Hostname
	return container.WithUsualUmask(func() error { return h.writeOwnFiles(l, c, files) })
}

// defaultHostname is the allocation's short ID, or more of it where that is all digits, which resolvers would read as an address.
func defaultHostname(allocID string) string {
	short := model.ShortID(allocID)
	if strings.Trim(short, "0123456789") == "" {
		return fmt.Sprintf("%.13s", allocID)
	}
	return short
}

// filesDir is out of every task's reach, so that none can put a link in a file's place.
func (h *Host) filesDir(allocID, owner string) string {
	return filepath.Join(h.options.Dir, "etc", allocID, owner)
}

// taskNamespace returns a task's network namespace, which is nil for the host's,
// and the name under which those who share it keep their files.
func (h *Host) taskNamespace(ctx context.Context, in launch.Input, l *launch.Launch, c *driverspec.Container) (string, *network.Namespace, error) {
	own, grouped := network.TaskID(l.AllocID, l.Task), l.Network.Mode != model.NetworkModeHost
	for _, label := range c.Ports {
		if !slices.ContainsFunc(l.Network.Ports, func(p launch.Port) bool { return p.Label == label }) {
			return "", nil, driver.Permanent(errNoPort(label, l.Network.Ports))
		}
	}
	switch {
	case c.NetworkMode == "none":
		namespace, err := h.networks.Ensure(ctx, network.Spec{ID: own, Mode: "none"})
		return own, namespace, err
	case grouped && c.NetworkMode == "host":
		return own, nil, nil
	case grouped:
		namespace, ok := h.networks.Find(l.AllocID)
		if !ok {
			return "", nil, fmt.Errorf("the network namespace of allocation %s has gone", model.ShortID(l.AllocID))
		}
		return l.AllocID, namespace, nil
	case c.Image == "" || c.NetworkMode == "host":
		return l.AllocID, nil, nil
	}
	spec := network.Spec{ID: own, Mode: model.NetworkModeBridge, Team: l.Namespace}
	for _, p := range l.Network.Ports {
		if _, mapped := c.PortMap[p.Label]; p.Task || mapped || slices.Contains(c.Ports, p.Label) {
			spec.Ports = append(spec.Ports, network.Port{HostIP: p.HostIP, Host: p.Host, To: p.To})
		}
	}
	if needsFreshNetwork(in, c) {
		if err := h.networks.Remove(ctx, own); err != nil {
			return "", nil, err
		}
	}
	namespace, err := h.ensureMapped(ctx, spec)
	return own, namespace, err
}

// needsFreshNetwork reports whether a container may have left links, routes or
// rules in its namespace, which Docker would not show its next run. One that a sibling shares is kept.
func needsFreshNetwork(in launch.Input, c *driverspec.Container) bool {
	mayChange := c.Privileged || slices.ContainsFunc(c.CapAdd, func(name string) bool {
		name = strings.TrimPrefix(strings.ToLower(name), "cap_")
		return name == "net_admin" || name == "all"
	})
	return mayChange && !slices.ContainsFunc(in.Group().Tasks, func(t *model.Task) bool {
		mode, _ := t.Config["network_mode"].(string)
		return strings.HasPrefix(mode, "container:") || strings.HasPrefix(mode, "task:")
	})
}

func errNoPort(label string, ports []launch.Port) error {
	var labels []string
	for _, p := range ports {
		labels = append(labels, p.Label)
	}
	return fmt.Errorf("port %q not found: declare it in the group's network block%s", label, suggest.Hint(label, labels))
}

// checkNames judges what goes into the generated files, after interpolation.
func checkNames(files network.Files, c *driverspec.Container) error {
	for _, server := range slices.Concat(files.DNS.Servers, c.DNSServers) {
		if _, err := netip.ParseAddr(server); err != nil {
			return fmt.Errorf("the DNS server %q is not an IP address", server)
		}
	}
	return errors.Join(
		network.CheckWords("the hostname", files.Hostname, c.Hostname),
		network.CheckWords("the extra_hosts entry", files.ExtraHosts...),
		network.CheckWords("the DNS server", slices.Concat(files.DNS.Servers, c.DNSServers)...),
		network.CheckWords("the DNS search domain", slices.Concat(files.DNS.Searches, c.DNSSearchDomains)...),
		network.CheckWords("the DNS option", slices.Concat(files.DNS.Options, c.DNSOptions)...),
	)
}

// extraHosts returns the extra_hosts of all the group's tasks. In a shared
// network, it adds the names that tasks give themselves, so that those resolve.
func extraHosts(in launch.Input, l *launch.Launch, own *driverspec.Container, namespace *network.Namespace, shared bool) (entries []string) {
	for _, in.Task = range in.Group().Tasks {
		c := own
		if in.Task.Name != l.Task {
			if in.Task.Config["extra_hosts"] == nil && in.Task.Config["hostname"] == nil {
				continue
			}
			scope := in.Scope()
			c = containerConfig(in, scope.ExpandConfig(in.Task.Config))
			// What only that task's templates can fill in is added when it starts.
			c.ExtraHosts = slices.DeleteFunc(c.ExtraHosts, func(entry string) bool { return len(scope.Unresolved(entry)) > 0 })
		}
		entries = append(entries, c.ExtraHosts...)
		if c.Hostname != "" && shared {
			entries = append(entries, c.Hostname+":"+cmp.Or(model.Val(namespace).IP, "127.0.0.1"))
		}
	}
	return entries
}

// writeOwnFiles gives a task the resolver and hostname files that its own settings call for.
func (h *Host) writeOwnFiles(l *launch.Launch, c *driverspec.Container, shared network.Files) error {
	prefix := filepath.Join(filepath.Dir(l.Network.HostsFile), l.TaskID)
	if c.Hostname != "" && c.Hostname != shared.Hostname {
		l.Network.HostnameFile = prefix + ".hostname"
		if err := os.WriteFile(l.Network.HostnameFile, []byte(c.Hostname+"\n"), 0o644); err != nil {
			return err
		}
	}
	if len(c.DNSServers)+len(c.DNSSearchDomains)+len(c.DNSOptions) == 0 {
		return nil
	}
	files := shared
	dns := &files.DNS
	for into, own := range map[*[]string][]string{&dns.Servers: c.DNSServers, &dns.Searches: c.DNSSearchDomains, &dns.Options: c.DNSOptions} {
		if len(own) > 0 {
			*into = own
		}
	}
	l.Network.ResolvFile = prefix + ".resolv.conf"
	return h.networks.WriteResolver(l.Network.ResolvFile, files)
}
