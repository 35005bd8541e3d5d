//go:build linux

package allocdir

import (
	"bytes"
	"errors"
	"os"
	"syscall"
	"testing"

	"caravan/internal/testkit"
)

func TestAnImportMakesTheHolesThatAnExportSpelledOut(t *testing.T) {
	from, to, want := t.TempDir(), t.TempDir(), make([]byte, 4<<20+7)
	copy(want[1<<20-2:], "across two blocks")
	testkit.Must(t, os.WriteFile(from+"/disk", want, 0o600))
	var archive bytes.Buffer
	testkit.Must(t, PackTree(&archive, from, true))
	testkit.Must(t, UnpackTree(&archive, to, true))
	got, err := os.ReadFile(to + "/disk")
	var stat syscall.Stat_t
	testkit.Must(t, errors.Join(err, syscall.Stat(to+"/disk", &stat)))
	if !bytes.Equal(got, want) || stat.Blocks*512 > 1<<20 {
		t.Errorf("it has %d bytes in %d blocks; they are the same: %v", len(got), stat.Blocks, bytes.Equal(got, want))
	}
}
