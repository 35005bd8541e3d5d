package model

import (
	"maps"
	"reflect"
)

// Copy returns a value that shares no exported memory with v.
func Copy[T any](v T) T {
	unshare(reflect.ValueOf(&v).Elem())
	return v
}

// unshare replaces everything that v refers to with a copy.
func unshare(v reflect.Value) {
	if v.Kind() == reflect.Struct {
		for _, f := range shapeOf(v.Type()) {
			if f.shared {
				unshare(v.Field(f.index))
			}
		}
		return
	}
	if !sharesMemory(v.Kind()) || v.IsNil() {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(copyOf(v.Elem()).Addr())
	case reflect.Interface:
		if sharesMemory(v.Elem().Kind()) {
			v.Set(copyOf(v.Elem()))
		}
	case reflect.Slice:
		items := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(items, v)
		if sharesMemory(v.Type().Elem().Kind()) {
			for i := range items.Len() {
				unshare(items.Index(i))
			}
		}
		v.Set(items)
	case reflect.Map:
		if text, ok := v.Interface().(map[string]string); ok {
			v.Set(reflect.ValueOf(maps.Clone(text)))
			return
		}
		items := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, item := range v.Seq2() {
			items.SetMapIndex(key, copyOf(item))
		}
		v.Set(items)
	}
}

func copyOf(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	unshare(c)
	return c
}

// dropNulls removes the nulls that JSON may put among a list or map of blocks.
func dropNulls(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			dropNulls(v.Elem())
		}
	case reflect.Struct:
		for _, f := range shapeOf(v.Type()) {
			if f.shared {
				dropNulls(v.Field(f.index))
			}
		}
	case reflect.Slice:
		if v.Len() == 0 || v.Type().Elem().Kind() != reflect.Pointer {
			return
		}
		kept := 0
		for i := range v.Len() {
			if item := v.Index(i); !item.IsNil() {
				dropNulls(item)
				v.Index(kept).Set(item)
				kept++
			}
		}
		v.SetLen(kept)
	case reflect.Map:
		if v.Len() == 0 || v.Type().Elem().Kind() != reflect.Pointer {
			return
		}
		for key, item := range v.Seq2() {
			if item.IsNil() {
				v.SetMapIndex(key, reflect.Value{})
			}
		}
	}
}
