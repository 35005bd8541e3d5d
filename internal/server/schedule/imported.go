package schedule

import (
	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/config"
)

// Import stores the versions of a job that another cluster had, oldest first. Each keeps its
// number, time, tag, stability and the IDs of its scaling policies.
func Import(tx *store.Txn, cfg config.Server, versions []Registration) (Receipt, error) {
	latest := versions[len(versions)-1].Job
	if store.Jobs.Get(tx, latest.Namespace, latest.ID) != nil {
		return Receipt{}, fault.Invalid("job %q already exists, and has a history of its own", latest.ID)
	}
	if err := checkHome(tx, latest); err != nil {
		return Receipt{}, err
	}
	var old *model.Job
	for _, r := range versions {
		tx.Next() // versions are told apart by their indexes
		job, given := r.Job, *r.Job
		for _, policy := range PoliciesOf(job) {
			if !model.IsID(policy.ID) {
				policy.ID = model.NewID()
			}
			policy.Namespace, policy.CreateIndex, policy.ModifyIndex = job.Namespace, tx.Index(), tx.Index()
		}
		putVersion(tx, cfg, old, job, true)
		amend(tx, job, func(v *model.Job) {
			v.Version, v.SubmitTime, v.NomadTokenID = given.Version, given.SubmitTime, given.NomadTokenID
			v.Stable, v.VersionTag = given.Stable, given.VersionTag
		})
		old = store.Jobs.Get(tx, job.Namespace, job.ID)
		if r.Source != nil {
			putSource(tx, old, *r.Source)
		}
	}
	return receipt(tx, old, model.TriggerJobRegister, 0), nil
}
