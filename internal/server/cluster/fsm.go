package cluster

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"caravan/internal/server/store"
)

// snapshotAfterBytes of entries, or as many as the last snapshot had, a new one is due.
const snapshotAfterBytes = 32 << 20

// machine applies the log to the store.
type machine struct {
	store *store.Store
	// halt stops the server, at an entry that it cannot apply.
	halt        func(error)
	halted      atomic.Bool
	snapshotDue chan struct{}

	logBytes, snapshotBytes atomic.Int64

	mu sync.Mutex
	// proposed are this leader's own commits, which it need not decode again.
	proposed []*store.Commit
}

func (m *machine) expect(commit *store.Commit) (forget func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.proposed = append(m.proposed, commit)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.proposed = slices.DeleteFunc(m.proposed, func(c *store.Commit) bool { return c == commit })
	}
}

func (m *machine) commitOf(entry []byte) (*store.Commit, error) {
	state := m.store.State()
	m.mu.Lock()
	for _, commit := range m.proposed {
		if commit.Makes(entry, state) {
			m.mu.Unlock()
			return commit, nil
		}
	}
	m.mu.Unlock()
	return state.Apply(entry)
}

func (m *machine) Apply(entry *raft.Log) any {
	if m.halted.Load() {
		return raft.ErrRaftShutdown
	}
	commit, err := m.commitOf(entry.Data)
	if err != nil {
		if !errors.Is(err, store.ErrStale) {
			m.halted.Store(true)
			m.halt(fmt.Errorf("entry %d: %w", entry.Index, err))
		}
		return err
	}
	m.store.Publish(commit)
	if m.logBytes.Add(int64(len(entry.Data))) > max(snapshotAfterBytes, m.snapshotBytes.Load()) {
		select {
		case m.snapshotDue <- struct{}{}:
		default:
		}
	}
	return nil
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	if m.halted.Load() {
		return nil, raft.ErrRaftShutdown // the state lacks entries that Raft thinks it holds
	}
	m.logBytes.Store(0)
	return snapshot{m, m.store.State()}, nil
}

func (m *machine) Restore(source io.ReadCloser) error {
	state, err := store.Load(bufio.NewReader(source))
	if err == nil {
		m.store.Publish(&store.Commit{State: state, Reset: true})
	}
	return err
}

type snapshot struct {
	machine *machine
	state   *store.State
}

type countingWriter struct {
	io.Writer
	bytes int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.bytes += int64(len(p))
	return w.Writer.Write(p)
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	out := &countingWriter{Writer: sink}
	if err := s.state.Save(out); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	s.machine.snapshotBytes.Store(out.bytes)
	return sink.Close()
}

func (snapshot) Release() {}
