//go:build linux

package alloc

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/base/disk"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/node/state"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
	"caravan/internal/testkit"
)

// world is one node with a fake driver, two fake resources and fake servers. Each call to a fake takes a millisecond.
type world struct {
	*testing.T
	dir       string
	node      *Node
	stopAgent context.CancelFunc
	began     time.Time

	mu      sync.Mutex
	boots   int
	runners map[string]*Runner
	wanted  map[string]*model.Allocation
	reports map[string]*model.AllocStatus
	runs    map[string]*fakeRun
	// faults has the error of each call that fails, by words such as "acquire network".
	faults map[string]error
	// slow has the steps that end just after the next command is given.
	slow map[string]bool
	// stubborn has the tasks that ignore signals.
	stubborn    map[string]bool
	offline     bool
	lastContact time.Time
	lines       []line
}

// line is something that happened. Lines of one instant are ordered by their subject.
type line struct {
	at            time.Duration
	subject, text string
}

// say notes a line. The lock is held.
func (w *world) say(subject, format string, args ...any) {
	w.lines = append(w.lines, line{time.Since(w.began), subject, fmt.Sprintf(format, args...)})
}

func nameOf(allocID string) string { return "a" + allocID[7:8] }

func (w *world) runner(id string) *Runner {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.runners[id]
}

func (w *world) allRunners() []*Runner {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.runners))
}

var fakeDriver = driverspec.Descriptor{Name: "fake", Isolation: driverspec.Image, Can: driverspec.Abilities{Exec: true}}

func (w *world) startAgent() {
	store, err := state.Open(filepath.Join(w.dir, "client"), func(file *os.File) disk.File { return stateFile{file, w} })
	testkit.Must(w, err)
	self := &model.Node{Name: "n1", Attributes: map[string]string{"unique.network.ip-address": "192.0.2.1"}}
	w.node = &Node{
		Config: config.Default(), Root: w.dir, Boot: fmt.Sprint(w.boots), State: store, Host: w, Keeper: w, Link: w,
		Drivers: driverspec.Set{fakeDriver}, Logger: slog.New(narrator{w}), DiskWork: make(chan struct{}, 1),
		Self: func() *model.Node { return self }, Find: w.runner, All: w.allRunners, Finished: func() {},
	}
	w.node.Context, w.stopAgent = context.WithCancel(context.Background())
	runners, err := Restore(w.node)
	testkit.Must(w, err)
	w.mu.Lock()
	clear(w.runners)
	for _, r := range runners {
		w.runners[r.ID()] = r
	}
	w.mu.Unlock()
	for _, r := range runners {
		r.Wake()
	}
}

func (w *world) endAgent() {
	w.stopAgent()
	for _, r := range w.allRunners() {
		r.Close()
	}
	synctest.Wait()
	testkit.Must(w, w.node.State.Close())
}

// loseState starts an agent that has only what the servers were told.
func (w *world) loseState() {
	w.endAgent()
	testkit.Must(w, os.RemoveAll(filepath.Join(w.dir, "client")))
	w.startAgent()
	for _, wanted := range w.wanted {
		a, report := *wanted, w.reports[wanted.ID]
		a.ClientStatus, a.TaskStates, a.Problems = report.ClientStatus, report.TaskStates, report.Problems
		if report.Health != nil {
			a.DeploymentStatus = &model.AllocDeploymentStatus{Healthy: &report.Health.Healthy, Reason: report.Health.Reason}
		}
		r := Rebuild(w.node, &a)
		w.mu.Lock()
		w.runners[a.ID] = r
		w.mu.Unlock()
		r.Confirm()
	}
}

// stateFile takes no writes while the step "store" is broken.
type stateFile struct {
	*os.File
	w *world
}

func (f stateFile) WriteAt(data []byte, at int64) (int, error) {
	f.w.mu.Lock()
	err := f.w.faults["store"]
	f.w.mu.Unlock()
	if err != nil {
		return 0, err
	}
	return f.File.WriteAt(data, at)
}

