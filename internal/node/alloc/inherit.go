//go:build linux

package alloc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/link"
	"caravan/internal/model"
)

const (
	// stalledAfter is how long a disk's source may be silent before it is asked anew.
	stalledAfter = 20 * time.Second
	// While the source is not ready it is asked often. After a transfer that failed, which costs more, less so.
	longestPoll, longestRetry = time.Second, time.Minute
)

// inherit waits for the allocations whose place this one takes, and brings over a sticky disk.
func (r *Runner) inherit(ctx context.Context, a *model.Allocation) error {
	if err := r.awaitPredecessors(ctx, a); err != nil {
		return err
	}
	if a.Job.Group(a.TaskGroup).HasStickyDisk() {
		if source := r.diskSource(a); source != "" {
			return r.inheritDisk(ctx, a, source)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.past.Inherited = true
	r.unsaved |= historyPart
	return nil
}

func (r *Runner) awaitPredecessors(ctx context.Context, a *model.Allocation) error {
	wanted := func(other *Runner) bool { return !other.unwanted() }
	// The last agent may have stored this allocation, and died before it stored that the other is to stop.
	if !isClosed(r.node.Heard) && slices.ContainsFunc(r.predecessors(a), wanted) {
		r.reportWait(model.ProblemPrevious, "Waiting for the servers to say whether the allocation whose place it takes is to stop")
		select {
		case <-r.node.Heard:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for _, other := range slices.DeleteFunc(r.predecessors(a), wanted) {
		if err := r.awaitEnd(ctx, other); err != nil {
			return err
		}
	}
	return nil
}

// predecessors lists the allocations here that have not ended, and whose place, disk or volume a takes.
func (r *Runner) predecessors(a *model.Allocation) []*Runner {
	awaited := map[string]bool{}
	for link := a; link != nil && !awaited[link.PreviousAllocation]; {
		for _, id := range append([]string{link.PreviousAllocation}, link.PreemptedAllocations...) {
			awaited[id] = true
		}
		// One that was replaced while it waited ends at once, and leaves the wait to its successor.
		previous := r.node.Find(link.PreviousAllocation)
		link = nil
		if previous != nil {
			link = previous.Wanted()
		}
	}
	sticky, claims := a.Job.Group(a.TaskGroup).HasStickyDisk(), model.Val(a.AllocatedResources).Shared.VolumeClaims
	if a.PreviousAllocation == "" && len(a.PreemptedAllocations) == 0 && !sticky && len(claims) == 0 {
		return nil
	}
	return slices.DeleteFunc(r.node.All(), func(other *Runner) bool {
		b := other.Wanted()
		sameSlot := b.Namespace == a.Namespace && b.Name == a.Name && (sticky || a.PreviousAllocation != "")
		precedes := awaited[b.ID] || sameSlot || conflictsOnVolume(claims, b)
		return other == r || isClosed(other.done) || !precedes
	})
}

// conflictsOnVolume reports whether another allocation writes to a volume that allows one writer.
func conflictsOnVolume(claims []model.VolumeClaim, other *model.Allocation) bool {
	return slices.ContainsFunc(model.Val(other.AllocatedResources).Shared.VolumeClaims, func(theirs model.VolumeClaim) bool {
		return slices.ContainsFunc(claims, func(ours model.VolumeClaim) bool {
			return ours.ID == theirs.ID && (ours.Alone || theirs.Alone)
		})
	})
}

// unwanted reports whether the servers have given the allocation's place away.
func (r *Runner) unwanted() bool { return r.Wanted().Terminal() || r.disowned.Load() }

func (r *Runner) awaitEnd(ctx context.Context, other *Runner) error {
	if !isClosed(other.done) {
		r.reportWait(model.ProblemPrevious, "Waiting for allocation "+model.ShortID(other.id)+", whose place it takes, to stop")
	}
	select {
	case <-other.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Runner) reportWait(kind, message string) {
	r.change(func() {
		if model.Val(r.trouble).Message != message {
			r.setTrouble(&model.Problem{Kind: kind, Message: message})
		}
	})
}

// noDisk says that an allocation will never give a disk.
type noDisk struct {
	why string
	// earlier, if set, is the allocation before it, which may still have the disk.
	earlier string
}

func (n *noDisk) Error() string { return n.why }

// diskSource returns the allocation to ask for the disk. That is the previous one, unless the
// servers were restored from a snapshot, and have forgotten a later one that has the disk now.
func (r *Runner) diskSource(a *model.Allocation) string {
	source, since := a.PreviousAllocation, a.CreateIndex
	if previous := r.node.Find(source); previous != nil {
		since = previous.Wanted().CreateIndex
	}
	for _, other := range r.node.All() {
		b := other.Wanted()
		later := b.Namespace == a.Namespace && b.Name == a.Name && b.Job.CreateIndex == a.Job.CreateIndex && b.CreateIndex > since
		if later && other.disowned.Load() && other.OwesDisk() {
			source, since = b.ID, b.CreateIndex
		}
	}
	return source
}

// inheritDisk tries until the disk is here, or is known never to come.
func (r *Runner) inheritDisk(ctx context.Context, a *model.Allocation, source string) error {
	for pause := 50 * time.Millisecond; ; {
		err := r.takeDisk(ctx, a, source)
		none, never := errors.AsType[*noDisk](err)
		if never && none.why != "" {
			r.tellOfLoss(source, none.why)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case never && none.earlier != "":
			source = none.earlier
			continue
		case never:
			err = r.startEmpty(ctx, a)
		}
		if err == nil {
			return nil
		}
		r.reportWait("inherit", fmt.Sprintf("Waiting for the data of allocation %s: %v", model.ShortID(source), err))
		pause = min(2*pause, longestRetry)
		if !errors.Is(err, errTransfer) {
			pause = min(pause, longestPoll)
		}
		if !sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func namesOf(a *model.Allocation) (names []string) {
	for _, t := range a.Job.Group(a.TaskGroup).Tasks {
		names = append(names, t.Name)
	}
	return names
}

func (r *Runner) tellOfLoss(source, why string) {
	message := fmt.Sprintf("Starting without the data of allocation %s: %s", model.ShortID(source), why)
	r.node.Logger.Warn(message, "alloc_id", r.id)
	for _, t := range r.tasks {
		t.tell(model.EventTaskSetup, message, nil)
	}
}

func (r *Runner) startEmpty(ctx context.Context, a *model.Allocation) error {
	if err := r.dir.ClearLasting(namesOf(a)); err != nil {
		return err
	}
	return r.keepInherited(ctx)
}

// keepInherited waits until noteInherited succeeds. The disk is not to be fetched anew meanwhile:
// any pass may store the note, which would then vouch for half a disk.
func (r *Runner) keepInherited(ctx context.Context) error {
	for {
		err := r.noteInherited()
		if err == nil {
			return nil
		}
		r.reportWait("inherit", "Waiting until the node can store its state: "+err.Error())
		if !sleep(ctx, longestPoll) {
			return ctx.Err()
		}
	}
}

// noteInherited is durable at once: inheriting again would undo what tasks have written since.
func (r *Runner) noteInherited() error {
	return r.record(func() {
		r.past.Inherited = true
		r.unsaved |= historyPart
	})
}

func (r *Runner) takeDisk(ctx context.Context, a *model.Allocation, source string) error {
	if taken, err := r.finishMove(a); taken || err != nil {
		return err
	}
	previous := r.node.Find(source)
	if previous == nil {
		return r.fetchDisk(ctx, a, source)
	}
	if !previous.unwanted() && !isClosed(previous.done) {
		return &noDisk{why: "it is still running"}
	}
	if err := r.awaitEnd(ctx, previous); err != nil {
		return err
	}
	if err := previous.lacksDisk(); err != nil {
		return err
	}
	r.mu.Lock()
	r.disk.TakingFrom = source
	r.mu.Unlock()
	_, err := r.finishMove(a)
	return err
}

// finishMove moves a disk within this node, if that has been decided.
func (r *Runner) finishMove(a *model.Allocation) (taken bool, err error) {
	r.mu.Lock()
	source, inherited := r.disk.TakingFrom, r.past.Inherited
	r.mu.Unlock()
	if source == "" {
		return false, nil
	}
	if !inherited {
		err = r.move(source, a)
	}
	if err == nil {
		err = r.noteInherited()
	}
	if previous := r.node.Find(source); err == nil && previous != nil {
		previous.HandedOn(a.ID)
	}
	return true, err
}

// move touches no file until its intent is durable, or after a crash nobody would know where the disk is.
func (r *Runner) move(source string, a *model.Allocation) error {
	if err := r.record(func() { r.unsaved |= diskPart }); err != nil {
		return err
	}
	return r.dir.TakeFrom(r.node.dirOf(source), namesOf(a))
}

// errTransfer marks a failure after a disk began to arrive.
var errTransfer = errors.New("the transfer failed, and begins anew")

// fetchDisk brings a disk from another node, through the servers.
func (r *Runner) fetchDisk(ctx context.Context, a *model.Allocation, source string) error {
	path := "/v1/client/allocation/" + source + "/snapshot?heir=" + a.ID
	asking, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	watchdog := time.AfterFunc(stalledAfter, func() { giveUp(fmt.Errorf("its node has been silent for %s", stalledAfter)) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(asking, http.MethodGet, link.BaseURL+path, nil)
	if err != nil {
		return err
	}
	response, err := r.node.Link.AsNode().RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return refusalOf(response)
	}
	r.reportWait(model.ProblemProgress, "Fetching the data of allocation "+model.ShortID(source)+" from its node")
	if err := r.dir.Unpack(watchedReader{response.Body, watchdog}, namesOf(a)); err != nil {
		return errors.Join(fmt.Errorf("%w: %w", errTransfer, err), r.dir.ClearLasting(namesOf(a)))
	}
	if err := r.keepInherited(ctx); err != nil {
		return err
	}
	go r.acknowledge(path)
	return nil
}

func refusalOf(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1024)) // the status is enough
	text, earlier := strings.TrimSpace(string(body)), response.Header.Get(link.HeaderPrevious)
	switch {
	case response.StatusCode == http.StatusGone:
		return &noDisk{text, earlier}
	// A server of format 1 answers 404 for a node that is out of reach, too.
	case response.StatusCode == http.StatusNotFound && !strings.HasPrefix(text, "No path"):
		if earlier != "" { // it never reached its node, so nothing is lost yet
			return &noDisk{earlier: earlier}
		}
		return &noDisk{why: "its node no longer has it"}
	}
	return errors.New(text)
}

// watchedReader has a timer run only while it waits for bytes.
type watchedReader struct {
	io.Reader
	watchdog *time.Timer
}

func (w watchedReader) Read(data []byte) (int, error) {
	w.watchdog.Reset(stalledAfter)
	defer w.watchdog.Stop()
	return w.Reader.Read(data)
}

// acknowledge tells a disk's source that its copy may go. If it never hears, it only keeps that longer.
func (r *Runner) acknowledge(path string) {
	for pause := time.Second; pause < 5*time.Minute; pause *= 2 {
		ctx, cancel := context.WithTimeout(r.node.Context, stalledAfter)
		_, err := r.node.Link.AsNode().Do(ctx, http.MethodDelete, path, nil, nil)
		cancel()
		if err == nil || fault.Status(err) == http.StatusMethodNotAllowed || !sleep(r.node.Context, pause) {
			return
		}
	}
}
