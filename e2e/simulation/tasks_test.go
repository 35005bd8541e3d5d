//go:build linux

package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"caravan/e2e/trial"
	"caravan/internal/model"
	"caravan/internal/node"
	"caravan/internal/node/alloc"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
	"caravan/internal/node/resource/csi"
	"caravan/internal/node/runtime/keeper"
)

// run is a task's process, and the keeper's record of it. It outlives agents.
type run struct {
	*machine
	launch  *launch.Launch
	started time.Time
	done    chan struct{}
	exit    *keeper.Exit
	words   int
}

// note adds to the ledger. The lock is held, here and in the next four methods.
func (r *run) note(kind, text string) {
	r.ledger = append(r.ledger, trial.Record{Kind: kind, Alloc: r.launch.AllocID, Slot: r.launch.AllocName, Node: r.name, Text: text})
}

func (r *run) role() string { return r.launch.Env["ROLE"] }

func (r *run) begin() {
	r.note(trial.Started, r.launch.ID)
	r.checkWriter()
	for _, other := range r.runs {
		writes := r.role() == trial.RoleSticky || r.role() == trial.RoleWriter
		if writes && other != r && other.exit == nil && other.launch.AllocName == r.launch.AllocName {
			r.note(trial.Overlapped, "")
		}
	}
	switch r.role() {
	case trial.RoleSticky:
		word, _ := os.ReadFile(filepath.Join(r.launch.Dirs.Alloc, trial.WordFile))
		r.note(trial.Found, string(word))
		r.writeWord()
	case trial.RoleBatch:
		r.after(2*time.Second, func() {
			r.note(trial.Done, "")
			r.end(keeper.Exit{})
		})
	}
}

func (r *run) writeWord() {
	r.words++
	word := fmt.Sprint(r.launch.ID, "/", r.words)
	r.note(trial.Wrote, word)
	_ = os.WriteFile(filepath.Join(r.launch.Dirs.Alloc, trial.WordFile), []byte(word), 0o600) // the next start finds out
}

func (r *run) end(exit keeper.Exit) {
	if r.exit != nil {
		return
	}
	if r.keeperDead > 0 {
		exit = keeper.Exit{Code: -1, Unknown: true}
	}
	exit.At, r.exit = time.Now().Add(r.skew), &exit
	r.note(trial.Stopped, "")
	close(r.done)
}

// after calls then with the lock held, within so long, unless the run has ended.
func (r *run) after(longest time.Duration, then func()) {
	time.AfterFunc(trial.Between(r.chance, 0, longest), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.exit == nil {
			then()
		}
	})
}

// loseRuns is a power cut. The keeper syncs only for an exit, and a moment after it. The lock is held.
func (m *machine) loseRuns() {
	for id, r := range m.runs {
		if r.exit != nil && time.Now().Add(m.skew).Sub(r.exit.At) > keeper.ExitSyncedAfter {
			continue
		}
		if r.exit != nil {
			r.note(trial.Unsynced, "")
		}
		r.end(keeper.Exit{})
		*r.exit = keeper.Exit{Code: -1, Unknown: true, Rebooted: true}
		if m.chance.IntN(2) == 0 {
			delete(m.runs, id)
		}
	}
	clear(m.networks)
	clear(m.mounts)
}

// act is a call from the agent to its keeper or its kernel. The agent may die before it, or before the answer.
func (p *process) act(ctx context.Context, action func() error) error {
	time.Sleep(time.Millisecond)
	if err := p.until(ctx, func() bool { return p.dead() || !p.frozen }); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.step(driverStep); err != nil {
		return err
	}
	return errors.Join(action(), p.step(driverStep))
}

// handle is an agent's hold on a run.
type handle struct {
	agent *process
	run   *run
}

func (h handle) PID() int                     { return 0 }
func (h handle) StartedAt() time.Time         { return h.run.started }
func (h handle) Done() <-chan struct{}        { return h.run.done }
func (h handle) StopSignal() syscall.Signal   { return syscall.SIGINT }
func (h handle) Usage() (driver.Usage, error) { return driver.Usage{}, nil }

func (h handle) Result() driver.Result {
	h.agent.mu.Lock()
	defer h.agent.mu.Unlock()
	return driver.Result{Exit: *h.run.exit}
}

func (h handle) Exec(context.Context, *launch.Launch, driver.Command) (int, error) {
	return 0, errors.ErrUnsupported
}

