package sandbox

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"caravan/internal/base/cputime"
)

// child is the parent's hold on one process.
type child struct {
	cmd    *exec.Cmd
	conn   *Conn
	clock  cputime.Clock
	stderr firstBytes
	ended  chan struct{}
	expiry *time.Timer
	// pipes are the parent's ends.
	pipes []*os.File
}

func startChild(role Role) (*child, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	stdin, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	answers, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer stdout.Close()

	c := &child{ended: make(chan struct{}), pipes: []*os.File{requests, answers}}
	c.cmd = &exec.Cmd{Path: self, Args: []string{role.Name}, Stdin: stdin, Stdout: stdout, Stderr: &c.stderr, WaitDelay: time.Second}
	c.cmd.Env = append(os.Environ(), "GOMAXPROCS=2")
	ownGroup(c.cmd)
	if err := c.cmd.Start(); err != nil {
		return nil, errors.Join(err, requests.Close(), answers.Close())
	}
	in := bufio.NewReader(answers)
	c.conn = &Conn{out: requests, next: func() ([]byte, error) { return readMessage(in) }}
	c.clock = cputime.OfProcess(c.cmd.Process.Pid)
	go func() {
		_ = c.cmd.Wait() // end gives the cause
		close(c.ended)
	}()
	return c, nil
}

func (c *child) alive() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

func (c *child) kill() {
	if c.alive() {
		killGroup(c.cmd.Process)
	}
}

// watch calls end once the child has computed for a limit from now on, or waited far longer.
func (c *child) watch(limit time.Duration, end func(error)) (stop func()) {
	began, before := time.Now(), c.clock.Used()
	var stopped atomic.Bool
	var look func()
	look = func() {
		used := c.clock.Used() - before
		switch {
		case stopped.Load():
		case used >= limit:
			end(&LimitError{Reason: fmt.Sprintf("needs more than the limit of %s of processor time", limit), ofTime: true})
		case time.Since(began) > patience*limit:
			end(&LimitError{Reason: fmt.Sprintf("takes longer than the limit of %s", patience*limit), ofTime: true})
		default:
			time.AfterFunc(limit/10, look)
		}
	}
	first := time.AfterFunc(limit/2, look)
	return func() {
		stopped.Store(true)
		first.Stop()
	}
}

// end kills the child, and waits for it.
func (c *child) end() {
	c.kill()
	<-c.ended
	for _, pipe := range c.pipes {
		_ = pipe.Close()
	}
}

// causeOfDeath says why a child that was ended had died before that.
func (c *child) causeOfDeath(role Role) error {
	// The text may hold a secret, so none of it is passed on.
	said := func(words string) bool { return bytes.Contains(c.stderr.kept, []byte(words)) }
	switch {
	case said("stack overflow"), said("stack exceeds"):
		return &LimitError{Reason: "is nested deeper than the limit, or holds itself"}
	case said("out of memory"), said("cannot allocate memory"), said("makeslice"), said("len out of range"):
		return &LimitError{Reason: fmt.Sprintf("needs more than the limit of %d MiB of memory", role.Memory>>20)}
	case said("panic"):
		return &LimitError{Reason: "makes the program that reads it panic; please report this"}
	}
	return fmt.Errorf("the process %s ended: %s", role.Name, c.cmd.ProcessState)
}

// firstBytes keeps the start of what is written to it.
type firstBytes struct{ kept []byte }

func (f *firstBytes) Write(data []byte) (int, error) {
	f.kept = append(f.kept, data[:min(len(data), 1024-len(f.kept))]...)
	return len(data), nil
}
