//go:build linux

package supply

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	dep "github.com/hashicorp/consul-template/dependency"

	"caravan/internal/model"
	"caravan/internal/node/render"
)

// dynamicEngine matches the paths at which Vault makes a secret instead of reading one.
var dynamicEngine = regexp.MustCompile(
	`^(auth|sys|identity)/|/(creds|static-creds|static-cred|sts|issue|sign|encrypt|decrypt|datakey|code)/`)

var notInVariables = regexp.MustCompile(`[^a-zA-Z0-9_~/-]`)

// variableFor replaces what a path may hold in Vault, such as a dot, and not as a variable's.
func variableFor(path string) string { return notInVariables.ReplaceAllString(path, "_") }

func errNeedsVault(path string) error {
	return render.Refuse("%q is made by one of Vault's dynamic engines, which needs a real Vault: "+
		"set vault.address in the agent's configuration", path)
}

// standInSecret reads a variable as Vault would show it. A path of KV version 2 has "/data/" in it,
// which the variable's path may or may not have. nested adds that shape for a path without it.
func (r *reading) standInSecret(path string, nested bool) (*dep.Secret, error) {
	path, _, _ = strings.Cut(path, "?")
	paths := []string{variableFor(path)}
	mount, rest, version2 := strings.Cut(paths[0], "/data/")
	if version2 {
		paths = []string{mount + "/" + rest, paths[0]}
	}
	why, unknown := error(nil), false
	for _, candidate := range paths {
		var v model.Variable
		f := r.look(r.variableQuery("", candidate, ""))
		switch {
		case f.answer == nil && f.err == nil:
			unknown = true
		case !unknown && f.answer != nil && !f.answer.absent() && json.Unmarshal(f.answer.Body, &v) == nil:
			return asSecret(&v, version2, nested), nil
		case why == nil:
			why = f.err
		}
	}
	if !unknown && dynamicEngine.MatchString(path) {
		return nil, errNeedsVault(path)
	}
	if r.cure == "" && !unknown {
		r.cure = r.cureForVariable(variableName{r.in.Alloc.Namespace, paths[0]}, why)
	}
	if why == nil && !unknown {
		why = errors.New("no Vault is configured, and there is no variable " + paths[0])
	}
	r.lack(query{label: labelOf("secret", path)}, why)
	return nil, nil
}

func asSecret(v *model.Variable, version2, nested bool) *dep.Secret {
	items := func() map[string]any {
		data := make(map[string]any, len(v.Items))
		for key, value := range v.Items {
			data[key] = value
		}
		return data
	}
	data := items()
	if version2 {
		data = map[string]any{}
	}
	if _, taken := data["data"]; version2 || nested && !taken {
		data["data"] = items()
		data["metadata"] = map[string]any{
			"version": json.Number(fmt.Sprint(v.ModifyIndex)), "created_time": time.Unix(0, v.ModifyTime).UTC().Format(time.RFC3339Nano),
			"deletion_time": "", "destroyed": false,
		}
	}
	return &dep.Secret{Data: data}
}

// standInList lists the variables below a path as Vault does, with a slash after each folder.
func (r *reading) standInList(path string) []string {
	prefix := strings.Replace(variableFor(path)+"/", "/metadata/", "/", 1)
	var found []model.VariableMetadata
	r.read(r.variableListQuery(labelOf("secrets", path), prefix, ""), &found)
	var names []string
	for _, v := range found {
		names = append(names, strings.SplitAfterN(strings.TrimPrefix(v.Path, prefix), "/", 2)[0])
	}
	slices.Sort(names)
	return slices.Compact(names)
}
