//go:build linux

package alloc

import (
	"cmp"

	"caravan/internal/model"
	"caravan/internal/node/registrar"
)

// tellConsul passes on the services of the "consul" provider to a real Consul, if the node has one.
func (r *Runner) tellConsul() {
	if r.node.Consul == nil {
		return
	}
	services := map[string][]registrar.Service{}
	for _, s := range r.catalog.instances {
		if s.Provider != model.ProviderConsul {
			continue
		}
		service := registrar.Service{
			ID: s.ID, Name: s.ServiceName, Address: s.Address, Port: s.Port, Tags: s.Tags, Meta: s.Meta, TaggedAddresses: s.tagged,
			Weights: s.Weights, EnableTagOverride: s.spec.EnableTagOverride, Kind: s.spec.Kind, Identity: s.spec.Identity,
			Namespace: model.Val(r.group.Consul).Namespace,
		}
		cluster := r.group.ConsulCluster(nil, s.spec)
		if s.task != nil {
			cluster = r.group.ConsulCluster(s.task.spec, s.spec)
			service.Task, service.Namespace = s.task.spec.Name, cmp.Or(model.Val(s.task.spec.Consul).Namespace, service.Namespace)
		}
		for _, spec := range s.checks {
			result := r.resultOf(spec)
			service.Checks = append(service.Checks, registrar.Check{Spec: spec, Health: result.Health, Output: result.Output})
		}
		services[cluster] = append(services[cluster], service)
	}
	r.node.Consul.Set(r.id, services)
}

func (r *Runner) consulProblem() *model.Problem {
	if r.node.Consul == nil {
		return nil
	}
	if err := r.node.Consul.Problem(r.id); err != nil {
		return &model.Problem{Kind: "service", Message: "Its services are not registered in Consul: " + err.Error()}
	}
	return nil
}
