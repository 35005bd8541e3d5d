// Package web serves the console: the bundle in dist/, which "npm run build" makes from src/.
package web

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"embed"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
)

//go:embed dist
var bundle embed.FS

const (
	assetsPath = "/ui/assets/"
	// nonceMark stands in the page, and in the policy, for each answer's own nonce.
	// The editor and the terminal need it for the style sheets that they make.
	nonceMark = "{{nonce}}"
	policy    = "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-" + nonceMark + "'; img-src 'self'; font-src 'self'; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

// console holds the assets that have been asked for compressed, by name.
type console struct{ zipped sync.Map }

// Handler serves the paths under /ui/. Any that is not an asset gets the page, which routes itself.
func Handler() http.Handler { return &console{} }

func (c *console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer") // an address may hold a one-time token
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "Invalid method", http.StatusMethodNotAllowed)
	} else if name, isAsset := strings.CutPrefix(r.URL.Path, assetsPath); isAsset {
		c.serveAsset(w, r, name)
	} else {
		servePage(w)
	}
}

func servePage(w http.ResponseWriter) {
	page, _ := bundle.ReadFile("dist/index.html") // a test sees that it is there
	nonce := rand.Text()
	w.Header().Set("Content-Security-Policy", strings.Replace(policy, nonceMark, nonce, 1))
	w.Header().Set("Cache-Control", "no-store")
	send(w, ".html", bytes.Replace(page, []byte(nonceMark), []byte(nonce), 1))
}

func (c *console) serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	data, err := bundle.ReadFile("dist/assets/" + name)
	if err != nil {
		http.Error(w, "This version of the console has no such file: reload the page", http.StatusNotFound)
		return
	}
	if name != "licenses.txt" { // every other name holds its file's hash
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	w.Header().Set("Vary", "Accept-Encoding")
	kind := path.Ext(name)
	if kind != ".woff2" && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		data = c.compress(name, data)
	}
	send(w, kind, data)
}

func (c *console) compress(name string, data []byte) []byte {
	if zipped, ok := c.zipped.Load(name); ok {
		return zipped.([]byte)
	}
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	_, _ = zipper.Write(data) // a buffer does not fail
	_ = zipper.Close()
	c.zipped.Store(name, out.Bytes())
	return out.Bytes()
}

// send names the type itself, since package mime would take the host's word for it.
func send(w http.ResponseWriter, extension string, data []byte) {
	w.Header().Set("Content-Type", map[string]string{
		".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
		".svg": "image/svg+xml", ".woff2": "font/woff2", ".txt": "text/plain; charset=utf-8",
	}[extension])
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = w.Write(data)
}
