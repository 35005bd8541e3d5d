//go:build linux

package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"caravan/internal/base/disk"
	"caravan/internal/model"
)

// identity is who the node is. It has a file of its own, so that it outlives a damaged state.
type identity struct {
	ID     string
	Secret string
	// Sum is a checksum of both. Format 1 has none.
	Sum uint32 `json:",omitempty"`
}

func (id identity) sum() uint32 { return crc32.ChecksumIEEE([]byte(id.ID + id.Secret)) }

const identityFile = "identity.json"

func hasIdentity(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, identityFile))
	return err == nil
}

func loadIdentity(dir string) (id identity, err error) {
	path := filepath.Join(dir, identityFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		id = identity{ID: model.NewID(), Secret: model.NewID()}
		id.Sum = id.sum()
		data, _ = json.Marshal(id)
		return id, disk.WriteFile(path, append(data, '\n'))
	} else if err != nil {
		return id, err
	}
	if json.Unmarshal(data, &id) != nil || !model.IsID(id.ID) || id.Secret == "" || id.Sum != 0 && id.Sum != id.sum() {
		return id, fmt.Errorf("%s is damaged: restore it. Or move it away: this machine then joins as a new node, "+
			"and stops its tasks until the servers place them anew", path)
	}
	return id, nil
}
