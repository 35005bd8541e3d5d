package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/feature"
	"caravan/internal/feature/nodes"
	"caravan/internal/feature/quotas"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/syntax"
)

// declare reads a file that is no job, and checks all that can be without a server.
func (a *applier) declare(d declaration) error {
	err := map[string]func(string) error{
		kindPool: a.declarePool, kindNamespace: a.declareNamespace, kindPolicy: a.declarePolicy, kindVolume: a.declareVolume,
		kindIntention: a.declareIntentions, kindQuota: a.declareQuota,
	}[d.kind](d.path)
	if _, hasPlaces := errors.AsType[syntax.Problems](err); err != nil && !hasPlaces && !strings.HasPrefix(err.Error(), d.path) {
		return fmt.Errorf("%s: %w", d.path, err)
	}
	return err
}

func (a *applier) add(r ref, path string) *object {
	o := &object{ref: r, path: path, turn: rank(r.Kind)}
	a.objects = append(a.objects, o)
	return o
}

// facts flattens a value's JSON to those of its leaves that are set, by path.
func facts(value any) map[string]string {
	text, _ := json.Marshal(value)
	var tree any
	_ = json.Unmarshal(text, &tree)
	leaves := map[string]string{}
	var descend func(path string, node any)
	descend = func(path string, node any) {
		if branches, ok := node.(map[string]any); ok {
			for key, branch := range branches {
				descend(strings.TrimPrefix(path+"."+key, "."), branch)
			}
		} else if items, ok := node.([]any); ok && slices.ContainsFunc(items, isObject) {
			for i, item := range items {
				descend(fmt.Sprintf("%s[%d]", path, i), item)
			}
		} else if leaf, _ := json.Marshal(node); !slices.Contains([]string{"null", `""`, "0", "[]"}, string(leaf)) {
			leaves[path] = string(leaf)
		}
	}
	descend("", tree)
	delete(leaves, "CreateIndex")
	delete(leaves, "ModifyIndex")
	return leaves
}

func isObject(node any) bool {
	_, is := node.(map[string]any)
	return is
}

// difference returns nil if two values say the same, and else what prints how they differ.
func (c *call) difference(have, want any) (show func()) {
	before, after := facts(have), facts(want)
	if maps.Equal(before, after) {
		return nil
	}
	return func() {
		either := maps.Clone(before)
		maps.Copy(either, after)
		for _, key := range sortedKeys(either) {
			if before[key] != after[key] {
				c.printf("    %s: %s => %s", key, cmp.Or(before[key], "none"), cmp.Or(after[key], "none"))
			}
		}
	}
}

// declarePlain is for an object that is read at one route and written whole at another.
func declarePlain[T any](a *applier, o *object, from, to string, want T, created func(T) uint64) {
	o.compare = func() (*change, error) {
		have, err := get[T](a.call, from)
		if err != nil && !isNotFound(err) {
			return nil, err
		}
		o.created = created(have)
		show := a.difference(have, want)
		if show == nil {
			return nil, nil
		}
		return &change{isNew: err != nil, show: show, make: func() (func() error, error) {
			if err := a.send(to, want); err != nil {
				return nil, err
			}
			have, err := get[T](a.call, from)
			o.created = created(have)
			return nil, err
		}}, nil
	}
}

func (a *applier) declarePool(path string) error {
	pool, err := a.readPool(path)
	if err != nil {
		return err
	}
	pool.NodeIdentityTTL = cmp.Or(pool.NodeIdentityTTL, model.DefaultNodeIdentityTTL)
	o := a.add(ref{Kind: kindPool, Name: pool.Name}, path)
	declarePlain(a, o, route("node/pool/%s", pool.Name), route("node/pools"), pool, func(p model.NodePool) uint64 { return p.CreateIndex })
	return nodes.CheckPool(&pool)
}

func (a *applier) declareQuota(path string) error {
	q, err := a.readQuotaFile(path)
	if err != nil {
		return err
	}
	if hasSuffix(path, ".quota.hcl") {
		q.Name = cmp.Or(q.Name, stem(path))
	}
	if err := quotas.Prepare(&q); err != nil {
		return err
	}
	o := a.add(ref{Kind: kindQuota, Name: q.Name}, path)
	declarePlain(a, o, route("quota/%s", q.Name), route("quota"), q, func(q model.Quota) uint64 { return q.CreateIndex })
	compare := o.compare
	o.compare = func() (*change, error) {
		needed, err := compare()
		if needed != nil {
			a.warnOfIdleLimits(q, func(pool string) bool { return a.declared[ref{Kind: kindPool, Name: pool}] != nil })
		}
		return needed, err
	}
	return nil
}

func (a *applier) declareNamespace(path string) error {
	n, err := a.readNamespace(path)
	if err != nil {
		return err
	}
	n.Name = cmp.Or(n.Name, stem(path))
	o := a.add(ref{Kind: kindNamespace, Name: n.Name}, path)
	declarePlain(a, o, route("namespace/%s", n.Name), route("namespace"), *n, func(n api.Namespace) uint64 { return n.CreateIndex })
	compare := o.compare
	o.compare = func() (*change, error) {
		needed, err := compare()
		if needed != nil && n.Quota != "" && a.declared[ref{Kind: kindQuota, Name: n.Quota}] == nil {
			_, err = get[any](a.call, route("quota/%s", n.Quota))
		}
		return needed, err
	}
	return errors.Join(feature.CheckScope(n.Name, "-", n.Description)...)
}

