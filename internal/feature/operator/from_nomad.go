package operator

import (
	"fmt"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/feature/importing"
)

func importScheduler(r *importing.Run) {
	const kind, path = "scheduler configuration", "operator/scheduler/configuration"
	from, err := importing.Read[api.SchedulerConfigurationResponse](r, r.From, "", path)
	if err != nil || from.SchedulerConfig == nil {
		r.Tell(kind, "", importing.Unreadable, fmt.Sprint(err))
		return
	}
	wanted := from.SchedulerConfig
	o := importing.Object{Kind: kind, Write: func() error { return r.Write("", path, wanted) }}
	if wanted.PauseEvalBroker || wanted.RejectJobRegistration {
		o.Notes = []string{"Nomad is set to pause scheduling or reject jobs; that is not carried over"}
		wanted.PauseEvalBroker, wanted.RejectJobRegistration = false, false
	}
	to, err := importing.Existing[api.SchedulerConfigurationResponse](r, "", path)
	o.Err = err
	if to != nil && to.SchedulerConfig != nil {
		factory := api.SchedulerConfiguration{
			SchedulerAlgorithm: api.SchedulerAlgorithmBinpack,
			PreemptionConfig:   api.PreemptionConfig{SystemSchedulerEnabled: true},
		}
		now := to.SchedulerConfig
		o.Same = importing.Alike(wanted, now, "NodeLimitForFeasibilityChecks")
		o.Exists = o.Same || now.CreateIndex != now.ModifyIndex || !importing.Alike(factory, now, "NodeLimitForFeasibilityChecks")
	}
	r.CompareAndCopy(o)
}
