//go:build linux

package image

import (
	"bufio"
	"bytes"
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
	archive "github.com/moby/go-archive"
	"golang.org/x/sys/unix"

	"caravan/internal/node/cgroup"
	"caravan/internal/node/container"
	"caravan/internal/node/container/inside"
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
		// An overlay refuses a layer twice. The upper copy hides all that the lower has.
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

// ensureLayer calls fetch unless the layer is there, or someone else brings it meanwhile.
func (s *Store) ensureLayer(ctx context.Context, id string, fetch func() error) error {
	unlock, err := s.lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	if s.hasLayer(id) {
		return nil
	}
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
		return fetch()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// unpack stores a layer, if its content has the hash id and verify agrees.
func (s *Store) unpack(id string, packed io.Reader, verify func() error) error {
	err := container.WithUsualUmask(func() error { return s.unpackAside(id, packed, verify) })
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fatal{fmt.Errorf("the disk that holds %s is full; free some space, or move the agent's data_dir: %w", s.options.Dir, unix.ENOSPC)}
	}
	return err
}

func (s *Store) unpackAside(id string, packed io.Reader, verify func() error) error {
	aside, err := os.MkdirTemp(s.scratch(), "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(aside)
	files := filepath.Join(aside, "files")
	if err := os.Mkdir(files, 0o755); err != nil {
		return err
	}
	plain, err := decompress(packed)
	if err != nil {
		return err
	}
	defer plain.Close()
	hash := sha256.New()
	hashed := bufio.NewReaderSize(io.TeeReader(plain, hash), 256<<10)
	failure := archive.UntarUncompressed(hashed, files, &archive.TarOptions{WhiteoutFormat: archive.OverlayWhiteoutFormat, BestEffortXattrs: true})
	if errors.Is(failure, unix.ENOSPC) {
		return failure
	}
	if _, err := io.Copy(io.Discard, hashed); err != nil {
		return err
	}
	// Damage on the way is worth another try. An archive that arrived whole and is bad is not.
	if err := verify(); err != nil {
		return err
	}
	if failure != nil {
		return fatal{fmt.Errorf("unpack: %w", failure)}
	}
	if hex.EncodeToString(hash.Sum(nil)) != id {
		return fatal{errors.New("its content does not match the digest in the image's configuration")}
	}
	if err := errors.Join(os.WriteFile(filepath.Join(aside, markFile), []byte(s.boot), 0o600), os.RemoveAll(s.layerDir(id))); err != nil {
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
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}), len(magic) == 4 && magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18":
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
		if os.WriteFile(path+".new", []byte(synced), 0o600) == nil {
			_ = os.Rename(path+".new", path)
		}
	}
	return nil
}

// View calls look with the image's files mounted read-only at root, for the calling goroutine alone.
func (s *Store) View(img *Image, look func(root string) error) error {
	root, folders := filepath.Join(s.options.Dir, "view"), s.Folders(img)
	if len(folders) <= 1 {
		return look(folders[0])
	}
	return cgroup.OnSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("make a mount namespace (the agent needs CAP_SYS_ADMIN): %w", err)
		}
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
			return err
		}
		if err := (&inside.Overlay{Layers: folders}).Mount(root); err != nil {
			return err
		}
		// A layer may hold devices, which nobody should open from here.
		if err := unix.Mount("", root, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|unix.MS_NODEV|unix.MS_NOSUID, ""); err != nil {
			return err
		}
		return look(root)
	})
}
