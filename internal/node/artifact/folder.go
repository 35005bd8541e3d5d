//go:build linux

package artifact

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"caravan/internal/node/driver"
	"caravan/internal/node/runtime/keeper"
)

// folder takes an artifact's files, within limits.
type folder struct {
	root   *os.Root
	dest   string
	subdir string // the only part of the source that is wanted; it may be a pattern
	single bool   // dest names the one file
	owner  *keeper.User

	maxFiles, seen, written int
	maxBytes, bytes         int64
}

// entry is a file, folder or link. A regular file with a link is a hard link.
type entry struct {
	name, link string
	mode       fs.FileMode
	content    io.Reader
}

// temporary returns a nameless file on the destination's file system, so that a secret stays in memory.
func (f *folder) temporary() (*os.File, error) {
	dir := "."
	if top, _, _ := strings.Cut(f.dest, "/"); top == "secrets" {
		dir = top
	}
	name := filepath.Join(dir, ".download-"+rand.Text())
	file, err := f.root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return file, f.root.Remove(name)
}

// place returns where a name of the source goes, or "" if it is not wanted.
func (f *folder) place(name string) (string, error) {
	clean := path.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(clean) {
		return "", driver.Permanent(fmt.Errorf("it holds %q, which is outside its folder", name))
	}
	if f.subdir != "" {
		parts, depth := strings.Split(clean, "/"), strings.Count(f.subdir, "/")+1
		if match, _ := path.Match(f.subdir, path.Join(parts[:min(depth, len(parts))]...)); !match {
			return "", nil
		}
		clean = path.Join(parts[depth:]...)
		if clean == "" {
			clean = "."
		}
	}
	if f.single {
		return f.dest, nil
	}
	return filepath.Join(f.dest, clean), nil
}

func (f *folder) add(e entry) error {
	f.seen++
	if f.maxFiles > 0 && f.seen > f.maxFiles {
		return driver.Permanent(fmt.Errorf("it holds more than %d files, the node's artifact.decompression_file_count_limit", f.maxFiles))
	}
	place, err := f.place(e.name)
	switch {
	case err != nil || place == "" || f.single && e.mode.IsDir():
		return err
	case f.single && f.written > 0:
		return driver.Permanent(errors.New(`it holds several files, and mode = "file" takes one; remove the mode`))
	case e.mode.IsDir():
		f.written++
		return f.makeFolders(place)
	case !e.mode.IsRegular() && e.mode&fs.ModeSymlink == 0:
		return driver.Permanent(fmt.Errorf("it holds %q, which is a device, a pipe or a socket", e.name))
	case place == filepath.Clean(f.dest) && !f.single:
		place = filepath.Join(place, path.Base(e.name)) // the subfolder named a file
	}
	f.written++
	if err := f.makeFolders(filepath.Dir(place)); err != nil {
		return err
	}
	// What is there goes first, so that no write follows it to another file.
	if info, err := f.root.Lstat(place); err == nil && info.IsDir() {
		return driver.Permanent(fmt.Errorf("%s is a folder; name the file in the artifact's destination", place))
	} else if err == nil {
		_ = f.root.Remove(place)
	}
	switch {
	case e.mode&fs.ModeSymlink != 0:
		// Its target has a meaning only inside the task. The root keeps the agent from following it out.
		err = f.root.Symlink(e.link, place)
	case e.link != "":
		var target string
		target, err = f.place(e.link)
		if err == nil {
			err = f.root.Link(target, place)
		}
	default:
		err = f.writeFile(place, e)
	}
	return cmp.Or(err, f.own(place))
}

func (f *folder) writeFile(place string, e entry) error {
	file, err := f.root.OpenFile(place, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	room := cmp.Or(f.maxBytes, 1<<62) - f.bytes
	n, err := io.Copy(file, io.LimitReader(e.content, room+1))
	f.bytes += n
	if n > room {
		err = driver.Permanent(fmt.Errorf("it unpacks to more than %d bytes, the node's artifact.decompression_size_limit", f.maxBytes))
	}
	err = errors.Join(err, file.Chmod(cmp.Or(e.mode.Perm(), 0o644)), file.Close())
	if err != nil {
		_ = f.root.Remove(place)
	}
	return err
}

func (f *folder) makeFolders(place string) error {
	if info, err := f.root.Stat(place); err == nil && info.IsDir() {
		return nil
	} else if !errors.Is(err, fs.ErrNotExist) {
		return driver.Permanent(fmt.Errorf("%s is not a folder inside the task's own", place))
	}
	if err := f.makeFolders(filepath.Dir(place)); err != nil {
		return err
	}
	if err := f.root.Mkdir(place, 0o755); err != nil {
		return err
	}
	return errors.Join(f.root.Chmod(place, 0o755), f.own(place))
}

func (f *folder) own(place string) error {
	if f.owner == nil {
		return nil
	}
	return f.root.Lchown(place, int(f.owner.UID), int(f.owner.GID))
}
