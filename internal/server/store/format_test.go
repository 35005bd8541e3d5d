package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"caravan/internal/base/codec"
	"caravan/internal/model"
	"caravan/internal/testkit"
)

var update = flag.Bool("update", false, "write format.txt anew")

const formatHead = `# Every table and field that the servers store, after the format that brought it.
# The lines of a released format never change. To add others, tag the field format:"N" or
# declare the table with Since(N), and run: go test ./internal/server/store -run TestFormat -update
`

// releasedFormats holds the SHA-256 of each released format's lines.
var releasedFormats = map[int]string{1: "113e093f2418e9b24f0ff8c88c7b03e62d161aef23dec14caf9adf1ef42d79dc"}

func formatLines() (lines []string) {
	rows := []any{&rowHeader{}, &snapshotHeader{}}
	for _, t := range schema.tables {
		rows = append(rows, t.newRow())
		lines = append(lines, fmt.Sprintf("%d table %s %s", t.level, t.name, reflect.TypeOf(t.newRow()).Elem().Name()))
	}
	// A type that only newer fields or tables hold is as new as the oldest of those.
	for level := NewestLevel; level >= 1; level-- {
		for _, row := range rows {
			for _, f := range fieldsAt(row, level) {
				line := fmt.Sprintf("field %s %s", f.Name, f.Type)
				lines = slices.DeleteFunc(lines, func(other string) bool { return other[2:] == line })
				lines = append(lines, fmt.Sprint(level, " ", line))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func fieldsAt(row any, level int) []codec.Field {
	for _, t := range schema.tables {
		if t.level > level && reflect.TypeOf(t.newRow()) == reflect.TypeOf(row) {
			return nil
		}
	}
	return codec.Fields(reflect.TypeOf(row), level)
}

func TestFormatFileListsWhatIsStored(t *testing.T) {
	lines := formatLines()
	for level, want := range releasedFormats {
		released := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.HasPrefix(line, fmt.Sprint(level, " ")) })
		if got := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(released, "\n")))); got != want {
			t.Errorf("format %d is released, and has changed to %s: give what is new the tag format:\"%d\"", level, got, NewestLevel)
		}
	}
	if *update {
		testkit.Must(t, os.WriteFile("format.txt", []byte(formatHead+strings.Join(lines, "\n")+"\n"), 0o644))
	}
	text, err := os.ReadFile("format.txt")
	testkit.Must(t, err)
	listed := strings.Split(strings.TrimSpace(strings.TrimPrefix(string(text), formatHead)), "\n")
	for _, line := range lines {
		if !slices.Contains(listed, line) {
			t.Errorf("format.txt lacks: %s", line)
		}
	}
	for _, line := range listed {
		if !slices.Contains(lines, line) {
			t.Errorf("the code lacks: %s", line)
		}
	}
}

type (
	oldRow struct {
		Name  string
		Parts []*oldPart
	}
	oldPart struct {
		Size   int
		Colour string `format:"2"`
	}
)

func TestNothingAboveTheClustersLevelIsWritten(t *testing.T) {
	defer func(tables, indexes int) {
		schema.tables, schema.indexes = schema.tables[:tables], schema.indexes[:indexes]
	}(len(schema.tables), len(schema.indexes))
	old := NewTable("old", func(r *oldRow) Key { return Key{r.Name} })
	added := NewTable("added", func(r *oldRow) Key { return Key{r.Name} }).Since(2)

	for _, c := range []struct {
		table   Table[oldRow]
		part    oldPart
		refusal string
	}{
		{old, oldPart{Size: 1}, ""},
		{old, oldPart{Colour: "red"}, "the field oldPart.Colour"},
		{added, oldPart{}, "storing added"},
	} {
		for level := 1; level <= 2; level++ {
			tx := Empty().Begin(time.Time{})
			Cluster.Put(tx, &model.Cluster{Level: level})
			err := tx.Try(func() error {
				c.table.Put(tx, &oldRow{Name: "a", Parts: []*oldPart{&c.part}})
				return nil
			})
			refusal, refused := errors.AsType[*LevelError](err)
			if refused != (level == 1 && c.refusal != "") || refused && refusal.What != c.refusal || refused != (c.table.Len(tx) == 0) {
				t.Errorf("level %d, %+v: got %v and %d rows", level, c.part, err, c.table.Len(tx))
			}
			commit := tx.Commit()
			entry, err := commit.Encode()
			testkit.Must(t, err)
			var saved bytes.Buffer
			restored := commit.State.Succeeding(10)
			testkit.Must(t, restored.Save(&saved))
			if int(entry[0]) != level || int(saved.Bytes()[0]) != level {
				t.Errorf("level %d: the entry has %d, and the snapshot %d", level, entry[0], saved.Bytes()[0])
			}
			if listed := slices.ContainsFunc(restored.Tables(), func(s TableSize) bool { return s.Name == "added" }); listed != (level == 2) {
				t.Errorf("level %d: a snapshot lists the new table: %v", level, listed)
			}
		}
	}
}
