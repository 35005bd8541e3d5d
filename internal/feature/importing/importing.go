// Package importing copies a live Nomad's contents, and Consul's keys, into Caravan. It runs in the CLI,
// and each capability declares the step that copies its own objects.
//
// It only reads the source. Each object is compared before it is written, so
// a run can be stopped and repeated, and a second run changes nothing.
package importing

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
)

// Outcome says what became, or would become, of an object.
type Outcome string

// The outcomes. The last three leave the import incomplete.
const (
	New        Outcome = "new"
	Replaced   Outcome = "replaced"
	Started    Outcome = "started"
	Same       Outcome = "same"
	LeftOut    Outcome = "left out"
	Differs    Outcome = "differs"
	Unreadable Outcome = "unreadable"
	Refused    Outcome = "refused"
)

// Incomplete reports whether something that should have come over has not.
func (o Outcome) Incomplete() bool { return o == Differs || o == Unreadable || o == Refused }

// Result is the fate of one object.
type Result struct {
	Kind, Name string
	Outcome    Outcome
	// Notes give the reason, and what will behave differently.
	Notes []string `json:",omitempty"`
}

// Options say what to copy, from where to where.
type Options struct {
	From   *api.Client
	Consul *consul.Client // may be nil
	To     *api.Client    // may be nil unless Apply: everything then counts as new

	Apply     bool // write; otherwise only report
	Start     bool // run the jobs that run in the source
	Overwrite bool // replace objects that differ

	Report func(Result)
}

// Stage orders the steps, so that each kind of object finds what it refers to.
type Stage int

// The stages, in the order in which they run.
const (
	Checks Stage = iota
	Settings
	Namespaces
	Access
	Data
	Jobs
)

// Step copies the objects of one kind, and reports on each.
type Step struct {
	Stage Stage
	Copy  func(*Run)
}

// Run is one import, as its steps see it.
type Run struct {
	Options
	Ctx context.Context
}

// Do takes the steps. Its error is that of a source that cannot be read at all, or of ctx.
func Do(ctx context.Context, options Options, steps []Step) error {
	r := &Run{options, ctx}
	_, err := Read[string](r, r.From, "", "status/leader")
	if err != nil {
		return fmt.Errorf("read from Nomad at %s: %w", r.From.Address(), err)
	}
	byStage := func(a, b Step) int { return cmp.Compare(a.Stage, b.Stage) }
	for _, step := range slices.SortedStableFunc(slices.Values(steps), byStage) {
		step.Copy(r)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// Tell reports on an object that is not copied.
func (r *Run) Tell(kind, name string, outcome Outcome, notes ...string) {
	if r.Ctx.Err() == nil || !outcome.Incomplete() {
		r.Report(Result{kind, name, outcome, notes})
	}
}

// Read decodes the answer of a route.
func Read[T any](r *Run, client *api.Client, namespace, path string) (result T, err error) {
	body, err := client.Raw().Response("/v1/"+path, (&api.QueryOptions{Namespace: namespace}).WithContext(r.Ctx))
	if err != nil {
		return result, err
	}
	defer body.Close()
	return result, json.NewDecoder(body).Decode(&result)
}

// List reads a list from the source, and reports it if it cannot.
func List[T any](r *Run, kind, namespace, path string) []T {
	items, err := Read[[]T](r, r.From, namespace, path)
	if err != nil {
		r.Tell(kind, "(all)", Unreadable, err.Error())
	}
	return items
}

// Existing reads an object from the destination. It is nil if there is none.
func Existing[T any](r *Run, namespace, path string) (*T, error) {
	if r.To == nil {
		return nil, nil
	}
	object, err := Read[*T](r, r.To, namespace, path)
	if IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// IsNotFound reports whether a read found nothing.
func IsNotFound(err error) bool { return HasStatus(err, http.StatusNotFound) }

// HasStatus reports whether err is an answer with that status.
func HasStatus(err error, status int) bool {
	response, ok := errors.AsType[api.UnexpectedResponseError](err)
	return ok && response.StatusCode() == status
}

// Write is not cancelled, so that an interrupted import knows what it has copied.
func (r *Run) Write(namespace, path string, body any) error {
	_, err := r.To.Raw().Write("/v1/"+path, body, nil, &api.WriteOptions{Namespace: namespace})
	return err
}

// Object is one thing to copy, once both sides are read.
type Object struct {
	Kind, Name   string
	Exists, Same bool
	Err          error // of reading the destination
	Notes        []string
	Write        func() error
}

// CompareAndCopy copies an object if it is new or may be replaced, and reports on it.
func (r *Run) CompareAndCopy(o Object) {
	outcome := New
	switch {
	case r.Ctx.Err() != nil:
		return
	case o.Err != nil:
		r.Tell(o.Kind, o.Name, Refused, o.Err.Error())
		return
	case o.Exists && o.Same:
		r.Tell(o.Kind, o.Name, Same, o.Notes...)
		return
	case o.Exists && !r.Overwrite:
		r.Tell(o.Kind, o.Name, Differs, "Caravan has another of this name, which is kept; -overwrite replaces it")
		return
	case o.Exists:
		outcome = Replaced
	}
	r.Copy(o, outcome)
}

// Copy writes an object, unless the run only reports.
func (r *Run) Copy(o Object, outcome Outcome) {
	if r.Apply {
		err := o.Write()
		if err != nil {
			outcome, o.Notes = Refused, append([]string{strings.Join(strings.Fields(err.Error()), " ")}, o.Notes...)
		}
	}
	r.Report(Result{o.Kind, o.Name, outcome, o.Notes})
}

// CopyNamed copies an object that has the same route on both sides. Namespace is empty for a kind that has none.
func CopyNamed[T any](r *Run, kind, namespace, name, path string, compare func(wanted, now *T) Object) {
	name = Qualified(namespace, name)
	wanted, err := Read[*T](r, r.From, namespace, path)
	if err != nil {
		r.Tell(kind, name, Unreadable, err.Error())
		return
	}
	now, err := Existing[T](r, namespace, path)
	o := compare(wanted, now)
	o.Kind, o.Name, o.Exists, o.Err = kind, name, now != nil, err
	r.CompareAndCopy(o)
}

// KeepIdentity makes the destination store an object under the ID and times that it has.
const KeepIdentity = "?import=true"

// Alike compares two objects by their JSON, but for empty values, indexes, times and the named fields.
func Alike(a, b any, ignored ...string) bool {
	plain := func(value any) any {
		var fields map[string]any
		if text, err := json.Marshal(value); err != nil || json.Unmarshal(text, &fields) != nil {
			return value
		}
		for _, name := range append(ignored, "CreateIndex", "ModifyIndex", "CreateTime", "ModifyTime", "Hash") {
			delete(fields, name)
		}
		return withoutEmpty(fields)
	}
	return reflect.DeepEqual(plain(a), plain(b))
}

func withoutEmpty(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key := range value {
			value[key] = withoutEmpty(value[key])
			if value[key] == nil {
				delete(value, key)
			}
		}
		if len(value) == 0 {
			return nil
		}
	case []any:
		if len(value) == 0 {
			return nil
		}
	}
	return value
}

// Escape makes a name one segment of a path.
func Escape(name string) string { return url.PathEscape(name) }

// EscapePath keeps slashes.
func EscapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// Qualified is the name of an object in a report.
func Qualified(namespace, name string) string {
	if namespace == "" || namespace == api.DefaultNamespace {
		return name
	}
	return name + " (" + namespace + ")"
}
