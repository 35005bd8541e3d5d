package cli

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

func logCommands() []*command {
	return []*command{{
		name: "alloc logs", aliases: []string{"logs"}, args: "ALLOC [TASK]", setup: allocLogs,
		summary: "Print a task's output",
		details: "It prints standard output, or with -f both streams, unless -stdout or -stderr chooses.",
		example: "alloc logs -stderr -tail -n 50 5a417c22",
	}, {
		name: "job logs", args: "JOB", setup: jobLogs,
		summary: "Print both streams of all a job's allocations and runs, in the order of time",
		details: "It includes those that have been collected, for as long as their nodes keep the logs. With -f it also follows those " +
			"that start later.\nIf a node is out of reach, it says so, prints the rest, and exits with 1.",
		example: "job logs -f web\njob logs -timestamps -since 8h -grep 'error|panic' nightly",
	}}
}

// window is the part of a file that the flags ask for.
type window struct {
	follow       bool
	tail         bool
	lines, bytes int64
}

func (c *call) windowFlags() *window {
	var w window
	c.flags.BoolVar(&w.follow, "f", false, "Keep printing what is added")
	c.flags.BoolVar(&w.tail, "tail", false, "Start near the end: with the last 10 lines, or as -n or -c say")
	c.flags.Int64Var(&w.lines, "n", 0, "<lines> Start this many lines before the end")
	c.flags.Int64Var(&w.bytes, "c", 0, "<bytes> Start this many bytes before the end")
	return &w
}

// start returns where to read from, and how many of the lines there to keep; zero keeps all.
func (w *window) start() (origin string, offset, lines int64) {
	switch {
	case w.bytes > 0:
		return "end", w.bytes, 0
	case w.tail || w.lines > 0:
		lines = cmp.Or(max(w.lines, 0), 10)
		return "end", min(lines, 1<<20)*1024 + 64<<10, lines
	}
	return "start", 0, 0
}

// copyLast copies a stream, but of what it holds at first only the last lines.
func copyLast(to io.Writer, from io.Reader, lines int64) error {
	if lines == 0 {
		_, err := io.Copy(to, from)
		return err
	}
	backlog := &backlog{to: to, lines: lines}
	backlog.quiet = time.AfterFunc(time.Second, backlog.release)
	defer time.AfterFunc(2*time.Second, backlog.release).Stop() // for a stream that never pauses
	_, err := io.Copy(backlog, from)
	backlog.release()
	return err
}

// backlog holds a stream's first burst back, to cut it.
type backlog struct {
	sync.Mutex
	to       io.Writer
	lines    int64
	held     []byte
	released bool
	quiet    *time.Timer
}

func (b *backlog) Write(data []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	if b.released {
		return b.to.Write(data)
	}
	b.held = append(b.held, data...)
	b.quiet.Reset(150 * time.Millisecond)
	return len(data), nil
}

func (b *backlog) release() {
	b.Lock()
	defer b.Unlock()
	start := len(bytes.TrimSuffix(b.held, []byte("\n")))
	for n := b.lines; n > 0 && start >= 0; n-- {
		start = bytes.LastIndexByte(b.held[:start], '\n')
	}
	if len(b.held) > 0 {
		_, _ = b.to.Write(b.held[start+1:]) // a broken pipe fails the next write too
	}
	b.held, b.released = nil, true
}

// sourceColours tell tasks apart.
var sourceColours = [...]colour{cyan, green, yellow, "35", "34"}

// logSource is one stream of one task.
type logSource struct{ allocID, task, stream string }

func (c *call) copyLog(ctx context.Context, to io.Writer, s logSource, follow bool, origin string, offset, lines int64) error {
	path := withQuery(route("client/fs/logs/%s", s.allocID), "task", s.task, "type", s.stream, "plain", true, "follow", follow, "origin",
		origin, "offset", offset)
	body, err := c.client.Raw().Response(path, c.query().WithContext(ctx))
	if err != nil {
		return err
	}
	defer body.Close()
	return copyLast(to, body, lines)
}

func allocLogs(c *call) func() error {
	c.verboseFlag()
	choice, w, named := c.allocChoiceFlags(), c.windowFlags(), c.textFlag("task", "<task> The task, if there are several")
	stdout, stderr := c.boolFlag("stdout", "Print standard output"), c.boolFlag("stderr", "Print standard error")
	return func() error {
		alloc, err := c.chosenAlloc(choice, cmp.Or(*named, c.arg(1)))
		if err != nil {
			return err
		}
		task, err := chosenTask(alloc, cmp.Or(*named, c.arg(1)), hasBegun)
		if err != nil {
			return err
		}
		streams := map[string]io.Writer{"stdout": c.Stdout}
		if *stderr && !*stdout {
			streams = map[string]io.Writer{"stderr": c.Stdout}
		} else if *stderr || w.follow && !*stdout {
			streams["stderr"] = c.Stderr
		}
		origin, offset, lines := w.start()
		results := make(chan error)
		for stream, to := range streams {
			go func() {
				results <- c.copyLog(c.ctx, to, logSource{alloc.ID, task, stream}, w.follow, origin, offset, lines)
			}()
		}
		for range streams {
			err = cmp.Or(err, <-results)
		}
		return err
	}
}

