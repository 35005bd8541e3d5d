//go:build linux

package allocdir

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"caravan/internal/base/fault"
	"caravan/internal/testkit"
)

// made returns a folder with two tasks, whose secrets are not mounted.
func made(t *testing.T) Dir {
	d := Dir(filepath.Join(t.TempDir(), "alloc-id"))
	testkit.Must(t, d.Make())
	for _, task := range []string{"web", "db"} {
		testkit.Must(t, makeTree(d.Path(task), "local", secrets))
		testkit.Must(t, d.WriteFile(task+"/secrets/key", []byte("hunter2"), File{Mode: 0o600}))
	}
	return d
}

func TestNoLinkLeadsAReaderToASecretOrOutside(t *testing.T) {
	d := made(t)
	testkit.Must(t, os.WriteFile(d.Path("..", "outside"), nil, 0o600))
	for name, target := range map[string]string{
		"file": "../secrets/key", "folder": "../../db/secrets", "up": "../../../outside", "absolute": d.Path("..", "outside"),
	} {
		testkit.Must(t, os.Symlink(target, d.Path("web/local", name)))
	}
	for _, path := range []string{
		"web/secrets/key", "/web/local/../secrets/key", "web/local/file", "web/local/folder/key", "web/local/up",
		"web/local/absolute", "../outside",
	} {
		if _, _, err := d.OpenPublic(path); fault.Status(err) != http.StatusForbidden {
			t.Errorf("%s: got %v, want a refusal", path, err)
		}
	}
}

func TestNoLinkLeadsATemplateToAnotherTask(t *testing.T) {
	d := made(t)
	testkit.Must(t, os.Symlink("../../db/secrets", d.Path("web/local/theirs")))
	if data, err := d.ReadFile("web/local/theirs/key", 100); err == nil {
		t.Errorf("read %q", data)
	}
	if err := d.WriteFile("web/local/theirs/key", []byte("mine"), File{Mode: 0o600}); err == nil {
		t.Error("wrote among another task's secrets")
	}
}

func TestAFileIsReplacedUnlessItIsMountedAlone(t *testing.T) {
	d := made(t)
	for _, inPlace := range []bool{false, true} {
		testkit.Must(t, d.WriteFile("web/local/a/b", []byte("the longer one"), File{Mode: 0o644}))
		before, _ := os.Stat(d.Path("web/local/a/b"))
		testkit.Must(t, d.WriteFile("web/local/a/b", []byte("short"), File{Mode: 0o640, InPlace: inPlace}))
		after, _ := os.Stat(d.Path("web/local/a/b"))
		if data, _ := d.ReadFile("web/local/a/b", 100); string(data) != "short" || after.Mode() != 0o640 || os.SameFile(before, after) != inPlace {
			t.Errorf("in place %v: %q, mode %v, same file %v", inPlace, data, after.Mode(), os.SameFile(before, after))
		}
	}
}

func TestAnArchiveCarriesDataAndNoSecret(t *testing.T) {
	from, to, tasks := made(t), made(t), []string{"web"}
	testkit.Must(t, from.WriteFile("alloc/data/deep/file", []byte("kept"), File{Mode: 0o600}))
	testkit.Must(t, os.Symlink("../secrets/key", from.Path("web/local/link")))
	var archive bytes.Buffer
	testkit.Must(t, from.Pack(&archive, tasks, false))
	if bytes.Contains(archive.Bytes(), []byte("hunter2")) {
		t.Error("the archive holds a secret")
	}
	if to.Unpack(bytes.NewReader(archive.Bytes()[:1024]), tasks) == nil {
		t.Error("an archive that was cut short passed for whole")
	}
	testkit.Must(t, to.Unpack(&archive, tasks))
	data, _ := to.ReadFile("alloc/data/deep/file", 100)
	if target, _ := os.Readlink(to.Path("web/local/link")); string(data) != "kept" || target != "../secrets/key" {
		t.Errorf("got the file %q and the link %q", data, target)
	}
}
