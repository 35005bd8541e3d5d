package cluster

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	"github.com/hashicorp/raft"

	"caravan/internal/base/codec"
	"caravan/internal/server/store"
)

// A snapshot is due after so many bytes of entries, or changed rows. Both grow
// with the state, so that snapshots take a fixed share of the time and a restart replays little.
const (
	snapshotAfterBytes = 32 << 20
	snapshotAfterRows  = 100_000
)

// machine applies the log to the store.
type machine struct {
	store *store.Store
	// halt stops the server, at an entry that it cannot apply.
	halt        func(error)
	halted      atomic.Bool
	snapshotDue chan struct{}
	// committed, if set, is called before each entry is applied.
	committed func()
	// The decoders are made on first use, which a lone server's first run never has.
	decoder, aheadDecoder *codec.Decoder

	// replayUntil is the end of the log that the server started with. A snapshot would only slow its replay.
	replayUntil uint64

	logBytes, logRows, snapshotBytes, snapshotRows atomic.Int64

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

// commitOf takes the entry as it was decoded ahead, or else nil.
func (m *machine) commitOf(entry []byte, decoded *store.Decoded) (*store.Commit, error) {
	state := m.store.State()
	m.mu.Lock()
	for _, commit := range m.proposed {
		if commit.Makes(entry, state) {
			m.mu.Unlock()
			return commit, nil
		}
	}
	m.mu.Unlock()
	if m.decoder == nil {
		m.decoder = store.NewDecoder()
	}
	if decoded == nil {
		return state.Apply(entry, m.decoder)
	}
	return state.ApplyDecoded(decoded, m.decoder)
}

// ApplyBatch decodes a backlog, as after a restart, on a second processor.
func (m *machine) ApplyBatch(entries []*raft.Log) []any {
	const backlog = 8
	var ahead <-chan *store.Decoded
	if len(entries) >= backlog {
		ahead = m.decodeAhead(entries)
	}
	answers := make([]any, len(entries))
	for i, entry := range entries {
		switch {
		case entry.Type != raft.LogCommand:
		case ahead == nil:
			answers[i] = m.apply(entry, nil)
		default:
			answers[i] = m.apply(entry, <-ahead)
		}
	}
	return answers
}

// decodeAhead yields each entry that is a command.
func (m *machine) decodeAhead(entries []*raft.Log) <-chan *store.Decoded {
	if m.aheadDecoder == nil {
		m.aheadDecoder = store.NewDecoder()
	}
	decoded := make(chan *store.Decoded, 4)
	go func() {
		for _, entry := range entries {
			if entry.Type == raft.LogCommand {
				decoded <- store.Decode(entry.Data, m.aheadDecoder)
			}
		}
	}()
	return decoded
}

func (m *machine) Apply(entry *raft.Log) any { return m.apply(entry, nil) }

// applyMetric is on Nomad's dashboards. Raft itself does not measure it for a machine that takes batches.
var applyMetric = []string{"raft", "fsm", "apply"}

func (m *machine) apply(entry *raft.Log, decoded *store.Decoded) any {
	defer metrics.MeasureSince(applyMetric, time.Now())
	if m.halted.Load() {
		return raft.ErrRaftShutdown
	}
	if m.committed != nil {
		m.committed()
	}
	commit, err := m.commitOf(entry.Data, decoded)
	if err != nil {
		if !errors.Is(err, store.ErrStale) {
			m.halted.Store(true)
			m.halt(fmt.Errorf("entry %d: %w", entry.Index, err))
		}
		return err
	}
	m.store.Publish(commit)
	m.logBytes.Add(int64(len(entry.Data)))
	m.logRows.Add(int64(len(commit.Changes)))
	if entry.Index > m.replayUntil && (m.needsSnapshot() || m.wantsSnapshot()) {
		wake(m.snapshotDue)
	}
	return nil
}

func (m *machine) needsSnapshot() bool {
	return m.logBytes.Load() > max(snapshotAfterBytes, m.snapshotBytes.Load()) ||
		m.logRows.Load() > max(snapshotAfterRows, m.snapshotRows.Load())
}

// wantsSnapshot reports whether one would shorten a restart enough to be taken when the server has time.
func (m *machine) wantsSnapshot() bool {
	return m.logRows.Load() > max(snapshotAfterRows, m.snapshotRows.Load()/4)
}

// takeSnapshots takes those that are needed, and those that are wanted once few rows change.
func (c *Cluster) takeSnapshots() {
	const lull, fewRows = time.Second, 2000
	m := c.machine
	for {
		select {
		case <-m.snapshotDue:
		case <-c.ctx.Done():
			return
		}
		for m.wantsSnapshot() && !m.needsSnapshot() {
			before := m.logRows.Load()
			if !c.pause(lull) {
				return
			}
			if m.logRows.Load()-before < fewRows {
				break
			}
		}
		if m.needsSnapshot() || m.wantsSnapshot() {
			_ = c.raft.Snapshot().Error() // Raft logs a failure
		}
	}
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	if m.halted.Load() {
		return nil, raft.ErrRaftShutdown // the state lacks entries that Raft thinks it holds
	}
	state := m.store.State()
	m.countFrom(state)
	return snapshot{m, state}, nil
}

func (m *machine) countFrom(state *store.State) {
	m.logBytes.Store(0)
	m.logRows.Store(0)
	m.snapshotRows.Store(0)
	for _, table := range state.Tables() {
		m.snapshotRows.Add(int64(table.Rows))
	}
}

func (m *machine) Restore(source io.ReadCloser) error {
	state, err := store.Load(bufio.NewReader(source))
	if err == nil {
		m.countFrom(state)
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
