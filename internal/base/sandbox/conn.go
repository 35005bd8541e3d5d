package sandbox

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"caravan/internal/base/codec"
)

// maxMessage bounds what a child can make its parent hold.
const maxMessage = 64 << 20

// A message is its length, a byte that says whether the sender has grown, and its CBOR.
const headSize = 4 + 1

var errHungUp = errors.New("the other process has ended")

// Conn carries messages between a parent and its child.
type Conn struct {
	out  io.Writer
	next func() ([]byte, error)
	// hasGrown is set in a child, and grown is what the parent last heard of that.
	hasGrown func() bool
	grown    bool
}

// Send writes one message.
func (c *Conn) Send(v any) error {
	message := codec.Encoder{Bytes: make([]byte, headSize, 1024)}
	if err := message.Encode(v); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(message.Bytes, uint32(len(message.Bytes)-4))
	if c.hasGrown != nil && c.hasGrown() {
		message.Bytes[4] = 1
	}
	if _, err := c.out.Write(message.Bytes); err != nil {
		return errHungUp
	}
	return nil
}

// Receive reads one message into a zero value.
func (c *Conn) Receive(v any) error {
	message, err := c.next()
	if err != nil {
		return err
	}
	c.grown = message[0] == 1
	return codec.UnmarshalMessage(message[1:], v)
}

func readMessage(in *bufio.Reader) ([]byte, error) {
	var head [4]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return nil, errHungUp
	}
	size := binary.BigEndian.Uint32(head[:])
	if size == 0 || size > maxMessage {
		return nil, &LimitError{Reason: fmt.Sprintf("comes to more than the limit of %d MiB", maxMessage>>20)}
	}
	message := make([]byte, size)
	if _, err := io.ReadFull(in, message); err != nil {
		return nil, errHungUp
	}
	return message, nil
}
