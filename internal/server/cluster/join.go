package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"

	"caravan/internal/spec/config"
)

// Resolve turns names, with or without a port, into every address that they
// have. It returns those that it found even if others fail.
func Resolve(ctx context.Context, names []string, defaultPort int) (addresses []string, err error) {
	for _, name := range names {
		if strings.Contains(name, "provider=") {
			err = errors.Join(err, fmt.Errorf("%q asks a cloud provider for servers, which Caravan does not do: "+
				"list addresses or a DNS name", strings.Fields(name)[0]))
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
	addresses, err := Resolve(ctx, names, config.Default().Ports.Serf)
	var mu sync.Mutex
	var greetings sync.WaitGroup
	for _, addr := range addresses {
		greetings.Go(func() {
			_, failure := c.Join(ctx, addr)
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
