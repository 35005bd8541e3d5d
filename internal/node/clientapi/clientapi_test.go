//go:build linux

package clientapi

import (
	"context"
	"maps"
	"net/http/httptest"
	"strings"
	"testing"

	"caravan/internal/node/alloc"
	"caravan/internal/spec/config"
)

// emptyNode has meta, and no allocation.
type emptyNode struct {
	Node
	meta map[string]*string
}

func (n emptyNode) Runner(string) *alloc.Runner { return nil }
func (n emptyNode) Meta() Meta                  { return Meta{Dynamic: n.meta} }

func (n emptyNode) SetMeta(_ context.Context, changes map[string]*string) error {
	maps.Copy(n.meta, changes)
	return nil
}

func TestAnswers(t *testing.T) {
	handler := New(emptyNode{meta: map[string]*string{}}, config.Default())
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"POST", "metadata", `{"Meta": {"a b": "1"}}`, 400, "valid dotted hcl identifiers"},
		{"POST", "metadata", ``, 400, "missing required Meta"},
		{"POST", "metadata", `{"Meta": {"a": "` + strings.Repeat("x", 2<<20) + `"}}`, 400, "too large"},
		{"POST", "metadata", `{"Meta": {"rack.row": "1"}}`, 200, `"Dynamic":{"rack.row":"1"}`},
		{"GET", "fs/cat/gone", ``, 404, "its node has collected it"},
	} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(c.method, "/v1/client/"+c.path, strings.NewReader(c.body)))
		if w.Code != c.status || !strings.Contains(w.Body.String(), c.want) || w.Header().Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s %.40s: got %d %s", c.path, c.body, w.Code, w.Body)
		}
	}
}
