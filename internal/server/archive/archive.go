// Package archive is the file that "operator snapshot save" writes.
//
// It is a gzipped tar of meta.json, state.bin and SHA256SUMS, as Nomad's is.
// The state is Caravan's own: a line that names it, the length of the cluster
// key in one byte, that key, and the store's snapshot.
package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"

	"caravan/internal/server/store"
)

const stateMagic = "caravan snapshot 1\n"

// Contents is what an archive restores.
type Contents struct {
	State *store.State
	// ClusterKey is nil if the operator keeps it in a key file.
	ClusterKey []byte
	// WrappedKey stands in its place if a keyring block wraps the key.
	WrappedKey []byte
}

// wrappedMark, as the length of the key, says that a wrapped one follows, after a length of two bytes.
const wrappedMark = 1

func (c *Contents) head() []byte {
	if c.WrappedKey == nil {
		return fmt.Appendf(nil, "%s%c%s", stateMagic, len(c.ClusterKey), c.ClusterKey)
	}
	head := binary.BigEndian.AppendUint16(append([]byte(stateMagic), wrappedMark), uint16(len(c.WrappedKey)))
	return append(head, c.WrappedKey...)
}

func (c *Contents) readKey(in io.Reader, size uint16) error {
	into := &c.ClusterKey
	if size == wrappedMark {
		into = &c.WrappedKey
		if err := binary.Read(in, binary.BigEndian, &size); err != nil {
			return err
		}
	}
	*into = make([]byte, size)
	_, err := io.ReadFull(in, *into)
	return err
}

// Meta describes an archive.
type Meta struct {
	ID          string
	Version     int
	Index, Term uint64
	Size        int64
	Created     time.Time
}

// Write writes an archive. Tar needs the state's size first, so that goes through a scratch file.
func Write(w io.Writer, contents Contents, term uint64, scratch func() (*os.File, error)) error {
	file, err := scratch()
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(contents.head()); err != nil {
		return err
	}
	if err := contents.State.Save(file); err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	now, index := time.Now(), contents.State.Index()
	meta, err := json.Marshal(Meta{fmt.Sprintf("%d-%d-%d", term, index, now.UnixMilli()), 1, index, term, size, now.UTC()})
	if err != nil {
		return err
	}
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	out := tar.NewWriter(zipped)
	var sums bytes.Buffer
	add := func(name string, size int64, data io.Reader) {
		sum := sha256.New()
		if err == nil {
			err = out.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size, ModTime: now})
		}
		if err == nil {
			_, err = io.CopyN(io.MultiWriter(out, sum), data, size)
		}
		fmt.Fprintf(&sums, "%x  %s\n", sum.Sum(nil), name)
	}
	add("meta.json", int64(len(meta)), bytes.NewReader(meta))
	add("state.bin", size, io.NewSectionReader(file, 0, size))
	add("SHA256SUMS", int64(sums.Len()), &sums)
	return errors.Join(err, out.Close(), zipped.Close())
}

// Read reads and checks a whole archive.
func Read(r io.Reader) (contents Contents, meta Meta, err error) {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return contents, meta, fmt.Errorf("it is not a snapshot: %w", err)
	}
	in := tar.NewReader(zipped)
	var sums, listed bytes.Buffer
	next := func(name string, read func(io.Reader) error) {
		if err != nil {
			return
		}
		header, failure := in.Next()
		if failure != nil || header.Name != name {
			err = fmt.Errorf("it is damaged or cut short: %s is missing", name)
			return
		}
		sum := sha256.New()
		data := io.TeeReader(in, sum)
		err = read(data)
		if err == nil {
			_, err = io.Copy(io.Discard, data)
		}
		fmt.Fprintf(&sums, "%x  %s\n", sum.Sum(nil), name)
	}
	next("meta.json", func(r io.Reader) error {
		if err := json.NewDecoder(io.LimitReader(r, 1<<20)).Decode(&meta); err != nil {
			return fmt.Errorf("it is damaged or cut short: %w", err)
		}
		return nil
	})
	next("state.bin", contents.read)
	want := sums.String()
	next("SHA256SUMS", func(r io.Reader) error {
		_, _ = listed.ReadFrom(io.LimitReader(r, 4096)) // what is missing fails the comparison
		if listed.String() != want {
			return errors.New("it is damaged or cut short: its checksums do not match")
		}
		return nil
	})
	if err == nil {
		_, err = io.Copy(io.Discard, io.LimitReader(zipped, 1<<20))
		if err != nil {
			err = fmt.Errorf("it is damaged or cut short: %w", err)
		}
	}
	return contents, meta, err
}

func (c *Contents) read(r io.Reader) (err error) {
	in := bufio.NewReader(r)
	head := make([]byte, len(stateMagic)+1)
	if _, err := io.ReadFull(in, head); err != nil {
		return fmt.Errorf("it is damaged or cut short: %w", err)
	}
	if !bytes.HasPrefix(head, []byte(stateMagic)) {
		return errors.New("it is damaged, or is not from this version of Caravan (to bring over a Nomad cluster, use `caravan import`)")
	}
	if size := head[len(stateMagic)]; size > 0 {
		if err := c.readKey(in, uint16(size)); err != nil {
			return fmt.Errorf("it is damaged or cut short: %w", err)
		}
	}
	c.State, err = store.Load(in)
	if err == nil && store.Cluster.Get(c.State) == nil {
		return errors.New("it is damaged: it describes no cluster")
	}
	return err
}
