package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/units"
	"caravan/internal/model"
)

func allocCommands() []*command {
	return []*command{
		{
			name: "alloc status", aliases: []string{"alloc-status"}, args: "[ALLOC]", setup: allocStatus,
			summary: "Show an allocation and its tasks' events",
			example: "alloc status 5a417c22",
		},
		{
			name: "alloc checks", args: "ALLOC", setup: allocChecks,
			summary: "Show the latest result of each check",
			example: "alloc checks 5a417c22",
		},
		{
			name: "alloc restart", args: "ALLOC [TASK]", setup: allocRestart,
			summary: "Restart an allocation's tasks where they are",
			example: "alloc restart -task nginx 5a417c22",
		},
		{
			name: "alloc signal", args: "ALLOC [TASK]", setup: allocSignal,
			summary: "Send a signal to an allocation's tasks",
			example: "alloc signal -s SIGHUP 5a417c22",
		},
		{
			name: "alloc stop", args: "ALLOC", setup: allocStop,
			summary: "Stop an allocation, so that it is replaced",
			example: "alloc stop 5a417c22",
		},
	}
}

// onAlloc runs an action on the allocation that the first argument names.
func (c *call) onAlloc(action func(alloc *api.Allocation) error) func() error {
	return func() error {
		alloc, err := c.findAlloc(c.args[0])
		if err != nil {
			return err
		}
		return action(alloc)
	}
}

func (c *call) printAllocs(allocs []*api.AllocationListStub) {
	switch {
	case len(allocs) == 0:
		c.printf("No allocations placed")
	case c.verbose:
		c.table("ID|Eval ID|Node ID|Node Name|Task Group|Version|Desired|Status|Created|Modified",
			rowsOf(allocs, func(a *api.AllocationListStub) row {
				return row{
					a.ID, a.EvalID, a.NodeID, a.NodeName, a.TaskGroup, a.JobVersion, a.DesiredStatus, a.ClientStatus,
					c.age(a.CreateTime), c.age(a.ModifyTime),
				}
			}))
	default:
		c.table("ID|Node ID|Task Group|Version|Desired|Status|Created|Modified", rowsOf(allocs, func(a *api.AllocationListStub) row {
			return row{
				c.id(a.ID), c.id(a.NodeID), a.TaskGroup, a.JobVersion, a.DesiredStatus, a.ClientStatus, c.age(a.CreateTime),
				c.age(a.ModifyTime),
			}
		}))
	}
}

func allocStatus(c *call) func() error {
	c.formatFlags()
	short := c.boolFlag("short", "Show each task in one line")
	stats := c.boolFlag("stats", "Show CPU and memory in detail")
	open := c.uiFlag()
	return func() error {
		if len(c.args) == 0 {
			allocs, err := get[[]*api.AllocationListStub](c, route("allocations"))
			sortAllocs(allocs)
			return c.show(allocs, err, func() { c.printAllocs(allocs) })
		}
		if id, err := c.findID("allocations", "allocation", c.args[0]); err == nil {
			c.args[0] = id
			open("allocations/" + id)
		}
		return c.showAlloc(*short, *stats)
	}
}

func (c *call) showAlloc(short, detailed bool) error {
	a, err := c.findAlloc(c.args[0])
	return c.show(a, err, func() {
		c.pairs(c.allocRows(a)...)
		c.printAddresses(a)
		var usage api.AllocResourceUsage
		if a.ClientStatus == api.AllocClientStatusRunning && !short { // a node out of reach only makes the report shorter
			checks, _ := get[api.AllocCheckStatuses](c, route("client/allocation/%s/checks", a.ID))
			c.printCheckTable(checks)
			usage, _ = get[api.AllocResourceUsage](c, route("client/allocation/%s/stats", a.ID))
		}
		if short {
			c.printTaskTable(a)
			return
		}
		for _, task := range a.GetTaskGroup().Tasks {
			if state := a.TaskStates[task.Name]; state != nil {
				c.heading("Task %q%s is %q", task.Name, lifecycleText(task), state.State)
				c.printTaskResources(a, task, model.Val(model.Val(usage.Tasks[task.Name]).ResourceUsage), detailed || c.verbose)
				c.printTaskEvents(state)
			}
		}
		if c.verbose && a.Metrics != nil {
			c.heading("Placement Metrics")
			c.printMetrics("  ", a.Metrics)
			c.printScores(a.Metrics.ScoreMetaData)
		}
		diagnosis, _ := get[model.Diagnosis](c, route("allocation/%s/why", a.ID))
		c.printDiagnosisIfIll(diagnosis)
	})
}

