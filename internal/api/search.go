package api

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/spec/acl"
)

const (
	maxPrefixMatches = 20
	maxFuzzyMatches  = 100
	minFuzzyLength   = 2
)

func searchRoutes() []Route {
	return []Route{
		{Method: Put, Path: "/v1/search", Permission: Checked(maySearch), Handle: searchByPrefix, Traits: ReadOnly},
		{Method: Put, Path: "/v1/search/fuzzy", Permission: Checked(maySearch), Handle: searchByText, Traits: ReadOnly},
	}
}

type searchRequest struct{ Prefix, Text, Context, Namespace string }

// searched is a kind of object that can be found.
type searched struct {
	context string
	// allowed says whether the caller may search a namespace, which may be "*".
	allowed func(c *Call, namespace string) bool
	// find yields the namespace and the ID of each object whose ID has a prefix.
	find func(c *Call, prefix string) iter.Seq2[string, string]
}

func withIDs[T any](rows iter.Seq[*T], name func(*T) (namespace, id string)) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for row := range rows {
			if !yield(name(row)) {
				return
			}
		}
	}
}

// inNamespaces yields the rows of a table that is keyed by namespace, and then by a name with a prefix.
func inNamespaces[T any](c *Call, table store.Index[T], prefix string) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for namespace := range store.Namespaces.All(c.State) {
			if asked := c.Namespace(); asked != AllNamespaces && asked != namespace.Name {
				continue
			}
			for row := range table.Prefixed(c.State, namespace.Name, prefix) {
				if !yield(row) {
					return
				}
			}
		}
	}
}

func searchedKinds() []searched {
	holding := func(oneOf ...acl.Capability) func(*Call, string) bool {
		return func(c *Call, namespace string) bool {
			return c.Who.Namespace(namespace, oneOf...) || namespace == AllNamespaces && c.Who.SomeNamespace(oneOf...)
		}
	}
	nothing := func(*Call, string) iter.Seq2[string, string] { return func(func(string, string) bool) {} }
	return []searched{
		{"jobs", holding(acl.ListJobs, acl.ReadJob), func(c *Call, prefix string) iter.Seq2[string, string] {
			return withIDs(inNamespaces(c, store.Jobs.Index, prefix), func(j *model.Job) (string, string) { return j.Namespace, j.ID })
		}},
		{"allocs", holding(acl.ReadJob), func(c *Call, prefix string) iter.Seq2[string, string] {
			return withIDs(store.Allocs.Prefixed(c.State, prefix), func(a *model.Allocation) (string, string) { return a.Namespace, a.ID })
		}},
		{"evals", holding(acl.ReadJob), func(c *Call, prefix string) iter.Seq2[string, string] {
			return withIDs(store.Evals.Prefixed(c.State, prefix), func(e *model.Evaluation) (string, string) { return e.Namespace, e.ID })
		}},
		{"deployment", holding(acl.ReadJob), func(c *Call, prefix string) iter.Seq2[string, string] {
			return withIDs(store.Deployments.Prefixed(c.State, prefix), func(d *model.Deployment) (string, string) { return d.Namespace, d.ID })
		}},
		{"namespaces", holding(), func(c *Call, prefix string) iter.Seq2[string, string] {
			visible := Where(store.Namespaces.Prefixed(c.State, prefix), func(n *model.Namespace) bool { return c.Who.Namespace(n.Name) })
			return withIDs(visible, func(n *model.Namespace) (string, string) { return "", n.Name })
		}},
		{"nodes", func(c *Call, _ string) bool { return c.Who.Node(acl.Read) }, func(c *Call, prefix string) iter.Seq2[string, string] {
			return withIDs(store.Nodes.Prefixed(c.State, prefix), func(n *model.Node) (string, string) { return "", n.ID })
		}},
		{"node_pools", func(c *Call, _ string) bool { return c.Who.SomeNodePool() }, func(c *Call, prefix string) iter.Seq2[string, string] {
			visible := Where(store.NodePools.Prefixed(c.State, prefix), func(p *model.NodePool) bool { return c.Who.NodePool(p.Name, acl.Read) })
			return withIDs(visible, func(p *model.NodePool) (string, string) { return "", p.Name })
		}},
		{"vars", func(c *Call, namespace string) bool { return c.Who.SomeVariable(namespace) }, func(c *Call, prefix string) iter.Seq2[string, string] {
			visible := Where(inNamespaces(c, store.Variables.Index, prefix), func(v *model.SealedVariable) bool { return c.Who.Variable(v.Namespace, v.Path, acl.List) })
			return withIDs(visible, func(v *model.SealedVariable) (string, string) { return v.Namespace, v.Path })
		}},
		{"host_volumes", holding(acl.HostVolumeRead), func(c *Call, prefix string) iter.Seq2[string, string] {
			return withIDs(store.HostVolumes.Prefixed(c.State, prefix), func(v *model.HostVolume) (string, string) { return v.Namespace, v.ID })
		}},
		{"scaling_policy", holding(acl.ListScalingPolicies, acl.ReadJob), findScalingPolicies},
		// No CSI volume or plugin can exist.
		{"volumes", holding(acl.CSIListVolume, acl.CSIReadVolume, acl.ListJobs), nothing},
		{"plugins", func(c *Call, _ string) bool { return c.Who.Plugin(acl.List) }, nothing},
	}
}

