package model

import (
	"maps"
	"reflect"
	"slices"
)

// SameSpec reports whether two jobs ask for the same thing. It passes over what
// the server sets, but not over Stop. Nil and empty collections are the same.
func SameSpec(a, b *Job) bool { return equalValues(reflect.ValueOf(a), reflect.ValueOf(b)) }

// NeedsReplace reports whether a group's allocations must be replaced, rather
// than updated where they run, to go from one version of a job to another.
func NeedsReplace(from, to *Job, group string) bool {
	before, after := from.Group(group), to.Group(group)
	if before == nil || after == nil {
		return before != after
	}
	if from == to {
		return false
	}
	a, b := *from, *to
	a.TaskGroups, b.TaskGroups = []*TaskGroup{before}, []*TaskGroup{after}
	return replaces(reflect.ValueOf(&a), reflect.ValueOf(&b))
}

// replaces reports whether a and b differ in a field of the class "replace".
func replaces(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Pointer:
		return replaces(pointee(a), pointee(b))
	case reflect.Slice:
		return hasUnmatched(a, b) || hasUnmatched(b, a)
	}
	for _, f := range shapeOf(a.Type()) {
		x, y := a.Field(f.index), b.Field(f.index)
		if f.change == changeReplace && !equalValues(x, y) || f.change == changeNested && replaces(x, y) {
			return true
		}
	}
	return false
}

// hasUnmatched reports whether a holds a block that b has nothing to stand for.
// Order does not count, nor does a block that says nothing of the class "replace".
func hasUnmatched(a, b reflect.Value) bool {
	for i := range a.Len() {
		item, matched := a.Index(i), false
		for j := 0; j < b.Len() && !matched; j++ {
			matched = !replaces(item, b.Index((i+j)%b.Len()))
		}
		if !matched && replaces(item, reflect.Zero(item.Type())) {
			return true
		}
	}
	return false
}

func pointee(v reflect.Value) reflect.Value {
	if v.IsNil() {
		return reflect.Zero(v.Type().Elem())
	}
	return v.Elem()
}

func equalValues(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Pointer:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
		return a.Pointer() == b.Pointer() || equalValues(a.Elem(), b.Elem())
	case reflect.Struct:
		for _, f := range shapeOf(a.Type()) {
			if f.change != changeServer && !equalValues(a.Field(f.index), b.Field(f.index)) {
				return false
			}
		}
		return true
	case reflect.Slice:
		if a.Len() != b.Len() {
			return false
		}
		if a.Type().Elem().Kind() == reflect.Uint8 {
			return slices.Equal(a.Bytes(), b.Bytes())
		}
		for i := range a.Len() {
			if !equalValues(a.Index(i), b.Index(i)) {
				return false
			}
		}
		return true
	case reflect.Map:
		return equalMaps(a, b)
	case reflect.Interface:
		return equalLoose(a.Elem(), b.Elem())
	}
	return a.Equal(b)
}

func equalMaps(a, b reflect.Value) bool {
	if a.Len() != b.Len() || a.Len() == 0 {
		return a.Len() == b.Len()
	}
	if text, ok := a.Interface().(map[string]string); ok {
		return maps.Equal(text, b.Interface().(map[string]string))
	}
	for key, item := range a.Seq2() {
		if other := b.MapIndex(key); !other.IsValid() || !equalValues(item, other) {
			return false
		}
	}
	return true
}

// equalLoose compares free-form values by meaning, since JSON and CBOR give
// back other types for numbers and lists than they were given.
func equalLoose(a, b reflect.Value) bool {
	if a.Kind() == reflect.Interface {
		a = a.Elem()
	}
	if b.Kind() == reflect.Interface {
		b = b.Elem()
	}
	if x, isNumber := looseNumber(a); isNumber {
		y, isNumber := looseNumber(b)
		return isNumber && x == y
	}
	if a.Kind() != b.Kind() {
		return false
	}
	switch a.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Slice:
		same := a.Len() == b.Len()
		for i := 0; same && i < a.Len(); i++ {
			same = equalLoose(a.Index(i), b.Index(i))
		}
		return same
	case reflect.Map:
		if a.Len() != b.Len() || a.Type().Key() != b.Type().Key() {
			return false
		}
		for key, item := range a.Seq2() {
			if other := b.MapIndex(key); !other.IsValid() || !equalLoose(item, other) {
				return false
			}
		}
		return true
	}
	return a.Equal(b)
}

func looseNumber(v reflect.Value) (float64, bool) {
	switch {
	case v.CanInt():
		return float64(v.Int()), true
	case v.CanUint():
		return float64(v.Uint()), true
	case v.CanFloat():
		return v.Float(), true
	}
	return 0, false
}
