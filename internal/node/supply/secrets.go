//go:build linux

package supply

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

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
	return nil, fmt.Errorf(`there is no provider %q; use "nomad" or "vault"`, block.Provider)
}
