//go:build linux

package inside

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"caravan/internal/testkit"
)

func TestMountOptions(t *testing.T) {
	o := parseOptions([]string{"rbind", "ro", "nosuid", "rprivate", "mode=755", Optional})
	if o.flags != unix.MS_REC|unix.MS_RDONLY|unix.MS_NOSUID || o.propagation&unix.MS_PRIVATE == 0 ||
		!slices.Equal(o.data, []string{"mode=755"}) {
		t.Errorf("got %+v", o)
	}
}

func TestASourceThatBecameALinkIsRefused(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	fd, err := openSource(dir)
	testkit.Must(t, err)
	testkit.Must(t, unix.Close(fd))
	testkit.Must(t, os.Symlink(t.TempDir(), dir+"/source"))
	if _, err := openSource(dir + "/source"); !strings.Contains(fmt.Sprint(err), "the source changed") {
		t.Errorf("got %v", err)
	}
}
