package cli

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
	"caravan/internal/server/cluster"
)

func operatorCommands() []*command {
	return []*command{
		{
			name: "operator raft list-peers", setup: raftPeers,
			summary: "List the servers that hold the log",
			example: "operator raft list-peers -stale",
		},
		{
			name: "operator raft remove-peer", setup: raftRemove,
			summary: "Take a server out of the quorum",
			example: "operator raft remove-peer -peer-address 10.0.0.3:4647",
		},
		{
			name: "operator raft mend", args: "FOLDER", local: true, setup: raftMend,
			summary: "Have a stopped server with a damaged folder fetch everything anew",
			example: "operator raft mend /var/lib/caravan/server",
		},
		{
			name: "operator raft transfer-leadership", setup: raftTransfer,
			summary: "Make another server the leader",
			example: "operator raft transfer-leadership -peer-address 10.0.0.2:4647",
		},
		{
			name: "operator scheduler get-config", setup: schedulerGet,
			summary: "Show how the cluster places work",
			example: "operator scheduler get-config",
		},
		{
			name: "operator scheduler set-config", setup: schedulerSet,
			summary: "Change how the cluster places work",
			example: "operator scheduler set-config -scheduler-algorithm spread",
		},
		{
			name: "operator autopilot get-config", setup: autopilotGet,
			summary: "Show when servers are promoted and removed",
			example: "operator autopilot get-config",
		},
		{
			name: "operator autopilot set-config", setup: autopilotSet,
			summary: "Change when servers are promoted and removed",
			example: "operator autopilot set-config -min-quorum 3",
		},
		{
			name: "operator autopilot health", setup: autopilotHealth,
			summary: "Show each server's health, and how many may fail",
			example: "operator autopilot health",
		},
		{
			name: "operator root keyring list", setup: keyringList,
			summary: "List the keys that encrypt variables and sign identities",
			example: "operator root keyring list",
		},
		{
			name: "operator root keyring rotate", setup: keyringRotate,
			summary: "Start using a new key",
			example: "operator root keyring rotate -now -full",
		},
		{
			name: "operator root keyring remove", args: "ID", setup: keyringRemove,
			summary: "Delete a key that is not in use",
			example: "operator root keyring remove 4840e32b",
		},
		{
			name: "operator gossip keyring generate", aliases: []string{"operator keygen"}, local: true, setup: gossipKey,
			summary: "Print a new key for server.encrypt",
			example: "operator gossip keyring generate",
		},
		{
			name: "operator metrics", setup: operatorMetrics,
			summary: "Print the agent's metrics",
			example: "operator metrics -format prometheus",
		},
	}
}

func raftPeers(c *call) func() error {
	c.formatFlags()
	stale := c.boolFlag("stale", "Let any server answer, as when there is no leader")
	return func() error {
		raft, err := get[api.RaftConfiguration](c, withQuery(route("operator/raft/configuration"), "stale", *stale))
		return showList(c, raft.Servers, err, "No peers", "Node|ID|Address|State|Voter|RaftProtocol", func(s *api.RaftServer) row {
			return row{s.Node, s.ID, s.Address, map[bool]string{true: "leader", false: "follower"}[s.Leader], s.Voter, s.RaftProtocol}
		})
	}
}

// onPeer declares the two ways to name a server, and passes the chosen one on as a query.
func (c *call) onPeer(path string, act func(path, peer string) error) func() error {
	id, address := c.textFlag("peer-id", "<id> The server's ID"), c.textFlag("peer-address", "<address> Or its RPC address")
	return func() error {
		if (*id == "") == (*address == "") {
			return errors.New("give either -peer-id or -peer-address")
		}
		return act(withQuery(route(path), "id", *id, "address", *address), *id+*address)
	}
}

func raftRemove(c *call) func() error {
	return c.onPeer("operator/raft/peer", func(path, peer string) error { return c.done(c.delete(path), "Removed peer %q", peer) })
}

func raftMend(c *call) func() error {
	return func() error {
		keptAt, err := cluster.Mend(c.args[0])
		return c.done(err, "Start the agent: it joins as a new server, and the leader sends it everything. The old files are in %s\n"+
			"That needs other servers with a leader. An only server comes back from a snapshot: see docs/recovery.md.", keptAt)
	}
}

func raftTransfer(c *call) func() error {
	return c.onPeer("operator/raft/transfer-leadership", func(path, peer string) error {
		return c.done(c.send(path, nil), "Transferred leadership to peer %q", peer)
	})
}

// schedulerConfig is Nomad's, with Caravan's interval.
type schedulerConfig struct {
	api.SchedulerConfiguration
	RebalanceInterval model.DurationText `json:",omitempty"`
}

type schedulerAnswer struct {
	SchedulerConfig schedulerConfig
	api.QueryMeta
}

