package store

import (
	"encoding/binary"
	"hash/fnv"
	"strings"
)

// Key orders the rows of an index. Unused parts stay empty.
type Key [3]string

func (k *Key) compare(other *Key) int {
	for i := range k {
		if c := strings.Compare(k[i], other[i]); c != 0 {
			return c
		}
	}
	return 0
}

// start is how a key begins, as numbers. Those settle most comparisons with no pointer to follow,
// for the search or for the collector.
type start struct{ high, middle, low uint64 }

func (s start) less(other start) bool {
	if s.high != other.high {
		return s.high < other.high
	}
	if s.middle != other.middle {
		return s.middle < other.middle
	}
	return s.low < other.low
}

func startOf(parts []string) start {
	var bytes [24]byte
	at := 0
	for _, part := range parts {
		part = part[:min(len(part), len(bytes)-at)]
		// A zero byte ends a part. One within a part must sort after every such end.
		if zero := strings.IndexByte(part, 0); zero >= 0 {
			for at += copy(bytes[at:], part[:zero+1]); at < len(bytes); at++ {
				bytes[at] = 0xff
			}
			break
		}
		at = min(len(bytes), at+copy(bytes[at:], part)+1)
	}
	return start{binary.BigEndian.Uint64(bytes[:]), binary.BigEndian.Uint64(bytes[8:]), binary.BigEndian.Uint64(bytes[16:])}
}

func (x *index) startOf(key *Key) start {
	if !x.grouped {
		return startOf(key[:])
	}
	rest, group := startOf(key[1:]), fnv.New64a()
	_, _ = group.Write([]byte(key[0])) // a hash never fails
	return start{group.Sum64(), rest.high, rest.middle}
}

// place is where a key stands in an index: by its start, and then by all of it.
type place struct {
	start start
	key   Key
}

func (x *index) placeOf(key Key) place { return place{x.startOf(&key), key} }
