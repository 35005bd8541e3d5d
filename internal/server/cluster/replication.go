package cluster

import (
	"net"
	"time"

	"github.com/hashicorp/raft"
)

// resendEvery is how soon a server that was out of reach is sent its entries again.
const resendEvery = 100 * time.Millisecond

// resendUnstoredEvery is the same for one whose disk refused them.
const resendUnstoredEvery = 500 * time.Millisecond

// stalledAfter is how long a request may pause once it has begun.
const stalledAfter = 4 * time.Second

// requestConn carries requests to Raft, and gives up one that stalls. Raft reads a snapshot in its main
// loop with no time limit, so a leader that is cut off while it sends one would keep this server from voting.
type requestConn struct {
	net.Conn
	patience time.Duration
	// begun says that a request has been read from, and not yet answered.
	begun bool
}

func (c *requestConn) Read(data []byte) (int, error) {
	var deadline time.Time
	if c.begun {
		deadline = time.Now().Add(c.patience)
	}
	_ = c.SetReadDeadline(deadline) // if the connection is closed, Read says so
	n, err := c.Conn.Read(data)
	c.begun = true
	if err != nil {
		_ = c.Close() // or Raft would wait once more, for the rest that it discards
	}
	return n, err
}

func (c *requestConn) Write(data []byte) (int, error) {
	c.begun = false
	return c.Conn.Write(data)
}

// replicator is Raft's transport, made to bring a follower back sooner than Raft alone would.
type replicator struct {
	*raft.NetworkTransport
	// replicates reports whether this server still leads in a term, with that follower.
	replicates func(term uint64, follower raft.ServerID) bool
	notices    *notices
}

// AppendEntriesPipeline refuses. After one entry that the follower did not take, Raft's pipeline can
// hang for the rest of the term while heartbeats go on (hashicorp/raft#612). It gains little within a region.
func (replicator) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// AppendEntries keeps trying a follower that is out of reach. Told of each failure, Raft would
// pause for up to ten seconds, during which a restarted server could answer no request.
func (r replicator) AppendEntries(
	id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	heartbeat := request.PrevLogEntry == 0 && request.LeaderCommitIndex == 0 && len(request.Entries) == 0
	if heartbeat {
		return r.append(id, target, request, response)
	}
	defer r.notices.sending(id, target, request, response)()
	for {
		err := r.append(id, target, request, response)
		if err == nil && !notStored(request, response) || !r.replicates(request.Term, id) {
			return err
		}
		pause := resendEvery
		if err == nil {
			pause = resendUnstoredEvery
		}
		time.Sleep(pause)
	}
}

// notStored reports whether a follower's disk refused entries that follow its log.
// Raft would take that for a mismatch, step back to its snapshot, and send that over and over.
func notStored(request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) bool {
	return !response.Success && !response.NoRetryBackoff && response.Term <= request.Term && response.LastLog == request.PrevLogEntry
}

// append goes on one entry later if the follower refuses, though its log is longer. One that holds
// entries after an installed snapshot cannot check the snapshot's own, and would be sent that snapshot for ever.
func (r replicator) append(
	id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	*response = raft.AppendEntriesResponse{}
	err := r.NetworkTransport.AppendEntries(id, target, request, response)
	if err != nil || response.Success || response.Term > request.Term || len(request.Entries) == 0 ||
		response.LastLog <= request.PrevLogEntry {
		return err
	}
	later, first := *request, request.Entries[0]
	later.PrevLogEntry, later.PrevLogTerm, later.Entries = first.Index, first.Term, request.Entries[1:]
	*response = raft.AppendEntriesResponse{}
	return r.NetworkTransport.AppendEntries(id, target, &later, response)
}

func (c *Cluster) replicates(term uint64, follower raft.ServerID) bool {
	return c.ctx.Err() == nil && Term{c, term}.Current() && c.lists(string(follower))
}
