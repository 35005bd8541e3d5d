package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/term"

	"caravan/internal/feature/why/diagnose"
	"caravan/internal/model"
)

// exitUnplaced says that some allocations found no node.
const exitUnplaced = exitCode(2)

// follower follows what a change leads to, unless -detach was given.
type follower struct {
	*call
	detach bool
}

func (c *call) followFlags() *follower {
	f := &follower{call: c}
	c.flags.BoolVar(&f.detach, "detach", false, "Print the evaluation's ID and return at once")
	c.verboseFlag()
	return f
}

// run follows an evaluation and its rollout. With -detach it prints the message and the evaluation's ID.
func (f *follower) run(evalID, message string) error {
	if !f.detach && evalID != "" {
		return f.followEval(evalID, true)
	}
	if message != "" {
		f.printf("%s", message)
	}
	if evalID != "" {
		f.printf("Evaluation ID: %s", evalID)
	}
	return nil
}

func (c *call) step(format string, args ...any) {
	fmt.Fprintln(c.Stdout, c.paint(bold, "==> "+stamp(time.Now())+": "+clean(fmt.Sprintf(format, args...))))
}

func (c *call) progress(format string, args ...any) {
	c.printf("    %s: %s", stamp(time.Now()), clean(fmt.Sprintf(format, args...)))
}

// evaluation is Nomad's, with Caravan's reasons.
type evaluation struct {
	api.Evaluation
	Findings []model.Finding `json:",omitempty"`
}

func (c *call) followEval(id string, withRollout bool) error {
	c.step("Monitoring evaluation %q", c.id(id))
	var eval evaluation
	err := watch(c, route("evaluation/%s", id), 30*time.Second, func(e evaluation) (bool, error) {
		eval = e
		return e.Status != api.EvalStatusPending, nil
	})
	if err != nil {
		return err
	}
	c.progress("Evaluation triggered by job %q", eval.JobID)
	if err := c.printPlacements(&eval); err != nil {
		return err
	}
	if len(eval.FailedTGAllocs) == 0 {
		c.step("Evaluation %q finished with status %q", c.id(id), eval.Status)
		c.printFindings(eval.Findings)
	} else {
		c.step("Evaluation %q finished with status %q but failed to place all allocations:", c.id(id), eval.Status)
		c.printPlacementFailures("    ", eval.FailedTGAllocs)
		c.printFindings(eval.Findings)
		if eval.BlockedEval != "" {
			c.progress("Evaluation %q waiting for additional capacity to place remainder", c.id(eval.BlockedEval))
		}
	}
	switch {
	case eval.Status == api.EvalStatusFailed:
		return fmt.Errorf("the evaluation failed: %s", eval.StatusDescription)
	case eval.DeploymentID != "" && withRollout:
		return c.followDeployment(eval.DeploymentID, eval.Findings)
	case len(eval.FailedTGAllocs) > 0:
		return exitUnplaced
	}
	return nil
}

func (c *call) printPlacements(eval *evaluation) error {
	const most = 10
	allocs, err := get[[]*api.AllocationListStub](c, route("evaluation/%s/allocations", eval.ID))
	for i, a := range allocs {
		if i == most && !c.verbose {
			c.progress("... and %d more", len(allocs)-most)
			break
		}
		verb := "created"
		if a.CreateIndex < eval.CreateIndex {
			verb = "modified"
		}
		c.progress("Allocation %q %s: node %q, group %q", c.id(a.ID), verb, c.id(a.NodeID), a.TaskGroup)
	}
	if eval.DeploymentID != "" {
		c.progress("Evaluation within deployment: %q", c.id(eval.DeploymentID))
	}
	return err
}

func (c *call) printPlacementFailures(indent string, groups map[string]*api.AllocationMetric) {
	for _, name := range sortedKeys(groups) {
		m := groups[name]
		c.printf("%sTask Group %q (failed to place %s):", indent, name, plural(m.CoalescedFailures+1, "allocation"))
		c.printMetrics(indent+"  ", m)
	}
}

func (c *call) printMetrics(indent string, m *api.AllocationMetric) {
	each := func(counts map[string]int, format string) {
		for _, key := range sortedKeys(counts) {
			c.printf(indent+format, key, counts[key])
		}
	}
	if m.NodesEvaluated == 0 {
		c.printf("%s* No nodes were eligible for evaluation", indent)
	}
	for _, datacenter := range sortedKeys(m.NodesAvailable) {
		if m.NodesAvailable[datacenter] == 0 {
			c.printf("%s* No nodes are available in datacenter %q", indent, datacenter)
		}
	}
	each(m.ClassFiltered, "* Class %q: %d nodes excluded by filter")
	each(m.ConstraintFiltered, "* Constraint %q: %d nodes excluded by filter")
	if m.NodesExhausted > 0 {
		c.printf("%s* Resources exhausted on %d nodes", indent, m.NodesExhausted)
	}
	each(m.ClassExhausted, "* Class %q exhausted on %d nodes")
	each(m.DimensionExhausted, "* Dimension %q exhausted on %d nodes")
}

