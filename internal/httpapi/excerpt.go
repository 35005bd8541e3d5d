package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// excerpts encodes only those fields of rows that a filter names, each as it is in the row's whole JSON.
// One that JSON leaves out while it is empty is there all the same, or the filter would fail on such a row.
type excerpts struct {
	names []string
	// byType is nil for a type that has to be encoded whole.
	byType  map[reflect.Type][]excerptField
	buffer  bytes.Buffer
	encoder *json.Encoder
}

type excerptField struct {
	name   string
	label  []byte // the quoted name and a colon
	index  []int
	isText bool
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
		if seen[name] || strings.Contains(option, "string") {
			return nil
		}
		seen[name] = true
		label, _ := json.Marshal(name) // a string always encodes
		fields = append(fields, excerptField{name, append(label, ':'), f.Index, f.Type == reflect.TypeFor[string]()})
	}
	return fields
}

func dereferenced(row any) reflect.Value {
	value := reflect.ValueOf(row)
	for value.Kind() == reflect.Pointer && !value.IsNil() {
		value = value.Elem()
	}
	return value
}

// of returns a row's excerpt, which is good until the next call.
func (e *excerpts) of(row any) ([]byte, error) {
	value := dereferenced(row)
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
		if e.buffer.Len() > 1 {
			e.buffer.WriteByte(',')
		}
		e.buffer.Write(f.label)
		if err := e.encoder.Encode(value.FieldByIndex(f.index).Addr().Interface()); err != nil {
			return nil, err
		}
	}
	e.buffer.WriteByte('}')
	return e.buffer.Bytes(), nil
}
