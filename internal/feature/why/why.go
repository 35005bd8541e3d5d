// Package why says what keeps a job or an allocation from being healthy. Package diagnose has the rules.
package why

import (
	"time"

	"caravan/internal/feature"
	"caravan/internal/feature/rollouts"
	"caravan/internal/feature/routes"
	"caravan/internal/feature/why/diagnose"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
	"caravan/internal/spec/config"
)

// New declares the capability.
func New() feature.Feature {
	var metric verdicts
	return feature.Feature{
		Name:   "why",
		Routes: whyRoutes(),
		Server: server.Extension{
			Open:    func(s *server.Server) { metric.config = s.Config() },
			Reactor: func(*server.Server, *store.State) writer.Reactor { return writer.ReactorFunc(judgeRuns) },
			Metrics: metric.emit,
		},
	}
}

// Job gives the whole verdict on a job: on its allocations, its routes, and the regions that it is sent to.
func Job(r store.Reader, conf *config.Agent, job *model.Job, now time.Time) *model.Diagnosis {
	d := diagnose.Job(r, job, now)
	routes.Note(r, conf, job, d)
	rollouts.Note(r, job, d)
	return d
}
