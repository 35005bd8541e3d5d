//go:build linux

package keeper

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"caravan/internal/base/appendlog"
)

const (
	journalName    = "journal"
	journalVersion = 1
)

// record is what the keeper remembers of a run. The last line with an ID wins.
type record struct {
	ID        string
	Forgotten bool `json:",omitempty"`

	// Forking says that the fork is next, or has happened.
	Forking bool `json:",omitempty"`

	Boot      string    `json:",omitempty"`
	PID       int       `json:",omitempty"` // 0 until the start is known to have happened
	Birth     uint64    `json:",omitempty"` // in clock ticks since boot; with Boot and PID it names one process
	StartedAt time.Time `json:",omitzero"`
	Cgroup    string    `json:",omitempty"`
	Marks     []string  `json:",omitempty"`
	Logs      Logs      `json:",omitzero"`
	LogsOnly  bool      `json:",omitempty"`
	Helper    *Spec     `json:",omitempty"`
	Exit      *Exit     `json:",omitempty"`
}

// sumField ends a line, with a checksum of all before it. Format 1 has none.
const sumField = `,"Sum":`

func lineOf(r *record) ([]byte, error) {
	line, err := json.Marshal(r)
	line = bytes.TrimSuffix(line, []byte("}"))
	return fmt.Appendf(line, "%s%d}\n", sumField, appendlog.Sum(line)), err
}

func parseLine(line []byte) (r record, sound bool) {
	if at := bytes.LastIndex(line, []byte(sumField)); at >= 0 {
		if string(line[at:]) != fmt.Sprintf("%s%d}\n", sumField, appendlog.Sum(line[:at])) {
			return r, false
		}
	}
	return r, json.Unmarshal(line, &r) == nil
}

type journalHeader struct{ Version int }

// journal is a file of JSON lines. It has to survive the keeper, and what it describes
// does not survive the machine. So it is synced only for an exit that no agent has stored.
type journal struct {
	path  string
	file  *os.File
	lines int
	torn  bool // a write failed, so the file lacks something
}

// CheckVersion refuses a journal that a newer Caravan wrote.
func CheckVersion(dir string) error {
	err := appendlog.CheckFormat(filepath.Join(dir, journalName), `{"Version":%d`, journalVersion)
	if errors.Is(err, appendlog.ErrNoHeader) {
		return nil // a torn line is passed over, the first one too
	}
	return err
}

// readJournal counts the lines that it could not read, and passes over them: a full disk or a power cut may tear one.
func readJournal(dir string) (records map[string]record, unread int, err error) {
	if err := CheckVersion(dir); err != nil {
		return nil, 0, err
	}
	data, err := os.ReadFile(filepath.Join(dir, journalName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	records = map[string]record{}
	for line := range bytes.Lines(data) {
		r, sound := parseLine(line)
		switch {
		case len(bytes.TrimSpace(line)) == 0:
		case !sound:
			unread++
		case r.ID == "": // the header
		case r.Forgotten:
			delete(records, r.ID)
		default:
			records[r.ID] = r
		}
	}
	return records, unread, nil
}

// sync makes the journal and its name durable, as far as the disk allows.
func (j *journal) sync() {
	for _, path := range []string{j.path, filepath.Dir(j.path)} {
		if file, err := os.Open(path); err == nil {
			_ = file.Sync()
			file.Close()
		}
	}
}

func (j *journal) append(r *record) error {
	line, err := lineOf(r)
	if err != nil {
		return err
	}
	if j.file == nil {
		j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
	}
	if j.torn {
		line = append([]byte{'\n'}, line...)
	}
	j.lines++
	_, err = j.file.Write(line)
	if err != nil {
		j.torn = true
	}
	return err
}

// isDue reports whether a journal of so many runs should be written anew.
func (j *journal) isDue(runs int) bool { return j.torn || j.lines > 4096+4*runs }

// rewrite replaces the journal with one line for each run.
func (j *journal) rewrite(runs map[string]*run) error {
	file, err := appendlog.Rewrite(j.path, false, func(out io.Writer) error {
		err := json.NewEncoder(out).Encode(journalHeader{journalVersion})
		for _, r := range runs {
			line, failure := lineOf(&r.record)
			_, _ = out.Write(line) // Rewrite tells of a failure
			err = errors.Join(err, failure)
		}
		return err
	})
	if err != nil {
		j.torn = true
		return err
	}
	if j.file != nil {
		j.file.Close()
	}
	j.file, j.lines, j.torn = nil, len(runs), false
	return file.Close()
}
