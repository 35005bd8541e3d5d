package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/go-bexpr/grammar"
)

// namesIn lists the first part of each selector of a filter.
func namesIn(expression grammar.Expression) (names []string) {
	first := func(s grammar.Selector) []string { return s.Path[:min(1, len(s.Path))] }
	switch e := expression.(type) {
	case *grammar.UnaryExpression:
		names = namesIn(e.Operand)
	case *grammar.BinaryExpression:
		names = slices.Concat(namesIn(e.Left), namesIn(e.Right))
	case *grammar.MatchExpression:
		names = first(e.Selector)
	case *grammar.CollectionExpression:
		names = slices.Concat(first(e.Selector), namesIn(e.Inner))
	}
	return names
}

// excerpts encodes only those fields of rows that a filter names, each as it is in the row's whole JSON.
type excerpts struct {
	names []string
	// byType is nil for a type that has to be encoded whole.
	byType  map[reflect.Type][]excerptField
	buffer  bytes.Buffer
	encoder *json.Encoder
}

type excerptField struct {
	label     []byte // the quoted name and a colon
	index     []int
	omitEmpty bool
}

func newExcerpts(names []string) *excerpts {
	e := &excerpts{names: names, byType: map[reflect.Type][]excerptField{}}
	e.encoder = json.NewEncoder(&e.buffer)
	return e
}

// fieldsOf returns nil unless a type is a plain struct, whose JSON follows from its fields.
func (e *excerpts) fieldsOf(t reflect.Type) []excerptField {
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return nil
	}
	fields, seen := []excerptField{}, map[string]bool{}
	for _, f := range reflect.VisibleFields(t) {
		tag := f.Tag.Get("json")
		name, option, _ := strings.Cut(tag, ",")
		name = cmp.Or(name, f.Name)
		if f.Anonymous && (tag != "" || f.Type.Kind() != reflect.Struct) {
			return nil
		}
		if f.Anonymous || !f.IsExported() || tag == "-" || !slices.Contains(e.names, name) {
			continue
		}
		if seen[name] || option != "" && option != "omitempty" {
			return nil
		}
		seen[name] = true
		label, _ := json.Marshal(name) // a string always encodes
		fields = append(fields, excerptField{append(label, ':'), f.Index, option != ""})
	}
	return fields
}

// of returns a row's excerpt, which is good until the next call.
func (e *excerpts) of(row any) ([]byte, error) {
	value := reflect.ValueOf(row)
	for value.Kind() == reflect.Pointer && !value.IsNil() {
		value = value.Elem()
	}
	fields, known := e.byType[value.Type()]
	if !known {
		fields = e.fieldsOf(value.Type())
		e.byType[value.Type()] = fields
	}
	e.buffer.Reset()
	if fields == nil || !value.CanAddr() {
		err := e.encoder.Encode(row)
		return e.buffer.Bytes(), err
	}
	e.buffer.WriteByte('{')
	for _, f := range fields {
		field := value.FieldByIndex(f.index)
		if f.omitEmpty && isEmpty(field) {
			continue
		}
		if e.buffer.Len() > 1 {
			e.buffer.WriteByte(',')
		}
		e.buffer.Write(f.label)
		if err := e.encoder.Encode(field.Addr().Interface()); err != nil {
			return nil, err
		}
	}
	e.buffer.WriteByte('}')
	return e.buffer.Bytes(), nil
}

// isEmpty is the rule of JSON's omitempty.
func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Array, reflect.Map, reflect.Slice:
		return v.Len() == 0
	case reflect.Struct:
		return false
	}
	return v.IsZero()
}
