package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/region"
	"caravan/internal/server/schedule"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// Deliveries holds what other regions have yet to hear of multiregion jobs, by namespace, job ID and region.
var Deliveries = store.NewTable("deliveries", func(d *model.Delivery) store.Key { return store.Key{d.Namespace, d.JobID, d.Region} }).Since(2)

// These parameters mean something only in a request that another region sends of its own accord.
const (
	paramStamp = "rollout_stamp"
	paramTrial = "rollout_trial"
)

// regionPatience is how long a request waits for each step in the other regions.
const regionPatience = 10 * time.Second

func stampOf(c *httpapi.Call) int64 {
	if !c.ByRegionItself() {
		return 0
	}
	stamp, _ := c.Uint(paramStamp)
	return int64(stamp)
}

// localise makes a multiregion job that of this region, or else of the first of its regions that is in reach.
func (a *admission) localise(c *httpapi.Call) (warnings []string) {
	a.spansRegions = a.Job.IsMultiregion() && a.Job.CreateIndex == 0
	if !a.spansRegions {
		return nil
	}
	setsCount := func(r *model.MultiregionRegion) bool { return model.Val(r).Count != nil }
	takesCount := func(g *model.TaskGroup) bool { return model.Val(g).Count != nil && *g.Count == 0 }
	if slices.ContainsFunc(a.Job.Multiregion.Regions, setsCount) && !slices.ContainsFunc(a.Job.TaskGroups, takesCount) {
		warnings = append(warnings, "a region's count has no effect: it goes to the groups that say count = 0, and none does")
	}
	names := a.Job.Multiregion.Names()
	at := slices.Index(names, c.Config.Region)
	if at < 0 {
		at = max(0, slices.IndexFunc(names, c.Server.Regions.Reaches))
	}
	a.Job.Localise(names[at])
	return warnings
}

// leftBehind warns of a job that loses its multiregion block, which reaches no other region.
func (a *admission) leftBehind(c *httpapi.Call) []string {
	before := store.Jobs.Get(c.State, a.Job.Namespace, a.Job.ID)
	if a.Job.IsMultiregion() || before == nil || !before.IsMultiregion() || before.Stop {
		return nil
	}
	others := slices.DeleteFunc(before.Multiregion.Names(), func(name string) bool { return name == c.Config.Region })
	if len(others) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the job has no multiregion block any more, and its old version runs on in %s: "+
		"to stop it there, run: %s", strings.Join(others, ", "), model.Command(a.Job.Namespace, "job stop", "-region", "NAME", a.Job.ID))}
}

// passOn has the job's own region answer.
func (a *admission) passOn(c *httpapi.Call) error {
	if c.FromRegion() != "" && a.spansRegions {
		return fault.Invalid("the job's regions are %s, and the request is for %q: name one of those, or none",
			strings.Join(a.Job.Multiregion.Names(), ", "), c.Config.Region)
	}
	return c.PassToRegion(a.Job.Region)
}

// past is what a region knows of a job's earlier submissions.
type past struct {
	Stamp   int64 `json:",string"`
	Regions []string
}

func pastOf(r store.Reader, namespace, id string) past {
	rollout := model.Val(store.Rollouts.Get(r, namespace, id))
	p := past{rollout.Stamp, slices.Clone(rollout.Regions)}
	for d := range Deliveries.All(r, namespace, id) {
		p.add(past{d.Stamp, []string{d.Region}})
	}
	return p
}

func (p *past) add(other past) {
	p.Stamp = max(p.Stamp, other.Stamp)
	p.Regions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Regions, other.Regions))))
}

// next returns a stamp above all earlier ones, whatever the regions' clocks say.
func (p past) next(now time.Time) int64 { return max(now.UnixNano(), p.Stamp+1) }

