//go:build linux

package alloc

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource"
	"caravan/internal/node/resource/allocdir"
)

// errUnrecorded marks a start that the node could not write down.
var errUnrecorded = errors.New("record the start")

// unrecordedPause is the least delay after that. A full disk fails every task of
// the node at once, and each failure is a write on the servers.
const unrecordedPause = 15 * time.Second

func (t *task) startIfDue() {
	r := t.r
	if t.dead() || t.active() || !r.mayStart(t) || !r.reached(t.NotBefore) {
		return
	}
	if t.Attempt == 0 && !t.Launched {
		e := t.event(model.EventTaskSetup, "Building Task Directory")
		e.Message, e.Details["message"] = e.DisplayMessage, e.DisplayMessage
	}
	if t.Budget.Since.IsZero() {
		t.Budget.Since = r.now
	}
	ctx, cancel := context.WithCancel(r.node.Context)
	t.activity, t.cancelStart, t.NotBefore = starting, cancel, time.Time{}
	in := r.input(t)
	go func() {
		defer cancel()
		handle, err := t.start(ctx, in)
		r.change(func() { t.started(handle, err, ctx.Err() != nil) })
	}()
}

func (t *task) started(handle driver.Handle, err error, cancelled bool) {
	t.activity, t.cancelStart = idle, nil
	switch {
	case t.r.node.Context.Err() != nil: // the next agent finds out
		return
	case err == nil:
		t.watch(handle)
		return
	case cancelled:
	default:
		kind := model.EventDriverFailure
		if known, ok := errors.AsType[startError](err); ok {
			kind = known.event
		}
		t.startFailed(kind, err)
		switch {
		case t.isPrestop():
			t.end(false)
		case driver.IsPermanent(err):
			t.giveUp("Error was unrecoverable")
		case errors.Is(err, errUnrecorded):
			t.applyPolicy(unrecordedPause)
		default:
			t.applyPolicy(0)
		}
	}
	t.retire()
}

// start is the one way in which a task starts. It runs beside the loop.
func (t *task) start(ctx context.Context, in launch.Input) (driver.Handle, error) {
	r := t.r
	d := r.node.Host.Drivers()[in.Task.Driver]
	if d == nil {
		return nil, driver.Permanent(fmt.Errorf("this node has no driver %q", in.Task.Driver))
	}
	if err := t.makeFolders(in); err != nil {
		return nil, startError{model.EventSetupFailure, err}
	}
	r.mu.Lock()
	supplies := t.openSupplies(in, false)
	r.mu.Unlock()
	var err error
	if supplies != nil {
		in.Supplied, err = supplies.Unlock(ctx)
		if err != nil {
			return nil, startError{model.EventSetupFailure, err}
		}
	}
	if err := t.fetchArtifacts(ctx, in); err != nil {
		return nil, startError{model.EventArtifactFailed, redacted(err, in.Supplied)}
	}
	if supplies != nil {
		in.Supplied, err = supplies.Render(ctx)
		if err != nil {
			return nil, startError{model.EventTemplate, err}
		}
	}
	if err := r.repair(ctx, in.Attempt == 0); err != nil {
		return nil, startError{model.EventSetupFailure, err}
	}
	if services := meshServicesOf(in); in.Attempt > 0 && len(services) > 0 {
		if err := r.node.Host.Network().AdmitRequests(ctx, in, services); err != nil {
			return nil, startError{model.EventSetupFailure, err}
		}
	}
	r.mu.Lock()
	supplied := in.Supplied
	in = r.baseInput(t) // the job or the node may have changed while the task waited
	in.Supplied = supplied
	r.mu.Unlock()
	l, err := launch.Build(in)
	if err == nil {
		err = r.checkUser(l)
	}
	if err != nil {
		return nil, driver.Permanent(startError{model.EventFailedValidation, redacted(err, supplied)})
	}
	switch err := r.resources.Attach(ctx, in, l); {
	case errors.Is(err, resource.ErrInvalid):
		return nil, driver.Permanent(startError{model.EventFailedValidation, redacted(err, supplied)})
	case err != nil:
		return nil, startError{model.EventSetupFailure, redacted(err, supplied)}
	}

	r.mu.Lock()
	err = ctx.Err()
	if err == nil {
		t.Launched, t.IP, t.logs = true, l.Network.IP, model.Val(in.Task.LogConfig)
		r.unsaved |= historyPart
		err = r.save()
	}
	r.mu.Unlock()
	if err == nil {
		err = r.node.State.Sync()
	}
	if err != nil {
		return nil, startError{model.EventSetupFailure, fmt.Errorf("%w: %w", errUnrecorded, err)}
	}
	handle, err := d.Start(ctx, l, t.driverEvents(supplied))
	return handle, redacted(err, supplied)
}

func (t *task) driverEvents(supplied launch.Supplied) driver.Events {
	return func(message string, details map[string]string) {
		for name, value := range details {
			details[name] = supplied.Redact(value)
		}
		t.tell(model.EventDriver, supplied.Redact(message), details)
	}
}

// redactedError is an error in words that hold no secret.
type redactedError struct {
	text string
	error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.error }

func redacted(err error, supplied launch.Supplied) error {
	if err == nil {
		return nil
	}
	return redactedError{supplied.Redact(err.Error()), err}
}

// checkUser goes by the name. A driver that can tell which IDs it stands for checks those too.
func (r *Runner) checkUser(l *launch.Launch) error {
	c := &r.node.Config.Client
	name, _, _ := strings.Cut(l.User, ":")
	if uid, err := strconv.Atoi(name); err == nil && uid == 0 {
		name = "root"
	}
	if slices.Contains(c.UserCheckedDrivers, l.Driver) && slices.Contains(c.UserDenylist, name) {
		return fmt.Errorf("running as user %q is disallowed by the node's option user.denylist", l.User)
	}
	return nil
}

// makeFolders makes the task's folders, its API socket and its payload, as far as they are missing.
func (t *task) makeFolders(in launch.Input) error {
	r := t.r
	r.node.DiskWork <- struct{}{}
	defer func() { <-r.node.DiskWork }()
	if err := r.dir.MakeTask(in.Task.Name, model.Val(in.Task.Resources).SecretsMB); err != nil {
		return err
	}
	if err := t.serveAPI(in); err != nil {
		r.node.Logger.Warn("a task has no API socket", "alloc_id", r.id, "task", in.Task.Name, "error", err)
	}
	payload := in.Task.DispatchPayload
	if payload == nil || payload.File == "" || len(in.Alloc.Job.Payload) == 0 {
		return nil
	}
	place, err := in.Place(filepath.Join("local", in.Scope().Expand(payload.File)))
	if err != nil || r.dir.Exists(place) {
		return driver.Permanent(err)
	}
	return r.dir.WriteFile(place, in.Alloc.Job.Payload, allocdir.File{Mode: 0o644})
}

func (t *task) fetchArtifacts(ctx context.Context, in launch.Input) error {
	if len(in.Task.Artifacts) == 0 {
		return nil
	}
	var fetched int
	t.r.change(func() {
		fetched = min(t.Artifacts, len(in.Task.Artifacts))
		if fetched < len(in.Task.Artifacts) {
			t.event(model.EventDownloadingArtifacts, "Client is downloading artifacts")
		}
	})
	for _, artifact := range in.Task.Artifacts[fetched:] {
		if err := t.r.node.Host.Fetch(ctx, in, artifact); err != nil {
			return err
		}
		t.r.change(func() {
			t.Artifacts++
			t.r.unsaved |= historyPart
		})
	}
	return nil
}
