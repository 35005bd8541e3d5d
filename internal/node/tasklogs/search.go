//go:build linux

package tasklogs

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/base/queue"
	"caravan/internal/model"
	"caravan/internal/model/history"
)

// followEvery is how often a search that follows looks for more.
const followEvery = 200 * time.Millisecond

// search answers one query.
type search struct {
	*Store
	query  history.LogQuery
	filter filter
	send   func(*history.LogFrame) error
	// readers holds the streams that may have more, by key, and over the IDs of the allocations that have no more.
	readers map[string]*reader
	over    map[string]bool
	// archivesSeen is Store.kept when the archives were last listed.
	archivesSeen int64
}

// Search sends the lines that a query asks for, in the order of time. If it follows, it ends only with ctx or an error.
func (s *Store) Search(ctx context.Context, q history.LogQuery, send func(*history.LogFrame) error) (err error) {
	w := &search{
		Store: s, query: q, filter: filter{Span: q.Span}, send: send,
		readers: map[string]*reader{}, over: map[string]bool{}, archivesSeen: -1,
	}
	if q.Grep != "" {
		w.filter.grep, err = newMatcher(q.Grep)
		if err != nil {
			return fault.Invalid("grep: %w", err)
		}
	}
	if err := w.list(); err != nil {
		return err
	}
	w.seek(ctx)
	if err := w.merge(ctx); err != nil || !q.Follow {
		return err
	}
	err = send(&history.LogFrame{Complete: true})
	for err == nil {
		select {
		case <-time.After(followEvery):
			err = errors.Join(w.list(), w.merge(ctx))
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (w *search) wantsAlloc(o Owner) bool {
	q := &w.query
	return o.Namespace == q.Namespace && o.Generation == q.Generation && model.Descends(o.JobID, q.JobID) &&
		(q.Group == "" || q.Group == o.Group) && strings.HasPrefix(o.AllocID, q.AllocPrefix)
}

// list brings the readers up to date. The folders are listed before the archives, so that one that moves is in either.
func (w *search) list() error {
	live := w.Allocs()
	if kept := w.kept.Load(); kept != w.archivesSeen {
		w.archivesSeen = kept
		if err := w.listArchives(); err != nil {
			return err
		}
	}
	for _, a := range live {
		if w.wantsAlloc(a.Owner) && !w.over[a.AllocID] {
			w.over[a.AllocID] = a.Ended
			w.add(w.liveStreams(a))
		}
	}
	return nil
}

func (w *search) listArchives() error {
	q := &w.query
	for _, found := range archivesIn(w.folderOf(Owner{Namespace: q.Namespace, Generation: q.Generation, JobID: q.JobID})) {
		id := found.allocID()
		// A file's own time is coarse.
		tooOld := time.Since(found.at) > w.Config.Retention || found.at.Add(time.Second).UnixNano() < q.Since
		if id == "" || w.over[id] || tooOld || !strings.HasPrefix(id, q.AllocPrefix) {
			continue
		}
		streams, err := archive(found.path).streams()
		if err == nil {
			w.over[id] = true
			w.add(streams)
		} else if !errors.Is(err, os.ErrNotExist) && q.Meets(0, found.at.UnixNano()) {
			w.over[id] = true
			if err := w.send(&history.LogFrame{AllocID: id, JobID: q.JobID, Gap: err.Error()}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *search) add(streams []*stream) {
	q := &w.query
	for _, s := range streams {
		switch known := w.readers[s.key()]; {
		case !w.wantsAlloc(s.owner) || q.Task != "" && q.Task != s.Task || q.Stream != "" && q.Stream != s.Name:
		case known != nil:
			known.update(s)
		default:
			w.readers[s.key()] = &reader{stream: s, store: w.Store, filter: w.filter}
		}
	}
}

// seek moves each reader to where the query begins.
func (w *search) seek(ctx context.Context) {
	since := w.query.Since
	if w.query.Tail > 0 {
		since = max(since, w.startOfTail(ctx))
	}
	for _, r := range w.readers {
		if w.query.TailBytes > 0 {
			r.skipToLast(w.query.TailBytes)
		}
		r.filter.Since = since
		r.skipTo(since)
	}
}

// startOfTail returns a time from which there are at least Tail lines, or zero. It reads backwards, the latest piece first.
func (w *search) startOfTail(ctx context.Context) int64 {
	type walker struct {
		*stream
		left int
	}
	var walkers queue.Queue[walker] // by the latest time that their next piece can hold, negated
	for _, r := range w.readers {
		walkers.Push(-r.Pieces[len(r.Pieces)-1].Last, walker{r.stream, len(r.Pieces)})
	}
	var latest queue.Queue[int] // counts of lines, by their time
	count, buffer := 0, make([]byte, pieceSize)
	for walkers.Len() > 0 && ctx.Err() == nil {
		bound, next := walkers.Pop()
		if -bound < w.query.Since || count >= w.query.Tail && -bound <= latest.Least() {
			break
		}
		b := &block{piece: next.Pieces[next.left-1], medium: next.medium}
		for _, found := range w.wholeBursts(b, buffer, next.left == 1) {
			lines := bytes.Count(found.lines, []byte{'\n'})
			latest.Push(found.time, lines)
			count += lines
		}
		for latest.Len() > 0 && count-latest.First() >= w.query.Tail {
			_, lines := latest.Pop()
			count -= lines
		}
		next.left--
		if next.left > 0 {
			began, _ := b.timeAt(0)
			walkers.Push(-min(began, next.Pieces[next.left-1].Last), next)
		}
	}
	if count < w.query.Tail {
		return 0
	}
	return latest.Least()
}

// wholeBursts returns the wanted lines that surely begin and end in a block.
func (w *search) wholeBursts(b *block, buffer []byte, isFirst bool) []burst {
	if !w.filter.Meets(b.First, b.Last) {
		return nil
	}
	w.turns <- struct{}{}
	defer func() { <-w.turns }()
	b.data, _ = b.medium.text(b.piece, buffer) // the forward reading tells of a failure
	from := 0
	if !isFirst {
		from = bytes.IndexByte(b.data, '\n') + 1
	}
	return w.filter.appendBursts(nil, b, from, bytes.LastIndexByte(b.data, '\n')+1)
}

// merge sends all that the readers have. A stream is read only once its time has come, so those that are far apart take no memory.
func (w *search) merge(ctx context.Context) error {
	var waiting queue.Queue[*reader]
	for _, key := range slices.Sorted(maps.Keys(w.readers)) {
		r, first := w.readers[key], int64(0)
		if pieces := r.unread(); len(pieces) > 0 && r.head == nil {
			first = pieces[0].First
		}
		waiting.Push(first, r)
	}
	for waiting.Len() > 0 && ctx.Err() == nil {
		_, r := waiting.Pop()
		if len(r.ready) > 0 {
			if err := w.send(frameOf(r, r.next())); err != nil {
				return err
			}
		}
		if r.fill(ctx, !w.query.Follow) {
			waiting.Push(r.ready[0].time, r)
		} else if r.ended {
			delete(w.readers, r.key())
		}
	}
	return ctx.Err()
}

func frameOf(r *reader, b burst) *history.LogFrame {
	f := &history.LogFrame{
		Time: b.time, AllocID: r.owner.AllocID, JobID: r.owner.JobID, Group: r.owner.Group, Task: r.Task, Stream: r.Name, Gap: b.gap,
	}
	f.SetLines(b.lines)
	return f
}
