//go:build linux

package supply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"time"

	"caravan/internal/link"
	"caravan/internal/node/external"
	"caravan/internal/node/render"
	"caravan/internal/spec/config"
)

// anyService stands for all services, in the list of those that a task reads.
const anyService = "*"

// functions returns the template functions that read from outside the template.
func (r *reading) functions(source string) template.FuncMap {
	functions := template.FuncMap{
		"env": func(name string) string { value, _ := r.env(name); return value },
		"envOrDefault": func(name, fallback string) string {
			if value, ok := r.env(name); ok {
				return value
			}
			return fallback
		},
		"mustEnv": func(name string) (string, error) {
			if value, _ := r.env(name); value != "" {
				return value, nil
			}
			return "", render.Refuse("required environment variable %s is empty", name)
		},
		"file": r.file,

		"nomadVar": r.nomadVar, "nomadVarExists": r.nomadVarExists,
		"nomadVarList": r.nomadVarList(false), "nomadVarListSafe": r.nomadVarList(true),
		"nomadService": r.nomadService, "nomadServices": r.nomadServices,

		"key": r.key, "keyExists": r.keyExists, "keyOrDefault": r.keyOrDefault,
		"ls": r.keyList(false, false), "safeLs": r.keyList(false, true), "tree": r.keyList(true, false), "safeTree": r.keyList(true, true),
		"service": r.service("service"), "connect": r.service("connect"), "services": r.consulServices,
		"node": r.consulNode, "nodes": r.consulNodes, "datacenters": r.datacenters,
		"caRoots": r.caRoots, "caLeaf": r.caLeaf,

		"secret":  func(args ...string) (any, error) { return r.vaultSecret(strings.Contains(source, ".Data.data"), args) },
		"secrets": r.vaultList, "pkiCert": r.pkiCert,
	}
	for _, name := range []string{"partitions", "peerings", "exportedServices"} {
		functions[name] = func(...string) (any, error) {
			return nil, render.Refuse("%s reads what joins Consul clusters, which Caravan does not support", name)
		}
	}
	return functions
}

func (r *reading) env(name string) (string, bool) {
	value, ok := r.scope.Lookup(name)
	r.secret = r.secret || strings.HasPrefix(name, "secret.") || r.memory.Tokens[name] != "" ||
		r.in.Task.Env[name] != "" && len(r.memory.Secrets) > 0
	_, _ = fmt.Fprintf(r.inputs, "env %q %q", name, value)
	return value, ok
}

// fileInterval is how often a file that a template reads is looked at again.
const fileInterval = 2 * time.Second

func (r *reading) file(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	r.secret = true
	if _, err := r.readFile(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", render.Refuse("%s", strings.Trim(err.Error(), "\x00"))
	}
	reader := &pass{Task: r.Task, in: r.in}
	var content []byte
	r.require(query{
		key: fmt.Sprintf("file %s %s %q", r.in.Alloc.ID, r.in.Task.Name, name), label: "file " + strconv.Quote(name), polled: true,
		fetch: func(context.Context, *answer) (*answer, error) {
			next := &answer{Next: time.Now().Add(fileInterval)}
			data, err := reader.readFile(name)
			if errors.Is(err, fs.ErrNotExist) {
				return next, nil
			} else if err == nil {
				next.Body, err = json.Marshal(data)
			}
			return next, err
		},
	}, &content)
	return string(content), nil
}

// parseQuery splits a function's argument into the parts that a pattern names.
func parseQuery(function string, pattern *regexp.Regexp, text string) (map[string]string, error) {
	found := pattern.FindStringSubmatch(text)
	if found == nil {
		return nil, render.Refuse("%s: invalid format: %q", function, text)
	}
	parts := map[string]string{}
	for i, name := range pattern.SubexpNames() {
		parts[name] = found[i]
	}
	return parts, nil
}

// servers returns a client of Caravan's own API with the task's rights, and what
// stands for those in a query's key. Replicas of a task have the same rights.
func (p *pass) servers() (client *external.Client, rights string) {
	a := p.in.Alloc
	job := a.JobID
	if a.Job.ParentID != "" {
		job = a.Job.ParentID
	}
	return external.Over("Caravan", link.BaseURL,
		p.node.link.AsTask(a.ID, p.in.Task.Name)), fmt.Sprintf("%q", []string{a.Namespace, job, a.TaskGroup, p.in.Task.Name})
}

// blocking returns the query that follows a path of Caravan's API or of Consul's.
func (p *pass) blocking(client *external.Client, rights, label, path string, params url.Values, retry config.Retry) query {
	wait := p.node.config.Client.Template.BlockQueryWait
	if wait <= 0 {
		wait = 5 * time.Minute
	}
	encoded, maxStale := params.Encode(), p.node.config.Client.Template.MaxStale
	fetch := func(ctx context.Context, last *answer) (*answer, error) {
		params, _ := url.ParseQuery(encoded)
		timeLimit := 30 * time.Second
		if last != nil && last.Index > 0 {
			params.Set("index", strconv.FormatUint(last.Index, 10))
			params.Set("wait", strconv.FormatInt(wait.Milliseconds(), 10)+"ms")
			timeLimit += wait + wait/16
		}
		ctx, cancel := context.WithTimeout(ctx, timeLimit)
		defer cancel()
		var next answer
		meta, err := client.Ask(ctx, http.MethodGet, path, params, nil, &next.Body)
		if params.Has("stale") && meta.Age > maxStale {
			next = answer{}
			params.Del("stale")
			params.Del("index")
			meta, err = client.Ask(ctx, http.MethodGet, path, params, nil, &next.Body)
		}
		if external.Status(err) == http.StatusNotFound {
			err = nil
		}
		next.Index = meta.Index
		if next.Index == 0 { // this path cannot block
			next.Next = time.Now().Add(15 * time.Second)
		}
		return &next, err
	}
	return query{key: rights + path + "?" + encoded, label: label, retry: retry, fetch: fetch}
}

func labelOf(function, argument string) string { return function + " " + strconv.Quote(argument) }
