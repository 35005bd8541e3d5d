//go:build linux

package isolated

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

func TestRecordsOutliveTheAgent(t *testing.T) {
	dir := t.TempDir()
	reopen := func() (*Runtime, error) { return Of(&driver.Machine{Config: config.Default(), Dir: dir}) }
	first, err := reopen()
	testkit.Must(t, err)
	for _, id := range []string{"whole", "torn"} {
		l := &launch.Launch{Run: launch.Run{ID: id, Task: "web", AllocID: "a"}, Env: map[string]string{"TOKEN": "secret"}}
		testkit.Must(t, first.Save(NewRecord(l)))
	}
	torn := filepath.Join(first.RunDir("torn"), "run.json")
	testkit.Must(t, os.Truncate(torn, 9))
	second, err := reopen()
	testkit.Must(t, err)
	if second.record("whole").Name != "web-a" || second.record("torn") == nil {
		t.Errorf("got %+v", second.Records())
	}
	testkit.Must(t, os.WriteFile(torn, []byte(`{"Version": 99}`), 0o600))
	if _, err := reopen(); !strings.Contains(fmt.Sprint(err), "run the newer version") {
		t.Errorf("a newer record gives %v", err)
	}
}

func TestEnteringATaskThatReachesTheHost(t *testing.T) {
	r := &Runtime{Machine: &driver.Machine{Judge: func(*launch.Launch) ([]string, error) { return nil, errors.New("it reaches") }}}
	for _, c := range []struct {
		reaches                *bool // nil if format 1 started it
		jobMay, confined, want bool
	}{
		{new(false), false, true, true}, {new(true), true, false, true},
		{new(true), true, true, false}, {new(true), false, false, false}, {nil, true, true, false},
	} {
		err := r.mayEnter(&Record{ReachesHost: c.reaches}, &launch.Launch{HostAccess: c.jobMay}, driver.Command{Confined: c.confined})
		if (err == nil) != c.want {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestTheLaunchsVariablesWin(t *testing.T) {
	got := environment([]string{"PATH=/a", "HOME=/", "PATH=/b"}, map[string]string{"HOME": "/h"})
	if !slices.Equal(got, []string{"HOME=/h", "PATH=/b"}) {
		t.Errorf("got %v", got)
	}
}
