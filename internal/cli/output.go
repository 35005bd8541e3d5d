package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/template"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/Masterminds/sprig/v3"

	"caravan/internal/base/units"
)

type colour string

const (
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

func (c *call) paint(with colour, text string) string { return c.paintFor(c.Stdout, with, text) }

func (c *call) paintFor(w io.Writer, with colour, text string) string {
	forced := c.forceColor || c.setting("CLI_FORCE_COLOR") != ""
	refused := c.noColor || c.setting("CLI_NO_COLOR") != "" || !forced && (c.getenv("NO_COLOR") != "" || c.getenv("TERM") == "dumb")
	if with == "" || refused || !forced && !isTerminal(w) {
		return text
	}
	return "\x1b[" + string(with) + "m" + text + "\x1b[0m"
}

// clean makes text from jobs and tasks harmless to a terminal, and one line long.
func clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t' || r == '\r':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return utf8.RuneError
		}
		return r
	}, text)
}

// cleanLines is clean for text that may keep its lines and tabs.
func cleanLines(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' {
			return r
		}
		r, _ = utf8.DecodeRuneInString(clean(string(r)))
		return r
	}, text)
}

// printf prints a line. Whatever it holds, no control sequence gets through.
func (c *call) printf(format string, args ...any) {
	fmt.Fprintln(c.Stdout, cleanLines(fmt.Sprintf(format, args...)))
}

// notef prints a line that is no part of the result.
func (c *call) notef(format string, args ...any) {
	fmt.Fprintln(c.Stderr, cleanLines(fmt.Sprintf(format, args...)))
}

func (c *call) warn(text string) {
	text = strings.TrimSpace(text)
	if text != "" {
		fmt.Fprintln(c.Stderr, c.paintFor(c.Stderr, yellow, "Warning: "+cleanLines(text)))
	}
}

// done prints a line if err is nil, and returns err.
func (c *call) done(err error, format string, args ...any) error {
	if err == nil {
		c.printf(format, args...)
	}
	return err
}

// heading starts a section.
func (c *call) heading(format string, args ...any) {
	fmt.Fprintln(c.Stdout, "\n"+c.paint(bold, clean(fmt.Sprintf(format, args...))))
}

// row is a line of a table. A cell may be anything that prints.
type row []any

func cell(value any) string {
	text := fmt.Sprint(value)
	if list, isList := value.([]string); isList {
		text = strings.Join(list, ",")
	}
	if text == "" {
		return "<none>"
	}
	return clean(text)
}

func align(rows []row, glue string) string {
	var widths []int
	cells := make([][]string, len(rows))
	for i, r := range rows {
		for j, value := range r {
			cells[i] = append(cells[i], cell(value))
			if j == len(widths) {
				widths = append(widths, 0)
			}
			widths[j] = max(widths[j], utf8.RuneCountInString(cells[i][j]))
		}
	}
	var out strings.Builder
	for _, line := range cells {
		for j, text := range line {
			out.WriteString(text)
			if j < len(line)-1 {
				out.WriteString(strings.Repeat(" ", widths[j]-utf8.RuneCountInString(text)) + glue)
			}
		}
		out.WriteByte('\n')
	}
	return out.String()
}

// columns lays rows out under a header whose names are separated by bars.
func columns(header string, rows []row) string {
	var first row
	for name := range strings.SplitSeq(header, "|") {
		first = append(first, name)
	}
	return align(append([]row{first}, rows...), "  ")
}

func (c *call) table(header string, rows []row) { fmt.Fprint(c.Stdout, columns(header, rows)) }

// pairs prints a block of "Key = Value" lines.
func (c *call) pairs(rows ...row) { fmt.Fprint(c.Stdout, align(rows, " = ")) }

func rowsOf[T any](items []T, each func(T) row) []row {
	rows := make([]row, len(items))
	for i, item := range items {
		rows[i] = each(item)
	}
	return rows
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func mapRows[V any](m map[string]V) []row {
	return rowsOf(sortedKeys(m), func(key string) row { return row{key, m[key]} })
}

// wantsData reports whether -json or -t was given.
func (c *call) wantsData() bool { return c.asJSON || c.template != "" }

// printData prints a value by the -t template, or else as JSON.
func (c *call) printData(data any) error {
	if c.template == "" {
		encoder := json.NewEncoder(c.Stdout)
		encoder.SetIndent("", "    ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(data)
	}
	if c.asJSON {
		return errors.New("give either -json or -t, not both")
	}
	t, err := template.New("-t").Funcs(sprig.TxtFuncMap()).Parse(c.template)
	if err == nil {
		err = t.Execute(c.Stdout, data)
	}
	if err == nil {
		fmt.Fprintln(c.Stdout)
	}
	return err
}

// show prints what was read: as data if that was asked for, or else by plain.
func (c *call) show(data any, err error, plain func()) error {
	if err != nil {
		return err
	}
	if c.wantsData() {
		return c.printData(data)
	}
	plain()
	return nil
}

// showList is show for a table.
func showList[T any](c *call, items []T, err error, empty, header string, each func(T) row) error {
	return c.show(items, err, func() {
		if len(items) == 0 {
			c.printf("%s", empty)
		} else {
			c.table(header, rowsOf(items, each))
		}
	})
}

// id shortens an ID, unless -verbose was given.
func (c *call) id(id string) string {
	if c.verbose {
		return id
	}
	return id[:min(len(id), 8)]
}

func stamp(t time.Time) string {
	if t.Unix() < 1 {
		return ""
	}
	return t.Local().Format(time.RFC3339)
}

func stampNanos(nanos int64) string { return stamp(time.Unix(0, nanos)) }

// age says how long ago something was, in two units; with -verbose it gives the time.
func (c *call) age(nanos int64) string {
	if c.verbose || nanos == 0 {
		return stampNanos(nanos)
	}
	return brief(time.Since(time.Unix(0, nanos))) + " ago"
}

func brief(d time.Duration) string {
	seconds := max(int(d.Round(time.Second).Seconds()), 0)
	two := func(large, small int, largeUnit, smallUnit string) string {
		if seconds%large/small == 0 {
			return fmt.Sprint(seconds/large, largeUnit)
		}
		return fmt.Sprint(seconds/large, largeUnit, seconds%large/small, smallUnit)
	}
	switch {
	case seconds >= 86400:
		return two(86400, 3600, "d", "h")
	case seconds >= 3600:
		return two(3600, 60, "h", "m")
	case seconds >= 60:
		return two(60, 1, "m", "s")
	}
	return fmt.Sprint(seconds, "s")
}

func fromNow(t time.Time) string {
	return fmt.Sprintf("%s (%s from now)", stamp(t), brief(time.Until(t)))
}

func mebibytes[N int | int64](n N) string { return units.FormatBytes(uint64(max(n, 0)) << 20) }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
