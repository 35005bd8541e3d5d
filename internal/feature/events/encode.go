package events

import (
	"encoding/json"
	"sync"
	"weak"
)

// sharedAbove is the size from which an event's JSON is worth sharing.
const sharedAbove = 4 << 10

// Encoded is an event as JSON. Hold on to the pointer while Data is in use, so that others can share it.
type Encoded struct{ Data []byte }

// encodings lets the subscribers of one commit share the JSON of its large events, for as long as any holds it.
type encodings struct {
	mu       sync.Mutex
	byChange map[int]weak.Pointer[Encoded]
}

// Encode returns the event's JSON. However many subscribers are stuck on it, there is one copy.
func (e Event) Encode() (*Encoded, error) {
	if e.Payload == nil {
		return e.encode()
	}
	e.shared.mu.Lock()
	defer e.shared.mu.Unlock()
	if known := e.shared.byChange[e.change].Value(); known != nil {
		return known, nil
	}
	encoded, err := e.encode()
	if err == nil && len(encoded.Data) > sharedAbove {
		if e.shared.byChange == nil {
			e.shared.byChange = map[int]weak.Pointer[Encoded]{}
		}
		e.shared.byChange[e.change] = weak.Make(encoded)
	}
	return encoded, err
}

func (e Event) encode() (*Encoded, error) {
	data, err := json.Marshal(e)
	return &Encoded{data}, err
}
