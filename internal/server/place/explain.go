package place

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"caravan/internal/base/suggest"
	"caravan/internal/model"
)

// KindPlacement is the Kind of every problem that Explain reports.
const KindPlacement = "placement"

// Explain says why Place found no node for a request: in Nomad's counts, and in
// words. If among is not nil, it speaks of those nodes alone.
func (p *Placer) Explain(r Request, among []string) (*model.AllocationMetric, []model.Problem) {
	defer p.vacate(r.Replaces)(false)
	metrics := p.newMetrics()
	var closed, suited, elsewhere []*host // the suited are closed, and no rule keeps the group from them
	refused, exhausted := map[refusal][]*host{}, map[shortage][]*host{}
	hosts := p.cluster.hosts
	if among != nil {
		hosts = nil
		for _, id := range among {
			hosts = append(hosts, p.cluster.byID[id])
		}
	}
	for _, h := range hosts {
		why := p.refusal(h, r)
		switch {
		case why != nil && why.kind == refusedElsewhere:
			elsewhere = append(elsewhere, h)
			continue
		case !h.schedulable:
			closed = append(closed, h)
			if why == nil {
				suited = append(suited, h)
			}
			continue
		case why != nil:
			refused[*why] = append(refused[*why], h)
			metrics.NodesFiltered++
			bump(&metrics.ConstraintFiltered, why.key, 1)
			countClass(&metrics.ClassFiltered, h)
		case !h.fits(p.ask):
			short := h.shortage(p.ask)
			exhausted[short] = append(exhausted[short], h)
			metrics.NodesExhausted++
			bump(&metrics.DimensionExhausted, short.dimension, 1)
			countClass(&metrics.ClassExhausted, h)
		}
		metrics.NodesEvaluated++
	}

	var problems []model.Problem
	shortages := slices.SortedFunc(maps.Keys(exhausted), func(a, b shortage) int { return strings.Compare(a.dimension, b.dimension) })
	for _, short := range shortages {
		problems = append(problems, short.of.explain(short.dimension, exhausted[short]))
	}
	reasons := slices.SortedFunc(maps.Keys(refused), func(a, b refusal) int {
		return cmp.Or(len(refused[b])-len(refused[a]), strings.Compare(a.key+a.subject, b.key+b.subject),
			strings.Compare(a.kind.message, b.kind.message))
	})
	for _, why := range reasons[:min(len(reasons), mostListed)] {
		problem := describeRefusal(why, refused[why], metrics.NodesEvaluated)
		if why.kind == refusedVolume {
			p.pointToData(&problem, why.subject, closed)
		}
		problems = append(problems, problem)
	}
	switch {
	case len(suited) > 0 && len(exhausted) == 0: // then the rules are likely right, and those nodes are the cause
		problems = slices.Insert(problems, 0, describeClosed(suited))
	case len(closed) > 0:
		problems = append(problems, describeClosed(closed))
	case metrics.NodesEvaluated == 0:
		problems = append(problems, p.describeNoNodes(elsewhere))
	}
	for i := range problems {
		problems[i].Kind = KindPlacement
	}
	return metrics, problems
}

// Shortfall adds to metrics what the allocations that were not placed lacked.
func (ask *Ask) Shortfall(metrics *model.AllocationMetric, unplaced int) {
	metrics.CoalescedFailures = max(0, unplaced-1)
	cpu, memory := metrics.DimensionExhausted[lacksCPU] > 0, metrics.DimensionExhausted[lacksMemory] > 0
	if !cpu && !memory {
		return
	}
	metrics.ResourcesExhausted = map[string]*model.Resources{}
	for _, task := range ask.group.Tasks {
		lacking := &model.Resources{}
		if cpu {
			lacking.CPU = task.Resources.CPU * unplaced
		}
		if memory {
			lacking.MemoryMB = task.Resources.MemoryMB * unplaced
		}
		metrics.ResourcesExhausted[task.Name] = lacking
	}
}

func countClass(counts *map[string]int, h *host) {
	if h.node.NodeClass != "" {
		bump(counts, h.node.NodeClass, 1)
	}
}

func describeRefusal(why refusal, hosts []*host, of int) model.Problem {
	share := fmt.Sprintf("%d of %s", len(hosts), nodes(of))
	if why.kind.describe != nil {
		return why.kind.describe(why, hosts, share)
	}
	return model.Problem{Message: fmt.Sprintf(why.kind.message, why.subject, share), Cure: why.kind.cure}
}

func describeDriver(why refusal, hosts []*host, share string) model.Problem {
	hint := ""
	if known := hosts[0].node.Drivers; known[why.subject] == nil {
		hint = suggest.Hint(why.subject, slices.Sorted(maps.Keys(known)))
	}
	return model.Problem{
		Message: fmt.Sprintf("driver %q is not usable on %s", why.subject, share),
		Detail: "They say: " + common(hosts, func(n *model.Node) string {
			return cmp.Or(model.Val(n.Drivers[why.subject]).HealthDescription, "no such driver")
		}),
		Cure: "Enable or repair the driver on a node, or choose another." + hint,
	}
}

