//go:build linux

package allocnet

import (
	"cmp"
	"context"
	"fmt"
	"os"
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

// containerConfig reads the config of in.Task if it runs an image, and is empty for any other.
func containerConfig(in launch.Input, config map[string]any) *driverspec.Container {
	c, err := in.Driver().Container(config)
	if err != nil {
		return &driverspec.Container{} // the driver reports it
	}
	return c
}

// Attach finishes l.Network before a start: the namespace to join, and the
// hosts and resolver files. Its IP is the one that address_mode = "driver" gives.
func (n *Networks) Attach(ctx context.Context, in launch.Input, l *launch.Launch) error {
	c := containerConfig(in, l.Config)
	isNamed := driverspec.NamesANetwork(c.NetworkMode) && !n.options.OnEngine(l.Driver)
	if !driverspec.NetworkIsOurs(c.NetworkMode) && !isNamed {
		return nil
	}
	scope := in.Scope()
	owner, namespace, err := n.taskNamespace(ctx, in, l, c)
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
	if model.Val(namespace).Member != "" && len(files.DNS.Options) == 0 {
		files.DNS.Options = []string{"ndots:0"} // so that a short name is asked for as it is, before any search domain is added
	}
	if err := checkNames(files, c); err != nil {
		return driver.Permanent(err)
	}
	if isNamed {
		if err := n.announce(ctx, l, c, &files); err != nil {
			return err
		}
	}
	paths, err := n.manager.WriteFiles(n.filesDir(l.AllocID, owner), files)
	if err != nil {
		return err
	}
	l.Network.Hostname = files.Hostname
	l.Network.HostsFile = paths.Hosts
	l.Network.ResolvFile = paths.Resolver
	l.Network.HostnameFile = paths.Hostname
	return container.WithUsualUmask(func() error { return n.writeOwnFiles(l, c, files) })
}

// taskNamespace returns a task's network namespace, which is nil for the host's,
// and the name under which those who share it keep their files.
func (n *Networks) taskNamespace(
	ctx context.Context, in launch.Input, l *launch.Launch, c *driverspec.Container,
) (string, *network.Namespace, error) {
	own, grouped := network.TaskID(l.AllocID, l.Task), l.Network.Mode != model.NetworkModeHost
	for _, label := range c.Ports {
		if !slices.ContainsFunc(l.Network.Ports, func(p launch.Port) bool { return p.Label == label }) {
			return "", nil, driver.Permanent(errNoPort(label, l.Network.Ports))
		}
	}
	isNamed := driverspec.NamesANetwork(c.NetworkMode)
	switch {
	case isNamed && grouped && len(c.Ports) > 0:
		return "", nil, driver.Permanent(fmt.Errorf("the group's ports lead to its own network, and the task is on the network %q: "+
			"remove the group's network mode, or the task's", c.NetworkMode))
	case isNamed:
	case c.NetworkMode == "none":
		namespace, err := n.manager.Ensure(ctx, network.Spec{ID: own, Mode: "none"})
		return own, namespace, err
	case grouped && c.NetworkMode == "host":
		return own, nil, nil
	case grouped:
		namespace, ok := n.findGroup(in)
		if !ok {
			return "", nil, fmt.Errorf("the network namespace of allocation %s has gone", model.ShortID(l.AllocID))
		}
		return l.AllocID, namespace, nil
	case c.Image == "" || c.NetworkMode == "host":
		return l.AllocID, nil, nil
	}
	spec := network.Spec{ID: own, Mode: model.NetworkModeBridge, Team: l.Namespace}
	if isNamed {
		spec.Team = network.Named(l.Namespace, c.NetworkMode)
	}
	for _, p := range l.Network.Ports {
		if slices.Contains(c.Ports, p.Label) {
			spec.Ports = append(spec.Ports, network.Port{HostIP: p.HostIP, Host: p.Host, To: p.To})
		}
	}
	if needsFreshNetwork(in, c) {
		if err := n.manager.Remove(ctx, own); err != nil {
			return "", nil, err
		}
	}
	namespace, err := n.ensureMapped(ctx, spec)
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
