package imagefile

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// opener opens one file of a folder or an archive.
type opener func(name string) (io.ReadCloser, error)

// unpacked reads a stream that may be compressed. The first bytes tell, since media types are often wrong.
func unpacked(r io.Reader) (plain io.ReadCloser, wasPacked bool, err error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	switch magic, _ := buffered.Peek(4); {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		plain, err = gzip.NewReader(buffered)
		return plain, true, err
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(buffered)
		if err != nil {
			return nil, true, err
		}
		return decoder.IOReadCloser(), true, nil
	}
	return io.NopCloser(buffered), false, nil
}

// seekable returns a stream as a plain file: itself if it is one, and else a copy.
func (f *File) seekable(r io.Reader) (*os.File, error) {
	plain, wasPacked, err := unpacked(r)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	if file, isFile := r.(*os.File); isFile && !wasPacked {
		if _, err := file.Seek(0, io.SeekStart); err == nil {
			return file, nil
		}
	}
	spool, err := os.CreateTemp("", "caravan-image")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(spool.Name()) // so that an interrupt leaves nothing; Windows refuses, and Close does it
	f.closers = append(f.closers, func() {
		_ = spool.Close()
		_ = os.Remove(spool.Name())
	})
	if _, err := io.Copy(spool, plain); err != nil {
		return nil, err
	}
	_, err = spool.Seek(0, io.SeekStart)
	return spool, err
}

// index finds where each file of an archive lies.
func index(file *os.File) (opener, error) {
	type extent struct{ at, size int64 }
	extents, links := map[string]extent{}, map[string]string{}
	for entries := tar.NewReader(file); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("it is not a whole tar archive: %w", err)
		}
		switch name := path.Clean(header.Name); header.Typeflag {
		case tar.TypeSymlink: // as Docker writes a layer that an image has twice
			links[name] = path.Join(path.Dir(name), header.Linkname)
		case tar.TypeLink:
			links[name] = path.Clean(header.Linkname)
		case tar.TypeReg:
			at, err := file.Seek(0, io.SeekCurrent)
			if err != nil {
				return nil, err
			}
			extents[name] = extent{at, header.Size}
		}
	}
	return func(name string) (io.ReadCloser, error) {
		name = path.Clean(name)
		if target, isLink := links[name]; isLink {
			name = target
		}
		found, ok := extents[name]
		if !ok {
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
		return io.NopCloser(io.NewSectionReader(file, found.at, found.size)), nil
	}, nil
}
