package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/base/disk"
	"caravan/internal/link"
	"caravan/internal/server/cluster"
	"caravan/internal/spec/config"
)

func (a *Agent) newLink() *link.Client {
	options := link.ClientOptions{
		Dialer: link.Dialer{Region: a.config.Region}, Logger: a.logs.Logger("client"),
		Wrap: func(node http.Handler) http.Handler { return a.api.ForServers(node) },
	}
	if a.config.Server.Enabled {
		options.Fixed, options.Servers = true, func(context.Context) []string { return []string{a.config.Advertise.RPC} }
		options.Dialer.Connect = func(ctx context.Context, addr string) (net.Conn, error) { return a.server.Connect(ctx, addr) }
		return link.NewClient(options)
	}
	if a.config.TLS.RPC {
		options.Dialer.TLS = a.tls.DialRPC()
	}
	options.Introduction = a.introduction
	// The configured servers may all be gone by the next start.
	path := filepath.Join(a.config.DataDir, "servers.json")
	options.Servers, options.Learned = a.configuredServers, func(servers []string) {
		data, _ := json.Marshal(servers) // holds only strings
		if err := disk.WriteFile(path, data); err != nil {
			a.logger.Warn("cannot note the servers' addresses", "error", err)
		}
	}
	client := link.NewClient(options)
	var learned []string
	if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &learned) == nil {
		client.SetServers(learned)
	}
	return client
}

func (a *Agent) configuredServers(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	names := a.find(ctx, a.config.Client.Servers, a.config.Client.ServerJoin.RetryInterval)
	if a.config.Consul.ClientAutoJoin {
		names = slices.Concat(names, a.serversInConsul(ctx, "rpc"))
	}
	addresses, err := cluster.Resolve(ctx, names, config.Default().Ports.RPC)
	if err != nil && len(addresses) == 0 {
		a.logger.Warn("cannot find the servers", "error", err)
	}
	return addresses
}

// joinServers greets the configured servers until this one has a leader, and again whenever it has none, since they may
// have moved. It also goes on until all have answered once, since some may be of a region that is yet to start.
func (a *Agent) joinServers() {
	join, members := a.config.Server.ServerJoin, a.server.Cluster
	if len(join.StartJoin) > 0 {
		if joined, err := a.server.JoinAll(a.ctx, a.findNow(a.ctx, join.StartJoin)); joined == 0 {
			a.halt(fmt.Errorf("no server in start_join answered (retry_join would keep trying): %w", err))
		}
	}
	inConsul := a.config.Consul.Address != "" && a.config.Consul.ServerAutoJoin
	if len(join.RetryJoin) == 0 && !inConsul {
		if self := members.Self(); self.ClusterID == "" && len(join.StartJoin) == 0 {
			alone := "bootstrap_expect = 1"
			if a.managesTLS() {
				alone = "to found a new cluster move " + a.file("tls") + " away and start with -secure"
			}
			a.logger.Warn("this server waits for others: join it with `caravan server join`, or set server_join.retry_join, or " + alone)
		}
		return
	}
	began, failures, lastWarned := time.Now(), 0, ""
	var allAnswered bool
	var nextRound time.Time
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, max(join.RetryInterval, 100*time.Millisecond), 3*time.Second) {
		leader, _ := members.Leader()
		isLone := members.Raft().State() == raft.Leader && len(members.Others()) == 0 && len(a.server.Regions.Members()) == 0
		if leader.ID == "" || isLone || !allAnswered && time.Now().After(nextRound) {
			names := a.find(a.ctx, join.RetryJoin, join.RetryInterval)
			if inConsul {
				names = slices.Concat(names, a.serversInConsul(a.ctx, "serf"))
			}
			_, err := a.server.JoinAll(a.ctx, names)
			allAnswered = err == nil && a.finder.foundAll(join.RetryJoin)
			nextRound = time.Now().Add(min(join.RetryInterval, time.Since(began)/4))
			if _, refused := errors.AsType[*link.Refusal](err); err != nil && err.Error() != lastWarned &&
				(refused || time.Since(began) > 5*time.Second) {
				lastWarned = err.Error()
				a.logger.Warn("cannot join every server; still trying", "error", err)
			}
			// Tries come faster than retry_interval, so retry_max counts in its units.
			failures++
			if join.RetryMax > 0 && len(members.Others()) == 0 && failures > join.RetryMax && members.Self().ClusterID == "" &&
				time.Since(began) > time.Duration(join.RetryMax)*join.RetryInterval {
				a.halt(fmt.Errorf("no server was joined within retry_max (%d) tries: %v", join.RetryMax,
					cmp.Or(err, errors.New("none was found"))))
			}
		}
		if !a.pause(pause) {
			return
		}
	}
}