// registerEverywhere stores the job here, together with what the other regions are owed. Any region in reach can refuse it first.
func (a *admission) registerEverywhere(c *httpapi.Call, r schedule.Registration) (any, error) {
	if stampOf(c) != 0 {
		return a.takeDelivery(c, r)
	}
	job, own := a.Job, c.Config.Region
	names := job.Multiregion.Names()
	known, err := a.tryOthers(c, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == own }))
	if err != nil {
		return nil, err
	}
	answer, err := c.Write(func(tx *store.Txn) (any, error) {
		known.add(pastOf(tx, job.Namespace, job.ID))
		stamp := known.next(tx.Now())
		known.add(past{Regions: names})
		for _, name := range known.Regions {
			d := owed(c, job.Namespace, job.ID, name, stamp, url.Values{})
			if slices.Contains(names, name) {
				d.Body = c.Body()
			}
			if name != own {
				Deliveries.Put(tx, d)
			}
		}
		receipt, err := registerPart(tx, c.Config.Server, r, stamp)
		return RegisterAnswer{Receipt: receipt, Warnings: a.warningText()}, err
	})
	if err == nil {
		awaitDeliveries(c, job.Namespace, job.ID)
	}
	return answer, err
}

// tryOthers has other regions judge the job by their own rules and the caller's token, and store nothing.
func (a *admission) tryOthers(c *httpapi.Call, others []string) (known past, err error) {
	if token := c.Who.Token; c.Config.ACL.Enabled && len(others) > 0 && !c.Who.Anonymous() && (token == nil || !token.Global) {
		return known, httpapi.Needs("a global token, since the job is for other regions too")
	}
	c.Pause()
	ctx, cancel := context.WithTimeout(c.Context(), regionPatience)
	defer cancel()
	request := region.Request{
		Method: http.MethodPut, Path: "/v1/jobs", Body: c.Body(),
		Query: url.Values{"namespace": {a.Job.Namespace}, paramStamp: {"1"}, paramTrial: {"true"}},
	}
	for _, answer := range region.Each(others, func(name string) (p past, err error) {
		err = c.AskRegion(ctx, name, request, &p)
		return p, err
	}) {
		switch {
		case answer.Err == nil:
			known.add(answer.Value)
		case region.IsOutOfReach(answer.Err) || strings.Contains(answer.Err.Error(), server.ErrNoLeader.Error()):
			a.warnings = append(a.warnings, fmt.Sprintf("region %q does not answer, and gets the job when it does", answer.Region))
		default:
			return known, fault.New(fault.Status(answer.Err), "no region has taken the job, because of region %q: %v", answer.Region, answer.Err)
		}
	}
	return known, nil
}

func (a *admission) takeDelivery(c *httpapi.Call, r schedule.Registration) (any, error) {
	job, stamp := a.Job, stampOf(c)
	r.IfIndex = nil // indexes are the first region's
	if c.Bool(paramTrial, false) {
		tx := c.State.Begin(time.Now())
		known := pastOf(tx, job.Namespace, job.ID)
		return known, tx.Try(func() error {
			_, err := registerPart(tx, c.Config.Server, r, stamp)
			return err
		})
	}
	return c.Write(func(tx *store.Txn) (any, error) {
		if pastOf(tx, job.Namespace, job.ID).Stamp >= stamp {
			return nil, nil // it has come before, or a later one has
		}
		return registerPart(tx, c.Config.Server, r, stamp)
	})
}

// registerPart stores this region's copy, held back unless its turn has come. Only what is meant to keep running takes turns.
func registerPart(tx *store.Txn, cfg config.Server, r schedule.Registration, stamp int64) (schedule.Receipt, error) {
	job := r.Job
	before := model.Val(store.Rollouts.Get(tx, job.Namespace, job.ID))
	index := model.Val(store.Jobs.Get(tx, job.Namespace, job.ID)).JobModifyIndex
	receipt, err := schedule.Register(tx, cfg, r)
	if err != nil {
		return receipt, err
	}
	rollout := &model.Rollout{
		Namespace: job.Namespace, JobID: job.ID, Regions: job.Multiregion.Names(), Strategy: model.Val(job.Multiregion.Strategy),
		RolloutStatus:  model.RolloutStatus{Region: job.Region, Stamp: stamp, State: model.RolloutRunning},
		JobModifyIndex: receipt.JobModifyIndex,
	}
	// The same version may still be on its way from an earlier submission.
	isUnderWay := before.JobModifyIndex == index && before.Changed && before.State != model.RolloutSuccessful
	rollout.Changed = receipt.JobModifyIndex != index || isUnderWay
	switch most := rollout.Strategy.MaxParallel; {
	case job.IsBatch() || job.Stop:
		rollout.State, rollout.Settled = model.RolloutSuccessful, true
	case most > 0 && slices.Index(rollout.Regions, job.Region) >= most:
		rollout.State = model.RolloutPending
		rollout.Holding = receipt.JobModifyIndex != index || isUnderWay && before.Holding
	}
	store.Rollouts.Put(tx, rollout)
	return receipt, nil
}

