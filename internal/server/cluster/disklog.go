package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	boltstore "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"caravan/internal/server/store"
)

const (
	// largestJournaled is the size above which entries go straight to bolt, as writing them twice would cost more than its syncs.
	largestJournaled = 64 << 10
	// journalMade is a key in bolt, by which a lost journal is noticed.
	journalMade = "CaravanJournal"
)

// diskLog is Raft's log. Bolt takes two syncs for a write, so the newest entries
// go to a journal, which takes one, and are moved to bolt when that is full.
type diskLog struct {
	bolt *boltstore.BoltStore

	writing sync.Mutex
	journal journal

	// These change under both locks.
	mu sync.RWMutex
	// recent holds the entries that bolt lacks. They follow its last one with no gap.
	recent []*raft.Log
	last   uint64
}

func journalPath(logPath string) string { return filepath.Join(filepath.Dir(logPath), "journal") }

// openLog reads all of the log first, since bolt and Raft answer damage with a panic.
func openLog(path string) (l *diskLog, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = damaged(path, fmt.Errorf("%v", r))
		}
	}()
	l = &diskLog{}
	journaled := false
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		if l.last, journaled, err = checkBolt(path); err != nil {
			return nil, damaged(path, err)
		}
	}
	if _, err := os.Stat(journalPath(path)); errors.Is(err, os.ErrNotExist) && !journaled {
		if err := createJournal(journalPath(path)); err != nil {
			return nil, err
		}
	}
	var entries []*raft.Log
	if l.journal, entries, err = readJournal(journalPath(path)); err != nil {
		return nil, damaged(journalPath(path), err)
	}
	for _, entry := range entries {
		if entry.Index > l.last+1 {
			return nil, damaged(path, fmt.Errorf("it ends at entry %d, and the journal goes on from %d", l.last, entry.Index))
		} else if entry.Index > l.last {
			if err := checkEntry(entry); err != nil {
				return nil, damaged(journalPath(path), err)
			}
			l.recent, l.last = append(l.recent, entry), entry.Index
		}
	}
	l.bolt, err = boltstore.New(boltstore.Options{Path: path, MsgpackUseNewTimeFormat: true, BoltOptions: &bbolt.Options{
		Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
	}})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	if !journaled {
		err = l.bolt.SetUint64([]byte(journalMade), 1)
	}
	if err == nil {
		err = l.journal.open(journalPath(path))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", journalPath(path), err), l.bolt.Close())
	}
	return l, nil
}

func checkBolt(path string) (last uint64, journaled bool, err error) {
	bolt, err := boltstore.New(boltstore.Options{Path: path, BoltOptions: &bbolt.Options{ReadOnly: true, Timeout: time.Second}})
	if err != nil {
		return 0, false, err
	}
	defer bolt.Close()
	_, err = bolt.Get([]byte(journalMade))
	journaled = err == nil
	first, err := bolt.FirstIndex()
	if err != nil {
		return 0, false, err
	}
	last, err = bolt.LastIndex()
	for index := last; err == nil && index >= max(first, 1); index-- {
		var entry raft.Log
		if err := bolt.GetLog(index, &entry); errors.Is(err, raft.ErrLogNotFound) {
			break // installing a snapshot leaves a gap, and Raft never reads below it
		} else if err != nil {
			return 0, false, fmt.Errorf("entry %d: %w", index, err)
		}
		err = checkEntry(&entry)
	}
	return last, journaled, err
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

func (l *diskLog) FirstIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	first, err := l.bolt.FirstIndex()
	if first == 0 && len(l.recent) > 0 {
		first = l.recent[0].Index
	}
	return first, err
}

func (l *diskLog) LastIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.last, nil
}

func (l *diskLog) GetLog(index uint64, entry *raft.Log) error {
	l.mu.RLock()
	recent, last := l.recent, l.last
	l.mu.RUnlock()
	if len(recent) == 0 || index < recent[0].Index || index > last {
		return l.bolt.GetLog(index, entry)
	}
	*entry = *recent[index-recent[0].Index]
	return nil
}

func (l *diskLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *diskLog) StoreLogs(entries []*raft.Log) (err error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	size, follows := 0, true
	for i, entry := range entries {
		size += len(entry.Data)
		follows = follows && entry.Index == l.last+1+uint64(i)
	}
	var record []byte
	if follows && size <= largestJournaled {
		if record, err = recordOf(entries, size); err != nil {
			return err
		}
	}
	if !follows || !l.journal.hasRoom(record) {
		if err := l.emptyJournal(); err != nil {
			return err
		}
	}
	if record == nil || !l.journal.hasRoom(record) {
		return l.moveToBolt(entries)
	}
	if err := l.journal.append(record); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entry := range entries {
		l.recent, l.last = append(l.recent, new(*entry)), entry.Index // a copy, since a leader's is part of its request
	}
	return nil
}

// DeleteRange empties the journal first, or the next start would find the entries there again.
func (l *diskLog) DeleteRange(from, to uint64) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.emptyJournal(); err != nil {
		return err
	}
	return errors.Join(l.bolt.DeleteRange(from, to), l.endAtBolt())
}

func (l *diskLog) emptyJournal() error {
	if len(l.recent) > 0 {
		if err := l.moveToBolt(nil); err != nil {
			return err
		}
	}
	return l.journal.clear()
}

func (l *diskLog) moveToBolt(further []*raft.Log) error {
	if err := l.bolt.StoreLogs(slices.Concat(l.recent, further)); err != nil {
		return err
	}
	return l.endAtBolt()
}

func (l *diskLog) endAtBolt() error {
	last, err := l.bolt.LastIndex()
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent, l.last = nil, last
	return nil
}

func (l *diskLog) Close() error {
	l.writing.Lock()
	defer l.writing.Unlock()
	_ = l.emptyJournal() // on a full disk the entries stay where they are
	return errors.Join(l.journal.file.Close(), l.bolt.Close())
}