func (c *call) printScores(nodes []*api.NodeScoreMeta) {
	scorers := map[string]float64{}
	for _, node := range nodes {
		maps.Copy(scorers, node.Scores)
	}
	names := sortedKeys(scorers)
	c.table(strings.Join(slices.Concat([]string{"Node"}, names, []string{"final score"}), "|"),
		rowsOf(nodes, func(s *api.NodeScoreMeta) row {
			r := row{s.NodeID}
			for _, name := range names {
				r = append(r, fmt.Sprintf("%.3g", s.Scores[name]))
			}
			return append(r, fmt.Sprintf("%.3g", s.NormScore))
		}))
}

func (c *call) allocRows(a *api.Allocation) []row {
	rows := []row{
		{"ID", a.ID}, {"Eval ID", c.id(a.EvalID)}, {"Name", a.Name}, {"Node ID", c.id(a.NodeID)}, {"Node Name", a.NodeName},
		{"Job ID", a.JobID}, {"Job Version", *a.Job.Version}, {"Client Status", a.ClientStatus},
		{"Client Description", a.ClientDescription},
		{"Desired Status", a.DesiredStatus}, {"Desired Description", a.DesiredDescription}, {"Created", c.age(a.CreateTime)},
		{"Modified", c.age(a.ModifyTime)},
	}
	if status := model.Val(a.DeploymentStatus); a.DeploymentID != "" {
		health := "unset"
		if status.Healthy != nil {
			health = map[bool]string{true: "healthy", false: "unhealthy"}[*status.Healthy]
		}
		rows = append(rows, row{"Deployment ID", c.id(a.DeploymentID)}, row{"Deployment Health", health})
		if status.Canary {
			rows = append(rows, row{"Canary", true})
		}
	}
	if events := model.Val(a.RescheduleTracker).Events; len(events) > 0 {
		if attempts, most := a.RescheduleInfo(time.Unix(0, a.ModifyTime)); most > 0 {
			rows = append(rows, row{"Reschedule Attempts", fmt.Sprintf("%d/%d", attempts, most)})
		}
	}
	if a.NextAllocation != "" {
		rows = append(rows, row{"Replacement Alloc ID", c.id(a.NextAllocation)})
	} else if a.FollowupEvalID != "" {
		if eval, err := get[api.Evaluation](c, route("evaluation/%s", a.FollowupEvalID)); err == nil && time.Until(eval.WaitUntil) > 0 {
			rows = append(rows, row{"Reschedule Eligibility", brief(time.Until(eval.WaitUntil)) + " from now"})
		}
	}
	if m := a.Metrics; c.verbose && m != nil {
		rows = append(rows, row{"Evaluated Nodes", m.NodesEvaluated}, row{"Filtered Nodes", m.NodesFiltered},
			row{"Exhausted Nodes", m.NodesExhausted}, row{"Allocation Time", m.AllocationTime}, row{"Failures", m.CoalescedFailures})
	}
	return rows
}

