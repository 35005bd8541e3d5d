//go:build linux

package tasklogs

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"caravan/internal/model/history"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource/allocdir"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

// node is a store, and the folders of its allocations.
type node struct {
	*Store
	t      *testing.T
	root   string
	mu     sync.Mutex
	allocs []Alloc
}

func newNode(t *testing.T, c config.Logs) *node {
	n := &node{t: t, root: t.TempDir()}
	c.MaxDiskPercent = cmp.Or(c.MaxDiskPercent, 5)
	n.Store = New(Options{
		Config: c, Dir: filepath.Join(n.root, "logs"), KeeperDir: filepath.Join(n.root, "keeper"), Logger: slog.New(slog.DiscardHandler),
		Allocs: func() []Alloc {
			n.mu.Lock()
			defer n.mu.Unlock()
			return slices.Clone(n.allocs)
		},
	})
	return n
}

func (n *node) start(job, id string) Alloc {
	a := Alloc{
		Owner: Owner{Namespace: "default", JobID: job, Group: "g", AllocID: id}, Tasks: []string{"t"}, Dir: allocdir.Dir(filepath.Join(n.root, id)),
	}
	testkit.Must(n.t, os.MkdirAll(a.Dir.Path(launch.LogDir), 0o755))
	testkit.Must(n.t, os.MkdirAll(n.timesOf(a.Dir), 0o755))
	n.mu.Lock()
	defer n.mu.Unlock()
	n.allocs = append(n.allocs, a)
	return a
}

// write does what the keeper does with output that arrives at a time.
func (n *node) write(a Alloc, file string, at int64, text string) {
	add := func(path string, data []byte) {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
		testkit.Must(n.t, err)
		_, err = f.Write(data)
		testkit.Must(n.t, cmp.Or(err, f.Close()))
	}
	path, offset := a.Dir.Path(launch.LogDir+"/t."+file), int64(0)
	if info, err := os.Stat(path); err == nil {
		offset = info.Size()
	}
	add(filepath.Join(n.timesOf(a.Dir), "t."+file), binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(offset)), uint64(at)))
	add(path, []byte(text))
}

func (n *node) collect(a Alloc) {
	a.Ended = true
	testkit.Must(n.t, n.Keep(a))
	n.mu.Lock()
	n.allocs = slices.DeleteFunc(n.allocs, func(other Alloc) bool { return other.AllocID == a.AllocID })
	n.mu.Unlock()
	testkit.Must(n.t, os.RemoveAll(string(a.Dir)))
	n.Forget(a.Dir)
}

type line struct {
	at   int64
	text string
}

func (n *node) search(q history.LogQuery) (lines []line) {
	q.Namespace = cmp.Or(q.Namespace, "default")
	testkit.Must(n.t, n.Search(n.t.Context(), q, func(f *history.LogFrame) error {
		if f.Gap != "" {
			lines = append(lines, line{text: "gap"})
		}
		for text := range bytes.Lines(f.Lines()) {
			lines = append(lines, line{f.Time, strings.TrimSuffix(string(text), "\n")})
		}
		return nil
	}))
	return lines
}

// chatter writes lines of all lengths to four streams, in reads that end anywhere and files that do too. It returns them in order.
func (n *node) chatter(random *rand.Rand, allocs []Alloc) (all []line) {
	words := strings.Fields("GET POST error Error ERROR timeout ſ K é 404 500 a ab abc \xff \r")
	type writing struct {
		file int
		rest string
	}
	var streams [4]writing
	for at := int64(1); at <= 1500; at++ {
		i := random.IntN(len(streams))
		s, text := &streams[i], streams[i].rest
		for range random.IntN(6) {
			var one []string
			for range random.IntN(8) {
				one = append(one, words[random.IntN(len(words))])
			}
			if random.IntN(150) == 0 {
				one = slices.Insert(one, len(one)/2, strings.Repeat("x", random.IntN(2*pieceSize)))
			}
			all = append(all, line{at, strings.Join(one, " ")})
			text += all[len(all)-1].text + "\n"
		}
		s.rest = ""
		if last := strings.LastIndexByte(strings.TrimSuffix(text, "\n"), '\n'); last >= 0 && at < 1400 && len(text)-last > 2 && random.IntN(3) == 0 {
			cut := last + 2 + random.IntN(len(text)-last-2)
			text, s.rest = text[:cut], text[cut:]
		}
		if text != "" {
			n.write(allocs[i/2], fmt.Sprintf("%s.%d", streamNames[i%2], s.file), at, text)
			s.file += random.IntN(101) / 100
		}
	}
	return all
}