// stem returns the NAME of NAME.KIND.hcl.
func stem(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// declarePolicy leaves a policy's description and its job as they are, since the file has only the rules.
func (a *applier) declarePolicy(path string) error {
	data, err := syntax.ReadFile(path)
	if err != nil {
		return err
	}
	text, problems := syntax.Clean(path, data)
	if problems != nil {
		return problems
	}
	o := a.add(ref{Kind: kindPolicy, Name: stem(path)}, path)
	at := route("acl/policy/%s", o.Name)
	o.compare = func() (*change, error) {
		want, err := get[api.ACLPolicy](a.call, at)
		if err != nil && !isNotFound(err) {
			return nil, err
		}
		want.Name, want.Rules = o.Name, string(text)
		declarePlain(a, o, at, at, want, func(p api.ACLPolicy) uint64 { return p.CreateIndex })
		return o.compare()
	}
	_, err = acl.Parse(string(text))
	return cmp.Or(errors.Join(feature.CheckScope(o.Name, "-", "")...), err)
}

func (a *applier) declareIntentions(path string) error {
	var file struct {
		Intentions []*struct {
			Source      string `hcl:"source"`
			Destination string `hcl:"destination"`
			Action      string `hcl:"action"`
			Description string `hcl:"description"`
		} `hcl:"intention"`
	}
	if _, err := a.readSpec(path, "", &file); err != nil {
		return err
	}
	for _, written := range file.Intentions {
		source, badSource := mesh.ParseName(written.Source, a.config.Namespace)
		destination, badDestination := mesh.ParseName(written.Destination, a.config.Namespace)
		if err := cmp.Or(badSource, badDestination); err != nil {
			return fmt.Errorf("an intention needs a source and a destination: %w", err)
		}
		action := cmp.Or(written.Action, model.IntentionAllow)
		if action != model.IntentionAllow && action != model.IntentionDeny || len(written.Description) > 512 {
			return fmt.Errorf(`the intention %s needs the action "allow" or "deny", and a description of up to 512 bytes`, arrow(source, destination))
		}
		a.declareIntention(path, model.Intention{Source: source, Destination: destination, Action: action, Description: written.Description})
	}
	return nil
}

func (a *applier) declareIntention(path string, want model.Intention) {
	o := a.add(ref{Kind: kindIntention, Name: arrow(want.Source, want.Destination)}, path)
	want.Precedence = mesh.Precedence(want.Source, want.Destination)
	o.compare = func() (*change, error) {
		have, err := a.findIntention(o.Name)
		o.created = model.Val(have).CreateIndex
		show := a.difference(have, want)
		if err != nil || show == nil {
			return nil, err
		}
		return &change{isNew: have == nil, show: show, make: func() (func() error, error) {
			if err := a.send(intentionRoute(want.Source, want.Destination, "replace", "true"), want); err != nil {
				return nil, err
			}
			made, err := a.findIntention(o.Name)
			o.created = model.Val(made).CreateIndex
			return nil, err
		}}, nil
	}
}

func (c *call) findIntention(name string) (*model.Intention, error) {
	all, err := get[[]*model.Intention](c, route("mesh/intentions"))
	if at := slices.IndexFunc(all, func(i *model.Intention) bool { return arrow(i.Source, i.Destination) == name }); at >= 0 {
		return all[at], nil
	}
	return nil, err
}

func intentionRoute(source, destination model.MeshName, more ...any) string {
	whole := func(n model.MeshName) string { return n.Namespace + "/" + n.Name }
	return withQuery(route("mesh/intention"), append([]any{"source", whole(source), "destination", whole(destination)}, more...)...)
}

// exists refuses a namespace or a pool that is neither in the cluster nor in the folder. It reports whether it is only to come.
func (a *applier) exists(kind, name string) (toCome bool, err error) {
	if name == "" || name == "default" || kind == kindPool && name == "all" {
		return false, nil
	}
	if o := a.declared[ref{Kind: kind, Name: name}]; o != nil {
		return o.created == 0, nil
	}
	_, err = get[any](a.call, route(map[string]string{kindNamespace: "namespace/%s", kindPool: "node/pool/%s"}[kind], name))
	if isNotFound(err) {
		return false, fmt.Errorf("the %s %q is neither in the cluster nor in the folder", kind, name)
	}
	return false, nil // a token need not be able to read it
}

// ownRights returns nil if the token may do everything, or its rights cannot be found out.
func (c *call) ownRights() *acl.Rights {
	token, err := get[api.ACLToken](c, route("acl/token/self"))
	if err != nil || token.Type != "client" {
		return nil
	}
	stubs, err := get[[]api.ACLPolicyListStub](c, route("acl/policy/self"))
	var policies []*acl.Policy
	for _, stub := range stubs {
		stored, unread := get[api.ACLPolicy](c, route("acl/policy/%s", stub.Name))
		parsed, unparsed := acl.Parse(stored.Rules)
		policies, err = append(policies, parsed), cmp.Or(err, unread, unparsed)
	}
	if err != nil {
		return nil
	}
	return acl.Combine(policies...)
}

func mayWrite(rights *acl.Rights, r ref) bool {
	switch r.Kind {
	case kindPool:
		return rights.NodePool(r.Name, acl.Write)
	case kindQuota:
		return rights.Quota(acl.Write)
	case kindVolume:
		return rights.Namespace(r.Namespace, acl.HostVolumeCreate, acl.CSIWriteVolume)
	case kindIntention:
		_, destination, _ := strings.Cut(r.Name, " => ")
		return rights.Intention(destination, acl.Write)
	case kindJob:
		return rights.Job(r.Namespace, r.Name, acl.SubmitJob, acl.RegisterJob)
	}
	return false
}
