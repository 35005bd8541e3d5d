//go:build linux

package image

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/sys/unix"

	"caravan/internal/base/disk"
	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/container/inside"
)

const (
	layersAtOnce = 6
	// A layer's mark holds the ID of the boot that unpacked it, until its files
	// have reached the disk. So no start waits for that, and no power cut leaves a torn layer in use.
	markFile, synced = "state", "synced"
)

func (s *Store) layerDir(id string) string { return filepath.Join(s.options.Dir, "layers", id) }

// Folders returns the folders of an image's layers, the lowest first, as an overlay takes them.
func (s *Store) Folders(img *Image) []string {
	folders := []string{filepath.Join(s.options.Dir, "empty")}
	for i, id := range img.Layers {
		// Format 1 may list a layer twice, which an overlay refuses. The upper copy hides all that the lower has.
		if !slices.Contains(img.Layers[i+1:], id) {
			folders = append(folders, filepath.Join(s.layerDir(id), "files"))
		}
	}
	return folders
}

func (s *Store) hasLayer(id string) bool {
	mark, _ := os.ReadFile(filepath.Join(s.layerDir(id), markFile))
	return string(mark) == synced || len(mark) > 0 && string(mark) == s.boot
}

// explainFullDisk turns a lack of space into an error that is not tried again.
func (s *Store) explainFullDisk(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fatal{fmt.Errorf("the disk that holds %s is full; free some space, or move the agent's data_dir: %w",
			s.options.Dir, unix.ENOSPC)}
	}
	return err
}

// spool returns a layer's archive in a nameless file, if its content has that hash and verify agrees.
func (s *Store) spool(hash string, packed io.Reader, verify func() error) (_ *os.File, err error) {
	file, err := os.CreateTemp(s.scratch(), "")
	if err != nil {
		return nil, s.explainFullDisk(err)
	}
	_ = os.Remove(file.Name()) // else the next Open does
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	plain, err := decompress(packed)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(file, sum), plain); err != nil {
		return nil, s.explainFullDisk(err)
	}
	// Damage on the way is worth another try. An archive that arrived whole and is bad is not.
	if err := verify(); err != nil {
		return nil, err
	}
	if hex.EncodeToString(sum.Sum(nil)) != hash {
		return nil, fatal{errors.New("its content does not match the digest in the image's configuration")}
	}
	return file, nil
}

// unpack stores layer i of an image, unless it is there. Those below it have to be.
func (s *Store) unpack(ctx context.Context, img *Image, i int, layer *change) error {
	id := img.Layers[i]
	unlock, err := s.lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	if s.hasLayer(id) {
		return nil
	}
	defer context.AfterFunc(ctx, func() { layer.file.Close() })()
	if err := s.unpackAside(id, &Image{Layers: img.Layers[:i]}, layer); err != nil {
		return cmp.Or(context.Cause(ctx), s.explainFullDisk(fmt.Errorf("unpack layer %d: %w", i+1, err)))
	}
	return nil
}

func (s *Store) unpackAside(id string, below *Image, layer *change) error {
	aside, err := os.MkdirTemp(s.scratch(), "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(aside)
	files, work := filepath.Join(aside, "files"), filepath.Join(aside, "work")
	err = container.WithUsualUmask(func() error { return errors.Join(os.Mkdir(files, 0o755), os.Mkdir(work, 0o700)) })
	if err != nil {
		return err
	}
	if len(below.Layers) == 0 {
		err = container.WithUsualUmask(func() error { return layer.applyTo(files) })
	} else {
		// Through an overlay, so that the kernel writes down the difference.
		err = s.mounted(&inside.Overlay{Layers: s.Folders(below), Upper: files, Work: work}, 0, layer.applyTo)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(
		os.RemoveAll(work),
		os.WriteFile(filepath.Join(aside, markFile), []byte(s.boot), 0o600),
		os.RemoveAll(s.layerDir(id)),
	); err != nil {
		return err
	}
	return os.Rename(aside, s.layerDir(id))
}

// decompress goes by the first bytes, since media types are often wrong.
func decompress(packed io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(packed, 64<<10)
	switch magic, err := buffered.Peek(4); {
	case err != nil && err != io.EOF:
		return nil, err
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return gzip.NewReader(buffered)
	case bytes.HasPrefix(magic, []byte("BZh")):
		return io.NopCloser(bzip2.NewReader(buffered)), nil
	case string(magic) == "\xfd7zX":
		plain, err := xz.NewReader(buffered)
		return io.NopCloser(plain), err
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}),
		len(magic) == 4 && magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18":
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}

// Sync waits for new layers to reach the disk, and marks them as fit to use after a reboot.
func (s *Store) Sync() error {
	var fresh []*os.File
	entries, _ := os.ReadDir(s.layerDir(""))
	for _, entry := range entries {
		path := filepath.Join(s.layerDir(entry.Name()), markFile)
		if mark, _ := os.ReadFile(path); string(mark) == s.boot {
			// Held open, so that a layer that is replaced meanwhile does not get the mark.
			if dir, err := os.Open(filepath.Dir(path)); err == nil {
				defer dir.Close()
				fresh = append(fresh, dir)
			}
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	if err := unix.Syncfs(int(fresh[0].Fd())); err != nil {
		return err
	}
	for _, dir := range fresh {
		path := fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), markFile)
		_ = disk.WriteUnsynced(path, []byte(synced))
	}
	return nil
}

// View calls look with the image's files mounted read-only at root, for the calling goroutine alone.
func (s *Store) View(img *Image, look func(root string) error) error {
	folders := s.Folders(img)
	if len(folders) <= 1 {
		return look(folders[0])
	}
	return s.mounted(&inside.Overlay{Layers: folders}, unix.MS_RDONLY, look)
}

// mounted calls do on a thread that alone has the overlay mounted at root, with those flags.
func (s *Store) mounted(overlay *inside.Overlay, flags uintptr, do func(root string) error) error {
	root := filepath.Join(s.options.Dir, "view")
	return cgroup.OnSpareThread(func() error {
		if err := cgroup.OwnMounts(); err != nil {
			return err
		}
		unix.Umask(0o022)
		if err := overlay.Mount(root); err != nil {
			return err
		}
		// A layer may hold devices, which nobody should open from here.
		if err := unix.Mount("", root, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_NODEV|unix.MS_NOSUID|flags, ""); err != nil {
			return err
		}
		return errors.Join(do(root), unix.Unmount(root, unix.MNT_DETACH))
	})
}
