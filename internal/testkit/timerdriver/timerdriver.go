// Package timerdriver is a whole driver, for tests and as an example: its tasks only wait.
package timerdriver

import (
	"context"
	"errors"
	"syscall"
	"time"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/spec/driverspec"
)

// Kind declares the driver.
var Kind = driver.Kind{
	Descriptor: driverspec.Descriptor{
		Name:      "timer",
		Isolation: driverspec.Unisolated,
		NewConfig: func() driverspec.Config { return new(Config) },
	},
	Open: func(*driver.Machine) (driver.Driver, error) { return timers{}, nil },
}

// Config is the driver's config block.
type Config struct {
	Milliseconds int `hcl:"milliseconds"`
	// Device stands for a key that reaches the host.
	Device string `hcl:"device"`
}

// Check implements driverspec.Config.
func (c *Config) Check(check *driverspec.Checker) {
	if c.Milliseconds < 0 {
		check.Fail("milliseconds", "milliseconds must not be negative")
	}
}

// Reach implements driverspec.Config.
func (c *Config) Reach(s *driverspec.Survey) {
	s.Add(c.Device != "", c.Device, driverspec.Reach{Setting: "device", Needs: driverspec.AllowPrivileged})
}

type timers struct{}

func (timers) Fingerprint(context.Context) driver.Fingerprint {
	return driver.Fingerprint{Detected: true, Healthy: true, Description: "Healthy"}
}

func (timers) Start(_ context.Context, l *launch.Launch, _ driver.Events) (driver.Handle, error) {
	var task Config
	if err := driverspec.Decode(l.Config, &task); err != nil {
		return nil, driver.Permanent(err)
	}
	ctx, end := context.WithTimeout(context.Background(), time.Duration(task.Milliseconds)*time.Millisecond)
	return &timer{started: time.Now(), done: ctx.Done(), end: end}, nil
}

// Recover finds nothing, since a timer ends with its agent.
func (timers) Recover(context.Context, launch.Run) (driver.Handle, error) {
	return nil, driver.ErrNotFound
}

func (timers) Destroy(context.Context, launch.Run) error { return nil }

type timer struct {
	started time.Time
	done    <-chan struct{}
	end     func()
}

func (t *timer) PID() int                     { return 0 }
func (t *timer) StartedAt() time.Time         { return t.started }
func (t *timer) Done() <-chan struct{}        { return t.done }
func (t *timer) Result() driver.Result        { return driver.Result{} }
func (t *timer) StopSignal() syscall.Signal   { return syscall.SIGTERM }
func (t *timer) Signal(syscall.Signal) error  { return t.Kill() }
func (t *timer) Usage() (driver.Usage, error) { return driver.Usage{}, nil }

func (t *timer) Kill() error {
	t.end()
	return nil
}

func (t *timer) Exec(context.Context, *launch.Launch, driver.Command) (int, error) {
	return 0, errors.ErrUnsupported
}
