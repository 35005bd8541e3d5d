package httpapi

import (
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/go-bexpr/grammar"
)

// textTest judges a row by its own fields of text, with no JSON between. Most filters need no more.
// It is not sure of a row that JSON would change.
type textTest func(row reflect.Value) (matches, sure bool)

// textTestOf returns nil unless an expression only compares fields of that kind.
func textTestOf(expression grammar.Expression, fields []excerptField) textTest {
	switch e := expression.(type) {
	case *grammar.MatchExpression:
		return comparisonOf(e, fields)
	case *grammar.UnaryExpression:
		operand := textTestOf(e.Operand, fields)
		if operand == nil {
			return nil
		}
		return func(row reflect.Value) (bool, bool) {
			matches, sure := operand(row)
			return !matches, sure
		}
	case *grammar.BinaryExpression:
		left, right := textTestOf(e.Left, fields), textTestOf(e.Right, fields)
		if left == nil || right == nil {
			return nil
		}
		return func(row reflect.Value) (bool, bool) {
			matches, sure := left(row)
			if !sure || matches == (e.Operator == grammar.BinaryOpOr) {
				return matches, sure
			}
			return right(row)
		}
	}
	return nil
}

func comparisonOf(e *grammar.MatchExpression, fields []excerptField) textTest {
	var compare func(text string) bool
	switch e.Operator {
	case grammar.MatchEqual:
		compare = func(text string) bool { return text == e.Value.Raw }
	case grammar.MatchNotEqual:
		compare = func(text string) bool { return text != e.Value.Raw }
	case grammar.MatchIn, grammar.MatchContains:
		compare = func(text string) bool { return strings.Contains(text, e.Value.Raw) }
	case grammar.MatchNotIn, grammar.MatchNotContains:
		compare = func(text string) bool { return !strings.Contains(text, e.Value.Raw) }
	case grammar.MatchIsEmpty:
		compare = func(text string) bool { return text == "" }
	case grammar.MatchIsNotEmpty:
		compare = func(text string) bool { return text != "" }
	default:
		return nil
	}
	for _, f := range fields {
		if f.isText && len(e.Selector.Path) == 1 && e.Selector.Path[0] == f.name {
			return func(row reflect.Value) (bool, bool) {
				text := row.FieldByIndex(f.index).String()
				return compare(text), utf8.ValidString(text)
			}
		}
	}
	return nil
}

// onText answers for the rows that a textTest can judge, and leaves the rest to the general matcher.
func onText(f filter, general matcher) matcher {
	var known reflect.Type
	var test textTest
	return func(views ...any) (bool, error) {
		row := dereferenced(views[len(views)-1])
		if row.Type() != known {
			known, test = row.Type(), textTestOf(f.tree, newExcerpts(f.names).fieldsOf(row.Type()))
		}
		if test == nil {
			return general(views...)
		}
		if matches, sure := test(row); sure {
			return matches, nil
		}
		return general(views...)
	}
}
