package jobs

import (
	"cmp"
	"fmt"
	"strconv"

	"caravan/internal/base/fault"
	"caravan/internal/feature/jobs/hostaccess"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
)

type versionsAnswer struct {
	Versions []*model.Job
	Diffs    []*model.JobDiff
	Authors  []versionAuthor
	httpapi.IndexAnswer
	httpapi.QueryMeta
}

// versionAuthor says who made a version, and why.
type versionAuthor struct {
	Version         uint64
	Author, Message string
}

func listVersions(c *httpapi.Call) (any, error) {
	job, err := InPath(c, c.State)
	if err != nil {
		return nil, fault.NotFound("job versions not found")
	}
	var answer versionsAnswer
	answer.Versions, answer.Index, answer.KnownLeader = store.VersionsOf(c.State, job), job.ModifyIndex, true
	answer.Versions[0] = job // which alone has today's status
	for _, version := range answer.Versions {
		if version.Author != "" || version.Reason != "" { // one that was imported has neither
			answer.Authors = append(answer.Authors, versionAuthor{version.Version, version.Author, version.Reason})
		}
	}
	if !c.Bool("diffs", false) {
		return answer, nil
	}
	var base *model.Job
	if tag := c.Query.Get("diff_tag"); tag != "" {
		base = schedule.FindTag(c.State, job, tag)
		if base == nil {
			return nil, fault.Failed("tag %q not found on job %q", tag, job.ID)
		}
	} else if number, given := c.Uint("diff_version"); given {
		base, err = schedule.FindVersion(c.State, job, number)
		if err != nil {
			return nil, err
		}
	}
	for i, version := range answer.Versions {
		if base != nil {
			answer.Diffs = append(answer.Diffs, model.DiffJobs(base, version, true))
		} else if i+1 < len(answer.Versions) {
			answer.Diffs = append(answer.Diffs, model.DiffJobs(answer.Versions[i+1], version, true))
		}
	}
	return answer, nil
}

func readSubmission(c *httpapi.Call) (any, error) {
	number, err := strconv.ParseUint(c.Query.Get("version"), 10, 64)
	if err != nil {
		return nil, fault.Invalid("Unable to parse job submission version parameter: give ?version=N")
	}
	for source := range store.Submissions.All(c.State, c.Namespace(), c.Param("id")) {
		if source.Version == number {
			return source, nil
		}
	}
	return nil, fault.NotFound("job source not found")
}

type revertRequest struct {
	JobID               string
	JobVersion          uint64
	EnforcePriorVersion *uint64
}

func revertJob(c *httpapi.Call) (any, error) {
	var request revertRequest
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	if err := cmp.Or(httpapi.SameID(c, "Job", request.JobID), AcceptsWork(c)); err != nil {
		return nil, err
	}
	c.Reason = fmt.Sprintf("back to version %d", request.JobVersion)
	return changeJob(c, func(tx *store.Txn, job *model.Job) (any, error) {
		if prior := request.EnforcePriorVersion; prior != nil && *prior != job.Version {
			return nil, fault.Failed("Current job has version %d; enforcing version %d", job.Version, *prior)
		}
		version, err := schedule.FindVersion(tx, job, request.JobVersion)
		if err == nil {
			err = cmp.Or(mayMount(c.Who, version), hostaccess.MayReachHost(c, tx, version),
				httpapi.JoinProblems(breaches(store.Namespaces.Get(tx, job.Namespace), version)))
		}
		if err != nil {
			return nil, err
		}
		resubmitted := *version
		resubmitted.SetHostAccess(hostaccess.Verdict(c, job.Namespace))
		return Registered(schedule.Revert(tx, c.Config.Server, job, &resubmitted))
	})
}

type stableRequest struct {
	JobID      string
	JobVersion uint64
	Stable     bool
}

func setJobStable(c *httpapi.Call) (any, error) {
	var request stableRequest
	if err := cmp.Or(c.Decode(&request), httpapi.SameID(c, "Job", request.JobID)); err != nil {
		return nil, err
	}
	return changeJob(c, func(tx *store.Txn, job *model.Job) (any, error) {
		if err := hostaccess.MayChooseFallback(c, tx, job); err != nil {
			return nil, err
		}
		return httpapi.IndexAnswer{Index: tx.Index()}, schedule.SetStable(tx, job, request.JobVersion, request.Stable)
	})
}

type tagAnswer struct {
	model.JobVersionTag
	httpapi.IndexAnswer
	httpapi.QueryMeta
}

type tagRequest struct {
	Version     uint64
	Latest      bool
	Description string
}

func tagVersion(c *httpapi.Call) (any, error) {
	var request tagRequest
	if err := c.Decode(&request); err != nil {
		return nil, err
	}
	return changeJob(c, func(tx *store.Txn, job *model.Job) (any, error) {
		if request.Latest && request.Version == 0 {
			request.Version = job.Version
		}
		tag := model.JobVersionTag{Name: c.Param("tag"), Description: request.Description, TaggedTime: tx.Now().UnixNano()}
		return tagAnswer{JobVersionTag: tag, IndexAnswer: httpapi.IndexAnswer{Index: tx.Index()}}, schedule.Tag(tx, job, request.Version, tag)
	})
}

func untagVersion(c *httpapi.Call) (any, error) {
	return changeJob(c, func(tx *store.Txn, job *model.Job) (any, error) {
		return tagAnswer{IndexAnswer: httpapi.IndexAnswer{Index: tx.Index()}}, schedule.Untag(tx, job, c.Param("tag"))
	})
}
