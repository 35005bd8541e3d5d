//go:build linux

package alloc

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"caravan/internal/model"
	"caravan/internal/node/check"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
)

// watcher runs one check.
type watcher struct {
	spec *check.Spec
	// since is the latest start of the tasks behind the check. A new start gets a new watcher.
	since        time.Time
	failingSince time.Time
	stop         context.CancelFunc

	// passed says that it has passed since that start, and answeredSince is when its answer became what it is.
	passed        bool
	answeredSince time.Time
	// told is the output that the servers have, since toldAt.
	told   string
	toldAt time.Time
	retold int // times in a row
}

// How soon the servers are told of a failing check's new output: if its words differ, and if only its numbers do, as a clock's would.
const newWordsAfter, newNumbersAfter = 2 * time.Second, 30 * time.Second

// note takes a result, and reports whether the servers should hear of it.
func (w *watcher) note(was, result check.Result) (news bool) {
	reworded := wordsOf(was.Output) != wordsOf(result.Output)
	news = was.Health != result.Health || was.Code != result.Code || was.At.IsZero() || w.answeredSince.IsZero()
	if news || reworded && result.Health != model.HealthPassing {
		w.answeredSince = result.At
	}
	w.passed = w.passed || result.Health == model.HealthPassing
	if result.Health != model.HealthPassing && result.Output != w.told {
		pause := newNumbersAfter
		if wordsOf(result.Output) != wordsOf(w.told) {
			pause = newWordsAfter
		}
		// An output that never settles is told ever more rarely, or it would fill the servers' log.
		news = news || result.At.Sub(w.toldAt) >= pause<<min(w.retold/4, 4)
		if news {
			w.retold++
		}
	} else {
		w.retold = 0
	}
	if news {
		w.told, w.toldAt = result.Output, result.At
	}
	return news
}

func wordsOf(output string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return r
		}
		return -1
	}, output)
}

// watchChecks runs the checks of the listed services, and no others.
func (r *Runner) watchChecks() {
	c := &r.catalog
	if len(c.instances) == 0 && len(c.watchers) == 0 {
		return
	}
	old := c.watchers
	c.watchers = map[string]*watcher{}
	for _, s := range c.instances {
		for _, spec := range s.checks {
			var since time.Time
			for _, t := range r.tasks {
				if t.serves(spec.TaskName) && t.StartedAt.After(since) {
					since = t.StartedAt
				}
			}
			if w := old[spec.ID]; w != nil && w.since.Equal(since) && reflect.DeepEqual(w.spec, spec) {
				c.watchers[spec.ID] = w
				delete(old, spec.ID)
			} else {
				c.watchers[spec.ID] = r.watchCheck(spec, since)
			}
		}
	}
	for _, w := range old {
		w.stop()
	}
	maps.DeleteFunc(r.past.Checks, func(id string, _ check.Result) bool { return c.watchers[id] == nil })
}

func (r *Runner) watchCheck(spec *check.Spec, since time.Time) *watcher {
	ctx, stop := context.WithCancel(r.node.Context)
	last := r.resultOf(spec) // of this start, if the agent or the check's settings have changed
	w := &watcher{spec: spec, since: since, stop: stop, passed: last.At.After(since) && !last.NeverPassed}
	script := func(ctx context.Context, args []string, output io.Writer) (int, error) {
		return r.Exec(ctx, spec.TaskName, driver.Command{Args: args, Stdout: output, Stderr: output})
	}
	var supplied launch.Supplied
	if t, err := r.chooseOne(spec.TaskName); err == nil {
		supplied = r.input(t).Supplied
	}
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		return r.dialCheck(ctx, spec, address)
	}
	go check.Watch(ctx, spec, last, check.Reach{Script: script, Dial: dial}, func(result check.Result) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if ctx.Err() != nil {
			return
		}
		result.Output = supplied.Redact(result.Output)
		was := r.past.Checks[spec.ID]
		changed := w.note(was, result)
		result.NeverPassed = !w.passed
		if r.past.Checks == nil {
			r.past.Checks = map[string]check.Result{}
		}
		r.past.Checks[spec.ID] = result
		if !w.countsAsFailing(result) {
			w.failingSince = time.Time{}
		} else if w.failingSince.IsZero() {
			w.failingSince = result.At
		}
		if changed {
			r.touch()
		}
		if changed || !w.failingSince.IsZero() {
			r.Wake()
		}
	})
	return w
}

func (r *Runner) dialCheck(ctx context.Context, spec *check.Spec, address string) (net.Conn, error) {
	var taskIPs []string
	r.mu.Lock()
	in := r.baseInput(nil)
	in.Task = r.group.Task(spec.TaskName)
	for _, t := range r.tasks {
		if t.IP != "" && t.up() {
			taskIPs = append(taskIPs, t.IP)
		}
	}
	r.mu.Unlock()
	return r.node.Host.Network().DialCheck(ctx, in, taskIPs, address)
}

func (w *watcher) countsAsFailing(result check.Result) bool {
	policy := w.spec.CheckRestart
	return policy != nil && policy.Limit > 0 &&
		(result.Health == model.HealthCritical || result.Health == model.HealthWarning && !policy.IgnoreWarnings)
}

