//go:build linux

package keeper

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"caravan/internal/testkit"
)

func TestAStartRunsAtMostOnceWheneverTheKeeperDies(t *testing.T) {
	f := setUp(t)
	for round := range 5 {
		var starts sync.WaitGroup
		begun := make(chan struct{}, 30)
		for i := range 30 {
			id := fmt.Sprint(round, "-", i)
			starts.Go(func() {
				p, err := f.Start(f.spec(id, "echo ran >>"+id+".ran"))
				begun <- struct{}{}
				if err != nil {
					t.Error(err)
					return
				}
				exit := f.await(p)
				ran, _ := os.ReadFile(filepath.Join(f.dir, id+".ran"))
				if runs := strings.Count(string(ran), "ran"); runs > 1 || runs == 0 && !exit.Unknown {
					t.Errorf("%s ran %d times, and its exit is %+v", id, runs, exit)
				}
			})
		}
		<-begun
		f.killKeeper()
		starts.Wait()
	}
}

func TestADamagedLineOfTheJournalIsNeverBelieved(t *testing.T) {
	dir := t.TempDir()
	sound, err := lineOf(&record{ID: "a", PID: 77, Exit: &Exit{Code: 1}})
	testkit.Must(t, err)
	for bit := range 8 * len(sound) {
		line := bytes.Clone(sound)
		line[bit/8] ^= 1 << (bit % 8)
		testkit.Must(t, os.WriteFile(filepath.Join(dir, journalName), line, 0o600))
		records, unread, err := readJournal(dir)
		testkit.Must(t, err)
		if r := records["a"]; unread == 0 && (r.PID != 77 || r.Exit.Code != 1) {
			t.Fatalf("%s is read as %+v", line, records)
		}
	}
}

func TestATaskOutlivesTheLossOfTheJournal(t *testing.T) {
	f := setUp(t)
	p, err := f.Start(f.spec("t", "until [ -e go ]; do sleep 0.02; done; echo still here"))
	testkit.Must(t, err)
	testkit.Must(t, os.Truncate(filepath.Join(f.Client.dir, journalName), 0))
	f.killKeeper()
	_, err = f.Start(f.spec("next", "touch go"))
	testkit.Must(t, err)
	f.await(p)
	if got := f.output("t.stdout"); got != "still here\n" {
		t.Errorf("it wrote %q", got)
	}
}
