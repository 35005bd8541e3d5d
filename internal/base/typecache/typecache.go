// Package typecache remembers what reflection has found out about each type.
package typecache

import (
	"reflect"
	"sync"
)

// Cache holds one value for each type. The zero value is ready, and safe for concurrent use.
type Cache[V any] struct{ values sync.Map }

// Get returns the value of a type, and makes it on first use. Callers that race all get the same one.
func (c *Cache[V]) Get(t reflect.Type, build func(reflect.Type) V) V {
	value, known := c.values.Load(t)
	if !known {
		value, _ = c.values.LoadOrStore(t, build(t))
	}
	return value.(V)
}

// Known returns the value of a type, if it has been made.
func (c *Cache[V]) Known(t reflect.Type) (V, bool) {
	stored, _ := c.values.Load(t)
	value, known := stored.(V)
	return value, known
}
