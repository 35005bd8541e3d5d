// Package link is the protocol between agents.
//
// A node dials any server and keeps one multiplexed connection. Its first
// stream carries reports up and changes down; every further stream, in either
// direction, carries HTTP. Servers reach each other through the same port.
package link

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"

	"caravan/internal/codec"
)

// The largest frames that each side reads.
const (
	maxHandshakeFrame = 64 << 10
	// MaxReportFrame bounds what a node may send at once.
	MaxReportFrame = 32 << 20
	maxChangeFrame = 1 << 30
)

// frameRoom holds most frames whole.
type frameRoom [16 << 10]byte

var frameRooms = sync.Pool{New: func() any { return new(frameRoom) }}

// WriteFrame sends v as its length and its CBOR, in one write.
func WriteFrame(w io.Writer, v any) error {
	room := frameRooms.Get().(*frameRoom)
	defer frameRooms.Put(room)
	frame := codec.Encoder{Bytes: room[:4]}
	if err := frame.Encode(v); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(frame.Bytes, uint32(len(frame.Bytes)-4))
	_, err := w.Write(frame.Bytes)
	return err
}

// ReadFrame reads one frame of at most limit bytes into v.
func ReadFrame(r io.Reader, limit int, v any) error {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(head[:]))
	if size > limit {
		return fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	}
	room := frameRooms.Get().(*frameRoom)
	defer frameRooms.Put(room)
	frame := room[:0]
	for len(frame) < size {
		// Grown as bytes arrive, so that a false length reserves little.
		start := len(frame)
		more := min(size-start, max(start, len(room)))
		frame = slices.Grow(frame, more)[:start+more]
		if _, err := io.ReadFull(r, frame[start:]); err != nil {
			return err
		}
	}
	return codec.UnmarshalMessage(frame, v)
}