func describeOldNode(why refusal, hosts []*host, _ string) model.Problem {
	return model.Problem{
		Message: fmt.Sprintf("needs %s, which the older Caravan on %s lacks", why.subject, names(hosts)),
		Cure:    "Upgrade Caravan on a node and restart its agent. Its tasks go on meanwhile.",
	}
}

func describeConstraint(why refusal, hosts []*host, share string) model.Problem {
	return model.Problem{
		Message: fmt.Sprintf("constraint %s rules out %s", strings.TrimSpace(why.key), share),
		Detail: fmt.Sprintf("Their %s is: %s", why.subject, common(hosts, func(n *model.Node) string {
			if value, found := Resolve(why.subject, n); found {
				return fmt.Sprintf("%q", value)
			}
			return "not set"
		})),
		Cure: "Change the constraint, or add a node that meets it.",
	}
}

const closedPrefix = "no new work goes to "

// IsAboutClosedNodes reports whether a problem is the one that lists the nodes that take no work.
func IsAboutClosedNodes(problem model.Problem) bool {
	return strings.HasPrefix(problem.Message, closedPrefix)
}

// describeClosed gives one cure for each state that the nodes are in.
func describeClosed(hosts []*host) model.Problem {
	var cures []string
	cured := map[string]bool{}
	for _, h := range hosts {
		if _, cure, command := closure(h.node); !cured[cure] {
			cured[cure] = true
			cures = append(cures, cure+command)
		}
	}
	slices.Sort(cures)
	for i := range len(cures) - 1 {
		cures[i] = strings.TrimSuffix(cures[i], ".") + "."
	}
	return model.Problem{
		Message: closedPrefix + names(hosts),
		Detail: "They are: " + common(hosts, func(n *model.Node) string {
			state, _, _ := closure(n)
			return state
		}),
		Cure: strings.Join(cures, " "),
	}
}

// closure says why a node takes no work, and what would have it take some.
func closure(n *model.Node) (state, cure, command string) {
	switch {
	case n.StatusDescription == model.EnrolmentRevoked:
		return "shut out, since " + n.StatusDescription, "Start the node's agent with a new token from: ", "caravan join-token create"
	case n.Status != model.NodeReady:
		return n.Status, "Start the node's agent.", ""
	case n.DrainStrategy != nil:
		return "draining", "To end the drain and have the node take work, run: ", "caravan node drain -disable " + model.ShortID(n.ID)
	}
	state = n.SchedulingEligibility
	if wasDrained(n) {
		state += " after a drain"
	}
	return state, "To make the node eligible, run: ", "caravan node eligibility -enable " + model.ShortID(n.ID)
}

// wasDrained reports whether a drain is what last changed a node's eligibility.
func wasDrained(n *model.Node) bool {
	for _, event := range slices.Backward(n.Events) {
		if event.Subsystem == "Drain" || strings.Contains(event.Message, "eligible") {
			return event.Subsystem == "Drain"
		}
	}
	return false
}

func (p *Placer) describeNoNodes(elsewhere []*host) model.Problem {
	if len(elsewhere) == 0 {
		return model.Problem{Message: "the cluster has no nodes", Cure: "Start an agent with the client enabled."}
	}
	job := p.ask.job
	return model.Problem{
		Message: fmt.Sprintf("no node is in datacenter %s of node pool %q", strings.Join(job.Datacenters, " or "), job.NodePool),
		Detail: "There are nodes in: " + common(elsewhere, func(n *model.Node) string {
			return fmt.Sprintf("datacenter %s of pool %q", n.Datacenter, n.NodePool)
		}),
		Cure: "Change the job's datacenters or node_pool, or add a node there.",
	}
}

// mostListed bounds every list in an explanation.
const mostListed = 5

// common lists the most frequent answers among nodes, each with its count.
func common(hosts []*host, answer func(*model.Node) string) string {
	counts := map[string]int{}
	for _, h := range hosts {
		counts[answer(h.node)]++
	}
	answers := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	return listed(len(answers), func(i int) string { return fmt.Sprintf("%s (%d)", answers[i], counts[answers[i]]) })
}

func names(hosts []*host) string {
	return nodes(len(hosts)) + ": " + listed(len(hosts), func(i int) string { return hosts[i].node.Name })
}

func listed(n int, item func(int) string) string {
	var items []string
	for i := range min(n, mostListed) {
		items = append(items, item(i))
	}
	if n > mostListed {
		items = append(items, fmt.Sprintf("and %d more", n-mostListed))
	}
	return strings.Join(items, ", ")
}

func nodes(n int) string {
	if n == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", n)
}
