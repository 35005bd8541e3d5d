//go:build linux

package artifact

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"caravan/internal/model"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

func pack(t *testing.T, data []byte, wrap func(io.Writer) io.WriteCloser) []byte {
	var packed bytes.Buffer
	w := wrap(&packed)
	_, err := w.Write(data)
	testkit.Must(t, err)
	testkit.Must(t, w.Close())
	return packed.Bytes()
}

// fetch returns each file below the task's folder as PATH=CONTENT, or the error.
func fetch(t *testing.T, a model.TaskArtifact, prepare func(root string)) string {
	root := t.TempDir()
	if prepare != nil {
		prepare(root)
	}
	limits := config.Artifact{HTTPMaxSize: 1 << 20, DecompressionFileCountLimit: 5, DecompressionSizeLimit: 1 << 20}
	if err := Fetch(t.Context(), Request{Artifact: &a, Root: root, Dest: a.RelativeDest, Limits: limits, Scratch: t.TempDir()}); err != nil {
		return "error: " + err.Error()
	}
	var files []string
	testkit.Must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if entry.Name() == ".git" {
			return fs.SkipDir
		}
		if target, _ := os.Readlink(path); target != "" && !filepath.IsLocal(target) {
			files = append(files, strings.TrimPrefix(path, root+"/")+"->"+target)
		} else if content, err := os.ReadFile(path); err == nil {
			files = append(files, strings.TrimPrefix(path, root+"/")+"="+string(content))
		}
		return err
	}))
	return strings.Join(files, " ")
}

func TestHTTPArtifacts(t *testing.T) {
	t.Parallel()
	if !sealed.Enter(t) {
		return
	}
	gzipped := func(data []byte) []byte {
		return pack(t, data, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
	}
	outside := t.TempDir()
	tree := registry.Tar(t, registry.Text("app-1/bin/run", "run"), registry.Link("app-1/latest", "bin/run"))
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	member, _ := archive.Create("dir/file")
	_, _ = member.Write([]byte("zip"))
	testkit.Must(t, archive.Close())
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("plain")))
	files := map[string][]byte{
		"/file": []byte("plain"), "/SUMS": []byte(strings.Repeat("0", 64) + "  other\n" + sum + " *file\n"),
		"/one.gz":   gzipped([]byte("one")),
		"/a.tar.gz": gzipped(tree), "/download": gzipped(tree), "/a.zip": zipped.Bytes(), "/fake.zip": []byte("text"),
		"/huge":      make([]byte, 1<<20+1),
		"/a.txz":     pack(t, tree, func(w io.Writer) io.WriteCloser { x, _ := xz.NewWriter(w); return x }),
		"/a.tar.zst": pack(t, tree, func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z }),
		"/bomb.gz":   gzipped(make([]byte, 2<<20)),
		"/many.tar": registry.Tar(t, registry.Text("1", ""), registry.Text("2", ""), registry.Text("3", ""), registry.Text("4", ""),
			registry.Text("5", ""), registry.Text("6", "")),
		"/climbing.tar": registry.Tar(t, registry.Text("../../x", "x")),
		"/link.tar":     registry.Tar(t, registry.Link("out", outside), registry.Text("out/x", "x")),
		"/venv.tar":     registry.Tar(t, registry.Link("bin/python", "/usr/bin/python3"), registry.Link("up", "../../x")),
		"/chain.tar":    registry.Tar(t, registry.Link("up", ".."), registry.Link("up/out", ".."), registry.Text("up/out/x", "x")),
		"/device.tar":   registry.Tar(t, registry.File{Header: tar.Header{Name: "null", Typeflag: tar.TypeChar}}),
	}
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "token:", r.Header.Get("X-Token"))
	}))
	defer elsewhere.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch content, ok := files[r.URL.Path]; {
		case r.URL.Path == "/echo":
			fmt.Fprint(w, r.Header.Get("X-Token"), r.URL.RawQuery)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		case ok:
			_, _ = w.Write(content)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	const unpacked = "local/app-1/bin/run=run local/app-1/latest=run"
	for _, c := range []struct{ source, mode, want string }{
		{"/file", "", "local/file=plain"},
		{"/file", "file", "local=plain"},
		{"/file?filename=other&checksum=sha256:" + sum, "", "local/other=plain"},
		{"/file?checksum=file:" + server.URL + "/SUMS", "", "local/file=plain"},
		{"/echo?b=%2F&archive=false&a=1", "", "local/echo=sesameb=%2F&a=1"},
		{"/moved", "", "local/moved=token:"},
		{"/one.gz", "", "local/one=one"},
		{"/a.tar.gz", "", unpacked}, {"/a.txz", "", unpacked}, {"/a.tar.zst", "dir", unpacked}, {"/download?archive=tgz", "", unpacked},
		{"/a.tar.gz//app-*", "", "local/bin/run=run local/latest=run"},
		{"/venv.tar", "", "local/bin/python->/usr/bin/python3 local/up->../../x"},
		{"/a.zip", "", "local/dir/file=zip"}, {"/a.zip", "file", "local=zip"},
		{"/fake.zip?archive=false", "", "local/fake.zip=text"},
		{"/fake.zip", "", "error: not a valid .zip"},
		{"/file?checksum=sha256:" + strings.Repeat("0", 64), "", "error: checksums did not match"},
		{"/missing?token=sesame", "", "error: /missing: bad response code: 404"},
		{"/a.tar.gz//nowhere", "", "error: has no folder nowhere"},
		{"/huge", "", "error: http_max_size"}, {"/bomb.gz", "", "error: decompression_size_limit"},
		{"/many.tar", "", "error: decompression_file_count_limit"},
		{"/climbing.tar", "", "error: outside its folder"}, {"/link.tar", "", "error: not a folder inside"},
		{"/chain.tar", "", "error: not a folder inside"}, {"/device.tar", "", "error: a device"},
	} {
		source := strings.Replace(server.URL, "://", "://me:sesame@", 1) + c.source
		got := fetch(t, model.TaskArtifact{
			GetterSource: source, GetterMode: c.mode, RelativeDest: "local",
			GetterHeaders: map[string]string{"X-Token": "sesame"},
		}, nil)
		if text, failing := strings.CutPrefix(c.want, "error: "); failing && (!strings.Contains(got, text) || strings.Contains(got, "sesame")) || !failing && got != c.want {
			t.Errorf("%s: got %q, want %q", c.source, got, c.want)
		}
	}
	got := fetch(t, model.TaskArtifact{GetterSource: server.URL + "/file", RelativeDest: "local"}, func(root string) {
		testkit.Must(t, os.Symlink(outside, root+"/local"))
	})
	if written, _ := os.ReadDir(outside); len(written) > 0 || !strings.HasPrefix(got, "error") {
		t.Errorf("outside the task's folder: %v; through a link that the task left: %s", written, got)
	}
}