func (h handle) Signal(syscall.Signal) error {
	return h.agent.act(context.Background(), func() error {
		h.run.after(3*time.Second, func() {
			if h.run.role() == trial.RoleSticky {
				h.run.writeWord()
			}
			h.run.end(keeper.Exit{Code: 130})
		})
		return nil
	})
}

func (h handle) Kill() error {
	return h.agent.act(context.Background(), func() error {
		h.run.end(keeper.Exit{Code: 137})
		return nil
	})
}

// host is the driver, the keeper and the network of a node.
type host struct {
	// Host is nil, and stands for the methods that the workload never needs.
	node.Host
	agent   *process
	volumes *csi.Manager
}

var errBusy = errors.New("the resource is busy")

func (h host) Start(ctx context.Context, l *launch.Launch, _ driver.Events) (driver.Handle, error) {
	var r *run
	err := h.agent.act(ctx, func() error {
		m := h.agent.machine
		if m.runs[l.ID] == nil {
			m.runs[l.ID] = &run{machine: m, launch: l, started: time.Now().Add(m.skew), done: make(chan struct{})}
			m.runs[l.ID].begin()
		}
		r = m.runs[l.ID]
		return nil
	})
	return handle{h.agent, r}, err
}

func (h host) Recover(ctx context.Context, wanted launch.Run) (driver.Handle, error) {
	var r *run
	err := h.agent.act(ctx, func() error {
		r = h.agent.runs[wanted.ID]
		if r == nil {
			return driver.ErrNotFound
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return handle{h.agent, r}, nil
}

func (h host) Destroy(_ context.Context, r launch.Run) error { return h.Forget(r.ID) }

func (h host) Forget(id string) error {
	return h.agent.act(context.Background(), func() error {
		if r := h.agent.runs[id]; r != nil {
			r.end(keeper.Exit{Code: 137})
		}
		delete(h.agent.runs, id)
		return nil
	})
}

func (h host) IDs() []string {
	h.agent.mu.Lock()
	defer h.agent.mu.Unlock()
	return slices.Collect(maps.Keys(h.agent.runs))
}

func (h host) Acquire(ctx context.Context, in launch.Input, _ *resource.Holding) error {
	return h.agent.act(ctx, func() error {
		h.agent.networks[in.Alloc.ID] = true
		return nil
	})
}

func (h host) Release(ctx context.Context, allocID string) error {
	return h.agent.act(ctx, func() error {
		if h.agent.busy > 0 {
			return errBusy
		}
		delete(h.agent.networks, allocID)
		return nil
	})
}

// Run removes at its start the networks that no allocation owns.
func (h host) Run(ctx context.Context, live func(allocID string) bool) {
	for errors.Is(h.Resources().Sweep(ctx, live), errBusy) {
		time.Sleep(time.Second)
	}
}

func (h host) Holders() []string {
	h.agent.mu.Lock()
	defer h.agent.mu.Unlock()
	return slices.Collect(maps.Keys(h.agent.networks))
}

func (h host) AwaitRequests(context.Context, launch.Input, []*model.Service, time.Duration) {}

func (h host) AdmitRequests(context.Context, launch.Input, []*model.Service) error { return nil }

func (h host) DialCheck(context.Context, launch.Input, []string, string) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}

func (h host) Fingerprint(context.Context) driver.Fingerprint {
	return driver.Fingerprint{Detected: true, Healthy: true}
}

func (h host) Drivers() map[string]driver.Driver                          { return map[string]driver.Driver{"raw_exec": h} }
func (h host) Attach(context.Context, launch.Input, *launch.Launch) error { return nil }
func (h host) MeshAddress(launch.Input, *model.Service) string            { return "" }
func (h host) Problems(string) []model.Problem                            { return nil }
func (h host) LimitLogs(string, keeper.Logs) error                        { return nil }
func (h host) Describe(n *model.Node)                                     { h.volumes.Describe(n) }
func (h host) Look(context.Context)                                       {}
func (h host) Storage() http.Handler                                      { return h.volumes }
func (h host) MeshMetrics(context.Context, node.Emit)                     {}
func (h host) Name() string                                               { return "network" }
func (h host) Resources() resource.List                                   { return resource.List{h, h.volumes} }
func (h host) Network() alloc.Network                                     { return h }
func (h host) Shutdown()                                                  {}
func (h host) Close()                                                     { h.volumes.Close() }