// searchable returns the kinds that the request asks for and the caller may search.
func searchable(c *Call) (request searchRequest, kinds []searched, err error) {
	if err := c.Decode(&request); err != nil {
		return request, nil, err
	}
	if !c.Query.Has("namespace") && request.Namespace != "" {
		c.Query.Set("namespace", request.Namespace)
	}
	kinds = slices.DeleteFunc(searchedKinds(), func(k searched) bool {
		return request.Context != "" && request.Context != "all" && request.Context != k.context
	})
	if len(kinds) == 0 {
		return request, nil, fault.Invalid("context must be one of jobs, allocs, evals, deployment, nodes, node_pools, namespaces, vars, host_volumes, scaling_policy or all; got %q", request.Context)
	}
	return request, slices.DeleteFunc(kinds, func(k searched) bool { return !k.allowed(c, c.Namespace()) }), nil
}

func maySearch(c *Call) error {
	if _, kinds, err := searchable(c); len(kinds) > 0 || err != nil && c.Who.SomeNamespace() {
		return nil
	}
	return Deny("the right to read what is searched for in namespace %q", c.Namespace())
}

func (k searched) shows(c *Call, namespace string) bool {
	return namespace == "" || (c.Namespace() == AllNamespaces || c.Namespace() == namespace) && k.allowed(c, namespace)
}

func (k searched) withPrefix(c *Call, prefix string) (ids []string, truncated bool) {
	for namespace, id := range k.find(c, prefix) {
		if k.shows(c, namespace) {
			if len(ids) == maxPrefixMatches {
				return ids, true
			}
			ids = append(ids, id)
		}
	}
	return ids, false
}

type searchAnswer[Match any] struct {
	Matches     map[string][]Match
	Truncations map[string]bool
	Index       uint64
	queryMeta
}

func newSearchAnswer[Match any](c *Call) *searchAnswer[Match] {
	return &searchAnswer[Match]{map[string][]Match{}, map[string]bool{}, c.State.Index(), queryMeta{KnownLeader: true}}
}

func searchByPrefix(c *Call) (any, error) {
	request, kinds, err := searchable(c)
	answer := newSearchAnswer[string](c)
	for _, kind := range kinds {
		answer.Matches[kind.context], answer.Truncations[kind.context] = kind.withPrefix(c, request.Prefix)
	}
	return answer, err
}

type fuzzyMatch struct {
	ID    string
	Scope []string `json:",omitempty"`
	at    int
}