// liveView shows a few lines that change: redrawn on a terminal, and in a pipe printed once each.
type liveView struct {
	*call
	drawn int
	seen  map[string]bool
}

// durations matches the times in a line that count up or down.
var durations = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(in|for) (\d+h)?(\d+m)?\d+s\b`) })

// timeless returns a line as it stays while only the clock moves.
func timeless(line string) string { return durations().ReplaceAllString(line, "") }

func (v *liveView) show(lines []string) {
	fd, ok := terminal(v.Stdout)
	width, height, err := term.GetSize(fd)
	if !ok || err != nil || width < 20 || v.getenv("TERM") == "dumb" {
		if v.seen == nil {
			v.seen = map[string]bool{}
		}
		for _, line := range lines {
			if !v.seen[timeless(line)] {
				v.seen[timeless(line)] = true
				v.progress("%s", line)
			}
		}
		return
	}
	var rows []string
	for _, line := range lines {
		for part := range slices.Chunk([]rune(clean(line)), width-5) {
			rows = append(rows, "    "+string(part)+"\n")
		}
	}
	rows = rows[:min(len(rows), max(height-2, 1))]
	v.clear()
	fmt.Fprint(v.Stdout, strings.Join(rows, ""))
	v.drawn = len(rows)
}

// withoutRepeats drops a finding's evidence and cure if they stand a few lines above, as they do in a pipe.
func (v *liveView) withoutRepeats(d model.Diagnosis) model.Diagnosis {
	stands := func(part model.Problem) bool {
		lines := findingLines(model.Finding{Problem: part}, true)[1:]
		return !slices.ContainsFunc(lines, func(line string) bool { return !v.seen[timeless(line)] })
	}
	for i, f := range d.Findings {
		if stands(model.Problem{Detail: f.Detail}) {
			d.Findings[i].Detail = ""
		}
		if stands(model.Problem{Cure: f.Cure}) {
			d.Findings[i].Cure = ""
		}
	}
	return d
}

func (v *liveView) clear() {
	if v.drawn > 0 {
		fmt.Fprintf(v.Stdout, "\x1b[%dA\x1b[J", v.drawn)
	}
	v.drawn = 0
}

// checksMayStart is how long a pipe hears nothing of failing checks. Most fail at first, and a pipe cannot take a line back.
const checksMayStart = 10 * time.Second

// followDeployment shows a rollout until it ends. Findings that were printed already are left out.
func (c *call) followDeployment(id string, printed []model.Finding) error {
	c.step("Monitoring deployment %q", c.id(id))
	view := &liveView{call: c}
	var d *api.Deployment
	var findings []model.Finding
	started := time.Now()
	diagnosed := started
	err := watch(c, route("deployment/%s", id), time.Second, func(latest *api.Deployment) (bool, error) {
		d = latest
		if slices.Contains([]string{api.DeploymentStatusSuccessful, api.DeploymentStatusFailed, api.DeploymentStatusCancelled}, d.Status) {
			return true, nil
		}
		if time.Since(diagnosed) >= time.Second {
			findings, diagnosed = c.diagnose(d.JobID).Findings, time.Now()
		}
		lines := c.rolloutLines(d, time.Since(started))
		for _, f := range findings {
			isOld := slices.ContainsFunc(printed, func(p model.Finding) bool { return p.Message == f.Message })
			isEarly := f.Kind == diagnose.KindCheck && time.Since(started) < checksMayStart && !isTerminal(c.Stdout)
			if !isOld && !isEarly {
				lines = append(lines, findingLines(f, false)...)
			}
		}
		view.show(lines)
		return false, nil
	})
	view.clear()
	if err != nil {
		return err
	}
	c.step("Deployment %q %s", c.id(id), d.Status)
	c.printf("")
	c.printDeployment(d)
	if d.Status == api.DeploymentStatusSuccessful {
		return nil
	}
	c.printDiagnosisIfIll(view.withoutRepeats(c.diagnose(d.JobID)))
	next, _ := get[*api.Deployment](c, route("job/%s/deployment", d.JobID))
	if next != nil && next.ID != id && strings.Contains(d.StatusDescription, "- rolling back") {
		c.printf("")
		if err := c.followDeployment(next.ID, findings); err != nil {
			return err
		}
	}
	return exitCode(1)
}

func (c *call) rolloutLines(d *api.Deployment, elapsed time.Duration) []string {
	lines := []string{d.StatusDescription}
	live := isTerminal(c.Stdout)
	if live {
		lines[0] += " (" + brief(elapsed) + ")"
	}
	for _, name := range sortedKeys(d.TaskGroups) {
		g := d.TaskGroups[name]
		wanted, noun := g.DesiredTotal, "healthy"
		awaitsPromotion := g.DesiredCanaries > 0 && !g.Promoted
		if awaitsPromotion {
			wanted, noun = g.DesiredCanaries, "canaries healthy"
		}
		line := fmt.Sprintf("%s: %d of %d %s, %d placed", name, g.HealthyAllocs, wanted, noun, g.PlacedAllocs)
		if g.UnhealthyAllocs > 0 {
			line += fmt.Sprintf(", %d unhealthy", g.UnhealthyAllocs)
		}
		if live {
			const width = 20
			full := min(width*g.HealthyAllocs/max(wanted, 1), width)
			half := max(min(width*g.PlacedAllocs/max(wanted, 1), width)-full, 0)
			line = strings.Repeat("█", full) + strings.Repeat("▒", half) + strings.Repeat("·", width-full-half) + "  " + line
		}
		lines = append(lines, line)
	}
	if strings.Contains(d.StatusDescription, "manual promotion") {
		lines = append(lines, fmt.Sprintf("Once the canaries are healthy, go on with: %s job promote -namespace %s %s",
			c.program, d.Namespace, model.ShellWord(d.JobID)))
	}
	return lines
}

// waitForJob waits until a batch job has ended, and returns its failed task's exit code.
func (c *call) waitForJob(id string) error {
	c.step("Waiting for job %q to finish", id)
	view := &liveView{call: c}
	var result error
	err := watch(c, route("job/%s/allocations", id), time.Second, func(allocs []*api.AllocationListStub) (done bool, err error) {
		done, result, err = c.outcome(id, allocs)
		if !done && err == nil {
			diagnosis := c.diagnose(id)
			lines := []string{diagnosis.Summary}
			for _, f := range diagnosis.Findings {
				lines = append(lines, findingLines(f, false)...)
			}
			view.show(lines)
		}
		return done, err
	})
	view.clear()
	if err != nil {
		return err
	}
	if result == nil {
		c.step("Job %q finished", id)
	} else {
		c.step("Job %q failed (%v)", id, result)
		c.printDiagnosisIfIll(view.withoutRepeats(c.diagnose(id)))
	}
	return result
}

// outcome reports whether a batch job has ended, and with what exit code.
func (c *call) outcome(id string, allocs []*api.AllocationListStub) (done bool, result, err error) {
	if slices.ContainsFunc(allocs, func(a *api.AllocationListStub) bool { return !model.IsFinished(a.ClientStatus) }) {
		return false, nil, nil
	}
	job, err := get[*api.Job](c, route("job/%s", id))
	if err != nil || *job.Status != model.JobStatusDead {
		return false, nil, err
	}
	allocs, err = get[[]*api.AllocationListStub](c, route("job/%s/allocations", id))
	if err != nil {
		return false, nil, err
	}
	sortAllocs(allocs)
	counted := map[string]bool{}
	for _, a := range allocs {
		slot := a.Name
		if *job.Type == model.JobTypeSysBatch {
			slot += a.NodeID
		}
		if !counted[slot] && a.JobVersion == *job.Version && a.ClientStatus != api.AllocClientStatusComplete {
			return true, exitCode(failedTaskCode(a)), nil
		}
		counted[slot] = true
	}
	// A group whose dependency has failed has no allocation to show it.
	if *job.Stop || c.diagnose(id).Verdict == model.VerdictFailing {
		return true, exitCode(1), nil
	}
	return true, nil, nil
}

func failedTaskCode(a *api.AllocationListStub) int {
	for _, name := range sortedKeys(a.TaskStates) {
		for _, event := range slices.Backward(a.TaskStates[name].Events) {
			if !a.TaskStates[name].Failed || event.Type != api.TaskTerminated {
				continue
			}
			if event.ExitCode > 0 && event.ExitCode < 256 {
				return event.ExitCode
			} else if event.Signal > 0 {
				return 128 + event.Signal
			}
		}
	}
	return 1
}
