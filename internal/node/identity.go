//go:build linux

package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"caravan/internal/model"
	"caravan/internal/node/state"
)

// identity is who the node is. It has a file of its own, so that it outlives a damaged state.
type identity struct {
	ID     string
	Secret string
}

func loadIdentity(dir string) (id identity, err error) {
	path := filepath.Join(dir, "identity.json")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		id = identity{ID: model.NewID(), Secret: model.NewID()}
		data, _ = json.Marshal(id)
		return id, state.WriteFile(path, append(data, '\n'))
	} else if err != nil {
		return id, err
	}
	if json.Unmarshal(data, &id) != nil || !model.IsID(id.ID) || id.Secret == "" {
		return id, fmt.Errorf("%s is damaged: restore it, or move it away and this machine will join as a new node", path)
	}
	return id, nil
}
