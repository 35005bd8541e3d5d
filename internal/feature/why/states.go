package why

import (
	"slices"

	"caravan/internal/feature/jobs"
	"caravan/internal/feature/why/diagnose"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// stateUnknown is that of a job which the caller may list, and not read.
const stateUnknown = "unknown"

// findingsInList is how many findings a job has in a list.
const findingsInList = 2

// jobDiagnosis is a diagnosis with the one word, and the counts, that the CLI and every page show.
type jobDiagnosis struct {
	*model.Diagnosis
	State  string
	Groups map[string]diagnose.Tally `json:",omitempty"`
}

func settle(c *httpapi.Call, job *model.Job, d *model.Diagnosis) jobDiagnosis {
	groups := diagnose.Tallies(c.State, job)
	state := diagnose.Settle(c.State, job, d, diagnose.Total(groups))
	return jobDiagnosis{fitFor(c, d), state, groups}
}

// speaksForItself is false for a run, which speaks through its parent, unless that was purged.
func speaksForItself(r store.Reader, job *model.Job) bool {
	return job.ParentID == "" || store.Jobs.Get(r, job.Namespace, job.ParentID) == nil
}

// jobState is a job in a list.
type jobState struct {
	Namespace, ID, Name string
	ParentID            string `json:",omitempty"`
	// Kind is its type, or "periodic" or "parameterized".
	Kind, NodePool string
	SubmitTime     int64
	State          string
	Ended          bool
	// Running and Unplaced count allocations of any version, and those of its runs.
	Running, Unplaced int
	Children          *model.ChildrenSummary `json:",omitempty"`
	Summary           string                 `json:",omitempty"`
	Findings          []model.Finding        `json:",omitempty"`
	Tally             *diagnose.Tally        `json:",omitempty"`
}

func (h *handlers) listStates(c *httpapi.Call) (any, error) {
	parent, withChildren := c.Query.Get("parent"), c.Bool("children", false)
	if parent != "" {
		c.Query.Set("prefix", parent+"/")
	}
	asked := httpapi.Where(jobs.Visible(c), func(job *model.Job) bool {
		if parent != "" {
			return job.ParentID == parent
		}
		return withChildren || speaksForItself(c.State, job)
	})
	// A filter is tried on what the caller is shown, since it may not read the job.
	states := func(yield func(*jobState) bool) {
		asked(func(job *model.Job) bool {
			if !c.Who.Job(job.Namespace, job.ID, acl.ReadJob) {
				return yield(listed(c, job))
			}
			return yield(h.states.recall(c, job, stateOf))
		})
	}
	return httpapi.List(c, states, func(s *jobState) string { return s.Namespace + " " + s.ID }, httpapi.Whole)
}

func (s *jobState) count(summary *model.JobSummary) {
	for _, group := range model.Val(summary).Summary {
		s.Running, s.Unplaced = s.Running+group.Running, s.Unplaced+group.Queued
	}
}

// listed is what the right to list a job shows of it.
func listed(c *httpapi.Call, job *model.Job) *jobState {
	s := &jobState{
		Namespace: job.Namespace, ID: job.ID, Name: job.Name, ParentID: job.ParentID, Kind: job.Type, NodePool: job.NodePool,
		SubmitTime: job.SubmitTime, State: stateUnknown, Ended: job.Stop || job.Status == model.JobStatusDead,
	}
	summary := store.Summaries.Get(c.State, job.Namespace, job.ID)
	s.count(summary)
	if job.IsPeriodic() || job.IsParameterized() {
		s.Kind, s.Children = "periodic", new(model.Val(summary).Children)
		if job.IsParameterized() {
			s.Kind = "parameterized"
		}
		for run := range store.Jobs.Prefixed(c.State, job.Namespace, job.ID+"/") {
			if run.ParentID == job.ID && !run.Queued && run.Status != model.JobStatusDead {
				s.count(store.Summaries.Get(c.State, run.Namespace, run.ID))
			}
		}
	}
	if job.Stop {
		s.State = model.VerdictStopped
	}
	return s
}

func stateOf(c *httpapi.Call, job *model.Job) (_ *jobState, well bool) {
	s := listed(c, job)
	examined, _ := examine(c, job)
	d := settle(c, job, examined)
	s.State = d.State
	if d.Groups != nil {
		s.Tally = new(diagnose.Total(d.Groups))
	}
	well = !slices.Contains([]string{model.VerdictFailing, model.VerdictWaiting, diagnose.StateDegraded}, d.State)
	if !well {
		s.Summary, s.Findings = d.Summary, d.Findings[:min(len(d.Findings), findingsInList)]
	}
	return s, well
}
