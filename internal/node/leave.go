//go:build linux

package node

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/alloc"
)

// drainedKey marks a node that made itself ineligible, and so should undo that when it returns.
const drainedKey = "drained"

// successorsAskWithin is how long a node that has drained stays for those that are to take over its disks.
const successorsAskWithin = 15 * time.Second

// Leave obeys drain_on_shutdown: it has the node's allocations moved, and waits
// until they have stopped. It is called while Run still runs.
func (n *Node) Leave(ctx context.Context) error {
	d := n.config.Client.DrainOnShutdown
	if d == nil {
		return nil
	}
	spec := model.DrainSpec{Deadline: cmp.Or(d.Deadline, time.Hour), IgnoreSystemJobs: d.IgnoreSystemJobs}
	ctx, cancel := context.WithTimeout(ctx, spec.Deadline+n.config.Client.MaxKillTimeout)
	defer cancel()
	if d.Force {
		spec.Deadline = -1
	}
	live := slices.DeleteFunc(n.allRunners(), isDone)
	var before model.Node
	path := "/v1/node/" + n.ID()
	_, err := n.link.AsNode().Do(ctx, http.MethodGet, path, nil, &before)
	if err == nil && before.SchedulingEligibility == model.NodeEligible {
		err = n.putDurably(drainedKey, true)
	}
	if err == nil {
		request := map[string]any{"DrainSpec": spec, "Meta": map[string]string{"message": "shutting down"}}
		_, err = n.link.AsNode().Do(ctx, http.MethodPut, path+"/drain", request, nil)
	}
	if err != nil {
		return fmt.Errorf("drain the node: %w", err)
	}
	n.log.Info("draining before shutdown", "deadline", spec.Deadline)
	for _, r := range n.allRunners() {
		if d.IgnoreSystemJobs && r.Wanted().Job.IsSystem() {
			continue
		}
		if !awaitLastReport(ctx, r) {
			return fmt.Errorf("allocation %s has not stopped by the drain's deadline", r.ID())
		}
	}
	n.awaitReports(ctx)
	drained := time.Now()
	for _, r := range live {
		r.AwaitHandover(ctx, drained, successorsAskWithin)
	}
	return nil
}

// rejoin makes a node eligible again that was drained for its own shutdown.
func (n *Node) rejoin(ctx context.Context) {
	for n.state.Has(drainedKey) && n.link.WaitConnected(ctx) == nil {
		_, err := n.link.AsNode().Do(ctx, http.MethodPut, "/v1/node/"+n.ID()+"/drain", map[string]any{"MarkEligible": true}, nil)
		if err == nil {
			_ = n.state.Delete(drainedKey) // doing it once more is harmless
			return
		}
		n.log.Warn("the node is still ineligible after its drain at shutdown", "error", err)
		select {
		case <-time.After(10 * time.Second):
		case <-ctx.Done():
			return
		}
	}
}

// awaitLastReport waits until an allocation is over and has queued the report that says so, which comes a moment after Done.
func awaitLastReport(ctx context.Context, r *alloc.Runner) bool {
	for {
		if at, _ := r.FinishedAt(); !at.IsZero() {
			return true
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return false
		}
	}
}
