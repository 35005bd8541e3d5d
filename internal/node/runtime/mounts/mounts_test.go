//go:build linux

package mounts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caravan/internal/node/launch"
	"caravan/internal/testkit"
)

func TestNoLinkLeadsOutOfTheAllocation(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	dirs := launch.Dirs{Alloc: root, Task: filepath.Join(root, "t")}
	testkit.Must(t, os.MkdirAll(dirs.Local(), 0o755))
	testkit.Must(t, os.Symlink(t.TempDir(), filepath.Join(dirs.Local(), "out")))
	testkit.Must(t, os.Symlink("..", filepath.Join(dirs.Local(), "up")))
	for _, c := range []struct {
		name   string
		create bool
		want   string
	}{{"up", false, dirs.Task}, {"out", true, "leads out"}, {"new", false, "does not exist"}, {"new", true, dirs.Local() + "/new"}} {
		got, err := ResolveOwn(dirs, filepath.Join(dirs.Local(), c.name), c.create)
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v; want %s", c.name, got, err, c.want)
		}
	}
	for source, want := range map[string]bool{"local/x": true, "../alloc": true, "../..": false, "/etc": false, root + "2/x": false} {
		if _, own := Locate(dirs, source); own != want {
			t.Errorf("%s: own is %v", source, own)
		}
	}
}
