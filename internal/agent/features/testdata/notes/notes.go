// Package notes is a small capability that only a test uses. It is the example for a new one.
package notes

import (
	"iter"
	"time"

	"caravan/internal/base/fault"
	"caravan/internal/feature"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server"
	"caravan/internal/server/store"
	"caravan/internal/server/writer"
	"caravan/internal/spec/acl"
)

// Note is a text that is kept until its time is up.
type Note struct {
	Namespace, Name, Text string
	Until                 time.Time
	model.Indexes
}

var notes = store.NewTable("notes", func(n *Note) store.Key { return store.Key{n.Namespace, n.Name} }).Since(2)

// New declares the capability.
func New() feature.Feature {
	readers := feature.Holding(acl.ReadJob)
	return feature.Feature{
		Name: "notes",
		Routes: []httpapi.Route{
			{
				Method: httpapi.Get, Path: "/v1/note/{name}", Permission: httpapi.InNamespace(acl.ReadJob), Handle: read,
				Summary: "Shows a note.", Answer: Note{},
			},
			{
				Method: httpapi.Put, Path: "/v1/note/{name}", Permission: httpapi.InNamespace(acl.SubmitJob), Handle: write,
				Summary: "Writes a note.", Request: Note{},
			},
		},
		Searches: []feature.Search{{Context: "notes", Allowed: readers, Find: find}},
		Topics:   []feature.Topic{feature.TopicOf("Note", notes, readers, eventOf)},
		Remains:  remains,
		Server: server.Extension{
			Reactor: func(*server.Server, *store.State) writer.Reactor { return writer.ReactorFunc(expire) },
			Metrics: func(state *store.State, emit server.Emit) { emit("caravan.notes", float64(notes.Len(state))) },
		},
	}
}

func read(c *httpapi.Call) (any, error) {
	note := notes.Get(c.State, c.Namespace(), c.Param("name"))
	if note == nil {
		return nil, fault.NotFound("note not found")
	}
	return note, nil
}

func write(c *httpapi.Call) (any, error) {
	var note Note
	if err := c.Decode(&note); err != nil {
		return nil, err
	}
	note.Namespace, note.Name = c.Namespace(), c.Param("name")
	return c.Write(func(tx *store.Txn) (any, error) { return nil, put(tx, note) })
}

// put is a rule: it knows a transaction and plain values, and no request.
func put(tx *store.Txn, note Note) error {
	if store.Namespaces.Get(tx, note.Namespace) == nil {
		return fault.Invalid("the namespace %q does not exist", note.Namespace)
	}
	notes.Put(tx, &note)
	return nil
}

func find(q feature.Query, prefix string) iter.Seq2[string, string] {
	return feature.Identify(feature.InNamespaces(q, notes, prefix), func(n *Note) (string, string) { return n.Namespace, n.Name })
}

func eventOf(c feature.Change[Note]) feature.Event {
	return feature.Event{Type: c.Type("NoteWritten", "NoteDeleted"), Key: c.Row.Name, Namespace: c.Row.Namespace}
}

func remains(r store.Reader, namespace string) []feature.Remains {
	names := feature.NamesOf(notes.All(r, namespace), func(n *Note) (string, bool) { return n.Name, true })
	return []feature.Remains{{What: "notes", Cure: "wait for them to expire", Names: names}}
}

// expire reads every note after every write. A table that can grow large needs an index by time.
func expire(tx *store.Txn) (wake time.Time) {
	for _, note := range notes.List(tx) {
		switch {
		case !tx.Now().Before(note.Until):
			notes.Delete(tx, note.Namespace, note.Name)
		case wake.IsZero() || note.Until.Before(wake):
			wake = note.Until
		}
	}
	return wake
}
