package model

import (
	"reflect"

	"caravan/internal/base/typecache"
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
	// format is the one that brought a key of the job file, or zero.
	format int
}

// shapes caches the fields of each struct type: these walks run on every submission.
var shapes typecache.Cache[[]shapeField]

func shapeOf(t reflect.Type) []shapeField { return shapes.Get(t, makeShape) }

func makeShape(t reflect.Type) []shapeField {
	var fields []shapeField
	for f := range t.Fields() {
		if f.IsExported() {
			fields = append(fields, shapeField{f.Index[0], f.Name, f.Tag.Get("change"), sharesMemory(f.Type.Kind()), formatOfKey(f)})
		}
	}
	return fields
}

func sharesMemory(k reflect.Kind) bool {
	return k == reflect.Pointer || k == reflect.Slice || k == reflect.Map || k == reflect.Interface || k == reflect.Struct
}
