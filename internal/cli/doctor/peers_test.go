package doctor

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestCaravanIsNotTakenForAConsul(t *testing.T) {
	for answer, want := range map[string]bool{`{"Config": {"Product": "Caravan"}}`: false, `{"Config": {"Version": "1.22.0"}}`: true, "Permission denied": true} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) }))
		if got := isForeign(server.Listener.Addr().String()); got != want {
			t.Errorf("%s is foreign: %v, want %v", answer, got, want)
		}
		server.Close()
	}
}
