package place

import (
	"math/rand/v2"
	"reflect"
	"slices"

	"caravan/internal/model"
)

// Options is the setting in which a group is placed.
type Options struct {
	// Peers lists the job's allocations that are meant to go on running.
	Peers []*model.Allocation
	// Expected is about how many requests will follow.
	Expected int
	// Scatter prefers empty nodes to full ones.
	Scatter bool
	// Oversubscribe honours memory_max.
	Oversubscribe bool
	// Priority is the job's as it is now, whichever version is placed.
	Priority int
	// Tenants lists what runs on a node. When it is nil, nothing is preempted.
	Tenants func(nodeID string) []Tenant
	Chance  *rand.Rand
}

// Request is one allocation to place.
type Request struct {
	// Index is the number in the allocation's name.
	Index int
	// Node, when set, is the only one that will do.
	Node string
	// Home is the node that holds the data of a sticky disk or volume.
	Home string
	// Avoid lists nodes on which the allocation failed; they are the last choice.
	Avoid []string
	// Replaces is an allocation that stops if this one is placed, or already has.
	// What it holds is free to its successor alone.
	Replaces *model.Allocation
	// Outlasts is an allocation that stops only some time after this one is placed. Unless it is
	// also Replaces, it keeps its room. Either way it counts for distinct constraints, and not for preferences.
	Outlasts *model.Allocation
}

// Spot is where an allocation goes, and what it gets there.
type Spot struct {
	Node      *model.Node
	Resources *model.AllocatedResources
	Metrics   *model.AllocationMetric
	// Preempts lists the allocations that must make way.
	Preempts []*model.Allocation
}

// Placer places allocations of one group. After each Place, the caller tells
// the Cluster what it made of the Spot; nothing else may change meanwhile.
type Placer struct {
	Options
	cluster *Cluster
	ask     *Ask

	tallies  []*tally
	together map[*host]int // the group's allocations on each node
	ranking  ranking
	// stale lists the nodes whose rank the last request may have changed.
	stale []*host
	// preempting is set once no node is left that has room as it is.
	preempting bool

	// These are the same for most allocations, which then share one value.
	resources *model.AllocatedResources
	metrics   *model.AllocationMetric
}

// Placer starts placing a group.
func (c *Cluster) Placer(ask *Ask, options Options) *Placer {
	p := &Placer{Options: options, cluster: c, ask: ask, tallies: ask.tallies(), together: map[*host]int{}}
	for _, peer := range options.Peers {
		p.count(c.byID[peer.NodeID], peer.TaskGroup == ask.group.Name, 1)
	}
	return p
}

func (p *Placer) count(h *host, sameGroup bool, n int) {
	if h == nil {
		return
	}
	if sameGroup {
		p.together[h] += n
	}
	for _, t := range p.tallies {
		if sameGroup || t.wholeJob {
			t.shareOf(h.node).used += n
		}
	}
}

// vacate takes an allocation off its node, until the function that it returns
// is told whether its successor was placed.
func (p *Placer) vacate(a *model.Allocation) (restore func(placed bool)) {
	// One whose node is out of reach may come back, and so keeps its place.
	if a == nil || p.cluster.byID[a.NodeID] == nil || a.ClientStatus == model.AllocUnknown {
		return func(bool) {}
	}
	h, counted := p.cluster.byID[a.NodeID], !a.Terminal()
	h.count(a, -1)
	if counted {
		p.count(h, true, -1)
	}
	p.stale = append(p.stale, h)
	return func(placed bool) {
		h.count(a, 1)
		if counted && !placed {
			p.count(h, true, 1)
		}
		p.stale = append(p.stale, h)
	}
}

// outlast gives a request's Outlasts its part in the counts, until the function that it returns is called.
func (p *Placer) outlast(r Request) (restore func(placed bool)) {
	if r.Outlasts == nil || p.cluster.byID[r.Outlasts.NodeID] == nil {
		return func(bool) {}
	}
	h := p.cluster.byID[r.Outlasts.NodeID]
	add := func(distinct bool, n int) {
		for _, t := range p.tallies {
			if (t.limit > 0) == distinct {
				t.shareOf(h.node).used += n
			}
		}
		if !distinct {
			p.together[h] += n
		}
		p.stale = append(p.stale, h)
	}
	if r.Replaces == r.Outlasts {
		return func(placed bool) {
			if placed {
				add(true, 1)
			}
		}
	}
	add(false, -1)
	return func(placed bool) {
		if !placed {
			add(false, 1)
		}
	}
}

