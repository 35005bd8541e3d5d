package cluster

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync"

	"caravan/internal/base/cloud/discover"
	"caravan/internal/spec/config"
)

// Resolve turns names, with or without a port, into every address that they
// have. It returns those that it found even if others fail.
func Resolve(ctx context.Context, names []string, defaultPort int) (addresses []string, err error) {
	for _, name := range names {
		if discover.Asks(name) {
			// A command that came by the API would run as the agent.
			err = errors.Join(err, errors.New("provider= and exec= work only in an agent's configuration: give an address or a DNS name"))
			continue
		}
		host, port, unsplit := net.SplitHostPort(name)
		if unsplit != nil {
			host, port = strings.Trim(name, "[]"), strconv.Itoa(defaultPort)
		}
		found, failure := net.DefaultResolver.LookupHost(ctx, host)
		for _, ip := range found {
			addresses = append(addresses, net.JoinHostPort(ip, port))
		}
		err = errors.Join(err, failure)
	}
	return addresses, err
}

// JoinAll greets the servers that names lead to, and counts those that answered.
func (c *Cluster) JoinAll(ctx context.Context, names []string) (joined int, err error) {
	return JoinEach(ctx, names, func(ctx context.Context, addr string) error {
		_, err := c.Join(ctx, addr)
		return err
	})
}

// JoinEach calls join on every address that names lead to, all at once, and counts its successes.
func JoinEach(ctx context.Context, names []string, join func(ctx context.Context, addr string) error) (joined int, err error) {
	addresses, err := Resolve(ctx, names, config.Default().Ports.Serf)
	var mu sync.Mutex
	var greetings sync.WaitGroup
	for _, addr := range addresses {
		greetings.Go(func() {
			failure := join(ctx, addr)
			mu.Lock()
			defer mu.Unlock()
			err = errors.Join(err, failure)
			if failure == nil {
				joined++
			}
		})
	}
	greetings.Wait()
	return joined, err
}
