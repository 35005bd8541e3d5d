package images

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model/pushed"
	"caravan/internal/server/store"
)

// tracker knows which nodes have a registry's blob. It is in the leader's memory: to lose it costs one more pull.
type tracker struct {
	mu      sync.Mutex
	holders map[shared][]string
	claims  map[claimKey]*claim
}

// shared is a blob, and the namespace that it is for. That is empty for one that needed no login.
type shared struct{ owner, digest string }

// claimKey has the repository, so that a registry that stalls holds up nobody who uses another.
type claimKey struct {
	shared
	repository string
}

// claim is a node's turn to fetch a blob from its registry.
type claim struct {
	nodeID string
	until  time.Time
	ended  chan struct{}
}

const (
	// claimLasts is how long others wait for a node that reports no progress.
	claimLasts  = 15 * time.Second
	mostBlobs   = 50_000
	mostHolders = 16
)

func (t *tracker) routes() []httpapi.Route {
	return []httpapi.Route{{
		Method: httpapi.Put, Path: pushed.SharePath, Permission: httpapi.FromNode(), Handle: t.share,
		Summary: "Tells a node where to get a registry's blob, or takes note that it has one.",
		Request: pushed.Share{}, Answer: pushed.Source{},
	}, {
		Method: httpapi.Get, Path: pushed.PeerPath + "{digest}", Permission: httpapi.FromNode(), Handle: fromPeer, Traits: httpapi.Stream,
		Summary: "Gives a node a registry's blob from another node.",
	}}
}

func (t *tracker) share(c *httpapi.Call) (any, error) {
	namespace, err := namespaceAsked(c)
	if err != nil {
		return nil, err
	}
	var word pushed.Share
	if err := c.Decode(&word); err != nil {
		return nil, err
	}
	if !pushed.IsDigest(word.Digest) || len(word.Repository) > 512 {
		return nil, fault.Invalid("a blob needs a SHA-256 digest, and a repository of up to 512 bytes")
	}
	key := claimKey{shared{digest: word.Digest}, word.Repository}
	if word.Private {
		key.owner = ownerOf(c.State, namespace)
	}
	if word.State != pushed.Wanted {
		t.note(c.Who.NodeID, key, word, time.Now())
		return pushed.Source{}, nil
	}
	if store.Nodes.Len(c.State) == 1 {
		return pushed.Source{}, nil
	}
	return t.await(c.Context(), c.Who.NodeID, key), nil
}

// await waits a while for a node that is fetching the blob.
func (t *tracker) await(ctx context.Context, nodeID string, key claimKey) pushed.Source {
	source, ended := t.choose(nodeID, key, time.Now())
	if !source.Wait {
		return source
	}
	select {
	case <-ended:
	case <-time.After(claimLasts / 3):
	case <-ctx.Done():
	}
	return source
}

func (t *tracker) choose(nodeID string, key claimKey, now time.Time) (_ pushed.Source, ended <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	holders := slices.Concat(t.holders[shared{digest: key.digest}], t.holders[key.shared])
	holders = slices.DeleteFunc(holders, func(id string) bool { return id == nodeID })
	if len(holders) > 0 {
		return pushed.Source{NodeID: holders[rand.N(len(holders))], Keep: true}, nil
	}
	if other := t.claims[key]; other != nil && other.nodeID != nodeID && now.Before(other.until) {
		return pushed.Source{Wait: true, Keep: true}, other.ended
	}
	if t.claims == nil || len(t.claims) >= mostBlobs {
		t.claims = map[claimKey]*claim{}
	}
	maps.DeleteFunc(t.claims, func(_ claimKey, old *claim) bool { return now.After(old.until) })
	t.claims[key] = &claim{nodeID, now.Add(claimLasts), make(chan struct{})}
	return pushed.Source{Keep: true}, nil
}

func (t *tracker) note(nodeID string, key claimKey, word pushed.Share, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holders == nil || len(t.holders) >= mostBlobs {
		t.holders = map[shared][]string{}
	}
	drop := func(from shared, id string) {
		t.holders[from] = slices.DeleteFunc(t.holders[from], func(holder string) bool { return holder == id })
	}
	switch {
	case word.State == pushed.Held:
		drop(key.shared, nodeID)
		all := append(t.holders[key.shared], nodeID)
		t.holders[key.shared] = all[max(0, len(all)-mostHolders):] // the latest, whose copies last longest
	case word.State == pushed.Missed && word.From != "":
		drop(key.shared, word.From)
		drop(shared{digest: key.digest}, word.From)
	}
	own := t.claims[key]
	switch {
	case own == nil || own.nodeID != nodeID:
	case word.State == pushed.Fetching:
		own.until = now.Add(claimLasts)
	default:
		close(own.ended)
		delete(t.claims, key)
	}
}

// fromPeer tells the node that has the blob whose it is to be, which the node that asks cannot choose.
func fromPeer(c *httpapi.Call) (any, error) {
	namespace, err := namespaceAsked(c)
	if err != nil {
		return nil, err
	}
	digest, query := c.Param("digest"), url.Values{"owner": {ownerOf(c.State, namespace)}}
	if !pushed.IsDigest(digest) {
		return nil, fault.Invalid("%.100q is not a SHA-256 digest", digest)
	}
	return nil, c.PassToNode(c.Query.Get("from"), func(r *http.Request) {
		r.URL.Path, r.URL.RawPath, r.URL.RawQuery = pushed.NodePath+digest, "", query.Encode()
	})
}
