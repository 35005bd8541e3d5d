package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature/jobs/hostaccess"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/server/cluster"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// jobRequest is the body of a registration, a plan or a validation.
type jobRequest struct {
	Job               *model.Job
	Submission        *model.JobSubmission
	Namespace         string
	EnforceIndex      bool
	JobModifyIndex    uint64
	PreserveCounts    bool
	PreserveResources bool
	EvalPriority      int
	Diff              bool
	// Rerun has finished batch work done again, though the job has not changed.
	Rerun bool
	// Message says why the version is made.
	Message string
}

// longestMessage bounds a jobRequest's.
const longestMessage = 1024

// submittedNamespace returns the namespace that a submitted job goes to.
func submittedNamespace(c *httpapi.Call) string {
	if namespace := c.Query.Get("namespace"); namespace != "" || c.Who.IsManagement() {
		return namespace
	}
	var request struct {
		Namespace string
		Job       struct{ Namespace string }
	}
	_ = c.Decode(&request) // the handler reports it
	return cmp.Or(request.Namespace, request.Job.Namespace, "default")
}

func submittedID(c *httpapi.Call) string {
	var request struct{ Job *struct{ ID string } }
	_ = c.Decode(&request) // the handler reports it
	return model.Val(request.Job).ID
}

// RegisterAnswer is the answer to every change of a job.
type RegisterAnswer struct {
	schedule.Receipt
	Warnings string
	httpapi.QueryMeta
}

// Registered turns what the scheduler returns into a handler's results.
func Registered(receipt schedule.Receipt, err error) (RegisterAnswer, error) {
	return RegisterAnswer{Receipt: receipt}, err
}

func checkEvalPriority(c *httpapi.Call, priority int) error {
	if priority < 0 || priority > c.Config.Server.JobMaxPriority {
		return fault.Invalid("Eval priority must be between 1 and %d inclusively", c.Config.Server.JobMaxPriority)
	}
	return nil
}

func registerJob(c *httpapi.Call) (any, error) {
	a, err := admit(c)
	if err != nil {
		return nil, err
	}
	if a.Job.Region != c.Config.Region && a.Job.ID != "" {
		return nil, a.passOn(c)
	}
	if err := cmp.Or(AcceptsWork(c), a.refusal(c), checkEvalPriority(c, a.EvalPriority)); err != nil {
		return nil, err
	}
	if len(a.Message) > longestMessage {
		return nil, fault.Invalid("the message has %d bytes, and the limit is %d", len(a.Message), longestMessage)
	}
	c.Reason = a.Message
	registration := schedule.Registration{
		Job: a.Job, Source: a.Submission, PreserveCounts: a.PreserveCounts,
		PreserveResources: a.PreserveResources, EvalPriority: a.EvalPriority, Rerun: a.Rerun,
	}
	registration.NeedsHostAccess = hostaccess.Matters(c.State, a.Job)
	if a.EnforceIndex {
		registration.IfIndex = &a.JobModifyIndex
	}
	if a.spansRegions {
		return a.registerEverywhere(c, registration)
	}
	a.warnings = append(a.warnings, a.leftBehind(c)...)
	return c.Write(func(tx *store.Txn) (any, error) {
		receipt, err := schedule.Register(tx, c.Config.Server, registration)
		if err == nil && a.Message != "" && store.Jobs.Get(tx, a.Job.Namespace, a.Job.ID).Reason != a.Message {
			a.warnings = append(a.warnings, "The message is not kept: the job is unchanged, or a server of an older release still runs.")
		}
		return RegisterAnswer{Receipt: receipt, Warnings: a.warningText()}, err
	})
}

func planJob(c *httpapi.Call) (any, error) {
	a, err := admit(c)
	if err != nil {
		return nil, err
	}
	if a.Job.Region != c.Config.Region && a.Job.ID != "" {
		return nil, a.passOn(c)
	}
	if err := a.refusal(c); err != nil {
		return nil, err
	}
	a.warnings = append(a.warnings, a.leftBehind(c)...)
	if a.spansRegions && c.Query.Get("region") == "" {
		a.warnings = append(a.warnings, fmt.Sprintf("this is the plan for region %q; -region gives another's", c.Config.Region))
	}
	registration := schedule.Registration{Job: a.Job, Rerun: a.Rerun}
	preview, err := schedule.Preview(c.Context(), c.State.State, c.Config.Server, builtin.Descriptors, registration, a.Diff, time.Now())
	if err != nil {
		return nil, err
	}
	preview.Warnings = a.warningText()
	preview.Annotations.PreemptedAllocs = slices.DeleteFunc(preview.Annotations.PreemptedAllocs, func(victim *model.AllocationStub) bool {
		return !c.Who.Job(victim.Namespace, victim.JobID, acl.ReadJob)
	})
	return struct {
		*model.JobPlan
		httpapi.IndexAnswer
	}{preview, httpapi.IndexAnswer{Index: c.State.Index()}}, nil
}

type validateAnswer struct {
	DriverConfigValidated bool
	ValidationErrors      []string
	Error, Warnings       string
}

func validateJob(c *httpapi.Call) (any, error) {
	a, err := admit(c)
	if err != nil {
		return nil, err
	}
	// Only a warning, since another token may submit it.
	if denial, ok := errors.AsType[*httpapi.Denial](hostaccess.MayReachHost(c, c.State, a.Job)); ok {
		a.warnings = append(a.warnings, "This token cannot submit the job: "+denial.Cause())
	}
	answer := validateAnswer{DriverConfigValidated: true, Warnings: a.warningText()}
	for _, problem := range a.problems {
		answer.ValidationErrors = append(answer.ValidationErrors, problem.Error())
	}
	if err := httpapi.JoinProblems(a.problems); err != nil {
		answer.Error = err.Error()
	}
	return answer, nil
}

// mayPassTo judges a job on its way to a leader of the first release, which would store it as unchecked.
func mayPassTo(c *httpapi.Call, leader string) error {
	if !c.Config.ACL.Enabled || store.Level(c.Server.Store.State()) >= 2 {
		return nil
	}
	isOld := slices.ContainsFunc(c.Server.Cluster.Behind(2), func(m cluster.Member) bool { return m.RPCAddr == leader })
	if !isOld {
		return nil
	}
	if err := c.Server.Sync(c.Context()); err != nil {
		return err
	}
	if err := c.Gate(); err != nil {
		return err
	}
	a, err := admit(c)
	if err != nil || !hostaccess.Lacks(c, a.Job.Namespace) {
		return err
	}
	if err := a.refusal(c); err != nil {
		return err
	}
	if reaches := hostaccess.Reaches(c.State, a.Job); len(reaches) > 0 {
		return fmt.Errorf("%w; or submit it again once the leader is upgraded, since only then can its node be told to check",
			hostaccess.Refuse(a.Job.Namespace, reaches[0]))
	}
	return nil
}