func TestASearchFindsWhatReadingEveryLineWould(t *testing.T) {
	patterns := []string{"", "error", "(?i)error", "^GET", "500$", "error|timeout", "(?i)s k", "a.*404", `\d{3} \d`, "^$", "x ab", `b\s+G`, "[^a-z]$", "nowhere"}
	for seed := range uint64(2) {
		random, n := rand.New(rand.NewPCG(seed, 0)), newNode(t, config.Logs{Retention: time.Hour})
		allocs := []Alloc{n.start("web", "one"), n.start("web/periodic-1", "two")}
		n.write(n.start("webshop", "three"), "stdout.0", 7, "error of another job\n")
		all := n.chatter(random, allocs)
		for kept := range len(allocs) + 1 {
			for _, pattern := range patterns {
				q, matches := history.LogQuery{JobID: "web", Grep: pattern}, regexp.MustCompile(pattern)
				if random.IntN(2) == 0 {
					q.Since, q.Until = 1+random.Int64N(700), 701+random.Int64N(900)
				}
				q.Tail = random.IntN(2) * random.IntN(50)
				want := slices.DeleteFunc(slices.Clone(all), func(l line) bool { return !q.Meets(l.at, l.at) || !matches.MatchString(l.text) })
				got := n.search(q)
				if q.Tail > 0 {
					want, got = want[max(0, len(want)-q.Tail):], got[max(0, len(got)-q.Tail):]
				}
				if !slices.Equal(got, want) {
					t.Errorf("seed %d, %d kept, %+v: %d lines are found, and there are %d", seed, kept, q, len(got), len(want))
				}
			}
			if kept < len(allocs) {
				n.collect(allocs[kept])
			}
		}
	}
}

func TestKeptLogsAreOnlyThoseOfTheNamespaceThatWroteThem(t *testing.T) {
	n := newNode(t, config.Logs{Retention: time.Hour})
	a := n.start("web", "one")
	n.write(a, "stdout.3", 5, "a last line with no end")
	n.collect(a)
	if got := n.search(history.LogQuery{JobID: "web"}); !slices.Equal(got, []line{{0, "gap"}, {5, "a last line with no end"}}) {
		t.Errorf("its own finds %v", got)
	}
	for _, q := range []history.LogQuery{{JobID: "web", Namespace: "other"}, {JobID: "web", Generation: 9}, {JobID: "we"}} {
		if got := n.search(q); len(got) > 0 {
			t.Errorf("%+v finds %v", q, got)
		}
	}
}

func TestADamagedArchiveCostsOnlyItsOwnLines(t *testing.T) {
	n := newNode(t, config.Logs{Retention: time.Hour})
	hurt, whole := n.start("web", "hurt"), n.start("web", "whole")
	n.write(hurt, "stdout.0", 1, strings.Repeat("some words\n", 20))
	n.write(whole, "stdout.0", 2, "whole\n")
	n.collect(hurt)
	n.collect(whole)
	data, err := os.ReadFile(n.archiveOf(hurt.Owner))
	testkit.Must(t, err)
	for _, mutant := range testkit.Mutants(data, 300) {
		testkit.Must(t, os.WriteFile(n.archiveOf(hurt.Owner), mutant, 0o600))
		if got := n.search(history.LogQuery{JobID: "web"}); !slices.Contains(got, line{2, "whole"}) {
			t.Fatalf("beside %q, the lines are %v", mutant, got)
		}
	}
}

func TestKeptLogsGoByAgeAndTheNoisiestJobsFirst(t *testing.T) {
	n := newNode(t, config.Logs{Retention: time.Hour})
	room, _ := n.room()
	n.Config.MaxDiskPercent *= 10 * blockSize / float64(room) // of ten archives
	began := time.Now()
	for i := range 21 {
		job := "noisy"
		if i == 0 {
			job = "quiet"
		}
		a := n.start(job, fmt.Sprint("a", i))
		n.write(a, "stdout.0", int64(i+1), "line\n")
		n.collect(a)
		testkit.Must(t, os.Chtimes(n.archiveOf(a.Owner), began, began.Add(time.Duration(i)*time.Second)))
		n.Prune(began)
	}
	quiet, noisy := n.search(history.LogQuery{JobID: "quiet"}), n.search(history.LogQuery{JobID: "noisy"})
	if len(quiet) != 1 || len(noisy) < 5 || len(noisy) > 9 || noisy[0].at != int64(22-len(noisy)) {
		t.Errorf("what is left is %v and %v", quiet, noisy)
	}
	n.Prune(began.Add(n.Config.Retention + time.Minute))
	if left, _ := os.ReadDir(n.Dir); len(left) > 0 {
		t.Errorf("after the retention there is still %v", left)
	}

	n.Config.Retention = 0
	a := n.start("secret", "last")
	n.write(a, "stdout.0", 1, "line\n")
	n.collect(a)
	if left, _ := os.ReadDir(n.Dir); len(left) > 0 {
		t.Errorf("with no retention there is %v", left)
	}
}
