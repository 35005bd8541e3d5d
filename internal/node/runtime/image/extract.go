//go:build linux

package image

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/userns"
	"golang.org/x/sys/unix"
)

// extractor adds a layer's files to a tree that nothing else writes to meanwhile. It keeps the
// folder of the last entry open: a library that walks each path anew spends half its time on that.
type extractor struct {
	root    target
	file    *os.File
	layer   *io.SectionReader // of file
	fillers *fillers
	// parentName is the open folder as the archive names it, and parentPath where that leads.
	parentName, parentPath string
	parent                 int
}

// addFiles extracts all of a layer but its whiteouts.
func addFiles(root target, layer *change) error {
	x := &extractor{root: root, file: layer.file, layer: layer.entries(), fillers: startFillers()}
	defer x.leave()
	err := x.addAll()
	return cmp.Or(x.fillers.stop(), err)
}

func (x *extractor) addAll() error {
	var folders []*tar.Header
	for entries := tar.NewReader(x.layer); x.fillers.err() == nil; {
		header, err := nextEntry(entries)
		if err == io.EOF {
			return x.date(folders)
		} else if err != nil {
			return err
		}
		name, hides := whiteoutOf(header)
		if hides != 0 {
			continue
		}
		if err := x.add(name, header, entries); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if header.Typeflag == tar.TypeDir {
			folders = append(folders, header)
		}
	}
	return x.fillers.err()
}

// enter opens a folder, and makes it if need be. Links are followed as the container will, so none leads out of root.
func (x *extractor) enter(name string) (err error) {
	if name == x.parentName {
		return nil
	}
	x.leave()
	x.parent, err = x.root.openPlain(name)
	if err == nil {
		x.parentName, x.parentPath = name, filepath.Join(x.root.path, name)
		return nil
	}
	x.parentPath, err = securejoin.SecureJoin(x.root.path, name)
	if err == nil {
		err = os.MkdirAll(x.parentPath, 0o755)
	}
	if err == nil {
		x.parent, err = unix.Open(x.parentPath, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	}
	if err == nil {
		x.parentName = name
	}
	return err
}

func (x *extractor) leave() {
	if x.parentName != "" {
		_ = unix.Close(x.parent)
		x.parentName = ""
	}
}

func (x *extractor) add(name string, h *tar.Header, content io.Reader) error {
	if err := x.enter(path.Dir(name)); err != nil {
		return err
	}
	base := path.Base(name)
	place := x.parentPath + "/" + base
	err := x.create(name, h, content)
	if err == unix.EEXIST {
		defer x.leave() // the way to the folder may have led through what is replaced
		info, lookErr := os.Lstat(place)
		if lookErr == nil && info.IsDir() && h.Typeflag == tar.TypeDir {
			return x.describe(base, h)
		}
		err = os.RemoveAll(place)
		if err == nil {
			err = x.create(name, h, content)
		}
	}
	if isSpecial(h) && err == unix.EPERM && userns.RunningInUserNS() {
		return nil // nobody may make a device there
	} else if err != nil || isPlainFile(h) {
		return err
	}
	return x.describe(base, h)
}

// isPlainFile reports whether an entry is a file with no attributes and no holes. The fillers describe those.
func isPlainFile(h *tar.Header) bool {
	for key := range h.PAXRecords {
		if strings.HasPrefix(key, attributePrefix) || strings.HasPrefix(key, "GNU.sparse.") {
			return false
		}
	}
	return h.Typeflag == tar.TypeReg
}

const attributePrefix = "SCHILY.xattr."

var specialKinds = map[byte]uint32{tar.TypeChar: unix.S_IFCHR, tar.TypeBlock: unix.S_IFBLK, tar.TypeFifo: unix.S_IFIFO}

func isSpecial(h *tar.Header) bool { return specialKinds[h.Typeflag] != 0 }

// create fails with EEXIST if the name is taken.
func (x *extractor) create(name string, h *tar.Header, content io.Reader) error {
	base := path.Base(name)
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		fd, err := unix.Openat(x.parent, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(h.Mode&0o777|0o600))
		if err != nil {
			return err
		}
		if isPlainFile(h) {
			start, _ := x.layer.Seek(0, io.SeekCurrent) // it only tells where it is
			x.fillers.add(newFile{name, fd, h, io.NewSectionReader(x.file, start, h.Size)})
			return nil
		}
		file := os.NewFile(uintptr(fd), base)
		_, err = io.Copy(struct{ io.Writer }{file}, content)
		return errors.Join(err, file.Close())
	case tar.TypeDir:
		return unix.Mkdirat(x.parent, base, 0o700)
	case tar.TypeSymlink:
		return unix.Symlinkat(h.Linkname, x.parent, base)
	case tar.TypeLink:
		x.fillers.pending.Wait() // this entry's owner and mode come after its target's
		linked := path.Clean("/" + h.Linkname)
		folder, err := securejoin.SecureJoin(x.root.path, path.Dir(linked))
		if err != nil {
			return err
		}
		return unix.Linkat(unix.AT_FDCWD, filepath.Join(folder, path.Base(linked)), x.parent, base, 0)
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		return unix.Mknodat(x.parent, base, specialKinds[h.Typeflag]|0o600, int(unix.Mkdev(uint32(h.Devmajor), uint32(h.Devminor))))
	}
	return fmt.Errorf("it is an entry of the unknown type %q", h.Typeflag)
}