// call is a step of a fake. It fails if the script says so.
func (w *world) call(subject, step string, do func()) error {
	time.Sleep(time.Millisecond)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.slow[step] {
		delete(w.slow, step)
		w.mu.Unlock()
		time.Sleep(settling * 11 / 10)
		w.mu.Lock()
	}
	if err := w.faults[step]; err != nil {
		w.say(subject, "%s fails", step)
		return err
	}
	w.say(subject, "%s", step)
	do()
	return nil
}

// narrator turns the runner's log into lines.
type narrator struct{ w *world }

func (narrator) Enabled(context.Context, slog.Level) bool { return true }
func (n narrator) WithAttrs([]slog.Attr) slog.Handler     { return n }
func (n narrator) WithGroup(string) slog.Handler          { return n }

func (n narrator) Handle(_ context.Context, record slog.Record) error {
	values := map[string]string{}
	for attr := range record.Attrs {
		values[attr.Key] = attr.Value.String()
	}
	n.w.mu.Lock()
	defer n.w.mu.Unlock()
	switch name := nameOf(values["alloc_id"]); record.Message {
	case "allocation phase":
		n.w.say(name, "is %s", values["phase"])
	case "the allocation's state cannot be stored; still trying":
		n.w.say(name, "logs that it cannot be stored")
	case "task event":
		n.w.say(name+"/"+values["task"], "%s: %s", values["type"], values["msg"])
	}
	return nil
}

// The servers.

func (w *world) Report(s *model.AllocStatus) {
	words := []string{s.ClientStatus}
	for _, service := range s.Services {
		words = append(words, "lists "+service.ServiceName)
		if len(service.Checks) > 0 && service.Checks[0].Type == "script" {
			words = append(words, "which is "+service.Health, "with a check that is "+service.Checks[0].Status)
		}
	}
	if s.Health != nil {
		words = append(words, fmt.Sprint("healthy=", s.Health.Healthy))
	}
	if s.Pulled {
		words = append(words, "pulled")
	}
	if s.Restarted != nil {
		words = append(words, strings.TrimSpace("restarted "+s.Restarted.Failure))
	}
	for _, problem := range s.Problems {
		words = append(words, fmt.Sprintf("%s problem: %s", problem.Kind, problem.Message))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reports[s.ID] = s
	w.say(toServers+nameOf(s.ID), "%s", strings.Join(words, ", "))
}

const toServers = "servers hear "

func (w *world) WaitReported(context.Context, string) error {
	time.Sleep(time.Millisecond)
	return nil
}

func (w *world) Status() link.Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.offline {
		w.lastContact = time.Now()
	}
	return link.Status{Connected: !w.offline, LastContact: w.lastContact}
}

func (w *world) AsNode() link.Caller { panic("no script fetches a disk") }

// The host and the keeper.

func (w *world) Drivers() map[string]driver.Driver { return map[string]driver.Driver{"fake": w} }
func (w *world) Resources() resource.List {
	return resource.List{fakeKind{w, "network"}, fakeKind{w, "device"}}
}
func (w *world) Network() Network                                { return w }
func (w *world) MeshAddress(launch.Input, *model.Service) string { return "" }
func (w *world) Problems(string) []model.Problem                 { return nil }
func (w *world) IDs() []string                                   { return nil }
func (w *world) LimitLogs(string, keeper.Logs) error             { return nil }

// AwaitRequests takes a second.
func (w *world) AwaitRequests(_ context.Context, in launch.Input, _ []*model.Service, within time.Duration) {
	_ = w.call(subjectOf(in.Run()), "await requests for up to "+within.String(), func() {}) // no script breaks it
	time.Sleep(time.Second)
}

func (w *world) AdmitRequests(_ context.Context, in launch.Input, _ []*model.Service) error {
	return w.call(subjectOf(in.Run()), "admit requests", func() {})
}

