package nodehistory

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/base/jsonlines"
	"caravan/internal/base/queue"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/model/history"
)

const (
	longestPattern = 1024
	// retryEvery is how often a follower asks a node that it has lost, and looks for new ones.
	retryEvery = 500 * time.Millisecond
	// largestTail bounds the bytes of the last lines, which are held until all are known.
	largestTail = 64 << 20
)

func logQueryOf(c *httpapi.Call) (q history.LogQuery, err error) {
	tail, _ := c.Uint("tail")
	tailBytes, _ := c.Uint("tail_bytes")
	q = history.LogQuery{
		Namespace: c.Namespace(), Generation: generationOf(c.State, c.Namespace()), JobID: c.Param("id"),
		Group: c.Query.Get("group"), Task: c.Query.Get("task"), Stream: c.Query.Get("stream"), AllocPrefix: c.Query.Get("alloc"),
		Grep: c.Query.Get("grep"), Tail: int(tail), TailBytes: int64(min(tailBytes, 1<<60)), Follow: c.Bool("follow", false),
	}
	q.Span, err = history.SpanOf(c.Query, time.Now())
	switch {
	case err != nil:
		return q, err
	case tail > history.MostLastLines:
		return q, fault.Invalid("at most the last %d lines can be asked for: for more, give a time to begin at", history.MostLastLines)
	case q.Stream != "" && q.Stream != "stdout" && q.Stream != "stderr":
		return q, fault.Invalid("stream must be stdout or stderr")
	case q.Follow && q.Until != 0:
		return q, fault.Invalid("logs that end at a time cannot be followed: leave out one of the two")
	case len(q.Grep) > longestPattern:
		return q, fault.Invalid("the pattern to grep for has %d bytes, and the limit is %d", len(q.Grep), longestPattern)
	}
	if _, err := regexp.Compile(q.Grep); err != nil {
		return q, fault.Invalid("grep: %w", err)
	}
	return q, c.QueryError()
}

// logMerger answers one request.
type logMerger struct {
	asker
	query history.LogQuery
	out   *jsonlines.Stream
	// tail holds the last lines until they are known to be the last.
	tail                 []*history.LogFrame
	tailLines, tailBytes int
}

func streamLogs(c *httpapi.Call) (any, error) {
	q, err := logQueryOf(c)
	if err != nil {
		return nil, err
	}
	where := place{namespace: q.Namespace, jobID: q.JobID, span: q.Span, keep: func(a *model.Allocation) bool {
		return strings.HasPrefix(a.ID, q.AllocPrefix) && (q.Group == "" || q.Group == a.TaskGroup)
	}}
	nodes, known := where.nodes(c.State.State)
	if !known {
		return nil, fault.NotFound("job not found")
	}
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	m := &logMerger{asker: newAsker(c.Server), query: q}
	m.out = jsonlines.Begin(c.Writer, func() any { return history.LogFrame{Time: time.Now().UnixNano()} }, cancel)
	defer m.out.End()
	var stored []chan *history.LogFrame
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		stored = append(stored, make(chan *history.LogFrame, 1))
		go m.readNode(ctx, nodes[id], q, stored[len(stored)-1])
	}
	m.merge(stored)
	if ctx.Err() != nil {
		return nil, nil
	}
	_ = m.out.Send(history.LogFrame{Time: time.Now().UnixNano(), Complete: true}) // the caller has gone
	if q.Follow {
		m.follow(ctx, where, nodes, stored)
	}
	return nil, nil
}

// readNode passes on a node's frames, then nil after what was stored, and then what follows. It closes frames at its end.
func (m *logMerger) readNode(ctx context.Context, node *model.Node, q history.LogQuery, frames chan<- *history.LogFrame) {
	defer close(frames)
	pass := func(f *history.LogFrame) error {
		select {
		case frames <- f:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	var cursor history.LogCursor
	began, complete, told := time.Now().UnixNano(), false, false
	for {
		missing := ask(ctx, m.asker, node, history.LogsPath, q, func(f *history.LogFrame) error {
			f.NodeID, f.Unreached, told = node.ID, nil, false
			switch {
			case f.Complete && !complete:
				complete = true
				return pass(nil)
			case (f.HasLines() || f.Gap != "") && model.Descends(f.JobID, q.JobID) && cursor.Admit(f):
				return pass(f)
			}
			return nil
		})
		if missing != nil && !told && ctx.Err() == nil {
			told = true
			_ = m.out.Send(history.LogFrame{Time: time.Now().UnixNano(), Unreached: missing}) // at once, ahead of the others' lines
		}
		if !q.Follow || missing != nil && missing.Outdated || !complete && pass(nil) != nil || !sleep(ctx, retryEvery) {
			return
		}
		if cursor.Time == 0 && (q.Tail > 0 || q.TailBytes > 0) {
			q.Since = max(q.Since, began)
		}
		complete, q.Since, q.Tail, q.TailBytes = true, max(q.Since, cursor.Time), 0, 0
		cursor.Replay()
	}
}

// merge sends what the nodes have stored, in the order of time.
func (m *logMerger) merge(nodes []chan *history.LogFrame) {
	type head struct {
		frame *history.LogFrame
		rest  chan *history.LogFrame
	}
	var heads queue.Queue[head]
	advance := func(rest chan *history.LogFrame) {
		if f := <-rest; f != nil {
			heads.Push(f.Time, head{f, rest})
		}
	}
	for _, rest := range nodes {
		advance(rest)
	}
	for heads.Len() > 0 {
		_, first := heads.Pop()
		if m.query.Tail > 0 {
			m.hold(first.frame)
		} else {
			_ = m.out.Send(first.frame) // a caller that has gone ends the nodes' answers
		}
		advance(first.rest)
	}
	if excess := m.tailLines - m.query.Tail; excess > 0 {
		m.tail[0].Drop(excess)
	}
	for _, f := range m.tail {
		_ = m.out.Send(f)
	}
	m.tail = nil
}

func (m *logMerger) hold(f *history.LogFrame) {
	m.tail, m.tailLines, m.tailBytes = append(m.tail, f), m.tailLines+f.Count(), m.tailBytes+len(f.Text)+len(f.Data)
	for m.tailLines-m.tail[0].Count() >= m.query.Tail || m.tailBytes > largestTail {
		first := m.tail[0]
		m.tail[0] = nil
		m.tail, m.tailLines, m.tailBytes = m.tail[1:], m.tailLines-first.Count(), m.tailBytes-len(first.Text)-len(first.Data)
	}
}

// follow sends lines as they come, also of the nodes that the job comes to, until ctx ends.
func (m *logMerger) follow(ctx context.Context, where place, asked map[string]*model.Node, nodes []chan *history.LogFrame) {
	m.query.Tail, m.query.TailBytes = 0, 0
	relay := func(frames chan *history.LogFrame) {
		for f := range frames {
			if f != nil {
				_ = m.out.Send(f)
			}
		}
	}
	for _, frames := range nodes {
		go relay(frames)
	}
	for ctx.Err() == nil {
		began, watch := time.Now(), m.server.Store.Watch()
		present, _ := where.nodes(watch)
		for id, node := range present {
			if asked[id] == nil {
				asked[id] = node
				frames := make(chan *history.LogFrame)
				go m.readNode(ctx, node, m.query, frames)
				go relay(frames)
			}
		}
		sleep(ctx, max(retryEvery, 20*time.Since(began)))
		_ = m.server.Store.Wait(ctx, watch) // it fails only with ctx
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
