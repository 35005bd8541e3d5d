package model

import (
	"reflect"
	"sync"
)

// The values of a field's change tag.
const (
	changeReplace = "replace"
	changeInPlace = "inplace"
	changeNested  = "nested"
	changeServer  = "server"
)

// shapeField is what copying and comparing need to know about an exported field.
type shapeField struct {
	index  int
	name   string
	change string
	shared bool // an assignment would share memory between the two values
}

// shapes caches the fields of each struct type: these walks run on every submission.
var shapes sync.Map

func shapeOf(t reflect.Type) []shapeField {
	if fields, ok := shapes.Load(t); ok {
		return fields.([]shapeField)
	}
	var fields []shapeField
	for f := range t.Fields() {
		if f.IsExported() {
			fields = append(fields, shapeField{f.Index[0], f.Name, f.Tag.Get("change"), sharesMemory(f.Type.Kind())})
		}
	}
	shapes.Store(t, fields)
	return fields
}

func sharesMemory(k reflect.Kind) bool {
	return k == reflect.Pointer || k == reflect.Slice || k == reflect.Map || k == reflect.Interface || k == reflect.Struct
}
