//go:build linux

package keeper

import (
	"bytes"
	"os"
)

// spareName is a second journal, of the starts alone, so that damage to the first ends no live process.
const spareName = "running"

// keepSpare may fail, as the journal has the record too. k.mu is held.
func (k *keeper) keepSpare(r *record) {
	if !k.spare.isDue(len(k.runs)) || k.spare.rewrite(k.runs) != nil {
		_ = k.spare.append(r)
	}
}

// addSpares adds the live processes that the journal has lost.
func (k *keeper) addSpares(records map[string]record) {
	data, _ := os.ReadFile(k.spare.path)
	k.spare.torn = len(data) > 0 // so that the next start writes it anew
	for line := range bytes.Lines(data) {
		spare, sound := parseLine(line)
		if !sound || spare.PID == 0 || spare.Boot != k.boot || records[spare.ID].PID == spare.PID {
			continue
		}
		process, alive := ReadStat(spare.PID)
		if alive && process.Birth == spare.Birth && (!process.Zombie || process.Parent == os.Getpid()) {
			records[spare.ID] = spare
		}
	}
}
