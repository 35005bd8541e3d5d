package importer

import (
	"encoding/json"
	"fmt"
	"slices"

	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/jobcheck"
)

// maxHistoryBytes keeps a job's versions within what an agent takes in one request.
const maxHistoryBytes = 12 << 20

// version is one version of a job, and the file that it came from.
type version struct {
	Job        *model.Job
	Submission *model.JobSubmission
}

func (v version) size() int {
	text, _ := json.Marshal(v) // it was read from JSON
	return len(text)
}

// history returns the versions of a job up to its latest, oldest first, and says which it leaves out.
func (r *run) history(route string, latest version) (versions []version, notes []string) {
	versions, size := []version{latest}, latest.size()
	namespace := latest.Job.Namespace
	listed, err := read[struct{ Versions []*model.Job }](r, r.From, namespace, route+"/versions")
	if err != nil {
		return versions, []string{"its earlier versions could not be read: " + err.Error()}
	}
	for _, job := range listed.Versions { // the newest comes first
		if job.Version >= latest.Job.Version {
			continue
		}
		job.Region = ""
		source, err := read[*model.JobSubmission](r, r.From, namespace, fmt.Sprintf("%s/submission?version=%d", route, job.Version))
		if err != nil && !isNotFound(err) {
			notes = append(notes, fmt.Sprintf("the source of version %d could not be read: %v", job.Version, err))
		}
		finished, earlier := model.Copy(job), version{job, source}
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
