package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	boltstore "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"caravan/internal/base/disk"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// damage says that a file of the server does not hold what was written to it.
type damage struct {
	path  string
	cause error
}

func (d *damage) Error() string { return fmt.Sprintf("%s is damaged: %v", d.path, d.cause) }
func (d *damage) Unwrap() error { return d.cause }

// withCure adds to an error about damage in a server's folder what to do about it.
func withCure(folder string, err error) error {
	found, damaged := errors.AsType[*damage](err)
	if !damaged {
		return err
	}
	if _, newer := errors.AsType[*store.NewerError](err); newer {
		return fmt.Errorf("cannot open %s: %w", found.path, found.cause)
	}
	return fmt.Errorf("%w. Nothing was changed. If the other servers have a leader, run `caravan operator raft mend %s` "+
		"and start this agent again: it is sent everything. Otherwise move that folder away, and the data_dir's tls/ too if the agent "+
		"runs with -secure, start the agent, and run `caravan operator snapshot restore`", err, folder)
}

// Mend sets a server's folder aside, and leaves one that has the server join its cluster
// anew. It gets a new ID, since it has forgotten its votes and what it acknowledged.
func Mend(folder string) (keptAt string, err error) {
	folder, err = filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(folder, "raft")); err != nil {
		return "", fmt.Errorf("%s is not a server's folder, such as /var/lib/caravan/server: %w", folder, err)
	}
	if belongsToNomad(folder) {
		return "", errNomads(folder)
	}
	for _, held := range []string{filepath.Dir(folder), folder} {
		lock, err := disk.Lock(held)
		if err != nil {
			return "", err
		}
		defer lock.Close()
	}
	// Inside the folder, which may be a mount. Until the last step, the agent refuses to start.
	keptAt = filepath.Join(folder, "damaged-"+time.Now().UTC().Format("20060102T150405.000Z"))
	if err := os.Mkdir(keptAt, 0o700); err != nil {
		return "", err
	}
	if old, err := os.ReadFile(identityPath(folder)); err == nil {
		if err := disk.WriteFile(identityPath(keptAt), old); err != nil {
			return "", err
		}
	}
	for _, name := range []string{"keys", "raft"} {
		err := os.Rename(filepath.Join(folder, name), filepath.Join(keptAt, name))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return "", err
		}
	}
	return keptAt, identity{Format: folderFormat, ServerID: model.NewID(), Rejoins: true}.save(folder)
}

// An entry in bolt carries a checksum in its Extensions, which Caravan has no other use for.
func entrySum(entry *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index)
	sum := crc32.ChecksumIEEE(binary.BigEndian.AppendUint64(head, entry.Term))
	return binary.BigEndian.AppendUint32(nil, crc32.Update(sum, crc32.IEEETable, entry.Data))
}

// readBolt reads an entry, and checks it unless format 1 wrote it.
func readBolt(bolt *boltstore.BoltStore, index uint64, entry *raft.Log) error {
	*entry = raft.Log{}
	if err := bolt.GetLog(index, entry); err != nil {
		return err
	}
	sum := string(entry.Extensions)
	entry.Extensions = nil
	if entry.Index != index || sum != "" && sum != string(entrySum(entry)) {
		return errors.New("its checksum is wrong")
	}
	return nil
}

// boltContents is what a sound raft.db says of itself.
type boltContents struct {
	last uint64
	// journal is the value of the key journalMade.
	journal uint64
}

// checkBolt reads all of the log, since bolt and Raft answer damage with a panic.
func checkBolt(path string) (found boltContents, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("a page is missing or wrong (%v)", r)
		}
	}()
	if err := checkBoltHeads(path); err != nil {
		return found, err
	}
	if err := walkBolt(path); err != nil {
		return found, err
	}
	bolt, err := boltstore.New(boltstore.Options{Path: path, BoltOptions: &bbolt.Options{ReadOnly: true, Timeout: time.Second}})
	if err != nil {
		return found, err
	}
	defer bolt.Close()
	found.journal, _ = bolt.GetUint64([]byte(journalMade)) // zero if there is none
	first, err := bolt.FirstIndex()
	if err != nil {
		return found, err
	}
	found.last, err = bolt.LastIndex()
	for index := found.last; err == nil && index >= max(first, 1); index-- {
		var entry raft.Log
		err = readBolt(bolt, index, &entry)
		if errors.Is(err, raft.ErrLogNotFound) && index < found.last {
			return found, nil // installing a snapshot leaves a gap, and Raft never reads below it
		} else if err != nil {
			return found, fmt.Errorf("entry %d: %w", index, err)
		}
		err = checkEntry(&entry)
	}
	return found, err
}

// walkBolt visits every page and key. Bolt does so too when it is opened for writes, but in a
// goroutine of its own, whose panic could not be caught.
func walkBolt(path string) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		tx.Cursor().Bucket().Stats()
		return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
			if bucket == nil || string(name) != "logs" && string(name) != "conf" {
				return errors.New("its list of buckets is wrong")
			}
			var previous []byte
			return bucket.ForEach(func(key, _ []byte) error {
				if bytes.Compare(previous, key) >= 0 {
					return errors.New("its keys are out of order")
				}
				previous = key
				return nil
			})
		})
	})
}

// checkBoltHeads checks both of bolt's meta pages. Bolt itself would fall back to the
// older one, and so forget the last entries, term or vote. Each is written within one sector.
func checkBoltHeads(path string) error {
	const pageHeader, pageSizeAt, summed = 16, 8, 56
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var page int64
	for number := range 2 {
		meta := make([]byte, summed+8)
		if _, err := io.ReadFull(io.NewSectionReader(file, page+pageHeader, int64(len(meta))), meta); err != nil {
			return fmt.Errorf("page %d: %w", number, err)
		}
		sum := fnv.New64a()
		_, _ = sum.Write(meta[:summed])
		if sum.Sum64() != binary.NativeEndian.Uint64(meta[summed:]) {
			return fmt.Errorf("page %d has a wrong checksum", number)
		}
		page = int64(binary.NativeEndian.Uint32(meta[pageSizeAt:]))
	}
	return nil
}

func checkEntry(entry *raft.Log) error {
	if entry.Type != raft.LogCommand {
		return nil
	}
	if err := store.Check(entry.Data); err != nil {
		return fmt.Errorf("entry %d: %w", entry.Index, err)
	}
	return nil
}

// isFull reports whether a write failed for lack of room. Bolt gives only the text when its file cannot grow.
func isFull(err error) bool {
	if err == nil {
		return false
	}
	text := err.Error()
	return strings.Contains(text, "no space left") || strings.Contains(text, "quota exceeded") || strings.Contains(text, "file too large")
}
