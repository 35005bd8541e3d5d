//go:build linux

package allocdir

import (
	"archive/tar"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Unpack reads what Pack wrote, and returns once it is durable. What belongs to no lasting folder of these tasks is passed over.
func (d Dir) Unpack(r io.Reader, tasks []string) error {
	if err := d.ClearLasting(tasks); err != nil {
		return err
	}
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	u := unpacker{root: root, places: lasting(tasks), made: map[string]bool{}}
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return err
		}
		if header.Name == endMark {
			return u.finish()
		}
		header.Name = path.Clean(header.Name)
		if err := u.unpack(header, archive); err != nil {
			return fmt.Errorf("write %s: %w", header.Name, err)
		}
	}
}

type unpacker struct {
	// makesHoles is for an archive that spells them out.
	makesHoles bool
	root       *os.Root
	places     []string
	// made holds the folders so far. Nothing is written but into one of them, and so never through a link.
	made map[string]bool
	// folders get their attributes last, since their entries change their times, and inherit their access lists.
	folders []*tar.Header
}

func (u *unpacker) unpack(header *tar.Header, content io.Reader) (err error) {
	name := header.Name
	top := slices.Contains(u.places, name) && header.Typeflag == tar.TypeDir
	if !top && !u.made[path.Dir(name)] {
		return nil
	}
	switch header.Typeflag {
	case tar.TypeDir:
		u.made[name], u.folders = true, append(u.folders, header)
		if top {
			return nil
		}
		return u.root.Mkdir(name, 0o700)
	case tar.TypeLink:
		if !u.made[path.Dir(header.Linkname)] {
			return fmt.Errorf("it is a hard link to %s, which belongs to no task of the new version", header.Linkname)
		}
		return u.root.Link(header.Linkname, name)
	case tar.TypeSymlink:
		err = u.root.Symlink(header.Linkname, name)
	case tar.TypeReg:
		err = u.writeFile(header, content)
	case tar.TypeFifo, tar.TypeChar, tar.TypeBlock:
		err = u.makeNode(header)
	default:
		err = fmt.Errorf("its type %q is not known", header.Typeflag)
	}
	if err != nil {
		return err
	}
	return u.setAttributes(header)
}

func (u *unpacker) writeFile(header *tar.Header, content io.Reader) error {
	file, err := u.root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if size, sparse := header.PAXRecords[sparseRecord]; sparse {
		err = writeSparse(file, size, content)
	} else if u.makesHoles && header.Size >= holeSize {
		err = writeWithHoles(file, header.Size, content)
	} else {
		_, err = io.Copy(file, content)
	}
	return errors.Join(err, file.Close())
}

func writeSparse(file *os.File, sizeText string, content io.Reader) error {
	size, err := strconv.ParseInt(sizeText, 10, 64)
	if err != nil {
		return err
	}
	for {
		var e extent
		if err := binary.Read(content, binary.BigEndian, &e); err == io.EOF {
			return file.Truncate(size)
		} else if err != nil {
			return err
		}
		if _, err := io.CopyN(io.NewOffsetWriter(file, e.Offset), content, e.Length); err != nil {
			return err
		}
	}
}

func (u *unpacker) makeNode(header *tar.Header) error {
	kind := map[byte]uint32{tar.TypeFifo: unix.S_IFIFO, tar.TypeChar: unix.S_IFCHR, tar.TypeBlock: unix.S_IFBLK}[header.Typeflag]
	if header.PAXRecords[socketRecord] != "" {
		kind = unix.S_IFSOCK
	}
	device := unix.Mkdev(uint32(header.Devmajor), uint32(header.Devminor))
	return reach(u.root, header.Name, func(path string) error { return unix.Mknod(path, kind|0o600, int(device)) })
}

// setAttributes sets the owner first, since that clears the set-ID bits and a file's capabilities.
func (u *unpacker) setAttributes(header *tar.Header) error {
	if os.Geteuid() == 0 {
		if err := u.root.Lchown(header.Name, header.Uid, header.Gid); err != nil {
			return err
		}
	}
	return reach(u.root, header.Name, func(path string) error {
		for record, value := range header.PAXRecords {
			name, isXattr := strings.CutPrefix(record, xattrRecord)
			if !isXattr {
				continue
			}
			name = xattrUnescapes.Replace(name)
			if err := unix.Lsetxattr(path, name, []byte(strings.TrimPrefix(value, xattrMark)), 0); err != nil {
				return fmt.Errorf("set the attribute %s: %w", name, err)
			}
		}
		if header.Typeflag != tar.TypeSymlink {
			mode := header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSticky | fs.ModeSetuid | fs.ModeSetgid)
			if err := u.root.Chmod(header.Name, mode); err != nil {
				return err
			}
		}
		modified, _ := unix.TimeToTimespec(header.ModTime) // fits on 64 bits
		accessed := modified
		if !header.AccessTime.IsZero() {
			accessed, _ = unix.TimeToTimespec(header.AccessTime)
		}
		return unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{accessed, modified}, unix.AT_SYMLINK_NOFOLLOW)
	})
}

func (u *unpacker) finish() error {
	for _, header := range slices.Backward(u.folders) {
		if err := u.setAttributes(header); err != nil {
			return fmt.Errorf("write %s: %w", header.Name, err)
		}
	}
	top, err := u.root.Open(".")
	if err != nil {
		return err
	}
	defer top.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(top.Fd())))
}
