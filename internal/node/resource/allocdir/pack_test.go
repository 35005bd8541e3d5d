//go:build linux

package allocdir

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"caravan/internal/testkit"
)

// attributes describes every file of the lasting folders, one a line.
func attributes(t *testing.T, d Dir) string {
	var lines []string
	firstName := map[uint64]string{}
	for _, place := range lasting([]string{"web"}) {
		testkit.Must(t, filepath.Walk(d.Path(place), func(path string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			stat, name, xattrs := info.Sys().(*syscall.Stat_t), strings.TrimPrefix(path, string(d)), map[string]string{}
			if firstName[stat.Ino] == "" {
				firstName[stat.Ino] = name
			}
			target, _ := os.Readlink(path)
			line := fmt.Sprintf("%q %v %d:%d %d %q %q", name, info.Mode(), stat.Uid, stat.Gid, info.ModTime().UnixNano(), target,
				firstName[stat.Ino])
			if info.Mode().IsRegular() {
				file, _ := os.Open(path)
				defer file.Close()
				end := make([]byte, 8)
				_, _ = file.ReadAt(end, max(0, min(info.Size(), 1<<30+8)-8))
				line += fmt.Sprintf(" %d bytes, %d MiB used, %q", info.Size(), stat.Blocks>>11, end)
			}
			err = readXattrs(path, xattrs)
			lines = append(lines, line+fmt.Sprintf(" %q", xattrs))
			return err
		}))
	}
	return strings.Join(lines, "\n")
}

func TestWhatArrivesIsWhatLeftInEveryAttribute(t *testing.T) {
	from, to := made(t), made(t)
	script := exec.Command("sh", "-ec", `
		mkdir -p deep/closed; echo a >deep/closed/file; echo b >tool; ln tool ../../web/local/same; ln -s /nowhere link; mkfifo pipe
		echo c >"$(printf 'not\377utf8')"; echo d >"$(printf %0200d 0)"
		truncate -s 1G sparse; echo "in part" >>sparse; truncate -s 100G sparse
		[ "$(id -u)" != 0 ] || chown -h 123:456 tool link deep
		chmod 6755 tool; chmod 2750 deep; chmod 500 deep/closed; touch -h -d '2001-02-03 04:05:06.123456789' link deep tool .`)
	script.Dir = from.Path("alloc/data")
	if out, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Cleanup(func() { _, _ = from.Remove(), to.Remove() })
	testkit.Must(t, unix.Mknod(from.Path("web/local/socket"), unix.S_IFSOCK|0o644, 0))
	for name, value := range map[string]string{"user.binary": "\x00\xff", "user.empty": "", "user.a=b": "c"} {
		if err := unix.Setxattr(from.Path("alloc/data/deep"), name, []byte(value), 0); err != unix.ENOTSUP {
			testkit.Must(t, err)
		}
	}
	var archive bytes.Buffer
	testkit.Must(t, from.Pack(&archive, []string{"web"}, false))
	if archive.Len() > 1<<20 {
		t.Errorf("the archive has %d bytes", archive.Len())
	}
	testkit.Must(t, to.Unpack(&archive, []string{"web"}))
	if got, want := attributes(t, to), attributes(t, from); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAnArchiveWritesThroughNoLink(t *testing.T) {
	to := made(t)
	var archive bytes.Buffer
	out := tar.NewWriter(&archive)
	for _, header := range []*tar.Header{
		{Name: "web/local", Typeflag: tar.TypeDir, Mode: 0o777},
		{Name: "web/local/link", Typeflag: tar.TypeSymlink, Linkname: "../secrets"},
		{Name: "web/local/link/planted"}, {Name: "web/local/../secrets/planted"}, {Name: endMark},
	} {
		testkit.Must(t, out.WriteHeader(header))
	}
	testkit.Must(t, to.Unpack(&archive, []string{"web"}))
	if to.Exists("web/secrets/planted") {
		t.Error("the archive wrote outside the lasting folders")
	}
}