func schedulerGet(c *call) func() error {
	c.formatFlags()
	return func() error {
		reply, err := get[schedulerAnswer](c, route("operator/scheduler/configuration"))
		return c.show(reply, err, func() {
			s := reply.SchedulerConfig
			p := s.PreemptionConfig
			c.pairs(row{"Scheduler Algorithm", s.SchedulerAlgorithm}, row{"Memory Oversubscription", s.MemoryOversubscriptionEnabled},
				row{"Reject Job Registration", s.RejectJobRegistration}, row{"Pause Eval Broker", s.PauseEvalBroker},
				row{"Preemption System Scheduler", p.SystemSchedulerEnabled},
				row{"Preemption Service Scheduler", p.ServiceSchedulerEnabled},
				row{"Preemption Batch Scheduler", p.BatchSchedulerEnabled}, row{
					"Preemption SysBatch Scheduler", p.SysBatchSchedulerEnabled,
				},
				row{"Rebalance Interval", time.Duration(s.RebalanceInterval).String()}, row{"Modify Index", s.ModifyIndex})
		})
	}
}

// overlay calls load, which replaces what the flags point to, and then sets the given flags again.
func (c *call) overlay(load func() error) error {
	given := map[*flag.Flag]string{}
	c.flags.Visit(func(f *flag.Flag) {
		if _, holdsValue := f.Value.(flag.Getter); holdsValue {
			given[f] = f.Value.String()
		}
	})
	errs := []error{load()}
	for f, value := range given {
		errs = append(errs, f.Value.Set(value))
	}
	return errors.Join(errs...)
}

var errConflict = errors.New("the configuration was changed meanwhile, and is left as it is; try again")

func schedulerSet(c *call) func() error {
	var s api.SchedulerConfiguration
	index := c.optionalFlag("check-index", "<index> Change it only if its modify index is still this")
	c.flags.StringVar((*string)(&s.SchedulerAlgorithm), "scheduler-algorithm", "", "<binpack|spread> Fill few nodes, or use all evenly")
	c.flags.BoolVar(&s.MemoryOversubscriptionEnabled, "memory-oversubscription", false, "Let tasks use up to memory_max")
	c.flags.BoolVar(&s.RejectJobRegistration, "reject-job-registration", false, "Take jobs only from management tokens")
	c.flags.BoolVar(&s.PauseEvalBroker, "pause-eval-broker", false, "Schedule nothing")
	const nodeLimit = "node-limit-for-feasibility-checks"
	c.flags.UintVar(&s.NodeLimitForFeasibilityChecks, nodeLimit, 0, "")
	interval := c.flags.Duration("rebalance-interval", 0, "<duration> Rebalance this often; 0 is never")
	p := &s.PreemptionConfig
	for kind, field := range map[string]*bool{
		"system": &p.SystemSchedulerEnabled, "sysbatch": &p.SysBatchSchedulerEnabled, "batch": &p.BatchSchedulerEnabled,
		"service": &p.ServiceSchedulerEnabled,
	} {
		c.flags.BoolVar(field, "preempt-"+kind+"-scheduler", false, "Let "+kind+" jobs evict those of lower priority")
	}
	return func() error {
		err := c.overlay(func() error {
			reply, _, err := c.client.Operator().SchedulerGetConfiguration(nil)
			if err == nil {
				s = *reply.SchedulerConfig
			}
			return err
		})
		if err != nil {
			return err
		}
		if c.given(nodeLimit) {
			c.warn("-" + nodeLimit + " is stored, and has no effect: it tunes Nomad's scheduler")
		}
		if index.value != nil {
			s.ModifyIndex = *index.value
		}
		wanted := struct {
			api.SchedulerConfiguration
			RebalanceInterval *model.DurationText `json:",omitempty"`
		}{SchedulerConfiguration: s}
		if c.given("rebalance-interval") {
			wanted.RebalanceInterval = new(model.DurationText(*interval))
		}
		path := route("operator/scheduler/configuration") + fmt.Sprint("?cas=", s.ModifyIndex)
		reply, err := put[api.SchedulerSetConfigurationResponse](c, path, wanted)
		if err == nil && !reply.Updated {
			err = errConflict
		}
		return c.done(err, "Scheduler configuration updated!")
	}
}

func autopilotGet(c *call) func() error {
	c.formatFlags()
	return func() error {
		a, _, err := c.client.Operator().AutopilotGetConfiguration(nil)
		return c.show(a, err, func() {
			c.printf("CleanupDeadServers = %v\nLastContactThreshold = %v\nMaxTrailingLogs = %v\nMinQuorum = %v\n"+
				"ServerStabilizationTime = %v",
				a.CleanupDeadServers, a.LastContactThreshold, a.MaxTrailingLogs, a.MinQuorum, a.ServerStabilizationTime)
			c.printf("EnableRedundancyZones = %v\nDisableUpgradeMigration = false\nEnableCustomUpgrades = false", a.EnableRedundancyZones)
		})
	}
}

