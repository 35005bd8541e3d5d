//go:build linux

package allocdir

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// lasting returns the folders that a sticky disk carries to the next allocation.
func lasting(tasks []string) []string {
	places := []string{shared + "/data"}
	for _, task := range tasks {
		places = append(places, task+"/local")
	}
	return places
}

// TakeFrom moves the lasting folders of a finished allocation on this node here.
// It may be repeated after a crash.
func (d Dir) TakeFrom(previous Dir, tasks []string) error {
	for _, place := range lasting(tasks) {
		if info, err := os.Lstat(previous.Path(place)); err != nil || !info.IsDir() {
			continue
		}
		if err := makeFolder(d.Path(path.Dir(place)), open|unix.S_ISVTX); err != nil {
			return err
		}
		if err := unix.Rename(previous.Path(place), d.Path(place)); err != nil {
			return fmt.Errorf("move %s: %w", place, err)
		}
	}
	return nil
}

// endMark closes an archive, since a stream cut between two files is a valid tar.
const endMark = "caravan-archive-end"

// Pack writes the lasting folders as a tar archive.
func (d Dir) Pack(w io.Writer, tasks []string) error {
	archive := tar.NewWriter(w)
	for _, place := range lasting(tasks) {
		if info, err := os.Lstat(d.Path(place)); err != nil || !info.IsDir() {
			continue
		}
		if err := d.packFolder(archive, place); err != nil {
			return err
		}
	}
	return errors.Join(archive.WriteHeader(&tar.Header{Name: endMark}), archive.Close())
}

func (d Dir) packFolder(archive *tar.Writer, place string) error {
	root, err := os.OpenRoot(d.Path(place))
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		info, err := root.Lstat(name)
		if err != nil {
			return err
		}
		target, _ := root.Readlink(name)
		header, err := tar.FileInfoHeader(info, target)
		if err != nil {
			return err
		}
		header.Name = path.Join(place, name)
		if err := archive.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
			return err
		}
		f, _, err := openPlain(root, name, os.O_RDONLY)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = io.CopyN(archive, f, header.Size)
		return err
	})
}

// Unpack reads what Pack wrote. What belongs to no lasting folder of these tasks is passed over.
func (d Dir) Unpack(r io.Reader, tasks []string) error {
	places := lasting(tasks)
	if err := d.ClearLasting(tasks); err != nil {
		return err
	}
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		if err != nil || header.Name == endMark {
			return err
		}
		name := path.Clean(header.Name) + "/"
		i := slices.IndexFunc(places, func(place string) bool { return strings.HasPrefix(name, place+"/") })
		if i < 0 {
			continue
		}
		if err := unpackEntry(d.Path(places[i]), path.Clean("./"+name[len(places[i]):]), header, archive); err != nil {
			return fmt.Errorf("write %s: %w", header.Name, err)
		}
	}
}

// ClearLasting empties the lasting folders, of an archive that came only in part.
func (d Dir) ClearLasting(tasks []string) error {
	for _, place := range lasting(tasks) {
		if err := errors.Join(removeAt(unix.AT_FDCWD, d.Path(place), d.Path(place)), makeTree(d.Path(path.Dir(place)), path.Base(place))); err != nil {
			return err
		}
	}
	return nil
}

func unpackEntry(folder, name string, header *tar.Header, content io.Reader) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	switch header.Typeflag {
	case tar.TypeDir:
		err = root.MkdirAll(name, 0o700)
	case tar.TypeSymlink:
		err = root.Symlink(header.Linkname, name)
	case tar.TypeReg:
		var f *os.File
		if f, err = root.OpenFile(filepath.FromSlash(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_, err = io.Copy(f, content)
			err = errors.Join(err, f.Close())
		}
	default:
		return nil
	}
	if err != nil {
		return err
	}
	mode := header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSticky)
	if os.Geteuid() == 0 {
		err = root.Lchown(name, header.Uid, header.Gid)
	} else if header.Typeflag == tar.TypeDir {
		mode |= 0o700
	}
	if err != nil || header.Typeflag == tar.TypeSymlink {
		return err
	}
	return errors.Join(root.Chmod(name, mode), root.Chtimes(name, header.ModTime, header.ModTime))
}
