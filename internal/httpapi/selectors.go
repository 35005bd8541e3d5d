package httpapi

import (
	"encoding/json"
	"slices"

	"github.com/hashicorp/go-bexpr/grammar"
)

// pathsIn lists the selectors of a filter.
func pathsIn(expression grammar.Expression) [][]string {
	switch e := expression.(type) {
	case *grammar.UnaryExpression:
		return pathsIn(e.Operand)
	case *grammar.BinaryExpression:
		return slices.Concat(pathsIn(e.Left), pathsIn(e.Right))
	case *grammar.MatchExpression:
		return [][]string{e.Selector.Path}
	case *grammar.CollectionExpression:
		return append([][]string{e.Selector.Path}, pathsIn(e.Inner)...)
	}
	return nil
}

// allowForGaps makes each selector that meets a null or a missing key end in a map that lacks its last key.
// That alone is no match to the evaluator: any other gap would fail the whole list.
func (f filter) allowForGaps(row any) {
	for _, path := range f.paths {
		parent, _ := row.(map[string]any)
		for depth := 0; depth < len(path) && parent != nil; depth++ {
			key := path[depth]
			_, isThere := parent[key]
			// A field that the row cannot have stays an error, and a map that the filter looks at stays as it is.
			mayChange := (depth > 0 || isThere) && !f.looksAt(path[:depth])
			switch {
			case parent[key] != nil || !mayChange:
			case depth < len(path)-1:
				parent[key] = map[string]any{}
			case depth > 0:
				delete(parent, key)
			}
			parent, _ = parent[key].(map[string]any)
		}
	}
}

func (f filter) looksAt(path []string) bool {
	return slices.ContainsFunc(f.paths, func(selector []string) bool { return slices.Equal(selector, path) })
}

// comparableForm turns each null into an empty map, so that "is empty" and "contains" work on an unset list, map or block.
// Numbers become floats, but for those that a float would round.
func comparableForm(v any) any {
	switch v := v.(type) {
	case nil:
		return map[string]any{}
	case json.Number:
		if whole, err := v.Int64(); err == nil && (whole > 1<<53 || whole < -1<<53) {
			return whole
		}
		number, _ := v.Float64() // it is one that was just encoded
		return number
	case map[string]any:
		for key, value := range v {
			v[key] = comparableForm(value)
		}
	case []any:
		for i, value := range v {
			v[i] = comparableForm(value)
		}
	}
	return v
}
