// Package registry builds small images, and serves them as a registry does, for tests.
package registry

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// File is one entry of a layer. Its type defaults to a regular file, and its mode to 0755.
type File struct {
	tar.Header
	Content string
}

// Text is a regular file.
func Text(name, content string) File { return File{tar.Header{Name: name}, content} }

// Link is a symbolic link.
func Link(name, target string) File {
	return File{Header: tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}}
}

// Folder is a folder with an owner and a mode.
func Folder(name string, uid int, mode int64) File {
	return File{Header: tar.Header{Name: name + "/", Typeflag: tar.TypeDir, Uid: uid, Gid: uid, Mode: mode}}
}

// Tar returns the files as an archive.
func Tar(t testing.TB, files ...File) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, file := range files {
		file.Size = int64(len(file.Content))
		if file.Mode == 0 {
			file.Mode = 0o755
		}
		testkit.Must(t, archive.WriteHeader(&file.Header))
		_, err := archive.Write([]byte(file.Content))
		testkit.Must(t, err)
	}
	testkit.Must(t, archive.Close())
	return packed.Bytes()
}

// Image describes an image.
type Image struct {
	Config v1.ImageConfig
	Layers [][]byte // archives, the lowest first
	Arch   string   // default: this machine's
	// ListedArch is what an index says, if that is not Arch.
	ListedArch string
	Zstd       bool
}

// Busybox returns an image with busybox's programs in /bin, the users root and
// app (1000, also in the group extra), and any more files as a second layer.
func Busybox(t testing.TB, more ...File) Image {
	sealed.Need(t, "busybox")
	program, _ := exec.LookPath("busybox")
	binary, err := os.ReadFile(program)
	testkit.Must(t, err)
	list, err := exec.Command(program, "--list").Output()
	testkit.Must(t, err)
	files := []File{
		Folder("bin", 0, 0o755), Text("bin/busybox", string(binary)), Folder("tmp", 0, 0o1777), Folder("etc", 0, 0o755),
		Text("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n"), Text("etc/group", "root:x:0:\napp:x:1000:\nextra:x:2000:app\nspare:x:3000:\n"),
	}
	for name := range strings.FieldsSeq(string(list)) {
		if name != "busybox" {
			files = append(files, Link("bin/"+name, "busybox"))
		}
	}
	img := Image{Config: v1.ImageConfig{Cmd: []string{"sh"}}, Layers: [][]byte{Tar(t, files...)}}
	if len(more) > 0 {
		img.Layers = append(img.Layers, Tar(t, more...))
	}
	return img
}

// Registry serves images on loopback, over plain HTTP.
type Registry struct {
	Host string // with its port
	t    testing.TB

	mu        sync.Mutex
	documents map[string]document // by "NAME:TAG" or by digest
	logins    map[string]string   // "USER:PASSWORD", by repository
	intercept func(http.ResponseWriter, *http.Request) bool
	requests  []string
}

type document struct {
	mediaType string
	data      []byte
	digest    digest.Digest
}

// Start starts a registry that ends with the test.
func Start(t testing.TB) *Registry {
	r := &Registry{t: t, documents: map[string]document{}, logins: map[string]string{}}
	server := httptest.NewServer(r)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.Host = server.Listener.Addr().String()
	return r
}

func (r *Registry) add(mediaType string, data []byte, names ...string) v1.Descriptor {
	r.mu.Lock()
	defer r.mu.Unlock()
	sum := digest.FromBytes(data)
	for _, name := range append(names, sum.String()) {
		r.documents[name] = document{mediaType, data, sum}
	}
	return v1.Descriptor{MediaType: mediaType, Digest: sum, Size: int64(len(data))}
}

func (r *Registry) encode(value any) []byte {
	data, err := json.Marshal(value)
	testkit.Must(r.t, err)
	return data
}

// ConfigFile returns the image's configuration.
func (img Image) ConfigFile() v1.Image {
	config := v1.Image{Platform: v1.Platform{OS: "linux", Architecture: runtime.GOARCH}, Config: img.Config, RootFS: v1.RootFS{Type: "layers"}}
	if img.Arch != "" {
		config.Architecture = img.Arch
	}
	for _, layer := range img.Layers {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, digest.FromBytes(layer))
	}
	return config
}

