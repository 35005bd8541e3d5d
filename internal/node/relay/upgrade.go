//go:build linux

package relay

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"
)

// abilities is what this relay tells the agent that it obeys. The first release tells nothing.
const abilities = 2

// ErrOld says that a relay of the first release runs on, and why.
var ErrOld = errors.New("this node's relay is still that of version 1, which is replaced once no mesh connection is open: " +
	"drain the node, or end the process caravan-relay, which cuts those connections once")

// IsOld reports whether the relay that last answered was of the first release.
func (c *Client) IsOld() bool { return c.old.Load() }

// Upgrade replaces a relay of another build, if that cuts no connection.
func (c *Client) Upgrade(ctx context.Context) error {
	status, err := c.Status(ctx)
	process := c.keeper.Find(runID)
	if err != nil || process == nil || status.Build == BuildID() {
		return nil
	}
	if status.Forwarded == 0 && !slices.ContainsFunc(status.Traffic, func(t Traffic) bool { return t.Open > 0 }) {
		return process.Signal(syscall.SIGTERM)
	}
	if c.IsOld() {
		return ErrOld
	}
	return nil
}

// RequireCurrent returns once a relay runs that obeys all that this version writes, or else ErrOld.
func (c *Client) RequireCurrent(ctx context.Context) error {
	if err := c.start(); err != nil {
		return err
	}
	if _, err := c.ask(ctx, request{}); err != nil || !c.IsOld() {
		return err
	}
	if err := c.Upgrade(ctx); err != nil {
		return err
	}
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _, err := c.ask(ctx, request{}); err != nil || !c.IsOld() {
			return err
		}
	}
	return ErrOld
}
