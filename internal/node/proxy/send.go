package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"caravan/internal/model/route"
)

const (
	// maxKeptBody is the largest body that is read before it is sent, and so can be sent again.
	maxKeptBody = 32 << 10
	// maxSendings bounds the instances that one request can bring down.
	maxSendings = 3
)

// send returns the answer of an instance, which the caller then releases.
func (s *Service) send(r *route.Route, q *route.Request) (*http.Response, *backend, error) {
	body, err := bodyOf(q.Request)
	if err != nil {
		return nil, nil, err
	}
	began, sendings := time.Now(), 0
	var last error
	for {
		b, err := s.acquire(q.Context(), r, began)
		if err != nil {
			return nil, nil, errors.Join(err, last)
		}
		tried := time.Now()
		response, err := b.client.do(q.Request, body, r.HideHost)
		if err == nil {
			s.judge(b, false, 0)
			return response, b, nil
		}
		s.release(b)
		if body.stream.failed() {
			return nil, nil, fmt.Errorf("%w: %w", errCallerBody, err)
		}
		if q.Context().Err() != nil || errors.Is(err, ErrDenied) {
			return nil, nil, err
		}
		last = fmt.Errorf("%s: %w", b.Address, err)
		if _, unsent := errors.AsType[dialError](err); unsent {
			s.judge(b, true, time.Since(tried))
		} else {
			s.judge(b, true, 0)
			sendings++
			if sendings == maxSendings || !safeToRepeat(q.Request) {
				return nil, nil, last
			}
			began = time.Now()
		}
		if !body.stream.rewind() {
			return nil, nil, last
		}
	}
}

func safeToRepeat(r *http.Request) bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return r.Header.Get("Idempotency-Key") != ""
}

// body is a request's: kept whole, or a stream.
type body struct {
	kept   []byte
	stream *stream
}

func bodyOf(r *http.Request) (b body, err error) {
	switch {
	case r.ContentLength == 0:
	case r.ContentLength < 0 || r.ContentLength > maxKeptBody || len(r.Trailer) > 0:
		b.stream = &stream{from: r.Body}
	default:
		b.kept = make([]byte, r.ContentLength)
		r.Header.Del("Expect")
		if _, err := io.ReadFull(r.Body, b.kept); err != nil {
			return b, fmt.Errorf("%w: %w", errCallerBody, err)
		}
	}
	return b, nil
}

func (b body) reader() io.ReadCloser {
	switch {
	case b.stream != nil:
		return b.stream.reader()
	case b.kept != nil:
		return io.NopCloser(bytes.NewReader(b.kept))
	}
	return nil
}

// stream is a body that can go to another instance only while none of it has been read. It may be nil.
type stream struct {
	from io.Reader

	mu      sync.Mutex
	attempt int
	begun   bool
	broken  bool
}

func (s *stream) reader() io.ReadCloser {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &streamReader{s, s.attempt}
}

// rewind cuts the last attempt off from the body, and reports whether that is still whole.
func (s *stream) rewind() bool {
	if s == nil {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempt++
	return !s.begun
}

// failed reports whether the caller broke off.
func (s *stream) failed() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.broken
}

type streamReader struct {
	*stream
	own int
}

func (r *streamReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	current := r.own == r.attempt
	r.begun = r.begun || current
	r.mu.Unlock()
	if !current {
		return 0, io.ErrClosedPipe
	}
	n, err := r.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.mu.Lock()
		r.broken = true
		r.mu.Unlock()
	}
	return n, err
}

func (r *streamReader) Close() error { return nil }
