package mesh

import (
	"net/http"

	"caravan/internal/base/fault"
	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/server/store"
)

func checkAction(action, description string) error {
	if action != model.IntentionAllow && action != model.IntentionDeny {
		return fault.Invalid(`an intention's Action is "allow" or "deny", and not %.50q`, action)
	}
	if len(description) > 512 {
		return fault.Invalid("an intention's Description has at most 512 bytes")
	}
	return nil
}

// saveIntention writes an intention. Only with replace may it change the action of one that exists.
func saveIntention(tx *store.Txn, source, destination model.MeshName, action, description string, replace bool) (any, error) {
	if old := Intentions.Get(tx, IntentionKey(source, destination)...); old != nil && !replace && old.Action != action {
		return nil, fault.New(http.StatusConflict, "the intention %s => %s exists, with the action %s; give -replace to change it",
			mesh.Format(source), mesh.Format(destination), old.Action)
	}
	intention := &model.Intention{
		Source: source, Destination: destination, Action: action, Description: description, Precedence: mesh.Precedence(source, destination),
	}
	Intentions.Put(tx, intention)
	return intention, nil
}
