// Package events turns the store's changes into Nomad's event stream, by the topics that each capability declares.
//
// The broker keeps the latest commits as they are. Events are derived from
// them for each subscriber, so a cluster with none pays next to nothing.
package events

import (
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/server"
	"caravan/internal/spec/acl"
)

// stream serves the subscribers of one server.
type stream struct {
	broker *Broker
	topics topicList
}

// New declares the capability.
func New() feature.Feature {
	s := &stream{}
	open := func(on *server.Server) { s.broker = NewBroker(on.Store, on.Config().Server.EventBufferSize) }
	return feature.Feature{Name: "events", SharedRoutes: s.routes, Server: server.Extension{Open: open}}
}

// Event is one changed object.
type Event struct {
	Topic      string
	Type       string
	Key        string
	Namespace  string
	FilterKeys []string
	Index      uint64
	Payload    map[string]any

	jobID  string
	shared *encodings
	change int
}

// topicList holds the topics of all capabilities.
type topicList []feature.Topic

// derive returns the events of a commit from an index on.
func (all topicList) derive(held *heldCommit, from uint64) (events []Event) {
	for i, change := range held.changes {
		if change.Index < from {
			continue
		}
		for _, topic := range all {
			e := topic.EventOf(change)
			if e.Type == "" {
				continue
			}
			events = append(events, Event{
				Topic: topic.Name, Type: e.Type, Key: e.Key, Namespace: e.Namespace, FilterKeys: e.FilterKeys, Payload: e.Payload,
				Index: change.Index, jobID: e.JobID, shared: &held.encodings, change: i,
			})
			break
		}
	}
	return events
}

// named returns a topic. One that no capability declares is for management tokens.
func (all topicList) named(name string) feature.Topic {
	for _, topic := range all {
		if topic.Name == name {
			return topic
		}
	}
	return feature.Topic{Allowed: feature.Managing}
}

// mayFollow reports whether a caller may ask for a topic in a namespace. Either may be "*".
func (all topicList) mayFollow(who *acl.Principal, name, namespace string) bool {
	who = who.ForAnyJob()
	if name == "*" {
		return feature.Holding(acl.ReadJob)(who, namespace) || namespace == httpapi.AllNamespaces && who.Node(acl.Read)
	}
	return all.named(name).Allowed(who, namespace)
}

func (all topicList) maySee(who *acl.Principal, e Event) bool {
	topic := all.named(e.Topic)
	return topic.Allowed(who.ForJob(e.jobID), e.Namespace) && (topic.ShowsKey == nil || topic.ShowsKey(who, e.Key))
}
