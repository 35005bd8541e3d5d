package place

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"caravan/internal/model"
	"caravan/internal/suggest"
)

// KindPlacement is the Kind of every problem that Explain reports.
const KindPlacement = "placement"

// Explain says why Place found no node for a request: in Nomad's counts, and in
// words. If among is not nil, it speaks of those nodes alone.
func (p *Placer) Explain(r Request, among []string) (*model.AllocationMetric, []model.Problem) {
	defer p.vacate(r.Replaces)(false)
	metrics := p.newMetrics()
	var closed, elsewhere []*host
	refused, exhausted := map[refusal][]*host{}, map[string][]*host{}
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
			continue
		case why != nil:
			refused[*why] = append(refused[*why], h)
			metrics.NodesFiltered++
			bump(&metrics.ConstraintFiltered, why.key, 1)
			countClass(&metrics.ClassFiltered, h)
		case h.lacks(p.ask) != "":
			dimension := h.lacks(p.ask)
			exhausted[dimension] = append(exhausted[dimension], h)
			metrics.NodesExhausted++
			bump(&metrics.DimensionExhausted, dimension, 1)
			countClass(&metrics.ClassExhausted, h)
		}
		metrics.NodesEvaluated++
	}

	var problems []model.Problem
	for _, dimension := range slices.Sorted(maps.Keys(exhausted)) {
		problems = append(problems, p.exhaustion(dimension, exhausted[dimension]))
	}
	reasons := slices.SortedFunc(maps.Keys(refused), func(a, b refusal) int {
		return cmp.Or(len(refused[b])-len(refused[a]), strings.Compare(a.key+a.subject, b.key+b.subject), cmp.Compare(a.kind, b.kind))
	})
	for _, why := range reasons[:min(len(reasons), mostListed)] {
		problems = append(problems, describeRefusal(why, refused[why], metrics.NodesEvaluated))
	}
	if len(closed) > 0 {
		problems = append(problems, describeClosed(closed))
	} else if metrics.NodesEvaluated == 0 {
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

func (p *Placer) exhaustion(dimension string, hosts []*host) model.Problem {
	short := func(what, unit, setting string, of func(Size) int64) model.Problem {
		free := func(h *host) int64 { return of(h.total) - of(h.used) }
		roomiest := slices.MaxFunc(hosts, func(a, b *host) int { return cmp.Compare(free(a), free(b)) })
		asked := of(p.ask.sizeOn(roomiest))
		problem := model.Problem{
			Message: fmt.Sprintf("asks for %d %s of %s; the most that is free is %d %s, on node %s (%s short of %s)",
				asked, unit, what, max(0, free(roomiest)), unit, roomiest.node.Name, nodes(len(hosts)), what),
			Cure: fmt.Sprintf("It is waiting for room: lower %s, stop other work or add a node.", setting),
		}
		if !slices.ContainsFunc(hosts, func(h *host) bool { return of(h.total) >= asked }) {
			problem.Cure = fmt.Sprintf("It is waiting for room, but no such node is large enough even when empty: lower %s or add a larger node.", setting)
		}
		return problem
	}
	switch dimension {
	case lacksCPU:
		return short("CPU", "MHz", "resources.cpu", func(s Size) int64 { return s.CPU })
	case lacksMemory:
		return short("memory", "MiB", "resources.memory", func(s Size) int64 { return s.Memory })
	case lacksDisk:
		return short("disk", "MiB", "ephemeral_disk.size", func(s Size) int64 { return s.Disk })
	case lacksCores:
		roomiest := slices.MaxFunc(hosts, func(a, b *host) int { return len(a.freeCores()) - len(b.freeCores()) })
		return model.Problem{
			Message: fmt.Sprintf("asks for %d whole cores; the most that are free is %d, on node %s", p.ask.cores, len(roomiest.freeCores()), roomiest.node.Name),
			Cure:    "It is waiting for room: lower resources.cores, use resources.cpu or add a node.",
		}
	case lacksSlots:
		return model.Problem{Message: "node_max_allocs is reached on " + names(hosts), Cure: "Raise it in the client's configuration, or add a node."}
	case lacksDynamicPorts:
		return model.Problem{Message: "no dynamic port is left on " + names(hosts), Cure: "Widen min_dynamic_port to max_dynamic_port, or add a node."}
	}
	return model.Problem{
		Message: fmt.Sprintf("static port %s is in use or reserved on %s", strings.TrimPrefix(dimension, portCollision), names(hosts)),
		Cure:    "A node has each static port once: use a dynamic port, stop what holds it or add a node.",
	}
}

func describeRefusal(why refusal, hosts []*host, of int) model.Problem {
	share := fmt.Sprintf("%d of %s", len(hosts), nodes(of))
	switch why.kind {
	case refusedDriver:
		return model.Problem{
			Message: fmt.Sprintf("driver %q is not usable on %s", why.subject, share),
			Detail: "They say: " + common(hosts, func(n *model.Node) string {
				return cmp.Or(model.Val(n.Drivers[why.subject]).HealthDescription, "no such driver")
			}),
			Cure: "Enable or repair the driver on a node, or choose another." + suggest.Hint(why.subject, slices.Sorted(maps.Keys(hosts[0].node.Drivers))),
		}
	case refusedVolume:
		return model.Problem{
			Message: fmt.Sprintf("host volume %q is missing or read-only on %s", why.subject, share),
			Cure:    "Add a host_volume block of that name to a client's configuration, or create the volume in the job's namespace.",
		}
	case refusedAccess:
		return model.Problem{
			Message: fmt.Sprintf("host volume %s on %s", why.subject, share),
			Cure:    "Change the volume block's access_mode, or add a capability block to the volume.",
		}
	case refusedWriter:
		return model.Problem{
			Message: fmt.Sprintf("host volume %q has another writer on %s, and one of the two is a single writer", why.subject, share),
			Cure:    "It is waiting for the other to stop. To share the volume, use access_mode \"single-node-multi-writer\" in both.",
		}
	case refusedSticky:
		return model.Problem{
			Message: fmt.Sprintf("sticky volume %q keeps it from %s", why.subject, share),
			Cure:    "Make room on the node that holds its data, or give the data up: purge that node, or delete the volume's claim.",
		}
	case refusedNetwork:
		return model.Problem{
			Message: fmt.Sprintf("network mode %q is not offered by %s", why.subject, share),
			Cure:    "Bridge mode needs a client that runs as root; a cni/ mode needs its file in cni_config_dir.",
		}
	case refusedHostNetwork:
		return model.Problem{Message: fmt.Sprintf("%s on %s", why.key, share), Cure: "Add a host_network block of that name to a client's configuration."}
	case refusedDistinct:
		return model.Problem{Message: fmt.Sprintf("%s rules out %s", why.key, share), Cure: "Lower the count, loosen the constraint or add a node."}
	case refusedOldNode:
		return model.Problem{
			Message: fmt.Sprintf("needs %s, which the older Caravan on %s lacks", why.subject, names(hosts)),
			Cure:    "Upgrade Caravan on a node and restart its agent. Its tasks go on meanwhile.",
		}
	case refusedUnsupported:
		return model.Problem{Message: fmt.Sprintf("needs %s, which Caravan does not support", why.subject), Cure: "Remove the block; for storage, use a host volume."}
	}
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

func describeClosed(hosts []*host) model.Problem {
	return model.Problem{
		Message: "no new work goes to " + names(hosts),
		Detail: "They are: " + common(hosts, func(n *model.Node) string {
			switch {
			case n.Status != model.NodeReady:
				return n.Status
			case n.DrainStrategy != nil:
				return "draining"
			}
			return n.SchedulingEligibility
		}),
		Cure: "Start the node's agent, or run: caravan node eligibility -enable NODE",
	}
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
