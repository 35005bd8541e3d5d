package store

import (
	"fmt"
	"strings"

	"caravan/internal/base/codec"
	"caravan/internal/base/version"
)

// NewestLevel is the newest format of entries and snapshots that this build reads.
const NewestLevel = version.Format

// Level returns the format that the cluster may write: the newest that all its servers read.
func Level(r Reader) int {
	if cluster := Cluster.Get(r); cluster != nil {
		return cluster.Level
	}
	return NewestLevel
}

// LevelError refuses a write that the cluster's format cannot hold.
type LevelError struct {
	What string
	// Level is the format that could.
	Level int
}

func (e *LevelError) Error() string {
	return fmt.Sprintf("%s needs format %d, which the cluster writes only once every server reads it", e.What, e.Level)
}

// Require returns a LevelError unless the cluster writes a format.
func Require(r Reader, level int, what string) error {
	if Level(r) < level {
		return &LevelError{what, level}
	}
	return nil
}

// checkLevel refuses changes that a server of an older release would halt at.
func checkLevel(changes []Change, level int) error {
	if level >= NewestLevel {
		return nil
	}
	for _, change := range changes {
		if change.table.level > level {
			return &LevelError{"storing " + strings.ReplaceAll(change.table.name, "_", " "), change.table.level}
		}
		if change.New == nil {
			continue
		}
		if name, since := codec.Newer(change.New, level); name != "" {
			return &LevelError{"the field " + name, since}
		}
	}
	return nil
}