func TestGitArtifacts(t *testing.T) {
	t.Parallel()
	sealed.Need(t, "git")
	if !sealed.Enter(t) {
		return
	}
	dir := t.TempDir()
	commit, err := exec.Command("sh", "-ec",
		`cd "$0"; git init -q -b main repo; cd repo; save() { git add .; git -c user.name=t -c user.email=t@example.com commit -qm x; }
		mkdir sub; printf 1 >sub/f; save; git tag v1; git rev-parse HEAD; printf 2 >sub/f; save`, dir).Output()
	testkit.Must(t, err)
	program, _ := exec.LookPath("git")
	server := httptest.NewServer(&cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"},
	})
	defer server.Close()
	repo := "git::" + server.URL + "/repo"
	for source, want := range map[string]string{
		repo: "local/sub/f=2", repo + "?ref=v1": "local/sub/f=1", repo + "//sub?depth=1": "local/f=2",
		repo + "?depth=1&ref=" + strings.TrimSpace(string(commit)): "local/sub/f=1",
		repo + "?ref=nope": "nope", repo + "?ref=--help": "cannot name a branch",
		"git::file://" + dir + "/repo": "is not an HTTP",
		"hg::https://example.com/b":    "is not an HTTP",
	} {
		if got := fetch(t, model.TaskArtifact{GetterSource: source, RelativeDest: "local"}, nil); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestGitUsesTheNodesLoginsOnlyIfItMay(t *testing.T) {
	sealed.Need(t, "git")
	if !sealed.Enter(t) {
		return
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	testkit.Must(t, os.WriteFile(home+"/.netrc", []byte("machine 127.0.0.1 login node password sesame\n"), 0o600))
	for _, noLogins := range []bool{true, false} {
		var shown atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				shown.Store(true)
			}
			w.Header().Set("Www-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}))
		err := Fetch(t.Context(), Request{
			Artifact: &model.TaskArtifact{GetterSource: "git::" + server.URL + "/repo"}, Root: t.TempDir(), Dest: ".",
			Scratch: t.TempDir(), Reach: Reach{NoLogins: noLogins},
		})
		server.Close()
		if shown.Load() == noLogins || strings.Contains(fmt.Sprint(err), "host-access") != noLogins {
			t.Errorf("with NoLogins %t, the login was shown: %t (%v)", noLogins, shown.Load(), err)
		}
	}
}

func TestShorthandsNameGitRepositories(t *testing.T) {
	for text, want := range map[string]string{
		"github.com/team/app":           "https://github.com/team/app.git ",
		"github.com/team/app/docs?ref=": "https://github.com/team/app.git docs",
		"git@example.com:team/app.git":  "ssh://git@example.com/team/app.git ",
	} {
		if s, err := parseSource(text, nil); err != nil || !s.git || s.url.String()+" "+s.subdir != want {
			t.Errorf("%s: got %+v, %v; want %s", text, s, err, want)
		}
	}
}
