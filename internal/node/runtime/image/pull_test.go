//go:build linux

package image

import (
	"archive/tar"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

type rig struct {
	*registry.Registry
	t     *testing.T
	store *Store
}

// newRig returns nil outside the sealed host.
func newRig(t *testing.T) *rig {
	t.Parallel()
	if !sealed.Enter(t) {
		return nil
	}
	r := &rig{Registry: registry.Start(t), t: t}
	r.open(Options{Dir: t.TempDir()})
	return r
}

func (r *rig) open(o Options) {
	var err error
	r.store, err = Open(o)
	testkit.Must(r.t, err)
}

// of returns an image with one layer for each text, which is in a file of that name.
func (r *rig) of(texts ...string) (img registry.Image) {
	for _, text := range texts {
		img.Layers = append(img.Layers, registry.Tar(r.t, registry.Text(text, text)))
	}
	return img
}

func (r *rig) get(name string, change ...func(*Request)) (*Image, error) {
	ref, err := ParseReference(name)
	if err != nil {
		return nil, err
	}
	request := Request{Holder: name, Ref: ref, Namespace: "default", Tell: func(string) {}}
	for _, f := range change {
		f(&request)
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), testkit.Patience)
	defer cancel()
	return r.store.Get(ctx, request)
}

// files returns the names in the root of an image.
func (r *rig) files(name string, change ...func(*Request)) (names string) {
	r.t.Helper()
	img, err := r.get(name, change...)
	testkit.Must(r.t, err)
	testkit.Must(r.t, r.store.View(img, func(root string) error {
		entries, err := os.ReadDir(root)
		for _, entry := range entries {
			names = strings.TrimSpace(names + " " + entry.Name())
		}
		return err
	}))
	return names
}

func (r *rig) refuses(name string, change func(*Request), wants ...string) error {
	r.t.Helper()
	_, err := r.get(name, change)
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			r.t.Errorf("%s: got %v, want an error with %q", name, err, want)
		}
	}
	return err
}

func (r *rig) layers() int {
	entries, _ := os.ReadDir(r.store.layerDir(""))
	return len(entries)
}

func asIs(*Request) {}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestNamesAreReadAsDockerDoes(t *testing.T) {
	sum := "sha256:" + strings.Repeat("a", 64)
	for name, want := range map[string]string{
		"redis": "docker.io/library/redis:latest", "index.docker.io/redis:7": "docker.io/library/redis:7",
		"registry-1.docker.io/team/app": "docker.io/team/app:latest", "https://ghcr.io/a/b:1": "ghcr.io/a/b:1",
		"localhost:5000/app": "localhost:5000/app:latest", "redis:7@" + sum: "docker.io/library/redis@" + sum,
	} {
		ref, err := ParseReference(name)
		testkit.Must(t, err)
		equal(t, name, ref.String(), want)
	}
}

func TestLayersKeepWhiteoutsLinksOwnersAndCapabilities(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	netRaw := "\x01\x00\x00\x02\x00\x20\x00\x00" + strings.Repeat("\x00", 12)
	lower := registry.Tar(t, registry.Text("gone", ""), registry.Text("dir/old", ""),
		registry.File{Header: tar.Header{
			Name: "ping", Uid: 7, Gid: 8, Mode: 0o4750, PAXRecords: map[string]string{"SCHILY.xattr.security.capability": netRaw},
		}},
		registry.File{Header: tar.Header{
			Name: "twin", Typeflag: tar.TypeLink, Linkname: "ping", Uid: 7, Gid: 8, Mode: 0o4750,
			PAXRecords: map[string]string{"SCHILY.xattr.security.capability": netRaw},
		}})
	upper := registry.Tar(t, registry.Text(".wh.gone", ""), registry.Text("dir/.wh..wh..opq", ""), registry.Text("dir/new", ""))
	empty := registry.Tar(t)
	other := r.of("wrong")
	other.Arch = "s390x"
	name := r.Push("app:1", other, registry.Image{Layers: [][]byte{lower, empty, upper, empty}, Zstd: true})
	equal(t, "files", r.files(name), "dir ping twin")
	img, _ := r.get(name)
	testkit.Must(t, r.store.View(img, func(root string) error {
		var stat unix.Stat_t
		err := unix.Stat(root+"/ping", &stat)
		equal(t, "owner, mode and links", fmt.Sprintf("%d:%d %o %d", stat.Uid, stat.Gid, stat.Mode&0o7777, stat.Nlink), "7:8 4750 2")
		value := make([]byte, 64)
		n, _ := unix.Getxattr(root+"/ping", "security.capability", value)
		equal(t, "capability", string(value[:max(n, 0)]), netRaw)
		inDir, _ := filepath.Glob(root + "/dir/*")
		equal(t, "opaque folder", strings.Join(inDir, " "), root+"/dir/new")
		return err
	}))
	_ = r.refuses(r.Push("foreign:1", other, other), asIs, "built for linux/s390x", "linux/"+runtime.GOARCH, "constraint")
	_ = r.refuses(r.Host+"/app:2", asIs, "404", "check the image's name")
}

