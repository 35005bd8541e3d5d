//go:build linux

package alloc

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/model"
	"caravan/internal/node/driver"
)

const (
	keptEvents = 10
	maxMessage = 2 << 10
)

// event adds a task event. The caller may fill it in until it lets go of the lock.
func (t *task) event(kind, message string) *model.TaskEvent {
	if len(message) > maxMessage {
		message = message[:maxMessage] + "…"
	}
	e := &model.TaskEvent{
		Type: kind, Time: time.Now().UnixNano(), DisplayMessage: strings.ToValidUTF8(message, "?"), Details: map[string]string{},
	}
	// A new list, since a report may share the old one.
	t.Events = append(slices.Clip(t.Events[max(0, len(t.Events)+1-keptEvents):]), e)
	t.r.touch()
	t.r.node.Logger.Debug("task event", "alloc_id", t.r.id, "task", t.spec.Name, "type", kind, "msg", e.DisplayMessage)
	return e
}

// tell adds an event from outside the loop.
func (t *task) tell(kind, message string, details map[string]string) {
	t.r.change(func() {
		e := t.event(kind, message)
		maps.Copy(e.Details, details)
		if kind == model.EventDriver {
			e.DriverMessage, e.Details["driver_message"] = e.DisplayMessage, e.DisplayMessage
		} else {
			e.Message, e.Details["message"] = e.DisplayMessage, e.DisplayMessage
		}
	})
}

// Tell adds an event to the task whose run has that ID.
func (r *Runner) Tell(runID, message string) {
	r.change(func() {
		for _, t := range r.tasks {
			if r.input(t).Run().ID == runID {
				t.event(model.EventDriver, message).DriverMessage = message
			}
		}
	})
}

func (t *task) terminated(result driver.Result) {
	message, why := "Exit Code: "+strconv.Itoa(result.Code), ""
	if result.Signal != 0 {
		message += ", Signal: " + strconv.Itoa(result.Signal)
	}
	switch {
	case result.Rebooted:
		why = "the machine rebooted"
	case result.Unknown:
		why = "the task is gone and there is no record of its end, so its exit code is not known"
	case result.DiedOfMemory():
		why, t.OOMKills = "OOM Killed", t.OOMKills+1
	case result.OOMKilled:
		why, t.OOMKills = fmt.Sprintf("it exited with code %d%s", result.Code, afterOOMKill), t.OOMKills+1
	}
	if result.Unknown {
		result.Code, message = -1, "Exit Code: -1"
	}
	if why != "" {
		message += fmt.Sprintf(", Exit Message: %q", why)
	}
	e := t.event(model.EventTerminated, message)
	e.ExitCode, e.Signal, e.Message = result.Code, result.Signal, why
	if !result.At.IsZero() {
		e.Time = result.At.UnixNano()
	}
	e.Details["exit_code"], e.Details["signal"] = strconv.Itoa(result.Code), strconv.Itoa(result.Signal)
	e.Details["oom_killed"], e.Details["exit_message"] = strconv.FormatBool(result.DiedOfMemory()), why
}

const afterOOMKill = ", some time after one of its processes was killed for want of memory"

// crash describes an exit that was not wanted.
func (t *task) crash(result driver.Result, ran time.Duration) *model.Problem {
	p := &model.Problem{Kind: model.ProblemCrash, Task: t.spec.Name}
	p.Detail = t.r.input(t).Redact(t.r.dir.LastWords(t.spec.Name, t.StartedAt))
	switch {
	case result.DiedOfMemory():
		p.Message = fmt.Sprintf("Task %q was killed for using more than its memory", t.spec.Name)
		p.Cure = "Raise resources.memory, or set memory_max."
	case result.Unknown:
		p.Message = fmt.Sprintf("Task %q ended with a code that is not known", t.spec.Name)
	case result.Signal != 0:
		p.Message = fmt.Sprintf("Task %q was ended by %s", t.spec.Name, unix.SignalName(syscall.Signal(result.Signal)))
	default:
		p.Message = fmt.Sprintf("Task %q exited with code %d", t.spec.Name, result.Code)
	}
	if result.OOMKilled && !result.DiedOfMemory() {
		p.Message += afterOOMKill
		p.Cure = "See by its last lines whether that is the cause. If so, raise resources.memory, or set memory_max."
	}
	if result.Code == 0 && !result.Unknown && ran < time.Minute {
		p.Cure = `It must keep running: keep its program in the foreground, or give the job type = "batch".`
	}
	return p
}

// startError is a failure before a task ran, with the type of event that tells of it.
type startError struct {
	event string
	error
}

func (e startError) Unwrap() error { return e.error }

func (t *task) startFailed(kind string, err error) {
	e := t.event(kind, err.Error())
	problem := &model.Problem{Kind: "start", Task: t.spec.Name, Message: e.DisplayMessage}
	switch kind {
	case model.EventDriverFailure:
		e.DriverError, e.Details["driver_error"], problem.Kind = e.DisplayMessage, e.DisplayMessage, "driver"
	case model.EventArtifactFailed:
		e.DownloadError, e.Details["download_error"], problem.Kind = e.DisplayMessage, e.DisplayMessage, "artifact"
	case model.EventFailedValidation:
		e.ValidationError, e.Details["validation_error"] = e.DisplayMessage, e.DisplayMessage
	case model.EventTemplate:
		e.Message, e.Details["message"], problem.Kind = e.DisplayMessage, e.DisplayMessage, "template"
	default:
		e.SetupError, e.Details["setup_error"] = e.DisplayMessage, e.DisplayMessage
	}
	t.Problem = problem
}
