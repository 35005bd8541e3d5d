package cluster

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"caravan/internal/base/disk"
)

const (
	keptSnapshots = 2
	// unfinished ends the name of a snapshot that is being written or removed.
	unfinished = ".tmp"
	metaFile   = "meta.json"
	stateFile  = "state.bin"
)

// snapshotFolder keeps Raft's snapshots, in the layout of Raft's own FileSnapshotStore. That one
// cannot start without a free inode, passes over a damaged snapshot, and keeps unfinished ones for ever.
type snapshotFolder struct {
	path string
	// stored is told of each new snapshot, once it is durable.
	stored func(index, term uint64) error
}

// snapshotMeta is a snapshot's meta.json.
type snapshotMeta struct {
	raft.SnapshotMeta
	// CRC is that of the state, and Sum that of the other fields. Format 1 has no Sum.
	CRC []byte
	Sum uint32 `json:",omitempty"`
}

func (m snapshotMeta) sum() uint32 {
	m.Sum = 0
	data, _ := json.Marshal(m) // holds only numbers and strings
	return crc32.ChecksumIEEE(data)
}

func newStateSum() hash.Hash64 { return crc64.New(crc64.MakeTable(crc64.ECMA)) }

func (f *snapshotFolder) readMeta(id string) (meta snapshotMeta, err error) {
	path := filepath.Join(f.path, id, metaFile)
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &meta)
	}
	named := meta.ID == id && strings.HasPrefix(id, fmt.Sprintf("%d-%d-", meta.Term, meta.Index))
	if err == nil && (!named || meta.Sum != 0 && meta.Sum != meta.sum()) {
		err = errors.New("its checksum is wrong")
	}
	if err != nil {
		return meta, &damage{path, err}
	}
	return meta, nil
}

// List returns the snapshots, newest first.
func (f *snapshotFolder) List() (list []*raft.SnapshotMeta, err error) {
	entries, err := os.ReadDir(f.path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !entry.IsDir() || strings.HasSuffix(entry.Name(), unfinished) {
			continue
		}
		meta, err := f.readMeta(entry.Name())
		if err == nil {
			list = append(list, &meta.SnapshotMeta)
		} else if _, gone := os.Stat(filepath.Join(f.path, entry.Name())); gone == nil {
			return nil, err
		}
	}
	slices.SortFunc(list, func(a, b *raft.SnapshotMeta) int {
		return cmp.Or(cmp.Compare(b.Term, a.Term), cmp.Compare(b.Index, a.Index), cmp.Compare(b.ID, a.ID))
	})
	return list, nil
}

// Open returns a snapshot's state, once all of it has proved sound.
func (f *snapshotFolder) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, err := f.readMeta(id)
	if err != nil {
		return nil, nil, err
	}
	path := filepath.Join(f.path, id, stateFile)
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, &damage{path, err}
	}
	sum := newStateSum()
	_, err = io.Copy(sum, file)
	if err == nil && !bytes.Equal(sum.Sum(nil), meta.CRC) {
		err = errors.New("its checksum is wrong")
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, &damage{path, err}
	}
	return &meta.SnapshotMeta, file, nil
}

// newest returns the snapshot that Raft will start from, or nil. It fails if that is damaged.
func (f *snapshotFolder) newest() (*raft.SnapshotMeta, error) {
	list, err := f.List()
	if err != nil || len(list) == 0 {
		return nil, err
	}
	meta, state, err := f.Open(list[0].ID)
	if err != nil {
		return nil, err
	}
	return meta, state.Close()
}

// sweep removes what a killed server left unfinished. Nothing may be writing a snapshot.
func (f *snapshotFolder) sweep() {
	entries, _ := os.ReadDir(f.path) // a failure here or below leaves them for the next start
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), unfinished) {
			_ = os.RemoveAll(filepath.Join(f.path, entry.Name()))
		}
	}
}

// prune removes the older snapshots. Each is renamed first, so that a crash leaves none in part.
func (f *snapshotFolder) prune() {
	list, _ := f.List()
	for _, old := range list[min(len(list), keptSnapshots):] {
		path := filepath.Join(f.path, old.ID)
		if os.Rename(path, path+unfinished) == nil && disk.SyncFolder(f.path) == nil {
			_ = os.RemoveAll(path + unfinished)
		}
	}
}

// Create begins a snapshot.
func (f *snapshotFolder) Create(
	version raft.SnapshotVersion, index, term uint64, servers raft.Configuration, serversIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	id := fmt.Sprintf("%d-%d-%d", term, index, time.Now().UnixMilli())
	s := &snapshotSink{folder: f, path: filepath.Join(f.path, id+unfinished), sum: newStateSum()}
	s.meta.SnapshotMeta = raft.SnapshotMeta{
		Version: version, ID: id, Index: index, Term: term, Configuration: servers, ConfigurationIndex: serversIndex,
	}
	err := os.Mkdir(s.path, 0o700)
	if err != nil {
		return nil, err
	}
	s.file, err = os.OpenFile(filepath.Join(s.path, stateFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, errors.Join(err, os.Remove(s.path))
	}
	s.out = bufio.NewWriterSize(io.MultiWriter(s.file, s.sum), 64<<10)
	return s, nil
}

// snapshotSink is a snapshot that is being written. Raft may close it twice.
type snapshotSink struct {
	folder *snapshotFolder
	path   string
	meta   snapshotMeta
	file   *os.File
	sum    hash.Hash64
	out    *bufio.Writer
	closed bool
}

func (s *snapshotSink) ID() string { return s.meta.ID }

func (s *snapshotSink) Write(data []byte) (int, error) {
	s.meta.Size += int64(len(data))
	return s.out.Write(data)
}

func (s *snapshotSink) Cancel() error {
	if s.closed {
		return nil
	}
	s.closed = true
	return errors.Join(s.file.Close(), os.RemoveAll(s.path))
}

func (s *snapshotSink) Close() error {
	if s.closed {
		return nil
	}
	s.closed = true
	if err := s.finish(); err != nil {
		return errors.Join(err, os.RemoveAll(s.path))
	}
	s.folder.prune()
	return s.folder.stored(s.meta.Index, s.meta.Term)
}

func (s *snapshotSink) finish() error {
	if err := errors.Join(s.out.Flush(), s.file.Sync(), s.file.Close()); err != nil {
		return err
	}
	s.meta.CRC = s.sum.Sum(nil)
	s.meta.Sum = s.meta.sum()
	data, _ := json.Marshal(s.meta)
	if err := disk.WriteFile(filepath.Join(s.path, metaFile), append(data, '\n')); err != nil {
		return err
	}
	if err := os.Rename(s.path, strings.TrimSuffix(s.path, unfinished)); err != nil {
		return err
	}
	return disk.SyncFolder(s.folder.path)
}
