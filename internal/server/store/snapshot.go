package store

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"

	"caravan/internal/base/codec"
	"caravan/internal/model"
)

// A snapshot is its level in one byte, then an s2 stream (which carries
// checksums) of length-prefixed CBOR values: a snapshotHeader, and the rows of
// each table that it lists. From format 2 on, a job's value begins with its likeness.
type snapshotHeader struct {
	Index, Stamp uint64
	Tables       []TableSize
}

// TableSize describes one table of a state.
type TableSize struct {
	Name       string
	Rows       int
	LastChange uint64
}

// Tables describes every table that was ever written, by name.
func (s *State) Tables() []TableSize {
	var sizes []TableSize
	level := Level(s)
	for _, t := range schema.tables {
		if s.changed[t.id] > 0 && t.level <= level {
			sizes = append(sizes, TableSize{t.name, s.trees[t.indexes[0].slot].rows, s.changed[t.id]})
		}
	}
	slices.SortFunc(sizes, func(a, b TableSize) int { return strings.Compare(a.Name, b.Name) })
	return sizes
}

func (s *State) eachRow(visit func(t *table, row any) error) (err error) {
	for _, size := range s.Tables() {
		t := tableNamed(size.Name)
		s.trees[t.indexes[0].slot].scan(func(row any) bool {
			err = visit(t, row)
			return err == nil
		})
		if err != nil {
			break
		}
	}
	return err
}

// Save writes the whole state.
func (s *State) Save(w io.Writer) error {
	level := Level(s)
	if _, err := w.Write([]byte{byte(level)}); err != nil {
		return err
	}
	out := s2.NewWriter(w, s2.WriterConcurrency(1), s2.WriterBlockSize(256<<10))
	value := codec.Encoder{Rows: true}
	var seen jobsSeen
	put := func(t *table, v any) error {
		value.Bytes = append(value.Bytes[:0], "size"...)
		var base *model.Job
		if t.holdsJobs(level) {
			var like *likeness
			like, base = seen.nearest(v)
			_ = value.Encode(like) // it holds only a number
		}
		if err := encodeRow(&value, v, base); err != nil {
			return err
		}
		binary.BigEndian.PutUint32(value.Bytes, uint32(len(value.Bytes)-4))
		_, err := out.Write(value.Bytes)
		return err
	}
	err := put(nil, snapshotHeader{s.index, s.stamp, s.Tables()})
	if err == nil {
		err = s.eachRow(put)
	}
	return errors.Join(err, out.Close())
}

// Succeeding returns the same rows as a state that follows index, so that
// restoring an old snapshot never turns an index back.
func (s *State) Succeeding(index uint64) *State {
	next := &State{index: max(s.index, index) + 1, stamp: rand.Uint64(), trees: s.trees, changed: slices.Clone(s.changed)}
	for i := range next.changed {
		next.changed[i] = next.index
	}
	return next
}

// Hash is equal for states that hold the same rows.
func (s *State) Hash() (string, error) {
	sum := sha256.New()
	err := s.eachRow(func(_ *table, row any) error {
		data, err := codec.MarshalSorted(row)
		sum.Write(data)
		return err
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}
