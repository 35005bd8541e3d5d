package syntax

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// maxProblems keeps the answer to a hopeless file short.
const maxProblems = 100

// Problem is one fault in a file.
type Problem struct {
	Pos
	Message string
	Text    string // the line at fault, once Quote has found it
}

func (p Pos) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

func (p Problem) Error() string {
	message := p.Message
	if place := p.String(); place != "" {
		message = place + ": " + message
	}
	if p.Text != "" {
		message += fmt.Sprintf("\n  %4d | %s", p.Line, p.Text)
	}
	return message
}

// Problems is all that is wrong with some files. It is an error unless it is empty.
type Problems []Problem

// Add records a problem, unless it is already known or there are too many.
func (ps *Problems) Add(at Pos, format string, args ...any) {
	if len(*ps) >= maxProblems {
		return
	}
	p := Problem{Pos: at, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(*ps, p) {
		*ps = append(*ps, p)
	}
}

// Quote sorts the problems by place, and gives those in the named file their line of its text.
func (ps Problems) Quote(file string, text []byte) {
	if len(ps) == 0 {
		return
	}
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	lines := strings.Split(string(text), "\n")
	for i, p := range ps {
		if p.File == file && p.Line >= 1 && p.Line <= len(lines) {
			ps[i].Text = excerpt(lines[p.Line-1], p.Column)
		}
	}
}

// excerpt returns the printable part of a line around a column.
func excerpt(line string, column int) string {
	const width = 120
	runes := []rune(line)
	if len(runes) > width {
		start := min(max(column-width/2, 0), len(runes)-width)
		runes = runes[start : start+width]
	}
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, string(runes)))
}

// Err returns the problems as an error, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// ExplainTypography adds the likely cause to syntax errors on lines that a word processor or web page has touched.
func (ps Problems) ExplainTypography() {
	for i, p := range ps {
		if strings.ContainsAny(p.Text, "“”‘’„") && !strings.Contains(p.Message, "Curly") {
			ps[i].Message += ` (the line has curly quotes; use straight ones: ")`
		} else if strings.ContainsAny(p.Text, "\u00a0\u200b\u202f\ufeff") {
			ps[i].Message += " (the line has a non-breaking or zero-width space; retype it)"
		}
	}
}
