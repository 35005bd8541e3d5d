package model

import (
	"slices"
	"strings"
	"time"
)

// The states of a task.
const (
	TaskPending = "pending"
	TaskRunning = "running"
	TaskDead    = "dead"
)

// The types of task event, in Nomad's words.
const (
	EventReceived              = "Received"
	EventTaskSetup             = "Task Setup"
	EventSetupFailure          = "Setup Failure"
	EventDriverFailure         = "Driver Failure"
	EventDriver                = "Driver"
	EventFailedValidation      = "Failed Validation"
	EventStarted               = "Started"
	EventTerminated            = "Terminated"
	EventKilling               = "Killing"
	EventKilled                = "Killed"
	EventRestarting            = "Restarting"
	EventNotRestarting         = "Not Restarting"
	EventDownloadingArtifacts  = "Downloading Artifacts"
	EventArtifactFailed        = "Failed Artifact Download"
	EventSiblingFailed         = "Sibling Task Failed"
	EventSignaling             = "Signaling"
	EventRestartSignaled       = "Restart Signaled"
	EventLeaderDead            = "Leader Task Dead"
	EventMainDead              = "Main Tasks Dead"
	EventTemplate              = "Template"
	EventAllocUnhealthy        = "Alloc Unhealthy"
	EventReconnected           = "Reconnected"
	EventWaitingShutdownDelay  = "Waiting for shutdown delay"
	EventSkippingShutdownDelay = "Skipping shutdown delay"
)

// TaskState is what has happened to one task of an allocation.
type TaskState struct {
	State       string
	Failed      bool
	Restarts    uint64
	LastRestart time.Time
	StartedAt   time.Time
	FinishedAt  time.Time
	Events      []*TaskEvent
	Paused      string
}

// RestartsOnRequest reports whether the task is on its way to a start that a user or a template has asked for, and that follows no failure.
func (t *TaskState) RestartsOnRequest() bool {
	if t.State == TaskDead {
		return false
	}
	for _, event := range slices.Backward(t.Events) {
		switch event.Type {
		case EventStarted:
			return false
		case EventRestarting:
			return event.StartDelay == 0 && !strings.Contains(event.RestartReason, "policy")
		case EventRestartSignaled:
			return !strings.HasPrefix(event.RestartReason, RestartForCheck)
		}
	}
	return false
}

// RestartsOnRequest reports whether any of its tasks does.
func (a *Allocation) RestartsOnRequest() bool {
	for _, task := range a.TaskStates {
		if task.RestartsOnRequest() {
			return true
		}
	}
	return false
}

// RestartForCheck begins the reason of a restart by check_restart.
const RestartForCheck = "healthcheck: "

// TaskEvent is one thing that happened to a task. DisplayMessage and Details
// carry it all; the fields after them are Nomad's older form of the same.
type TaskEvent struct {
	Type           string
	Time           int64
	Message        string
	DisplayMessage string
	Details        map[string]string

	FailsTask        bool
	RestartReason    string
	SetupError       string
	DriverError      string
	DriverMessage    string
	ExitCode         int
	Signal           int
	KillReason       string
	KillTimeout      time.Duration
	KillError        string
	StartDelay       int64
	DownloadError    string
	ValidationError  string
	DiskLimit        int64
	FailedSibling    string
	VaultError       string
	TaskSignalReason string
	TaskSignal       string
	GenericSource    string
}
