package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"caravan/internal/testkit"
)

// Process is a program that runs in the background until the test ends.
type Process struct {
	t       testing.TB
	cmd     *exec.Cmd
	logPath string
	ended   chan struct{}
}

// Spawn starts a program. The end of its output is shown if the test fails.
func Spawn(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(program, args...), logPath: filepath.Join(Dir(t), "output"), ended: make(chan struct{})}
	out, err := os.Create(p.logPath)
	testkit.Must(t, err)
	defer out.Close()
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), env...), out, out
	testkit.Must(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // Wait gives the status
		close(p.ended)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			lines := slices.DeleteFunc(strings.Split(p.Log(), "\n"), func(line string) bool { return strings.Contains(line, "[DEBUG] http: request complete") })
			t.Logf("output of %s:\n%s", p.cmd, strings.Join(lines[max(0, len(lines)-40):], "\n"))
		}
	})
	return p
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns all that the process has printed.
func (p *Process) Log() string {
	data, _ := os.ReadFile(p.logPath)
	return string(data)
}

// Ended reports whether the process is over.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.ended
}

// Wait waits for the process to end by itself, and returns its exit status.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(testkit.Patience):
		p.t.Fatalf("%s has not ended", p.cmd)
	}
	return p.cmd.ProcessState.ExitCode()
}

// WaitLog waits until the process has printed some text.
func (p *Process) WaitLog(text string) {
	p.t.Helper()
	testkit.Eventually(p.t, "the output "+text, func() error { return Want(strings.Contains(p.Log(), text), "not yet printed") })
}
