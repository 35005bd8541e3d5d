//go:build linux

package tasklogs

import (
	"context"
	"encoding/json"
	"net/http"

	"caravan/internal/base/jsonlines"
	"caravan/internal/model/history"
)

// ServeHTTP answers a history.LogQuery of the servers, who have judged its caller.
func (s *Store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var q history.LogQuery
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&q); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	out := jsonlines.Begin(w, func() any { return history.LogFrame{} }, cancel)
	err := s.Search(ctx, q, func(f *history.LogFrame) error { return out.Send(f) })
	out.End()
	if err != nil {
		panic(http.ErrAbortHandler) // a part must not pass for the whole
	}
}
