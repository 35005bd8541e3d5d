//go:build linux

package supply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"caravan/internal/model"
)

// secretBlocks returns the values of the task's secret blocks, by "BLOCK.KEY".
func (r *reading) secretBlocks() map[string]string {
	values := map[string]string{}
	for _, block := range r.in.Task.Secrets {
		items, err := r.secretBlock(block)
		if err != nil {
			r.fail(fmt.Sprintf("Secret %q", block.Name), errors.New(strings.Trim(err.Error(), "\x00")), false)
		}
		for key, value := range items {
			text, isText := value.(string)
			if !isText {
				encoded, _ := json.Marshal(value) // it was decoded from JSON
				text = string(encoded)
			}
			values[block.Name+"."+key] = text
		}
	}
	return values
}

func (r *reading) secretBlock(block *model.Secret) (map[string]any, error) {
	path, settings := r.scope.Expand(block.Path), r.scope.ExpandConfig(block.Config)
	switch block.Provider {
	case "nomad":
		namespace, _ := settings["namespace"].(string)
		var v struct{ Items map[string]any }
		r.require(r.variableQuery(labelOf("nomadVar", path), path, namespace), &v)
		return v.Items, nil
	case "vault":
		secret, err := r.vaultSecret(false, []string{path})
		if secret == nil {
			return nil, err
		}
		if inner, ok := secret.Data["data"].(map[string]any); ok && (settings["engine"] == "kv_v2" || secret.Data["metadata"] != nil) {
			return inner, nil
		}
		return secret.Data, nil
	}
	return r.pluginSecret(block, path)
}

// pluginSecret asks a program of the node, before each start of the task.
func (r *reading) pluginSecret(block *model.Secret, path string) (map[string]any, error) {
	a := r.in.Alloc
	if len(block.Env) > 0 && !a.Job.MayReachHost() {
		return nil, errors.New("its env is given to a program of the node, and so needs the capability host-access")
	}
	var env []string
	for _, name := range slices.Sorted(maps.Keys(block.Env)) {
		env = append(env, name+"="+r.scope.Expand(block.Env[name]))
	}
	env = append(env, "CPI_PATH="+path, "NOMAD_NAMESPACE="+a.Namespace, "NOMAD_JOB_ID="+a.JobID)
	plugins, name := r.node.Plugins, block.Provider
	var items map[string]any
	r.require(query{
		key: "plugin " + digestOf(fmt.Appendf(nil, "%q %q", name, env)), label: labelOf(name, path), polled: true,
		fetch: func(ctx context.Context, _ *answer) (*answer, error) {
			var fetched struct{ Result json.RawMessage }
			err := plugins.Call(ctx, name, env, &fetched, "fetch", path)
			return &answer{Body: fetched.Result, Next: time.Now().AddDate(1, 0, 0)}, err
		},
	}, &items)
	return items, nil
}
