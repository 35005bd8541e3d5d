package cluster

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/testkit"
)

func TestAFollowerIsToldOfACommitWithNoFurtherEntry(t *testing.T) {
	ours, theirs := listen(t, "127.0.0.1:0"), listen(t, "127.0.0.1:0")
	follower := follow(t, theirs)
	var commit, last atomic.Uint64
	notices := newNotices(ours, func(uint64) (_, _ uint64) { return commit.Load(), last.Load() })
	send := func(previous, count uint64) {
		last.Store(previous + count)
		leader := replicator{NetworkTransport: ours, notices: notices}
		testkit.Must(t, leader.AppendEntries("follower", theirs.LocalAddr(), entriesAfter(previous, count, 1), &raft.AppendEntriesResponse{}))
	}
	awaitCommit := func(want uint64) {
		testkit.Eventually(t, fmt.Sprint("the commit of ", want), func() error {
			if got := follower.CommitIndex(); got != want {
				return fmt.Errorf("it is at %d", got)
			}
			return nil
		})
	}
	send(0, 3)
	commit.Store(2)
	notices.tellAll()
	awaitCommit(2)

	commit.Store(5) // by the other followers, before this one has the entries
	notices.tellAll()
	send(3, 2)
	awaitCommit(5)
}

func TestWhoIsBackedWhenALeaderFallsSilent(t *testing.T) {
	candidate := silence{time.Second, 4, 4, 100}
	for theirs, want := range map[silence]bool{
		{time.Second, 4, 4, 100}:      true,
		{time.Second, 4, 3, 200}:      true,
		{time.Millisecond, 4, 4, 100}: false, // it still hears the leader
		{time.Second, 5, 4, 100}:      false, // an election is under way
		{time.Second, 4, 4, 101}:      false,
	} {
		if got := theirs.backs(candidate, time.Second/2); got != want {
			t.Errorf("%+v: got %v", theirs, got)
		}
	}
}
