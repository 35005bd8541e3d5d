package consul

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

const (
	// maxPerAgent bounds an agent's services, and its checks.
	maxPerAgent = 1024
	// maxAgentWideChecks is lower, since each is copied into every service of its agent.
	maxAgentWideChecks = 16
	maxOutput          = 4 << 10
	// instancePrefix begins the catalog's ID of a registered service. Its own is unique only on its agent.
	instancePrefix = "_agent-"
)

func instanceID(s *model.AgentService) string { return instancePrefix + s.Agent.ID + "-" + s.ID }

// ServiceID returns the ID by which Consul's clients know an instance of the catalog.
func ServiceID(instance *model.ServiceRegistration) string {
	if instance.AllocID != "" {
		return instance.ID
	}
	return strings.TrimPrefix(instance.ID, instancePrefix+instance.NodeID+"-")
}

// RegisterService stores a service, in place of one with its ID.
func RegisterService(tx *store.Txn, service model.AgentService) error {
	if store.Namespaces.Get(tx, service.Namespace) == nil {
		return fault.Invalid(`the namespace %q does not exist: create it with "caravan namespace apply"`, service.Namespace)
	}
	current := AgentServices.Get(tx, service.Agent.ID, service.ID)
	if current == nil && len(AgentServices.List(tx, service.Agent.ID)) >= maxPerAgent {
		return fault.Invalid("this agent has %d services, which is the limit: deregister some", maxPerAgent)
	}
	service.Indexes = model.Val(current).Indexes
	if !reflect.DeepEqual(current, &service) {
		AgentServices.Put(tx, &service)
	}
	return nil
}

// DeregisterService deletes a service and its checks.
func DeregisterService(tx *store.Txn, agentID, id string) {
	if AgentServices.Delete(tx, agentID, id) == nil {
		return
	}
	for _, check := range AgentChecksByService.List(tx, agentID, id) {
		AgentChecks.Delete(tx, agentID, check.ID)
	}
}

// RegisterCheck stores a check. One that replaces another of its service keeps how that stood.
func RegisterCheck(tx *store.Txn, check model.AgentCheck) error {
	current := AgentChecks.Get(tx, check.AgentID, check.ID)
	switch {
	case current != nil && current.ServiceID != check.ServiceID:
		return fault.Invalid("the check %q already belongs to another service: give this one its own CheckID", check.ID)
	case current != nil:
		check.Status, check.Output, check.CriticalSince, check.Indexes = current.Status, current.Output, current.CriticalSince, current.Indexes
	case len(AgentChecks.List(tx, check.AgentID)) >= maxPerAgent:
		return fault.Invalid("this agent has %d checks, which is the limit: deregister some", maxPerAgent)
	case check.ServiceID == "" && len(AgentChecksByService.List(tx, check.AgentID, "")) >= maxAgentWideChecks:
		return fault.Invalid("this agent has %d checks with no service, which is the limit: give this one a ServiceID", maxAgentWideChecks)
	case check.Status == model.HealthCritical:
		check.CriticalSince = tx.Now()
	}
	if !reflect.DeepEqual(current, &check) {
		AgentChecks.Put(tx, &check)
	}
	return nil
}

// SetStatus says how a check stands.
func SetStatus(tx *store.Txn, check *model.AgentCheck, status, output string) {
	output = strings.ToValidUTF8(output[:min(len(output), maxOutput)], "")
	if check.Status == status && check.Output == output {
		return
	}
	next := *check
	next.Status, next.Output, next.CriticalSince = status, output, time.Time{}
	if status == model.HealthCritical {
		next.CriticalSince = cmp.Or(check.CriticalSince, tx.Now())
	}
	AgentChecks.Put(tx, &next)
}

// LeaseOf names a TTL check among the leader's leases.
func LeaseOf(check *model.AgentCheck) string { return check.AgentID + "/" + check.ID }

// list puts a service into the catalog, with the worst status of its checks and its agent's.
func list(tx *store.Txn, s *model.AgentService) {
	instance := &model.ServiceRegistration{
		ID: instanceID(s), ServiceName: s.Name, Namespace: s.Namespace, Provider: "consul",
		NodeID: s.Agent.ID, NodeName: s.Agent.Name, Datacenter: s.Agent.Datacenter,
		Tags: s.Tags, Address: cmp.Or(s.Address, s.Agent.Address), Port: s.Port, Meta: s.Meta, Weights: s.Weights,
		Health: model.HealthPassing,
	}
	checks := slices.Concat(AgentChecksByService.List(tx, s.Agent.ID, ""), AgentChecksByService.List(tx, s.Agent.ID, s.ID))
	for _, c := range checks {
		instance.Checks = append(instance.Checks, model.RegistrationCheck{
			ID: c.ID, Name: c.Name, Type: c.Type(), Status: c.Status, Output: c.Output,
		})
		if c.Status != model.HealthPassing && instance.Health != model.HealthCritical {
			instance.Health = c.Status
		}
	}
	current := store.Services.Get(tx, s.Namespace, s.Name, instance.ID)
	instance.Indexes = model.Val(current).Indexes
	if !reflect.DeepEqual(current, instance) {
		store.Services.Put(tx, instance)
	}
}

func unlist(tx *store.Txn, s *model.AgentService) {
	store.Services.Delete(tx, s.Namespace, s.Name, instanceID(s))
}
