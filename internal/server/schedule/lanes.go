package schedule

import (
	"cmp"
	"maps"
	"time"

	"caravan/internal/model"
)

// smallJob is the most allocations that a job in the fast lane has.
const smallJob = 32

// queue holds the jobs that wait to be planned, by priority. Small ones have a
// lane of their own, so that they never wait behind a backlog of large ones.
// A namespace that has had more than its share of the scheduler lets the others go first.
type queue struct {
	byNamespace map[string]*lanes
	causes      map[jobKey]cause
	shares      *shares
	arrivals    uint64
}

// lanes are one namespace's.
type lanes struct{ small, large ranked[jobKey] }

func (q *queue) len() int { return len(q.causes) }

func (q *queue) has(key jobKey) bool {
	_, queued := q.causes[key]
	return queued
}

// add queues a job, which is nil if it was purged.
func (q *queue) add(key jobKey, job *model.Job, why cause) {
	if q.has(key) {
		return
	}
	if q.causes == nil {
		q.causes, q.byNamespace = map[jobKey]cause{}, map[string]*lanes{}
	}
	q.causes[key] = why
	own := q.byNamespace[key.namespace]
	if own == nil {
		own = &lanes{}
		q.byNamespace[key.namespace] = own
	}
	lane, size, priority := &own.small, 0, defaultPriority
	if job != nil {
		for _, group := range job.TaskGroups {
			size += max(1, model.Val(group.Count))
		}
		priority = job.Priority
		if size > smallJob || job.IsSystem() {
			lane = &own.large
		}
	}
	lane.pushed = q.arrivals // one count for all lanes, so that their jobs compare
	q.arrivals++
	lane.push(int64(-priority), key)
}

// candidate is the first job of a lane, with what orders it among the others.
type candidate struct {
	lane      *ranked[jobKey]
	excess    int
	unwelcome int
}

func (c candidate) before(other candidate) bool {
	a, b := c.lane.items[0], other.lane.items[0]
	return cmp.Or(cmp.Compare(c.excess, other.excess), cmp.Compare(a.rank, b.rank),
		cmp.Compare(c.unwelcome, other.unwelcome), cmp.Compare(a.arrival, b.arrival)) < 0
}

func (q *queue) next(largeFirst bool) (jobKey, cause) {
	var best candidate
	for namespace, own := range q.byNamespace {
		order := [2]*ranked[jobKey]{&own.small, &own.large}
		if largeFirst {
			order = [2]*ranked[jobKey]{&own.large, &own.small}
		}
		for i, lane := range order {
			c := candidate{lane, q.shares.excess(namespace), i}
			if lane.Len() > 0 && (best.lane == nil || c.before(best)) {
				best = c
			}
		}
	}
	key := best.lane.pop().value
	if own := q.byNamespace[key.namespace]; own.small.Len()+own.large.Len() == 0 {
		delete(q.byNamespace, key.namespace)
	}
	why := q.causes[key]
	delete(q.causes, key)
	return key, why
}

// shares counts each namespace's recent use of the scheduler, in rows. It halves every second.
type shares struct {
	used     map[string]int
	halvedAt time.Time
}

// fairShare is how much a namespace may use before priority stops counting for it.
const fairShare = 2 * rowsPerReact

func (s *shares) excess(namespace string) int { return max(0, s.used[namespace]-fairShare) }

func (s *shares) charge(namespace string, rows int, now time.Time) {
	if s.used == nil {
		s.used, s.halvedAt = map[string]int{}, now
	}
	s.fade(now)
	s.used[namespace] += rows
}

func (s *shares) fade(now time.Time) {
	seconds := int(min(now.Sub(s.halvedAt), time.Minute) / time.Second)
	if seconds <= 0 {
		return
	}
	s.halvedAt = now
	for namespace := range s.used {
		s.used[namespace] >>= seconds
	}
	maps.DeleteFunc(s.used, func(_ string, rows int) bool { return rows == 0 })
}
