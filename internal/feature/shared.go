package feature

import (
	"bytes"
	"fmt"
	"iter"

	"caravan/internal/base/codec"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

// Shared is a table whose rows the other regions copy from the authoritative one.
type Shared struct {
	Name string
	// NeedsACLs says that it is copied only between regions that have ACLs on.
	NeedsACLs  bool
	LastChange func(r store.Reader) uint64
	// Export returns the keys of all shared rows, and those of the rows that changed after an index, encoded.
	Export func(r store.Reader, since uint64) (keys []string, rows [][]byte, err error)
	// Import stores such a row, unless it is stored as it is.
	Import func(tx *store.Txn, row []byte) error
	// Remove deletes the row of a key, which Keys has listed, unless something in this region still needs it.
	Keys   func(r store.Reader) []string
	Remove func(tx *store.Txn, key string)
}

// Sharing says how a table is shared. Its rows embed model.Indexes, and its key has one part.
type Sharing[T any] struct {
	Table     store.Table[T]
	Key       func(*T) string
	NeedsACLs bool
	// Only, if set, picks the rows that are shared.
	Only func(*T) bool
	// MakeRoom, if set, removes what would clash with a row that arrives.
	MakeRoom func(tx *store.Txn, row *T)
	// Remove, if set, replaces a plain delete.
	Remove func(tx *store.Txn, key string)
}

// As declares the table under a name that all regions know it by.
func (s Sharing[T]) As(name string) Shared {
	shared := Shared{
		Name: name, NeedsACLs: s.NeedsACLs, LastChange: s.Table.LastChange, Export: s.export, Import: s.store, Keys: s.keys, Remove: s.Remove,
	}
	if s.Remove == nil {
		shared.Remove = func(tx *store.Txn, key string) { s.Table.Delete(tx, key) }
	}
	return shared
}

func indexesOf(row any) *model.Indexes {
	return row.(interface{ RowIndexes() *model.Indexes }).RowIndexes()
}

func (s Sharing[T]) rows(r store.Reader) iter.Seq[*T] {
	return httpapi.Where(s.Table.All(r), func(row *T) bool { return s.Only == nil || s.Only(row) })
}

func (s Sharing[T]) keys(r store.Reader) (keys []string) {
	for row := range s.rows(r) {
		keys = append(keys, s.Key(row))
	}
	return keys
}

func (s Sharing[T]) export(r store.Reader, since uint64) (keys []string, rows [][]byte, err error) {
	for row := range s.rows(r) {
		if indexesOf(row).ModifyIndex > since {
			data, err := codec.Marshal(row)
			if err != nil {
				return nil, nil, err
			}
			rows = append(rows, data)
		}
	}
	return s.keys(r), rows, nil
}

func (s Sharing[T]) store(tx *store.Txn, data []byte) error {
	row := new(T)
	// A field that this release does not know might restrict something.
	if err := codec.UnmarshalStrict(data, row); err != nil {
		return fmt.Errorf("upgrade this region's servers, since they cannot read a row: %w", err)
	}
	if s.Only != nil && !s.Only(row) {
		return nil
	}
	if current := s.Table.Get(tx, s.Key(row)); current != nil {
		*indexesOf(row) = *indexesOf(current)
		was, errWas := codec.MarshalSorted(current)
		is, errIs := codec.MarshalSorted(row)
		if errWas == nil && errIs == nil && bytes.Equal(was, is) {
			return nil
		}
	}
	if s.MakeRoom != nil {
		s.MakeRoom(tx, row)
	}
	s.Table.Put(tx, row)
	return nil
}
