package driverspec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"caravan/internal/base/suggest"
)

// schemas caches each struct type's fields by key.
var schemas sync.Map

func schemaOf(t reflect.Type) map[string]reflect.StructField {
	if schema, ok := schemas.Load(t); ok {
		return schema.(map[string]reflect.StructField)
	}
	schema := map[string]reflect.StructField{}
	for field := range t.Fields() {
		schema[field.Tag.Get("hcl")] = field
		if alias := field.Tag.Get("alias"); alias != "" {
			schema[alias] = field
		}
	}
	schemas.Store(t, schema)
	return schema
}

type decoder struct {
	beforeInterpolation bool // then "${...}" may stand for a number or boolean
	problems            []Problem
}

func (d *decoder) add(path, format string, args ...any) *Problem {
	key, _, _ := strings.Cut(path, ".")
	d.problems = append(d.problems, Problem{Key: key, Message: fmt.Sprintf(format, args...)})
	return &d.problems[len(d.problems)-1]
}

func (d *decoder) object(prefix string, object map[string]any, into reflect.Value) {
	schema := schemaOf(into.Type())
	for _, key := range slices.Sorted(maps.Keys(object)) {
		path := prefix + key
		field, known := schema[key]
		if !known {
			d.add(path, "unknown key %q%s", path, suggest.Hint(key, slices.Collect(maps.Keys(schema)))).unknown = true
			continue
		}
		if field.Tag.Get("ignored") != "" {
			d.add(path, "%s has no effect in Caravan", path).Ignored = true
		}
		d.value(path, object[key], into.Field(field.Index[0]))
	}
}

func (d *decoder) value(path string, value any, into reflect.Value) {
	if value == nil {
		return
	}
	switch into.Kind() {
	case reflect.Struct:
		for _, object := range d.objects(path, value) {
			d.object(path+".", object, into)
		}
	case reflect.Map:
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		for _, object := range d.objects(path, value) {
			for key, item := range object {
				element := reflect.New(into.Type().Elem()).Elem()
				d.value(path+"."+key, item, element)
				into.SetMapIndex(reflect.ValueOf(key), element)
			}
		}
	case reflect.Slice:
		items, isList := list(value)
		if !isList && into.Type().Elem().Kind() != reflect.Struct && path != "entrypoint" {
			d.add(path, `%s must be a list, such as ["a", "b"]`, path)
			return
		}
		for _, item := range items {
			element := reflect.New(into.Type().Elem()).Elem()
			d.value(path, item, element)
			into.Set(reflect.Append(into, element))
		}
	default:
		d.scalar(path, value, into)
	}
}

func (d *decoder) scalar(path string, value any, into reflect.Value) {
	var text string
	switch v := value.(type) {
	case string:
		text = v
	case float64:
		text = strconv.FormatFloat(v, 'f', -1, 64)
	case bool, int, int64, uint64, fmt.Stringer:
		text = fmt.Sprint(v)
	default:
		d.add(path, "%s must be a single value, not a list or block", path)
		return
	}
	switch {
	case into.Kind() == reflect.String:
		into.SetString(text)
	case d.beforeInterpolation && strings.Contains(text, "${"):
	case into.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(text)
		if err != nil {
			d.add(path, "%s must be true or false, not %q", path, text)
		}
		into.SetBool(b)
	default:
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			d.add(path, "%s must be a whole number, not %q", path, text)
		}
		into.SetInt(n)
	}
}

func (d *decoder) objects(path string, value any) []map[string]any {
	items, _ := list(value)
	objects := make([]map[string]any, 0, len(items))
	for _, item := range items {
		object, ok := item.(map[string]any)
		if !ok {
			d.add(path, "%s must be a block, such as %s { ... }", path, path)
			return nil
		}
		objects = append(objects, object)
	}
	return objects
}

// list returns a list's items, or any other value as the only item.
func list(value any) (items []any, isList bool) {
	if items, ok := value.([]any); ok {
		return items, true
	}
	v := reflect.ValueOf(value)
	if v.Kind() != reflect.Slice {
		return []any{value}, false
	}
	for i := range v.Len() {
		items = append(items, v.Index(i).Interface())
	}
	return items, true
}