func owed(c *httpapi.Call, namespace, id, to string, stamp int64, query url.Values) *model.Delivery {
	query = maps.Clone(query)
	query.Set("namespace", namespace)
	query.Set(paramStamp, strconv.FormatInt(stamp, 10))
	return &model.Delivery{
		Namespace: namespace, JobID: id, Region: to, Stamp: stamp, Query: query.Encode(), AccessorID: model.Val(c.Who.Token).AccessorID,
	}
}

// awaitDeliveries gives the regions in reach time to take a request, so that the caller then finds it there.
func awaitDeliveries(c *httpapi.Call, namespace, id string) {
	ctx, cancel := context.WithTimeout(c.Context(), regionPatience)
	defer cancel()
	for {
		watch := c.Server.Store.Watch()
		isOnItsWay := func(d *model.Delivery) bool { return d.Refusal == "" && c.Server.Regions.Reaches(d.Region) }
		if !slices.ContainsFunc(Deliveries.List(watch, namespace, id), isOnItsWay) || c.Server.Store.Wait(ctx, watch) != nil {
			return
		}
	}
}

// deregisterEverywhere stops a job here. Unless another region has asked, it owes the same to the job's other regions.
func deregisterEverywhere(c *httpapi.Call, how schedule.Removal) (any, error) {
	namespace, id, stamp := c.Namespace(), c.Param("id"), stampOf(c)
	query := url.Values{"purge": {strconv.FormatBool(how.Purge)}, "no_shutdown_delay": {strconv.FormatBool(how.NoShutdownDelay)}}
	answer, err := c.Write(func(tx *store.Txn) (any, error) {
		known := pastOf(tx, namespace, id)
		if job := store.Jobs.Get(tx, namespace, id); stamp != 0 && (known.Stamp >= stamp || job == nil || !job.IsMultiregion()) {
			return stopAnswer{}, nil // it has come before, or the job of that name here is another
		}
		next := cmp.Or(stamp, known.next(tx.Now()))
		for _, name := range known.Regions {
			if stamp != 0 || name == c.Config.Region {
				continue
			}
			if c.Config.ACL.Enabled && !c.Who.Anonymous() && !model.Val(c.Who.Token).Global {
				return nil, httpapi.Needs("a global token, since the job is in other regions too")
			}
			Deliveries.Put(tx, owed(c, namespace, id, name, next, query))
		}
		if before := store.Rollouts.Get(tx, namespace, id); before != nil {
			ended := *before
			ended.Stamp, ended.State, ended.Holding, ended.Settled, ended.Reason = next, model.RolloutSuccessful, false, true, ""
			ended.FailedIn = ""
			store.Rollouts.Put(tx, &ended)
		}
		return stopAnswer{Receipt: schedule.Deregister(tx, c.Config.Server, namespace, id, how)}, nil
	})
	if err != nil || stamp != 0 {
		return answer, err
	}
	stopped, _ := answer.(stopAnswer)
	if repeated, isRepeated := answer.(json.RawMessage); isRepeated {
		_ = json.Unmarshal(repeated, &stopped) // this server wrote it
	}
	awaitDeliveries(c, namespace, id)
	var warnings []string
	for d := range Deliveries.All(c.Server.Store.State(), namespace, id) {
		cause := cmp.Or(d.Refusal, "it does not answer, and stops the job when it does")
		warnings = append(warnings, fmt.Sprintf("the job may still run in region %q: %s", d.Region, cause))
	}
	stopped.Warnings = strings.Join(warnings, "\n")
	return stopped, nil
}
