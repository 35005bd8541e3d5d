package cluster

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/testkit"
)

func listen(t *testing.T, address raft.ServerAddress) *raft.NetworkTransport {
	transport, err := raft.NewTCPTransport(string(address), nil, 1, 5*time.Second, io.Discard)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = transport.Close() })
	return transport
}

// replicatorOn returns one that sends no notices.
func replicatorOn(transport *raft.NetworkTransport, replicates func(uint64, raft.ServerID) bool) replicator {
	return replicator{transport, replicates, newNotices(transport, func(uint64) (_, _ uint64) { return 0, 0 })}
}

type forgetful struct{ raft.MockFSM }

func (*forgetful) Restore(io.ReadCloser) error { return nil }

// follow runs a real follower, which never stands for election since it knows of no servers.
func follow(t *testing.T, transport raft.Transport) *raft.Raft {
	conf, logs := raft.DefaultConfig(), raft.NewInmemStore()
	conf.LocalID, conf.LogOutput = "follower", io.Discard
	follower, err := raft.NewRaft(conf, &forgetful{}, logs, logs, raft.NewInmemSnapshotStore(), transport)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = follower.Shutdown().Error() })
	return follower
}

var fromLeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("leader"), Addr: []byte("leader")}

func entriesAfter(previous, count, term uint64) *raft.AppendEntriesRequest {
	request := &raft.AppendEntriesRequest{RPCHeader: fromLeader, Term: term, PrevLogEntry: previous, PrevLogTerm: 1}
	for i := range count {
		request.Entries = append(request.Entries, &raft.Log{Index: previous + 1 + i, Term: term, Type: raft.LogNoop})
	}
	return request
}

func TestEntriesAfterASnapshotCanBeSentTwice(t *testing.T) {
	theirs := listen(t, "127.0.0.1:0")
	follower, leader := follow(t, theirs), replicatorOn(listen(t, "127.0.0.1:0"), nil)
	testkit.Must(t, leader.InstallSnapshot("follower", theirs.LocalAddr(), &raft.InstallSnapshotRequest{
		RPCHeader: fromLeader, SnapshotVersion: 1, Term: 1, LastLogIndex: 100, LastLogTerm: 1, Size: 1, Configuration: raft.EncodeConfiguration(raft.Configuration{}),
	}, &raft.InstallSnapshotResponse{}, strings.NewReader("x")))
	for _, c := range []struct {
		rule    string
		request *raft.AppendEntriesRequest
		want    string
	}{
		{"the first entries", entriesAfter(100, 2, 1), "true 102"},
		{"the same and more, as after a lost answer", entriesAfter(100, 4, 1), "true 104"},
		{"entries that follow none of the follower's", entriesAfter(99, 8, 2), "false 104"},
	} {
		var response raft.AppendEntriesResponse
		testkit.Must(t, leader.AppendEntries("follower", theirs.LocalAddr(), c.request, &response))
		if got := fmt.Sprint(response.Success, follower.LastIndex()); got != c.want {
			t.Errorf("%s: got %s, want %s", c.rule, got, c.want)
		}
	}
}

func TestAFollowerOutOfReachIsTriedWhileTheTermLasts(t *testing.T) {
	gone := listen(t, "127.0.0.1:0")
	address := gone.LocalAddr()
	testkit.Must(t, gone.Close())
	var tries atomic.Int32
	leader := replicatorOn(listen(t, "127.0.0.1:0"), func(term uint64, _ raft.ServerID) bool {
		if term == 2 && tries.Add(1) == 3 {
			follow(t, listen(t, address))
		}
		return term == 2
	})
	var response raft.AppendEntriesResponse
	if leader.AppendEntries("follower", address, entriesAfter(0, 1, 1), &response) == nil {
		t.Error("entries of a past term reached nobody, with no error")
	}
	if leader.AppendEntries("follower", address, entriesAfter(0, 0, 2), &response) == nil {
		t.Error("a heartbeat's failure was hidden")
	}
	if err := leader.AppendEntries("follower", address, entriesAfter(0, 1, 2), &response); err != nil || !response.Success || tries.Load() != 3 {
		t.Errorf("after %d failures the answer is %+v, %v", tries.Load(), response, err)
	}
}

