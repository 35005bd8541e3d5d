package rollouts

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/feature/jobs"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/region"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

func routes() []httpapi.Route {
	return []httpapi.Route{{
		Method: httpapi.Get, Path: "/v1/job/{id...}/regions", Permission: httpapi.InNamespace(acl.ReadJob), Handle: listStatuses,
		Summary: "Shows how the latest rollout of a multiregion job stands in each region.", Answer: []model.RolloutStatus{},
	}}
}

func listStatuses(c *httpapi.Call) (any, error) {
	job, err := jobs.InPath(c, c.State)
	if err != nil {
		return nil, err
	}
	rollout := store.Rollouts.Get(c.State, job.Namespace, job.ID)
	if rollout == nil || !job.IsMultiregion() {
		return []model.RolloutStatus{}, nil
	}
	c.Pause()
	var statuses []model.RolloutStatus
	for _, answer := range region.Each(rollout.Regions, func(name string) ([]model.RolloutStatus, error) {
		if name == c.Config.Region {
			return []model.RolloutStatus{rollout.RolloutStatus}, nil
		}
		return ask(c.Context(), c.Server, name, []jobKey{{job.Namespace, job.ID}})
	}) {
		status := model.RolloutStatus{Region: answer.Region, Stamp: rollout.Stamp, State: model.RolloutUnknown}
		switch {
		case answer.Err != nil:
			status.Reason = answer.Err.Error()
		case answer.Value[0].Stamp < rollout.Stamp:
			status.Reason = undelivered(c.State, job, answer.Region)
		default:
			status = answer.Value[0]
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func undelivered(r store.Reader, job *model.Job, name string) string {
	if d := jobs.Deliveries.Get(r, job.Namespace, job.ID, name); d != nil && d.Refusal != "" {
		return "it has not taken the latest request for the job: " + d.Refusal
	}
	return "it has not had the latest request for the job"
}

// KindRegion is that of the findings about a whole region.
const KindRegion = "region"

// Note adds to a diagnosis the regions that refuse what this one sends them of the job, and reports whether there are any.
func Note(r store.Reader, job *model.Job, d *model.Diagnosis) (noted bool) {
	if !job.IsMultiregion() {
		return false
	}
	for owed := range jobs.Deliveries.All(r, job.Namespace, job.ID) {
		if owed.Refusal != "" {
			noted, d.Verdict = true, model.VerdictFailing
			d.Findings = append(d.Findings, model.Finding{Problem: model.Problem{
				Kind: KindRegion, Message: fmt.Sprintf("region %q has not taken the latest request for the job", owed.Region),
				Detail: owed.Refusal, Cure: "Mend the cause, or run the job again. It is tried for a day.",
			}})
		}
	}
	return noted
}

// Widen makes this region's diagnosis of a multiregion job one of all its regions, each of which judges the caller's token.
func Widen(c *httpapi.Call, job *model.Job, own *model.Diagnosis) *model.Diagnosis {
	if !job.IsMultiregion() || c.ByRegionItself() || store.Rollouts.Get(c.State, job.Namespace, job.ID) == nil {
		return own
	}
	c.Pause()
	ctx, cancel := context.WithTimeout(c.Context(), askTimeout)
	defer cancel()
	request := region.Request{
		Method: http.MethodGet, Path: "/v1/job/" + url.PathEscape(job.ID) + "/why", Query: url.Values{"namespace": {job.Namespace}},
	}
	whole := &model.Diagnosis{Namespace: job.Namespace, JobID: job.ID, Verdict: model.VerdictHealthy, Findings: []model.Finding{}}
	var summaries []string
	for _, answer := range region.Each(job.Multiregion.Names(), func(name string) (d *model.Diagnosis, err error) {
		if name == c.Config.Region {
			return own, nil
		}
		err = c.AskRegion(ctx, name, request, &d)
		return d, err
	}) {
		d := model.Val(answer.Value)
		if answer.Err != nil {
			d = unanswered(answer.Err)
		}
		summaries = append(summaries, answer.Region+": "+d.Summary)
		order := []string{model.VerdictHealthy, model.VerdictAsleep, model.VerdictStopped, model.VerdictWaiting, model.VerdictFailing}
		whole.Verdict = order[max(slices.Index(order, whole.Verdict), slices.Index(order, d.Verdict))]
		for _, finding := range d.Findings {
			finding.Message = "in " + answer.Region + ": " + finding.Message
			whole.Findings = append(whole.Findings, finding)
		}
	}
	whole.Summary = strings.Join(summaries, "; ")
	return whole
}

func unanswered(err error) model.Diagnosis {
	problem := model.Problem{Kind: KindRegion, Message: "the region cannot be asked", Detail: err.Error()}
	switch fault.Status(err) {
	case http.StatusNotFound:
		problem.Message, problem.Detail, problem.Cure = "the region does not have the job", "", "Run the job again, unless it is on its way."
	case http.StatusForbidden:
		problem.Cure = "Ask with a global token."
	default:
		problem.Cure = "Its tasks may well be running. Ask one of its own agents, or run: caravan server members"
	}
	return model.Diagnosis{Verdict: model.VerdictFailing, Summary: "not known", Findings: []model.Finding{{Problem: problem}}}
}
