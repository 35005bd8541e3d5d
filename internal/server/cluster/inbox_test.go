package cluster

import (
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/testkit"
)

// gatedLog holds each append back until the test lets it go.
type gatedLog struct {
	*raft.InmemStore
	entered, gate chan struct{}
}

func (l gatedLog) StoreLogs(entries []*raft.Log) error {
	l.entered <- struct{}{}
	<-l.gate
	return l.InmemStore.StoreLogs(entries)
}

// followBehindInbox runs a follower as a server does, and returns a function that sends it entries.
func followBehindInbox(t *testing.T, logs raft.LogStore) (*raft.Raft, raft.ServerAddress, func(*raft.AppendEntriesRequest) bool) {
	var newest atomic.Pointer[position]
	in := newInbox(t.Context(), replicator{NetworkTransport: listen(t, "127.0.0.1:0")}, &newest)
	snapshots := &snapshotFolder{path: t.TempDir(), stored: func(index, term uint64) error {
		newest.Store(&position{index, term})
		return dropSuperseded(logs, position{index, term})
	}}
	conf := raft.DefaultConfig()
	conf.LocalID, conf.LogOutput = "follower", io.Discard
	follower, err := raft.NewRaft(conf, &forgetful{}, logs, raft.NewInmemStore(), snapshots, in)
	testkit.Must(t, err)
	in.server.Store(follower)
	t.Cleanup(func() { _ = follower.Shutdown().Error() })
	leader := listen(t, "127.0.0.1:0")
	return follower, in.LocalAddr(), func(request *raft.AppendEntriesRequest) bool {
		var response raft.AppendEntriesResponse
		return leader.AppendEntries("follower", in.LocalAddr(), request, &response) == nil && response.Success
	}
}

// hashicorp/raft#695
func TestAHeartbeatChangesNoTermBesideTheMainLoop(t *testing.T) {
	logs := gatedLog{raft.NewInmemStore(), make(chan struct{}), make(chan struct{})}
	follower, _, send := followBehindInbox(t, logs)
	go send(entriesAfter(0, 1, 1))
	<-logs.entered
	if !send(&raft.AppendEntriesRequest{RPCHeader: fromLeader, Term: 1}) {
		t.Error("a slow disk held up a heartbeat of the current term")
	}
	answered := make(chan bool, 1)
	go func() { answered <- send(&raft.AppendEntriesRequest{RPCHeader: fromLeader, Term: 2}) }()
	select {
	case <-answered:
		t.Errorf("the term became %d in the middle of an append", follower.CurrentTerm())
	case <-time.After(200 * time.Millisecond):
	}
	close(logs.gate)
	if !t.Failed() && (!<-answered || follower.CurrentTerm() != 2) {
		t.Errorf("after the append the term is %d", follower.CurrentTerm())
	}
}

// hashicorp/raft#697
func TestASnapshotReplacesADeposedLeadersEntries(t *testing.T) {
	for _, stale := range []uint64{7, 10, 14} {
		logs := raft.NewInmemStore()
		follower, address, send := followBehindInbox(t, logs)
		send(entriesAfter(0, stale, 1))
		testkit.Must(t, listen(t, "127.0.0.1:0").InstallSnapshot("follower", address, &raft.InstallSnapshotRequest{
			RPCHeader: fromLeader, SnapshotVersion: 1, Term: 2, LastLogIndex: 10, LastLogTerm: 2, Size: 1,
			Configuration: raft.EncodeConfiguration(raft.Configuration{}),
		}, &raft.InstallSnapshotResponse{}, strings.NewReader("x")))

		nothing, two := entriesAfter(10, 0, 2), entriesAfter(10, 2, 2)
		nothing.PrevLogTerm, nothing.LeaderCommitIndex, two.PrevLogTerm = 2, 12, 2
		if !send(nothing) || follower.CommitIndex() > 10 {
			t.Errorf("with %d stale entries, an empty request is refused, or commits up to %d", stale, follower.CommitIndex())
		}
		if !send(two) {
			t.Errorf("with %d stale entries, those after the snapshot are refused", stale)
		}
		var terms []uint64
		for index := range uint64(15) {
			var entry raft.Log
			if logs.GetLog(index, &entry) == nil {
				terms = append(terms, entry.Term)
			}
		}
		if !slices.Equal(terms, []uint64{2, 2}) {
			t.Errorf("with %d stale entries, the log ends up with the terms %v", stale, terms)
		}
	}
}
