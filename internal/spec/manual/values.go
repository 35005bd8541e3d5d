package manual

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"caravan/internal/spec/config"
)

var (
	durationType = reflect.TypeFor[time.Duration]()
	bytesType    = reflect.TypeFor[config.Bytes]()
)

// blockType returns the struct that a field holds one or many of, or nil for an attribute.
func blockType(t reflect.Type) (inner reflect.Type, repeats bool) {
	repeats = t.Kind() == reflect.Slice || t.Kind() == reflect.Map
	if repeats {
		t = t.Elem()
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil, false
	}
	return t, repeats
}

// labelField returns the index of the field that takes a block's label, or -1.
func labelField(t reflect.Type) int {
	for field := range t.Fields() {
		if strings.HasSuffix(field.Tag.Get("hcl"), ",label") {
			return field.Index[0]
		}
	}
	return -1
}

// firstStruct returns the first block that a field holds, or an empty one.
func firstStruct(v reflect.Value, t reflect.Type) reflect.Value {
	switch {
	case v.Kind() == reflect.Struct:
		return v
	case v.Kind() == reflect.Pointer && !v.IsNil():
		return v.Elem()
	case v.Kind() == reflect.Slice && v.Len() > 0:
		return firstStruct(v.Index(0), t)
	}
	return reflect.Zero(t)
}

func typeName(t reflect.Type) string {
	switch t {
	case durationType:
		return "duration"
	case bytesType:
		return "size"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return typeName(t.Elem())
	case reflect.Slice:
		return "list of " + plural(typeName(t.Elem()))
	case reflect.Map:
		return "map of " + plural(typeName(t.Elem()))
	case reflect.Interface:
		return "value"
	case reflect.String:
		return "string"
	case reflect.Bool:
		return "boolean"
	}
	return "number"
}

// plural turns "string" into "strings", and "list of strings" into "lists of strings".
func plural(kind string) string {
	first, rest, _ := strings.Cut(kind, " ")
	return strings.TrimSpace(first + "s " + rest)
}

// literal writes a default as a code span in HCL. It is empty for a value that is not set.
func literal(v reflect.Value) string {
	if v.IsZero() && v.Kind() != reflect.Bool {
		return ""
	}
	return "`" + hclText(reflect.Indirect(v)) + "`"
}

func hclText(v reflect.Value) string {
	switch {
	case v.Type() == durationType:
		return strconv.Quote(shortDuration(time.Duration(v.Int())))
	case v.Type() == bytesType && v.Int()%1e9 == 0:
		return fmt.Sprintf(`"%dGB"`, v.Int()/1e9)
	case v.Type() == bytesType && v.Int()%1e6 == 0:
		return fmt.Sprintf(`"%dMB"`, v.Int()/1e6)
	case v.Kind() == reflect.String:
		return strconv.Quote(v.String())
	case v.Kind() == reflect.Slice:
		items := make([]string, v.Len())
		for i := range items {
			items[i] = hclText(v.Index(i))
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return fmt.Sprint(v.Interface())
}

// shortDuration writes "1h" for "1h0m0s".
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
