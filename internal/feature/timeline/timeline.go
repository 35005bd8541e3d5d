// Package timeline records what happens to jobs and nodes, and who or what caused it.
//
// Events are rows, written in the same entry as the change that they tell of, so none is lost or doubled when the leader changes.
package timeline

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"time"

	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/model/history"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
	"caravan/internal/spec/config"
)

var (
	// Events holds them by ID, which is in the order of their writing.
	Events = store.NewTable("timeline", func(e *history.Event) store.Key { return store.Key{e.ID} }).Since(2)
	// byJob has a run's events with its parent's, and those of nodes under the empty namespace.
	byJob = store.NewIndex(Events, func(e *history.Event) store.Key { return store.Key{e.Namespace, model.FamilyOf(e.JobID), e.ID} })
	// byLikeness has the latest event of each likeness.
	byLikeness = store.NewIndex(Events, func(e *history.Event) store.Key { return store.Key{e.Likeness} })
)

const (
	// An event is counted into an alike one that was last seen within foldGap, and began within foldSpan.
	foldGap, foldSpan = 10 * time.Minute, time.Hour
	// jobsShare is the part of a full timeline beyond which a job's events push out its own, and not the others'.
	jobsShare = 10
	// mostExpiredAtOnce bounds the work in one entry.
	mostExpiredAtOnce = 2000
	longestText       = 500
)

// New declares the capability.
func New() feature.Feature {
	return feature.Feature{Name: "timeline", Routes: routes(), Server: server.Extension{
		Lead: watchServers,
		Reactor: func(s *server.Server, _ *store.State) writer.Reactor {
			return writer.ReactorFunc(func(tx *store.Txn) time.Time { return react(tx, s.Config().Server.Timeline) })
		},
	}}
}

// recorder writes the events of one entry.
type recorder struct {
	tx *store.Txn
	// cause is that of the change in hand.
	cause store.Cause
	count int
	// owners are the namespaces and jobs that have new events.
	owners map[[2]string]bool
}

func react(tx *store.Txn, limits config.Timeline) (wake time.Time) {
	if store.Level(tx) < 2 {
		return wake
	}
	r := recorder{tx: tx}
	for _, change := range tx.Changes() {
		r.cause = model.Val(change.Cause)
		r.observe(change)
	}
	return r.trim(limits)
}

func (r *recorder) observe(change store.Change) {
	if before, after, ok := store.Allocs.Changed(change); ok && after != nil {
		r.observeAlloc(before, after)
	} else if before, after, ok := store.Jobs.Changed(change); ok {
		r.observeJob(before, after)
	} else if before, after, ok := store.Deployments.Changed(change); ok && after != nil {
		r.observeRollout(before, after)
	} else if before, after, ok := store.Nodes.Changed(change); ok {
		r.observeNode(before, after)
	} else if before, after, ok := store.Restarts.Changed(change); ok && after != nil {
		r.observeRestart(model.Val(before), after)
	} else if before, after, ok := store.FailedRuns.Changed(change); ok {
		r.observeRun(before, after)
	} else if _, deleted, ok := store.DeletedNamespaces.Changed(change); ok && deleted != nil {
		for _, e := range byJob.List(r.tx, deleted.Name) { // whoever gets its name next has no right to them
			Events.Delete(r.tx, e.ID)
		}
	}
}

// by returns who asked for the change in hand, or else what makes such changes by itself.
func (r *recorder) by(otherwise string) string { return cmp.Or(r.cause.By, otherwise) }

func (r *recorder) add(e history.Event) {
	r.count++
	e.ID = fmt.Sprintf("%012x-%06x", r.tx.Index(), r.count)
	e.Time = cmp.Or(e.Time, r.tx.Now().UnixNano())
	e.Message = shortened(e.Message)
	Events.Put(r.tx, &e)
	if r.owners == nil {
		r.owners = map[[2]string]bool{}
	}
	r.owners[[2]string{e.Namespace, model.FamilyOf(e.JobID)}] = true
}

func shortened(text string) string {
	if len(text) <= longestText {
		return text
	}
	return fmt.Sprintf("%.*s…", longestText, text)
}

// fold is add for what may come again and again. Events are alike if they differ only in their run and their allocation.
func (r *recorder) fold(e history.Event) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d",
		[]string{e.Kind, e.Namespace, model.FamilyOf(e.JobID), e.Group, e.Task, e.NodeID, e.Message, e.By}, model.Val(e.Version)))
	e.Likeness, e.Time = base64.RawStdEncoding.EncodeToString(sum[:12]), cmp.Or(e.Time, r.tx.Now().UnixNano())
	if alike := byLikeness.Get(r.tx, e.Likeness); alike != nil {
		earlier := *alike
		if e.Time-max(earlier.Time, earlier.LastTime) < int64(foldGap) && e.Time-earlier.Time < int64(foldSpan) {
			earlier.Repeats, earlier.LastTime = earlier.Repeats+1, max(earlier.Time, earlier.LastTime, e.Time)
			Events.Put(r.tx, &earlier)
			return
		}
		earlier.Likeness = ""
		Events.Put(r.tx, &earlier)
	}
	r.add(e)
}

// trim keeps the timeline within its bounds, and returns when it next has to.
func (r *recorder) trim(limits config.Timeline) time.Time {
	for owner := range r.owners {
		excess := Events.Len(r.tx) - limits.MaxEvents
		if excess <= 0 {
			break
		}
		own := byJob.List(r.tx, owner[0], owner[1])
		for _, e := range own[:max(0, min(excess, len(own)-limits.MaxEvents/jobsShare))] {
			Events.Delete(r.tx, e.ID)
		}
	}
	for range mostExpiredAtOnce {
		oldest := Events.First(r.tx)
		if oldest == nil {
			return time.Time{}
		}
		expires := time.Unix(0, max(oldest.Time, oldest.LastTime)).Add(limits.Retention)
		if expires.After(r.tx.Now()) && Events.Len(r.tx) <= limits.MaxEvents {
			return expires
		}
		Events.Delete(r.tx, oldest.ID)
	}
	return r.tx.Now()
}
