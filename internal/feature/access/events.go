package access

import (
	"caravan/internal/feature"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

func topics() []feature.Topic {
	return []feature.Topic{
		topic("ACLToken", store.Tokens, func(token *model.ACLToken) feature.Event {
			public := *token
			public.SecretID = ""
			return feature.Event{Key: token.AccessorID, Payload: map[string]any{"ACLToken": &public}}
		}),
		topic("ACLPolicy", store.Policies, func(policy *model.ACLPolicy) feature.Event {
			return feature.Event{Key: policy.Name, Payload: map[string]any{"ACLPolicy": policy}}
		}),
		topic("ACLRole", store.Roles, func(role *model.ACLRole) feature.Event {
			return feature.Event{Key: role.ID, FilterKeys: []string{role.Name}, Payload: map[string]any{"ACLRole": role}}
		}),
		topic("ACLAuthMethod", AuthMethods, func(method *model.ACLAuthMethod) feature.Event {
			return feature.Event{Key: method.Name, Payload: map[string]any{"AuthMethod": method.Redacted()}}
		}),
		topic("ACLBindingRule", BindingRules, func(rule *model.ACLBindingRule) feature.Event {
			return feature.Event{Key: rule.ID, FilterKeys: []string{rule.AuthMethod}, Payload: map[string]any{"ACLBindingRule": rule}}
		}),
	}
}

// topic is for management tokens, and names its events after itself.
func topic[T any](name string, table store.Table[T], describe func(*T) feature.Event) feature.Topic {
	return feature.TopicOf(name, table, feature.Managing, func(c feature.Change[T]) feature.Event {
		event := describe(c.Row)
		event.Type = name + c.Type("Upserted", "Deleted")
		return event
	})
}
