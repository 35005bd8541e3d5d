package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/nomad/api"
)

func lockCommands() []*command {
	return []*command{{
		name: "var lock", args: "PATH COMMAND...", setup: varLock, passThrough: true,
		summary: "Run a command while holding a variable's lock",
		details: "The command is stopped if the lock is lost. Its exit code is passed on.",
		example: "var lock locks/backup ./backup.sh",
	}}
}

// lease is a variable's lock, taken or to be taken.
type lease struct {
	*call
	variable *api.Variable
	ttl      time.Duration
}

func varLock(c *call) func() error {
	l := &lease{call: c}
	c.verboseFlag()
	c.flags.DurationVar(&l.ttl, "ttl", 15*time.Second, "<duration> How long the lock outlives its holder")
	delay := c.flags.Duration("delay", 15*time.Second, "<duration> How long nobody may take a lock that has expired")
	pause := c.flags.Duration("backoff", time.Second, "<duration> The pause between tries")
	retries := c.flags.Int("max-retry", 5, "<count> How many errors in a row to bear")
	giveUp := c.boolFlag("early-return", "Do nothing if the lock is taken")
	shell := c.flags.Bool("shell", true, "Run the command in a shell")
	return func() error {
		ctx, cancel := signal.NotifyContext(c.ctx, os.Interrupt, syscall.SIGTERM)
		defer cancel()
		for failures := 0; ; {
			err := l.acquire(*delay)
			switch {
			case err == nil:
				return l.hold(ctx, c.childCommand(*shell))
			case statusOf(err) == http.StatusConflict && *giveUp:
				return nil
			case statusOf(err) == http.StatusConflict:
				failures = 0
			case statusOf(err)/100 == 4 || failures >= *retries:
				return err
			default:
				failures++
			}
			select {
			case <-ctx.Done():
				return exitCode(130)
			case <-time.After(*pause):
			}
		}
	}
}

func (c *call) childCommand(inShell bool) []string {
	switch words := c.args[1:]; {
	case !inShell:
		return words
	case runtime.GOOS == "windows":
		return []string{"cmd", "/C", strings.Join(words, " ")}
	default:
		return []string{cmp.Or(c.getenv("SHELL"), "/bin/sh"), "-c", strings.Join(words, " ")}
	}
}

func (l *lease) acquire(delay time.Duration) error {
	wanted, _, err := l.client.Variables().Peek(l.args[0], nil) // so that its items are kept
	if err != nil {
		return err
	}
	wanted = cmp.Or(wanted, &api.Variable{Path: l.args[0]})
	wanted.Lock = &api.VariableLock{TTL: l.ttl.String(), LockDelay: delay.String()}
	l.variable, err = put[*api.Variable](l.call, "/v1/var/"+wanted.Path+"?lock-acquire", wanted)
	return err
}

func (l *lease) hold(ctx context.Context, words []string) error {
	ctx, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	held := &api.Variable{Path: l.variable.Path, Lock: l.variable.Lock}
	go l.renew(ctx, held, lose)

	child := exec.CommandContext(ctx, words[0], words[1:]...)
	child.Stdin, child.Stdout, child.Stderr, child.Env = l.Stdin, l.Stdout, l.Stderr, l.Environ
	child.Cancel, child.WaitDelay = func() error { return child.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	err := child.Run()
	if cause := context.Cause(ctx); errors.Is(cause, errLockLost) {
		return cause
	}
	lose(nil)
	if _, _, err := l.client.Variables().ReleaseLock(held, nil); err != nil {
		l.warn(fmt.Sprintf("the lock stays until it expires: %v", err))
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitCode(max(exit.ExitCode(), 1))
	}
	return err
}

var errLockLost = errors.New("the lock was lost, so the command was stopped")

// renew gives up before the lock can have expired, so that two commands never run at once.
func (l *lease) renew(ctx context.Context, held *api.Variable, lose func(error)) {
	expiry := time.AfterFunc(l.ttl*9/10, func() { lose(errLockLost) })
	defer expiry.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(l.ttl / 4):
		}
		asked := time.Now()
		_, _, err := l.client.Variables().RenewLock(held, (&api.WriteOptions{}).WithContext(ctx))
		if err == nil {
			expiry.Reset(l.ttl*9/10 - time.Since(asked))
		} else if statusOf(err)/100 == 4 {
			lose(fmt.Errorf("%w: %w", errLockLost, err))
		}
	}
}
