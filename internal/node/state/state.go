//go:build linux

// Package state is a node's memory on disk: a small key-value store in one file.
//
// A write survives the agent's death as soon as it returns, and the machine's
// within a moment: writes share their fsyncs, and none waits for one.
package state

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/codec"
)

// The file is a header line and then frames. A frame is the lengths of its key and
// its value, a checksum of both, a checksum of those twelve bytes, the key, and the
// value in CBOR. An empty value deletes.
const (
	fileName   = "node.state"
	magic      = "caravan node state "
	version    = 1
	frameHead  = 16
	syncDelay  = 200 * time.Millisecond
	compactMin = 1 << 20
)

// Store is safe for concurrent use.
type Store struct {
	path string
	lock *os.File

	mu      sync.Mutex
	file    *os.File
	size    int64
	live    int64
	frames  map[string]span
	syncing bool
}

type span struct{ at, size int64 }

// Check refuses, without touching it, a folder of Nomad's or of a newer Caravan.
func Check(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, "state.db")); err == nil {
		return fmt.Errorf("%s holds the state of a Nomad client, which Caravan cannot read: give Caravan a data_dir of its own", dir)
	}
	path := filepath.Join(dir, fileName)
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	var found int
	if _, err := fmt.Fscanf(io.LimitReader(f, 64), magic+"%d\n", &found); err != nil {
		return damaged(path, 0)
	}
	if found > version {
		return fmt.Errorf("%s has format %d, and this Caravan reads up to %d: run the newer version that wrote it", path, found, version)
	}
	return nil
}

func damaged(path string, at int) error {
	return fmt.Errorf("%s is damaged at byte %d: restore it, or move it away and the node will fetch its allocations from the servers again", path, at)
}

// Open opens the store in a folder, and keeps other agents out of it.
func Open(dir string) (*Store, error) {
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
	s := &Store{path: filepath.Join(dir, fileName), lock: lock, frames: map[string]span{}}
	if err = lockFolder(lock); err == nil {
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
		return s.compact()
	} else if err != nil {
		return err
	}
	at := bytes.IndexByte(data, '\n') + 1
	for {
		key, size, sound := readFrame(data[at:])
		if sound {
			s.index(key, span{int64(at), int64(size)})
			at += size
			continue
		}
		// A crash cuts the last frame short, and a power failure may leave zeros after it.
		if at+size < len(data) && len(bytes.TrimRight(data[at+size:], "\x00")) > 0 {
			return damaged(s.path, at)
		}
		break
	}
	s.size = int64(at)
	if s.file, err = os.OpenFile(s.path, os.O_RDWR, 0); err != nil {
		return err
	}
	return s.file.Truncate(s.size)
}

// readFrame returns the frame's size as far as it can be trusted.
func readFrame(data []byte) (key string, size int, sound bool) {
	if len(data) < frameHead || crc32.ChecksumIEEE(data[:12]) != binary.BigEndian.Uint32(data[12:]) {
		return "", frameHead, false
	}
	keyEnd := frameHead + int(binary.BigEndian.Uint32(data))
	size = keyEnd + int(binary.BigEndian.Uint32(data[4:]))
	if size > len(data) || crc32.ChecksumIEEE(data[frameHead:size]) != binary.BigEndian.Uint32(data[8:]) {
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

func (s *Store) write(key string, value []byte) error {
	frame := make([]byte, frameHead, frameHead+len(key)+len(value))
	frame = append(append(frame, key...), value...)
	binary.BigEndian.PutUint32(frame, uint32(len(key)))
	binary.BigEndian.PutUint32(frame[4:], uint32(len(value)))
	binary.BigEndian.PutUint32(frame[8:], crc32.ChecksumIEEE(frame[frameHead:]))
	binary.BigEndian.PutUint32(frame[12:], crc32.ChecksumIEEE(frame[:12]))

	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.file.WriteAt(frame, s.size); err != nil {
		_ = s.file.Truncate(s.size)
		return err
	}
	s.index(key, span{s.size, int64(len(frame))})
	s.size += int64(len(frame))
	if !s.syncing {
		s.syncing = true
		time.AfterFunc(syncDelay, s.sync)
	}
	return nil
}

func (s *Store) sync() {
	s.mu.Lock()
	s.syncing = false
	if s.lock != nil && s.size > compactMin+4*s.live {
		_ = s.compact() // on a full disk the old file serves on
	}
	file := s.file
	s.mu.Unlock()
	_ = file.Sync()
}

// compact rewrites the file with the live frames alone.
func (s *Store) compact() error {
	file, err := os.OpenFile(s.path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 64<<10)
	header, _ := fmt.Fprintf(out, "%s%d\n", magic, version)
	size, frames := int64(header), make(map[string]span, len(s.frames))
	for key, frame := range s.frames {
		if _, failed := io.Copy(out, io.NewSectionReader(s.file, frame.at, frame.size)); failed != nil {
			err = failed
		}
		frames[key] = span{size, frame.size}
		size += frame.size
	}
	if err = errors.Join(err, out.Flush(), file.Sync()); err == nil {
		err = os.Rename(file.Name(), s.path)
	}
	if err != nil {
		file.Close()
		_ = os.Remove(file.Name())
		return err
	}
	if s.file != nil {
		s.file.Close()
		_ = s.lock.Sync()
	}
	s.file, s.size, s.frames = file, size, frames
	return nil
}

// Close syncs the file and lets go of the folder.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock == nil {
		return nil
	}
	err := errors.Join(s.file.Sync(), s.file.Close(), s.lock.Close())
	s.lock = nil
	return err
}

// WriteFile replaces a small file durably.
func WriteFile(path string, data []byte) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
