//go:build linux

// Package tasklogs reads the output of a node's tasks in the order of time, keeps it past their collection, and sends it on.
//
// The keeper writes log files and their marks. This package only reads those, so nothing here can hold a task up.
package tasklogs

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/model"
	"caravan/internal/node/resource/allocdir"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/config"
)

// Owner says whose logs they are.
type Owner struct {
	Namespace string
	// Generation tells the namespace from a deleted one of the same name.
	Generation            uint64
	JobID, Group, AllocID string
}

// Alloc is an allocation whose folder is on the node.
type Alloc struct {
	Owner
	Tasks []string
	Dir   allocdir.Dir
	// Ended says that it writes no more.
	Ended bool
}

// Options are what a Store is built from.
type Options struct {
	Config config.Logs
	// Dir is the store's own folder, which is made when it is needed.
	Dir, KeeperDir string
	Logger         *slog.Logger
	// Allocs lists those whose folders are on the node.
	Allocs func() []Alloc
}

// Store is safe for concurrent use.
type Store struct {
	Options
	// turns bounds the processors that searches take from tasks.
	turns chan struct{}
	// kept counts the archives that this agent has made.
	kept atomic.Int64

	// pruning guards what follows.
	pruning disk.Turn
	// used is what the archives were last found to take, and added since. pruneAt is when the next has expired.
	used    int64
	pruneAt time.Time

	buffers sync.Pool
}

// New touches no file.
func New(o Options) *Store {
	s := &Store{Options: o, turns: make(chan struct{}, max(2, runtime.NumCPU()/2)), pruning: disk.NewTurn()}
	s.buffers.New = func() any { return new([pieceSize]byte) }
	return s
}

// folderOf returns where the archives of a job and its children are.
func (s *Store) folderOf(o Owner) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%s", o.Namespace, o.Generation, model.FamilyOf(o.JobID)))
	return filepath.Join(s.Dir, hex.EncodeToString(sum[:12]))
}

func (s *Store) archiveOf(o Owner) string {
	return filepath.Join(s.folderOf(o), o.AllocID+archiveSuffix)
}

func (s *Store) timesOf(dir allocdir.Dir) string { return keeper.TimesDir(s.KeeperDir, string(dir)) }

// Forget removes the marks of an allocation whose folder is gone.
func (s *Store) Forget(dir allocdir.Dir) {
	_ = os.RemoveAll(s.timesOf(dir)) // else the next agent's ForgetOrphans does
}

// ForgetOrphans does that for all that are missing from the folder of allocations.
func (s *Store) ForgetOrphans(root string) {
	entries, _ := os.ReadDir(filepath.Dir(keeper.TimesDir(s.KeeperDir, root)))
	for _, entry := range entries {
		dir := allocdir.Dir(filepath.Join(root, entry.Name()))
		if _, err := os.Lstat(string(dir)); os.IsNotExist(err) {
			s.Forget(dir)
		}
	}
}
