package operator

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
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/cluster"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func operatorRoutes() []httpapi.Route {
	return []httpapi.Route{
		{
			Method: httpapi.Get, Path: "/v1/operator/raft/configuration", Permission: httpapi.OnOperator(acl.Read), Handle: readRaft,
			Summary: "Lists Raft's servers.",
			Answer:  raftConfiguration{},
		},
		{
			Method: httpapi.Delete, Path: "/v1/operator/raft/peer", Permission: httpapi.Management(), Handle: removePeer,
			Summary: "Removes a server from Raft.",
			Query:   []string{"address", "id"},
		},
		{
			Method: httpapi.Put, Path: "/v1/operator/raft/transfer-leadership", Permission: httpapi.Management(),
			Handle:  transferLeadership,
			Summary: "Hands the leadership to another server.",
			Query:   []string{"address", "id"}, Answer: transferAnswer{},
		},
		{
			Method: httpapi.Get, Path: "/v1/operator/raft/hash", Permission: httpapi.Management(),
			Handle: hashReplica, Traits: httpapi.Unsynced,
			Summary: "Gives a hash of this server's rows, to compare with other servers'.",
			Answer:  hashAnswer{},
		},
		{
			Method: httpapi.Get, Path: "/v1/operator/autopilot/configuration", Permission: httpapi.OnOperator(acl.Read),
			Handle:  readAutopilot,
			Summary: "Shows autopilot's settings.", Answer: model.AutopilotConfiguration{},
		},
		{
			Method: httpapi.Put, Path: "/v1/operator/autopilot/configuration", Permission: httpapi.OnOperator(acl.Write),
			Handle:  setAutopilot,
			Summary: "Replaces autopilot's settings.", Request: model.AutopilotConfiguration{},
			Query: []string{"cas"}, Answer: false,
		},
		{
			Method: httpapi.Get, Path: "/v1/operator/autopilot/health", Permission: httpapi.OnOperator(acl.Read),
			Handle: readServerHealth, Traits: httpapi.OnLeader,
			Summary: "Shows the health of every server.",
			Answer:  clusterHealth{},
		},
		{
			Method: httpapi.Get, Path: "/v1/operator/snapshot", Permission: httpapi.OnOperator(acl.SnapshotSave),
			Handle: saveSnapshot, Traits: httpapi.Stream,
			Summary: "Gives a snapshot of the cluster's state.",
		},
		{
			Method: httpapi.Put, Path: "/v1/operator/snapshot", Permission: httpapi.Management(),
			Handle: restoreSnapshot, Traits: httpapi.Upload,
			Summary: "Replaces the cluster's state with a snapshot.",
		},
		{
			Method: httpapi.Get, Path: "/v1/operator/license", Permission: httpapi.Public(),
			Handle: readLicense, Traits: httpapi.Local,
			Summary: "Answers with no content, since Caravan needs no licence key.",
		},
	}
}

type raftServer struct {
	ID, Node, Address, RaftProtocol string
	Leader, Voter                   bool
}

func raftServers(c *httpapi.Call) (servers []raftServer) {
	leader, _ := c.Server.Cluster.Leader()
	members := c.Server.Cluster.Members()
	for _, server := range c.Server.Cluster.Servers() {
		shown := raftServer{
			string(server.ID), "(unknown)", string(server.Address), "3", string(server.ID) == leader.ID, server.Suffrage == raft.Voter,
		}
		if at := slices.IndexFunc(members, func(m cluster.Member) bool { return m.ID == shown.ID && m.Region != "" }); at >= 0 {
			shown.Node = members[at].Name + "." + members[at].Region
		}
		servers = append(servers, shown)
	}
	return servers
}

type raftConfiguration struct {
	Servers []raftServer
	Index   uint64
}

func readRaft(c *httpapi.Call) (any, error) {
	c.SetIndex(c.State.Index())
	return raftConfiguration{Servers: raftServers(c), Index: c.Server.Cluster.Raft().GetConfiguration().Index()}, nil
}

