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

	"caravan/internal/base/codec"
)

// The largest frames that each side reads.
const (
	maxHandshakeFrame = 64 << 10
	// MaxReportFrame bounds what a node may send at once.
	MaxReportFrame = 32 << 20
	maxChangeFrame = 1 << 30
)

// A frameRoom holds most frames whole from the start, and keeps what it has grown to, up to a bound.
type frameRoom struct{ bytes []byte }

const smallestRoom, largestRoom = 4 << 10, 256 << 10

var frameRooms = sync.Pool{New: func() any { return &frameRoom{make([]byte, 0, smallestRoom)} }}

func takeRoom() *frameRoom { return frameRooms.Get().(*frameRoom) }

func (r *frameRoom) release() {
	r.bytes = r.bytes[:0]
	if cap(r.bytes) <= largestRoom {
		frameRooms.Put(r)
	}
}

// WriteFrame sends v as its length and its CBOR, in one write.
func WriteFrame(w io.Writer, v any) error {
	room := takeRoom()
	defer room.release()
	frame := codec.Encoder{Bytes: room.bytes[:4]}
	if err := frame.Encode(v); err != nil {
		return err
	}
	room.bytes = frame.Bytes
	binary.BigEndian.PutUint32(room.bytes, uint32(len(room.bytes)-4))
	_, err := w.Write(room.bytes)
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
	room := takeRoom()
	defer room.release()
	for start := 0; start < size; start = len(room.bytes) {
		// Grown as bytes arrive, so that a false length reserves little.
		more := min(size-start, max(start, smallestRoom))
		room.bytes = slices.Grow(room.bytes, more)[:start+more]
		if _, err := io.ReadFull(r, room.bytes[start:]); err != nil {
			return err
		}
	}
	return codec.UnmarshalMessage(room.bytes, v)
}
