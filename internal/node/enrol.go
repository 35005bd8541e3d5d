//go:build linux

package node

import (
	"os"
	"path/filepath"
)

// IDIn returns the ID of the node whose state folder this is, or "" if it has never been opened.
func IDIn(dir string) (string, error) {
	if _, err := os.Stat(filepath.Join(dir, "identity.json")); err != nil {
		return "", nil
	}
	id, err := loadIdentity(dir)
	return id.ID, err
}