func autopilotSet(c *call) func() error {
	var a api.AutopilotConfiguration
	c.flags.BoolVar(&a.CleanupDeadServers, "cleanup-dead-servers", false, "Remove servers that have failed")
	c.flags.DurationVar(&a.LastContactThreshold, "last-contact-threshold", 0,
		"<duration> How long a healthy server may go without the leader")
	c.flags.Uint64Var(&a.MaxTrailingLogs, "max-trailing-logs", 0, "<count> How far a healthy server may lag")
	c.flags.BoolVar(&a.EnableRedundancyZones, "enable-redundancy-zones", false, "Have one server of each redundancy_zone vote")
	c.flags.UintVar(&a.MinQuorum, "min-quorum", 0, "<count> Never remove servers below this many")
	c.flags.DurationVar(&a.ServerStabilizationTime, "server-stabilization-time", 0,
		"<duration> How long a server must be healthy before it votes")
	return func() error {
		if err := loadUnderFlags(c, route("operator/autopilot/configuration"), &a); err != nil {
			return err
		}
		changed, _, err := c.client.Operator().AutopilotCASConfiguration(&a, nil)
		if err == nil && !changed {
			err = errConflict
		}
		return c.done(err, "Configuration updated!")
	}
}

func autopilotHealth(c *call) func() error {
	c.formatFlags()
	return func() error {
		// An unhealthy cluster answers with an error status, and the same report.
		reply, err := c.do(http.MethodGet, route("operator/autopilot/health"), nil, nil)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		var h api.OperatorHealthReply
		if reply.StatusCode != http.StatusOK && reply.StatusCode != http.StatusTooManyRequests {
			return refusal(reply)
		}
		err = json.NewDecoder(reply.Body).Decode(&h)
		return c.show(h, err, func() {
			c.printf("Healthy: %v\nFailureTolerance: %d\nLeader: %s\nServers:", h.Healthy, h.FailureTolerance, h.Leader)
			c.table("ID|Name|Address|SerfStatus|Version|Leader|Voter|Healthy|LastContact|LastTerm|LastIndex|StableSince",
				rowsOf(h.Servers, func(s api.ServerHealth) row {
					return row{
						s.ID, s.Name, s.Address, s.SerfStatus, s.Version, s.Leader, s.Voter, s.Healthy, s.LastContact, s.LastTerm,
						s.LastIndex, stamp(s.StableSince),
					}
				}))
		})
	}
}

func (c *call) showKeys(keys []*api.RootKeyMeta, err error) error {
	return showList(c, keys, err, "No keys", "Key|State|Create Time|Publish Time", func(k *api.RootKeyMeta) row {
		return row{c.id(k.KeyID), k.State, stampNanos(k.CreateTime), stampNanos(k.PublishTime)}
	})
}

func keyringList(c *call) func() error {
	c.formatFlags()
	return func() error { return c.showKeys(get[[]*api.RootKeyMeta](c, route("operator/keyring/keys"))) }
}

func keyringRotate(c *call) func() error {
	c.verboseFlag()
	full, now := c.boolFlag("full", "Encrypt every variable again with the new key"), c.boolFlag("now", "Use the key at once")
	later := c.flags.Duration("prepublish", 0, "<duration> Publish the key now, and use it after this long")
	return func() error {
		if *now == (*later != 0) {
			return errors.New("give either -now or -prepublish, which gives those who verify identities time to learn the key")
		}
		options := &api.KeyringRotateOptions{Full: *full}
		if *later != 0 {
			options.PublishTime = time.Now().Add(*later).UnixNano()
		}
		key, _, err := c.client.Keyring().Rotate(options, nil)
		return c.showKeys([]*api.RootKeyMeta{key}, err)
	}
}

func keyringRemove(c *call) func() error {
	force := c.boolFlag("force", "Even if something still needs the key")
	return func() error {
		keys, err := get[[]*api.RootKeyMeta](c, route("operator/keyring/keys"))
		keys = slices.DeleteFunc(keys, func(k *api.RootKeyMeta) bool { return !strings.HasPrefix(k.KeyID, c.args[0]) })
		if len(keys) != 1 {
			return cmp.Or(err, fmt.Errorf("%q matches %s", c.args[0], plural(len(keys), "key")))
		}
		_, err = c.client.Keyring().Delete(&api.KeyringDeleteOptions{KeyID: keys[0].KeyID, Force: *force}, nil)
		return c.done(err, "removed encryption key %s", keys[0].KeyID)
	}
}

func gossipKey(c *call) func() error {
	return func() error {
		key := make([]byte, 32)
		_, err := rand.Read(key)
		return c.done(err, "%s", base64.StdEncoding.EncodeToString(key))
	}
}

func operatorMetrics(c *call) func() error {
	c.formatFlags()
	format, pretty := c.textFlag("format", "<prometheus> Print in this format, not JSON"), c.boolFlag("pretty", "Indent the JSON")
	return func() error {
		if c.wantsData() {
			metrics, _, err := c.client.Operator().MetricsSummary(nil)
			return c.show(metrics, err, nil)
		}
		return c.copyRoute(withQuery(route("metrics"), "format", *format, "pretty", *pretty))
	}
}
