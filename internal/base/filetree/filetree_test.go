package filetree

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"caravan/internal/testkit"
)

func open(t *testing.T, dir string) *os.Root {
	root, err := os.OpenRoot(dir)
	testkit.Must(t, err)
	t.Cleanup(func() { root.Close() })
	return root
}

func TestAFolderArrivesWithItsLinksAndWithoutSetuid(t *testing.T) {
	from, to := open(t, t.TempDir()), open(t, t.TempDir())
	testkit.Must(t, from.MkdirAll("a/b", 0o750))
	testkit.Must(t, from.WriteFile("a/b/run", []byte("text"), 0o755))
	testkit.Must(t, from.Chmod("a/b/run", 0o755|os.ModeSetuid))
	testkit.Must(t, from.Symlink("/etc/passwd", "a/link"))
	source, err := from.Open(".")
	testkit.Must(t, err)
	defer source.Close()
	var stream bytes.Buffer
	testkit.Must(t, (&Packer{Open: (*os.Root).Open}).Pack(&stream, source, from, "top"))
	whole := stream.Bytes()
	testkit.Must(t, Unpack(bytes.NewReader(whole), to, "copy", nil))

	text, _ := to.ReadFile("copy/a/b/run")
	target, _ := to.Readlink("copy/a/link")
	info, err := to.Stat("copy/a/b/run")
	if err != nil || string(text) != "text" || target != "/etc/passwd" || info.Mode() != 0o755 {
		t.Errorf("got %q, a link to %q, and %v: %v", text, target, info, err)
	}

	testkit.Must(t, to.WriteFile("copy/a/b/run", []byte("older"), 0o644))
	cut := io.LimitReader(bytes.NewReader(whole), int64(bytes.Index(whole, []byte("text"))+2))
	err = Unpack(cut, to, "copy", nil)
	if text, _ := to.ReadFile("copy/a/b/run"); err == nil || string(text) != "older" {
		t.Errorf("a stream that was cut off left %q: %v", text, err)
	}
}

func TestAStreamWritesNothingBesideItsOwnName(t *testing.T) {
	for _, entries := range [][]tar.Header{
		{{Name: "top/../neighbour", Typeflag: tar.TypeReg}},
		{{Name: "neighbour", Typeflag: tar.TypeReg}},
		{{Name: "top/up", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "top/up/neighbour", Typeflag: tar.TypeReg}},
	} {
		var stream bytes.Buffer
		out := tar.NewWriter(&stream)
		for _, header := range append([]tar.Header{{Name: "top", Typeflag: tar.TypeDir, Mode: 0o755}}, entries...) {
			testkit.Must(t, out.WriteHeader(&header))
		}
		testkit.Must(t, out.Close())
		dir := t.TempDir()
		err := Unpack(&stream, open(t, dir), "top", nil)
		if _, missing := os.Lstat(filepath.Join(dir, "neighbour")); err == nil || missing == nil {
			t.Errorf("%s was let through: %v", entries[len(entries)-1].Name, err)
		}
	}
}
