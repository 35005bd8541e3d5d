//go:build linux

// Package state is a node's memory on disk: a small key-value store in one file.
//
// A write survives the agent's death as soon as it returns, and the machine's
// within a moment, or once Sync returns. Writes share their fsyncs.
package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/base/appendlog"
	"caravan/internal/base/codec"
	"caravan/internal/base/disk"
)

// The file is a header line and then frames. A frame is the lengths of its key and
// its value, a checksum of both, a checksum of those twelve bytes, the key, and the
// value in CBOR. An empty value deletes.
//
// The first frame is a receipt, rewritten in place: its key says how much of the file has been synced.
// It tells a tail that a crash tore from one that was damaged later. It has no value, so format 1 passes over it.
const (
	fileName   = "node.state"
	magic      = "caravan node state "
	version    = 1
	frameHead  = 16
	syncDelay  = 200 * time.Millisecond
	compactMin = 1 << 20
	receiptKey = "synced %020d"
	// reserve is room that is held past the file's end, so that a task's end can be noted on a full disk.
	reserve = 1 << 20
)

// Store is safe for concurrent use.
type Store struct {
	path   string
	lock   *os.File
	device disk.Device
	// blank says that the file held nothing, not even a receipt, when it was opened.
	blank bool

	// syncing is held for a whole sync, and is taken before mu.
	syncing disk.Turn

	mu     sync.Mutex
	file   disk.File
	raw    *os.File // the same file
	size   int64
	live   int64
	held   int64 // how far the disk has room for the file
	frames map[string]span
	// writes counts the frames written, and synced those of them that are durable.
	writes, synced uint64
	syncDue        bool
	// unsound says that the file lacks its receipt, or that a sync failed. The kernel then
	// takes the pages for written, so only a new file is safe.
	unsound bool
}

type span struct{ at, size int64 }

// Check refuses, without touching it, a folder of Nomad's or of a newer Caravan.
func Check(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, "state.db")); err == nil {
		return fmt.Errorf("%s holds the state of a Nomad client, which Caravan cannot read: give Caravan a data_dir of its own", dir)
	}
	path := filepath.Join(dir, fileName)
	err := appendlog.CheckFormat(path, magic+"%d\n", version)
	if errors.Is(err, appendlog.ErrNoHeader) {
		return damaged(path, 0)
	}
	return err
}

func damaged(path string, at int) error {
	return fmt.Errorf("%s is damaged at byte %d, and was left as it is. Move it away and start the agent again: "+
		"the node learns its allocations from the servers, and finds their tasks running", path, at)
}

