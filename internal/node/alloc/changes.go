//go:build linux

package alloc

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/model"
	"caravan/internal/node/check"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/supply"
)

// openSupplies begins to supply a task that needs it, unless it is supplied already. It may return nil.
func (t *task) openSupplies(in launch.Input, running bool) *supply.Task {
	if t.supplies == nil && supply.Needed(in) {
		t.supplies = t.r.node.Supplies.Open(in, t.r.node.Boot, running, supply.Listener{
			Changed: t.r.Refresh,
			Event:   func(message string) { t.tell(model.EventTemplate, message, nil) },
		})
	}
	return t.supplies
}

func (t *task) closeSupplies() {
	if t.api != nil {
		t.api.Close()
		t.api = nil
	}
	if t.supplies != nil {
		t.supplies.Close()
		t.supplies = nil
	}
}

// obeyChanges tells each running task of what has changed since it was last told.
func (r *Runner) obeyChanges() {
	var restarts []pendingRestart
	for _, t := range r.tasks {
		if t.supplies == nil {
			continue
		}
		t.supplies.Update(r.baseInput(t))
		changes, generation := t.supplies.Changes()
		if len(changes) == 0 || !t.up() || r.past.Ending != nil && t.spec.Hook() != model.HookPoststop {
			t.notifyAt = time.Time{}
			continue
		}
		if t.notifyAt.IsZero() {
			splay := slices.MaxFunc(changes, func(a, b supply.Change) int { return int(a.Splay - b.Splay) }).Splay
			t.notifyAt = r.now.Add(rand.N(max(splay, 0) + 1))
		}
		restart := pendingRestart{task: t, generation: generation}
		changes = slices.DeleteFunc(changes, func(c supply.Change) bool {
			if c.Mode == model.ChangeModeRestart {
				restart.reason, restart.urgent = c.Reason, restart.urgent || c.Urgent
			}
			return c.Mode == model.ChangeModeRestart
		})
		if restart.reason != "" {
			restarts = append(restarts, restart)
		}
		if len(changes) > 0 && !t.notifying && r.reached(t.notifyAt) {
			t.notify(changes)
		}
	}
	r.roll(restarts)
}

// notify sends the signals and runs the scripts of changes, each signal once.
func (t *task) notify(changes []supply.Change) {
	t.notifying = true
	handle, supplies, name, scope := t.handle, t.supplies, t.spec.Name, t.r.input(t).Scope()
	signals := map[unix.Signal]string{}
	for _, c := range changes {
		if signal, err := driver.ParseSignal(c.Signal); err == nil && c.Mode == model.ChangeModeSignal {
			signals[signal] = c.Reason
		}
	}
	for _, signal := range slices.Sorted(maps.Keys(signals)) {
		t.signalled(unix.SignalName(signal), signals[signal])
	}
	go func() {
		for signal := range signals {
			t.send(handle, signal)
		}
		for _, c := range changes {
			if c.Mode == model.ChangeModeScript && c.Script != nil {
				t.runScript(name, handle, c.Script, scope.ExpandAll(append([]string{c.Script.Command}, c.Script.Args...)))
			}
		}
		t.r.change(func() {
			t.notifying = false
			if t.up() && t.handle == handle && t.r.node.Context.Err() == nil {
				supplies.Settle(changes)
			}
		})
	}()
}

// runScript never shows the script's arguments or output, which may hold what was rendered.
func (t *task) runScript(name string, handle driver.Handle, script *model.ChangeScript, args []string) {
	timeout := model.Val(script.Timeout)
	ctx, cancel := context.WithTimeout(t.r.node.Context, timeout)
	defer cancel()
	var output check.Output
	code, err := t.r.Exec(ctx, name, driver.Command{Args: args, Stdout: &output, Stderr: &output})
	message := fmt.Sprintf("Template successfully ran script %s. Exit code: 0", script.Command)
	switch {
	case ctx.Err() != nil:
		message = fmt.Sprintf("Template failed to run script %s: it ran for longer than its timeout of %s", script.Command, timeout)
	case err != nil:
		message = fmt.Sprintf("Template failed to run script %s: %v", script.Command, err)
	case code != 0:
		message = fmt.Sprintf("Template ran script %s on change but it exited with code: %d", script.Command, code)
	}
	failed := err != nil || code != 0
	t.r.change(func() {
		t.event(model.EventTemplate, message)
		if failed && script.FailOnError && t.handle == handle && t.up() && t.r.node.Context.Err() == nil {
			t.failFor(&model.Problem{Kind: "template", Task: name, Message: message + ", and its change_script says fail_on_error"})
		}
	})
}
