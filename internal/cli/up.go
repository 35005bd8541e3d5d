package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
	"caravan/internal/spec/config"
	"caravan/internal/spec/cron"
)

func upCommands() []*command {
	return []*command{{
		name: "up", args: "[FILE...]", setup: up, local: true,
		summary: "Run job files or a Compose project on a throwaway agent, until Ctrl-C",
		details: "It prints each port's address and follows the logs. With batch jobs alone it ends when they do, with their exit code.\n" +
			"With no FILE, it finds a Compose project as Compose does. Volumes that the jobs make are kept for the next run.",
		example: "up examples/hello.nomad.hcl\nup -image app.tar compose.yaml",
	}}
}

// stage shows the jobs of "up" as they run.
type stage struct {
	*call
	printing sync.Mutex
	said     map[string]bool
}

func up(c *call) func() error {
	reader := c.jobFileFlags()
	showAgent := c.boolFlag("verbose", "Show the agent's own log too")
	imageFiles := c.listFlag("image", `<file> Take images from this file, as "image push" does`)
	reader.compose.live = true
	return func() error {
		defer reader.close()
		jobs, err := reader.readAll(c.args)
		if err := cmp.Or(err, c.checkDistinct(jobs)); err != nil {
			return err
		}
		given, err := reader.givenImages(*imageFiles)
		if err != nil {
			return err
		}
		volumes, err := c.keepVolumes(jobs)
		if err != nil {
			return err
		}
		defer volumes.release()
		ctx, release := signal.NotifyContext(c.ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
		defer release()
		agentLog := io.Discard
		if *showAgent {
			agentLog = c.Stderr
		}
		address, stop, err := c.Agent.StartThrowaway(context.WithoutCancel(ctx), agentLog, func(agent *config.Agent) { adjustFor(jobs, volumes, agent) })
		if err != nil {
			return err
		}
		defer stop()
		c.ctx, c.config = ctx, api.Config{Address: address, TLSConfig: &api.TLSConfig{}}
		if err := c.connect(); err != nil {
			return err
		}
		s := &stage{call: c, said: map[string]bool{}}
		s.say(bold, "The agent is at %s; its console is at %[1]s/ui/", c.config.Address)
		for _, line := range volumes.lines {
			s.say("", "%s", line)
		}
		err = reader.gatherImages(jobs, given)
		if err == nil {
			err = s.run(jobs)
		}
		if ctx.Err() != nil {
			s.say(bold, "Stopping")
			return nil
		}
		return err
	}
}

// say prints a line, unless it has before.
func (s *stage) say(with colour, format string, args ...any) {
	s.printing.Lock()
	defer s.printing.Unlock()
	if line := clean(fmt.Sprintf(format, args...)); !s.said[timeless(line)] {
		s.said[timeless(line)] = true
		fmt.Fprintln(s.Stdout, s.paint(with, "==> "+line))
	}
}

func (s *stage) run(jobs []*checkedJob) error {
	for _, job := range jobs {
		if err := s.submit(job); err != nil {
			return err
		}
	}
	results := make([]error, len(jobs))
	var group sync.WaitGroup
	for i, job := range jobs {
		group.Go(func() { results[i] = s.show(s.fork(job.Job.Namespace), job.Job) })
	}
	group.Wait()
	return cmp.Or(results...)
}

// submit runs a job that may have been written for another cluster: this one node stands in for all of it.
func (s *stage) submit(checked *checkedJob) error {
	job := checked.Job
	if job.IsMultiregion() {
		job.Localise(job.Multiregion.Names()[0])
		job.Multiregion = nil
	}
	if len(job.Datacenters) > 0 && !slices.Contains(job.Datacenters, "dc1") && !slices.Contains(job.Datacenters, "*") ||
		!slices.Contains([]string{"", "default", "all"}, job.NodePool) || cmp.Or(job.Region, "global") != "global" {
		s.say("", "%s: its region, datacenters and node pool are set aside, as there is only this node", job.ID)
		job.Region, job.Datacenters, job.NodePool = "", nil, ""
	}
	if cmp.Or(job.Namespace, "default") != "default" {
		if err := s.send(route("namespace"), api.Namespace{Name: job.Namespace}); err != nil {
			return err
		}
	}
	if err := s.at(job).supply(checked, func(string, ...any) {}); err != nil {
		return err
	}
	if _, err := s.fork("").register(registration{checkedJob: checked}); err != nil {
		return err
	}
	switch {
	case job.IsParameterized():
		s.say("", "%s: waits for \"%s job dispatch -address %s %[1]s\"", job.ID, s.program, s.config.Address)
	case job.IsPeriodic():
		s.say("", "%s: next launch at %s", job.ID, fromNow(cron.Next(job.Periodic, time.Now())))
	default:
		s.say("", "%s: submitted", job.ID)
	}
	return nil
}

// show follows one job. It returns when a batch job ends, or the call is cancelled.
func (s *stage) show(c *call, job *model.Job) (result error) {
	logs := newLogMerger(c, &s.printing)
	logs.window.follow = true
	isTemplate := job.IsPeriodic() || job.IsParameterized()
	mayFinish := job.IsBatch() || !slices.ContainsFunc(job.TaskGroups, func(g *model.TaskGroup) bool { return !g.MayFinish() })
	path := allocsRoute(job.ID, isTemplate)
	statuses := map[string]string{}
	diagnosed := time.Now()
	s.showRoutes(c, job)
	err := watch(c, path, time.Second, func(allocs []*api.AllocationListStub) (done bool, err error) {
		for _, a := range allocs {
			s.showChanges(c, a, statuses[a.ID])
			statuses[a.ID] = a.ClientStatus
		}
		logs.update(allocs)
		if mayFinish && !isTemplate {
			done, result, err = c.outcome(job.ID, allocs)
		}
		if done {
			allocs, err = get[[]*api.AllocationListStub](c, path)
			logs.update(allocs)
			logs.copies.Wait()
		}
		if done || time.Since(diagnosed) >= time.Second {
			diagnosed = time.Now()
			s.showRoutes(c, job)
			for _, f := range c.diagnose(job.ID).Findings {
				for _, line := range findingLines(f, false) {
					s.say(yellow, "%s: %s", job.ID, strings.TrimLeft(line, "- "))
				}
			}
		}
		return done, err
	})
	switch {
	case err != nil:
		return err
	case result != nil:
		s.say(red, "%s: failed (%v)", job.ID, result)
	default:
		s.say(green, "%s: finished", job.ID)
	}
	return result
}

func (s *stage) showRoutes(c *call, job *model.Job) {
	if !hasRoutes(job) {
		return
	}
	for _, line := range c.routeLines(job.ID) {
		s.say(bold, "%s: %s", job.ID, line)
	}
}

func (s *stage) showChanges(c *call, a *api.AllocationListStub, was string) {
	for _, task := range sortedKeys(a.TaskStates) {
		for _, event := range a.TaskStates[task].Events {
			if event.Type == api.TaskDriverMessage || event.Type == api.TaskDownloadingArtifacts {
				s.say(faint, "%s: %s: %s", a.Name, task, event.DisplayMessage)
			}
		}
	}
	if a.ClientStatus == was || a.ClientStatus != api.AllocClientStatusRunning {
		return
	}
	s.say(green, "%s: running as allocation %s", a.Name, c.id(a.ID))
	if alloc, err := get[*api.Allocation](c, route("allocation/%s", a.ID)); err == nil {
		for _, port := range portsOf(alloc) {
			s.say(bold, "%s: port %s is at %s", a.Name, port.Label, portAddress(port))
		}
	}
}
