//go:build linux

package supply

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	dep "github.com/hashicorp/consul-template/dependency"
	consul "github.com/hashicorp/consul/api"

	"caravan/internal/model"
	"caravan/internal/node/render"
)

// consulQuery follows a path of Consul's API: the real one's, or Caravan's own.
// parts are those of the function's argument, such as its datacenter.
func (p *pass) consulQuery(label, path string, parts map[string]string, flags ...string) query {
	params, _ := url.ParseQuery(parts["query"])
	for _, name := range []string{"dc", "near"} {
		if parts[name] != "" {
			params.Set(name, parts[name])
		}
	}
	for _, flag := range flags {
		params.Set(flag, "")
	}
	client, rights := p.consulClient, "consul "+p.consulKey
	if client == nil {
		client, rights = p.servers()
		if !strings.HasPrefix(path, "/v1/kv/") {
			rights = p.in.Alloc.Namespace
		}
	} else if p.node.config.Client.Template.MaxStale > 0 {
		params.Set("stale", "")
	}
	q := p.blocking(client, rights, label, path, params, p.node.config.Client.Template.ConsulRetry)
	q.token = p.consulSource
	return q
}

func (r *reading) readKey(function, key string) (value string, known, exists bool, err error) {
	if key == "" {
		return "", false, false, nil
	}
	parts, err := parseQuery(function, dep.KVGetQueryRe, key)
	if err != nil {
		return "", false, false, err
	}
	r.secret = true // people do keep them there
	var pairs []*consul.KVPair
	known, _ = r.read(r.consulQuery(labelOf(function, key), "/v1/kv/"+parts["key"], parts), &pairs)
	if len(pairs) == 0 || pairs[0] == nil {
		return "", known, false, nil
	}
	return string(pairs[0].Value), true, true, nil
}

func (r *reading) key(key string) (string, error) {
	value, known, exists, err := r.readKey("key", key)
	if known && !exists {
		r.lacks = append(r.lacks, labelOf("key", key))
	}
	return value, err
}

func (r *reading) keyExists(key string) (bool, error) {
	_, _, exists, err := r.readKey("keyExists", key)
	return exists, err
}

func (r *reading) keyOrDefault(key, fallback string) (string, error) {
	value, _, _, err := r.readKey("keyOrDefault", key)
	return cmp.Or(value, fallback), err
}

func (r *reading) keyList(deep, required bool) func(string) ([]*dep.KeyPair, error) {
	return func(prefix string) ([]*dep.KeyPair, error) {
		list := []*dep.KeyPair{}
		if prefix == "" {
			return list, nil
		}
		parts, err := parseQuery("tree", dep.KVListQueryRe, prefix)
		if err != nil {
			return nil, err
		}
		r.secret = true
		var pairs []consul.KVPair
		q := r.consulQuery(labelOf("keys under", prefix), "/v1/kv/"+strings.TrimLeft(parts["prefix"], "/"), parts, "recurse")
		known, _ := r.read(q, &pairs)
		for _, pair := range pairs {
			key := strings.TrimLeft(strings.TrimPrefix(pair.Key, parts["prefix"]), "/")
			if key != "" && !strings.HasSuffix(key, "/") && (deep || !strings.Contains(key, "/")) {
				list = append(list, &dep.KeyPair{
					Path: pair.Key, Key: key, Value: string(pair.Value), CreateIndex: pair.CreateIndex, ModifyIndex: pair.ModifyIndex,
					LockIndex: pair.LockIndex, Flags: pair.Flags, Session: pair.Session,
				})
			}
		}
		if known && required && len(list) == 0 {
			r.lack(q, nil)
		}
		return list, nil
	}
}

