package store

import (
	"iter"
	"slices"
)

// Groups finds the rows that have one first part of their key.
type Groups[T any] struct{ index Index[T] }

// NewGroups is NewIndex for a first part so long that it would fill an entry's start.
func NewGroups[T any](t Table[T], key func(*T) Key) Groups[T] {
	return Groups[T]{addIndex(t, key, true)}
}

// All yields a group's rows in order.
func (g Groups[T]) All(r Reader, group string) iter.Seq[*T] {
	rows, x := r.tree(g.index.table, g.index.slot, bounds{key: Key{group}, exact: 1}), schema.indexes[g.index.slot]
	return func(yield func(*T) bool) {
		from := x.probe(Key{group})
		rows.Ascend(from, func(e entry) bool {
			return e.start[0] == from.start[0] && (x.key(e.row)[0] != group || yield(e.row.(*T)))
		})
	}
}

// List returns what All yields.
func (g Groups[T]) List(r Reader, group string) []*T { return slices.Collect(g.All(r, group)) }

// Every yields all rows, with those of a group together.
func (g Groups[T]) Every(r Reader) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		r.tree(g.index.table, g.index.slot, bounds{}).Scan(func(e entry) bool { return yield(e.row.(*T)) })
	}
}
