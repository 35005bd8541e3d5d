package agent

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"caravan/internal/feature/directory"
	"caravan/internal/model"
	"caravan/internal/node/nameserver"
)

// serveDNS answers for services and nodes on the DNS address, if there is one.
func (a *Agent) serveDNS() error {
	address := a.config.Listen.DNS
	if address == "" {
		return nil
	}
	udp, err := net.ListenPacket("udp", address)
	var tcp net.Listener
	if err == nil {
		tcp, err = net.Listen("tcp", address)
		if err != nil {
			udp.Close()
		}
	}
	if err != nil && a.config.Listen.DNSOptional {
		return nil
	} else if err != nil {
		return fmt.Errorf("listen for DNS (set ports.dns or addresses.dns to another): %w", err)
	}
	// Other names are passed on for this machine and its tasks alone, so that the address is no open resolver.
	bridge, _ := netip.ParsePrefix(a.config.Client.BridgeNetworkSubnet)
	names := nameserver.New(nameserver.Options{ResolvConf: "/etc/resolv.conf",
		CallsFrom: callsFrom, MayForward: func(client netip.Addr) bool {
			return client.IsLoopback() || a.config.Client.Enabled && bridge.Contains(client)
		}})
	a.loops.Go(func() { names.Serve(a.ctx, udp, tcp) })
	a.loops.Go(func() {
		// Not before the first question, since a directory is built anew at every change.
		select {
		case <-names.Asked():
			a.followDirectory(names.SetDirectory)
		case <-a.ctx.Done():
		}
	})
	return nil
}

func (a *Agent) followDirectory(see func(*model.Directory)) {
	if a.server == nil {
		a.link.AsNode().FollowDirectory(a.ctx, func(d *model.Directory) error {
			see(d)
			return nil
		})
		return
	}
	const gather = 50 * time.Millisecond
	for pause := time.Duration(0); a.pause(pause); pause = max(pause, gather) {
		began, watch := time.Now(), a.server.Store.Watch()
		see(directory.Build(watch, a.config, a.server.Cluster.Members()))
		pause = 10 * time.Since(began)
		// Servers come and go with no change to the store.
		ctx, cancel := context.WithTimeout(a.ctx, 10*time.Second)
		_ = a.server.Store.Wait(ctx, watch)
		cancel()
	}
}
