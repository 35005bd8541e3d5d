//go:build linux

package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	archive "github.com/moby/go-archive"
	"golang.org/x/sys/unix"
)

// change is a layer's archive, and what it removes from the layers below.
type change struct {
	file      *os.File
	size      int64
	clearings map[string]clearing
}

// readChange needs none of the layers below.
func readChange(file *os.File) (*change, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	c := &change{file: file, size: info.Size()}
	c.clearings, err = clearingsOf(c.entries())
	return c, err
}

// entries returns the archive for a tar.Reader, which would else make several system calls for each header.
func (c *change) entries() *io.SectionReader {
	return io.NewSectionReader(&pagedFile{file: c.file}, 0, c.size)
}

// pagedFile answers small reads from the last page that it read.
type pagedFile struct {
	file       *os.File
	page       [4096]byte
	start, end int64
}

func (p *pagedFile) ReadAt(data []byte, at int64) (int, error) {
	if len(data) < len(p.page) && (at < p.start || at+int64(len(data)) > p.end) {
		n, _ := p.file.ReadAt(p.page[:], at) // if it is short, the read below says why
		p.start, p.end = at, at+int64(n)
	}
	if at < p.start || at+int64(len(data)) > p.end {
		return p.file.ReadAt(data, at)
	}
	return copy(data, p.page[at-p.start:]), nil
}

// applyTo changes the tree in a folder. Whiteouts come first wherever they stand, since they hide only what the layers below have.
func (c *change) applyTo(folder string) error {
	fd, err := unix.Open(folder, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: folder, Err: err}
	}
	defer unix.Close(fd)
	root := target{folder, fd}
	// Sorted, a folder comes before what is in it.
	for _, name := range slices.Sorted(maps.Keys(c.clearings)) {
		if err := c.clearings[name].carryOut(root, name); err != nil {
			return err
		}
	}
	return addFiles(root, c)
}

// target is the open folder that a layer is applied to.
type target struct {
	path string
	fd   int
}

// openPlain opens a folder of the tree in one step, unless a link is on the way to it or the kernel is older than 5.6.
func (t target) openPlain(name string) (fd int, err error) {
	return unix.Openat2(t.fd, "."+name, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}

// clearing is what has to go from a path before a layer's files are added.
type clearing uint8

const (
	everything  clearing = 1 << iota // a whiteout names it
	contents                         // it is opaque
	ifNoFolder                       // the layer has a folder there
	ifPlainFile                      // the layer has something below it, to which a link may lead
)

func entryName(header *tar.Header) string { return path.Clean("/" + header.Name) }

// whiteoutOf returns the path that an entry hides, and how. It is 0 for an entry that adds a file.
func whiteoutOf(header *tar.Header) (string, clearing) {
	name := entryName(header)
	switch hidden, marked := strings.CutPrefix(path.Base(name), archive.WhiteoutPrefix); {
	case path.Base(name) == archive.WhiteoutOpaqueDir:
		return path.Dir(name), contents
	case marked:
		return path.Dir(name) + "/" + hidden, everything
	case header.Typeflag == tar.TypeChar && header.Devmajor == 0 && header.Devminor == 0:
		return name, everything // as an overlay writes it
	}
	return name, 0
}

// nextEntry passes over the root itself, and the notes of archivers and of AUFS.
func nextEntry(entries *tar.Reader) (*tar.Header, error) {
	for {
		header, err := entries.Next()
		if err != nil {
			return nil, err
		}
		name := entryName(header)
		ofAUFS := strings.HasPrefix(name, "/"+archive.WhiteoutMetaPrefix) && name != "/"+archive.WhiteoutOpaqueDir
		if name != "/" && !ofAUFS && header.Typeflag != tar.TypeXGlobalHeader {
			return header, nil
		}
	}
}

// longestPath is the kernel's limit.
const longestPath = unix.PathMax

func clearingsOf(layer io.Reader) (map[string]clearing, error) {
	all, entries := map[string]clearing{}, tar.NewReader(layer)
	for {
		header, err := nextEntry(entries)
		if err == io.EOF {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		name, how := whiteoutOf(header)
		switch last := name[strings.LastIndex(name, "/")+1:]; {
		case len(name) > longestPath:
			return nil, fmt.Errorf("the name %.100q is longer than %d bytes", name, longestPath)
		case how == everything && (last == "" || last == "." || last == ".."):
			return nil, fmt.Errorf("the whiteout %q names no file", header.Name)
		case how != 0:
			all[path.Clean(name)] |= how
			continue
		case header.Typeflag == tar.TypeDir:
			all[name] |= ifNoFolder
		}
		for above := path.Dir(name); above != "/" && all[above]&ifPlainFile == 0; above = path.Dir(above) {
			all[above] |= ifPlainFile
		}
	}
}

// carryOut follows links as the container will, so none leads out of root. Nothing else writes there meanwhile.
func (c clearing) carryOut(root target, name string) error {
	// Most name a folder that is there already, or not yet.
	fd, err := root.openPlain(name)
	if err == nil {
		_ = unix.Close(fd)
	}
	if err == unix.ENOENT || err == nil && c&(everything|contents) == 0 {
		return nil
	}
	parent, err := securejoin.SecureJoin(root.path, path.Dir(name))
	if err != nil {
		return err
	}
	place := filepath.Join(parent, path.Base(name))
	info, err := os.Lstat(place)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR):
		return nil
	case err != nil:
		return err
	case c&everything != 0, c&ifNoFolder != 0 && !info.IsDir(), c&ifPlainFile != 0 && !info.IsDir() && info.Mode()&fs.ModeSymlink == 0:
		return os.RemoveAll(place)
	case c&contents == 0:
		return nil
	}
	place, err = securejoin.SecureJoin(root.path, name)
	if err != nil {
		return err
	}
	entries, _ := os.ReadDir(place) // what is no folder has none
	for _, entry := range entries {
		if err := os.RemoveAll(filepath.Join(place, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}
