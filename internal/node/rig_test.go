//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"slices"

	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/config"
	"caravan/internal/spec/jobspec"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
	"caravan/internal/testkit/timerdriver"
)

var testDrivers = append(slices.Clone(builtin.Kinds), timerdriver.Kind)

// rig is a real node that reaches no server. The test says what is wanted of it.
type rig struct {
	*testing.T
	*Node
	dir  string
	halt func()
}

// newRig returns nil if the test has been run on a sealed host instead, as it is for root.
func newRig(t *testing.T) *rig {
	t.Parallel()
	if os.Geteuid() == 0 && !sealed.Enter(t) {
		return nil
	}
	r := &rig{T: t, dir: t.TempDir()}
	t.Cleanup(func() {
		if r.Node != nil {
			r.config.Dev = true // so that it takes its tasks with it
			r.halt()
		}
	})
	r.boot()
	return r
}

// boot starts the node, in place of one that runs.
func (r *rig) boot() {
	if r.Node != nil {
		r.halt()
	}
	c, log := config.Default(), slog.New(slog.NewTextHandler(r.Output(), nil))
	c.DataDir, c.Plugins.RawExec.Enabled, c.Client.NetworkInterface = r.dir, true, "lo"
	n, err := New(Options{
		Config: c, Drivers: testDrivers, Logger: log,
		Link: link.NewClient(link.ClientOptions{Logger: log, Servers: func(context.Context) []string { return nil }}),
	})
	testkit.Must(r, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- n.Run(ctx) }()
	r.Node, r.halt = n, func() {
		cancel()
		testkit.Must(r, <-ended)
		r.Node = nil
	}
}

// shell is a task that runs a script, in which "note WORD" adds a word to the allocation's notes.
func shell(name, script, more string) string {
	script = `note() { printf '%s ' "$*" >>$NOMAD_ALLOC_DIR/notes; }; ` + script
	return fmt.Sprintf("task %q {\ndriver = \"raw_exec\"\nconfig {\ncommand = \"sh\"\nargs = [\"-c\", %q]\n}\n%s\n}\n", name, script, more)
}

// waits is a script that notes its start and its stop.
func waits(name string) string {
	return fmt.Sprintf("trap 'note -%[1]s; exit' INT; note +%[1]s; while :; do sleep 0.02; done", name)
}

func hook(name string, sidecar bool) string {
	return fmt.Sprintf("lifecycle {\nhook = %q\nsidecar = %v\n}", name, sidecar)
}

// place gives the node an allocation of a group with that body.
func (r *rig) place(kind string, body ...string) *model.Allocation {
	source := fmt.Sprintf("job \"j\" {\ntype = %q\ngroup \"g\" {\n%s\n}\n}", kind, strings.Join(body, "\n"))
	file, err := jobspec.Parse(jobspec.Source{Name: "j.hcl", Text: []byte(source)})
	testkit.Must(r, err)
	file.Job.SetDefaults()
	a := &model.Allocation{
		ID: model.NewID(), Namespace: "default", Name: "j.g[0]", JobID: "j", TaskGroup: "g", Job: file.Job,
		DesiredStatus: model.AllocDesiredRun,
	}
	a.JobModifyIndex = uint64(len(r.allRunners()) + 1)
	r.want(a)
	return a
}

func (r *rig) want(a *model.Allocation) { r.apply(link.Delta{Allocs: []*model.Allocation{a}}) }

func (r *rig) stopAlloc(a *model.Allocation) {
	stopped := *a
	stopped.DesiredStatus, stopped.AllocModifyIndex = model.AllocDesiredStop, a.AllocModifyIndex+1
	r.want(&stopped)
}

func (r *rig) notes(a *model.Allocation) string {
	data, _ := os.ReadFile(filepath.Join(r.dir, "alloc", a.ID, "alloc/notes"))
	return strings.TrimSpace(string(data))
}

func (r *rig) await(want string, got func() string) {
	r.Helper()
	testkit.Eventually(r, fmt.Sprintf("%q", want), func() error {
		if now := got(); now != want {
			return errors.New("got " + now)
		}
		return nil
	})
}

func (r *rig) awaitNotes(a *model.Allocation, want string) {
	r.Helper()
	r.await(want, func() string { return r.notes(a) })
}

func (r *rig) awaitStatus(a *model.Allocation, want string) {
	r.Helper()
	r.await(want, r.Runner(a.ID).Status)
}

func (r *rig) task(a *model.Allocation, name string) model.TaskState {
	state, err := r.Runner(a.ID).TaskState(name)
	testkit.Must(r, err)
	return state
}

// events returns a task's events, one a line.
func (r *rig) events(a *model.Allocation, name string) string {
	var lines []string
	for _, e := range r.task(a, name).Events {
		lines = append(lines, e.Type+": "+e.DisplayMessage)
	}
	return strings.Join(lines, "\n")
}

func (r *rig) expect(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// call asks one of the node's routes, and returns the status and the body.
func (r *rig) call(method, path, body string) string {
	w := httptest.NewRecorder()
	r.Handler().ServeHTTP(w, httptest.NewRequest(method, "/v1/client/"+path, strings.NewReader(body)))
	return fmt.Sprint(w.Code, " ", w.Body)
}
