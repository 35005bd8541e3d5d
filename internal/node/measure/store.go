//go:build linux

package measure

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/history"
)

// tier is one fineness of the history.
type tier struct {
	// suffix ends the names of its files, and names their format too.
	suffix string
	// A file holds frames that end within one stretch of perFile.
	perFile, keptFor time.Duration
}

const coarseStep = 5 * time.Minute

var (
	fine   = tier{".fine1", coarseStep, time.Hour + coarseStep}
	coarse = tier{".coarse1", 6 * time.Hour, 7*24*time.Hour + 6*time.Hour}
)

// segment is one file. It is named after the end of its first frame.
type segment struct {
	path  string
	first int64
	size  int64
}

func (t tier) stretchOf(at int64) int64 { return at / int64(t.perFile) }

func (s segment) frames(use func(*frame)) {
	data, _ := os.ReadFile(s.path) // it may have been pruned
	for f := range framesIn(data) {
		use(f)
	}
}

// appender writes the files of one tier.
type appender struct {
	tier
	current  segment
	subjects map[history.Subject]int
}

// Store has one writer, the sampler. Any number may read beside it.
type Store struct {
	dir          string
	maxSize      int64
	fine, coarse appender
}

// NewStore touches no file.
func NewStore(dir string, maxSize int64) *Store {
	return &Store{dir: dir, maxSize: maxSize, fine: appender{tier: fine}, coarse: appender{tier: coarse}}
}

// segments lists a tier's files, oldest first.
func (s *Store) segments(t tier) (all []segment) {
	entries, _ := os.ReadDir(s.dir) // there is none before the first frame
	for _, entry := range entries {
		name, ofTier := strings.CutSuffix(entry.Name(), t.suffix)
		first, notNumber := strconv.ParseInt(name, 10, 64)
		if info, err := entry.Info(); ofTier && notNumber == nil && err == nil {
			all = append(all, segment{filepath.Join(s.dir, entry.Name()), first, info.Size()})
		}
	}
	slices.SortFunc(all, func(a, b segment) int { return cmp.Compare(a.first, b.first) })
	return all
}

// isDue reports whether a frame begins a new file. Files stay small beside the limit, so that it can be kept closely.
func (s *Store) isDue(a *appender, f *frame) bool {
	const leastFiles = 16
	return a.subjects == nil || a.stretchOf(f.to) != a.stretchOf(a.current.first) || a.current.size > s.maxSize/leastFiles
}

// add stores a frame, and looks after the older ones whenever it begins a file.
func (s *Store) add(f *frame) error {
	var upkeep error
	if s.isDue(&s.fine, f) {
		upkeep = s.rollUp(f.to)
		s.prune(f.to)
	}
	return errors.Join(upkeep, s.append(&s.fine, f))
}

func (s *Store) append(a *appender, f *frame) error {
	if s.isDue(a, f) {
		_ = os.MkdirAll(s.dir, 0o700) // the open fails too
		a.current = segment{path: filepath.Join(s.dir, fmt.Sprint(f.to, a.suffix)), first: f.to}
		a.subjects = map[history.Subject]int{}
	}
	file, err := os.OpenFile(a.current.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		data := appendFrame(nil, f, a.subjects)
		_, err = file.Write(data)
		err, a.current.size = errors.Join(err, file.Close()), a.current.size+int64(len(data))
	}
	if err != nil {
		a.subjects = nil // nothing can be read after a torn frame
	}
	return err
}

// rollUp makes a coarse frame of each past stretch of fine ones that has none. It goes by the files, so a restart loses nothing.
func (s *Store) rollUp(now int64) error {
	var done int64
	for _, segment := range slices.Backward(s.segments(coarse)) {
		if done == 0 && segment.first <= now { // else the clock was once ahead
			segment.frames(func(f *frame) { done = f.to })
		}
	}
	byStretch, stretches := map[int64][]segment{}, []int64{}
	for _, segment := range s.segments(fine) {
		if stretch := fine.stretchOf(segment.first); segment.first > done && stretch < fine.stretchOf(now) {
			byStretch[stretch], stretches = append(byStretch[stretch], segment), append(stretches, stretch)
		}
	}
	for _, stretch := range slices.Compact(stretches) {
		if f := coarsen(stretch, byStretch[stretch]); f != nil {
			if err := s.append(&s.coarse, f); err != nil {
				return err
			}
		}
	}
	return nil
}

// coarsen returns one frame for all in the segments of a stretch, or nil if they have none.
func coarsen(stretch int64, segments []segment) *frame {
	g := newGrid((stretch-1)*int64(coarseStep), 2*coarseStep, 1)
	out := &frame{}
	for _, segment := range segments {
		segment.frames(func(f *frame) {
			out.from, out.to = cmp.Or(out.from, f.from), max(out.to, f.to)
			g.add(f, func(s history.Subject) (history.Subject, bool) {
				if s.JobID != model.FamilyOf(s.JobID) { // or a stream of short runs would push the week out
					s = s.Sum()
				}
				return s, true
			})
		})
	}
	if out.to == 0 {
		return nil
	}
	for subject, row := range g.rows {
		s := sample{Subject: subject}
		for m := range history.Metric(history.Metrics) {
			if value, known := g.value(row, m, 0, subject.IsTraffic()); known {
				s.set(m, value)
			}
		}
		out.samples = append(out.samples, s)
	}
	return out
}

// prune removes what has expired, and then the oldest of what does not fit. Each tier may take half of the room.
func (s *Store) prune(now int64) {
	for _, t := range []tier{fine, coarse} {
		var size int64
		for _, segment := range slices.Backward(s.segments(t)) {
			size += segment.size
			if size > s.maxSize*3/8 || now-segment.first > int64(t.keptFor) {
				_ = os.Remove(segment.path) // else the next time
				if segment.path == s.coarse.current.path {
					s.coarse.subjects = nil
				}
			}
		}
	}
}