func TestLayerWritesNothingOutside(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	outside := t.TempDir()
	testkit.Must(t, os.WriteFile(outside+"/secret", []byte("kept"), 0o600))
	climb := strings.Repeat("../", 20) + outside
	for i, files := range [][]registry.File{
		{registry.Text(climb+"/new", "x")},
		{registry.Link("out", outside), registry.Text("out/new", "x")},
		{registry.Link("out", climb), registry.Text("out/secret", "x"), registry.Text("out/.wh.other", "")},
		{{Header: tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: climb + "/secret", Mode: 0o777}}},
	} {
		_, _ = r.get(r.Push(fmt.Sprintf("app:%d", i),
			registry.Image{Layers: [][]byte{registry.Tar(t, files...)}})) // refused, or kept inside
		entries, _ := os.ReadDir(outside)
		content, _ := os.ReadFile(outside + "/secret")
		var stat unix.Stat_t
		testkit.Must(t, unix.Stat(outside+"/secret", &stat))
		equal(t, fmt.Sprint("outside, after layer ", i), fmt.Sprintf("%d %s %o %d", len(entries), content, stat.Mode&0o777, stat.Nlink),
			"1 kept 600 1")
	}
}

func TestEachLayerIsFetchedOnceAndOnlyLatestMoves(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	names := []string{r.Push("a:1", r.of("base", "a")), r.Push("b:latest", r.of("base", "b"))}
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			if _, err := r.get(names[i%2]); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	equal(t, "layers and configurations fetched", r.Requests("/blobs/"), 3+2)
	r.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
		equal(t, "the question for an unchanged latest", request.Method, http.MethodHead)
		return false
	})
	equal(t, "an unchanged latest", r.files(names[1]), "b base")
	r.Intercept(nil)
	pinned := r.Host + "/a@" + r.Digest("a:1")
	r.Push("a:1", r.of("moved"))
	r.Push("b:latest", r.of("moved"))
	equal(t, "a tag", r.files(names[0]), "a base")
	equal(t, "latest", r.files(names[1]), "moved")
	equal(t, "a forced pull", r.files(names[0], func(q *Request) { q.Force = true }), "moved")
	equal(t, "a digest", r.files(pinned), "a base")

	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "", http.StatusBadRequest)
		return true
	})
	equal(t, "latest, with a broken registry", r.files(names[1]), "moved")
	_ = r.refuses(names[1], func(q *Request) { q.Force = true }, "400")
}

func TestCutAndDamagedPullsLeaveNothingTrusted(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	name := r.Push("app:1", r.of("only"))
	var tries atomic.Int32
	var throttledAt time.Time
	r.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		recorded := httptest.NewRecorder()
		r.Serve(recorded, request)
		if !strings.Contains(recorded.Header().Get("Content-Type"), "layer") {
			return false
		}
		equal(t, "layers before the pull is whole", r.layers(), 0)
		switch body := recorded.Body.Bytes(); tries.Add(1) {
		case 1:
			throttledAt = time.Now()
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			equal(t, "Retry-After is honoured", time.Since(throttledAt) >= time.Second, true)
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			_, _ = w.Write(body[:len(body)/2])
		case 3:
			body[4] ^= 1 // the time in gzip's header, which only the digest covers
			_, _ = w.Write(body)
		default:
			return false
		}
		return true
	})
	equal(t, "files", r.files(name), "only")
	equal(t, "tries", tries.Load(), 4)

	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool { _, _ = w.Write([]byte("{}")); return true })
	_ = r.refuses(r.Host+"/app@"+r.Digest("app:1"), asIs, "does not match the digest")

	// After a power cut, only a layer that had reached the disk counts.
	img, _ := r.get(name)
	boot := r.store.boot
	r.store.boot = "next"
	equal(t, "an unsynced layer is trusted", r.store.hasLayer(img.Layers[0]), false)
	r.store.boot = boot
	testkit.Must(t, r.store.Sync())
	r.store.boot = "next"
	equal(t, "a synced layer is trusted", r.store.hasLayer(img.Layers[0]), true)
}

