package jobs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/feature/importing"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/jobcheck"
)

func importJobs(r *importing.Run) {
	children := 0
	for _, stub := range importing.List[api.JobListStub](r, "job", "*", "jobs") {
		if stub.ParentID != "" {
			children++
		} else if r.Ctx.Err() == nil {
			copyJob(r, stub.Namespace, stub.ID)
		}
	}
	if children > 0 {
		r.Tell("job", fmt.Sprintf("(%d children)", children), importing.LeftOut, "they are past runs of periodic and parameterized jobs")
	}
}

func copyJob(r *importing.Run, namespace, id string) {
	o, route := importing.Object{Kind: "job", Name: importing.Qualified(namespace, id)}, "job/"+importing.Escape(id)
	job, err := importing.Read[*model.Job](r, r.From, namespace, route)
	if err != nil {
		r.Tell(o.Kind, o.Name, importing.Unreadable, err.Error())
		return
	}
	source, err := sourceInNomad(r, namespace, route, job.Version)
	if err != nil && !importing.IsNotFound(err) {
		r.Tell("job source", o.Name, importing.Unreadable, err.Error())
	}
	job.Region = ""
	finished := job.IsBatch() && job.Status == model.JobStatusDead && !job.Stop
	start := r.Start && !job.Stop && !finished

	now, err := importing.Existing[model.Job](r, namespace, route)
	// A job that runs here already is not stopped by importing it again.
	job.Stop = !start && (now == nil || now.Stop)
	finishedJob := model.Copy(job)
	finishedJob.SetDefaults()
	var refused bool
	o.Notes, refused = differences(r, finishedJob)
	if refused {
		r.Tell(o.Kind, o.Name, importing.Refused, o.Notes...)
		return
	}
	if finished && r.Start {
		o.Notes = append(o.Notes, "it has already run to its end in Nomad, so it arrives stopped")
	}
	o.Err, o.Exists = err, now != nil
	if o.Exists {
		finishedJob.Region, finishedJob.Stop = now.Region, now.Stop
		o.Same = model.SameSpec(finishedJob, now)
	}
	o.Write = func() error {
		return r.Write(namespace, "jobs", map[string]any{
			"Job": job, "Submission": source, "EnforceIndex": true, "JobModifyIndex": model.Val(now).JobModifyIndex,
		})
	}
	if !o.Exists {
		versions, notes := historyInNomad(r, route, nomadVersion{job, source})
		o.Notes = append(o.Notes, notes...)
		register := o.Write
		o.Write = func() error {
			err := r.Write(namespace, "jobs/import", versions)
			if importing.HasStatus(err, http.StatusForbidden) {
				r.Tell("job history", o.Name, importing.LeftOut, "only a management token of Caravan's may set the numbers of versions")
				return register()
			}
			return err
		}
	}
	if o.Same && now.Stop && start {
		r.Copy(o, importing.Started)
	} else {
		r.CompareAndCopy(o)
	}
}

func sourceInNomad(r *importing.Run, namespace, route string, version uint64) (*model.JobSubmission, error) {
	return importing.Read[*model.JobSubmission](r, r.From, namespace, fmt.Sprintf("%s/submission?version=%d", route, version))
}

// maxHistoryBytes keeps a job's versions within what an agent takes in one request.
const maxHistoryBytes = 12 << 20

// nomadVersion is one version of a job, and the file that it came from.
type nomadVersion struct {
	Job        *model.Job
	Submission *model.JobSubmission
}

func (v nomadVersion) size() int {
	text, _ := json.Marshal(v) // it was read from JSON
	return len(text)
}

// historyInNomad returns the versions of a job up to its latest, oldest first, and says which it leaves out.
func historyInNomad(r *importing.Run, route string, latest nomadVersion) (versions []nomadVersion, notes []string) {
	versions, size := []nomadVersion{latest}, latest.size()
	namespace := latest.Job.Namespace
	listed, err := importing.Read[struct{ Versions []*model.Job }](r, r.From, namespace, route+"/versions")
	if err != nil {
		return versions, []string{"its earlier versions could not be read: " + err.Error()}
	}
	for _, job := range listed.Versions { // the newest comes first
		if job.Version >= latest.Job.Version {
			continue
		}
		job.Region = ""
		source, err := sourceInNomad(r, namespace, route, job.Version)
		if err != nil && !importing.IsNotFound(err) {
			notes = append(notes, fmt.Sprintf("the source of version %d could not be read: %v", job.Version, err))
		}
		finished, earlier := model.Copy(job), nomadVersion{job, source}
		finished.SetDefaults()
		if problems, _ := jobcheck.Check(finished, builtin.Descriptors); len(problems) > 0 {
			notes = append(notes, fmt.Sprintf("version %d is left out: %v", job.Version, problems[0]))
			continue
		}
		size += earlier.size()
		if size > maxHistoryBytes {
			notes = append(notes, fmt.Sprintf("version %d and those before it are left out, to keep the history below %d MiB",
				job.Version, maxHistoryBytes>>20))
			break
		}
		versions = append(versions, earlier)
	}
	slices.Reverse(versions)
	return versions, notes
}
