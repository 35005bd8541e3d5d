package why

import (
	"sync"
	"time"

	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// workShare keeps the judging of all jobs to one part in so many of the time, however often metrics are read.
const workShare = 20

// verdicts is the metric of each job's verdict.
type verdicts struct {
	config *config.Agent

	mu         sync.Mutex
	latest     []jobVerdict
	freshUntil time.Time
}

type jobVerdict struct{ namespace, jobID, verdict string }

func (v *verdicts) emit(state *store.State, emit server.Emit) {
	all := []string{model.VerdictHealthy, model.VerdictAsleep, model.VerdictStopped, model.VerdictWaiting, model.VerdictFailing}
	for _, job := range v.read(state) {
		for _, verdict := range all {
			value := 0.0
			if verdict == job.verdict {
				value = 1
			}
			emit("caravan.job.verdict", value, "job", job.jobID, "namespace", job.namespace, "verdict", verdict)
		}
	}
}

func (v *verdicts) read(state *store.State) []jobVerdict {
	v.mu.Lock()
	defer v.mu.Unlock()
	now := time.Now()
	if now.Before(v.freshUntil) {
		return v.latest
	}
	v.latest = nil
	for job := range store.Jobs.All(state) {
		if job.ParentID == "" {
			v.latest = append(v.latest, jobVerdict{job.Namespace, job.ID, Job(state, v.config, job, now).Verdict})
		}
	}
	v.freshUntil = now.Add(workShare * time.Since(now))
	return v.latest
}
