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
	rows := r.tree(g.index.table, g.index.slot, bounds{key: Key{group}, exact: 1})
	return func(yield func(*T) bool) {
		x := rows.index
		hash := x.startOf(&Key{group}).high
		rows.ascend(Key{group}, func(row any) bool {
			key := x.key(row)
			if key[0] == group {
				return yield(row.(*T))
			}
			return x.startOf(&key).high == hash // the rows of groups with one hash are mixed
		})
	}
}

// List returns what All yields.
func (g Groups[T]) List(r Reader, group string) []*T { return slices.Collect(g.All(r, group)) }

// Every yields all rows, with those of a group together.
func (g Groups[T]) Every(r Reader) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		r.tree(g.index.table, g.index.slot, bounds{}).scan(func(row any) bool { return yield(row.(*T)) })
	}
}
