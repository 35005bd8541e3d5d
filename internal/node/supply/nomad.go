//go:build linux

package supply

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	dep "github.com/hashicorp/consul-template/dependency"
	nomad "github.com/hashicorp/nomad/api"

	"caravan/internal/model"
	"caravan/internal/node/external"
	"caravan/internal/node/render"
)

func (p *pass) variableQuery(label, path, namespace string) query {
	client, rights := p.servers()
	params := url.Values{"namespace": {cmp.Or(namespace, p.in.Alloc.Namespace)}}
	q := p.blocking(client, rights, label, "/v1/var/"+strings.Trim(path, "/"), params, p.node.config.Client.Template.NomadRetry)
	q.variable = variableName{params.Get("namespace"), strings.Trim(path, "/")}
	return q
}

// variableName names the variable that a query reads, if it reads one.
type variableName struct{ namespace, path string }

// cureForVariable says what to do about a variable that is denied, or with no error, missing.
func (p *pass) cureForVariable(v variableName, why error) string {
	if why == nil {
		return "Create it, with your own items: " + model.Command(v.namespace, "var put", v.path, "NAME=VALUE")
	}
	if external.Status(why) != http.StatusForbidden {
		return ""
	}
	job := model.FamilyOf(p.in.Alloc.JobID)
	rule := fmt.Sprintf(`namespace %q {\n variables {\n path %q { capabilities = ["read"] }\n }\n}\n`, v.namespace, v.path)
	name := strings.ReplaceAll(variableFor("read-"+p.in.Alloc.Namespace+"-"+job+"-"+v.path), "/", "-")
	name = strings.NewReplacer("_", "-", "~", "-").Replace(name[:min(len(name), 128)])
	return fmt.Sprintf("The task lacks the capability read on the variable %s. Move it to nomad/jobs/%s, or grant that: printf %s | %s",
		v.path, job, model.ShellWord(rule), model.Command(p.in.Alloc.Namespace, "acl policy apply", "-job", job, name, "-"))
}

func (p *pass) variableListQuery(label, prefix, namespace string) query {
	client, rights := p.servers()
	params := url.Values{"namespace": {cmp.Or(namespace, p.in.Alloc.Namespace)}, "prefix": {prefix}}
	return p.blocking(client, rights, label, "/v1/vars", params, p.node.config.Client.Template.NomadRetry)
}

func (r *reading) nomadVar(path string) (*nomad.Variable, error) {
	if path == "" {
		return nil, nil
	}
	parts, err := parseQuery("nomadVar", dep.NVGetQueryRe, strings.TrimSpace(path))
	if err != nil {
		return nil, err
	}
	r.secret = true
	var found nomad.Variable
	if !r.require(r.variableQuery(labelOf("nomadVar", path), parts["path"], parts["namespace"]), &found) {
		return nil, nil
	}
	return &found, nil
}

func (r *reading) nomadVarExists(path string) (bool, error) {
	if path == "" {
		return false, nil
	}
	parts, err := parseQuery("nomadVarExists", dep.NVGetQueryRe, strings.TrimSpace(path))
	if err != nil {
		return false, err
	}
	_, exists := r.read(r.variableQuery(labelOf("nomadVarExists", path), parts["path"], parts["namespace"]), nil)
	return exists, nil
}

func (r *reading) nomadVarList(required bool) func(...string) ([]*dep.NomadVarMeta, error) {
	return func(args ...string) ([]*dep.NomadVarMeta, error) {
		parts, err := parseQuery("nomadVarList", dep.NVListQueryRe, strings.Join(args, ""))
		if err != nil {
			return nil, err
		}
		q := r.variableListQuery(labelOf("nomadVarList", parts["prefix"]), parts["prefix"], parts["namespace"])
		var found []*nomad.VariableMetadata
		if known, _ := r.read(q, &found); known && required && len(found) == 0 {
			r.lack(q, nil)
		}
		list := make([]*dep.NomadVarMeta, len(found))
		for i, v := range found {
			list[i] = dep.NewNomadVarMeta(v)
		}
		return list, nil
	}
}

// catalogQuery is shared by a whole namespace, since every task may read its services.
func (p *pass) catalogQuery(label, path string) query {
	client, _ := p.servers()
	return p.blocking(client, "", label, path, url.Values{"namespace": {p.in.Alloc.Namespace}}, p.node.config.Client.Template.NomadRetry)
}

// nomadService takes a name, or a count, a key and a name.
func (r *reading) nomadService(args ...any) ([]*dep.NomadService, error) {
	var count int
	var key, name string
	ok := len(args) == 1 || len(args) == 3
	if ok {
		name, ok = args[len(args)-1].(string)
	}
	if ok && len(args) == 3 {
		count, ok = args[0].(int)
		key = fmt.Sprint(args[1])
	}
	if !ok || count < 0 {
		return nil, render.Refuse("nomadService takes a name, or a count, a key and a name")
	}
	parts, err := parseQuery("nomadService", dep.NomadServiceQueryRe, name)
	if err != nil {
		return nil, err
	}
	r.out.services = append(r.out.services, parts["name"])
	var found []*model.ServiceRegistration
	r.read(r.catalogQuery(labelOf("nomadService", name), "/v1/service/"+parts["name"]), &found)
	list := []*dep.NomadService{}
	for _, s := range found {
		if parts["tag"] == "" || slices.Contains(s.Tags, parts["tag"]) {
			list = append(list, &dep.NomadService{
				ID: s.ID, Name: s.ServiceName, Node: s.NodeID, Address: s.Address, Port: s.Port,
				Datacenter: s.Datacenter, Tags: sorted(s.Tags), JobID: s.JobID, AllocID: s.AllocID,
			})
		}
	}
	// Rendezvous hashing, here so that tasks with different keys share one watch.
	rank := func(s *dep.NomadService) string {
		if len(args) == 1 {
			return s.ID
		}
		sum := sha256.Sum256([]byte(key + "|" + s.ID))
		return string(sum[:])
	}
	slices.SortFunc(list, func(a, b *dep.NomadService) int { return strings.Compare(rank(a), rank(b)) })
	if len(args) == 3 {
		list = list[:min(count, len(list))]
	}
	return list, nil
}

func (r *reading) nomadServices(...string) []*dep.NomadServicesSnippet {
	r.out.services = append(r.out.services, anyService)
	var found []nomad.ServiceRegistrationListStub
	r.read(r.catalogQuery("nomadServices", "/v1/services"), &found)
	list := []*dep.NomadServicesSnippet{}
	for _, namespace := range found {
		for _, s := range namespace.Services {
			list = append(list, &dep.NomadServicesSnippet{Name: s.ServiceName, Tags: sorted(s.Tags)})
		}
	}
	slices.SortFunc(list, func(a, b *dep.NomadServicesSnippet) int { return strings.Compare(a.Name, b.Name) })
	return list
}

func sorted(tags []string) dep.ServiceTags {
	list := append(dep.ServiceTags{}, tags...)
	slices.Sort(list)
	return list
}
