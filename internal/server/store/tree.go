package store

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"strings"

	"github.com/tidwall/btree"
)

// Key orders the rows of an index. Unused parts stay empty.
type Key [3]string

// entry is a row in a tree. It holds only the start of its key, as numbers:
// those settle most comparisons with no pointer to follow, for the search or for the collector.
type entry struct {
	start [3]uint64
	// row is a *Key in an entry that is only searched for.
	row any
}

func entryOf(key Key, row any) entry {
	var start [24]byte
	at := 0
	for _, part := range key {
		part = part[:min(len(part), len(start)-at)]
		// A zero byte ends a part. One within a part must sort after every such end.
		if zero := strings.IndexByte(part, 0); zero >= 0 {
			for at += copy(start[at:], part[:zero+1]); at < len(start); at++ {
				start[at] = 0xff
			}
			break
		}
		at = min(len(start), at+copy(start[at:], part)+1)
	}
	return entry{[3]uint64{binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint64(start[8:]), binary.BigEndian.Uint64(start[16:])}, row}
}

func (x index) entry(key Key, row any) entry {
	if !x.grouped {
		return entryOf(key, row)
	}
	e, group := entryOf(Key{key[1], key[2]}, row), fnv.New64a()
	_, _ = group.Write([]byte(key[0])) // a hash never fails
	e.start = [3]uint64{group.Sum64(), e.start[0], e.start[1]}
	return e
}

func (x index) probe(key Key) entry { return x.entry(key, &key) }

func (x index) compare(a, b entry) int {
	for i := range a.start {
		if a.start[i] != b.start[i] {
			return cmp.Compare(a.start[i], b.start[i])
		}
	}
	first, second := x.keyOf(a), x.keyOf(b)
	for i := range first {
		if c := strings.Compare(first[i], second[i]); c != 0 {
			return c
		}
	}
	return 0
}

func (x index) keyOf(e entry) Key {
	if key, searched := e.row.(*Key); searched {
		return *key
	}
	return x.key(e.row)
}

type tree = btree.BTreeG[entry]

func (x index) newTree() *tree {
	// Narrow nodes, since each commit copies the nodes that it touches.
	return btree.NewBTreeGOptions(func(a, b entry) bool { return x.compare(a, b) < 0 }, btree.Options{Degree: 8, NoLocks: true})
}
