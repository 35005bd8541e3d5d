package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/s2"

	"caravan/internal/base/codec"
	"caravan/internal/model"
)

// An entry is its level, a flag for compression, the stamps of the state it
// was built on and of the one it makes, and then a rowHeader and a row for
// each change. A checksum of all that ends it.
const entryHeaderSize = 1 + 1 + 8 + 8

// Entries smaller than this fit a disk page anyway.
const compressAbove = 2048

// An entry of more than manyRows is likely to have rows that share values.
const manyRows = 64

type rowHeader struct {
	Table string
	Index uint64
	// Deleted is the key of a deleted row. No row follows it.
	Deleted *Key
	Like    *likeness `format:"2"`
}

// ErrStale marks an entry that was built on a state that never came to be. It is void.
var ErrStale = errors.New("the entry was built on another state")

// NewerError is data in a format above NewestLevel.
type NewerError struct{ Level int }

func (e *NewerError) Error() string {
	return fmt.Sprintf("it has format level %d, and this version of Caravan reads up to %d: run a newer version", e.Level, NewestLevel)
}

type scratch struct {
	rows, compressed []byte
	encoder          codec.Encoder
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Encode returns the log entry that makes the commit on any replica.
func (c *Commit) Encode() ([]byte, error) {
	level := Level(c.State)
	if err := checkLevel(c.Changes, level); err != nil {
		return nil, err
	}
	room := scratches.Get().(*scratch)
	defer scratches.Put(room)
	out := &room.encoder
	out.Bytes, out.Rows = room.rows[:0], len(c.Changes) > manyRows
	var header rowHeader
	seen := jobsSeen{stored: c.base}
	for i := range c.Changes {
		change := &c.Changes[i]
		header = rowHeader{Table: change.table.name, Index: change.Index}
		if change.New == nil {
			header.Deleted = &change.key
		}
		var like *model.Job
		if level >= sharingLevel {
			header.Like, like = seen.nearest(change.New)
		}
		err := out.Encode(&header)
		if err == nil && change.New != nil {
			err = encodeRow(out, change.New, like)
		}
		if err != nil {
			return nil, fmt.Errorf("encode a row of %s: %w", change.table.name, err)
		}
	}
	rows, compressed := out.Bytes, byte(0)
	room.rows = rows
	if len(rows) > compressAbove {
		room.compressed = s2.EncodeSnappy(room.compressed[:cap(room.compressed)], rows)
		rows, compressed = room.compressed, 1
	}
	data := append(make([]byte, 0, entryHeaderSize+len(rows)+crc32.Size), byte(level), compressed)
	data = append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, c.base.stamp), c.State.stamp), rows...)
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

// Makes reports whether entry is this commit's own, and follows the given
// state. The leader then has no need to decode what it has just built.
func (c *Commit) Makes(entry []byte, on *State) bool {
	return len(entry) >= entryHeaderSize && c.base.stamp == on.stamp && binary.BigEndian.Uint64(entry[10:]) == c.State.stamp
}

// Check refuses an entry that is damaged or too new.
func Check(entry []byte) error {
	end := len(entry) - crc32.Size
	if end < entryHeaderSize || crc32.ChecksumIEEE(entry[:end]) != binary.BigEndian.Uint32(entry[end:]) {
		return errors.New("its checksum is wrong")
	}
	if entry[0] > NewestLevel {
		return &NewerError{int(entry[0])}
	}
	return nil
}
