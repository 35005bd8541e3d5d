//go:build linux

package allocnet

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"caravan/internal/model"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource/network"
	"caravan/internal/spec/driverspec"
)

// defaultHostname is the allocation's short ID, or more of it where that is all digits, which resolvers would read as an address.
func defaultHostname(allocID string) string {
	short := model.ShortID(allocID)
	if strings.Trim(short, "0123456789") == "" {
		return fmt.Sprintf("%.13s", allocID)
	}
	return short
}

// filesDir is out of every task's reach, so that none can put a link in a file's place.
func (n *Networks) filesDir(allocID, owner string) string {
	return filepath.Join(n.options.Dir, "etc", allocID, owner)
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
func extraHosts(
	in launch.Input, l *launch.Launch, own *driverspec.Container, namespace *network.Namespace, shared bool,
) (entries []string) {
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
func (n *Networks) writeOwnFiles(l *launch.Launch, c *driverspec.Container, shared network.Files) error {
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
	for into, own := range map[*[]string][]string{
		&dns.Servers: c.DNSServers, &dns.Searches: c.DNSSearchDomains, &dns.Options: c.DNSOptions,
	} {
		if len(own) > 0 {
			*into = own
		}
	}
	l.Network.ResolvFile = prefix + ".resolv.conf"
	return n.manager.WriteResolver(l.Network.ResolvFile, files)
}
