package cli

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/model"
	"caravan/internal/spec/jobspec"
)

func (a *applier) declareJob(job *checkedJob) {
	own := a.at(job.Job)
	o := a.add(ref{kindJob, cmp.Or(job.Job.Namespace, "default"), job.Job.ID}, job.input.path)
	if job.Job.IsBatch() && !job.Job.IsPeriodic() && !job.Job.IsParameterized() {
		text, _ := json.Marshal(job.Job)
		sum := sha256.Sum256(text)
		o.ran = fmt.Sprintf("%x", sum[:8])
	}
	if !a.notePlugins(job.Job) {
		o.turn += turnOfOtherJobs
	}
	o.compare = func() (*change, error) { return a.compareJob(own, o, job) }
}

func (a *applier) compareJob(own *call, o *object, job *checkedJob) (*change, error) {
	newNamespace, noNamespace := a.exists(kindNamespace, o.Namespace)
	newPool, noPool := a.exists(kindPool, job.Job.NodePool)
	if err := cmp.Or(noNamespace, noPool); err != nil {
		return nil, err
	}
	have, err := get[*model.Job](own, route("job/%s", o.Name))
	if err != nil && !isNotFound(err) {
		return nil, err
	}
	o.created = model.Val(have).CreateIndex
	if have == nil && o.ran != "" && a.ledger.entries[o.ref].Ran == o.ran {
		return nil, nil
	}
	keepScaledCounts(have, job.Job)
	if err := a.prepare(job); err != nil { // also for -diff, since only a build shows whether an image has changed
		return nil, err
	}
	diff, err := own.dryRun(job, newNamespace || newPool)
	if err != nil {
		return nil, err
	}
	failed, err := own.rolloutFailed(have)
	if err != nil {
		return nil, err
	}
	stale, err := own.staleSecrets(job)
	changed := diff == nil || diff.Type != model.DiffNone
	differs := changed || failed
	if err != nil || !differs && len(stale) == 0 {
		return nil, err
	}
	show := func() {
		if diff != nil && changed {
			own.printDiff(diff)
		} else if failed {
			own.printf("    its rollout failed, and would be tried again")
		}
		for _, v := range stale {
			own.printf("    the secrets in the variable %s differ", v.Path)
		}
	}
	submit := func() (func() error, error) {
		if err := own.supply(job, own.printf); err != nil || !differs {
			return nil, err
		}
		// An autoscaler's change since the comparison fails it, and is not undone.
		reply, err := own.register(registration{checkedJob: job, EnforceIndex: true, JobModifyIndex: model.Val(have).JobModifyIndex})
		if err != nil {
			return nil, err
		}
		made, err := get[*model.Job](own, route("job/%s", o.Name))
		o.created = model.Val(made).CreateIndex
		if reply.EvalID == "" {
			return nil, err
		}
		return func() error { return own.followRun(job.Job, reply.EvalID, false, false) }, err
	}
	return &change{isNew: have == nil, show: show, make: submit}, nil
}

// rolloutFailed reports whether a job is stored, and does not run as it says.
func (c *call) rolloutFailed(job *model.Job) (bool, error) {
	if job == nil {
		return false, nil
	}
	found, err := get[*api.Deployment](c, route("job/%s/deployment", job.ID))
	last := model.Val(found)
	return last.Status == api.DeploymentStatusFailed && last.JobVersion == job.Version && last.JobCreateIndex == job.CreateIndex, err
}

// dryRun has the servers judge a job. With its namespace or pool still to come there can be no plan, and so no diff.
func (c *call) dryRun(job *checkedJob, early bool) (*api.JobDiff, error) {
	if !early {
		plan, err := c.plan(job)
		return plan.Diff, err
	}
	verdict, err := put[api.JobValidateResponse](c, route("validate/job"), map[string]any{"Job": jobspec.Written{Job: job.Job}})
	if err == nil && verdict.Error != "" {
		err = errors.New(verdict.Error)
	}
	return nil, err
}

// keepScaledCounts leaves the count of a group with a scaling block to whatever scales it, within its bounds.
func keepScaledCounts(have, want *model.Job) {
	for _, group := range want.TaskGroups {
		scaling := group.Scaling
		at := slices.IndexFunc(model.Val(have).TaskGroups, func(g *model.TaskGroup) bool { return g.Name == group.Name })
		if at < 0 || scaling == nil || scaling.Enabled != nil && !*scaling.Enabled {
			continue
		}
		if scaling.Min == nil { // which would else follow the count
			scaling.Min = new(int64(*cmp.Or(group.Count, new(1))))
		}
		count := max(int64(model.Val(have.TaskGroups[at].Count)), *scaling.Min)
		group.Count = new(int(min(count, *cmp.Or(scaling.Max, &count))))
	}
}

func (a *applier) declareVolume(path string) error {
	host, external, err := a.readVolume(path)
	switch {
	case err != nil:
		return err
	case external != nil && external.ID == "":
		return errors.New("a CSI volume needs an id, by which jobs name it")
	case external != nil:
		a.declareCSIVolume(path, external)
		return nil
	case host.Name == "":
		return errors.New("a volume needs a name")
	}
	o := a.add(ref{kindVolume, cmp.Or(host.Namespace, "default"), host.Name}, path)
	if host.NodeID != "" { // several nodes may each have one of that name
		o.Name += " on " + model.ShortID(host.NodeID)
	}
	o.compare = func() (*change, error) { return a.compareVolume(a.fork(o.Namespace), o, host) }
	return nil
}

// volumeSettings is what of a host volume can be said, and changed later.
func volumeSettings(v *api.HostVolume, registered bool) any {
	settings := api.HostVolume{
		RequestedCapacityMinBytes: v.RequestedCapacityMinBytes, RequestedCapacityMaxBytes: v.RequestedCapacityMaxBytes,
		RequestedCapabilities: v.RequestedCapabilities, Parameters: v.Parameters, Constraints: v.Constraints,
	}
	if registered {
		settings.HostPath = v.HostPath
	}
	return settings
}

func (a *applier) compareVolume(own *call, o *object, want *api.HostVolume) (*change, error) {
	if _, err := a.exists(kindNamespace, o.Namespace); err != nil {
		return nil, err
	}
	all, err := get[[]*api.HostVolume](own, withQuery(route("volumes"), "type", "host", "prefix", want.Name))
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(v *api.HostVolume) bool {
		return v.Name != want.Name || want.NodeID != "" && v.NodeID != want.NodeID || want.ID != "" && v.ID != want.ID
	})
	verb, registered := "create", want.HostPath != "" && want.PluginID == ""
	if registered {
		verb = "register"
	}
	needed := &change{isNew: len(all) == 0}
	switch {
	case len(all) > 1:
		return nil, fmt.Errorf("%d nodes have a volume named %q; say which is meant with node_id", len(all), want.Name)
	case len(all) == 1:
		want.ID, needed.show = all[0].ID, a.difference(volumeSettings(all[0], registered), volumeSettings(want, registered))
		if needed.show == nil {
			return nil, nil
		}
	}
	// The servers check it as they would, but for a namespace that is still to come.
	if err := own.send(withQuery(route("volume/host/%s", verb), "check", true), api.HostVolumeCreateRequest{Volume: want}); err != nil {
		return nil, err
	}
	needed.make = func() (func() error, error) {
		return nil, own.send(route("volume/host/%s", verb), api.HostVolumeCreateRequest{Volume: want})
	}
	return needed, nil
}
