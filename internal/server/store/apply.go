package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/klauspost/compress/s2"

	"caravan/internal/base/codec"
)

// NewDecoder returns what entries and snapshots are read with. Rows share more, the longer one is used.
func NewDecoder() *codec.Decoder { return codec.NewDecoder(1 << 15) }

// Decoded is an entry that has been read as far as that needs no state.
// So one goroutine can decode entries while another applies those before them.
type Decoded struct {
	data    []byte
	changes []Change
	seen    jobsSeen
	// rest begins with the first row that refers to a stored job.
	rest []byte
	// damage is of the entry as a whole. failure is of a row, and does not count if the entry is void.
	damage, failure error
}

// Decode begins to read an entry. ApplyDecoded tells of any failure.
func Decode(entry []byte, in *codec.Decoder) *Decoded {
	d := &Decoded{data: entry, damage: Check(entry)}
	if d.damage != nil {
		return d
	}
	rows := entry[entryHeaderSize : len(entry)-crc32.Size]
	if entry[1] == 1 {
		room := scratches.Get().(*scratch)
		defer scratches.Put(room)
		rows, d.failure = s2.Decode(room.rows[:cap(room.rows)], rows)
		if d.failure != nil {
			return d
		}
		room.rows = rows
	}
	rows, d.failure = d.readRows(rows, in)
	d.rest = bytes.Clone(rows)
	return d
}

// readRows returns what it has to leave until the state is known.
func (d *Decoded) readRows(rows []byte, in *codec.Decoder) (left []byte, err error) {
	header := new(rowHeader)
	for len(rows) > 0 {
		*header = rowHeader{}
		rest, err := in.Decode(rows, header)
		if err != nil {
			return nil, err
		}
		if header.Like != nil && header.Like.Stored != nil && d.seen.stored == nil {
			return rows, nil
		}
		change := Change{Index: header.Index, table: tableNamed(header.Table)}
		switch {
		case change.table == nil:
			return nil, fmt.Errorf("it has a table %q that this version of Caravan does not know", header.Table)
		case header.Deleted != nil:
			change.key = *header.Deleted
		default:
			change.New = change.table.newRow()
			rest, err = d.seen.decodeRow(in, rest, change.New, header.Like)
			if err != nil {
				return nil, fmt.Errorf("a row of %s: %w", change.table.name, err)
			}
			change.key = change.table.indexes[0].key(change.New)
		}
		d.changes, rows = append(d.changes, change), rest
	}
	return nil, nil
}

// Apply returns the commit that a log entry makes on s.
func (s *State) Apply(entry []byte, in *codec.Decoder) (*Commit, error) {
	return s.ApplyDecoded(Decode(entry, in), in)
}

// ApplyDecoded is the second half of Apply.
func (s *State) ApplyDecoded(d *Decoded, in *codec.Decoder) (*Commit, error) {
	switch {
	case d.damage != nil:
		return nil, d.damage
	case binary.BigEndian.Uint64(d.data[2:]) != s.stamp:
		return nil, ErrStale
	case d.failure != nil:
		return nil, d.failure
	}
	d.seen.stored = s
	if _, err := d.readRows(d.rest, in); err != nil {
		return nil, err
	}
	tx := s.Begin(time.Time{})
	for i := range d.changes {
		change := &d.changes[i]
		change.Old = tx.set(change.table, change.key, change.New)
		tx.reindex(change.table, change.Old, change.New)
	}
	return tx.commit(binary.BigEndian.Uint64(d.data[10:]), d.changes), nil
}
