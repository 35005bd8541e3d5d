package cli

import (
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
)

// followRegions prints how a multiregion job's rollout goes in each region, until all that answer are done.
func (c *call) followRegions(job *model.Job) error {
	path := route("job/%s/regions", job.ID)
	statuses, err := get[[]model.RolloutStatus](c, path)
	for _, name := range job.Multiregion.Names() { // the agent's own region need not be one of the job's
		if isNotFound(err) || statusOf(err) == http.StatusInternalServerError || err == nil && len(statuses) == 0 {
			c.client.SetRegion(name)
			statuses, err = get[[]model.RolloutStatus](c, path)
		}
	}
	const patience = 30 * time.Second
	shown := map[string]model.RolloutStatus{}
	for lastAnswer := time.Now(); c.ctx.Err() == nil; statuses, err = get[[]model.RolloutStatus](c, path) {
		if err != nil && (statusOf(err)/100 == 4 || time.Since(lastAnswer) > patience) {
			return err
		}
		if err == nil {
			lastAnswer = time.Now()
			c.printRegions(statuses, shown)
			if done, outcome := outcomeOfRegions(statuses); done {
				return c.concludeRegions(job.ID, outcome)
			}
		}
		c.sleep(300 * time.Millisecond)
	}
	return c.ctx.Err()
}

func (c *call) printRegions(statuses []model.RolloutStatus, shown map[string]model.RolloutStatus) {
	for _, status := range statuses {
		if before := shown[status.Region]; before == status || before.State == model.RolloutUnknown && status.State == before.State {
			continue
		}
		shown[status.Region] = status
		c.printf("Region %q: %s", status.Region, strings.TrimSuffix(status.State+": "+status.Reason, ": "))
	}
}

// outcomeOfRegions gives the worst state, once no region that answers is under way.
func outcomeOfRegions(statuses []model.RolloutStatus) (done bool, state string) {
	state = model.RolloutSuccessful
	for _, status := range statuses {
		switch {
		case status.State == model.RolloutUnknown && state != model.RolloutFailed, status.State == model.RolloutFailed:
			state = status.State
		case !status.Ended() && status.State != model.RolloutUnknown:
			return false, ""
		}
	}
	return true, state
}

func (c *call) concludeRegions(jobID, state string) error {
	switch state {
	case model.RolloutFailed:
		c.printDiagnosisIfIll(c.diagnose(jobID))
		return exitCode(1)
	case model.RolloutUnknown:
		c.printf("The rollout is done in the regions that answer. The others follow when they are back.")
		return exitUnplaced
	}
	c.printf("The rollout is done in every region.")
	return nil
}

// stopEverywhere does without the Go client's call, which drops the warnings.
func stopEverywhere(c *call, jobID string, options api.DeregisterOptions, detach bool) error {
	var reply struct{ EvalID, Warnings string }
	path := withQuery(route("job/%s", jobID),
		"global", true, "purge", options.Purge, "no_shutdown_delay", options.NoShutdownDelay, "eval_priority", options.EvalPriority)
	_, err := c.client.Raw().Delete(path, &reply, nil)
	c.warn(reply.Warnings)
	switch {
	case err != nil || reply.EvalID == "":
	case detach:
		err = c.done(nil, "%s", reply.EvalID)
	default:
		err = c.followEval(reply.EvalID, false)
	}
	if err == nil && reply.Warnings != "" {
		return exitUnplaced
	}
	return err
}