func TestSlowPullTellsOfItsProgress(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	r.store.progressEvery = time.Millisecond
	told := make(chan struct{})
	release := sync.OnceFunc(func() { close(told) })
	r.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
		if r.Requests("/blobs/") > 1 { // the first is the configuration
			select {
			case <-told:
			case <-request.Context().Done():
			}
		}
		return false
	})
	equal(t, "files", r.files(r.Push("app:1", r.of("slow")), func(q *Request) {
		q.Tell = func(message string) {
			if strings.HasPrefix(message, "Image pull progress: 0.0 of") {
				release()
			}
		}
	}), "slow")
}

func TestFullDiskIsNamed(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	testkit.Must(t, unix.Mount("tmpfs", "/mnt", "tmpfs", 0, "size=64k"))
	r.open(Options{Dir: "/mnt"})
	_ = r.refuses(r.Push("big:1", registry.Image{Layers: [][]byte{registry.Tar(t, registry.Text("big", strings.Repeat("x", 1<<20)))}}),
		asIs, "is full", "data_dir")
	equal(t, "a small image afterwards", r.files(r.Push("small:1", r.of("small"))), "small")
}

func TestLoginsAreChosenForEachHost(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	bin := t.TempDir()
	for name, script := range map[string]string{
		"good":    fmt.Sprintf(`[ "$1 $(cat)" = "get %s" ] && echo '{"Username":"me","Secret":"sesame"}'`, r.Host),
		"slow":    `sleep 2.5; echo '{"Username":"me","Secret":"sesame"}'`,
		"failing": `echo "credentials not found in native keychain"; exit 1`,
		"hanging": `exec sleep 600`,
	} {
		testkit.Must(t, os.WriteFile(filepath.Join(bin, "docker-credential-"+name), []byte("#!/bin/sh\n"+script), 0o755))
	}
	testkit.Must(t, os.Setenv("PATH", bin+":"+os.Getenv("PATH")))
	private, public := r.Push("private:1", r.of("private")), r.Push("public:1", r.of("public"))
	r.Protect("private", "me", "sesame")
	config := func(text string) string {
		path := filepath.Join(t.TempDir(), "config.json")
		text = strings.NewReplacer("HOST", r.Host, "GOOD", base64.StdEncoding.EncodeToString([]byte("me:sesame")), "BAD",
			base64.StdEncoding.EncodeToString([]byte("me:hunter2"))).Replace(text)
		testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	with := func(l Logins) func(*Request) { return func(q *Request) { q.Force, q.Logins = true, l } }
	good := Login{Username: "me", Password: "sesame"}
	for rule, logins := range map[string]Logins{
		"the task's comes first":     {Task: good, TaskHost: r.Host, ConfigFile: config(`{"auths":{"HOST":{"auth":"BAD"}}}`)},
		"then the host's helper":     {ConfigFile: config(`{"credHelpers":{"HOST":"good"},"auths":{"HOST":{"auth":"BAD"}}}`)},
		"then auths, keyed by a URL": {ConfigFile: config(`{"auths":{"http://HOST/v2/":{"auth":"GOOD"}},"credsStore":"hanging"}`)},
		"then the store":             {ConfigFile: config(`{"auths":{"HOST":{}},"credsStore":"good"}`), Helper: "hanging"},
		"then the plugin's helper":   {ConfigFile: config(`{"credsStore":"failing"}`), Helper: "good"},
		"which may be slow":          {Helper: "slow"},
	} {
		equal(t, rule, r.files(private, with(logins)), "private")
	}
	_ = r.refuses(private, with(Logins{Helper: "failing"}), "401 Unauthorized (authentication required)",
		"docker-credential-failing failed: credentials not found")
	_ = r.refuses(private, with(Logins{
		Task: good, TaskHost: "other.example", ConfigFile: config(`{"auths":{"other.example":{"auth":"GOOD"}}}`),
	}), "auth block is for other.example")
	if err := r.refuses(private, with(Logins{ConfigFile: config(`{"auths":{"HOST":{"auth":"BAD"}}}`)}), "401", "config.json"); strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Errorf("the error shows the password: %v", err)
	}

	// As Docker Hub does, the registry now wants a token even for a public image, and keeps its blobs elsewhere.
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		equal(t, "the login at another host", request.Header.Get("Authorization"), "")
		r.Serve(w, request)
	}))
	defer storage.Close()
	r.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		switch _, password, given := request.BasicAuth(); {
		case request.URL.Path == "/token" && given && password != "sesame":
			w.WriteHeader(http.StatusUnauthorized)
		case request.URL.Path == "/token":
			fmt.Fprintf(w, `{"token":%q}`, request.FormValue("scope"))
		case request.Header.Get("Authorization") != "Bearer repository:public:pull":
			w.Header().Set("Www-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="test",scope="a,b"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(request.URL.Path, "/blobs/"):
			http.Redirect(w, request, storage.URL+request.URL.Path, http.StatusTemporaryRedirect)
		default:
			return false
		}
		return true
	})
	for _, logins := range []Logins{
		{Helper: "good"}, {Helper: "failing"}, {Helper: "hanging"}, {Helper: "absent"},
		{ConfigFile: config(`{"auths":{"HOST":{"auth":"BAD"}}}`)},
	} {
		equal(t, fmt.Sprintf("a public image with %+v", logins), r.files(public, with(logins)), "public")
	}
}

