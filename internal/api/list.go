package api

import (
	"encoding/json"
	"iter"
	"slices"

	"github.com/hashicorp/go-bexpr"

	"caravan/internal/fault"
)

// Limits on a filter, whose parser can take time exponential in its nesting.
const (
	maxFilterBytes = 16 << 10
	maxFilterSteps = 2_000_000
)

// List answers with the rows that pass the query's filter, one page at a time,
// in reverse if it says so. Rows must come in the order of their key, which
// serves as the page token. Show gives a row's entry in the answer; the filter
// may name the fields of either.
func List[T, S any](c *Call, rows iter.Seq[T], key func(T) string, show func(T) S) ([]S, error) {
	filter, err := newFilter(c.Query.Get("filter"))
	if err != nil {
		return nil, err
	}
	perPage, _ := c.Uint("per_page")
	from, reverse := c.Query.Get("next_token"), c.Bool("reverse", false)
	if reverse {
		all := slices.Collect(rows)
		slices.Reverse(all)
		rows = slices.Values(all)
	}
	c.Writer.Header().Del(headerNextToken)
	page := []S{}
	for row := range rows {
		if from != "" {
			if k := key(row); !reverse && k < from || reverse && k > from {
				continue
			}
			from = ""
		}
		shown := show(row)
		if filter != nil {
			if ok, err := filter.matches(row, shown); err != nil {
				return nil, err
			} else if !ok {
				continue
			}
		}
		if perPage > 0 && uint64(len(page)) == perPage {
			c.Writer.Header().Set(headerNextToken, key(row))
			break
		}
		page = append(page, shown)
	}
	return page, nil
}

// Whole is the show function of a list that gives its rows as they are.
func Whole[T any](row T) T { return row }

// Where yields the rows for which keep is true.
func Where[T any](rows iter.Seq[T], keep func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for row := range rows {
			if keep(row) && !yield(row) {
				return
			}
		}
	}
}

type filter struct{ evaluator *bexpr.Evaluator }

func newFilter(expression string) (*filter, error) {
	if expression == "" {
		return nil, nil
	}
	if len(expression) > maxFilterBytes {
		return nil, fault.Invalid("failed to read filter expression: it has %d bytes, and the limit is %d", len(expression), maxFilterBytes)
	}
	evaluator, err := bexpr.CreateEvaluator(expression, bexpr.WithMaxExpressions(maxFilterSteps))
	if err != nil {
		return nil, fault.Invalid("failed to read filter expression: %w", err)
	}
	return &filter{evaluator}, nil
}

// matches evaluates on JSON, and not on the values, so that a filter sees the
// fields that a client sees and cannot probe those that are hidden.
func (f *filter) matches(views ...any) (bool, error) {
	var first error
	for _, view := range slices.Backward(views) {
		data, err := json.Marshal(view)
		var fields any
		if err == nil {
			err = json.Unmarshal(data, &fields)
		}
		if err != nil {
			return false, err
		}
		ok, err := f.evaluate(emptyNulls(fields))
		if err == nil {
			return ok, nil
		}
		if first == nil {
			first = err
		}
	}
	return false, fault.Invalid("failed to apply filter expression: %w", first)
}

func (f *filter) evaluate(fields any) (ok bool, err error) {
	defer func() {
		if r := recover(); r != nil { // the evaluator panics on some mismatches of type
			err = fault.Invalid("%v", r)
		}
	}()
	return f.evaluator.Evaluate(fields)
}

// emptyNulls turns each null into an empty map, so that "is empty", "contains"
// and a missing key work on an unset list, map or block.
func emptyNulls(v any) any {
	switch v := v.(type) {
	case nil:
		return map[string]any{}
	case map[string]any:
		for key, value := range v {
			v[key] = emptyNulls(value)
		}
	case []any:
		for i, value := range v {
			v[i] = emptyNulls(value)
		}
	}
	return v
}
