package feature

import (
	"cmp"

	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// Topic is the part of the event stream that follows from one table.
type Topic struct {
	Name    string
	Allowed Allowed
	// ShowsKey, if set, judges each event by its key too.
	ShowsKey func(who *acl.Principal, key string) bool
	// EventOf returns an event with no Type for a change that is not announced.
	EventOf func(store.Change) Event
}

// Event describes one changed row.
type Event struct {
	Type, Key, Namespace string
	// JobID is the job that the row belongs to. Without it, the event is for those who may see the whole namespace.
	JobID string
	// FilterKeys are further keys by which a subscriber may ask for it.
	FilterKeys []string
	// Payload must hold no secret.
	Payload map[string]any
}

// Change is a row that was written or deleted.
type Change[T any] struct {
	// Before is nil for a new row. Row is the row as it is now, or as it last was.
	Before, Row *T
	Deleted     bool
}

// Type picks an event's type. An empty one announces nothing.
func (c Change[T]) Type(onWrite, onDelete string) string {
	if c.Deleted {
		return onDelete
	}
	return onWrite
}

// TopicOf declares the events of a table.
func TopicOf[T any](name string, table store.Table[T], allowed Allowed, describe func(Change[T]) Event) Topic {
	eventOf := func(change store.Change) Event {
		before, after, _ := table.Changed(change)
		if before == nil && after == nil {
			return Event{}
		}
		return describe(Change[T]{Before: before, Row: cmp.Or(after, before), Deleted: after == nil})
	}
	return Topic{Name: name, Allowed: allowed, EventOf: eventOf}
}
