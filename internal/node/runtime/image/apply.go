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

// applyLayer changes the tree at root as a layer's archive says. Whiteouts come
// first wherever they stand, since they hide only what the layers below have.
func applyLayer(root string, layer *io.SectionReader) error {
	clearings, err := clearingsOf(io.NewSectionReader(layer, 0, layer.Size()))
	if err != nil {
		return err
	}
	// Sorted, a folder comes before what is in it.
	for _, name := range slices.Sorted(maps.Keys(clearings)) {
		if err := clearings[name].carryOut(root, name); err != nil {
			return err
		}
	}
	return addFiles(root, layer)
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
func (c clearing) carryOut(root, name string) error {
	parent, err := securejoin.SecureJoin(root, path.Dir(name))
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
	place, err = securejoin.SecureJoin(root, name)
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
