package cluster

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"caravan/internal/testkit"
)

func mustOpenLog(t *testing.T, path string) *diskLog {
	l, err := openLog(path, nil)
	testkit.Must(t, err)
	return l
}

// crash closes the files with nothing moved.
func (l *diskLog) crash(t *testing.T) {
	testkit.Must(t, errors.Join(l.journal.file.Close(), l.bolt.Close()))
}

func entryAt(index, term uint64, size int) *raft.Log {
	return &raft.Log{Index: index, Term: term, Type: raft.LogNoop, Data: bytes.Repeat([]byte{byte(index + term)}, size)}
}

func TestTheLogKeepsWhatItAcknowledged(t *testing.T) {
	for seed := range uint64(4) {
		random, path := rand.New(rand.NewPCG(seed, 0)), filepath.Join(t.TempDir(), "raft.db")
		l, held := mustOpenLog(t, path), []*raft.Log{}
		for step := range uint64(250) {
			next := uint64(1)
			if len(held) > 0 {
				next = held[len(held)-1].Index + 1
			}
			switch roll := random.IntN(100); {
			case roll < 2 && len(held) > 0: // a new leader's log differs
				cut := random.IntN(len(held))
				testkit.Must(t, l.DeleteRange(held[cut].Index, next-1))
				held = held[:cut]
			case roll < 3 && len(held) > 0: // a snapshot was taken
				cut := random.IntN(len(held))
				testkit.Must(t, l.DeleteRange(held[0].Index, held[cut].Index))
				held = held[cut+1:]
			case roll < 12:
				l.crash(t)
				l = mustOpenLog(t, path)
			case roll < 13:
				testkit.Must(t, l.Close())
				l = mustOpenLog(t, path)
			case roll < 15: // a write failed, and reached the file all the same
				record, err := recordOf([]*raft.Log{entryAt(next, 0, 9), entryAt(next+1, 0, 9), entryAt(next+2, 0, 9)}, 0)
				testkit.Must(t, err)
				if l.journal.hasRoom(record) {
					testkit.Must(t, l.journal.append(record))
					l.journal.end = journalSize
				}
				held = append(held, entryAt(next, step, 2*largestJournaled))
				testkit.Must(t, l.StoreLog(held[len(held)-1]))
			default:
				if roll < 17 { // a snapshot was installed
					next += 10
				}
				var entries []*raft.Log
				for i := range 1 + random.Uint64N(3) {
					entries = append(entries, entryAt(next+i, step, []int{1, 500, 20 << 10, 30 << 10}[random.IntN(4)]))
				}
				testkit.Must(t, l.StoreLogs(entries))
				held = append(held, entries...)
			}
			wantEntries(t, l, held, step%50 == 49)
			if t.Failed() {
				t.Fatalf("at seed %d, step %d", seed, step)
			}
		}
		testkit.Must(t, l.Close())
	}
}

func wantEntries(t *testing.T, l *diskLog, held []*raft.Log, all bool) {
	t.Helper()
	var want [2]uint64
	if len(held) > 0 {
		want = [2]uint64{held[0].Index, held[len(held)-1].Index}
	}
	first, _ := l.FirstIndex()
	last, _ := l.LastIndex()
	if got := [2]uint64{first, last}; got != want || !errors.Is(l.GetLog(last+1, new(raft.Log)), raft.ErrLogNotFound) {
		t.Errorf("the log spans %v, want %v and no more", got, want)
	}
	if !all {
		held = held[max(0, len(held)-4):]
	}
	for _, entry := range held {
		var got raft.Log
		if err := l.GetLog(entry.Index, &got); err != nil || !reflect.DeepEqual(&got, entry) {
			t.Errorf("entry %d has term %d, want %d (%v)", entry.Index, got.Term, entry.Term, err)
		}
	}
}

func TestOnlyARecordThatWasNotAcknowledgedMayBeTorn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "raft.db")
	l, held := mustOpenLog(t, path), []*raft.Log{entryAt(1, 1, 3), entryAt(2, 1, 3)}
	testkit.Must(t, l.StoreLog(held[0]))
	lastRecord := l.journal.end
	testkit.Must(t, l.StoreLog(held[1]))
	end := l.journal.end
	testkit.Must(t, l.journal.acknowledge(1)) // as if the crash had come before the second sync returned
	l.crash(t)
	sound, err := os.ReadFile(journalPath(path))
	testkit.Must(t, err)
	for at := range end {
		if at >= len(journalMark)+saltSize+4 && at < firstRecord {
			continue
		}
		changed := bytes.Clone(sound)
		changed[at] ^= 0x10
		testkit.Must(t, os.WriteFile(journalPath(path), changed, 0o600))
		l, err := openLog(path, nil)
		if at < lastRecord {
			if err == nil || !strings.Contains(err.Error(), "journal is damaged") {
				t.Fatalf("a change of byte %d gives %v", at, err)
			}
			continue
		}
		testkit.Must(t, err)
		wantEntries(t, l, held[:1], true)
		testkit.Must(t, l.StoreLog(entryAt(2, 2, 1)))
		l.crash(t)
		l = mustOpenLog(t, path)
		wantEntries(t, l, []*raft.Log{held[0], entryAt(2, 2, 1)}, true)
		l.crash(t)
	}
}

func TestALostPartOfTheLogIsNoticed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "raft.db")
	l := mustOpenLog(t, path)
	older, err := os.ReadFile(path)
	testkit.Must(t, err)
	testkit.Must(t, l.StoreLog(entryAt(1, 1, 2*largestJournaled)))
	testkit.Must(t, l.StoreLog(entryAt(2, 1, 1)))
	l.crash(t)
	testkit.Must(t, os.WriteFile(path, older, 0o600))
	if _, err := openLog(path, nil); err == nil || !strings.Contains(err.Error(), "raft.db is damaged: it ends at entry 0") {
		t.Errorf("an older raft.db gives %v", err)
	}
	testkit.Must(t, os.Remove(journalPath(path)))
	if _, err := openLog(path, nil); err == nil || !strings.Contains(err.Error(), "journal is damaged") {
		t.Errorf("a missing journal gives %v", err)
	}
}
