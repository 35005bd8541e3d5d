package codec

import (
	"reflect"
	"strconv"
)

// formatOf reads a field's format tag. A field without one is of the first format.
func formatOf(f reflect.StructField) int {
	format, _ := strconv.Atoi(f.Tag.Get("format"))
	return max(1, format)
}

// Newer finds a field in v that is set, and that a format does not have. It
// returns the field's name and the format that brought it, or "" and zero.
func Newer(v any, format int) (name string, since int) {
	eachNewer(reflect.ValueOf(v), format, func(owner reflect.Value, f *field) {
		name, since = owner.Type().Name()+"."+f.name, f.format
	})
	return name, since
}

// DropNewer clears the fields that a format does not have, in the value that v points to.
func DropNewer(v any, format int) {
	eachNewer(reflect.ValueOf(v), format, func(owner reflect.Value, f *field) {
		if value := f.of(owner); value.CanSet() {
			value.SetZero()
		}
	})
}

func eachNewer(v reflect.Value, format int, visit func(owner reflect.Value, f *field)) {
	s := shapeOf(v.Type())
	if s.foreign || s.isTime || s.kind != reflect.Struct && s.elem == nil {
		return
	}
	switch s.kind {
	case reflect.Struct:
		for i := range s.fields {
			f := &s.fields[i]
			switch value := f.of(v); {
			case value.IsZero():
			case f.format > format:
				visit(v, f)
			default:
				eachNewer(value, format, visit)
			}
		}
	case reflect.Pointer:
		if !v.IsNil() {
			eachNewer(v.Elem(), format, visit)
		}
	default:
		for _, item := range v.Seq2() {
			eachNewer(item, format, visit)
		}
	}
}

// Field describes one stored field.
type Field struct {
	// Name is the struct's and the field's, such as "Job.ID".
	Name string
	// Type says how it is written, such as "[]string".
	Type string
}

// Fields lists the fields that values of a type are stored with in a format, at every depth, each once.
func Fields(t reflect.Type, format int) (fields []Field) {
	seen := map[reflect.Type]bool{}
	var describe func(t reflect.Type) string
	describe = func(t reflect.Type) string {
		s := shapeOf(t)
		switch {
		case s.isTime:
			return "time"
		case s.foreign:
			return t.String()
		case s.kind == reflect.Pointer:
			return "*" + describe(t.Elem())
		case s.kind == reflect.Slice:
			return "[]" + describe(t.Elem())
		case s.kind == reflect.Map:
			return "map[string]" + describe(t.Elem())
		case s.kind != reflect.Struct:
			return s.kind.String()
		case seen[t]:
			return t.Name()
		}
		seen[t] = true
		for _, f := range s.fields {
			if f.format <= format {
				written := describe(t.FieldByIndex(f.index).Type)
				fields = append(fields, Field{t.Name() + "." + f.name, written})
			}
		}
		return t.Name()
	}
	describe(t)
	return fields
}
