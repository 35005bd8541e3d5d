// Package store holds the servers' replicated tables.
//
// A State never changes, so readers take no lock. A Txn builds the next State
// privately; its Commit is the set of changed rows that the Raft log carries.
// Rows are shared between states: copy one, change the copy, and Put that.
package store

import (
	"iter"
	"strings"

	"caravan/internal/model"
)

// table is what the store knows of a table whatever its row type.
type table struct {
	id      int
	name    string
	indexes []*index // the primary one first
	newRow  func() any
	// level is the first format that has the table.
	level int
}

type index struct {
	slot int
	key  func(row any) Key
	// grouped orders the key's first part by its hash.
	grouped bool
}

// schema numbers the tables as their variables are initialised, and is fixed after that.
// The numbers are never stored.
var schema struct {
	tables  []*table
	indexes []*index // by slot
}

func tableNamed(name string) *table {
	for _, t := range schema.tables {
		if t.name == name {
			return t
		}
	}
	return nil
}

// Reader is a State, a Txn or a Watch.
type Reader interface {
	// Index is the number of the latest request that the reader holds.
	Index() uint64
	tree(t *table, slot int, within bounds) *tree
	tableIndex(t *table) uint64
}

// bounds says which keys a read concerns. The zero value is all.
type bounds struct {
	key Key
	// exact is how many of its parts a key shares, and prefix begins its next one.
	exact  int
	prefix string
}

// Index finds the rows of a table in one order.
type Index[T any] struct {
	table *table
	slot  int
}

// Table is a set of rows, and their primary index.
type Table[T any] struct{ Index[T] }

// NewTable declares a table, as a variable of a package. Its name is stored, and so can never change.
// That is all it takes for the log, snapshots and format.txt to hold its rows.
func NewTable[T any](name string, key func(*T) Key) Table[T] {
	if tableNamed(name) != nil {
		panic("store: there are two tables named " + name)
	}
	t := &table{id: len(schema.tables), name: name, level: 1, newRow: func() any { return new(T) }}
	schema.tables = append(schema.tables, t)
	return Table[T]{NewIndex(Table[T]{Index[T]{table: t}}, key)}
}

// Since says that a table is new in a format.
func (t Table[T]) Since(level int) Table[T] {
	t.table.level = level
	return t
}

// NewIndex declares a further order of a table. No two rows may share a key,
// and a row whose key is the zero Key is left out.
func NewIndex[T any](t Table[T], key func(*T) Key) Index[T] {
	return addIndex(t, key, false)
}

func addIndex[T any](t Table[T], key func(*T) Key, grouped bool) Index[T] {
	x := &index{len(schema.indexes), func(row any) Key { return key(row.(*T)) }, grouped}
	schema.indexes, t.table.indexes = append(schema.indexes, x), append(t.table.indexes, x)
	return Index[T]{t.table, x.slot}
}

func keyOf(parts []string) (key Key) {
	copy(key[:], parts)
	return key
}

// Get returns the row with this key, or nil.
func (x Index[T]) Get(r Reader, parts ...string) *T {
	key := keyOf(parts)
	row, _ := r.tree(x.table, x.slot, bounds{key: key, exact: len(key)}).get(key).(*T)
	return row
}

// All yields in order the rows whose key begins with these parts. A Txn must
// not write to the table meanwhile: use List for that.
func (x Index[T]) All(r Reader, parts ...string) iter.Seq[*T] {
	return x.scan(r, keyOf(parts), len(parts), "")
}

// Prefixed is All, where the last part need only begin the key's part.
func (x Index[T]) Prefixed(r Reader, parts ...string) iter.Seq[*T] {
	last := len(parts) - 1
	return x.scan(r, keyOf(parts), last, parts[last])
}

func (x Index[T]) scan(r Reader, from Key, exact int, prefix string) iter.Seq[*T] {
	rows, keyOf := r.tree(x.table, x.slot, bounds{from, exact, prefix}), schema.indexes[x.slot].key
	return func(yield func(*T) bool) {
		rows.ascend(from, func(row any) bool {
			var key Key
			if exact > 0 || prefix != "" {
				key = keyOf(row)
			}
			for i := range exact {
				if key[i] != from[i] {
					return false
				}
			}
			return (prefix == "" || strings.HasPrefix(key[exact], prefix)) && yield(row.(*T))
		})
	}
}

// From yields in order every row whose key is not below this one.
func (x Index[T]) From(r Reader, parts ...string) iter.Seq[*T] {
	return x.scan(r, keyOf(parts), 0, "")
}

// List returns what All yields. It is never nil.
func (x Index[T]) List(r Reader, parts ...string) []*T {
	rows := []*T{}
	for row := range x.All(r, parts...) {
		rows = append(rows, row)
	}
	return rows
}

// First returns the first row that All yields, or nil.
func (x Index[T]) First(r Reader, parts ...string) *T {
	for row := range x.All(r, parts...) {
		return row
	}
	return nil
}

// Len returns the number of rows in the index.
func (x Index[T]) Len(r Reader) int { return r.tree(x.table, x.slot, bounds{}).rows }

// LastChange returns the index of the latest request that changed the table.
func (t Table[T]) LastChange(r Reader) uint64 { return r.tableIndex(t.table) }

// Put adds a row or replaces the one with its key, and takes it over. A row
// that embeds model.Indexes has them set.
func (t Table[T]) Put(tx *Txn, row *T) {
	key := t.table.indexes[0].key(row)
	old := tx.set(t.table, key, row)
	if stamped, ok := any(row).(indexed); ok {
		created := tx.index
		if old != nil {
			created = old.(indexed).RowIndexes().CreateIndex
		}
		*stamped.RowIndexes() = model.Indexes{CreateIndex: created, ModifyIndex: tx.index}
	}
	tx.reindex(t.table, old, row)
	tx.record(t.table, key, old, row)
}

type indexed interface{ RowIndexes() *model.Indexes }

// Delete removes the row with this key and returns it, or nil if there is none.
func (t Table[T]) Delete(tx *Txn, parts ...string) *T {
	row := t.Get(tx, parts...)
	if row != nil {
		tx.write(t.table, keyOf(parts), nil)
	}
	return row
}

// Changed returns the rows before and after a change, if it is to this table.
// One of them is nil when the row was added or deleted.
func (t Table[T]) Changed(c Change) (before, after *T, ok bool) {
	if c.table != t.table {
		return nil, nil, false
	}
	before, _ = c.Old.(*T)
	after, _ = c.New.(*T)
	return before, after, true
}
