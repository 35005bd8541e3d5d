//go:build linux

package ingress

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/model/route"
)

// handle adds a path that takes and gives JSON.
func handle[In, Out any](mux *http.ServeMux, path string, do func(context.Context, In) (Out, error)) {
	mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		err := json.NewDecoder(r.Body).Decode(&in)
		if err == nil {
			out, err = do(r.Context(), in)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		_ = json.NewEncoder(w).Encode(out) // the caller asks again
	})
}

// controls answers the agent.
func (p *process) controls() http.Handler {
	mux := http.NewServeMux()
	handle(mux, statusPath, func(context.Context, any) (now status, _ error) {
		p.note(func(s *status) { now = *s })
		now.Open = p.server.Open()
		return now, nil
	})
	handle(mux, updatePath, func(_ context.Context, u link.Update) (_ any, err error) {
		p.note(func(s *status) {
			s.Synced = s.Synced || u.Full
			if !s.Synced {
				err = errors.New("the ingress has started anew, and needs every entry")
			}
		})
		if err == nil {
			p.router.apply(u)
		}
		return nil, err
	})
	handle(mux, loadPath, func(context.Context, any) ([]model.ServiceLoad, error) { return p.router.loads(), nil })
	handle(mux, trafficPath, func(context.Context, any) ([]traffic, error) { return p.router.traffic(), nil })
	handle(mux, wakesPath, func(ctx context.Context, _ any) ([]model.MeshName, error) { return p.router.calls.Await(ctx), nil })
	handle(mux, route.ChallengePath, func(_ context.Context, c route.Challenge) (any, error) {
		p.router.setChallenge(c)
		return nil, nil
	})
	handle(mux, route.FinishPath, func(ctx context.Context, ids []string) (any, error) {
		for wait := time.Millisecond; p.router.uses(ids) && ctx.Err() == nil; wait = min(2*wait, 50*time.Millisecond) {
			time.Sleep(wait)
		}
		return nil, ctx.Err()
	})
	return mux
}
