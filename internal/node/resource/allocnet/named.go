//go:build linux

package allocnet

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/miekg/dns"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/nameserver"
	"caravan/internal/node/resource/network"
	"caravan/internal/spec/driverspec"
)

// A named network is a team of its own on the node's bridge, whose members find each other by DNS.

// announce gives a container its names on its network.
func (n *Networks) announce(ctx context.Context, l *launch.Launch, c *driverspec.Container, files *network.Files) error {
	for _, alias := range c.NetworkAliases {
		if _, ok := dns.IsDomainName(alias); !ok || strings.ContainsFunc(alias, unicode.IsSpace) {
			return driver.Permanent(fmt.Errorf("network_aliases: %.100q cannot be the name of a host", alias))
		}
	}
	if len(files.DNS.Options) == 0 {
		files.DNS.Options = []string{"ndots:0"} // so that a name is asked for as it is, before any search domain is added
	}
	member := nameserver.Neighbour{
		Network: network.Named(l.Namespace, c.NetworkMode), Addresses: []string{files.Namespace.IP, files.Namespace.IPv6},
		Names: append([]string{l.Task + "-" + l.AllocID, files.Hostname}, c.NetworkAliases...),
	}
	return n.discovery.Announce(ctx, files.ID, member)
}
