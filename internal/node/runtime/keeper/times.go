//go:build linux

package keeper

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Each log file has a file of the same name in the keeper's own folder, where no task reaches.
// That is a list of marks, each of which says when the bytes from an offset on arrived.

// MarkSize is that of an offset and a time in Unix nanoseconds, both little-endian.
const MarkSize = 16

// markEvery is how fine the times are. They are a thousand times coarser once they take half the room of the output.
const markEvery = time.Millisecond

// TimesDir returns the folder with the marks of the logs below a root. Whoever removes the root removes it too.
func TimesDir(keeperDir, root string) string {
	return filepath.Join(keeperDir, "times", filepath.Base(root))
}

// marker writes the marks of one stream. If it cannot, lines get the time of an earlier one.
type marker struct {
	dir  string // empty for none
	file *os.File
	// size is that of the file, and offset and at are of its last mark.
	size, offset int64
	at           time.Time
}

func (m *marker) due(now time.Time, offset, limit int64) bool {
	switch since := now.Sub(m.at); {
	case m.dir == "" || since < markEvery || m.size > limit:
		return false
	case m.size > smallPipe+offset/2:
		return since >= time.Second
	}
	return true
}

// mark comes before the bytes that it is for, so that a kill leaves none without a time.
func (m *marker) mark(name string, now time.Time, offset int64) {
	m.at = now
	if m.file == nil && !m.open(name) {
		return
	}
	if offset < m.offset { // the task has cut its log file short
		_ = m.file.Truncate(0)
		m.size = 0
	}
	var record [MarkSize]byte
	binary.LittleEndian.PutUint64(record[:], uint64(offset))
	binary.LittleEndian.PutUint64(record[8:], uint64(now.UnixNano()))
	n, _ := m.file.WriteAt(record[:], m.size)
	if n == MarkSize {
		m.size, m.offset = m.size+MarkSize, offset
	}
}

func (m *marker) open(name string) bool {
	_ = os.MkdirAll(m.dir, 0o700) // the next line fails too
	fd, err := unix.Open(filepath.Join(m.dir, name), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return false
	}
	m.file = os.NewFile(uintptr(fd), name)
	size, _ := unix.Seek(fd, 0, unix.SEEK_END)
	m.size = max(0, size-size%MarkSize)
	var last [8]byte
	_, _ = m.file.ReadAt(last[:], m.size-MarkSize) // an empty file leaves it zero
	m.offset = int64(binary.LittleEndian.Uint64(last[:]))
	return true
}

func (m *marker) remove(name string) {
	if m.dir != "" {
		_ = os.Remove(filepath.Join(m.dir, name))
	}
}

func (m *marker) close() {
	if m.file != nil {
		_ = m.file.Close()
	}
	*m = marker{dir: m.dir}
}
