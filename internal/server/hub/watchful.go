package hub

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"
)

// ErrSilent says that a node has its link, and gives no sign of life on it.
var ErrSilent = errors.New("its agent is frozen or cut off")

// silentSeconds is how long a ping may go unanswered. They are counted, so that a stall of this server is not taken for the node's.
const silentSeconds = 5

// Watchful is Transport for a request that a user waits for. A node may take its time over the answer, as long as it is alive.
func (h *Hub) Watchful() http.RoundTripper { return watchful{h} }

type watchful struct{ hub *Hub }

func (w watchful) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(r.Context()) // it lasts as long as the answer's body
	answered := make(chan struct{})
	defer close(answered)
	go func() {
		if fallsSilent(func() chan struct{} { return w.hub.ping(r.URL.Hostname()) }, answered) {
			cancel(ErrSilent)
		}
	}()
	response, err := w.hub.transport.RoundTrip(r.WithContext(ctx))
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return response, nil
}

// fallsSilent pings a node each second until it has answered a request, and reports whether a ping went unanswered first.
func fallsSilent(ping func() chan struct{}, answered <-chan struct{}) bool {
	var pong chan struct{}
	for waited := 0; waited < silentSeconds; {
		select {
		case <-answered:
			return false
		case <-pong:
			pong, waited = nil, 0
		case <-time.After(time.Second):
			if pong == nil {
				pong = ping()
			} else {
				waited++
			}
		}
	}
	return true
}

// ping returns a channel that is closed if the node answers.
func (h *Hub) ping(nodeID string) chan struct{} {
	h.mu.Lock()
	s := h.sessions[nodeID]
	h.mu.Unlock()
	pong := make(chan struct{})
	if s == nil {
		return pong
	}
	go func() {
		if _, err := s.link.Ping(); err == nil {
			close(pong)
		}
	}()
	return pong
}
