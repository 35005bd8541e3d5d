package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/hashicorp/raft"
)

// snapshotFolder is Raft's store of snapshots, less its litter: that keeps for
// ever what it had written when the process was killed or the disk filled up.
type snapshotFolder struct {
	*raft.FileSnapshotStore
	path string

	mu      sync.Mutex
	writing map[string]bool // by ID
}

func (f *snapshotFolder) Create(version raft.SnapshotVersion, index, term uint64, servers raft.Configuration, serversIndex uint64, transport raft.Transport) (raft.SnapshotSink, error) {
	defer f.sweep()
	f.mu.Lock()
	defer f.mu.Unlock()
	sink, err := f.FileSnapshotStore.Create(version, index, term, servers, serversIndex, transport)
	if err != nil {
		return nil, err
	}
	f.writing[sink.ID()] = true
	return sweptSink{sink, f}, nil
}

// sweep removes the unfinished snapshots that nobody is writing.
func (f *snapshotFolder) sweep() {
	f.mu.Lock()
	defer f.mu.Unlock()
	entries, _ := os.ReadDir(f.path) // a failure here or below leaves them for the next sweep
	for _, entry := range entries {
		if id, unfinished := strings.CutSuffix(entry.Name(), ".tmp"); unfinished && !f.writing[id] {
			_ = os.RemoveAll(filepath.Join(f.path, entry.Name()))
		}
	}
}

type sweptSink struct {
	raft.SnapshotSink
	folder *snapshotFolder
}

func (s sweptSink) Close() error {
	defer s.end()
	return s.SnapshotSink.Close()
}

func (s sweptSink) Cancel() error {
	defer s.end()
	return s.SnapshotSink.Cancel()
}

func (s sweptSink) end() {
	s.folder.mu.Lock()
	delete(s.folder.writing, s.ID())
	s.folder.mu.Unlock()
	s.folder.sweep()
}
