package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// inbox is Raft's transport, with the requests that reach this server corrected on their way in.
type inbox struct {
	replicator
	requests chan raft.RPC
	// heartbeats holds at most one that has been answered, and that Raft has yet to see.
	heartbeats chan raft.RPC
	// server is set once Raft has started.
	server atomic.Pointer[raft.Raft]
	// snapshot is the last entry of the newest snapshot, if there is one.
	snapshot *atomic.Pointer[position]
	// heard is when a leader's heartbeat last arrived, however busy Raft's main loop was.
	heard atomic.Pointer[time.Time]
	// firstCommit is the first commit index that a leader has told this server of.
	firstCommit atomic.Uint64
}

// position names an entry of the log.
type position struct{ index, term uint64 }

func newInbox(ctx context.Context, transport replicator, snapshot *atomic.Pointer[position]) *inbox {
	in := &inbox{replicator: transport, requests: make(chan raft.RPC), heartbeats: make(chan raft.RPC, 1), snapshot: snapshot}
	transport.SetHeartbeatHandler(in.heartbeat(ctx))
	go func() {
		for {
			var request raft.RPC
			select {
			case request = <-transport.Consumer():
			case request = <-in.heartbeats:
			case <-ctx.Done():
				return
			}
			in.deliver(ctx, request)
		}
	}()
	return in
}

func (in *inbox) Consumer() <-chan raft.RPC { return in.requests }

// SetHeartbeatHandler declines Raft's. That changes the term beside the main loop, so
// a deposed leader could write entries under its successor's term (hashicorp/raft#695).
func (in *inbox) SetHeartbeatHandler(func(raft.RPC)) {}

// heartbeat returns a handler that answers at once where the answer changes nothing,
// so that a slow disk causes no election. All else waits for the main loop.
func (in *inbox) heartbeat(ctx context.Context) func(raft.RPC) {
	return func(request raft.RPC) {
		server, term := in.server.Load(), request.Command.(*raft.AppendEntriesRequest).Term
		if server != nil && term >= server.CurrentTerm() {
			in.heard.Store(new(time.Now()))
		}
		if server == nil || server.State() != raft.Follower || server.CurrentTerm() != term {
			in.deliver(ctx, request)
			return
		}
		header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}
		request.Respond(&raft.AppendEntriesResponse{RPCHeader: header, Term: term, LastLog: server.LastIndex(), Success: true}, nil)
		request.RespChan = make(chan raft.RPCResponse, 1)
		select {
		case in.heartbeats <- request:
		default:
		}
	}
}

func (in *inbox) deliver(ctx context.Context, request raft.RPC) {
	if entries, ok := request.Command.(*raft.AppendEntriesRequest); ok {
		in.firstCommit.CompareAndSwap(0, entries.LeaderCommitIndex)
		in.correct(entries)
	}
	select {
	case in.requests <- request:
	case <-ctx.Done():
	}
}

func (in *inbox) correct(request *raft.AppendEntriesRequest) {
	// Raft would commit whatever the follower holds past these entries, which may be a deposed leader's.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	// Raft compares with its log and not with its snapshot, and so may refuse for ever (hashicorp/raft#697).
	if newest := in.snapshot.Load(); newest != nil && *newest == (position{request.PrevLogEntry, request.PrevLogTerm}) {
		request.PrevLogEntry, request.PrevLogTerm = 0, 0
	}
}

// dropSuperseded removes the entries up to a snapshot, unless the log leads to that snapshot.
// Raft keeps them, though they may be a deposed leader's, and would send them on if it led.
func dropSuperseded(logs raft.LogStore, snapshot position) error {
	var entry raft.Log
	if logs.GetLog(snapshot.index, &entry) == nil && entry.Term == snapshot.term {
		return nil
	}
	first, err := logs.FirstIndex()
	if err != nil || first == 0 || first > snapshot.index {
		return err
	}
	return logs.DeleteRange(first, snapshot.index)
}
