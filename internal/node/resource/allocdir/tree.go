//go:build linux

package allocdir

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A host volume travels as an allocation's disk does, and is exported as an archive that any tar reads.

// portableXattr, and a name, is the record in which GNU tar keeps an extended attribute.
const portableXattr = "SCHILY.xattr."

func portableRecords(own map[string]string) map[string]string {
	records := map[string]string{}
	for record, value := range own {
		records[portableXattr+strings.TrimPrefix(record, xattrRecord)] = strings.TrimPrefix(value, xattrMark)
	}
	return records
}

func ownRecords(portable map[string]string) map[string]string {
	records := map[string]string{}
	for record, value := range portable {
		if name, is := strings.CutPrefix(record, portableXattr); is && name != "security.selinux" && !strings.HasPrefix(name, "com.apple.") {
			records[xattrRecord+name] = xattrMark + value
		}
	}
	return records
}

// PackTree writes a folder as an archive. A portable one spells out holes, and leaves out sockets.
func PackTree(w io.Writer, dir string, portable bool) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	p := packer{archive: tar.NewWriter(w), portable: portable, linked: map[uint64]string{}}
	if err := p.packTree(root, "."); err != nil {
		return err
	}
	return p.archive.Close()
}

// counter counts the bytes that are read.
type counter struct {
	io.Reader
	bytes int64
}

func (c *counter) Read(data []byte) (int, error) {
	n, err := c.Reader.Read(data)
	c.bytes += int64(n)
	return n, err
}

// UnpackTree fills an empty folder from an archive, and returns once that is durable. It reads nothing past the archive's end.
func UnpackTree(r io.Reader, dir string, portable bool) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	u := unpacker{root: root, places: []string{"."}, made: map[string]bool{".": true}, makesHoles: portable}
	input := &counter{Reader: r}
	for archive := tar.NewReader(input); ; {
		before := input.bytes
		header, err := archive.Next()
		// The reader takes a stream that is cut between two files for a whole one. Only that has two empty blocks at its end.
		if err == io.EOF && input.bytes-before >= 2*512 {
			return u.finish()
		}
		if err == io.EOF || errors.Is(err, io.ErrUnexpectedEOF) {
			return errors.New("it is cut short, or is no tar archive")
		}
		if err != nil {
			return fmt.Errorf("read it as a tar archive: %w", err)
		}
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		err = u.admit(header, portable)
		if err == nil {
			err = u.unpack(header, archive)
		}
		if err != nil {
			return fmt.Errorf("write %s: %w", header.Name, err)
		}
	}
}

const holeSize = 64 << 10

// writeWithHoles leaves out the blocks that are all zeros.
func writeWithHoles(file *os.File, size int64, content io.Reader) error {
	room := make([]byte, holeSize)
	for at := int64(0); at < size; at += holeSize {
		block := room[:min(holeSize, size-at)]
		_, err := io.ReadFull(content, block)
		if err == nil && bytes.Count(block, []byte{0}) < len(block) {
			_, err = file.WriteAt(block, at)
		}
		if err != nil {
			return err
		}
	}
	return file.Truncate(size)
}

// admit makes an entry of any tar like one of Pack's, whose folders come first and whose names come once.
func (u *unpacker) admit(header *tar.Header, portable bool) error {
	within := func(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }
	header.Name = within(header.Name)
	if header.Typeflag == tar.TypeLink {
		header.Linkname = within(header.Linkname)
	}
	if header.Typeflag == tar.TypeGNUSparse {
		header.Typeflag = tar.TypeReg
	}
	if portable {
		header.PAXRecords = ownRecords(header.PAXRecords)
	}
	if !filepath.IsLocal(header.Name) || header.Typeflag == tar.TypeLink && !u.made[path.Dir(header.Linkname)] {
		return errors.New("it leads out of the volume")
	}
	if err := u.makeParents(path.Dir(header.Name)); err != nil {
		return err
	}
	if u.made[header.Name] && header.Typeflag == tar.TypeDir {
		u.places = append(u.places[:1], header.Name) // it is only given its attributes
	} else if u.made[header.Name] {
		return errors.New("the archive has a folder of that name too")
	} else {
		_ = u.root.Remove(header.Name) // a later entry takes an earlier one's place
	}
	return nil
}

func (u *unpacker) makeParents(folder string) error {
	if u.made[folder] {
		return nil
	}
	if err := u.makeParents(path.Dir(folder)); err != nil {
		return err
	}
	if err := u.root.Mkdir(folder, 0o755); err != nil {
		return fmt.Errorf("%s is no folder: %w", folder, err)
	}
	u.made[folder] = true
	return u.root.Chmod(folder, 0o755)
}

// CopyAttributes gives a folder the owner, mode, extended attributes and times of another.
func CopyAttributes(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	header, err := tar.FileInfoHeader(info, "")
	if err != nil {
		return err
	}
	header.Name, header.PAXRecords = ".", map[string]string{}
	root, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer root.Close()
	return cmp.Or(readXattrs(from, header.PAXRecords), (&unpacker{root: root}).setAttributes(header))
}

// DigestTree sums up a folder: its names, owners, modes, attributes, links and contents. Holes count as the zeros that they are.
func DigestTree(ctx context.Context, dir string) (string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	sum := sha256.New()
	err = digestEntry(ctx, sum, root, ".", make([]byte, 64<<10))
	return hex.EncodeToString(sum.Sum(nil)), err
}

func digestEntry(ctx context.Context, sum io.Writer, root *os.Root, place string, block []byte) error {
	info, err := root.Lstat(place)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	stat, attributes := info.Sys().(*syscall.Stat_t), map[string]string{}
	target, _ := root.Readlink(place) // empty for all but a link
	if err := reach(root, place, func(path string) error { return readXattrs(path, attributes) }); err != nil {
		return err
	}
	fmt.Fprintf(sum, "%q %o %d %d %d %q %q\n", place, stat.Mode, stat.Uid, stat.Gid, stat.Rdev, target, attributes)
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil
	}
	file, err := root.OpenFile(place, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		defer file.Close()
		fmt.Fprintln(sum, info.Size(), info.ModTime().Unix())
		return digestContent(ctx, sum, file, block)
	}
	names, err := file.Readdirnames(-1)
	file.Close()
	slices.Sort(names)
	for _, name := range names {
		if err == nil {
			err = digestEntry(ctx, sum, root, place+"/"+name, block)
		}
	}
	return err
}

// digestContent sums the blocks that are not all zeros, each with its place.
func digestContent(ctx context.Context, sum io.Writer, file *os.File, block []byte) error {
	for at, size := int64(0), int64(len(block)); ctx.Err() == nil; at += size {
		data, err := file.Seek(at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		} else if err != nil {
			return err
		}
		at = data - data%size
		n, err := file.ReadAt(block, at)
		if err != nil && err != io.EOF {
			return err
		}
		if bytes.Count(block[:n], []byte{0}) < n {
			fmt.Fprintln(sum, at)
			_, _ = sum.Write(block[:n])
		}
	}
	return ctx.Err()
}