// portsOf returns the group's ports, and those that tasks declare in the old way.
func portsOf(a *api.Allocation) []api.PortMapping {
	resources := model.Val(a.AllocatedResources)
	ports := slices.Clone(resources.Shared.Ports)
	for _, task := range sortedKeys(resources.Tasks) {
		for _, port := range taskPorts(resources.Tasks[task]) {
			if !slices.ContainsFunc(ports, func(p api.PortMapping) bool { return p.Value == port.Value }) {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

func taskPorts(resources *api.AllocatedTaskResources) (ports []api.PortMapping) {
	for _, network := range resources.Networks {
		for _, p := range slices.Concat(network.ReservedPorts, network.DynamicPorts) {
			ports = append(ports, api.PortMapping{Label: p.Label, Value: p.Value, To: p.To, HostIP: network.IP})
		}
	}
	return ports
}

func portAddress(p api.PortMapping) string { return net.JoinHostPort(p.HostIP, strconv.Itoa(p.Value)) }

func (c *call) printAddresses(a *api.Allocation) {
	ports, networks := model.Val(a.AllocatedResources).Shared.Ports, a.GetTaskGroup().Networks
	if len(ports) == 0 || len(networks) == 0 {
		return
	}
	if mode := networks[0].Mode; mode == "" || mode == model.NetworkModeHost {
		c.heading("Allocation Addresses:")
	} else {
		c.heading("Allocation Addresses (mode = %q):", mode)
	}
	c.table("Label|Dynamic|Address", rowsOf(ports, func(p api.PortMapping) row {
		r := row{"*" + p.Label, "yes", portAddress(p)}
		if slices.ContainsFunc(networks[0].ReservedPorts, func(static api.Port) bool { return static.Label == p.Label }) {
			r[0], r[1] = p.Label, "no"
		}
		if p.To > 0 {
			r[2] = fmt.Sprintf("%s -> %d", r[2], p.To)
		}
		return r
	}))
}

func (c *call) printCheckTable(checks api.AllocCheckStatuses) {
	if len(checks) > 0 {
		c.heading("Nomad Service Checks:")
		c.table("Service|Task|Name|Mode|Status", rowsOf(sortedKeys(checks), func(id string) row {
			k := checks[id]
			return row{k.Service, cmp.Or(k.Task, "(group)"), k.Check, k.Mode, k.Status}
		}))
	}
}

func lifecycleText(task *api.Task) string {
	switch l := task.Lifecycle; {
	case l == nil || l.Hook == "":
		return ""
	case l.Sidecar:
		return " (" + l.Hook + " sidecar)"
	}
	return " (" + task.Lifecycle.Hook + ")"
}

func (c *call) printTaskTable(a *api.Allocation) {
	c.heading("Tasks")
	c.table("Name|State|Last Event|Time|Lifecycle", rowsOf(a.GetTaskGroup().Tasks, func(task *api.Task) row {
		state, last := model.Val(a.TaskStates[task.Name]), &api.TaskEvent{}
		if len(state.Events) > 0 {
			last = state.Events[len(state.Events)-1]
		}
		return row{task.Name, state.State, last.Type, stampNanos(last.Time), cmp.Or(strings.Trim(lifecycleText(task), " ()"), "main")}
	}))
}

// memoryInUse is the resident set where that is measured.
func memoryInUse(m *api.MemoryStats) uint64 { return cmp.Or(model.Val(m).RSS, model.Val(m).Usage) }

func (c *call) printTaskResources(a *api.Allocation, task *api.Task, usage api.ResourceUsage, detailed bool) {
	all := model.Val(a.AllocatedResources)
	given := model.Val(all.Tasks[task.Name])
	cpu, memory := fmt.Sprint(given.Cpu.CpuShares, " MHz"), mebibytes(given.Memory.MemoryMB)
	if usage.CpuStats != nil && usage.MemoryStats != nil {
		cpu, memory = fmt.Sprintf("%.0f/%s", usage.CpuStats.TotalTicks, cpu), units.FormatBytes(memoryInUse(usage.MemoryStats))+"/"+memory
	}
	var addresses []string
	for _, p := range taskPorts(&given) {
		addresses = append(addresses, p.Label+": "+portAddress(p))
	}
	rows := []row{{cpu, memory, mebibytes(all.Shared.DiskMB), cmp.Or(strings.Join(addresses, ", "), " ")}}
	if given.Memory.MemoryMaxMB > given.Memory.MemoryMB {
		rows = append(rows, row{" ", "Max: " + mebibytes(given.Memory.MemoryMaxMB)})
	}
	c.printf("Task Resources:")
	c.table("CPU|Memory|Disk|Addresses", rows)
	c.printTaskDevices(given.Devices)
	c.printDeviceStats(usage.DeviceStats, detailed)
	if m, p := usage.MemoryStats, usage.CpuStats; detailed && m != nil && p != nil {
		c.heading("Memory Stats")
		c.table("Cache|Max Usage|RSS|Swap|Usage",
			[]row{{
				units.FormatBytes(m.Cache), units.FormatBytes(m.MaxUsage), units.FormatBytes(m.RSS), units.FormatBytes(m.Swap),
				units.FormatBytes(m.Usage),
			}})
		c.heading("CPU Stats")
		percent := func(n float64) string { return fmt.Sprintf("%.2f%%", n) }
		c.table("Percent|System Mode|Throttled Periods|Throttled Time|User Mode",
			[]row{{percent(p.Percent), percent(p.SystemMode), p.ThrottledPeriods, p.ThrottledTime, percent(p.UserMode)}})
	}
	if len(task.VolumeMounts) > 0 {
		c.heading("Host Volumes:")
		c.table("ID|Read Only", rowsOf(task.VolumeMounts, func(m *api.VolumeMount) row {
			return row{model.Val(m.Volume), model.Val(m.ReadOnly)}
		}))
	}
}

func (c *call) printTaskEvents(state *api.TaskState) {
	when := func(t time.Time) string { return cmp.Or(stamp(t), "N/A") }
	c.printf("\nTask Events:")
	c.pairs(row{"Started At", when(state.StartedAt)}, row{"Finished At", when(state.FinishedAt)}, row{"Total Restarts", state.Restarts},
		row{"Last Restart", when(state.LastRestart)})
	rows := rowsOf(state.Events, func(e *api.TaskEvent) row {
		return row{stampNanos(e.Time), e.Type, cmp.Or(e.DisplayMessage, e.Message)}
	})
	slices.Reverse(rows)
	c.printf("\nRecent Events:")
	c.table("Time|Type|Description", rows)
}

func allocChecks(c *call) func() error {
	c.formatFlags()
	return c.onAlloc(func(a *api.Allocation) error {
		checks, err := get[api.AllocCheckStatuses](c, route("client/allocation/%s/checks", a.ID))
		return c.show(checks, err, func() {
			c.printf("Status of %d Nomad Service Checks", len(checks))
			for _, id := range sortedKeys(checks) {
				k := checks[id]
				rows := []row{
					{"ID", k.ID}, {"Name", k.Check}, {"Group", k.Group}, {"Task", cmp.Or(k.Task, "(group)")},
					{"Service", k.Service}, {"Status", k.Status},
				}
				if k.StatusCode != 0 {
					rows = append(rows, row{"StatusCode", k.StatusCode})
				}
				fmt.Fprint(c.Stdout, "\n",
					align(append(rows, row{"Mode", k.Mode}, row{"Timestamp", stamp(time.Unix(k.Timestamp, 0))}, row{"Output", k.Output}),
						"  =  "))
			}
		})
	})
}

func allocRestart(c *call) func() error {
	c.verboseFlag()
	task, all := c.textFlag("task", "<task> Only this task"), c.boolFlag("all-tasks", "Run the whole lifecycle again, finished tasks too")
	return c.onAlloc(func(a *api.Allocation) error {
		request := api.AllocationRestartRequest{TaskName: cmp.Or(*task, c.arg(1)), AllTasks: *all}
		if request.TaskName != "" && *all {
			return errors.New("give either a task or -all-tasks")
		}
		return c.send(route("client/allocation/%s/restart", a.ID), request)
	})
}

func allocSignal(c *call) func() error {
	c.verboseFlag()
	task, name := c.textFlag("task", "<task> Only this task"), c.flags.String("s", "SIGKILL", "<signal> The signal")
	return c.onAlloc(func(a *api.Allocation) error {
		return c.send(route("client/allocation/%s/signal", a.ID), api.AllocSignalRequest{Task: cmp.Or(*task, c.arg(1)), Signal: *name})
	})
}

func allocStop(c *call) func() error {
	follow, noDelay := c.followFlags(), c.boolFlag("no-shutdown-delay", "Skip the tasks' shutdown_delay")
	return c.onAlloc(func(a *api.Allocation) error {
		reply, err := put[api.AllocStopResponse](c, withQuery(route("allocation/%s/stop", a.ID), "no_shutdown_delay", *noDelay), nil)
		if err != nil || follow.detach {
			return c.done(err, "%s", reply.EvalID)
		}
		return c.followEval(reply.EvalID, false)
	})
}
