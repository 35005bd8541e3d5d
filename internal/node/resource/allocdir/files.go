//go:build linux

package allocdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"caravan/internal/base/disk"
	"caravan/internal/base/fault"
)

// OpenPublic opens a file or folder for someone outside the allocation: anything but a secret.
func (d Dir) OpenPublic(path string) (*os.File, fs.FileInfo, error) {
	place := filepath.Clean("./" + path)
	if !filepath.IsLocal(place) {
		return nil, nil, errEscapes()
	}
	if isSecret(place) {
		return nil, nil, errSecret(path)
	}
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return nil, nil, publicError(err, path)
	}
	defer root.Close()
	f, info, err := openPlain(root, place, os.O_RDONLY)
	if err != nil {
		return nil, nil, publicError(err, path)
	}
	if reached, ok := d.placeOf(f); !ok || isSecret(reached) {
		f.Close()
		return nil, nil, errSecret(path)
	}
	return f, info, nil
}

// placeOf returns where an open file really is, wherever links have led.
func (d Dir) placeOf(f *os.File) (place string, inside bool) {
	base, err := filepath.EvalSymlinks(string(d))
	reached, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(f.Fd())))
	place, inside = strings.CutPrefix(reached+"/", base+"/")
	return filepath.Clean(place), inside && err == nil
}

// HoldsSecrets reports whether an open folder is a task's secrets folder.
func (d Dir) HoldsSecrets(dir *os.File) bool {
	place, inside := d.placeOf(dir)
	return !inside || isSecret(place+"/file")
}

// isSecret reports whether a place is inside a task's secrets folder.
func isSecret(place string) bool {
	parts := strings.SplitN(place, "/", 3)
	return len(parts) == 3 && parts[0] != shared && parts[1] == secrets
}

func errEscapes() error { return fault.New(http.StatusForbidden, "Path escapes the alloc directory") }

func errSecret(path string) error {
	return fault.New(http.StatusForbidden, "Reading secret file prohibited: %s", path)
}

func publicError(err error, path string) error {
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR):
		return fault.NotFound("stat %s: %w", path, unix.ENOENT)
	case strings.Contains(err.Error(), "escapes from parent"): // os.Root does not export this error
		return errEscapes()
	}
	return fault.Invalid("%w", err)
}

// openPlain opens a regular file or a folder, and never a device or a FIFO.
func openPlain(root *os.Root, name string, flags int) (*os.File, fs.FileInfo, error) {
	plain := func(info fs.FileInfo, err error) (fs.FileInfo, error) {
		if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			err = fmt.Errorf("%s is not a regular file", name)
		}
		return info, err
	}
	if _, err := plain(root.Stat(name)); err != nil {
		return nil, nil, err
	}
	f, err := root.OpenFile(name, flags|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := plain(f.Stat())
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// confine opens the top folder of a place, a task's or the shared one, so that
// links below it cannot reach the others.
func (d Dir) confine(place string) (*os.Root, string, error) {
	top, rest, nested := strings.Cut(place, "/")
	if !nested {
		top, rest = "", place
	} else if err := makeFolder(d.Path(top), open|unix.S_ISVTX); err != nil {
		return nil, "", err
	}
	root, err := os.OpenRoot(d.Path(top))
	return root, rest, err
}

// ReadFile reads a file, which may be a secret, on a task's behalf.
func (d Dir) ReadFile(place string, limit int64) ([]byte, error) {
	root, name, err := d.confine(place)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	f, _, err := openPlain(root, name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAtMost(f, limit)
}

// ReadAtMost reads all of a file that has no more than limit bytes.
func ReadAtMost(f *os.File, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err == nil && int64(len(data)) > limit {
		return nil, fmt.Errorf("%s has more than the limit of %d bytes", filepath.Base(f.Name()), limit)
	}
	return data, err
}

// Exists reports whether there is a file at a place.
func (d Dir) Exists(place string) bool {
	info, err := os.Lstat(d.Path(place))
	return err == nil && !info.IsDir()
}

// File is how a file is written.
type File struct {
	Mode     fs.FileMode
	UID, GID *int
	// InPlace keeps the inode, for a file that a container has mounted alone.
	InPlace bool
}

// WriteFile replaces a file atomically, and makes the folders above it.
func (d Dir) WriteFile(place string, data []byte, how File) error {
	root, name, err := d.confine(place)
	if err != nil {
		return err
	}
	defer root.Close()
	if how.InPlace {
		if f, _, err := openPlain(root, name, os.O_WRONLY); err == nil {
			return errors.Join(fill(f, data, how), f.Close())
		}
	}
	replace := func() error {
		return disk.Replace(root, name, func(draft *os.File) error { return fill(draft, data, how) })
	}
	if err := replace(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return replace()
}

func fill(f *os.File, data []byte, how File) error {
	_, err := f.Write(data)
	if err == nil && how.InPlace {
		err = f.Truncate(int64(len(data)))
	}
	if err == nil && (how.UID != nil || how.GID != nil) {
		err = f.Chown(idOrUnchanged(how.UID), idOrUnchanged(how.GID))
	}
	if err == nil {
		err = f.Chmod(how.Mode)
	}
	return err
}

func idOrUnchanged(id *int) int {
	if id == nil {
		return -1
	}
	return *id
}