// fitfulLog fails now and then, as on a disk that is nearly full.
type fitfulLog struct {
	*raft.InmemStore
	writes atomic.Int32
}

func (l *fitfulLog) StoreLogs(entries []*raft.Log) error {
	if l.writes.Add(1)%5 == 0 {
		return errors.New("no space left")
	}
	return l.InmemStore.StoreLogs(entries)
}

func TestAFollowerThatRefusedEntriesGetsTheRest(t *testing.T) {
	start := func(id raft.ServerID, logs raft.LogStore, transport raft.Transport) *raft.Raft {
		conf := raft.DefaultConfig()
		conf.LocalID, conf.LogOutput = id, io.Discard
		conf.HeartbeatTimeout, conf.ElectionTimeout, conf.LeaderLeaseTimeout = 50*time.Millisecond, 50*time.Millisecond, 50*time.Millisecond
		server, err := raft.NewRaft(conf, &forgetful{}, logs, raft.NewInmemStore(), raft.NewInmemSnapshotStore(), transport)
		testkit.Must(t, err)
		t.Cleanup(func() { server.Shutdown() })
		return server
	}
	ours, theirs, written := listen(t, "127.0.0.1:0"), listen(t, "127.0.0.1:0"), &fitfulLog{InmemStore: raft.NewInmemStore()}
	leader := start("leader", raft.NewInmemStore(), replicatorOn(ours, func(uint64, raft.ServerID) bool { return false }))
	follower := start("follower", written, theirs)
	testkit.Must(t, leader.BootstrapCluster(raft.Configuration{Servers: []raft.Server{
		{ID: "leader", Address: ours.LocalAddr()}, {ID: "follower", Address: theirs.LocalAddr(), Suffrage: raft.Nonvoter},
	}}).Error())
	<-leader.LeaderCh()
	for range 30 {
		for range 100 {
			testkit.Must(t, leader.Apply(nil, 0).Error())
		}
		testkit.Eventually(t, "the follower", func() error {
			if got, want := follower.LastIndex(), leader.LastIndex(); got != want {
				return fmt.Errorf("it has %d entries of %d", got, want)
			}
			return nil
		})
	}
}

// impatient accepts connections as a server does.
type impatient struct {
	net.Listener
	raft.StreamLayer
}

func (l impatient) Addr() net.Addr { return l.Listener.Addr() }
func (l impatient) Close() error   { return l.Listener.Close() }

func (l impatient) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &requestConn{Conn: conn, patience: 300 * time.Millisecond}, err
}

func TestASnapshotThatStallsIsGivenUp(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	theirs, leader := raft.NewNetworkTransport(impatient{Listener: listener}, 1, time.Second, io.Discard), listen(t, "127.0.0.1:0")
	follower, idle := follow(t, theirs), listen(t, "127.0.0.1:0")
	var response raft.AppendEntriesResponse
	testkit.Must(t, idle.AppendEntries("follower", theirs.LocalAddr(), entriesAfter(0, 1, 1), &response))

	snapshot, sender := io.Pipe()
	defer sender.Close()
	go func() {
		_ = leader.InstallSnapshot("follower", theirs.LocalAddr(), &raft.InstallSnapshotRequest{
			RPCHeader: fromLeader, SnapshotVersion: 1, Term: 2, LastLogIndex: 100, LastLogTerm: 1, Size: 1 << 30, Configuration: raft.EncodeConfiguration(raft.Configuration{}),
		}, &raft.InstallSnapshotResponse{}, snapshot)
	}()
	go func() { _, _ = sender.Write(make([]byte, 1<<20)) }() // a slow start is a stall too, and the rest is then never read
	testkit.Eventually(t, "the snapshot to begin", func() error {
		if follower.CurrentTerm() != 2 {
			return errors.New("the term is the old one")
		}
		return nil
	})
	// This uses the connection that has been idle all the while.
	if err := idle.AppendEntries("follower", theirs.LocalAddr(), entriesAfter(1, 1, 3), &response); err != nil || !response.Success {
		t.Errorf("the next leader gets %+v, %v", response, err)
	}
}
