//go:build linux

package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"caravan/internal/node/driver"
)

// Exec runs a command in a container, and returns its exit code once all its output is written.
func (e *Engine) Exec(ctx context.Context, name string, env []string, cmd driver.Command) (int, error) {
	created, err := e.api.ExecCreate(ctx, name, client.ExecCreateOptions{
		Cmd: cmd.Args, Env: env, User: cmd.User, TTY: cmd.TTY, AttachStdin: cmd.Stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return 0, err
	}
	streams, err := e.api.ExecAttach(ctx, created.ID, client.ExecAttachOptions{TTY: cmd.TTY})
	if err != nil {
		return 0, err
	}
	defer streams.Close()
	defer context.AfterFunc(ctx, func() {
		// The engine has no call that ends a command.
		state, err := e.api.ExecInspect(context.Background(), created.ID, client.ExecInspectOptions{})
		if err == nil && state.Running && state.PID > 1 {
			driver.Lineage{LeavesFirst: true}.Kill(state.PID)
		}
		streams.Close()
	})()
	if cmd.Stdin != nil {
		go func() {
			_, _ = io.Copy(streams.Conn, cmd.Stdin)
			if cmd.TTY {
				_, _ = streams.Conn.Write([]byte{4}) // Ctrl-D: closing would end the output too
			} else {
				_ = streams.CloseWrite()
			}
		}()
	}
	stdout, stderr := cmp.Or(cmd.Stdout, io.Discard), cmp.Or(cmd.Stderr, io.Discard)
	if cmd.TTY {
		resizing, stop := context.WithCancel(ctx)
		defer stop()
		go e.followSize(resizing, created.ID, cmd.Resize)
		_, _ = io.Copy(stdout, streams.Reader)
	} else {
		_, _ = stdcopy.StdCopy(stdout, stderr, streams.Reader)
	}
	for ; ; time.Sleep(5 * time.Millisecond) {
		if state, err := e.api.ExecInspect(ctx, created.ID, client.ExecInspectOptions{}); err != nil || !state.Running {
			return state.ExitCode, err
		}
	}
}

func (e *Engine) followSize(ctx context.Context, id string, sizes <-chan driver.TerminalSize) {
	for {
		select {
		case size, ok := <-sizes:
			if !ok {
				return
			}
			_, _ = e.api.ExecResize(ctx, id, client.ExecResizeOptions{Height: uint(size.Height), Width: uint(size.Width)})
		case <-ctx.Done():
			return
		}
	}
}

// Usage reads a container's counters.
func (e *Engine) Usage(name string) (driver.Usage, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	result, err := e.api.ContainerStats(ctx, name, client.ContainerStatsOptions{})
	if err != nil {
		return driver.Usage{}, err
	}
	defer result.Body.Close()
	var stats container.StatsResponse
	err = json.NewDecoder(result.Body).Decode(&stats)
	cpu, memory := stats.CPUStats, stats.MemoryStats
	return driver.Usage{
		User: time.Duration(cpu.CPUUsage.UsageInUsermode), System: time.Duration(cpu.CPUUsage.UsageInKernelmode),
		ThrottledPeriods: cpu.ThrottlingData.ThrottledPeriods, ThrottledTime: time.Duration(cpu.ThrottlingData.ThrottledTime),
		RSS: cmp.Or(memory.Stats["rss"], memory.Stats["anon"]), Cache: cmp.Or(memory.Stats["cache"], memory.Stats["file"]),
		Swap:   memory.Stats["swap"],
		Memory: memory.Usage, MaxMemory: memory.MaxUsage,
	}, err
}
