//go:build linux

package alloc

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/resource"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/jobspec"
	"caravan/internal/testkit"
)

var update = flag.Bool("update", false, "rewrite the output in testdata/")

// TestScripts plays each file of testdata/, whose README gives the language.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			t.Parallel()
			want, err := os.ReadFile(file)
			testkit.Must(t, err)
			var got string
			synctest.Test(t, func(t *testing.T) { got = play(t, string(want)) })
			if *update {
				testkit.Must(t, os.WriteFile(file, []byte(got), 0o644))
			} else if got != string(want) {
				t.Errorf("the output differs; run with -update and read the diff. Got:\n%s", got)
			}
		})
	}
}

// settling is the time that each command is given to have its effects.
const settling = 500 * time.Millisecond

func play(t *testing.T, text string) string {
	w := &world{
		T: t, dir: t.TempDir(), began: time.Now(), runners: map[string]*Runner{}, wanted: map[string]*model.Allocation{},
		runs: map[string]*fakeRun{}, faults: map[string]error{}, stubborn: map[string]bool{}, slow: map[string]bool{},
		reports: map[string]*model.AllocStatus{},
	}
	w.startAgent()
	var out strings.Builder
	heard := map[string]string{}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	for i, line := range lines {
		if line == "" || strings.ContainsAny(line[:1], "#>|") {
			out.WriteString(line + "\n")
		}
		command, body, complete := commandEndingAt(lines, i)
		if !complete {
			continue
		}
		if err := w.run(command, body); err != nil {
			fmt.Fprintln(&out, "error:", err)
		}
		time.Sleep(settling - time.Since(w.began)%settling)
		synctest.Wait()
		w.print(&out, heard)
	}
	w.endAgent()
	time.Sleep(time.Second) // for the fakes' last calls
	for _, r := range w.allRunners() {
		testkit.Must(t, r.Dir().Remove())
	}
	return out.String()
}

// commandEndingAt returns the command whose last line is that one, and its job text.
func commandEndingAt(lines []string, last int) (command []string, body string, complete bool) {
	if last+1 < len(lines) && strings.HasPrefix(lines[last+1], "|") {
		return nil, "", false
	}
	for ; strings.HasPrefix(lines[last], "|"); last-- {
		body = lines[last][1:] + "\n" + body
	}
	text, complete := strings.CutPrefix(lines[last], ">")
	return strings.Fields(text), body, complete
}

// print writes what has happened. Of the reports it shows those that differ, and only the last of an instant.
func (w *world) print(out io.Writer, heard map[string]string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	slices.SortStableFunc(w.lines, func(a, b line) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.subject, b.subject)) })
	for i, l := range w.lines {
		if strings.HasPrefix(l.subject, toServers) {
			replaced := i+1 < len(w.lines) && w.lines[i+1].at == l.at && w.lines[i+1].subject == l.subject
			if replaced || heard[l.subject] == l.text {
				continue
			}
			heard[l.subject] = l.text
		}
		fmt.Fprintf(out, "%5.1fs %s %s\n", l.at.Truncate(100*time.Millisecond).Seconds(), l.subject, l.text)
	}
	w.lines = nil
}

func idOf(name string) string { return "0000000" + name[1:] + "-0000-0000-0000-000000000000" }

