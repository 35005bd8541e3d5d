//go:build linux

package alloc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"caravan/internal/link"
	"caravan/internal/model"
)

// inherit waits for the allocations whose place this one takes, and brings over a sticky disk.
func (r *Runner) inherit(ctx context.Context, a *model.Allocation) error {
	for _, id := range append([]string{a.PreviousAllocation}, a.PreemptedAllocations...) {
		if other := r.node.Find(id); other != nil && other.Wanted().Terminal() && !isClosed(other.done) {
			r.holdUp("Waiting for allocation " + model.ShortID(id) + ", whose place it takes, to stop")
			select {
			case <-other.done:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	group := a.Job.Group(a.TaskGroup)
	var names []string
	for _, t := range group.Tasks {
		names = append(names, t.Name)
	}
	var err error
	disk, previous := model.Val(group.EphemeralDisk), r.node.Find(a.PreviousAllocation)
	switch {
	case a.PreviousAllocation == "" || !disk.Sticky && !disk.Migrate:
	case previous != nil && isClosed(previous.done):
		err = r.dir.TakeFrom(previous.dir, names)
	case previous == nil && disk.Migrate:
		r.holdUp("Fetching the data of allocation " + model.ShortID(a.PreviousAllocation) + " from its node")
		err = r.migrate(ctx, a.PreviousAllocation, names)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		// As in Nomad, a sticky disk is a best effort.
		for _, t := range r.tasks {
			t.event(model.EventTaskSetup, fmt.Sprintf("Starting without the data of allocation %s: %v", model.ShortID(a.PreviousAllocation), err))
		}
	}
	r.past.Inherited, r.unsaved = true, true
	if a.PreviousAllocation != "" {
		return r.save() // at once: doing it again would undo what tasks have written since
	}
	return nil
}

func (r *Runner) holdUp(message string) {
	r.change(func() { r.trouble, r.unreported = &model.Problem{Kind: "previous", Message: message}, true })
}

// migrate fetches the data of an allocation on another node, which answers once that has stopped.
func (r *Runner) migrate(ctx context.Context, previous string, tasks []string) (err error) {
	for try := 1; ; try++ {
		var status int
		if status, err = r.fetchSnapshot(ctx, previous, tasks); err == nil {
			return nil
		}
		if status == http.StatusNotFound || try == 4 {
			return errors.Join(err, r.dir.ClearLasting(tasks))
		}
		select {
		case <-time.After(time.Duration(try) * time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *Runner) fetchSnapshot(ctx context.Context, previous string, tasks []string) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link.BaseURL+"/v1/client/allocation/"+previous+"/snapshot", nil)
	if err != nil {
		return 0, err
	}
	response, err := r.node.Link.AsNode().RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return response.StatusCode, errors.New(strings.TrimSpace(string(text)))
	}
	return response.StatusCode, r.dir.Unpack(response.Body, tasks)
}

// Snapshot waits for the allocation to end, and writes the folders that its successor keeps.
func (r *Runner) Snapshot(ctx context.Context, w io.Writer) error {
	r.fetches.Add(1)
	defer r.fetches.Add(-1)
	select {
	case <-r.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	r.mu.Lock()
	names := r.taskNames()
	r.mu.Unlock()
	err := r.dir.Pack(w, names)
	if err == nil {
		r.fetched.Store(true)
	}
	return err
}

// AwaitHandover returns once a migrating disk has been sent. Its successor has until askBy to ask for it.
func (r *Runner) AwaitHandover(ctx context.Context, askBy time.Time) {
	a := r.Wanted()
	if !a.Stopped() || !model.Val(a.Job.Group(a.TaskGroup).EphemeralDisk).Migrate {
		return
	}
	for more := true; more && ctx.Err() == nil; time.Sleep(250 * time.Millisecond) { // the last pause lets the end of the answer leave
		more = r.fetches.Load() > 0 || !r.fetched.Load() && time.Now().Before(askBy)
	}
}
