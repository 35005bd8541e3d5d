package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	boltstore "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"caravan/internal/base/disk"
)

const (
	// largestJournaled is the size above which entries go straight to bolt, as writing them twice would cost more than its syncs.
	largestJournaled = 64 << 10
	// journalMade is a key in bolt, by which a lost journal is noticed.
	journalMade = "CaravanJournal"
	// withReceipt is that key's value once the journal has a receipt. Format 1 wrote 1.
	withReceipt = 2
)

// diskLog is Raft's log. Bolt takes two syncs for a write, so the newest entries
// go to a journal, which takes one, and are moved to bolt when that is full.
type diskLog struct {
	bolt *boltstore.BoltStore

	writing disk.Turn
	journal journal

	// These change under both locks.
	mu sync.RWMutex
	// recent holds the entries that bolt lacks. They follow its last one with no gap.
	recent []*raft.Log
	last   uint64
}

func journalPath(logPath string) string { return filepath.Join(filepath.Dir(logPath), "journal") }

// openLog checks all of the log before it changes anything.
func openLog(path string, device disk.Device) (*diskLog, error) {
	var found boltContents
	info, err := os.Stat(path)
	if err == nil && info.Size() > 0 {
		found, err = checkBolt(path)
		if err != nil {
			return nil, &damage{path, err}
		}
	}
	if _, err := os.Stat(journalPath(path)); errors.Is(err, os.ErrNotExist) && found.journal == 0 {
		if err := createJournal(journalPath(path)); err != nil {
			return nil, err
		}
	}
	l := &diskLog{writing: disk.NewTurn(), last: found.last}
	if err := l.replayJournal(path, found); err != nil {
		return nil, err
	}
	l.bolt, err = openBolt(path)
	if err != nil {
		return nil, err
	}
	if err := l.journal.open(journalPath(path), device); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", journalPath(path), err), l.bolt.Close())
	}
	// On a full disk, the next start does this.
	if l.journal.acknowledgeNow(l.last) == nil && found.journal != withReceipt {
		_ = l.bolt.SetUint64([]byte(journalMade), withReceipt)
	}
	return l, nil
}

// openBolt turns a panic into an error: opening for writes reads pages that the check did not.
func openBolt(path string) (bolt *boltstore.BoltStore, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = &damage{path, fmt.Errorf("%v", r)}
		}
	}()
	bolt, err = boltstore.New(boltstore.Options{Path: path, MsgpackUseNewTimeFormat: true, BoltOptions: &bbolt.Options{
		Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
	}})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return bolt, nil
}

// replayJournal takes in the entries that bolt lacks, and makes sure that no acknowledged one is missing.
func (l *diskLog) replayJournal(path string, found boltContents) (err error) {
	var entries []*raft.Log
	l.journal, entries, err = readJournal(journalPath(path))
	if err != nil {
		return &damage{journalPath(path), err}
	}
	for _, entry := range entries {
		switch {
		case entry.Index <= l.last:
			continue
		case entry.Index > l.last+1:
			return &damage{path, fmt.Errorf("it ends at entry %d, and the journal goes on from %d", l.last, entry.Index)}
		}
		if err := checkEntry(entry); err != nil {
			return &damage{journalPath(path), err}
		}
		l.recent, l.last = append(l.recent, entry), entry.Index
	}
	switch {
	case found.journal == withReceipt && !l.journal.hasReceipt:
		return &damage{journalPath(path), errors.New("it is blank after its first bytes")}
	case l.last < l.journal.acknowledged:
		const lost = "with %s it holds the entries up to %d, and %d were acknowledged"
		return &damage{journalPath(path), fmt.Errorf(lost, path, l.last, l.journal.acknowledged)}
	}
	return nil
}

// checkTerm makes sure that the stored term is no older than the last entry's.
func (l *diskLog) checkTerm() error {
	var entry raft.Log
	term, _ := l.bolt.GetUint64([]byte("CurrentTerm")) // zero if there is none
	if l.last > 0 && l.GetLog(l.last, &entry) == nil && entry.Term > term {
		return fmt.Errorf("its term is %d, and its last entry's is %d", term, entry.Term)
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
		return readBolt(l.bolt, index, entry)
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
		record, err = recordOf(entries, size)
		if err != nil {
			return err
		}
	}
	if !follows || !l.journal.hasRoom(record) {
		if err := l.emptyJournal(); err != nil {
			return err
		}
	}
	if record == nil || !l.journal.hasRoom(record) {
		err = l.moveToBolt(entries)
	} else {
		err = l.appendToJournal(record, entries)
	}
	if err == nil {
		_ = l.journal.acknowledge(l.last) // the entries are durable without it
	}
	return err
}

func (l *diskLog) appendToJournal(record []byte, entries []*raft.Log) error {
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
	if to >= l.last {
		if err := l.journal.acknowledgeNow(0); err != nil {
			return err
		}
	}
	err := errors.Join(l.bolt.DeleteRange(from, to), l.endAtBolt())
	if err == nil {
		_ = l.journal.acknowledge(l.last)
	}
	return err
}

func (l *diskLog) emptyJournal() error {
	if len(l.recent) > 0 {
		if err := l.moveToBolt(nil); err != nil {
			return err
		}
	}
	return l.journal.clear(l.last)
}

func (l *diskLog) moveToBolt(further []*raft.Log) error {
	entries := slices.Concat(l.recent, further)
	for i, entry := range entries {
		entries[i] = new(*entry)
		entries[i].Extensions = entrySum(entry)
	}
	if err := l.bolt.StoreLogs(entries); err != nil {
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