// Open opens the store in a folder, and keeps other agents out of it.
func Open(dir string, device disk.Device) (*Store, error) {
	if err := Check(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{path: filepath.Join(dir, fileName), lock: lock, device: device, syncing: disk.NewTurn(), frames: map[string]span{}}
	err = lockFolder(lock)
	if err == nil {
		err = s.load()
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	return s, nil
}

func lockFolder(dir *os.File) error {
	// An agent that was just killed takes a moment to let go.
	for range 50 {
		if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != unix.EWOULDBLOCK {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
	return fmt.Errorf("another agent is using %s: stop it, or give this one its own data_dir", dir.Name())
}

func (s *Store) load() error {
	data, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		s.blank = true
		return s.compact()
	} else if err != nil {
		return err
	}
	first := len(header())
	if !bytes.HasPrefix(data, header()) {
		return damaged(s.path, 0)
	}
	s.blank = len(data) == first
	var acknowledged int
	key, _, _ := readFrame(data[first:])
	_, noReceipt := fmt.Sscanf(key, receiptKey, &acknowledged)
	at := first
	for {
		key, size, sound := readFrame(data[at:])
		if sound {
			s.index(key, span{int64(at), int64(size)})
			at += size
			continue
		}
		// In format 1, only a last frame that is cut short or followed by zeros is taken for torn.
		inside := at+size < len(data) && len(bytes.TrimRight(data[at+size:], "\x00")) > 0
		if at < acknowledged || noReceipt != nil && (inside || at == first && !s.blank) {
			return damaged(s.path, at)
		}
		break
	}
	raw, err := os.OpenFile(s.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	s.raw, s.file, s.size, s.unsound = raw, s.device.Use(raw), int64(at), noReceipt != nil
	s.writes = 1 // a killed agent may have left its last frames in the machine's memory
	if at < len(data) {
		return s.file.Truncate(s.size)
	}
	return nil
}

// Blank reports whether there was no state to read: the node is new, or has lost its file.
func (s *Store) Blank() bool { return s.blank }

func header() []byte { return fmt.Appendf(nil, "%s%d\n", magic, version) }

func receipt(size int64) []byte { return frameOf(fmt.Sprintf(receiptKey, size), nil) }

// readFrame returns the frame's size as far as it can be trusted.
func readFrame(data []byte) (key string, size int, sound bool) {
	if len(data) < frameHead || !appendlog.HasSum(data[12:], data[:12]) {
		return "", frameHead, false
	}
	keyEnd := frameHead + int(binary.BigEndian.Uint32(data))
	size = keyEnd + int(binary.BigEndian.Uint32(data[4:]))
	if size > len(data) || !appendlog.HasSum(data[8:], data[frameHead:size]) {
		return "", size, false
	}
	return string(data[frameHead:keyEnd]), size, true
}

func (s *Store) index(key string, frame span) {
	s.live -= s.frames[key].size
	if frame.size == frameHead+int64(len(key)) {
		delete(s.frames, key)
		return
	}
	s.frames[key] = frame
	s.live += frame.size
}

// Keys lists the keys with a prefix, in order.
func (s *Store) Keys(prefix string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(s.frames)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	slices.Sort(keys)
	return keys
}

// Has reports whether a key has a value.
func (s *Store) Has(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.frames[key]
	return ok
}

// Get reads a value, and reports whether there is one.
func (s *Store) Get(key string, into any) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	frame, ok := s.frames[key]
	if !ok {
		return false, nil
	}
	data := make([]byte, frame.size)
	_, err := s.file.ReadAt(data, frame.at)
	if err == nil {
		err = codec.Unmarshal(data[frameHead+len(key):], into)
	}
	if err != nil {
		return false, fmt.Errorf("read %s from %s: %w", key, s.path, err)
	}
	return true, nil
}

// Put stores a value.
func (s *Store) Put(key string, value any) error {
	data, err := codec.Marshal(value)
	if err != nil {
		return err
	}
	return s.write(key, data)
}

// Delete removes a key.
func (s *Store) Delete(key string) error { return s.write(key, nil) }

func frameOf(key string, value []byte) []byte {
	frame := make([]byte, frameHead, frameHead+len(key)+len(value))
	frame = append(append(frame, key...), value...)
	binary.BigEndian.PutUint32(frame, uint32(len(key)))
	binary.BigEndian.PutUint32(frame[4:], uint32(len(value)))
	appendlog.PutSum(frame[8:], frame[frameHead:])
	appendlog.PutSum(frame[12:], frame[:12])
	return frame
}

func (s *Store) write(key string, value []byte) error {
	frame := frameOf(key, value)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held < s.size+reserve/2 && unix.Fallocate(int(s.raw.Fd()), unix.FALLOC_FL_KEEP_SIZE, s.size, reserve) == nil {
		s.held = s.size + reserve
	}
	if _, err := s.file.WriteAt(frame, s.size); err != nil {
		_ = s.file.Truncate(s.size)
		return err
	}
	s.index(key, span{s.size, int64(len(frame))})
	s.size += int64(len(frame))
	s.writes++
	if !s.syncDue {
		s.syncDue = true
		time.AfterFunc(syncDelay, s.syncLater)
	}
	return nil
}
