package feature

import (
	"iter"

	"caravan/internal/httpapi"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

// Search is a kind of object that can be found.
type Search struct {
	// Context names the kind in requests and answers.
	Context string
	Allowed Allowed
	// Find yields the namespace and the ID of each object whose ID has a prefix.
	// The search leaves out the namespaces that Allowed refuses.
	Find func(q Query, prefix string) iter.Seq2[string, string]
	// Names offers every name to a search by text. If it is nil, the IDs are the names.
	Names func(q Query, offer Offer)
	// ByJob says that the objects belong to jobs, and that Find and Names leave out those which Query.ShowsJob refuses.
	ByJob bool
	// OnlyIDs has a search by text match the start of IDs, since the objects have no names.
	OnlyIDs bool
	// AlwaysListed puts the kind into the answer to a search by text even if nothing matches.
	AlwaysListed bool
}

// Offer takes a name that a search by text may match, and the IDs that lead to its object.
type Offer func(context, name string, scope ...string)

// Query is one caller's search for one kind of object.
type Query struct {
	State store.Reader
	Who   *acl.Principal
	// Namespace may be "*".
	Namespace string
	Allowed   Allowed
}

func (q Query) asksFor(namespace string) bool {
	return q.Namespace == httpapi.AllNamespaces || q.Namespace == namespace
}

// Shows reports whether the answer may hold the objects of a namespace. Some kinds have none.
func (q Query) Shows(namespace string) bool {
	return namespace == "" || q.asksFor(namespace) && q.Allowed(q.Who, namespace)
}

// ShowsJob is Shows for the objects of one job.
func (q Query) ShowsJob(namespace, jobID string) bool {
	return q.asksFor(namespace) && q.Allowed(q.Who.ForJob(jobID), namespace)
}

// OfJobs is Identify for a search that is ByJob.
func OfJobs[T any](q Query, rows iter.Seq[*T], identify func(*T) (namespace, jobID, id string)) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for row := range rows {
			namespace, jobID, id := identify(row)
			if q.ShowsJob(namespace, jobID) && !yield(namespace, id) {
				return
			}
		}
	}
}

// Identify turns rows into what Find yields.
func Identify[T any](rows iter.Seq[*T], identify func(*T) (namespace, id string)) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for row := range rows {
			if !yield(identify(row)) {
				return
			}
		}
	}
}

// InNamespaces yields the rows of a table that is keyed by namespace, and then by a name with a prefix.
func InNamespaces[T any](q Query, table store.Table[T], prefix string) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for namespace := range store.Namespaces.All(q.State) {
			if !q.asksFor(namespace.Name) {
				continue
			}
			for row := range table.Prefixed(q.State, namespace.Name, prefix) {
				if !yield(row) {
					return
				}
			}
		}
	}
}
