package cluster

import (
	"sync"

	"github.com/hashicorp/raft"
)

// notices tells followers at once what has been committed. Raft tells them with the next
// entry or at its CommitTimeout, and each node and each read on a follower would wait for that.
type notices struct {
	// committed returns the commit and last index of a term that this server still leads in, or else zeros.
	committed func(term uint64) (commit, last uint64)
	transport raft.Transport

	mu        sync.Mutex
	followers map[raft.ServerID]*follower
}

// follower is what the leader knows of one.
type follower struct {
	address raft.ServerAddress
	// notice names the last entry that it has confirmed, and the commit index that it was last told.
	notice raft.AppendEntriesRequest
	// requests counts those under way.
	requests int
}

func newNotices(transport raft.Transport, committed func(term uint64) (commit, last uint64)) *notices {
	return &notices{committed: committed, transport: transport, followers: map[raft.ServerID]*follower{}}
}

// sending notes one of Raft's own requests. The function that it returns notes the response.
func (n *notices) sending(
	id raft.ServerID, address raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) (answered func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f := n.followers[id]
	if f == nil {
		f = &follower{}
		n.followers[id] = f
	}
	f.requests++
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		f.requests--
		if !response.Success {
			delete(n.followers, id)
			return
		}
		f.address, f.notice = address, *request
		f.notice.Entries = nil
		if count := len(request.Entries); count > 0 {
			f.notice.PrevLogEntry, f.notice.PrevLogTerm = request.Entries[count-1].Index, request.Entries[count-1].Term
		}
		n.tell(id, f)
	}
}

// tellAll is called when an entry has been committed.
func (n *notices) tellAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for id, f := range n.followers {
		n.tell(id, f)
	}
}

// tell sends a notice, unless a request that is under way or due will say the same. The lock is held.
func (n *notices) tell(id raft.ServerID, f *follower) {
	commit, last := n.committed(f.notice.Term)
	commit = min(commit, f.notice.PrevLogEntry)
	if f.requests > 0 || last > f.notice.PrevLogEntry || commit <= f.notice.LeaderCommitIndex {
		return
	}
	f.requests++
	f.notice.LeaderCommitIndex = commit
	address, notice := f.address, f.notice
	go func() {
		_ = n.transport.AppendEntries(id, address, &notice, &raft.AppendEntriesResponse{}) // Raft's own next request says it again
		n.mu.Lock()
		defer n.mu.Unlock()
		f.requests--
		n.tell(id, f)
	}()
}

func (c *Cluster) committed(term uint64) (commit, last uint64) {
	if !c.started.Load() {
		return 0, 0
	}
	commit, last = c.raft.CommitIndex(), c.raft.LastIndex()
	// Checked afterwards, since a later leader's commit index would vouch for entries that it has replaced.
	if !(Term{c, term}).Current() {
		return 0, 0
	}
	return commit, last
}
