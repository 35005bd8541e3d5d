package server_test

import (
	"context"
	"fmt"
	"testing"

	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/testkit"
	"caravan/internal/testkit/apitest"
)

func TestAWriteThatIsSentAgainIsAppliedOnce(t *testing.T) {
	s, runs := apitest.Start(t).Server, 0
	change := func(tx *store.Txn) (any, error) {
		runs++
		store.Namespaces.Put(tx, &model.Namespace{Name: "once"})
		return runs, nil
	}
	_, first, err := s.WriteOnce(t.Context(), "request", change)
	testkit.Must(t, err)
	answer, second, err := s.WriteOnce(t.Context(), "request", change)
	testkit.Must(t, err)
	if runs != 1 || first != second || fmt.Sprintf("%s", answer) != "1" {
		t.Errorf("it ran %d times, at the indexes %d and %d, and the second answer is %s", runs, first, second, answer)
	}
}

func TestALeadersLoopMayWrite(t *testing.T) {
	written := make(chan error, 1)
	lead := func(ctx context.Context, s *server.Server) {
		_, err := s.Write(ctx, func(*store.Txn) error { return nil })
		written <- err
	}
	apitest.Start(t, feature.Feature{Server: server.Extension{Lead: lead}})
	testkit.Must(t, <-written)
}