// Push stores an image as "NAME:TAG", and returns its full name. Several images make an index.
func (r *Registry) Push(name string, images ...Image) string {
	index := v1.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex}
	for _, img := range images {
		config := img.ConfigFile()
		manifest := v1.Manifest{Versioned: index.Versioned, MediaType: v1.MediaTypeImageManifest, Config: r.add(v1.MediaTypeImageConfig, r.encode(config))}
		for _, layer := range img.Layers {
			manifest.Layers = append(manifest.Layers, r.add(compress(layer, img.Zstd)))
		}
		entry := r.add(manifest.MediaType, r.encode(manifest), name)
		entry.Platform = &v1.Platform{OS: config.OS, Architecture: cmp.Or(img.ListedArch, config.Architecture)}
		index.Manifests = append(index.Manifests, entry)
	}
	if len(images) > 1 {
		r.add(index.MediaType, r.encode(index), name)
	}
	return r.Host + "/" + name
}

func compress(layer []byte, withZstd bool) (mediaType string, data []byte) {
	if withZstd {
		encoder, _ := zstd.NewWriter(nil)
		return v1.MediaTypeImageLayerZstd, encoder.EncodeAll(layer, nil)
	}
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly)
	_, _ = writer.Write(layer)
	_ = writer.Close()
	return v1.MediaTypeImageLayerGzip, packed.Bytes()
}

// Digest returns the digest of what "NAME:TAG" stands for.
func (r *Registry) Digest(name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.documents[name].digest.String()
}

// Protect makes a repository ask for a password.
func (r *Registry) Protect(repository, user, password string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logins[repository] = user + ":" + password
}

// Intercept lets a function see each request first. It returns true if it has answered.
func (r *Registry) Intercept(f func(http.ResponseWriter, *http.Request) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = f
}

// Requests counts the requests so far whose path holds a text.
func (r *Registry) Requests(text string) (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range r.requests {
		if strings.Contains(path, text) {
			count++
		}
	}
	return count
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	r.requests = append(r.requests, request.URL.Path)
	intercept := r.intercept
	r.mu.Unlock()
	if intercept == nil || !intercept(w, request) {
		r.Serve(w, request)
	}
}

// Serve answers a request as if nothing intercepted it.
func (r *Registry) Serve(w http.ResponseWriter, request *http.Request) {
	repository, key := strings.TrimPrefix(path.Dir(path.Dir(request.URL.Path)), "/v2/"), path.Base(request.URL.Path)
	if !strings.Contains(key, ":") {
		key = repository + ":" + key
	}
	r.mu.Lock()
	found, exists := r.documents[key]
	login, protecting := r.logins[repository], len(r.logins) > 0
	r.mu.Unlock()
	user, password, _ := request.BasicAuth()
	shown := user + ":" + password
	if token, ok := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer "); ok {
		shown = token
	}
	switch ping := request.URL.Path == "/v2/"; {
	case ping && protecting: // a Docker engine learns here how to log in, and only with tokens can it do without
		w.Header().Set("Www-Authenticate", `Bearer realm="http://`+request.Host+`/token"`)
		w.WriteHeader(http.StatusUnauthorized)
	case request.URL.Path == "/token":
		_ = json.NewEncoder(w).Encode(map[string]string{"token": shown})
	case login != "" && login != shown:
		w.Header().Set("Www-Authenticate", `Basic realm="test"`)
		http.Error(w, `{"errors":[{"code":"UNAUTHORIZED","message":"authentication required"}]}`, http.StatusUnauthorized)
	case ping:
	case !exists:
		http.Error(w, `{"errors":[{"code":"MANIFEST_UNKNOWN","message":"manifest unknown"}]}`, http.StatusNotFound)
	default:
		w.Header().Set("Content-Type", found.mediaType)
		w.Header().Set("Docker-Content-Digest", found.digest.String())
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(found.data))
	}
}
