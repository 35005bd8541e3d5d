//go:build linux

package docker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"caravan/internal/node/driver"
	"caravan/internal/node/runtime/isolated"
)

// storage is the runtime, and the files that all drivers of images share on it.
type storage struct {
	*isolated.Runtime
	volumes sync.Mutex // held while a named volume is filled
	hasBase atomic.Bool
}

func openStorage(m *driver.Machine) (*storage, error) {
	runtime, err := isolated.Of(m)
	if err != nil {
		return nil, err
	}
	s := &storage{Runtime: runtime}
	if err := s.learnVolumeUsers(); err != nil {
		return nil, fmt.Errorf("record who uses the named volumes: %w", err)
	}
	return s, nil
}

// baseLayer returns the folder that lies beneath every image. It has the files
// by which programs know Docker, and the usual mount points, so that no start has to make them.
func (r *storage) baseLayer() (string, error) {
	dir := filepath.Join(r.Dir, "base")
	if r.hasBase.Load() {
		return dir, nil
	}
	var err error
	for _, name := range []string{"alloc", "dev", "etc", "local", "proc", "secrets", "sys"} {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(path, 0o755), os.Chmod(path, 0o755))
	}
	for _, name := range []string{".dockerenv", "etc/hostname", "etc/hosts", "etc/resolv.conf"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
	if failure := os.Symlink("/proc/mounts", filepath.Join(dir, "etc/mtab")); !errors.Is(failure, fs.ErrExist) {
		err = errors.Join(err, failure)
	}
	r.hasBase.Store(err == nil)
	return dir, err
}