// lineWriter writes whole lines, each after a prefix, so that several streams can share a terminal.
type lineWriter struct {
	to      io.Writer
	shared  *sync.Mutex
	prefix  string
	partial []byte
	written int64
}

func (w *lineWriter) Write(data []byte) (int, error) {
	const longest = 64 << 10
	w.written += int64(len(data))
	w.partial = append(w.partial, data...)
	end := bytes.LastIndexByte(w.partial, '\n') + 1
	if len(w.partial) > longest && end == 0 {
		end = len(w.partial)
	}
	return len(data), w.flush(end)
}

func (w *lineWriter) flush(end int) error {
	if end == 0 {
		return nil
	}
	var out bytes.Buffer
	for line := range bytes.Lines(w.partial[:end]) {
		out.WriteString(w.prefix)
		out.Write(bytes.TrimSuffix(line, []byte("\n")))
		out.WriteByte('\n')
	}
	w.partial = slices.Delete(w.partial, 0, end)
	w.shared.Lock()
	defer w.shared.Unlock()
	_, err := w.to.Write(out.Bytes())
	return err
}

// logMerger prints the logs of many tasks.
type logMerger struct {
	*call
	window   window
	task     string // if not empty, the only one
	printing *sync.Mutex
	copies   sync.WaitGroup
	finish   map[logSource]func() // tells a copy that its task has ended
}

func newLogMerger(c *call, printing *sync.Mutex) *logMerger {
	return &logMerger{call: c, printing: printing, finish: map[logSource]func(){}}
}

// update starts on the tasks that have started, and winds up those that have ended.
func (m *logMerger) update(allocs []*api.AllocationListStub) {
	for _, a := range allocs {
		for _, task := range sortedKeys(a.TaskStates) {
			if a.TaskStates[task].StartedAt.IsZero() || m.task != "" && m.task != task {
				continue
			}
			for _, stream := range []string{"stdout", "stderr"} {
				source := logSource{a.ID, task, stream}
				if m.finish[source] == nil {
					m.start(source, model.IsFinished(a.ClientStatus))
				}
				if model.IsFinished(a.ClientStatus) {
					m.finish[source]()
				}
			}
		}
	}
}

func (m *logMerger) start(s logSource, hasEnded bool) {
	ctx, cancel := context.WithCancel(m.ctx)
	w := &lineWriter{to: m.Stdout, shared: m.printing}
	if s.stream == "stderr" {
		w.to = m.Stderr
	}
	w.prefix = m.paintFor(w.to, sourceColours[len(m.finish)/2%len(sourceColours)], m.id(s.allocID)+" "+clean(s.task)+" |") + " "
	m.finish[s] = cancel
	follow := m.window.follow && !hasEnded
	origin, offset, lines := m.window.start()
	run := func() {
		defer cancel()
		var err error
		if !follow {
			err = m.copyLog(m.ctx, w, s, false, origin, offset, lines)
		} else {
			err = m.followLog(ctx, w, s, origin, offset, lines)
		}
		err = cmp.Or(err, w.flush(len(w.partial)))
		if err != nil && m.ctx.Err() == nil && !isNotFound(err) {
			m.printing.Lock()
			defer m.printing.Unlock()
			m.notef("The %s of %s %s is out of reach: %v", s.stream, m.id(s.allocID), s.task, err)
		}
	}
	if m.window.follow {
		m.copies.Go(run)
	} else {
		run()
	}
}

// followLog copies until ctx ends, through restarts of the agent, and then whatever is left.
func (m *logMerger) followLog(ctx context.Context, w *lineWriter, s logSource, origin string, offset, lines int64) error {
	whole := origin == "start"
	for ctx.Err() == nil {
		if err := m.copyLog(ctx, w, s, true, origin, offset, lines); statusOf(err)/100 == 4 && !isNotFound(err) {
			return err
		}
		offset, lines = 0, 0
		if whole {
			offset = w.written
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	if !whole {
		return nil
	}
	return m.copyLog(m.ctx, w, s, false, "start", w.written, 0)
}

// allocsRoute lists a job's allocations, or those of the jobs that it launches.
func allocsRoute(jobID string, launches bool) string {
	if launches {
		return withQuery(route("allocations"), "filter",
			"JobID matches "+strconv.Quote("^"+regexp.QuoteMeta(jobID)+"/(periodic|dispatch)-"))
	}
	return route("job/%s/allocations", jobID)
}
