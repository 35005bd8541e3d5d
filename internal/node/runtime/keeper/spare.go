//go:build linux

package keeper

import (
	"os"
	"path/filepath"
)

// spareDir has a second copy of the record of each live process, so that damage to the journal ends none of them.
const spareDir = "running"

func (k *keeper) sparePath(id string) string { return filepath.Join(k.dir, spareDir, id) }

// keepSpare may fail, as the journal has the record too.
func (k *keeper) keepSpare(r *record) {
	line, err := lineOf(r)
	if err == nil && os.MkdirAll(filepath.Join(k.dir, spareDir), 0o700) == nil {
		_ = os.WriteFile(k.sparePath(r.ID), line, 0o600)
	}
}

// addSpares adds the live processes that the journal has lost, and removes the copies of those that have ended.
func (k *keeper) addSpares(records map[string]record) {
	entries, _ := os.ReadDir(filepath.Join(k.dir, spareDir))
	for _, entry := range entries {
		line, _ := os.ReadFile(k.sparePath(entry.Name()))
		spare, sound := parseLine(line)
		process, alive := ReadStat(spare.PID)
		if !sound || !alive || spare.Boot != k.boot || process.Birth != spare.Birth {
			_ = os.Remove(k.sparePath(entry.Name()))
		} else if records[spare.ID].PID != spare.PID {
			records[spare.ID] = spare
		}
	}
}
