package api

import (
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/base/fault"
	"caravan/internal/base/version"
	"caravan/internal/model"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func operatorRoutes() []Route {
	return []Route{
		{Method: Get, Path: "/v1/operator/raft/configuration", Permission: OnOperator(acl.Read), Handle: readRaft},
		{Method: Delete, Path: "/v1/operator/raft/peer", Permission: Management(), Handle: removePeer},
		{Method: Put, Path: "/v1/operator/raft/transfer-leadership", Permission: Management(), Handle: transferLeadership},
		{Method: Get, Path: "/v1/operator/raft/hash", Permission: Management(), Handle: hashReplica, Traits: Unsynced},
		{Method: Get, Path: "/v1/operator/autopilot/configuration", Permission: OnOperator(acl.Read), Handle: readAutopilot},
		{Method: Put, Path: "/v1/operator/autopilot/configuration", Permission: OnOperator(acl.Write), Handle: setAutopilot},
		{Method: Get, Path: "/v1/operator/autopilot/health", Permission: OnOperator(acl.Read), Handle: readServerHealth, Traits: OnLeader},
		{Method: Get, Path: "/v1/operator/snapshot", Permission: OnOperator(acl.SnapshotSave), Handle: saveSnapshot, Traits: Stream},
		{Method: Put, Path: "/v1/operator/snapshot", Permission: Management(), Handle: restoreSnapshot, Traits: Upload},
		{Method: Get, Path: "/v1/operator/license", Permission: Public(), Traits: Local, Handle: func(*Call) (any, error) { return WithStatus{Status: http.StatusNoContent}, nil }},
	}
}

type raftServer struct {
	ID, Node, Address, RaftProtocol string
	Leader, Voter                   bool
}

func raftServers(c *Call) (servers []raftServer) {
	leader, _ := c.Server.Cluster.Leader()
	members := c.Server.Cluster.Members()
	for _, server := range c.Server.Cluster.Servers() {
		shown := raftServer{string(server.ID), "(unknown)", string(server.Address), "3", string(server.ID) == leader.ID, server.Suffrage == raft.Voter}
		if at := slices.IndexFunc(members, func(m cluster.Member) bool { return m.ID == shown.ID && m.Region != "" }); at >= 0 {
			shown.Node = members[at].Name + "." + members[at].Region
		}
		servers = append(servers, shown)
	}
	return servers
}

func readRaft(c *Call) (any, error) {
	c.SetIndex(c.State.Index())
	return map[string]any{"Servers": raftServers(c), "Index": c.Server.Cluster.Raft().GetConfiguration().Index()}, nil
}

func namedPeer(c *Call) (raftServer, error) {
	by := "id"
	if c.Query.Has("id") == c.Query.Has("address") {
		return raftServer{}, fault.Invalid("Must specify either ?id with the server's ID or ?address with IP:port of the peer")
	} else if c.Query.Has("address") {
		by = "address"
	}
	for _, server := range raftServers(c) {
		if c.Query.Get("id") == server.ID || c.Query.Get("address") == server.Address {
			return server, nil
		}
	}
	return raftServer{}, fault.Failed("%s %q was not found in the Raft configuration", by, c.Query.Get(by))
}

func removePeer(c *Call) (any, error) {
	peer, err := namedPeer(c)
	if err != nil {
		return nil, err
	}
	return nil, c.Server.Cluster.Remove(c.Context(), peer.ID)
}

func transferLeadership(c *Call) (any, error) {
	to, err := namedPeer(c)
	if err != nil {
		return nil, err
	}
	if !to.Voter {
		return nil, fault.Invalid("%s is not a voter yet, so it cannot lead", to.Node)
	}
	from := c.Server.Cluster.Self()
	if !to.Leader {
		err = c.Server.Cluster.HandOver(c.Context(), to.ID, to.Address)
	}
	return map[string]any{"From": raftServer{ID: from.ID, Address: from.RPCAddr}, "To": to, "Noop": to.Leader}, err
}

// hashReplica lets an operator see that servers which are at one index hold the same rows.
func hashReplica(c *Call) (any, error) {
	hash, err := c.State.Hash()
	return map[string]any{"Index": c.State.Index(), "Hash": hash}, err
}

func readAutopilot(c *Call) (any, error) { return store.AutopilotConfig.Get(c.State), nil }

func setAutopilot(c *Call) (any, error) {
	var settings model.AutopilotConfiguration
	if err := c.Decode(&settings); err != nil {
		return nil, err
	}
	switch {
	case settings.EnableRedundancyZones || settings.EnableCustomUpgrades:
		return nil, fault.Invalid("redundancy zones and custom upgrades are not implemented: leave them off")
	case settings.LastContactThreshold <= 0 || settings.ServerStabilizationTime < 0:
		return nil, fault.Invalid("LastContactThreshold must be above zero, and ServerStabilizationTime not below it: send the whole configuration")
	}
	cas, checked := c.Uint("cas")
	return c.Write(func(tx *store.Txn) (any, error) {
		if checked && store.AutopilotConfig.Get(tx).ModifyIndex != cas {
			return false, nil
		}
		store.AutopilotConfig.Put(tx, new(settings))
		return true, nil
	})
}

func readServerHealth(c *Call) (any, error) {
	state, err := c.Server.Cluster.Health(c.Context())
	if err != nil {
		return nil, err
	}
	type health struct {
		ID, Name, Address, SerfStatus, Version string
		Leader, Healthy, Voter                 bool
		LastContact                            model.DurationText
		LastTerm, LastIndex                    uint64
		StableSince                            time.Time
	}
	var servers []health
	for id, s := range state.Servers {
		servers = append(servers, health{
			string(id), s.Server.Name, string(s.Server.Address), string(s.Server.NodeStatus), version.Nomad, id == state.Leader, s.Health.Healthy, s.HasVotingRights(),
			model.DurationText(s.Stats.LastContact), s.Stats.LastTerm, s.Stats.LastIndex, s.Health.StableSince.UTC().Truncate(time.Second),
		})
	}
	slices.SortFunc(servers, func(a, b health) int { return strings.Compare(a.Name, b.Name) })
	answer := WithStatus{http.StatusOK, map[string]any{"Healthy": state.Healthy, "FailureTolerance": state.FailureTolerance, "Servers": servers, "Leader": state.Leader, "Voters": state.Voters}}
	if !state.Healthy {
		answer.Status = http.StatusTooManyRequests // as Nomad's, for health checks that read only the status
	}
	return answer, nil
}

func saveSnapshot(c *Call) (any, error) {
	file, err := c.Server.Scratch()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sum := sha256.New()
	if err := c.Server.SaveSnapshot(io.MultiWriter(file, sum), c.State.State); err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	c.SetIndex(c.State.Index())
	c.setIndexHeaders()
	c.Writer.Header().Set("Content-Type", "application/x-gzip")
	c.Writer.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	c.Writer.Header().Set("Digest", "sha-256="+base64.StdEncoding.EncodeToString(sum.Sum(nil)))
	_, err = io.Copy(c.Writer, io.NewSectionReader(file, 0, size))
	return nil, err
}

func restoreSnapshot(c *Call) (_ any, err error) {
	c.index, err = c.Server.RestoreSnapshot(c.Context(), c.Request.Body, c.Who.Token)
	if err != nil {
		return nil, fault.New(fault.Status(err), "%s", err) // the body is spent, so this is not to be tried again
	}
	return nil, nil
}
