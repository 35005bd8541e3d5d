package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"caravan/internal/model"
	"caravan/internal/model/history"
)

const (
	// chartWidth is the steps of a chart in a table, and wideChart those of one by itself.
	chartWidth, wideChart = 20, 60
	liveSpan, redrawEvery = 5 * time.Minute, 2 * time.Second
)

// topView is one run of top.
type topView struct {
	*call
	span history.Span
	// job or node is what it keeps to, if anything.
	job, node string
	byAlloc   bool
}

func top(c *call) func() error {
	c.formatFlags()
	times, once := c.spanFlags(), c.boolFlag("once", "Print once, on a terminal too")
	byAlloc := c.boolFlag("allocs", "Show each allocation apart (default: for a job)")
	return func() (err error) {
		v := &topView{call: c, byAlloc: *byAlloc}
		v.span, err = times.read()
		if err != nil {
			return err
		}
		m, err := v.first()
		if err != nil {
			return err
		}
		if isTerminal(c.Stdout) && !*once && !c.wantsData() && v.span == (history.Span{}) {
			return v.live(m)
		}
		err = c.show(m, nil, func() { v.print(m) })
		for _, node := range m.Unreached {
			c.notef("The measurements of node %s (%s) are missing: %s", node.NodeName, c.id(node.NodeID), node.Reason)
			err = cmp.Or(err, error(exitCode(1)))
		}
		return err
	}
}

// first finds what the argument names, and reads its measurements.
func (v *topView) first() (m *history.Measurements, err error) {
	if len(v.args) == 0 {
		v.inAllUnlessNamed()
		return v.read()
	}
	v.job = v.args[0]
	if m, err := v.read(); !isNotFound(err) {
		return m, err
	}
	v.job = ""
	if node, noNode := v.findNode(v.args[0]); noNode == nil {
		v.node = node
		v.inAllUnlessNamed()
		return v.read()
	}
	job, err := v.findJob(v.args[0])
	if errors.As(err, new(missing)) {
		return nil, fmt.Errorf("%w\nNor is there a node of that name or ID", err)
	} else if err != nil {
		return nil, err
	}
	v.job = *job.ID
	return v.read()
}

func (v *topView) read() (*history.Measurements, error) {
	pairs := append(spanQuery(v.span), "job", v.job, "node", v.node, "points", wideChart)
	if v.span.Since == 0 {
		pairs = append(pairs, "since", time.Unix(0, cmp.Or(v.span.Until, time.Now().UnixNano())).Add(-liveSpan).UTC().Format(time.RFC3339))
	}
	if v.byAlloc || v.job != "" && !v.given("allocs") {
		pairs = append(pairs, "by", "alloc")
	}
	return get[*history.Measurements](v.call, withQuery(route("measurements"), pairs...))
}

// live redraws the screen until it is interrupted.
func (v *topView) live(m *history.Measurements) error {
	ctx, stop := signal.NotifyContext(v.ctx, os.Interrupt)
	defer stop()
	v.ctx = ctx
	screen := v.Stdout
	fd, _ := terminal(screen)
	for err := error(nil); ctx.Err() == nil; {
		var page bytes.Buffer
		v.Stdout = &page
		if err != nil {
			v.printf("These figures are old: %v", err)
		}
		for _, node := range m.Unreached {
			v.printf("Node %s is missing: %s", node.NodeName, node.Reason)
		}
		v.print(m)
		fmt.Fprint(screen, "\x1b[H\x1b[J"+fitted(page.String(), fd))
		v.sleep(redrawEvery)
		var next *history.Measurements
		next, err = v.read()
		if err == nil {
			m = next
		}
	}
	return nil
}

// fitted cuts a page to the size of a terminal.
func fitted(page string, fd int) string {
	width, height, err := term.GetSize(fd)
	lines := strings.Split(strings.TrimSuffix(page, "\n"), "\n")
	if err != nil || width < 20 || height < 5 {
		return page
	}
	if len(lines) >= height {
		lines = append(lines[:height-2], fmt.Sprintf("… and %d more lines, which -once prints", len(lines)-height+2))
	}
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.*s", width-1, line)
	}
	return strings.Join(lines, "\n") + "\n"
}

func (v *topView) print(m *history.Measurements) {
	of := func(kind string) []*history.Series {
		return slices.DeleteFunc(slices.Clone(m.Series), func(s *history.Series) bool { return s.Kind != kind })
	}
	if len(m.Series) == 0 {
		v.printf("Nothing was measured in that time. A node measures every few seconds, and keeps that for a week.")
		return
	}
	g := newGauges(m, v.span != history.Span{})
	figures := "the latest"
	if g.means {
		figures = "means"
	}
	v.printf("From %s to %s. Figures are %s; CPU is in MHz, and memory is without cache.", stampNanos(m.Since), stampNanos(g.timeOf(g.steps())), figures)
	v.printNodes(g, of(history.OfNode))
	v.printTasks(g, of(history.OfTask))
	v.printTraffic(g, of(history.OfMesh), of(history.OfIngress))
	if v.job != "" {
		v.printCharts(g, of(history.OfTask))
	} else if v.node != "" {
		v.printCharts(g, of(history.OfNode))
	}
	if len(m.Advice) > 0 {
		v.heading("Reservations")
	}
	for _, a := range m.Advice {
		v.printf("%s %s/%s: %s; try %s = %d", qualified(a.Namespace, a.JobID), a.Group, a.Task, a.Message, a.Resource, a.Suggested)
	}
	if m.Truncated {
		v.printf("\nThere are more series than one answer holds. Name a job or a node, or give -allocs=false.")
	}
}

