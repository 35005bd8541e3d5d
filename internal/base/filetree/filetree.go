// Package filetree copies a file or a folder through a tar stream, between two sides that do not trust each other.
//
// Links are copied as links and never followed. Owners, and the bits that would lend one, are not copied.
package filetree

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

	"caravan/internal/base/disk"
)

// deepest bounds the folders within each other.
const deepest = 256

// Packer writes a stream.
type Packer struct {
	// Open opens a file or a folder for reading. It returns ErrSpecial for one that is to be left out.
	Open func(root *os.Root, name string) (*os.File, error)
	// Skipped, if set, is told of each that is left out.
	Skipped func(name string)

	out *tar.Writer
}

// ErrSpecial marks what is no plain file, folder or link.
var ErrSpecial = errors.New("it is a device, a socket, a pipe or a file of the kernel's")

// NameOf returns the name under which a path is copied into a folder. It is "." for one that ends so, which stands for its contents.
func NameOf(place string) string {
	name := path.Base(place)
	if name == "/" || name == ".." {
		return "."
	}
	return name
}

// Pack writes an open file or folder under a name. Root is the same folder, or nil for a file.
func (p *Packer) Pack(to io.Writer, source *os.File, root *os.Root, name string) error {
	p.out = tar.NewWriter(to)
	if err := p.add(source, root, name, 0); err != nil {
		return err
	}
	return p.out.Close()
}

func (p *Packer) add(file *os.File, root *os.Root, name string, depth int) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
	switch {
	case info.Mode().IsRegular():
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		if err := p.out.WriteHeader(header); err != nil {
			return err
		}
		_, err = io.CopyN(p.out, file, info.Size())
		if err == io.EOF {
			return fmt.Errorf("%s became shorter while it was copied", name)
		}
		return err
	case !info.IsDir() || root == nil:
		return fmt.Errorf("%s: %w", name, ErrSpecial)
	case depth > deepest:
		return fmt.Errorf("%.200s… is more than %d folders deep", name, deepest)
	}
	header.Typeflag = tar.TypeDir
	if err := p.out.WriteHeader(header); err != nil {
		return err
	}
	entries, err := file.Readdirnames(-1)
	slices.Sort(entries)
	for _, entry := range entries {
		if err == nil {
			err = p.addEntry(root, entry, name+"/"+entry, depth+1)
		}
	}
	return err
}

func (p *Packer) addEntry(root *os.Root, entry, name string, depth int) error {
	info, err := root.Lstat(entry)
	switch {
	case errors.Is(err, fs.ErrNotExist): // it has gone since the folder was read
		return nil
	case err != nil:
		return named(name, err)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := root.Readlink(entry)
		if err != nil {
			return named(name, err)
		}
		return p.out.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Format: tar.FormatPAX})
	case !info.IsDir() && !info.Mode().IsRegular():
		return p.skip(name)
	}
	file, err := p.Open(root, entry)
	if errors.Is(err, ErrSpecial) {
		return p.skip(name)
	} else if err != nil {
		return named(name, err)
	}
	defer file.Close()
	if !info.IsDir() {
		return p.add(file, nil, name, depth)
	}
	below, err := root.OpenRoot(entry + "/.")
	if err != nil {
		return named(name, err)
	}
	defer below.Close()
	return p.add(file, below, name, depth)
}

// skip leaves a mark in the stream, so that the other side can tell its user.
func (p *Packer) skip(name string) error {
	if p.Skipped != nil {
		p.Skipped(name)
	}
	return p.out.WriteHeader(&tar.Header{Typeflag: tar.TypeFifo, Name: name, Format: tar.FormatPAX})
}

// named gives an error the name that its user knows.
func named(name string, err error) error {
	for {
		inner := errors.Unwrap(err)
		if inner == nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		err = inner
	}
}

// Unpack stores what a stream holds, under a name in a folder. With the name ".", a folder's contents go into the folder itself.
// Each file is replaced whole or not at all. Skipped, if set, is told of what the stream left out.
func Unpack(from io.Reader, into *os.Root, name string, skipped func(name string)) error {
	stream := tar.NewReader(from)
	top, err := stream.Next()
	if err != nil {
		return err
	}
	u := unpacker{stream: stream, skipped: skipped}
	if top.Typeflag != tar.TypeDir {
		if err := u.store(into, name, top); err != nil {
			return named(name, err)
		}
		return drain(from)
	}
	made, err := makeFolder(into, name)
	if err != nil {
		return named(name, err)
	}
	// A root of its own, so that no link in the stream leads to its neighbours.
	root, err := into.OpenRoot(name + "/.")
	if err != nil {
		return named(name, err)
	}
	defer root.Close()
	if made {
		u.folders = append(u.folders, folder{".", top})
	}
	if err := u.storeAll(root, top.Name+"/"); err != nil {
		return err
	}
	return drain(from)
}

// drain reads on to the end, where the sender may still have an error to tell.
func drain(from io.Reader) error {
	_, err := io.Copy(io.Discard, from)
	return err
}

type unpacker struct {
	stream  *tar.Reader
	skipped func(name string)
	// folders are the new ones, which get their modes once they are full.
	folders []folder
}

type folder struct {
	name string
	*tar.Header
}

func (u *unpacker) storeAll(root *os.Root, prefix string) error {
	for {
		header, err := u.stream.Next()
		if err == io.EOF {
			break
		} else if err != nil {
			return err
		}
		name, below := strings.CutPrefix(header.Name, prefix)
		if !below || !filepath.IsLocal(name) {
			return fmt.Errorf("the stream names %q, which is outside what was asked for", header.Name)
		}
		if err := u.store(root, path.Clean(name), header); err != nil {
			return named(header.Name, err)
		}
	}
	for _, f := range slices.Backward(u.folders) {
		// These are niceties, and a volume may not have them.
		_ = root.Chtimes(f.name, f.ModTime, f.ModTime)
		_ = root.Chmod(f.name, fs.FileMode(f.Mode).Perm())
	}
	return nil
}

func (u *unpacker) store(root *os.Root, name string, header *tar.Header) error {
	switch header.Typeflag {
	case tar.TypeDir:
		made, err := makeFolder(root, name)
		if made {
			u.folders = append(u.folders, folder{name, header})
		}
		return err
	case tar.TypeSymlink:
		if info, err := root.Lstat(name); err == nil && !info.IsDir() {
			_ = root.Remove(name) // else the next line says why
		}
		return root.Symlink(header.Linkname, name)
	case tar.TypeReg:
		err := disk.Replace(root, name, func(draft *os.File) error {
			_, err := io.Copy(draft, u.stream)
			_ = draft.Chmod(fs.FileMode(header.Mode).Perm())
			return err
		})
		if err == nil {
			_ = root.Chtimes(name, header.ModTime, header.ModTime)
		}
		return err
	}
	if u.skipped != nil {
		u.skipped(header.Name)
	}
	return nil
}

func makeFolder(root *os.Root, name string) (made bool, err error) {
	if info, err := root.Stat(name); err == nil && info.IsDir() {
		return false, nil
	} else if err == nil {
		return false, errors.New("it is a file, and a folder cannot replace it")
	}
	err = root.Mkdir(name, 0o700)
	return err == nil, err
}