func (w *world) DialCheck(context.Context, launch.Input, []string, string) (net.Conn, error) {
	return nil, syscall.ECONNREFUSED
}

func (w *world) Fetch(_ context.Context, in launch.Input, artifact *model.TaskArtifact) error {
	return w.call(subjectOf(in.Run()), "fetch "+artifact.GetterSource, func() {})
}

type fakeKind struct {
	w    *world
	name string
}

func (k fakeKind) Name() string                                               { return k.name }
func (k fakeKind) Holders() []string                                          { return nil }
func (k fakeKind) Attach(context.Context, launch.Input, *launch.Launch) error { return nil }

func (k fakeKind) Acquire(_ context.Context, in launch.Input, _ *resource.Holding) error {
	return k.w.call(nameOf(in.Alloc.ID), "acquire "+k.name, func() {})
}

func (k fakeKind) Release(_ context.Context, allocID string) error {
	return k.w.call(nameOf(allocID), "release "+k.name, func() {})
}

// The driver.

func subjectOf(run launch.Run) string { return nameOf(run.AllocID) + "/" + run.Task }

func (w *world) Fingerprint(context.Context) driver.Fingerprint { return driver.Fingerprint{} }

func (w *world) Start(_ context.Context, l *launch.Launch, _ driver.Events) (driver.Handle, error) {
	run := &fakeRun{w: w, run: l.Run, done: make(chan struct{})}
	return run, w.call(subjectOf(l.Run), "start "+l.Task, func() {
		run.started = time.Now()
		w.runs[l.ID] = run
	})
}

func (w *world) Pull(_ context.Context, l *launch.Launch, _ driver.Events) error {
	return w.call(subjectOf(l.Run), "pull "+l.Task, func() {})
}

func (w *world) Recover(_ context.Context, run launch.Run) (driver.Handle, error) {
	var found *fakeRun
	if err := w.call(subjectOf(run), "recover "+run.Task, func() { found = w.runs[run.ID] }); err != nil {
		return nil, err
	}
	if found == nil {
		return nil, driver.ErrNotFound
	}
	return found, nil
}

func (w *world) Destroy(_ context.Context, run launch.Run) error {
	return w.call(subjectOf(run), "destroy "+run.Task, func() { delete(w.runs, run.ID) })
}

type fakeRun struct {
	driver.Handle // nil, for the methods that no script needs
	w             *world
	run           launch.Run
	started       time.Time
	done          chan struct{}
	exit          keeper.Exit
}

// end ends the run, unless it has ended. The lock is held.
func (r *fakeRun) end(exit keeper.Exit) {
	if !isClosed(r.done) {
		r.exit = exit
		close(r.done)
	}
}

func (r *fakeRun) StartedAt() time.Time       { return r.started }
func (r *fakeRun) Done() <-chan struct{}      { return r.done }
func (r *fakeRun) Result() driver.Result      { return driver.Result{Exit: r.exit} }
func (r *fakeRun) StopSignal() syscall.Signal { return syscall.SIGINT }

func (r *fakeRun) Signal(signal syscall.Signal) error {
	return r.w.call(subjectOf(r.run), "send "+unix.SignalName(signal), func() {
		if !r.w.stubborn[r.run.Task] {
			r.end(keeper.Exit{})
		}
	})
}

// Exec exits with 1 while the step "commands" is broken.
func (r *fakeRun) Exec(context.Context, *launch.Launch, driver.Command) (int, error) {
	time.Sleep(time.Millisecond)
	r.w.mu.Lock()
	defer r.w.mu.Unlock()
	if r.w.faults["commands"] != nil {
		return 1, nil
	}
	return 0, nil
}

func (r *fakeRun) Kill() error {
	return r.w.call(subjectOf(r.run), "kill", func() { r.end(keeper.Exit{Code: 137}) })
}