// service filters by tag and health here, so that all who ask for a name share one watch.
func (r *reading) service(function string) func(...string) ([]*dep.HealthService, error) {
	return func(args ...string) ([]*dep.HealthService, error) {
		list := []*dep.HealthService{}
		if len(args) == 0 || args[0] == "" {
			return list, nil
		}
		parts, err := parseQuery(function, dep.HealthServiceQueryRe, strings.Join(args, "|"))
		if err != nil {
			return nil, err
		}
		wanted := strings.Split(cmp.Or(parts["filter"], model.HealthPassing), ",")
		for _, health := range wanted {
			if !slices.Contains([]string{"", dep.HealthAny, dep.HealthPassing, dep.HealthWarning, dep.HealthCritical, dep.HealthMaint},
				health) {
				return nil, render.Refuse("%s: %q is no state of health; use any, passing, warning or critical", function, health)
			}
		}
		r.out.services = append(r.out.services, parts["name"])
		var entries []consul.ServiceEntry
		r.read(r.consulQuery(labelOf(function, args[0]), "/v1/health/"+function+"/"+parts["name"], parts), &entries)
		for _, e := range entries {
			node, s, status := model.Val(e.Node), model.Val(e.Service), e.Checks.AggregatedStatus()
			if parts["tag"] != "" && !slices.Contains(s.Tags, parts["tag"]) ||
				!slices.Contains(wanted, status) && !slices.Contains(wanted, dep.HealthAny) {
				continue
			}
			list = append(list, &dep.HealthService{
				Node: node.Node, NodeID: node.ID, NodeAddress: node.Address, NodeTaggedAddresses: node.TaggedAddresses, NodeMeta: node.Meta,
				ID: s.ID, Name: s.Service, Tags: sorted(s.Tags), ServiceMeta: s.Meta, Address: cmp.Or(s.Address, node.Address),
				Port:                   s.Port,
				ServiceTaggedAddresses: s.TaggedAddresses, Weights: s.Weights, Checks: e.Checks, Status: status,
			})
		}
		if parts["near"] == "" {
			slices.SortFunc(list, func(a, b *dep.HealthService) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.ID, b.ID)) })
		}
		return list, nil
	}
}

// readCatalog reads a path whose function takes only options, such as "@dc2".
func (r *reading) readCatalog(function string, pattern *regexp.Regexp, args []string, into any) error {
	parts, err := parseQuery(function, pattern, strings.Join(args, ""))
	if err == nil {
		r.read(r.consulQuery(function, "/v1/catalog/"+function, parts), into)
	}
	return err
}

func (r *reading) consulServices(args ...string) ([]*dep.CatalogSnippet, error) {
	r.out.services = append(r.out.services, anyService)
	var tags map[string][]string
	err := r.readCatalog("services", dep.CatalogServicesQueryRe, args, &tags)
	list := []*dep.CatalogSnippet{}
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, &dep.CatalogSnippet{Name: name, Tags: sorted(tags[name])})
	}
	return list, err
}

func (r *reading) consulNodes(args ...string) ([]*dep.Node, error) {
	list := []*dep.Node{}
	err := r.readCatalog("nodes", dep.CatalogNodesQueryRe, args, &list)
	if !strings.Contains(strings.Join(args, ""), "~") {
		slices.SortFunc(list, func(a, b *dep.Node) int { return cmp.Compare(model.Val(a).Node, model.Val(b).Node) })
	}
	return list, err
}

func (r *reading) consulNode(args ...string) (*dep.CatalogNode, error) {
	name := strings.Join(args, "")
	if name == "" && r.consulClient != nil {
		var self struct{ Config struct{ NodeName string } }
		if !r.require(r.consulQuery("node", "/v1/agent/self", nil), &self) {
			return nil, nil
		}
		name = self.Config.NodeName
	}
	parts, err := parseQuery("node", dep.CatalogNodeQueryRe, cmp.Or(name, r.in.Node.Name))
	if err != nil {
		return nil, err
	}
	r.out.services = append(r.out.services, anyService)
	var found struct {
		Node     *dep.Node
		Services map[string]*dep.CatalogNodeService
	}
	if known, _ := r.read(r.consulQuery(labelOf("node", parts["name"]), "/v1/catalog/node/"+parts["name"], parts), &found); !known {
		return nil, nil
	}
	node := &dep.CatalogNode{Node: found.Node}
	for _, id := range slices.Sorted(maps.Keys(found.Services)) {
		node.Services = append(node.Services, found.Services[id])
	}
	return node, nil
}

func (r *reading) datacenters(...bool) []string {
	names := []string{}
	r.read(r.consulQuery("datacenters", "/v1/catalog/datacenters", nil), &names)
	slices.Sort(names)
	return names
}

func errNeedsConsul(function string) error {
	return render.Refuse("%s needs a real Consul: the built-in mesh keeps its keys to itself", function)
}

func (r *reading) caRoots(...string) ([]*consul.CARoot, error) {
	if r.consulClient == nil {
		return nil, errNeedsConsul("caRoots")
	}
	var found consul.CARootList
	r.require(r.consulQuery("caRoots", "/v1/agent/connect/ca/roots", nil), &found)
	return found.Roots, nil
}

func (r *reading) caLeaf(service string) (leaf *consul.LeafCert, err error) {
	if r.consulClient == nil {
		return nil, errNeedsConsul("caLeaf")
	}
	r.secret, r.expiring = true, true
	r.require(r.consulQuery(labelOf("caLeaf", service), "/v1/agent/connect/ca/leaf/"+service, nil), &leaf)
	return leaf, nil
}
