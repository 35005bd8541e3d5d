package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
	"caravan/internal/model/history"
)

// lineTime has a fixed width, so that lines stay aligned.
const lineTime = "2006-01-02T15:04:05.000Z07:00"

// jobLog prints the merged logs of a job.
type jobLog struct {
	*call
	window                    *window
	span                      *spanFlags
	group, task, alloc, grep  *string
	stdout, stderr, withTimes *bool

	out     *bufio.Writer
	colours map[string]colour // by allocation and task
	cursors map[string]*history.LogCursor
	// heardAt is the server's time when it last said anything, and completeAt when it had first sent all that was stored.
	heardAt, completeAt int64
	printed             bool
	unreached           []history.Unreached
}

func jobLogs(c *call) func() error {
	c.verboseFlag()
	c.flags.BoolVar(&c.asJSON, "json", false, "Print a JSON object for each line")
	c.boolFlag("all", "") // which is how it always is
	l := &jobLog{
		call: c, window: c.windowFlags(), span: c.spanFlags(), colours: map[string]colour{}, cursors: map[string]*history.LogCursor{},
		withTimes: c.boolFlag("timestamps", "Begin each line with its time"),
		grep:      c.textFlag("grep", "<regexp> Only the lines that match; begin it with (?i) to ignore case"),
		group:     c.textFlag("group", "<group> Only this group"), task: c.textFlag("task", "<task> Only this task"),
		alloc:  c.textFlag("alloc", "<alloc> Only this allocation"),
		stdout: c.boolFlag("stdout", "Only standard output"), stderr: c.boolFlag("stderr", "Only standard error"),
	}
	return func() error {
		l.out = bufio.NewWriterSize(c.Stdout, 64<<10)
		span, err := l.span.read()
		if err != nil {
			return err
		}
		if l.window.lines < 0 || l.window.bytes < 0 {
			return errors.New("-n and -c must not be negative")
		}
		var body io.ReadCloser
		jobID, err := c.tryJob(c.args[0], func(id string) (err error) {
			body, err = l.open(id, span, true)
			return err
		})
		if isNotFound(err) && jobID != "" { // the job is there, and the route is not
			return l.printFiles(jobID, func(string) bool { return true })
		} else if err != nil {
			return err
		}
		return l.run(jobID, span, body)
	}
}

func (l *jobLog) open(jobID string, span history.Span, first bool) (io.ReadCloser, error) {
	pairs := append(spanQuery(span), "grep", *l.grep, "group", *l.group, "task", *l.task, "alloc", *l.alloc, "follow", l.window.follow)
	if *l.stdout != *l.stderr {
		pairs = append(pairs, "stream", map[bool]string{true: "stdout", false: "stderr"}[*l.stdout])
	}
	if _, offset, lines := l.window.start(); first && lines > 0 {
		pairs = append(pairs, "tail", lines)
	} else if first && offset > 0 {
		pairs = append(pairs, "tail_bytes", offset)
	}
	return l.client.Raw().Response(withQuery(route("job/%s/logs", jobID), pairs...), l.query())
}

func (l *jobLog) run(jobID string, span history.Span, body io.ReadCloser) error {
	const patience, clockSkew = time.Minute, int64(time.Minute)
	err := l.print(jobID, body)
	// A follower rides out the restart of an agent.
	for lost := time.Now(); l.window.follow && l.completeAt != 0 && time.Since(lost) < patience && l.out.Flush() == nil; {
		l.sleep(500 * time.Millisecond)
		for _, cursor := range l.cursors {
			cursor.Replay()
		}
		body, err = l.open(jobID, history.Span{Since: max(span.Since, l.completeAt, l.heardAt-clockSkew)}, false)
		if statusOf(err)/100 == 4 {
			return err
		} else if err == nil {
			err, lost = l.print(jobID, body), time.Now()
		}
	}
	switch {
	case err != nil:
		return err
	case l.completeAt == 0:
		return errors.New("the answer broke off before its end")
	case slices.ContainsFunc(l.unreached, func(u history.Unreached) bool { return !u.Outdated }):
		return exitCode(1)
	case !l.printed:
		return l.explainSilence(jobID)
	}
	return nil
}

// explainSilence says why nothing was printed, where that may surprise.
func (l *jobLog) explainSilence(jobID string) error {
	job, err := get[*api.Job](l.call, route("job/%s", jobID))
	if err != nil {
		l.notef("No lines were found.")
		return nil
	}
	var known []string
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			known = append(known, *group.Name+"/"+task.Name)
		}
	}
	if !slices.ContainsFunc(job.TaskGroups, func(g *api.TaskGroup) bool {
		return cmp.Or(*l.group, *g.Name) == *g.Name && slices.ContainsFunc(g.Tasks, func(t *api.Task) bool { return cmp.Or(*l.task, t.Name) == t.Name })
	}) {
		return fmt.Errorf("the job has no such group or task, only %s", cell(known))
	}
	if *l.alloc != "" {
		l.notef("No lines were found of an allocation whose ID begins with %q.", *l.alloc)
	} else if d := l.diagnose(jobID); d.Verdict == model.VerdictFailing || d.Verdict == model.VerdictWaiting {
		l.notef("No lines were found. To see how the job stands, run: %s", model.Command(*job.Namespace, "why", jobID))
	} else {
		l.notef("No lines were found.")
	}
	return nil
}