// describe sets the owner first, since that clears a file's capabilities and its setuid bit.
func (x *extractor) describe(base string, h *tar.Header) error {
	if err := unix.Fchownat(x.parent, base, h.Uid, h.Gid, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return explainOwner(err, h)
	}
	if err := x.setAttributes(base, h); err != nil {
		return err
	}
	if !x.isSymlink(base, h) { // chmod would follow it
		if err := unix.Fchmodat(x.parent, base, uint32(h.Mode&0o7777), 0); err != nil {
			return err
		}
	}
	return x.setTime(base, h.ModTime)
}

func explainOwner(err error, h *tar.Header) error {
	if err == unix.EINVAL && userns.RunningInUserNS() {
		return fmt.Errorf("its owner %d:%d does not exist in the agent's user namespace: "+
			"give that more subordinate IDs in /etc/subuid and /etc/subgid", h.Uid, h.Gid)
	}
	return fmt.Errorf("give it to %d:%d: %w", h.Uid, h.Gid, err)
}

func (x *extractor) isSymlink(base string, h *tar.Header) bool {
	if h.Typeflag != tar.TypeLink {
		return h.Typeflag == tar.TypeSymlink
	}
	var stat unix.Stat_t
	return unix.Fstatat(x.parent, base, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK
}

// setAttributes leaves out those that would steer an overlay, and those that the file system or a user namespace refuses.
func (x *extractor) setAttributes(base string, h *tar.Header) error {
	for key, value := range h.PAXRecords {
		attribute, ok := strings.CutPrefix(key, attributePrefix)
		if !ok || strings.HasPrefix(attribute, "trusted.") || strings.HasPrefix(attribute, "user.overlay.") {
			continue
		}
		err := unix.Lsetxattr(x.parentPath+"/"+base, attribute, []byte(value), 0)
		if err != nil && err != unix.ENOTSUP && err != unix.EPERM {
			return fmt.Errorf("set %s: %w", attribute, err)
		}
	}
	return nil
}

func (x *extractor) setTime(base string, at time.Time) error {
	return unix.UtimesNanoAt(x.parent, base, timesOf(at), unix.AT_SYMLINK_NOFOLLOW)
}

func timesOf(at time.Time) []unix.Timespec {
	moment := unix.Timespec{Sec: max(0, at.Unix()), Nsec: int64(at.Nanosecond())}
	return []unix.Timespec{moment, moment}
}

// date gives folders their times again, which what was added to them has changed.
func (x *extractor) date(folders []*tar.Header) error {
	for _, h := range folders {
		name := entryName(h)
		err := x.enter(path.Dir(name))
		if err == nil {
			err = x.setTime(path.Base(name), h.ModTime)
		}
		if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) { // a later entry replaced it
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
