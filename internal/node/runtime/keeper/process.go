//go:build linux

package keeper

import (
	"os"
	"syscall"
	"time"
)

// Process is one run in the keeper's care. It stays valid when the keeper is replaced.
type Process struct {
	client *Client
	id     string
	done   chan struct{}

	// Guarded by client.mu.
	pid       int
	startedAt time.Time
	exit      Exit
}

// PID returns the main process's ID. A helper's changes when it is restarted.
func (p *Process) PID() int {
	p.client.mu.Lock()
	defer p.client.mu.Unlock()
	return p.pid
}

// StartedAt returns when the process was forked.
func (p *Process) StartedAt() time.Time {
	p.client.mu.Lock()
	defer p.client.mu.Unlock()
	return p.startedAt
}

// Done is closed once the main process has ended, the rest of its tree is
// killed and its output is stored.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exit is valid once Done is closed.
func (p *Process) Exit() Exit {
	p.client.mu.Lock()
	defer p.client.mu.Unlock()
	return p.exit
}

// Signal signals the main process. One that has ended is no error.
func (p *Process) Signal(sig syscall.Signal) error {
	return p.client.call(&message{Op: opSignal, ID: p.id, Signal: int(sig)})
}

// Kill ends the whole tree. Done follows.
func (p *Process) Kill() error {
	return p.client.call(&message{Op: opKill, ID: p.id})
}

// Writers opens the run's two streams, for output that comes from elsewhere.
func (p *Process) Writers() (stdout, stderr *os.File, err error) {
	paths := fifoPaths(p.client.dir, p.id)
	stdout, err = os.OpenFile(paths[0], os.O_RDWR, 0)
	if err != nil {
		return nil, nil, err
	}
	stderr, err = os.OpenFile(paths[1], os.O_RDWR, 0)
	if err != nil {
		stdout.Close()
		return nil, nil, err
	}
	return stdout, stderr, nil
}
