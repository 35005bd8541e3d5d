package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/s2"

	"caravan/internal/base/codec"
)

const (
	maxRowSize = 1 << 30
	// batchBytes is about how much of a table one goroutine decodes at a time.
	batchBytes = 256 << 10
	// mostDecoders is bounded since each has its own copy of the texts that rows share.
	mostDecoders = 8
)

// loader reads a snapshot on all processors.
type loader struct {
	in    *bufio.Reader
	level int
	seen  jobsSeen
	// idle holds the batches that no goroutine is working on.
	idle              chan *batch
	decoding, sorting sync.WaitGroup

	mu      sync.Mutex
	failure error
}

// batch is some rows of one table, as they are stored.
type batch struct {
	decoder *codec.Decoder
	data    bytes.Buffer
	ends    []int
}

// Load reads what Save wrote.
func Load(r io.Reader) (*State, error) {
	var level [1]byte
	if _, err := io.ReadFull(r, level[:]); err != nil {
		return nil, fmt.Errorf("it is empty: %w", err)
	}
	if level[0] > NewestLevel {
		return nil, &NewerError{int(level[0])}
	}
	l := &loader{in: bufio.NewReader(s2.NewReader(r)), level: int(level[0])}
	l.idle = make(chan *batch, min(runtime.GOMAXPROCS(0)+1, mostDecoders))
	for range cap(l.idle) {
		l.idle <- &batch{}
	}
	header, err := l.header()
	if err != nil {
		return nil, err
	}
	s := Empty()
	s.index, s.stamp = header.Index, header.Stamp
	defer l.sorting.Wait()
	for _, size := range header.Tables {
		t := tableNamed(size.Name)
		if t == nil {
			return nil, fmt.Errorf("it has a table %q that this version of Caravan does not know", size.Name)
		}
		s.changed[t.id] = size.LastChange
		rows, err := l.table(t, size.Rows)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", t.name, err)
		}
		for i, x := range t.indexes {
			l.sorting.Go(func() { s.trees[x.slot] = x.treeOf(rows, i == 0) })
		}
	}
	return s, nil
}

func (l *loader) header() (header snapshotHeader, err error) {
	var b batch
	if err := l.fill(&b, 1); err != nil {
		return header, err
	}
	_, err = codec.NewDecoder(1).Decode(b.data.Bytes(), &header)
	return header, err
}

// fill reads the next rows into a batch: at least one, and at most so many.
func (l *loader) fill(b *batch, most int) error {
	b.data.Reset()
	b.ends = b.ends[:0]
	var size [4]byte
	for len(b.ends) < most && b.data.Len() < batchBytes {
		_, err := io.ReadFull(l.in, size[:])
		if err == nil {
			_, err = io.CopyN(&b.data, l.in, int64(min(binary.BigEndian.Uint32(size[:]), maxRowSize)))
		}
		if err != nil {
			return fmt.Errorf("it is damaged or cut short: %w", err)
		}
		b.ends = append(b.ends, b.data.Len())
	}
	return nil
}

func (l *loader) table(t *table, count int) (rows []any, err error) {
	for len(rows) < count && err == nil {
		b := <-l.idle
		err = l.fill(b, count-len(rows))
		if err != nil {
			break
		}
		own := make([]any, len(b.ends))
		for i := range own {
			own[i] = t.newRow()
		}
		rows = append(rows, own...)
		l.decoding.Go(func() { l.decode(t, b, own) })
		if t.holdsJobs(l.level) { // each may refer to those before it
			l.decoding.Wait()
		}
	}
	l.decoding.Wait()
	if err != nil {
		return nil, err
	}
	return rows, l.failure
}

func (l *loader) decode(t *table, b *batch, rows []any) {
	defer func() { l.idle <- b }()
	if b.decoder == nil {
		b.decoder = NewDecoder()
	}
	start := 0
	for i, end := range b.ends {
		if err := l.decodeRow(t, b.decoder, b.data.Bytes()[start:end], rows[i]); err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.failure = err
			return
		}
		start = end
	}
}

func (l *loader) decodeRow(t *table, in *codec.Decoder, data []byte, row any) (err error) {
	if !t.holdsJobs(l.level) {
		_, err = in.Decode(data, row)
		return err
	}
	var like *likeness
	data, err = in.Decode(data, &like)
	if err == nil {
		_, err = l.seen.decodeRow(in, data, row, like)
	}
	return err
}
