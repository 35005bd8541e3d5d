package logging

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// File is a log file that rotates: "caravan.log" is renamed "caravan-TIME.log".
type File struct {
	Path string
	// MaxBytes and MaxAge are the bounds of one file. Zero is none.
	MaxBytes int64
	MaxAge   time.Duration
	// Keep is how many old files stay: zero keeps all, and -1 none.
	Keep int

	mu     sync.Mutex
	file   *os.File
	size   int64
	opened time.Time
	closed bool
}

// Open creates the file, so that a wrong path shows at once.
func (f *File) Open() error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o750); err != nil {
		return err
	}
	file, err := os.OpenFile(f.Path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o640)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	f.file, f.size, f.opened = file, info.Size(), time.Now()
	return nil
}

func (f *File) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed { // a request can end after its server has
		if err := f.Open(); err != nil {
			return 0, err
		}
		defer func() { _ = f.file.Close() }() // the write has reported
	}
	full := f.MaxBytes > 0 && f.size > 0 && f.size+int64(len(line)) > f.MaxBytes
	var rotating error
	if full || f.MaxAge > 0 && time.Since(f.opened) > f.MaxAge {
		rotating = f.rotate() // on failure the line still goes to the old file
	}
	n, err := f.file.Write(line)
	f.size += int64(n)
	return n, errors.Join(rotating, err)
}

func (f *File) rotate() error {
	extension := filepath.Ext(f.Path)
	stem, previous := strings.TrimSuffix(f.Path, extension), f.file
	dated := fmt.Sprintf("%s-%d%s", stem, time.Now().UnixNano(), extension)
	if err := os.Rename(f.Path, dated); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := f.Open(); err != nil {
		return err
	}
	err := previous.Close()
	old, _ := filepath.Glob(stem + "-" + strings.Repeat("[0-9]", 19) + extension)
	slices.Sort(old)
	if f.Keep != 0 {
		for _, path := range old[:max(0, len(old)-max(0, f.Keep))] {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// Close closes the file. A later line is still added to it.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	return f.file.Close()
}
