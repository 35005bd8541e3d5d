//go:build linux

package relay

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

// A connection holds a buffer only while bytes are passing, so an idle one costs little.
const (
	chunk = 256 << 10
	// sealedChunk has room for the headers of a chunk's records.
	sealedChunk = chunk + 1024
)

type buffer [sealedChunk]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// source reads a socket into pooled buffers.
type source struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) bool
	buffer  *buffer
	n       int
	err     error
}

func newSource(conn *net.TCPConn) *source {
	s := &source{}
	s.raw, _ = conn.SyscallConn() // it fails only for a nil connection
	s.attempt = func(fd uintptr) bool {
		s.buffer = buffers.Get().(*buffer)
		for s.err = syscall.EINTR; s.err == syscall.EINTR; {
			s.n, s.err = syscall.Read(int(fd), s.buffer[:chunk])
		}
		if s.n <= 0 {
			s.release()
		}
		return s.err != syscall.EAGAIN
	}
	return s
}

// next waits for bytes, which are valid until release.
func (s *source) next() ([]byte, error) {
	switch err := s.raw.Read(s.attempt); {
	case err != nil:
		return nil, err
	case s.err != nil:
		return nil, s.err
	case s.n == 0:
		return nil, io.EOF
	}
	return s.buffer[:s.n], nil
}

func (s *source) release() {
	if s.buffer != nil {
		buffers.Put(s.buffer)
		s.buffer = nil
	}
}

// wire lies beneath TLS, so that many records take one system call.
type wire struct {
	*net.TCPConn
	// With a source, reads never wait: they give what was fetched, and then errDry.
	source  *source
	fetched []byte

	mu     sync.Mutex // TLS may write from its reader too, to answer a key update
	corked []byte     // not nil while writes are being gathered
}

// errDry is temporary, so that TLS keeps the part of a record that it has.
var errDry error = syscall.EAGAIN

func (w *wire) Read(p []byte) (int, error) {
	switch {
	case w.source == nil:
		return w.TCPConn.Read(p)
	case len(w.fetched) == 0:
		return 0, errDry
	}
	n := copy(p, w.fetched)
	if w.fetched = w.fetched[n:]; len(w.fetched) == 0 {
		w.fetched = nil
		w.source.release()
	}
	return n, nil
}

func (w *wire) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.corked == nil {
		return w.TCPConn.Write(p)
	}
	w.corked = append(w.corked, p...)
	return len(p), nil
}

type secureConn struct {
	*tls.Conn
	wire *wire
}

func newSecureConn(conn *net.TCPConn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *secureConn {
	w := &wire{TCPConn: conn}
	return &secureConn{side(w, config), w}
}

const maxRecord = 16 << 10

func (c *secureConn) writeAtOnce(p []byte) error {
	if len(p) <= maxRecord {
		_, err := c.Write(p)
		return err
	}
	w, gathered := c.wire, buffers.Get().(*buffer)
	defer buffers.Put(gathered)
	w.mu.Lock()
	w.corked = gathered[:0]
	w.mu.Unlock()
	_, err := c.Write(p)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		_, err = w.TCPConn.Write(w.corked)
	}
	w.corked = nil
	return err
}

// join copies both ways until both have ended. One side may close its half and go on reading.
func join(plain *net.TCPConn, secure *secureConn, sealed, opened *atomic.Int64) {
	// When a side cannot be written to, what it has already sent is still passed on, until reading it fails too.
	finish := func(readFailed bool) {
		if readFailed {
			plain.Close()
			secure.wire.Close()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		finish(seal(plain, secure, sealed))
	}()
	finish(open(secure, plain, opened))
	<-done
}

func seal(from *net.TCPConn, to *secureConn, count *atomic.Int64) (readFailed bool) {
	for source := newSource(from); ; {
		data, err := source.next()
		if err == io.EOF {
			return to.CloseWrite() != nil
		} else if err != nil {
			return true
		}
		count.Add(int64(len(data)))
		err = to.writeAtOnce(data)
		if source.release(); err != nil {
			return false
		}
	}
}

func open(from *secureConn, to *net.TCPConn, count *atomic.Int64) (readFailed bool) {
	w := from.wire
	for w.source = newSource(w.TCPConn); ; {
		data := buffers.Get().(*buffer)
		var n int
		var err, failure error
		for err == nil && n < len(data) {
			var more int
			more, err = from.Read(data[n:])
			n += more
		}
		if n > 0 {
			count.Add(int64(n))
			_, failure = to.Write(data[:n])
		}
		buffers.Put(data)
		if err == errDry && failure == nil {
			// The socket's own end is a failure too: a peer that is done says so inside TLS.
			if w.fetched, err = w.source.next(); err != nil {
				return true
			}
		}
		switch {
		case failure != nil:
			return false
		case err == io.EOF:
			_ = to.CloseWrite() // the other direction sees any failure
			return false
		case err != nil:
			return true
		}
	}
}
