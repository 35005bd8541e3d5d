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
	"syscall"

	"golang.org/x/sys/unix"
)

// A disk travels as a tar archive, with some records of Caravan's own.
const (
	// endMark closes an archive, since a stream cut between two files is a valid tar.
	endMark = "caravan-archive-end"
	// sparseRecord holds the size of a file with holes. Its content is then an offset, a length and the data, for each part.
	sparseRecord = "CARAVAN.sparse"
	// socketRecord marks a FIFO that stands for a socket, which tar has no type for.
	socketRecord = "CARAVAN.socket"
	// xattrRecord, and a name, holds an extended attribute.
	xattrRecord = "CARAVAN.xattr."
)

// extent is a part of a file that holds data.
type extent struct{ Offset, Length int64 }

const extentHead = 16

type packer struct {
	archive *tar.Writer
	plain   bool
	// portable asks for an archive that any tar reads.
	portable bool
	// linked names the first place of each inode that has several.
	linked map[uint64]string
}

// Pack writes the lasting folders as an archive. A plain one, which is all that a
// node of format 1 reads, spells out holes and hard links.
func (d Dir) Pack(w io.Writer, tasks []string, plain bool) error {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	p := packer{archive: tar.NewWriter(w), plain: plain, linked: map[uint64]string{}}
	for _, place := range lasting(tasks) {
		if !d.isFolder(place) {
			continue
		}
		if err := p.packTree(root, place); err != nil {
			return err
		}
	}
	return errors.Join(p.archive.WriteHeader(&tar.Header{Name: endMark}), p.archive.Close())
}

// packTree does not use fs.WalkDir, which refuses names that are not UTF-8.
func (p packer) packTree(root *os.Root, place string) error {
	info, err := root.Lstat(place)
	if err != nil {
		return err
	}
	if err := p.packEntry(root, place, info); err != nil {
		return fmt.Errorf("read %s: %w", place, err)
	}
	if !info.IsDir() {
		return nil
	}
	folder, err := root.Open(place)
	if err != nil {
		return err
	}
	names, err := folder.Readdirnames(-1)
	folder.Close()
	slices.Sort(names)
	for _, name := range names {
		if err == nil {
			err = p.packTree(root, place+"/"+name)
		}
	}
	return err
}

// reach calls use with a path to a place that no link leads astray, for the calls that os.Root lacks.
func reach(root *os.Root, place string, use func(path string) error) error {
	parent, err := root.Open(path.Dir(place))
	if err != nil {
		return err
	}
	defer parent.Close()
	return use("/proc/self/fd/" + strconv.Itoa(int(parent.Fd())) + "/" + path.Base(place))
}

// asFIFO describes a socket to tar.
type asFIFO struct{ fs.FileInfo }

func (f asFIFO) Mode() fs.FileMode { return f.FileInfo.Mode()&^fs.ModeSocket | fs.ModeNamedPipe }

func (p packer) packEntry(root *os.Root, place string, info fs.FileInfo) error {
	stat, records := info.Sys().(*syscall.Stat_t), map[string]string{}
	if p.portable && info.Mode()&fs.ModeSocket != 0 {
		return nil // as tar does
	}
	if stat.Nlink > 1 && !info.IsDir() && !p.plain {
		if first := p.linked[stat.Ino]; first != "" {
			return p.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeLink, Name: place, Linkname: first})
		}
		p.linked[stat.Ino] = place
	}
	if info.Mode()&fs.ModeSocket != 0 {
		info, records[socketRecord] = asFIFO{info}, "1"
	}
	target, _ := root.Readlink(place) // empty for all but a link
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name, header.Format, header.PAXRecords = place, tar.FormatPAX, records
	if err := reach(root, place, func(path string) error { return readXattrs(path, records) }); err != nil {
		return err
	}
	if p.portable {
		header.PAXRecords = portableRecords(records)
	}
	if !info.Mode().IsRegular() {
		return p.archive.WriteHeader(header)
	}
	file, _, err := openPlain(root, place, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if stat.Blocks*512 < header.Size && !p.plain && !p.portable {
		return p.packSparse(header, file)
	}
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(p.archive, file, header.Size)
	return err
}

func (p packer) packSparse(header *tar.Header, file *os.File) error {
	var extents []extent
	header.PAXRecords[sparseRecord], header.Size = strconv.FormatInt(header.Size, 10), 0
	for end := int64(0); ; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		} else if err != nil {
			return err
		}
		end, err = file.Seek(start, unix.SEEK_HOLE)
		if err != nil {
			return err
		}
		extents = append(extents, extent{start, end - start})
		header.Size += extentHead + end - start
	}
	err := p.archive.WriteHeader(header)
	for _, e := range extents {
		if err == nil {
			err = binary.Write(p.archive, binary.BigEndian, e)
		}
		if err == nil {
			_, err = io.CopyN(p.archive, io.NewSectionReader(file, e.Offset, e.Length), e.Length)
		}
	}
	return err
}

// readXattrs takes in access lists and file capabilities too. SELinux's labels belong to the machine.
func readXattrs(path string, records map[string]string) error {
	size, err := unix.Llistxattr(path, nil)
	if size <= 0 || errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	room := make([]byte, 64<<10) // the kernel's limit on a list, and on a value
	size, err = unix.Llistxattr(path, room)
	if err != nil {
		return err
	}
	for name := range strings.SplitSeq(string(room[:size]), "\x00") {
		if name == "" || name == "security.selinux" {
			continue
		}
		size, err = unix.Lgetxattr(path, name, room)
		if err != nil {
			return fmt.Errorf("the attribute %s: %w", name, err)
		}
		// The mark keeps an empty value, which tar would drop. A record's name cannot hold "=".
		records[xattrRecord+xattrEscapes.Replace(name)] = xattrMark + string(room[:size])
	}
	return nil
}

const xattrMark = "="

var (
	xattrEscapes   = strings.NewReplacer("%", "%25", "=", "%3D")
	xattrUnescapes = strings.NewReplacer("%25", "%", "%3D", "=")
)