func (l *jobLog) print(jobID string, body io.ReadCloser) error {
	defer body.Close()
	in := bufio.NewReaderSize(body, 64<<10)
	for {
		text, err := in.ReadBytes('\n')
		var f history.LogFrame
		if err == io.EOF && len(text) == 0 {
			return l.out.Flush()
		} else if err := cmp.Or(err, json.Unmarshal(text, &f)); err != nil {
			return errors.Join(l.out.Flush(), fmt.Errorf("the answer broke off: %w", err))
		}
		l.take(jobID, &f)
		if in.Buffered() == 0 {
			if err := l.out.Flush(); err != nil {
				return err
			}
		}
	}
}

func (l *jobLog) take(jobID string, f *history.LogFrame) {
	if f.NodeID != "" && l.cursors[f.NodeID] == nil {
		l.cursors[f.NodeID] = &history.LogCursor{}
	}
	switch {
	case f.Unreached != nil:
		l.noteUnreached(jobID, *f.Unreached)
	case f.NodeID == "":
		l.heardAt = f.Time
		if f.Complete {
			l.completeAt = cmp.Or(l.completeAt, f.Time)
		}
	case !l.cursors[f.NodeID].Admit(f):
	case f.Gap != "":
		_ = l.out.Flush() // the next one fails too
		l.notef("Lines of %s %s %s are missing here: %s", l.id(f.AllocID), f.Task, f.Stream, f.Gap)
	default:
		l.printLines(f)
	}
}

func (l *jobLog) noteUnreached(jobID string, node history.Unreached) {
	_ = l.out.Flush()
	onNode := func(id string) bool { return id == node.NodeID }
	known := slices.ContainsFunc(l.unreached, func(u history.Unreached) bool { return onNode(u.NodeID) })
	switch {
	case !node.Outdated || l.needsTimes():
		node.Outdated = false
		l.notef("The logs on node %s (%s) are missing: %s", node.NodeName, l.id(node.NodeID), node.Reason)
	case known:
	case l.window.follow:
		go func() { _ = l.printFiles(jobID, onNode) }() // it says what it cannot read
	case l.printFiles(jobID, onNode) != nil:
		node.Outdated = false
	}
	l.unreached, l.printed = append(l.unreached, node), true
}

func (l *jobLog) printLines(f *history.LogFrame) {
	if i := slices.IndexFunc(l.unreached, func(u history.Unreached) bool { return u.NodeID == f.NodeID }); i >= 0 && l.window.follow {
		_ = l.out.Flush()
		l.notef("Node %s is back.", l.unreached[i].NodeName)
		l.unreached = slices.DeleteFunc(l.unreached, func(u history.Unreached) bool { return u.NodeID == f.NodeID })
	}
	l.printed = true
	at := time.Unix(0, f.Time)
	if l.asJSON {
		encoder := json.NewEncoder(l.out)
		encoder.SetEscapeHTML(false)
		for line := range bytes.Lines(f.Lines()) {
			_ = encoder.Encode(struct {
				Time                                              time.Time
				JobID, Group, Task, Stream, AllocID, NodeID, Text string
			}{at, f.JobID, f.Group, f.Task, f.Stream, f.AllocID, f.NodeID, string(line[:len(line)-1])}) // the flush tells of a failure
		}
		return
	}
	source := l.id(f.AllocID) + " " + clean(f.Task)
	if l.colours[source] == "" {
		l.colours[source] = sourceColours[len(l.colours)%len(sourceColours)]
	}
	bar := l.colours[source]
	if f.Stream == "stderr" {
		bar = red
	}
	prefix := l.paint(l.colours[source], source) + " " + l.paint(bar, "|") + " "
	if *l.withTimes {
		prefix = l.paint(faint, at.Format(lineTime)) + " " + prefix
	}
	for line := range bytes.Lines(f.Lines()) {
		_, _ = l.out.WriteString(prefix)
		_, _ = l.out.Write(line)
	}
}

func (l *jobLog) needsTimes() bool {
	return *l.withTimes || l.asJSON || *l.grep+*l.alloc+*l.span.since+*l.span.until != "" || *l.stdout != *l.stderr
}

// printFiles prints the log files on some nodes one by one, which is all that Nomad and the first release offer.
func (l *jobLog) printFiles(jobID string, onNode func(nodeID string) bool) error {
	job, err := get[*api.Job](l.call, route("job/%s", jobID))
	if err != nil {
		return err
	}
	if l.needsTimes() {
		return errors.New("this cluster keeps no times of lines, so only -f, -tail, -n, -c, -group and -task work with it")
	}
	m := newLogMerger(l.call, &sync.Mutex{})
	m.window, m.task = *l.window, *l.task
	path := allocsRoute(jobID, job.IsPeriodic() || job.IsParameterized())
	return watch(l.call, path, time.Minute, func(allocs []*api.AllocationListStub) (bool, error) {
		allocs = slices.DeleteFunc(allocs, func(a *api.AllocationListStub) bool {
			return !onNode(a.NodeID) || *l.group != "" && a.TaskGroup != *l.group
		})
		sortAllocs(allocs)
		slices.Reverse(allocs)
		m.update(allocs)
		m.window = window{follow: l.window.follow} // later tasks are shown from their start
		return !l.window.follow, nil
	})
}
