package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-bexpr"
	"github.com/hashicorp/go-bexpr/grammar"

	"caravan/internal/base/fault"
	"caravan/internal/base/sandbox"
)

// Limits on a filter, whose parser can take time exponential in its nesting.
const (
	maxFilterBytes = 16 << 10
	maxFilterSteps = 2_000_000
)

var filterRole = sandbox.Role{Name: "caravan-filter", Memory: 512 << 20, CPU: 10 * time.Second}

// matcher says whether a row passes a filter. The row comes in views, any of which may have the fields that it names.
type matcher func(views ...any) (bool, error)

// filtered gives list the query's filter, which may name the fields of a row or of its entry in the answer.
func filtered[T, S any](c *Call, show func(T) S, list func(passes func(T) (bool, error)) error) error {
	if c.Query.Get("filter") == "" {
		return list(func(T) (bool, error) { return true, nil })
	}
	return c.withMatcher(func(matches matcher) error {
		var current T
		var shown S
		views := []any{&current, &shown}
		return list(func(row T) (bool, error) {
			current, shown = row, show(row)
			return matches(views...)
		})
	})
}

// isPlain reports whether a filter is a few comparisons, whose cost is that of reading a row.
// A pattern, a loop ("any" and "all" need braces) or deep nesting can cost far more.
func isPlain(expression string) bool {
	return len(expression) <= 1<<10 && strings.Count(expression, "(") <= 2 &&
		!strings.Contains(expression, "matches") && !strings.Contains(expression, "{")
}

func (c *Call) withMatcher(list func(matcher) error) error {
	expression := c.Query.Get("filter")
	switch {
	case len(expression) > maxFilterBytes:
		return fault.Invalid("failed to read filter expression: it has %d bytes, and the limit is %d", len(expression), maxFilterBytes)
	case isPlain(expression):
		f, err := newFilter(expression)
		if err != nil {
			return fault.Invalid("%w", err)
		}
		return list(onText(f, onJSON(f.names, f.matches)))
	}
	err := c.API.filters.Run(c.Context(), c.Owner(), func(conn *sandbox.Conn) error {
		ask := func(question filterQuestion) (answer filterAnswer, err error) {
			if err := conn.Send(question); err != nil {
				return answer, err
			}
			if err := conn.Receive(&answer); err != nil || answer.Error == "" {
				return answer, err
			}
			return answer, &filterError{answer.Error}
		}
		parsed, err := ask(filterQuestion{Expression: expression})
		if err != nil {
			return err
		}
		return list(onJSON(parsed.Names, func(row []byte) (bool, error) {
			answer, err := ask(filterQuestion{Row: row})
			return answer.Matches, err
		}))
	})
	if limit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		return fault.Invalid("the filter %w: simplify it, or narrow the list by prefix or namespace", limit)
	}
	if refusal, ok := err.(*filterError); ok {
		return fault.Invalid("%w", refusal)
	}
	return err
}

// onJSON evaluates on JSON, and not on the values, so that a filter sees the
// fields that a client sees and cannot probe those that are hidden.
func onJSON(names []string, matches func(row []byte) (bool, error)) matcher {
	excerpt, matches := newExcerpts(names), remembering(matches)
	return func(views ...any) (bool, error) {
		var first error
		for _, view := range slices.Backward(views) {
			row, err := excerpt.of(view)
			if err != nil {
				return false, err
			}
			ok, err := matches(row)
			if _, isOfFilter := errors.AsType[*filterError](err); !isOfFilter {
				return ok, err
			}
			if first == nil {
				first = err
			}
		}
		return false, fault.Invalid("failed to apply filter expression: %w", first)
	}
}

// remembering judges equal excerpts once. Most filters name a status, a job or a node, which many rows share.
func remembering(matches func(row []byte) (bool, error)) func(row []byte) (bool, error) {
	const maxVerdicts, maxBytes = 16 << 10, 256
	type verdict struct {
		ok  bool
		err error
	}
	verdicts := map[string]verdict{}
	return func(row []byte) (bool, error) {
		v, known := verdicts[string(row)]
		if !known {
			v.ok, v.err = matches(row)
		}
		if !known && len(row) <= maxBytes && len(verdicts) < maxVerdicts {
			verdicts[string(row)] = v
		}
		return v.ok, v.err
	}
}

// filterError is a fault of the expression itself.
type filterError struct{ text string }

func (e *filterError) Error() string { return e.text }

// filterQuestion gives a child either a new expression, or a row to try the last one on.
type filterQuestion struct {
	Expression string
	Row        []byte
}

type filterAnswer struct {
	Names   []string
	Matches bool
	Error   string
}

func init() {
	var current filter
	filterRole.Serve(func(conn *sandbox.Conn) error {
		var question filterQuestion
		var answer filterAnswer
		err := conn.Receive(&question)
		switch {
		case err != nil:
			return err
		case question.Expression != "":
			current, err = newFilter(question.Expression)
			answer.Names = current.names
		default:
			answer.Matches, err = current.matches(question.Row)
		}
		if err != nil {
			answer.Error = err.Error()
		}
		return conn.Send(answer)
	})
}

type filter struct {
	evaluator *bexpr.Evaluator
	tree      grammar.Expression
	// names are the fields of a row that it reads.
	names []string
	paths [][]string
}

func newFilter(expression string) (filter, error) {
	evaluator, err := bexpr.CreateEvaluator(expression, bexpr.WithMaxExpressions(maxFilterSteps))
	if err != nil && strings.Contains(err.Error(), "max number of expressions") {
		return filter{}, errors.New("failed to read filter expression: it is too long or nested too deeply: " +
			"use at most six levels of parentheses")
	}
	if err != nil {
		return filter{}, fmt.Errorf("failed to read filter expression: %w", err)
	}
	tree, _ := grammar.Parse("", []byte(expression)) // the evaluator has just read it, and keeps its own tree private
	f := filter{evaluator: evaluator, tree: tree.(grammar.Expression)}
	f.paths = pathsIn(f.tree)
	for _, path := range f.paths {
		f.names = append(f.names, path[:min(1, len(path))]...)
	}
	return f, nil
}

func (f filter) matches(row []byte) (ok bool, err error) {
	defer func() {
		if r := recover(); r != nil { // the evaluator panics on some mismatches of type
			err = &filterError{fmt.Sprint(r)}
		}
	}()
	var fields any
	decoder := json.NewDecoder(bytes.NewReader(row))
	decoder.UseNumber()
	if err := decoder.Decode(&fields); err != nil {
		return false, err
	}
	f.allowForGaps(fields)
	ok, err = f.evaluator.Evaluate(comparableForm(fields))
	if err != nil {
		return false, &filterError{err.Error()}
	}
	return ok, nil
}
