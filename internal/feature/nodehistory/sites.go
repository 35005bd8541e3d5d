package nodehistory

import (
	"time"

	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// Site says that a node may still have logs and measurements of a job whose allocations there were collected.
type Site struct {
	// JobID is the parent's, for a periodic or dispatched run.
	Namespace, JobID, NodeID string
	// Until is a time, in Unix nanoseconds, after the last of those allocations ended.
	Until int64
}

var (
	// Sites holds them by namespace, job and node.
	Sites      = store.NewTable("job_sites", func(s *Site) store.Key { return store.Key{s.Namespace, s.JobID, s.NodeID} }).Since(2)
	sitesByAge = store.NewIndex(Sites, func(s *Site) store.Key {
		return store.Key{store.Number(uint64(s.Until)) + s.NodeID, s.Namespace, s.JobID}
	})
)

const (
	// siteLead is how far ahead Until is set, so that a stream of runs seldom writes it.
	siteLead  = time.Hour
	mostSites = 200_000
	// mostExpiredAtOnce bounds the work in one entry.
	mostExpiredAtOnce = 1000
)

func rememberSites(tx *store.Txn) (wake time.Time) {
	if store.Level(tx) < 2 {
		return wake
	}
	for _, change := range tx.Changes() {
		before, after, _ := store.Allocs.Changed(change)
		if before == nil || after != nil {
			continue
		}
		family := model.FamilyOf(before.JobID)
		if model.Val(Sites.Get(tx, before.Namespace, family, before.NodeID)).Until < tx.Now().UnixNano() {
			Sites.Put(tx, &Site{before.Namespace, family, before.NodeID, tx.Now().Add(siteLead).UnixNano()})
		}
	}
	for range mostExpiredAtOnce {
		oldest := sitesByAge.First(tx)
		if oldest == nil {
			return time.Time{}
		}
		wake = time.Unix(0, oldest.Until).Add(config.LongestLogRetention)
		if wake.After(tx.Now()) && Sites.Len(tx) <= mostSites {
			return wake
		}
		Sites.Delete(tx, oldest.Namespace, oldest.JobID, oldest.NodeID)
	}
	return tx.Now()
}

// place says which allocations are of interest.
type place struct {
	namespace, jobID string
	span             history.Span
	// keep, if set, narrows those that have not been collected.
	keep func(*model.Allocation) bool
}

// nodes returns the known nodes on which the job or its runs may have been in the span, and whether anything at all is known of the job.
func (p place) nodes(r store.Reader) (nodes map[string]*model.Node, known bool) {
	nodes, known = map[string]*model.Node{}, store.Jobs.Get(r, p.namespace, p.jobID) != nil
	add := func(nodeID string, first, last int64) {
		const clockSkew = int64(time.Minute)
		known = true
		if nodes[nodeID] != nil || !p.span.Meets(first-clockSkew, last+clockSkew) {
			return
		}
		if node := store.Nodes.Get(r, nodeID); node != nil {
			nodes[nodeID] = node
		}
	}
	now := time.Now().UnixNano()
	for a := range store.AllocsByJob.Prefixed(r, p.namespace, p.jobID) {
		if !model.Descends(a.JobID, p.jobID) || p.keep != nil && !p.keep(a) {
			continue
		}
		if a.Finished() && a.ClientStatus != model.AllocLost { // a lost one may have run on
			add(a.NodeID, a.CreateTime, max(a.FinishTime, a.ModifyTime))
		} else {
			add(a.NodeID, a.CreateTime, max(now, p.span.Since))
		}
	}
	for site := range Sites.All(r, p.namespace, model.FamilyOf(p.jobID)) {
		add(site.NodeID, 0, site.Until)
	}
	return nodes, known
}

// generationOf tells a namespace from the deleted ones of its name.
func generationOf(r store.Reader, namespace string) uint64 {
	return model.Val(store.DeletedNamespaces.Get(r, namespace)).ModifyIndex
}
