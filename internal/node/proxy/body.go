package proxy

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

var errCallerBody = errors.New("the request's body did not arrive")

// watchedBody fails when a caller has stopped sending.
type watchedBody struct {
	io.ReadCloser
	stall time.Duration

	mu sync.Mutex
	// control is nil once the body or its handler has ended. A transport may still be reading then.
	control *http.ResponseController
}

func (b *watchedBody) setDeadline(at time.Time, last bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.control != nil {
		_ = b.control.SetReadDeadline(at)
	}
	if last {
		b.control = nil
	}
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.setDeadline(time.Now().Add(b.stall), false)
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		b.setDeadline(time.Now(), true)
	} else {
		b.setDeadline(time.Time{}, errors.Is(err, io.EOF))
	}
	return n, err
}

// watchBody returns what to call when the handler ends.
func watchBody(w http.ResponseWriter, r *http.Request, stall time.Duration) (end func()) {
	body := &watchedBody{ReadCloser: r.Body, stall: stall, control: http.NewResponseController(w)}
	r.Body = body
	if r.ProtoMajor == 1 {
		_ = body.control.EnableFullDuplex() // a service may answer while it reads
	}
	return func() {
		body.setDeadline(time.Now().Add(stall), true)
		// In full duplex, a server that itself reads the rest of a body may then reset the connection at its next request.
		// A small rest is read here. After a large one, or one that was never asked for, the server closes the connection.
		small := r.ContentLength > 0 && r.ContentLength <= 256<<10
		if r.ProtoMajor == 1 && small && r.Header.Get("Expect") == "" && r.Header.Get("Upgrade") == "" {
			_ = body.Close()
		}
	}
}
