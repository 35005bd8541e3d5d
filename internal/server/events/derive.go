package events

import (
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// The topics of events.
const (
	TopicJob         = "Job"
	TopicAllocation  = "Allocation"
	TopicDeployment  = "Deployment"
	TopicEvaluation  = "Evaluation"
	TopicNode        = "Node"
	TopicNodePool    = "NodePool"
	TopicService     = "Service"
	TopicHostVolume  = "HostVolume"
	TopicToken       = "ACLToken"
	TopicPolicy      = "ACLPolicy"
	TopicRole        = "ACLRole"
	TopicAuthMethod  = "ACLAuthMethod"
	TopicBindingRule = "ACLBindingRule"
)

// Event is one changed object.
type Event struct {
	Topic      string
	Type       string
	Key        string
	Namespace  string
	FilterKeys []string
	Index      uint64
	Payload    map[string]any

	shared *encodings
	change int
}

func derive(held *heldCommit, from uint64) (events []Event) {
	for i, change := range held.changes {
		if change.Index < from {
			continue
		}
		if event := eventOf(change); event.Topic != "" && event.Type != "" {
			event.Index, event.shared, event.change = change.Index, &held.encodings, i
			events = append(events, event)
		}
	}
	return events
}

// eventOf returns an event with no type for a change that is not announced.
func eventOf(change store.Change) Event {
	row, deleted := change.New, change.New == nil
	if deleted {
		row = change.Old
	}
	event := func(topic, onWrite, onDelete, key, namespace, name string, payload any, filterKeys ...string) Event {
		if deleted {
			onWrite = onDelete
		}
		return Event{Topic: topic, Type: onWrite, Key: key, Namespace: namespace, FilterKeys: filterKeys, Payload: map[string]any{name: payload}}
	}
	switch row := row.(type) {
	case *model.Job:
		if before, _, current := store.Jobs.Changed(change); current {
			e := event(TopicJob, jobType(before, row), "JobDeregistered", row.ID, row.Namespace, "Job", row)
			e.Payload["Deleted"] = deleted
			return e
		}
	case *model.Allocation:
		return event(TopicAllocation, allocType(change.Old, row), "", row.ID, row.Namespace, "Allocation", row, row.JobID, row.DeploymentID)
	case *model.Deployment:
		return event(TopicDeployment, deploymentType(change.Old, row), "", row.ID, row.Namespace, "Deployment", row, row.JobID)
	case *model.Evaluation:
		return event(TopicEvaluation, "EvaluationUpdated", "", row.ID, row.Namespace, "Evaluation", row, row.JobID, row.DeploymentID)
	case *model.Node:
		return event(TopicNode, nodeType(change.Old, row), "NodeDeregistration", row.ID, "", "Node", row)
	case *model.NodePool:
		return event(TopicNodePool, "NodePoolUpserted", "NodePoolDeleted", row.Name, "", "NodePool", row)
	case *model.ServiceRegistration:
		return event(TopicService, "ServiceRegistration", "ServiceDeregistration", row.ID, row.Namespace, "Service", row, row.JobID, row.ServiceName)
	case *model.HostVolume:
		return event(TopicHostVolume, "HostVolumeRegistered", "HostVolumeDeleted", row.ID, row.Namespace, "Volume", row, row.ID, row.Name, row.PluginID)
	case *model.ACLToken:
		public := *row
		public.SecretID = ""
		return event(TopicToken, "ACLTokenUpserted", "ACLTokenDeleted", row.AccessorID, "", "ACLToken", &public)
	case *model.ACLPolicy:
		return event(TopicPolicy, "ACLPolicyUpserted", "ACLPolicyDeleted", row.Name, "", "ACLPolicy", row)
	case *model.ACLRole:
		return event(TopicRole, "ACLRoleUpserted", "ACLRoleDeleted", row.ID, "", "ACLRole", row, row.Name)
	case *model.ACLAuthMethod:
		return event(TopicAuthMethod, "ACLAuthMethodUpserted", "ACLAuthMethodDeleted", row.Name, "", "AuthMethod", row.Redacted())
	case *model.ACLBindingRule:
		return event(TopicBindingRule, "ACLBindingRuleUpserted", "ACLBindingRuleDeleted", row.ID, "", "ACLBindingRule", row, row.AuthMethod)
	}
	return Event{}
}

// Nomad names an event after the request that caused it. These find that name from the rows.

func jobType(before, job *model.Job) string {
	switch {
	case job.Stop && (before == nil || !before.Stop):
		return "JobDeregistered"
	case before == nil || before.JobModifyIndex != job.JobModifyIndex:
		return "JobRegistered"
	}
	return "AllocationUpdated"
}

func allocType(old any, alloc *model.Allocation) string {
	if before, _ := old.(*model.Allocation); before == nil || before.AllocModifyIndex != alloc.AllocModifyIndex {
		return "PlanResult"
	}
	return "AllocationUpdated"
}

func deploymentType(old any, deployment *model.Deployment) string {
	before, _ := old.(*model.Deployment)
	if before == nil {
		return "PlanResult"
	}
	if before.Status != deployment.Status {
		return "DeploymentStatusUpdate"
	}
	for name, group := range deployment.TaskGroups {
		if was := before.TaskGroups[name]; was != nil && was.Promoted != group.Promoted {
			return "DeploymentPromotion"
		}
	}
	return "DeploymentAllocHealth"
}

func nodeType(old any, node *model.Node) string {
	switch before, _ := old.(*model.Node); {
	case before == nil:
	case (before.DrainStrategy == nil) != (node.DrainStrategy == nil):
		return "NodeDrain"
	case before.SchedulingEligibility != node.SchedulingEligibility:
		return "NodeEligibility"
	case before.Status != node.Status:
		return "NodeStreamEvent"
	}
	return "NodeRegistration"
}
