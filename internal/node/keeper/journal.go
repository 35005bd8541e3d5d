//go:build linux

package keeper

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	journalName    = "journal"
	journalVersion = 1
)

// record is what the keeper remembers of a run. The last line with an ID wins.
type record struct {
	ID        string
	Forgotten bool `json:",omitempty"`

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

type journalHeader struct{ Version int }

// journal is a file of JSON lines. It is not synced: it has to survive the
// keeper, and what it describes does not survive the machine.
type journal struct {
	path  string
	file  *os.File
	lines int
	torn  bool // a write failed, so the file lacks something
}

// CheckVersion refuses a journal that a newer Caravan wrote.
func CheckVersion(dir string) error {
	path := filepath.Join(dir, journalName)
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	line, _ := bufio.NewReader(f).ReadBytes('\n')
	var header journalHeader
	if json.Unmarshal(line, &header) == nil && header.Version > journalVersion {
		return fmt.Errorf("%s has format %d, and this Caravan reads up to %d: run the newer version that wrote it",
			path, header.Version, journalVersion)
	}
	return nil
}

func readJournal(dir string) (map[string]record, error) {
	if err := CheckVersion(dir); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(dir, journalName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	records := map[string]record{}
	for line := range bytes.Lines(data) {
		var r record
		switch {
		case json.Unmarshal(line, &r) != nil || r.ID == "": // the header, or a line cut short
		case r.Forgotten:
			delete(records, r.ID)
		default:
			records[r.ID] = r
		}
	}
	return records, nil
}

func (j *journal) append(r *record) error {
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if j.file == nil {
		if j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	if j.torn {
		line = append([]byte{'\n'}, line...)
	}
	j.lines++
	if _, err = j.file.Write(append(line, '\n')); err != nil {
		j.torn = true
	}
	return err
}

// rewrite replaces the journal with one line for each run.
func (j *journal) rewrite(runs map[string]*run) error {
	var buf bytes.Buffer
	out := json.NewEncoder(&buf)
	err := out.Encode(journalHeader{journalVersion})
	for _, r := range runs {
		err = errors.Join(err, out.Encode(&r.record))
	}
	if err == nil {
		err = os.WriteFile(j.path+".new", buf.Bytes(), 0o600)
	}
	if err == nil {
		err = os.Rename(j.path+".new", j.path)
	}
	if err != nil {
		j.torn = true
		return err
	}
	if j.file != nil {
		j.file.Close()
	}
	j.file, j.lines, j.torn = nil, len(runs), false
	return nil
}