// Place finds a node for one allocation, or returns nil.
func (p *Placer) Place(r Request) (spot *Spot) {
	restore := p.vacate(r.Replaces)
	defer func() { restore(spot != nil) }()
	restorePreferences := p.outlast(r)
	defer func() { restorePreferences(spot != nil) }()
	h := p.choose(r)
	if h == nil {
		return nil
	}
	spot = &Spot{Node: h.node, Metrics: p.metricsFor(h)}
	if !h.fits(p.ask) {
		spot.Preempts, _ = p.victims(h)
	}
	for _, victim := range spot.Preempts {
		h.count(victim, -1)
		defer h.count(victim, 1)
	}
	if p.resources == nil || len(p.ask.demands) > 1 { // capacity alone is the same for all
		p.resources = sharingWith(p.resources, p.ask.grant(h, r.Index, p.Oversubscribe, p.Chance))
	}
	spot.Resources = p.resources
	p.count(h, true, 1)
	p.stale = append(p.stale, h)
	return spot
}

// sharingWith has an allocation's resources share what is equal with the last one's, as all but its ports mostly is.
func sharingWith(last, given *model.AllocatedResources) *model.AllocatedResources {
	if last != nil && reflect.DeepEqual(given.Tasks, last.Tasks) {
		given.Tasks, given.TaskLifecycles = last.Tasks, last.TaskLifecycles
	}
	return given
}

func (p *Placer) choose(r Request) *host {
	if only := p.only(r); only != "" {
		if h := p.cluster.byID[only]; p.accepts(h, r) && (h.fits(p.ask) || p.canPreempt(h)) {
			return h
		}
		return nil
	}
	home := p.cluster.byID[r.Home]
	if model.Val(p.ask.group.EphemeralDisk).Sticky && p.accepts(home, r) && home.fits(p.ask) {
		return home
	}
	h := p.best(r)
	if h == nil && p.Tenants != nil && !p.preempting {
		p.preempting, p.ranking = true, ranking{}
		h = p.best(r)
	}
	return h
}

// only returns the one node that will do, if there is one. A sticky volume
// binds for as long as its node is in the cluster.
func (p *Placer) only(r Request) string {
	if r.Node == "" && p.cluster.byID[r.Home] != nil && p.ask.stickyVolume != "" {
		return r.Home
	}
	return r.Node
}

func (p *Placer) accepts(h *host, r Request) bool {
	return h != nil && h.schedulable && p.refusal(h, r) == nil
}

func (p *Placer) refusal(h *host, r Request) *refusal {
	if why := p.ask.refusal(h); why != nil {
		return why
	}
	if why := p.ask.conflict(h, everyIndex); why != nil {
		return why
	}
	for _, t := range p.tallies {
		if s := t.shareOf(h.node); s.closed() {
			return s.refusal()
		}
	}
	if only := p.only(r); only != "" && only != h.node.ID {
		return &refusal{refusedSticky, missingVolumes, p.ask.stickyVolume}
	}
	return p.ask.conflict(h, r.Index)
}

// best returns the node that ranks highest among those that suit the request.
func (p *Placer) best(r Request) *host {
	for _, h := range p.stale {
		p.rank(h)
	}
	p.stale = p.stale[:0]
	if p.ranking.scanned == 0 {
		p.widen()
	}
	var avoided *host
	for {
		h := p.ranking.top()
		if h == nil && p.ranking.scanned < len(p.cluster.hosts) {
			p.widen()
			continue
		}
		if h == nil {
			return avoided
		}
		if p.ask.conflict(h, r.Index) == nil {
			if !slices.Contains(r.Avoid, h.node.ID) {
				return h
			}
			if avoided == nil {
				avoided = h
			}
		}
		p.ranking.remove(h)
		p.stale = append(p.stale, h)
	}
}

// scoredUpTo is the largest group whose allocations each record their score.
const scoredUpTo = 100

func (p *Placer) metricsFor(h *host) *model.AllocationMetric {
	if p.metrics == nil {
		p.metrics = p.newMetrics()
		p.metrics.NodesEvaluated = max(1, len(p.ranking.byHost))
	}
	if p.Expected > scoredUpTo {
		return p.metrics
	}
	scores := map[string]float64{"binpack": p.fit(h), "job-anti-affinity": p.crowding(h), "node-affinity": p.ask.affinity(h.node)}
	for _, t := range p.tallies {
		if t.weight > 0 {
			scores["allocation-spread"] += max(-1, min(1, t.shareOf(h.node).score()))
		}
	}
	total := scores["binpack"] + scores["job-anti-affinity"] + scores["node-affinity"] + scores["allocation-spread"]
	metrics := *p.metrics
	metrics.ScoreMetaData = []*model.NodeScoreMeta{{NodeID: h.node.ID, Scores: scores, NormScore: total / float64(len(scores))}}
	return &metrics
}

func (p *Placer) newMetrics() *model.AllocationMetric {
	metrics := &model.AllocationMetric{NodePool: p.ask.job.NodePool, NodesAvailable: map[string]int{}}
	for z, n := range p.cluster.ready {
		if z.pool == metrics.NodePool || metrics.NodePool == AllPools {
			metrics.NodesInPool += n
		}
		if p.ask.inZone(z.pool, z.datacenter) {
			metrics.NodesAvailable[z.datacenter] += n
		}
	}
	return metrics
}