func searchByText(c *Call) (any, error) {
	request, kinds, err := searchable(c)
	if err != nil {
		return nil, err
	}
	if len(request.Text) < minFuzzyLength {
		return nil, fault.Invalid("fuzzy search query must be at least %d characters, got %d", minFuzzyLength, len(request.Text))
	}
	answer, text := newSearchAnswer[fuzzyMatch](c), strings.ToLower(request.Text)
	for _, kind := range kinds {
		answer.Truncations[kind.context] = false
		offer := func(context, name string, scope ...string) {
			if at := strings.Index(strings.ToLower(name), text); at >= 0 && len(answer.Matches[context]) < maxFuzzyMatches {
				answer.Matches[context] = append(answer.Matches[context], fuzzyMatch{name, scope, at})
			} else if at >= 0 {
				answer.Truncations[kind.context] = true
			}
		}
		hasNames := kind.offerNames(c, offer)
		if answer.Matches[kind.context] == nil && (!hasNames || kind.context == "host_volumes") {
			answer.Matches[kind.context] = []fuzzyMatch{} // as in Nomad, these kinds are always listed
		}
		if !hasNames {
			var ids []string
			ids, answer.Truncations[kind.context] = kind.withPrefix(c, request.Text)
			for _, id := range ids {
				answer.Matches[kind.context] = append(answer.Matches[kind.context], fuzzyMatch{ID: id})
			}
		}
	}
	for _, matches := range answer.Matches {
		slices.SortStableFunc(matches, func(a, b fuzzyMatch) int {
			return cmp.Or(a.at-b.at, len(a.ID)-len(b.ID), strings.Compare(a.ID, b.ID))
		})
	}
	return answer, nil
}

// offerNames offers every name of a kind, or returns false if it has only IDs.
func (k searched) offerNames(c *Call, offer func(context, name string, scope ...string)) bool {
	switch k.context {
	case "evals", "deployment", "scaling_policy", "volumes":
		return false
	case "jobs":
		for job := range inNamespaces(c, store.Jobs.Index, "") {
			if k.shows(c, job.Namespace) {
				offer("jobs", job.Name, job.Namespace, job.ID)
			}
			if k.shows(c, job.Namespace) && c.Who.Namespace(job.Namespace, acl.ReadJob) {
				offerPartsOf(job, offer)
			}
		}
	case "allocs":
		for alloc := range store.Allocs.All(c.State) {
			if k.shows(c, alloc.Namespace) {
				offer("allocs", alloc.Name, alloc.Namespace, alloc.ID)
			}
		}
	case "nodes":
		for node := range store.Nodes.All(c.State) {
			offer("nodes", node.Name, node.ID)
		}
	case "host_volumes":
		for volume := range store.HostVolumes.All(c.State) {
			if k.shows(c, volume.Namespace) {
				offer(k.context, volume.Name, volume.Namespace, volume.ID)
			}
		}
	default:
		for namespace, name := range k.find(c, "") {
			if namespace == "" {
				offer(k.context, name)
			} else if k.shows(c, namespace) {
				offer(k.context, name, namespace, name)
			}
		}
	}
	return true
}

func offerPartsOf(job *model.Job, offer func(context, name string, scope ...string)) {
	for _, group := range job.TaskGroups {
		offer("groups", group.Name, job.Namespace, job.ID)
		for _, service := range group.Services {
			offer("services", service.Name, job.Namespace, job.ID, group.Name)
		}
		for _, task := range group.Tasks {
			offer("tasks", task.Name, job.Namespace, job.ID, group.Name)
			for _, service := range task.Services {
				offer("services", service.Name, job.Namespace, job.ID, group.Name, task.Name)
			}
			for key, context := range map[string]string{"image": "images", "command": "commands", "class": "classes"} {
				if value, ok := task.Config[key].(string); ok {
					offer(context, value, job.Namespace, job.ID, group.Name, task.Name)
				}
			}
		}
	}
}

func findScalingPolicies(c *Call, prefix string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for job := range inNamespaces(c, store.Jobs.Index, "") {
			for _, policy := range scalingPolicies(job) {
				if strings.HasPrefix(policy.ID, prefix) && !yield(job.Namespace, policy.ID) {
					return
				}
			}
		}
	}
}