// warnsUnready reports whether a warning keeps traffic away. Most programs exit with 1 when they fail, so before a first pass it does,
// unless the job has said that a warning is as good as a pass.
func (w *watcher) warnsUnready(status string) bool {
	return status == model.HealthWarning && !w.passed && w.spec.OnUpdate != model.OnUpdateIgnoreWarnings
}

func (r *Runner) resultOf(spec *check.Spec) check.Result {
	if result, ok := r.past.Checks[spec.ID]; ok {
		return result
	}
	return check.Result{Health: spec.InitialStatus}
}

// addHealth gives an instance the results of its checks. With none to ask, it is well while a task runs.
func (r *Runner) addHealth(s *instance) {
	s.Health = model.HealthPassing
	if r.anyTask(func(t *task) bool { return t.staysListed(s.ServiceName) }) {
		// It stays as it was, for the same reason that it stays listed.
		if i := slices.IndexFunc(r.catalog.published, func(was *model.ServiceRegistration) bool { return was.ID == s.ID }); i >= 0 {
			s.Health, s.Checks = r.catalog.published[i].Health, r.catalog.published[i].Checks
			return
		}
	}
	if len(s.checks) == 0 && !r.isGateway() && !r.anyTask(func(t *task) bool { return t.handle != nil }) {
		s.Health = model.HealthCritical
	}
	for _, spec := range s.checks {
		result := r.resultOf(spec)
		status := cmp.Or(result.Health, model.HealthCritical)
		if status == model.HealthCritical || r.catalog.watchers[spec.ID].warnsUnready(status) {
			s.Health = model.HealthCritical
		} else if s.Health == model.HealthPassing {
			s.Health = status
		}
		s.Checks = append(s.Checks, model.RegistrationCheck{
			ID: spec.ID, Name: spec.Name, Type: spec.Type, Status: status, Output: result.Output,
		})
	}
}

// restartUnhealthy obeys check_restart. Only failures after the grace period count.
func (r *Runner) restartUnhealthy() {
	for _, w := range r.catalog.watchers {
		if w.failingSince.IsZero() || r.anyTask(func(t *task) bool { return t.serves(w.spec.TaskName) && !t.up() && !t.dead() }) {
			continue
		}
		policy, result := w.spec.CheckRestart, r.resultOf(w.spec)
		from := w.since.Add(model.Val(policy.Grace))
		if from.Before(w.failingSince) {
			from = w.failingSince
		}
		if result.At.Before(from.Add(time.Duration(policy.Limit-1) * w.spec.Interval)) {
			continue
		}
		for _, t := range r.tasks {
			if t.serves(w.spec.TaskName) && t.up() {
				t.Problem = &model.Problem{
					Kind: "check", Task: t.spec.Name, Message: "Restarted by check_restart: " + describeFailure(w.spec, result),
				}
				t.restartFor(fmt.Sprintf("%scheck %q unhealthy", model.RestartForCheck, w.spec.Name), thenPolicy)
			}
		}
	}
}

// describeFailure names a check, what it tried and its answer.
func describeFailure(spec *check.Spec, result check.Result) string {
	answer := fmt.Sprintf("%.200s", result.Output)
	if result.Code != 0 {
		answer = "HTTP " + strconv.Itoa(result.Code)
	}
	return fmt.Sprintf("check %q (%s) gives: %s", spec.Name, spec.Shown, cmp.Or(answer, "no answer yet"))
}

// Checks returns the latest result of each check.
func (r *Runner) Checks() []*model.CheckStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.checkStatuses()
}

func (r *Runner) checkStatuses() (statuses []*model.CheckStatus) {
	for _, s := range r.catalog.instances {
		for _, spec := range s.checks {
			result := r.resultOf(spec)
			status := &model.CheckStatus{
				ID: spec.ID, Check: spec.Name, Group: r.alloc.Name, Service: s.ServiceName, Mode: "healthiness", Status: model.CheckFailure,
				StatusCode: result.Code, Output: result.Output, Timestamp: result.At.Unix(), Target: spec.Shown,
			}
			if w := r.catalog.watchers[spec.ID]; w != nil && !w.answeredSince.IsZero() {
				status.Since, status.Passed = w.answeredSince.Unix(), w.passed
			}
			if s.task != nil {
				status.Task = s.task.spec.Name
			}
			if spec.OnUpdate == model.OnUpdateIgnore {
				status.Mode = "readiness"
			}
			switch {
			case result.At.IsZero():
				status.Status, status.Output, status.Timestamp = model.CheckPending, "nomad: waiting to run", r.born.Unix()
			case result.Health == "":
				status.Status = model.CheckPending
			case result.Health == model.HealthPassing:
				status.Status = model.CheckSuccess
			}
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// resolveContainerCheck takes a command as it is written, since Docker would, and the rest from the image of the task's present run.
func (r *Runner) resolveContainerCheck(spec *check.Spec, written *model.ServiceCheck) {
	spec.Command, spec.Args, spec.Interval, spec.Timeout = written.Command, written.Args, written.Interval, written.Timeout
	var image check.OfImage
	t := r.task(spec.TaskName)
	if t == nil || t.handle == nil {
		spec.Unusable = "the task is not running"
	} else {
		spec.Since = t.StartedAt
		if container, ok := t.handle.(driver.Checked); ok {
			image = container.HealthCheck()
		}
	}
	spec.Complete(image)
}
