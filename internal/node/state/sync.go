//go:build linux

package state

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"caravan/internal/base/appendlog"
)

// retrySyncAfter paces the syncs that nobody waits for, while they fail.
const retrySyncAfter = 5 * time.Second

// Sync returns once every write before it would survive a power cut. After a failure it may be tried again.
func (s *Store) Sync() error {
	s.mu.Lock()
	wanted := s.writes
	s.mu.Unlock()

	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	closed, done, file, size, writes := s.lock == nil, s.synced >= wanted, s.file, s.size, s.writes
	unsound, bloated := s.unsound, s.size > compactMin+4*s.live
	s.mu.Unlock()
	switch {
	case done:
		return nil
	case closed:
		return os.ErrClosed
	case unsound:
		return s.compact()
	case bloated && s.compact() == nil: // on a full disk the old file serves on
		return nil
	}
	err := file.Sync()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.unsound = true
		return fmt.Errorf("sync %s: %w", s.path, err)
	}
	s.synced = writes
	_, _ = file.WriteAt(receipt(size), int64(len(header()))) // the frames are durable without it
	return nil
}

func (s *Store) syncLater() {
	s.mu.Lock()
	s.syncDue = false
	s.mu.Unlock()
	if err := s.Sync(); err != nil && !errors.Is(err, os.ErrClosed) {
		time.AfterFunc(retrySyncAfter, s.syncLater)
	}
}

// compact replaces the file with one that holds the live frames alone, all synced.
func (s *Store) compact() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var frames map[string]span
	var size int64
	raw, err := appendlog.Rewrite(s.path, true, func(out io.Writer) (err error) {
		frames, size, err = s.copyLive(out)
		return err
	})
	if err != nil {
		return err
	}
	if s.file != nil {
		s.file.Close()
	}
	s.raw, s.file, s.size, s.held, s.frames = raw, s.device.Use(raw), size, 0, frames
	err = s.lock.Sync()
	s.unsound = err != nil
	if err == nil {
		s.synced = s.writes
	}
	return err
}

// copyLive checks each frame, since after a failed sync the disk may give back something else.
func (s *Store) copyLive(out io.Writer) (frames map[string]span, size int64, err error) {
	head := header()
	size = int64(len(head) + len(receipt(0)))
	_, _ = out.Write(append(head, receipt(size+s.live)...)) // Rewrite tells of a failure
	frames = make(map[string]span, len(s.frames))
	for key, frame := range s.frames {
		data := make([]byte, frame.size)
		if _, err := s.file.ReadAt(data, frame.at); err != nil {
			return nil, 0, err
		}
		if _, _, sound := readFrame(data); !sound {
			return nil, 0, damaged(s.path, int(frame.at))
		}
		_, _ = out.Write(data)
		frames[key] = span{size, frame.size}
		size += frame.size
	}
	return frames, size, nil
}

// Close syncs the file and lets go of the folder.
func (s *Store) Close() error {
	failure := s.Sync()
	s.syncing.Lock()
	defer s.syncing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lock == nil {
		return nil
	}
	err := errors.Join(failure, s.file.Close(), s.lock.Close())
	s.lock = nil
	return err
}
