//go:build linux

package image

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"caravan/internal/model/pushed"
)

const (
	// sharedFor is how long a node keeps a registry's blob, as it came, for other nodes. Each that takes it keeps it as long again.
	sharedFor = time.Hour
	// peersTried is how many other nodes may fail before the registry is asked.
	peersTried = 3
	// peerSilence is how long a node waits for another's next byte.
	peerSilence = 20 * time.Second
)

// sharedPath is where a blob is kept for a namespace, or for everyone.
func (s *Store) sharedPath(audience, digest string) string {
	return filepath.Join(s.options.Dir, "shared", strings.TrimPrefix(digest, "sha256:")+"."+url.PathEscape(audience))
}

// ServeShared gives a server a blob for the namespace that it names.
func (s *Store) ServeShared(w http.ResponseWriter, r *http.Request) {
	digest := strings.TrimPrefix(r.URL.Path, pushed.NodePath)
	for _, audience := range []string{everyone, r.URL.Query().Get("owner")} {
		if _, err := os.Stat(s.sharedPath(audience, digest)); err == nil && pushed.IsDigest(digest) {
			http.ServeFile(w, r, s.sharedPath(audience, digest))
			return
		}
	}
	http.NotFound(w, r)
}

// DropShared removes the blobs that were kept for other nodes long enough, or with pressed, all.
func (s *Store) DropShared(pressed bool) {
	dir := filepath.Join(s.options.Dir, "shared")
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil && (pressed || time.Since(info.ModTime()) > sharedFor) {
			_ = os.Remove(filepath.Join(dir, file.Name())) // else the next time
		}
	}
}

// sharing is one node's getting of one blob.
type sharing struct {
	*Store
	request Request
	from    *session
	digest  string
	// take reads a blob to its end, and fails unless it has its digest.
	take func(body io.Reader) error
	keep bool
}

// fetchShared has take read a registry's blob: from a node that has it, or else from the registry, and then one node at a time.
// Whatever goes wrong with the servers or the other nodes, the registry is asked as if there were none.
func (s *Store) fetchShared(ctx context.Context, r Request, from *session, digest string, take func(io.Reader) error) error {
	h := &sharing{Store: s, request: r, from: from, digest: digest, take: take}
	for failures := 0; failures < peersTried && ctx.Err() == nil; {
		source := h.tell(ctx, pushed.Wanted, "")
		h.keep = source.Keep
		if source.Wait {
			continue
		}
		if source.NodeID == "" {
			break
		}
		if h.fromPeer(ctx, source.NodeID) == nil {
			return nil
		}
		failures++
		h.tell(ctx, pushed.Missed, source.NodeID)
	}
	err := h.fromRegistry(ctx)
	if err != nil && h.keep {
		h.tell(context.WithoutCancel(ctx), pushed.Missed, "")
	}
	return err
}

func (h *sharing) tell(ctx context.Context, state, peer string) (source pushed.Source) {
	servers := h.options.Servers
	if servers == nil || h.request.AllocID == "" || !pushed.IsDigest(h.digest) || !servers.Connected() {
		return source
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	word := pushed.Share{
		State: state, Digest: h.digest, Repository: h.from.host + "/" + h.from.repository, Private: h.from.isLoggedIn(), From: peer,
	}
	_, _ = servers.Do(ctx, http.MethodPut, pushed.SharePath+"?alloc="+h.request.AllocID, word, &source)
	return source
}

func (h *sharing) fromPeer(ctx context.Context, nodeID string) error {
	query := url.Values{"alloc": {h.request.AllocID}, "from": {nodeID}}
	return h.receive(ctx, "another node", peerSilence, func(ctx context.Context) (io.ReadCloser, error) {
		return h.fromServers(ctx, pushed.PeerPath+h.digest+"?"+query.Encode())
	})
}

func (h *sharing) fromRegistry(ctx context.Context) error {
	return h.receive(ctx, h.from.host, cmp.Or(h.options.ActivityTimeout, 2*time.Minute), func(ctx context.Context) (io.ReadCloser, error) {
		response, err := h.from.request(ctx, http.MethodGet, "/blobs/"+h.digest, "*/*")
		if err != nil {
			return nil, err
		}
		return response.Body, nil
	})
}

func (h *sharing) receive(ctx context.Context, sender string, silence time.Duration, open func(context.Context) (io.ReadCloser, error)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(silence, func() { cancel(errors.New(sender + " sent nothing for " + silence.String())) })
	defer stalled.Stop()
	body, err := open(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	var draft *os.File
	if h.keep {
		draft, _ = os.CreateTemp(h.scratch(), "")
	}
	whole := draft != nil
	if whole {
		defer os.Remove(draft.Name())
		defer draft.Close()
	}
	toldAt := time.Now()
	err = h.take(io.TeeReader(body, writerFunc(func(data []byte) {
		stalled.Reset(silence)
		if whole {
			_, err := draft.Write(data)
			whole = err == nil
		}
		if h.keep && time.Since(toldAt) > 4*time.Second {
			toldAt = time.Now()
			go h.tell(ctx, pushed.Fetching, "")
		}
	})))
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	stalled.Stop()
	audience := everyone
	if h.from.isLoggedIn() {
		audience = h.request.Namespace
	}
	if whole && os.Rename(draft.Name(), h.sharedPath(audience, h.digest)) == nil {
		h.tell(ctx, pushed.Held, "")
	} else if h.keep {
		h.tell(ctx, pushed.Missed, "")
	}
	return nil
}

func (s *session) isLoggedIn() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loggedIn
}
