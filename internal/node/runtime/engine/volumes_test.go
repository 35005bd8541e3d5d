//go:build linux

package engine

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"

	"github.com/moby/moby/api/types/mount"

	"caravan/internal/testkit"
)

func TestEachNamespaceHasItsOwnVolumeOfAName(t *testing.T) {
	type volume struct {
		Name   string
		Labels map[string]string
	}
	var volumes sync.Map
	volumes.Store("operators", volume{Name: "operators"})
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		name := path.Base(r.URL.Path)
		found, exists := volumes.Load(name)
		var made volume
		if name == "create" && json.NewDecoder(r.Body).Decode(&made) == nil {
			volumes.Store(made.Name, made)
			found = made
		} else if !exists && name != "_ping" {
			w.WriteHeader(http.StatusNotFound)
			found = map[string]string{"message": "no such volume"}
		}
		_ = json.NewEncoder(w).Encode(found)
	}))
	defer mock.Close()
	e, err := Open(Endpoint{Host: "tcp://" + mock.Listener.Addr().String()}, t.TempDir())
	testkit.Must(t, err)
	for _, c := range [][3]string{{"red", "db", "db"}, {"blue", "db", "db.blue"}, {"red", "db", "db"}, {"blue", "operators", "operators"}} {
		m := &mount.Mount{Source: c[1], VolumeOptions: &mount.VolumeOptions{DriverConfig: &mount.Driver{}}}
		if err := e.OwnVolume(t.Context(), m, c[0]); err != nil || m.Source != c[2] {
			t.Errorf("%v: got %s, %v", c, m.Source, err)
		}
	}
}
