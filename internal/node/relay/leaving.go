//go:build linux

package relay

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// restsAfter is how long a connection whose last bytes were the service's must be silent to count as idle.
	restsAfter = 2 * time.Second
	askEvery   = 25 * time.Millisecond
)

// Door names services of one allocation, to which the mesh takes new connections or does not.
type Door struct {
	AllocID  string
	Services []string
	Closed   bool `json:",omitempty"`
}

// AwaitRequests closes a door, and returns once no request is under way behind it, or when ctx ends.
// A relay that is gone has no connections, and one of the first release says of none.
func (c *Client) AwaitRequests(ctx context.Context, door Door) {
	door.Closed = true
	for {
		if answer, err := c.askOnce(ctx, request{Door: &door}); err != nil || answer.Busy == 0 {
			return
		}
		select {
		case <-time.After(askEvery):
		case <-ctx.Done():
			return
		}
	}
}

// AdmitRequests opens a door.
func (c *Client) AdmitRequests(ctx context.Context, door Door) error {
	_, err := c.ask(ctx, request{Door: &door})
	return err
}

// setDoor returns how many connections through it have a request under way.
func (r *relay) setDoor(door *Door) (busy int) {
	r.loading.Lock()
	w := r.workloads[kindWorkload+"."+door.AllocID]
	r.loading.Unlock()
	if w == nil {
		return 0
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.leaving == nil {
		w.leaving = map[string]bool{}
	}
	for _, name := range door.Services {
		w.leaving[name] = door.Closed
	}
	now := time.Now()
	for f := range w.flows {
		if !f.edge.Inbound || !slices.Contains(door.Services, f.edge.Destination.Name) {
			continue
		}
		f.talk.leaving.Store(door.Closed)
		if f.talk.busy(now) {
			busy++
		}
	}
	return busy
}

func (w *workload) isLeaving(service string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.leaving[service]
}

// talk follows whose turn it is on a connection to a service. It costs a passing chunk no clock and no lock.
type talk struct {
	chunks  atomic.Uint64
	asked   atomic.Bool // the last bytes were the caller's
	ended   atomic.Bool // the service has closed its side
	leaving atomic.Bool
	// opaque says that the connection is not, or no longer only, requests of HTTP/1.1 and their answers.
	opaque atomic.Bool

	// seen is chunks as of seenAt. The workload's lock guards both.
	seen   uint64
	seenAt time.Time
}

func (t *talk) busy(now time.Time) bool {
	if chunks := t.chunks.Load(); chunks != t.seen || t.seenAt.IsZero() {
		t.seen, t.seenAt = chunks, now
	}
	return !t.ended.Load() && (t.asked.Load() || now.Sub(t.seenAt) < restsAfter)
}

// fromService notes bytes on their way to the caller. The talk may be nil.
func (t *talk) fromService(data []byte) {
	if t == nil {
		return
	}
	if t.chunks.Add(1) == 1 || bytes.HasPrefix(data, []byte("HTTP/1.1 1")) { // an upgrade, or leave to send a body
		t.opaque.Store(true)
	}
	t.asked.Store(false)
}

// fromCaller notes bytes on their way to the service, and returns what to send. The talk may be nil.
func (t *talk) fromCaller(data []byte) []byte {
	if t == nil {
		return data
	}
	if t.chunks.Add(1) == 1 && !startsRequest(data) {
		t.opaque.Store(true)
	}
	if t.asked.Swap(true) || !t.leaving.Load() || t.opaque.Load() {
		return data
	}
	return asLastRequest(data)
}

var requestLine = regexp.MustCompile(`^[A-Z]{3,16} /[^ \r\n]* HTTP/1\.1\r\n`)

func startsRequest(data []byte) bool { return requestLine.Match(data) }

// asLastRequest has the service close a kept-alive connection after this request. The caller then dials
// another instance, where it would otherwise keep this one busy until the signal cuts a request.
func asLastRequest(data []byte) []byte {
	const lineEnd = "\r\n"
	head, body, whole := bytes.Cut(data, []byte(lineEnd+lineEnd))
	if !whole || !startsRequest(data) {
		return data
	}
	var last []byte
	for line := range bytes.SplitSeq(head, []byte(lineEnd)) {
		name, value, _ := bytes.Cut(line, []byte(":"))
		switch {
		case !bytes.EqualFold(name, []byte("Connection")):
			last = append(append(last, line...), lineEnd...)
		case !bytes.EqualFold(bytes.TrimSpace(value), []byte("keep-alive")):
			return data // it is closing already, or asks for an upgrade
		}
	}
	return append(append(last, "Connection: close"+lineEnd+lineEnd...), body...)
}
