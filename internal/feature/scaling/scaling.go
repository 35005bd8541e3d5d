// Package scaling changes the count of a job's group, by hand or as its auto block says, and shows the policies that other autoscalers follow.
package scaling

import (
	"iter"
	"strings"

	"caravan/internal/feature"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// New declares the capability.
func New() feature.Feature {
	readers := feature.Holding(acl.ListScalingPolicies, acl.ReadJob)
	auto := &autoscaler{samples: map[string]*sample{}}
	return feature.Feature{
		Name:     "scaling",
		Routes:   append(scalingRoutes(), auto.routes()...),
		Server:   server.Extension{Lead: auto.lead},
		Searches: []feature.Search{{Context: "scaling_policy", Allowed: readers, Find: find, ByJob: true, OnlyIDs: true}},
	}
}

func find(q feature.Query, prefix string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for job := range feature.InNamespaces(q, store.Jobs, "") {
			for _, policy := range scalingPolicies(job) {
				if strings.HasPrefix(policy.ID, prefix) && q.ShowsJob(job.Namespace, job.ID) && !yield(job.Namespace, policy.ID) {
					return
				}
			}
		}
	}
}
