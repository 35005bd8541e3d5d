//go:build linux

package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// fillers write the contents of new files, while the extractor goes on making the next ones.
type fillers struct {
	queue   chan newFile
	pending sync.WaitGroup
	failure atomic.Pointer[error]
}

// newFile is open and empty.
type newFile struct {
	name    string
	fd      int
	header  *tar.Header
	content *io.SectionReader
}

func startFillers() *fillers {
	const mostFillers, mostOpen = 4, 64
	f := &fillers{queue: make(chan newFile, mostOpen)}
	for range min(runtime.GOMAXPROCS(0), mostFillers) {
		go f.work()
	}
	return f
}

func (f *fillers) work() {
	buffer := make([]byte, 256<<10)
	for file := range f.queue {
		if err := file.fill(buffer); err != nil {
			f.failure.CompareAndSwap(nil, new(fmt.Errorf("%s: %w", file.name, err)))
		}
		f.pending.Done()
	}
}

func (f *fillers) add(file newFile) {
	f.pending.Add(1)
	f.queue <- file
}

// err returns the first failure so far.
func (f *fillers) err() error {
	if failure := f.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (f *fillers) stop() error {
	close(f.queue)
	f.pending.Wait()
	return f.err()
}

func (n newFile) fill(buffer []byte) error {
	file := os.NewFile(uintptr(n.fd), n.name)
	written, err := io.CopyBuffer(struct{ io.Writer }{file}, n.content, buffer)
	if err == nil && written < n.header.Size {
		err = io.ErrUnexpectedEOF
	}
	if err == nil {
		err = n.describe()
	}
	return errors.Join(err, file.Close())
}

// describe changes only what the file was not made with.
func (n newFile) describe() error {
	h := n.header
	var stat unix.Stat_t
	if err := unix.Fstat(n.fd, &stat); err != nil {
		return err
	}
	if int(stat.Uid) != h.Uid || int(stat.Gid) != h.Gid {
		if err := unix.Fchown(n.fd, h.Uid, h.Gid); err != nil {
			return explainOwner(err, h)
		}
	}
	if mode := uint32(h.Mode & 0o7777); stat.Mode&0o7777 != mode {
		if err := unix.Fchmod(n.fd, mode); err != nil {
			return err
		}
	}
	return futimens(n.fd, timesOf(h.ModTime))
}

// futimens is utimensat with no path, which package unix has no function for.
func futimens(fd int, times []unix.Timespec) error {
	_, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(fd), 0, uintptr(unsafe.Pointer(&times[0])), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
