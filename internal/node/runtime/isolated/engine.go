//go:build linux

package isolated

import (
	"context"
	"errors"
	"regexp"
	"syscall"
	"time"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/keeper"
)

var notInNames = regexp.MustCompile(`^[^a-zA-Z0-9]|[^a-zA-Z0-9_.-]`)

// EngineName is a container's name, as far as an engine allows it.
func EngineName(name string) string { return notInNames.ReplaceAllString(name, "x") }

// Follow has the keeper follow an engine's container, and returns its handle.
func (r *Runtime) Follow(rec *Record, run launch.Run) (driver.Handle, error) {
	if r.Config.Plugins.Docker.DisableLogCollection {
		run.Logs = keeper.Logs{}
	}
	process, err := r.Keeper.Start(r.Engine.Follower(rec.ID, EngineName(rec.Name), run.Logs))
	if err != nil {
		return nil, err
	}
	return &engineHandle{process, r, rec}, nil
}

// recoverOnEngine also finds a container that was started just before the agent died.
func (r *Runtime) recoverOnEngine(ctx context.Context, rec *Record, run launch.Run) (driver.Handle, error) {
	if r.Keeper.Find(rec.ID) == nil {
		if started, err := r.Engine.Started(ctx, rec.ID, EngineName(rec.Name)); err != nil || !started {
			return nil, driver.ErrNotFound // a new start replaces whatever has the name
		}
	}
	return r.Follow(rec, run)
}

// engineHandle is a container of the engine, and its follower.
type engineHandle struct {
	*keeper.Process
	runtime *Runtime
	record  *Record
}

func (h *engineHandle) name() string { return EngineName(h.record.Name) }

func (h *engineHandle) StopSignal() syscall.Signal { return h.record.StopSignal }

func (h *engineHandle) Usage() (driver.Usage, error) { return h.runtime.Engine.Usage(h.name()) }

func (h *engineHandle) PID() int { return 0 }

func (h *engineHandle) Result() driver.Result {
	result := driver.Result{Exit: h.Exit()}
	if result.Code != 0 && !result.Rebooted {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		found, err := h.runtime.Engine.Inspect(ctx, h.name())
		result.OOMKilled = err == nil && found.State.OOMKilled
	}
	return result
}

func (h *engineHandle) Signal(sig syscall.Signal) error {
	return h.runtime.Engine.Signal(h.name(), sig)
}

func (h *engineHandle) Kill() error {
	if h.Signal(syscall.SIGKILL) != nil {
		return h.Process.Kill() // the engine is away, and the container is removed when it is back
	}
	return nil
}

func (h *engineHandle) Exec(ctx context.Context, l *launch.Launch, cmd driver.Command) (int, error) {
	if err := h.runtime.mayEnter(h.record, l, cmd); err != nil {
		return 0, err
	}
	if cmd.Root != nil {
		return 0, errors.New("the task runs on a Docker engine; on its node, use: docker run --pid container:" + h.name())
	}
	cmd.Args = ownCommand(h.record, l, cmd.Args)
	return h.runtime.Engine.Exec(ctx, h.name(), l.Environ(), cmd)
}