func (w *world) run(command []string, body string) error {
	verb, args := command[0], append(command[1:], "")
	switch verb {
	case "place":
		return w.place(args[0], args[1:], body)
	case "stop":
		w.revise(args[0], func(a *model.Allocation) { a.DesiredStatus = model.AllocDesiredStop })
	case "update":
		w.revise(args[0], func(a *model.Allocation) { a.JobModifyIndex += 100 })
	case "release":
		w.revise(args[0], func(a *model.Allocation) { a.Takeover = nil })
	case "order":
		w.revise(args[0], func(a *model.Allocation) {
			a.RestartOrder = &model.RestartOrder{ID: args[1], NoShutdownDelay: args[2] == "-no-delay"}
		})
	case "confirm":
		w.runner(idOf(args[0])).Confirm()
	case "forget":
		w.runner(idOf(args[0])).Remove()
	case "restart":
		ctx, cancel := context.WithTimeout(w.Context(), settling/2)
		defer cancel()
		return w.runner(idOf(args[0])).Restart(ctx, strings.TrimPrefix(args[1], "-all"), args[1] == "-all")
	case "wait":
		d, err := time.ParseDuration(args[0])
		time.Sleep(d - settling)
		return err
	case "lose-state":
		w.loseState()
	case "agent-restart", "reboot":
		w.endAgent()
		if err := w.alter(verb, args); err != nil {
			return err
		}
		w.startAgent()
	default:
		return w.alter(verb, args)
	}
	return nil
}

// alter changes the fakes.
func (w *world) alter(verb string, args []string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	step := strings.TrimSpace(strings.Join(args, " "))
	switch verb {
	case "exit", "agent-restart":
		for _, run := range w.runs {
			if subjectOf(run.run) == args[0] {
				code, err := strconv.Atoi(args[1])
				run.end(keeper.Exit{Code: code, Unknown: err != nil})
			}
		}
	case "reboot":
		w.boots++
		clear(w.runs)
	case "break":
		w.faults[step] = errors.New("it is broken")
	case "break-for-good":
		w.faults[step] = driver.Permanent(errors.New("it is broken for good"))
	case "delay":
		w.faults[step] = resource.NotYet(errors.New("it is on its way"))
	case "slow":
		w.slow[step] = true
	case "mend":
		delete(w.faults, step)
	case "ignore-signals":
		w.stubborn[args[0]] = true
	case "write":
		return os.WriteFile(w.node.dirOf(idOf(args[0])).Path("alloc/data/word"), nil, 0o644)
	case "find":
		found, err := filepath.Glob(filepath.Join(w.dir, "*/alloc/data/word"))
		for _, path := range found {
			w.say(nameOf(strings.TrimPrefix(path, w.dir+"/")), "has the file")
		}
		return err
	case "disconnect":
		w.offline, w.lastContact = true, time.Now()
	default:
		w.Fatalf("there is no command %q", verb)
	}
	return nil
}

var taskBlock = regexp.MustCompile(`task (\w+) \{`)

func (w *world) place(name string, options []string, body string) error {
	a := &model.Allocation{
		ID: idOf(name), Namespace: "default", Name: "j.g[0]", JobID: "j", TaskGroup: "g",
		DesiredStatus: model.AllocDesiredRun, JobModifyIndex: uint64(len(w.wanted) + 1),
	}
	kind := model.JobTypeService
	for _, option := range options {
		switch key, value, _ := strings.Cut(option, "="); key {
		case "type":
			kind = value
		case "after":
			a.PreviousAllocation = idOf(value)
		case "standby":
			a.Takeover = &model.Takeover{From: a.PreviousAllocation}
		case "predeploy":
			a.Predeploy = true
		case "deployment":
			a.DeploymentID = value
		}
	}
	body = taskBlock.ReplaceAllString(body, `task "$1" { driver = "fake" `)
	text := fmt.Sprintf(`job "j" { type = %q group "g" { %s } }`, kind, body)
	file, err := jobspec.Parse(jobspec.Source{Text: []byte(text), Format: jobspec.FormatHCL1})
	if err != nil {
		return err
	}
	a.Job = file.Job
	a.Job.SetDefaults()
	r := New(w.node, a)
	w.mu.Lock()
	w.runners[a.ID], w.wanted[name] = r, a
	w.mu.Unlock()
	r.Wake()
	return nil
}

func (w *world) revise(name string, change func(*model.Allocation)) {
	a := *w.wanted[name]
	a.AllocModifyIndex++
	change(&a)
	w.wanted[name] = &a
	r := w.runner(a.ID)
	r.Update(&a)
	r.Wake()
}
