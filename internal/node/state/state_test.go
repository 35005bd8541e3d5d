//go:build linux

package state

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"caravan/internal/base/disk"
	"caravan/internal/testkit"
)

func filled(t *testing.T) (dir string, content []byte) {
	dir = t.TempDir()
	s, err := Open(dir, nil)
	testkit.Must(t, err)
	for _, key := range []string{"a", "b", "c"} {
		testkit.Must(t, s.Put(key, "value of "+key))
	}
	testkit.Must(t, s.Close())
	content, err = os.ReadFile(filepath.Join(dir, fileName))
	testkit.Must(t, err)
	return dir, content
}

func TestWhatWasSyncedIsNeverLostInSilence(t *testing.T) {
	dir, sound := filled(t)
	for at := range sound {
		flipped, zeroed := bytes.Clone(sound), bytes.Clone(sound)
		flipped[at] ^= 1 << (at % 8)
		clear(zeroed[at:])
		for _, content := range [][]byte{flipped, zeroed, sound[:at]} {
			testkit.Must(t, os.WriteFile(filepath.Join(dir, fileName), content, 0o600))
			s, err := Open(dir, nil)
			if err == nil {
				if !s.Blank() {
					t.Fatalf("with damage at byte %d, it opens with %v", at, s.Keys(""))
				}
				testkit.Must(t, s.Close())
			} else if !strings.Contains(err.Error(), fileName) {
				t.Fatalf("damage at byte %d gives %v", at, err)
			}
		}
	}
}

// failing is a disk whose next sync fails, and loses what it was to write.
type failing struct {
	*os.File
	fails *bool
}

func (f failing) Sync() error {
	if *f.fails {
		*f.fails = false
		return syscall.EIO
	}
	return f.File.Sync()
}

func TestAFailedSyncIsToldAndThenMadeGood(t *testing.T) {
	dir, fails := t.TempDir(), false
	s, err := Open(dir, func(f *os.File) disk.File { return failing{f, &fails} })
	testkit.Must(t, err)
	defer s.Close()
	before, _ := os.Stat(s.path)
	s.syncDue, fails = true, true // no sync but the test's own
	testkit.Must(t, s.Put("a", 1))
	if err := s.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("the failure was told as %v", err)
	}
	testkit.Must(t, s.Sync())
	if after, _ := os.Stat(s.path); os.SameFile(before, after) || !s.Has("a") {
		t.Error("the pages of the failed sync were taken for written")
	}
}

func TestATornTailKeepsItsWholeWrites(t *testing.T) {
	dir, content := filled(t)
	kept, first := 0, len(header())+len(receipt(0))
	copy(content[len(header()):], receipt(int64(first))) // as if nothing had been synced
	for size := first; size <= len(content); size++ {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, fileName), content[:size], 0o600))
		s, err := Open(dir, nil)
		testkit.Must(t, err)
		keys := strings.Join(s.Keys(""), "")
		if !strings.HasPrefix("abc", keys) || len(keys) < kept {
			t.Fatalf("cut to %d bytes, it holds %q", size, keys)
		}
		kept = len(keys)
		testkit.Must(t, s.Close())
	}
	if kept != 3 {
		t.Errorf("the whole file holds %d keys", kept)
	}
}

func TestWhatCannotBeReadIsRefusedUntouched(t *testing.T) {
	_, sound := filled(t)
	for want, file := range map[string]struct {
		name    string
		content []byte
	}{
		"is damaged":        {fileName, bytes.Replace(sound, []byte("value of a"), []byte("VALUE of a"), 1)},
		"has format 2":      {fileName, bytes.Replace(sound, []byte(magic+"1"), []byte(magic+"2"), 1)},
		"of a Nomad client": {"state.db", []byte("bolt")},
	} {
		dir := t.TempDir()
		testkit.Must(t, os.WriteFile(filepath.Join(dir, file.name), file.content, 0o600))
		if _, err := Open(dir, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		entries, _ := os.ReadDir(dir)
		if after, _ := os.ReadFile(filepath.Join(dir, file.name)); !bytes.Equal(after, file.content) || len(entries) != 1 {
			t.Errorf("the folder that %s was changed", want)
		}
	}
}

func TestCompactionKeepsTheLatestValues(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(dir, nil)
	testkit.Must(t, err)
	for i := range 300 {
		testkit.Must(t, s.Put("big", strings.Repeat("x", 10_000+i)))
		testkit.Must(t, s.Put("gone", i))
	}
	testkit.Must(t, s.Delete("gone"))
	testkit.Must(t, s.Sync())
	testkit.Must(t, s.Close())
	s, err = Open(dir, nil)
	testkit.Must(t, err)
	defer s.Close()
	var big string
	if _, err := s.Get("big", &big); err != nil || len(big) != 10_299 || s.Has("gone") || s.size > 2*compactMin {
		t.Errorf("got %d bytes (%v), keys %v, in a file of %d", len(big), err, s.Keys(""), s.size)
	}
}
