//go:build linux

package tasklogs

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"caravan/internal/node/fingerprint"
)

const (
	// mostArchives bounds their number, as each counts for at least that part of the room.
	mostArchives = 100_000
	blockSize    = 4096
	// unsentFor is how long logs wait for their endpoint, however short the retention.
	unsentFor = 72 * time.Hour
)

// room returns how much the archives may take, and the least that one counts for.
func (s *Store) room() (bytes, least int64) {
	found, err := fingerprint.Fullness(filepath.Dir(s.Dir))
	if err != nil {
		found.Size = 20 << 30
	}
	bytes = int64(float64(found.Size) * s.Config.MaxDiskPercent / 100)
	return bytes, max(blockSize, bytes/mostArchives)
}

func (s *Store) added(size int64) {
	_, least := s.room()
	s.pruning.Lock()
	defer s.pruning.Unlock()
	s.used += max(size, least)
}

// stored is one archive.
type stored struct {
	path string
	at   time.Time
	size int64
	// depth is the size of its job's archives that are no older.
	depth int64
}

// archivesIn lists a folder's, the newest first.
func archivesIn(folder string) (all []stored) {
	entries, _ := os.ReadDir(folder) // most jobs have none
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			all = append(all, stored{path: filepath.Join(folder, entry.Name()), at: info.ModTime(), size: info.Size()})
		}
	}
	slices.SortFunc(all, func(a, b stored) int { return b.at.Compare(a.at) })
	return all
}

// allocID is empty for a draft.
func (a stored) allocID() string {
	id, whole := strings.CutSuffix(filepath.Base(a.path), archiveSuffix)
	if !whole {
		return ""
	}
	return id
}

// Prune removes the archives that have expired or do not fit. It costs little while none is due, and may not run beside Keep.
// The job that holds the most gives up its oldest first, so that a noisy one does not push the others out.
func (s *Store) Prune(now time.Time) {
	room, least := s.room()
	s.pruning.Lock()
	defer s.pruning.Unlock()
	if s.used <= room && now.Before(s.pruneAt) {
		return
	}
	s.used, s.pruneAt = 0, now.Add(min(s.Config.Retention/50, time.Hour))
	var all []stored
	folders, _ := os.ReadDir(s.Dir) // there is none before the first archive
	for _, entry := range folders {
		if entry.IsDir() {
			all = append(all, s.pruneExpired(filepath.Join(s.Dir, entry.Name()), now, least)...)
		}
	}
	if s.used <= room {
		return
	}
	slices.SortFunc(all, func(a, b stored) int { return cmp.Or(cmp.Compare(b.depth, a.depth), a.at.Compare(b.at)) })
	for _, a := range all {
		if s.used > room-room/10 && os.Remove(a.path) == nil {
			s.used -= a.size
		}
	}
}

// pruneExpired returns what is left in a folder.
func (s *Store) pruneExpired(folder string, now time.Time, least int64) (left []stored) {
	keptFor, depth := s.Config.Retention, int64(0)
	if filepath.Base(folder) == unsentFolder && s.Config.OTLP.Endpoint != "" {
		keptFor = max(keptFor, unsentFor)
	}
	for _, a := range archivesIn(folder) {
		if now.Sub(a.at) > keptFor || a.allocID() == "" {
			_ = os.Remove(a.path) // else the next time
			continue
		}
		a.size = max(a.size, least)
		depth += a.size
		a.depth, s.used = depth, s.used+a.size
		left = append(left, a)
	}
	if len(left) == 0 {
		_ = os.Remove(folder)
	}
	return left
}
