package images

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"caravan/internal/base/disk"
	"caravan/internal/base/fault"
	"caravan/internal/model/pushed"
)

const (
	// maxBlob bounds a layer, both as it is sent and unpacked.
	maxBlob = 32 << 30
	// spareRoom is left free on a server's disk, for the log.
	spareRoom = 1 << 30
)

// blob is a part of an image. Namespaces share none, since to know a digest proves nothing.
type blob struct{ Owner, Digest string }

func (b blob) valid() bool {
	return pushed.IsDigest(b.Digest) && filepath.IsLocal(b.Owner) && !strings.ContainsAny(b.Owner, `/\`)
}

// shelf is the folder of a server's blobs.
type shelf string

func (s shelf) path(b blob) string {
	return filepath.Join(string(s), b.Owner, strings.TrimPrefix(b.Digest, "sha256:"))
}

// claim reports whether a blob is there, and keeps it from being swept for a while.
func (s shelf) claim(b blob) bool { return os.Chtimes(s.path(b), time.Time{}, time.Now()) == nil }

// store keeps a compressed blob, if its content has its digest. It has a name only once it is whole and on the disk.
func (s shelf) store(b blob, packed io.Reader) error {
	dir := filepath.Dir(s.path(b))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, "draft")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	out := &roomyWriter{file: draft}
	err = verify(b.Digest, io.TeeReader(io.LimitReader(packed, maxBlob), out))
	if out.failure != nil {
		return out.failure
	}
	if err != nil {
		return err
	}
	if err := draft.Sync(); err != nil {
		return err
	}
	return errors.Join(os.Rename(draft.Name(), s.path(b)), disk.SyncFolder(dir), disk.SyncFolder(string(s)))
}

func verify(digest string, packed io.Reader) error {
	plain, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(32<<20))
	if err != nil {
		return err
	}
	defer plain.Close()
	sum := sha256.New()
	size, err := io.Copy(sum, io.LimitReader(plain, maxBlob+1))
	switch {
	case err != nil:
		return fault.Invalid("the blob is not a whole zstd stream: %w", err)
	case size > maxBlob:
		return fault.New(http.StatusRequestEntityTooLarge, "the layer is over the limit of %d GiB", maxBlob>>30)
	case fmt.Sprintf("sha256:%x", sum.Sum(nil)) != digest:
		return fault.Invalid("the blob's content does not match the digest %s", digest)
	}
	return nil
}

// roomyWriter stops before it has filled the disk.
type roomyWriter struct {
	file      *os.File
	untilLook int
	failure   error
}

func (w *roomyWriter) Write(data []byte) (n int, _ error) {
	w.untilLook -= len(data)
	if w.untilLook < 0 {
		w.untilLook = 16 << 20
		if free, known := freeRoom(filepath.Dir(w.file.Name())); known && free < spareRoom {
			w.failure = fault.New(http.StatusInsufficientStorage,
				"a server has less than %d GiB of disk free, which it keeps for its log: remove images, or give it more", spareRoom>>30)
			return 0, w.failure
		}
	}
	n, w.failure = w.file.Write(data)
	return n, w.failure
}

// sweep removes the files that are not needed, and that nobody has touched since a time.
func (s shelf) sweep(needed map[blob]bool, since time.Time) {
	owners, _ := os.ReadDir(string(s))
	for _, owner := range owners {
		dir := filepath.Join(string(s), owner.Name())
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			info, err := file.Info()
			if err == nil && info.ModTime().Before(since) && !needed[blob{owner.Name(), "sha256:" + file.Name()}] {
				_ = os.Remove(filepath.Join(dir, file.Name())) // else the next sweep does
			}
		}
	}
}
