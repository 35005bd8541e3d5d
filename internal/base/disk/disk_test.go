//go:build unix

package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caravan/internal/testkit"
)

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "file")
	holds := func(want string) {
		t.Helper()
		text, _ := os.ReadFile(path)
		files, _ := os.ReadDir(filepath.Dir(path))
		info, err := os.Stat(path)
		testkit.Must(t, err)
		if string(text) != want || len(files) != 1 || info.Mode().Perm() != 0o600 {
			t.Errorf("want %q alone, got %q with mode %v among %v", want, text, info.Mode(), files)
		}
	}
	testkit.Must(t, WriteFile(path, []byte("first")))
	holds("first")
	err := Write(path, func(w io.Writer) error {
		_, _ = w.Write([]byte("half"))
		return io.ErrUnexpectedEOF
	})
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the failure gives %v", err)
	}
	holds("first")
	testkit.Must(t, WriteUnsynced(path, []byte("next")))
	holds("next")
}

func TestAFolderHasOneHolder(t *testing.T) {
	folder := t.TempDir()
	lock, err := Lock(folder)
	testkit.Must(t, err)
	if _, err := Lock(folder); err == nil || !strings.Contains(err.Error(), "another agent") {
		t.Errorf("a second lock gives %v", err)
	}
	testkit.Must(t, lock.Close())
	lock, err = Lock(folder)
	testkit.Must(t, err)
	testkit.Must(t, lock.Close())
}
