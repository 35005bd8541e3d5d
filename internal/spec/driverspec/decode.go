package driverspec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"caravan/internal/base/suggest"
	"caravan/internal/spec/syntax"
)

// decoder reads a config block with the decoder of job files, and says which key each problem belongs to.
type decoder struct {
	beforeInterpolation bool // then "${...}" may stand for a number or boolean
	problems            []Problem
}

func (d *decoder) add(path, format string, args ...any) *Problem {
	key, _, _ := strings.Cut(path, ".")
	d.problems = append(d.problems, Problem{Key: key, Message: fmt.Sprintf(format, args...)})
	return &d.problems[len(d.problems)-1]
}

// decode fills the struct that into points to.
func (d *decoder) decode(config map[string]any, into any) {
	for _, top := range bodyOf(config) {
		pathOf := func(item *syntax.Item) string {
			if item == top {
				return top.Key
			}
			return top.Key + "." + item.Key
		}
		loose := syntax.Decoder{
			Overlay: true, Placeholders: d.beforeInterpolation, LoneItems: top.Key == "entrypoint",
			Special: func(item *syntax.Item, block any) bool {
				path := pathOf(item)
				field, known := syntax.Fields(block)[item.Key]
				switch {
				case !known:
					keys := slices.Collect(maps.Keys(syntax.Fields(block)))
					d.add(path, "unknown key %q%s", path, suggest.Hint(item.Key, keys)).unknown = true
				case field.Tag.Get("ignored") != "":
					d.add(path, "%s has no effect in Caravan", path).Ignored = true
				}
				list, isList := item.Value.([]any)
				return !known || isList && len(list) == 0 && field.Type.Kind() == reflect.Slice // an empty list counts as not set
			},
		}
		loose.Decode(syntax.Body{top}, into)
		for _, p := range loose.Problems {
			if !strings.Contains(p.Message, top.Key+" must") {
				p.Message = top.Key + ": " + p.Message
			}
			d.add(top.Key, "%s", p.Message)
		}
	}
}

func bodyOf(object map[string]any) syntax.Body {
	body := make(syntax.Body, 0, len(object))
	for _, key := range slices.Sorted(maps.Keys(object)) {
		body = append(body, &syntax.Item{Key: key, Value: treeOf(object[key]), Assigned: true})
	}
	return body
}

// treeOf turns what JSON, CBOR or a job file gave into one of the values that a syntax.Item holds.
func treeOf(value any) any {
	switch value := value.(type) {
	case map[string]any:
		return bodyOf(value)
	case int, uint64, fmt.Stringer:
		return fmt.Sprint(value)
	}
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		return value
	}
	items := make([]any, list.Len())
	for i := range items {
		items[i] = treeOf(list.Index(i).Interface())
	}
	return items
}
