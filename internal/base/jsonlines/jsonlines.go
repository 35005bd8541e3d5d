// Package jsonlines streams an HTTP answer of one JSON object a line.
package jsonlines

import (
	"bufio"
	"encoding/json"
	"net/http"
	"sync"
	"time"
)

const (
	// flushAfter lets objects that come together share a write.
	flushAfter = 10 * time.Millisecond
	// Heartbeat is the longest that a stream is silent.
	Heartbeat = time.Second
)

// Stream is safe for concurrent use.
type Stream struct {
	control *http.ResponseController
	beat    func() any
	broken  func()

	mu      sync.Mutex
	out     *bufio.Writer
	encoder *json.Encoder
	timer   *time.Timer
	unsent  bool
	ended   bool
}

// Begin sends the headers. Beat gives what is sent after a silence, and broken is called if the reader has gone.
func Begin(w http.ResponseWriter, beat func() any, broken func()) *Stream {
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.WriteHeader(http.StatusOK)
	s := &Stream{control: http.NewResponseController(w), beat: beat, broken: broken, out: bufio.NewWriterSize(w, 64<<10)}
	s.encoder = json.NewEncoder(s.out)
	s.encoder.SetEscapeHTML(false)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush()
	s.timer = time.AfterFunc(Heartbeat, s.tick)
	return s
}

// Send writes an object, which leaves in a moment.
func (s *Stream) Send(object any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return http.ErrAbortHandler
	}
	if !s.unsent {
		s.unsent = true
		s.timer.Reset(flushAfter)
	}
	return s.encoder.Encode(object)
}

func (s *Stream) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	if !s.unsent {
		_ = s.encoder.Encode(s.beat()) // the flush fails too
	}
	s.flush()
	s.timer.Reset(Heartbeat)
}

func (s *Stream) flush() {
	s.unsent = false
	if s.out.Flush() != nil || s.control.Flush() != nil {
		s.broken()
	}
}

// End sends what is left. Nothing is written after it.
func (s *Stream) End() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	s.timer.Stop()
	s.flush()
}