func TestDockerHubLoginHasSeveralNames(t *testing.T) {
	for _, key := range []string{"https://index.docker.io/v1/", "docker.io", "registry-1.docker.io", "registry.hub.docker.com"} {
		equal(t, key, forHost(map[string]string{key: "found", "ghcr.io": "other"}, dockerHub), "found")
	}
}

func TestPlainHTTPPrivateCAsAndMirrors(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	r.Push("library/app:1", r.of("app"))
	serve := func(start func(*httptest.Server)) *httptest.Server {
		server := httptest.NewUnstartedServer(r.Registry)
		server.Listener.Close()
		var err error
		server.Listener, err = net.Listen("tcp", sealed.HostIP+":0")
		testkit.Must(t, err)
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		start(server)
		t.Cleanup(server.Close)
		return server
	}
	plain := serve((*httptest.Server).Start).Listener.Addr().String()
	_ = r.refuses(plain+"/library/app:1", asIs, "plain HTTP", "insecure_registries")
	r.open(Options{
		Dir: t.TempDir(), Insecure: []string{plain},
		Mirrors: map[string][]string{"docker.io": {"http://127.0.0.1:1", "http://" + plain}},
	})
	equal(t, "from a listed host", r.files(plain+"/library/app:1"), "app")
	equal(t, "from the second mirror", r.files("app:1"), "app")

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Must(t, err)
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.ParseIP(sealed.HostIP)}, NotAfter: time.Now().Add(time.Hour), IsCA: true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testkit.Must(t, err)
	secure := serve(func(s *httptest.Server) {
		s.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
		s.StartTLS()
	}).Listener.Addr().String()
	r.open(Options{Dir: t.TempDir()})
	_ = r.refuses(secure+"/library/app:1", asIs, "ca_file")
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	testkit.Must(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	r.open(Options{Dir: t.TempDir(), CAFile: caFile})
	equal(t, "with its CA", r.files(secure+"/library/app:1"), "app")
}

func TestCollectionFollowsUseAgeAndPressure(t *testing.T) {
	r := newRig(t)
	if r == nil {
		return
	}
	held, older, newer := r.Push("held:1", r.of("base", "held")), r.Push("older:1", r.of("base", "older")), r.Push("newer:1", r.of("newer"))
	for _, name := range []string{held, older, newer} {
		r.files(name)
	}
	r.store.Release(older)
	r.store.Release(newer)
	collect := func(since time.Time, pressed func() bool) string {
		removed, err := r.store.Collect(since, pressed)
		testkit.Must(t, err)
		return strings.Join(removed, " ")
	}
	hourAgo, never := time.Now().Add(-time.Hour), func() bool { return false }
	equal(t, "with room and no age", collect(hourAgo, never), "")
	equal(t, "under pressure", collect(hourAgo, func() bool { return r.layers() > 3 }), older)
	equal(t, "by age", collect(time.Now(), never), newer)
	equal(t, "layers left", r.layers(), 2)
	equal(t, "the held image", r.files(held), "base held")
}