func (v *topView) printNodes(g gauges, nodes []*history.Series) {
	if len(nodes) == 0 {
		return
	}
	v.printf("")
	v.table("Node|CPU|CPU Chart|Memory|Memory Chart|Cache|Disk|Disk Read, Write|Network In, Out", rowsOf(nodes, func(s *history.Series) row {
		return row{
			s.NodeName, g.text(s, history.CPU) + " of " + latest(s, history.CPULimit), chart(s.Of(history.CPU), chartWidth),
			g.text(s, history.Memory) + " of " + latest(s, history.MemoryLimit), chart(s.Of(history.MemoryPeak), chartWidth),
			g.text(s, history.Cache), latest(s, history.DiskUsed) + " of " + latest(s, history.DiskSize),
			g.both(s, history.DiskRead, history.DiskWrite), g.both(s, history.NetIn, history.NetOut),
		}
	}))
}

func (v *topView) printTasks(g gauges, tasks []*history.Series) {
	if len(tasks) == 0 {
		return
	}
	if tasks[0].AllocID == "" {
		slices.SortStableFunc(tasks, func(a, b *history.Series) int { return cmp.Compare(g.value(b, history.CPU), g.value(a, history.CPU)) })
	} else {
		slices.SortStableFunc(tasks, func(a, b *history.Series) int {
			return cmp.Or(strings.Compare(a.Group+" "+a.Task, b.Group+" "+b.Task), firstStep(a)-firstStep(b))
		})
	}
	which := "Count"
	if tasks[0].AllocID+tasks[0].NodeName != "" {
		which = "Allocation"
	}
	v.printf("")
	header := "Job|Task|" + which + "|CPU|CPU Chart|Throttled|Memory|Peak|Memory Chart|Cache|Disk|Disk Read, Write|Network In, Out"
	v.table(header, rowsOf(tasks, func(s *history.Series) row {
		instance := g.text(s, history.Instances)
		if count := g.value(s, history.Instances); count > 0 && !g.means { // one may have run for a part of the step
			instance = fmt.Sprint(max(1, math.Ceil(count-0.01)))
		}
		if s.NodeName != "" {
			instance = cmp.Or(v.id(s.AllocID), "runs") + " on " + s.NodeName
		}
		return row{
			qualified(s.Namespace, model.FamilyOf(s.JobID)), s.Group + "/" + s.Task, instance,
			g.text(s, history.CPU), chart(s.Of(history.CPU), chartWidth), g.text(s, history.Throttled), g.text(s, history.Memory),
			highest(s, history.MemoryPeak) + " of " + latest(s, history.MemoryLimit), chart(s.Of(history.MemoryPeak), chartWidth),
			g.text(s, history.Cache), g.text(s, history.DiskUsed), g.both(s, history.DiskRead, history.DiskWrite), g.both(s, history.NetIn, history.NetOut),
		}
	}))
}

func (v *topView) printTraffic(g gauges, mesh, ingress []*history.Series) {
	if len(mesh) > 0 {
		v.printf("")
		v.table("Caller|Service|Connections|Chart|Open|Refused|Failed|Bytes In, Out", rowsOf(mesh, func(s *history.Series) row {
			return row{
				qualified(s.CallerNamespace, s.Caller), qualified(s.Namespace, s.Service), g.text(s, history.Connections),
				chart(s.Of(history.Connections), chartWidth), g.text(s, history.Open), g.text(s, history.Refusals), g.text(s, history.Errors),
				g.both(s, history.NetIn, history.NetOut),
			}
		}))
	}
	if len(ingress) > 0 {
		v.printf("")
		v.table("Route|Service|Requests|Chart|4xx|5xx|Latency", rowsOf(ingress, func(s *history.Series) row {
			return row{
				s.Route, qualified(s.Namespace, s.Service), g.text(s, history.Requests), chart(s.Of(history.Requests), chartWidth),
				g.text(s, history.Refusals), g.text(s, history.Errors), g.text(s, history.Latency),
			}
		}))
	}
}

// printCharts gives, for a node or for each task, the highest CPU and memory in each step, and when those were highest of all.
func (v *topView) printCharts(g gauges, all []*history.Series) {
	byName := map[string][]*history.Series{}
	for _, s := range all {
		name := cmp.Or(strings.Trim(s.Group+"/"+s.Task, "/"), s.NodeName)
		byName[name] = append(byName[name], s)
	}
	var rows []row
	for _, name := range sortedKeys(byName) {
		for _, metric := range []history.Metric{history.CPUPeak, history.MemoryPeak} {
			if points := envelope(byName[name], metric, g.steps()); slices.ContainsFunc(points, func(p float32) bool { return p >= 0 }) {
				rows = append(rows, row{name, strings.TrimSuffix(metric.String(), "Peak"), chart(points, wideChart), g.course(points, metric)})
			}
		}
	}
	if len(rows) > 0 {
		v.printf("")
		v.table(fmt.Sprintf("Of|Highest|Chart, in Steps of %s|Course", brief(g.Step)), rows)
	}
}
