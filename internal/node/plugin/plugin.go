//go:build linux

// Package plugin runs programs that an operator has put on a node, by the protocol
// that Nomad documents for host volumes and secrets: an operation goes in, and JSON comes out.
package plugin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	maxOutput          = 4 << 20
	fingerprintTimeout = 10 * time.Second
	// Timeout is how long a plugin has for any other operation.
	Timeout = time.Minute
)

// limited keeps the start of what is written to it.
type limited struct {
	kept []byte
	room int
}

func (l *limited) Write(data []byte) (int, error) {
	l.kept = append(l.kept, data[:min(len(data), l.room-len(l.kept))]...)
	return len(data), nil
}

// Output runs a program with the agent's variables and some more. Its error quotes what the program complained of.
func Output(ctx context.Context, timeout time.Duration, env []string, program string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it was not done after %s", timeout))
	defer cancel()
	output, complaints := &limited{room: maxOutput}, &limited{room: 1024}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), env...), output, complaints, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) { // it may leave a daemon behind, as a FUSE mount does
		return output.kept, nil
	}
	err = cmp.Or(context.Cause(ctx), err)
	if said := bytes.TrimSpace(complaints.kept); len(said) > 0 {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return output.kept, err
}

// Folder is the plugins of one kind. Its methods may be called concurrently.
type Folder struct {
	Dir string
	// Kind is their word in the node's attributes.
	Kind string
	// OperationVariable is the variable that repeats a plugin's first argument.
	OperationVariable string

	mu    sync.Mutex
	known map[string]known
}

// known is a file as it was when it was asked for its version. That is empty if it gave none.
type known struct {
	modified time.Time
	version  string
}

// Look asks the plugins that are new, or have changed or failed, for their versions. Its calls do not overlap.
func (f *Folder) Look(ctx context.Context, log *slog.Logger) {
	f.mu.Lock()
	before, now := f.known, map[string]known{}
	f.mu.Unlock()
	entries, _ := os.ReadDir(f.Dir) // most nodes have no such folder
	for _, entry := range entries {
		name := entry.Name()
		info, err := os.Stat(filepath.Join(f.Dir, name))
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		now[name] = before[name]
		if now[name].version != "" && now[name].modified.Equal(info.ModTime()) {
			continue
		}
		var answer struct{ Version string }
		err = f.run(ctx, fingerprintTimeout, name, nil, &answer, "fingerprint")
		if err == nil && answer.Version == "" {
			err = errors.New("its fingerprint has no version")
		}
		if err != nil && !before[name].modified.Equal(info.ModTime()) {
			log.Warn("a plugin is not offered", "plugin", filepath.Join(f.Dir, name), "error", err)
		}
		now[name] = known{info.ModTime(), answer.Version}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.known = now
}

// Describe adds the plugins' versions to a node's attributes. One that is built in keeps its own.
func (f *Folder) Describe(attributes map[string]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, plugin := range f.known {
		if key := "plugins." + f.Kind + "." + name + ".version"; plugin.version != "" && attributes[key] == "" {
			attributes[key] = plugin.version
		}
	}
}

// Has reports whether a name is that of a file in the folder.
func (f *Folder) Has(name string) bool {
	info, err := os.Stat(filepath.Join(f.Dir, name))
	return err == nil && !strings.Contains(name, "/") && info.Mode().IsRegular()
}

// Call runs a plugin, whose first argument is the operation, and reads its answer, unless that is nil.
func (f *Folder) Call(ctx context.Context, name string, env []string, answer any, args ...string) error {
	if !f.Has(name) {
		return fmt.Errorf("there is no program %q in %s", name, f.Dir)
	}
	return f.run(ctx, Timeout, name, env, answer, args...)
}

func (f *Folder) run(ctx context.Context, timeout time.Duration, name string, env []string, answer any, args ...string) error {
	output, err := Output(ctx, timeout, append(env, f.OperationVariable+"="+args[0]), filepath.Join(f.Dir, name), args...)
	var verdict struct{ Error string }
	switch {
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("it may not be run: chmod +x %s", filepath.Join(f.Dir, name))
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOEXEC):
		err = errors.New("its first line must be #! and an interpreter that exists, with no byte order mark or Windows line end")
	case json.Unmarshal(output, &verdict) == nil && verdict.Error != "":
		err = fmt.Errorf("%.1000s", verdict.Error)
	case err == nil && answer != nil && json.Unmarshal(output, answer) != nil:
		err = errors.New("its output is not the JSON that the protocol asks for") // and is not quoted, since it may be secret
	}
	if err != nil {
		return fmt.Errorf("plugin %q failed to %s: %w", name, args[0], err)
	}
	return nil
}
