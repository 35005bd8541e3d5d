package history

import (
	"bytes"
	"unicode/utf8"
)

// LogsPath is where a node takes a LogQuery from the servers.
const LogsPath = "/v1/internal/logs"

// MostLastLines bounds LogQuery.Tail.
const MostLastLines = 100_000

// LogQuery asks for the output of a job and its children. The fields after JobID narrow it, unless they are empty.
type LogQuery struct {
	Namespace string
	// Generation tells the namespace from a deleted one of the same name.
	Generation uint64
	JobID      string

	Group, Task, Stream string
	AllocPrefix         string
	Span
	// Grep is a regular expression.
	Grep string
	// Tail asks for at least the last so many lines, and TailBytes for the last so many bytes of each stream.
	Tail      int
	TailBytes int64
	Follow    bool
}

// LogFrame is one object of a stream of logs: some lines, or a notice. With neither, it is a heartbeat.
type LogFrame struct {
	// Time is in Unix nanoseconds, by the node's clock.
	Time    int64
	NodeID  string `json:",omitempty"`
	AllocID string `json:",omitempty"`
	JobID   string `json:",omitempty"`
	Group   string `json:",omitempty"`
	Task    string `json:",omitempty"`
	Stream  string `json:",omitempty"`
	// Text is one or more lines that arrived together, each with its line break. Data takes its place if they are not UTF-8.
	Text string `json:",omitempty"`
	Data []byte `json:",omitempty"`

	// Gap says why lines of the stream are missing before this time.
	Gap       string     `json:",omitempty"`
	Unreached *Unreached `json:",omitempty"`
	// Complete says that all that was stored has been sent. Whatever follows is new.
	Complete bool `json:",omitempty"`
}

// Lines returns the frame's lines.
func (f *LogFrame) Lines() []byte {
	if f.Text != "" {
		return []byte(f.Text)
	}
	return f.Data
}

// HasLines reports whether the frame has any.
func (f *LogFrame) HasLines() bool { return f.Text != "" || len(f.Data) > 0 }

// SetLines gives the frame a copy of some lines.
func (f *LogFrame) SetLines(lines []byte) {
	f.Text, f.Data = "", nil
	if utf8.Valid(lines) {
		f.Text = string(lines)
	} else {
		f.Data = bytes.Clone(lines)
	}
}

// Count returns the number of its lines.
func (f *LogFrame) Count() int { return bytes.Count(f.Lines(), []byte{'\n'}) }

// Drop removes its first lines.
func (f *LogFrame) Drop(count int) {
	lines := f.Lines()
	for ; count > 0 && len(lines) > 0; count-- {
		_, lines, _ = bytes.Cut(lines, []byte{'\n'})
	}
	f.SetLines(lines)
}

// LogCursor remembers how far one node's lines have come, so that none is shown twice when they are asked for again.
type LogCursor struct {
	Time int64
	// seen counts the lines that had that very time, and toSkip those of them that have yet to come again.
	seen, toSkip int
	replaying    bool
}

// Replay says that the stream begins anew, at or before the cursor.
func (c *LogCursor) Replay() { c.replaying, c.toSkip = true, c.seen }

// Admit takes from a frame the lines that have come before, and reports whether anything of it is left.
func (c *LogCursor) Admit(f *LogFrame) bool {
	switch {
	case !f.HasLines():
		return !c.replaying || f.Gap == "" || f.Time > c.Time
	case f.Time > c.Time:
		*c = LogCursor{Time: f.Time, seen: f.Count()}
		return true
	case f.Time < c.Time:
		return !c.replaying
	}
	skipped := min(c.toSkip, f.Count())
	f.Drop(skipped)
	c.toSkip, c.seen = c.toSkip-skipped, c.seen+f.Count()
	return f.HasLines()
}
