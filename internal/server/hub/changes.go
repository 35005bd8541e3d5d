package hub

import (
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"caravan/internal/base/codec"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// session is one node's link.
type session struct {
	hub     *Hub
	nodeID  string
	link    *link.Session
	stream  net.Conn
	writing sync.Mutex
	// local says that the node is this server's own agent's.
	local bool
	// Since behindSince, the replica has been seen at the index behindAt, and behind the leader.
	behindSince time.Time
	behindAt    uint64

	// Guarded by the hub's lock.
	unsent  unsent
	sending bool
}

// unsent names what has changed. The rows are read when they are sent, so a slow node gets only the latest.
type unsent struct {
	full, node bool
	allocs     map[string]struct{}
}

func (u unsent) empty() bool { return !u.full && !u.node && len(u.allocs) == 0 }

func (s *session) write(down link.Down) error { return link.WriteFrame(s, down) }

// writeChunk is the most that is written at once, since yamux keeps for each node a buffer as large as its largest write.
const writeChunk = 8 << 10

func (s *session) Write(frame []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.stream.SetWriteDeadline(time.Now().Add(writeTimeout))
	for chunk := range slices.Chunk(frame, writeChunk) {
		if _, err := s.stream.Write(chunk); err != nil {
			return 0, err
		}
	}
	return len(frame), nil
}

// stall keeps the node waiting until the function that it returns is called.
func (s *session) stall() (answered func()) {
	done := make(chan struct{})
	timer := time.AfterFunc(stillBusyEvery, func() {
		for s.write(link.Down{Busy: true}) == nil {
			select {
			case <-time.After(stillBusyEvery):
			case <-done:
				return
			}
			if s.hub.options.CutOff() {
				_ = s.link.Close()
			}
		}
	})
	return func() {
		timer.Stop()
		close(done)
	}
}

// After an entry for many nodes, each rests before its next frame. Under a
// flood of placements a frame then carries several, at little more than the cost of one.
const (
	bulkNodes        = 128
	bulkPausePerNode = time.Millisecond / 2
	longestBulkPause = 500 * time.Millisecond
)

func (h *Hub) follow(commit *store.Commit) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if commit.Reset {
		for _, s := range h.sessions {
			go s.link.Close() // the node registers again, as the new state may not know it
		}
		return
	}
	touched := map[*session]bool{}
	for _, change := range commit.Changes {
		if before, after, ok := store.Allocs.Changed(change); ok {
			touched[h.noteAlloc(before, after)] = true
		} else if _, node, ok := store.Nodes.Changed(change); ok && node != nil {
			if s := h.sessions[node.ID]; s != nil {
				s.unsent.node = true
				s.flush()
			}
		} else if _, e, ok := store.Enrolments.Changed(change); ok && e != nil && e.Ended != "" && e.Ended != model.EnrolmentReplaced {
			if s := h.sessions[e.NodeID]; s != nil {
				go s.link.Close()
			}
		}
	}
	if len(touched) > bulkNodes {
		left := max(0, time.Until(h.bulkUntil))
		h.bulkUntil = time.Now().Add(min(longestBulkPause, left+time.Duration(len(touched))*bulkPausePerNode))
	}
}

// noteAlloc returns the link that is to carry the change, or nil.
func (h *Hub) noteAlloc(before, after *model.Allocation) *session {
	alloc := after
	if after == nil {
		alloc = before
	} else if before != nil && before.AllocModifyIndex == after.AllocModifyIndex {
		return nil
	}
	if alloc == nil {
		return nil
	}
	s := h.sessions[alloc.NodeID]
	if s != nil {
		if s.unsent.allocs == nil {
			s.unsent.allocs = map[string]struct{}{}
		}
		s.unsent.allocs[alloc.ID] = struct{}{}
		s.flush()
	}
	return s
}

// flush starts a sender, so that an idle node costs none. The hub's lock is held.
func (s *session) flush() {
	if s.sending {
		return
	}
	s.sending = true
	go func() {
		for more := true; more; {
			more = s.sendUnsent()
		}
	}()
}

// sendUnsent sends one frame and rests. It returns false when the sender is to end.
func (s *session) sendUnsent() (more bool) {
	// The turn ends when the frame is made, so that a slow node holds up no other.
	s.hub.turns <- struct{}{}
	endTurn := sync.OnceFunc(func() { <-s.hub.turns })
	defer endTurn()

	s.hub.mu.Lock()
	next := s.unsent
	s.unsent, s.sending = unsent{}, !next.empty()
	rested := s.hub.bulkUntil
	s.hub.mu.Unlock()
	if next.empty() {
		return false
	}
	changes, err := s.changes(next)
	if err == nil {
		err = link.WriteFrame(writerFunc(func(frame []byte) (int, error) {
			endTurn()
			return s.Write(frame)
		}), link.Down{Changes: changes})
	}
	if err != nil {
		s.hub.options.Logger.Debug("cannot send changes to a node", "node_id", s.nodeID, "error", err)
		_ = s.link.Close()
		return false
	}
	if pause := time.Until(rested); pause > 0 {
		time.Sleep(pause + rand.N(pause))
	}
	return true
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }

func (s *session) changes(next unsent) (*link.Changes, error) {
	state := s.hub.options.Store.State()
	changes := &link.Changes{Full: next.full, Index: state.Index()}
	changes.Restored = next.full && model.Val(store.Cluster.Get(state)).RestoreIndex != 0
	if next.full || next.node {
		if node := store.Nodes.Get(state, s.nodeID); node != nil {
			shown := *node
			shown.SecretHash, changes.Node = nil, &shown
		}
	}
	var allocs []*model.Allocation
	if next.full {
		allocs, next.allocs = store.AllocsByNode.List(state, s.nodeID), nil
	}
	for id := range next.allocs {
		if alloc := store.Allocs.Get(state, id); alloc != nil {
			allocs = append(allocs, alloc)
		} else {
			changes.Removed = append(changes.Removed, id)
		}
	}
	positions := map[*model.Job]int{}
	for _, alloc := range allocs {
		job := store.JobOf(state, alloc)
		if job == nil {
			s.hub.options.Logger.Error("an allocation's job version is missing; please report this", "alloc_id", alloc.ID)
			continue
		}
		if _, listed := positions[job]; !listed {
			encoded, err := s.hub.jobs.encode(job)
			if err != nil {
				return nil, err
			}
			positions[job], changes.Jobs = len(changes.Jobs), append(changes.Jobs, encoded)
		}
		wanted := *alloc
		wanted.Metrics = nil // of no use to a node
		changes.Allocs = append(changes.Allocs, link.PlacedAlloc{Alloc: &wanted, Job: positions[job]})
	}
	return changes, nil
}

// encodedJobs spares encoding a job again for each of its nodes.
type encodedJobs struct {
	mu    sync.Mutex
	jobs  map[*model.Job]codec.Raw
	bytes int
}

const encodedJobsBytes = 1 << 20

func (e *encodedJobs) encode(job *model.Job) (codec.Raw, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if encoded := e.jobs[job]; encoded != nil {
		return encoded, nil
	}
	encoded, err := codec.Marshal(job)
	if err != nil {
		return nil, err
	}
	e.bytes += len(encoded)
	if e.jobs == nil || e.bytes > encodedJobsBytes {
		e.jobs, e.bytes = map[*model.Job]codec.Raw{}, len(encoded)
	}
	e.jobs[job] = encoded
	return encoded, nil
}
