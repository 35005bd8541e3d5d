//go:build linux

package artifact

import (
	"context"
	"fmt"
	"net"

	"golang.org/x/sys/unix"

	"caravan/internal/node/resource/network"
	"caravan/internal/node/runtime/cgroup"
)

// Reach is what a download may use of the node. The zero value is all that the agent has.
type Reach struct {
	// Network is the path of the network namespace to connect from, and Resolver that of a resolv.conf which works there.
	Network, Resolver string
	// NoLogins keeps git from the SSH keys and the home folder of the agent's user, and a bucket from the machine's role.
	NoLogins bool
}

func (r Reach) dial(ctx context.Context, protocol, address string) (net.Conn, error) {
	return network.Dial(ctx, r.Network, protocol, address)
}

// within calls do on a thread whose child processes have this reach.
func (r Reach) within(do func() error) error {
	if r.Network == "" {
		return do()
	}
	return network.Inside(r.Network, func() error {
		if err := cgroup.OwnMounts(); err != nil {
			return err
		}
		err := unix.Mount(r.Resolver, "/etc/resolv.conf", "", unix.MS_BIND, "")
		if err != nil && err != unix.ENOENT {
			return fmt.Errorf("give git the task's resolver: %w", err)
		}
		return do()
	})
}
