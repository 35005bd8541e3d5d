package place

import (
	"container/heap"
	"math"
	"slices"

	"caravan/internal/model"
)

const (
	// A group with no preferences is ranked over the first nodes that have room:
	// this many, or nodesPerRequest for each allocation if that is more.
	fewestRanked    = 256
	nodesPerRequest = 3
	// fitWeight keeps packing from outweighing what the job asks for.
	fitWeight = 0.25
)

// ranking orders the nodes that have room. Nodes with the same values for every
// spread and distinct_property form a bucket, so that a placement changes the
// rank of one node and the score of its bucket, and nothing else.
type ranking struct {
	buckets []*bucket
	byKey   map[string]*bucket
	byHost  map[*host]*candidate
	// scanned is how many of the cluster's nodes were looked at, going round from start.
	start, scanned int
}

type candidate struct {
	host   *host
	bucket *bucket
	score  float64
	order  int // breaks ties
	at     int // in the bucket's heap, or -1
}

type bucket struct {
	shares []*share
	heap   []*candidate
}

func (b *bucket) Len() int { return len(b.heap) }

func (b *bucket) Less(i, j int) bool {
	x, y := b.heap[i], b.heap[j]
	return x.score > y.score || x.score == y.score && x.order < y.order
}

func (b *bucket) Swap(i, j int) {
	b.heap[i], b.heap[j] = b.heap[j], b.heap[i]
	b.heap[i].at, b.heap[j].at = i, j
}

func (b *bucket) Push(x any) {
	c := x.(*candidate)
	c.at, b.heap = len(b.heap), append(b.heap, c)
}

func (b *bucket) Pop() any {
	last := b.heap[len(b.heap)-1]
	last.at, b.heap = -1, b.heap[:len(b.heap)-1]
	return last
}

func (r *ranking) top() (best *host) {
	highest := math.Inf(-1)
	for _, b := range r.buckets {
		if len(b.heap) == 0 || slices.ContainsFunc(b.shares, (*share).closed) {
			continue
		}
		score := b.heap[0].score
		for _, s := range b.shares {
			score += s.score()
		}
		if score > highest {
			best, highest = b.heap[0].host, score
		}
	}
	return best
}

func (r *ranking) remove(h *host) {
	if c := r.byHost[h]; c != nil && c.at >= 0 {
		heap.Remove(c.bucket, c.at)
	}
}

// widen ranks more of the cluster.
func (p *Placer) widen() {
	hosts, r := p.cluster.hosts, &p.ranking
	wanted := max(fewestRanked, nodesPerRequest*p.Expected)
	if p.preempting || len(p.ask.affinities)+len(p.ask.choosyDevices) > 0 ||
		slices.ContainsFunc(p.tallies, func(t *tally) bool { return t.weight > 0 }) {
		wanted = len(hosts)
	}
	if p.Scatter && r.scanned == 0 && len(hosts) > wanted {
		r.start = p.Chance.IntN(len(hosts))
	}
	for ; r.scanned < len(hosts) && wanted > 0; r.scanned++ {
		if h := hosts[(r.start+r.scanned)%len(hosts)]; p.rank(h) && p.together[h] == 0 {
			wanted--
		}
	}
}

// rank gives a node its place as things stand, and reports whether it has one.
func (p *Placer) rank(h *host) bool {
	r := &p.ranking
	score, ok := p.score(h)
	if !ok {
		r.remove(h)
		return false
	}
	c := r.byHost[h]
	if c == nil {
		if r.byHost == nil {
			r.byHost, r.byKey = map[*host]*candidate{}, map[string]*bucket{}
		}
		c = &candidate{host: h, bucket: p.bucketOf(h), order: len(r.byHost), at: -1}
		r.byHost[h] = c
	}
	c.score = score
	if c.at < 0 {
		heap.Push(c.bucket, c)
	} else {
		heap.Fix(c.bucket, c.at)
	}
	return true
}

func (p *Placer) bucketOf(h *host) *bucket {
	var key string
	var shares []*share
	for _, t := range p.tallies {
		if !t.hosts {
			s := t.shareOf(h.node)
			key, shares = key+s.value+"\x01", append(shares, s)
		}
	}
	b := p.ranking.byKey[key]
	if b == nil {
		b = &bucket{shares: shares}
		p.ranking.byKey[key], p.ranking.buckets = b, append(p.ranking.buckets, b)
	}
	return b
}

// score is the part of a node's score that its bucket does not share.
func (p *Placer) score(h *host) (score float64, ok bool) {
	if !h.schedulable {
		return 0, false
	}
	full := !h.fits(p.ask)
	if full && !p.preempting || p.ask.refusal(h) != nil || p.ask.conflict(h, everyIndex) != nil {
		return 0, false
	}
	for _, t := range p.tallies {
		if t.hosts && t.shareOf(h.node).closed() {
			return 0, false
		}
	}
	score = p.ask.affinity(h.node) + p.crowding(h)
	if full {
		victims, cost := p.victims(h)
		return score - cost, victims != nil
	}
	// Packing counts only on a node that the group is not on yet, so that
	// replicas share a node when the job asks for it or nothing else is left.
	if p.together[h] == 0 {
		score += fitWeight * p.fit(h)
	}
	return score, true
}

func (p *Placer) fit(h *host) float64 {
	if p.Scatter {
		return 1 - p.ask.capacity.fullness(h)
	}
	return p.ask.capacity.fullness(h)
}

// crowding is the penalty, from 0 to about -1, for joining others of the group.
func (p *Placer) crowding(h *host) float64 {
	if n := p.together[h]; n > 0 {
		return -float64(n+1) / float64(max(1, model.Val(p.ask.group.Count)))
	}
	return 0
}
