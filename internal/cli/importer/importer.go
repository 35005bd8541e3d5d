// Package importer copies a live Nomad's contents, and Consul's keys, into Caravan.
//
// It only reads the source. Each object is compared before it is written, so
// a run can be stopped and repeated, and a second run changes nothing.
package importer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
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

type run struct {
	Options
	ctx context.Context
}

// Run reports on every object in turn. Its error is that of a source that cannot be read at all, or of ctx.
func Run(ctx context.Context, options Options) error {
	r := &run{options, ctx}
	if _, err := read[string](r, r.From, "", "status/leader"); err != nil {
		return fmt.Errorf("read from Nomad at %s: %w", r.From.Address(), err)
	}
	// In this order, each kind finds what it refers to.
	for _, step := range []func(){r.checkToken, r.scheduler, r.nodePools, r.namespaces, r.access, r.variables, r.keys, r.volumes, r.jobs} {
		step()
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func (r *run) report(kind, name string, outcome Outcome, notes ...string) {
	if r.ctx.Err() == nil || !outcome.Incomplete() {
		r.Report(Result{kind, name, outcome, notes})
	}
}

func read[T any](r *run, client *api.Client, namespace, path string) (result T, err error) {
	body, err := client.Raw().Response("/v1/"+path, (&api.QueryOptions{Namespace: namespace}).WithContext(r.ctx))
	if err != nil {
		return result, err
	}
	defer body.Close()
	return result, json.NewDecoder(body).Decode(&result)
}

// list reads a list from the source, and reports it if it cannot.
func list[T any](r *run, kind, namespace, path string) []T {
	items, err := read[[]T](r, r.From, namespace, path)
	if err != nil {
		r.report(kind, "(all)", Unreadable, err.Error())
	}
	return items
}

// existing reads an object from the destination. It is nil if there is none.
func existing[T any](r *run, namespace, path string) (*T, error) {
	if r.To == nil {
		return nil, nil
	}
	object, err := read[*T](r, r.To, namespace, path)
	if isNotFound(err) {
		return nil, nil
	}
	return object, err
}

func isNotFound(err error) bool { return hasStatus(err, http.StatusNotFound) }

func hasStatus(err error, status int) bool {
	response, ok := errors.AsType[api.UnexpectedResponseError](err)
	return ok && response.StatusCode() == status
}

// write is not cancelled, so that an interrupted import knows what it has copied.
func (r *run) write(namespace, path string, body any) error {
	_, err := r.To.Raw().Write("/v1/"+path, body, nil, &api.WriteOptions{Namespace: namespace})
	return err
}

// object is one thing to copy, once both sides are read.
type object struct {
	kind, name   string
	exists, same bool
	err          error // of reading the destination
	notes        []string
	write        func() error
}

func (r *run) compareAndCopy(o object) {
	outcome := New
	switch {
	case r.ctx.Err() != nil:
		return
	case o.err != nil:
		r.report(o.kind, o.name, Refused, o.err.Error())
		return
	case o.exists && o.same:
		r.report(o.kind, o.name, Same, o.notes...)
		return
	case o.exists && !r.Overwrite:
		r.report(o.kind, o.name, Differs, "Caravan has another of this name, which is kept; -overwrite replaces it")
		return
	case o.exists:
		outcome = Replaced
	}
	r.apply(o, outcome)
}

func (r *run) apply(o object, outcome Outcome) {
	if r.Apply {
		if err := o.write(); err != nil {
			outcome, o.notes = Refused, append([]string{strings.Join(strings.Fields(err.Error()), " ")}, o.notes...)
		}
	}
	r.Report(Result{o.kind, o.name, outcome, o.notes})
}

// alike compares two objects by their JSON, but for empty values, indexes, times and the named fields.
func alike(a, b any, ignored ...string) bool {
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

func escape(name string) string { return url.PathEscape(name) }

// escapePath keeps slashes.
func escapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }

func qualified(namespace, name string) string {
	if namespace == api.DefaultNamespace {
		return name
	}
	return name + " (" + namespace + ")"
}