func namedPeer(c *httpapi.Call) (raftServer, error) {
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

func removePeer(c *httpapi.Call) (any, error) {
	peer, err := namedPeer(c)
	if err != nil {
		return nil, err
	}
	return nil, c.Server.Cluster.Remove(c.Context(), peer.ID)
}

type transferAnswer struct {
	From raftServer
	To   raftServer
	Noop bool
}

func transferLeadership(c *httpapi.Call) (any, error) {
	to, err := namedPeer(c)
	if err != nil {
		return nil, err
	}
	if !to.Voter {
		return nil, fault.Invalid("%s is not a voter, so it cannot lead", to.Node)
	}
	from := c.Server.Cluster.Self()
	if !to.Leader {
		err = c.Server.Cluster.HandOver(c.Context(), to.ID, to.Address)
	}
	return transferAnswer{From: raftServer{ID: from.ID, Address: from.RPCAddr}, To: to, Noop: to.Leader}, err
}

type hashAnswer struct {
	Index uint64
	Hash  string
}

// hashReplica lets an operator see that servers which are at one index hold the same rows.
func hashReplica(c *httpapi.Call) (any, error) {
	hash, err := c.State.Hash()
	return hashAnswer{Index: c.State.Index(), Hash: hash}, err
}

func readAutopilot(c *httpapi.Call) (any, error) { return store.AutopilotConfig.Get(c.State), nil }

func setAutopilot(c *httpapi.Call) (any, error) {
	var settings model.AutopilotConfiguration
	if err := c.Decode(&settings); err != nil {
		return nil, err
	}
	switch {
	case settings.EnableCustomUpgrades:
		return nil, fault.Invalid("custom upgrades are not implemented: leave them off")
	case settings.LastContactThreshold <= 0 || settings.ServerStabilizationTime < 0:
		return nil, fault.Invalid("LastContactThreshold must be above zero, and ServerStabilizationTime not below it: " +
			"send the whole configuration")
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

type serverHealth struct {
	ID, Name, Address, SerfStatus, Version string
	Leader, Healthy, Voter                 bool
	LastContact                            model.DurationText
	LastTerm, LastIndex                    uint64
	StableSince                            time.Time
}

type clusterHealth struct {
	Healthy          bool
	FailureTolerance int
	Servers          []serverHealth
	Leader           raft.ServerID
	Voters           []raft.ServerID
}

func readServerHealth(c *httpapi.Call) (any, error) {
	state, err := c.Server.Cluster.Health(c.Context())
	if err != nil {
		return nil, err
	}
	var servers []serverHealth
	for id, s := range state.Servers {
		servers = append(servers, serverHealth{
			string(id), s.Server.Name, string(s.Server.Address), string(s.Server.NodeStatus), version.Nomad,
			id == state.Leader, s.Health.Healthy, s.HasVotingRights(),
			model.DurationText(s.Stats.LastContact), s.Stats.LastTerm, s.Stats.LastIndex, s.Health.StableSince.UTC().Truncate(time.Second),
		})
	}
	slices.SortFunc(servers, func(a, b serverHealth) int { return strings.Compare(a.Name, b.Name) })
	answer := httpapi.WithStatus{
		Status: http.StatusOK, Value: clusterHealth{
			Healthy: state.Healthy, FailureTolerance: state.FailureTolerance, Servers: servers,
			Leader: state.Leader, Voters: state.Voters,
		},
	}
	if !state.Healthy {
		answer.Status = http.StatusTooManyRequests // as Nomad's, for health checks that read only the status
	}
	return answer, nil
}

func saveSnapshot(c *httpapi.Call) (any, error) {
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
	c.SetIndexHeaders()
	c.Writer.Header().Set("Content-Type", "application/x-gzip")
	c.Writer.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	c.Writer.Header().Set("Digest", "sha-256="+base64.StdEncoding.EncodeToString(sum.Sum(nil)))
	_, err = io.Copy(c.Writer, io.NewSectionReader(file, 0, size))
	return nil, err
}

func restoreSnapshot(c *httpapi.Call) (any, error) {
	index, err := c.Server.RestoreSnapshot(c.Context(), c.Request.Body, c.Who.Token)
	if index > 0 {
		c.SetIndex(index)
	}
	if err != nil {
		return nil, fault.New(fault.Status(err), "%s", err) // the body is spent, so this is not to be tried again
	}
	return nil, nil
}

func readLicense(*httpapi.Call) (any, error) {
	return httpapi.WithStatus{Status: http.StatusNoContent}, nil
}
