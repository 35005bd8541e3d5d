package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"

	"caravan/internal/testkit"
)

// damages returns copies of a file with a bit flipped, cut short, or with its end zeroed. They aim at bytes that are not zero.
func damages(sound []byte, count int) (all [][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	var used []int
	for at, b := range sound {
		if b != 0 {
			used = append(used, at)
		}
	}
	for range count {
		at, flipped, zeroed := used[random.IntN(len(used))], bytes.Clone(sound), bytes.Clone(sound)
		flipped[at] ^= 1 << random.IntN(8)
		clear(zeroed[at:])
		all = append(all, flipped, zeroed, sound[:at])
	}
	return all
}

func TestADamagedLogIsWholeOrNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "raft.db")
	l, held := mustOpenLog(t, path), []*raft.Log{}
	for index := range uint64(60) {
		held = append(held, entryAt(index+1, 1, 100))
		testkit.Must(t, l.StoreLog(held[index]))
		if index == 20 || index == 50 {
			testkit.Must(t, l.emptyJournal())
		}
	}
	l.crash(t)
	sound := map[string][]byte{}
	for _, file := range []string{path, journalPath(path)} {
		sound[file], _ = os.ReadFile(file)
	}
	for file := range sound {
		for _, content := range damages(sound[file], 40) {
			for other, whole := range sound {
				testkit.Must(t, os.WriteFile(other, whole, 0o600))
			}
			testkit.Must(t, os.WriteFile(file, content, 0o600))
			l, err := openLog(path, nil)
			if err == nil {
				wantEntries(t, l, held, true)
				l.crash(t)
			} else if _, damaged := errors.AsType[*damage](err); !damaged || !strings.Contains(err.Error(), file) {
				t.Errorf("damage to %s gives %v", file, err)
			}
		}
	}
}

func TestADamagedSnapshotIsWholeOrNamed(t *testing.T) {
	folder := &snapshotFolder{path: t.TempDir(), stored: func(_, _ uint64) error { return nil }}
	for index := range uint64(3) {
		sink, err := folder.Create(1, 10+index, 2, raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "b"}}}, 1, nil)
		testkit.Must(t, err)
		_, err = sink.Write([]byte("the state"))
		testkit.Must(t, errors.Join(err, sink.Close(), sink.Close()))
	}
	want, err := folder.newest()
	if entries, _ := os.ReadDir(folder.path); err != nil || want.Index != 12 || len(entries) != keptSnapshots {
		t.Fatalf("the newest of %d is %+v (%v)", len(entries), want, err)
	}
	for _, name := range []string{metaFile, stateFile} {
		file := filepath.Join(folder.path, want.ID, name)
		sound, _ := os.ReadFile(file)
		for _, content := range damages(sound, 100) {
			testkit.Must(t, os.WriteFile(file, content, 0o600))
			got, err := folder.newest()
			if err == nil && fmt.Sprint(got) != fmt.Sprint(want) || err != nil && !strings.Contains(err.Error(), file) {
				t.Fatalf("with %q in %s, it opens %+v (%v)", content, name, got, err)
			}
		}
		testkit.Must(t, os.WriteFile(file, sound, 0o600))
	}
}

// cramped is a store that cannot grow at first, and says so as bolt does.
type cramped struct {
	raft.StableStore
	tries *int
}

func (c cramped) SetUint64(key []byte, value uint64) error {
	*c.tries++
	if *c.tries == 1 {
		return fmt.Errorf("file resize error: %s", syscall.ENOSPC)
	}
	return c.StableStore.SetUint64(key, value)
}

func TestATermWaitsForRoomWhenBoltCannotGrow(t *testing.T) {
	tries, c := 0, &Cluster{logger: slog.New(slog.DiscardHandler)}
	testkit.Must(t, patientStore{cramped{raft.NewInmemStore(), &tries}, c}.SetUint64([]byte("CurrentTerm"), 2))
	if tries != 2 || c.DiskError() == nil {
		t.Errorf("it took %d tries, and noted %v", tries, c.DiskError())
	}
}
