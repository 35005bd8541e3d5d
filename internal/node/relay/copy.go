//go:build linux

package relay

import (
	"cmp"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// A connection holds a buffer only while bytes are passing, so an idle one costs little.
const (
	chunk = 256 << 10
	// sealedChunk has room for the headers of a chunk's records.
	sealedChunk = chunk + 1024
)

type buffer [sealedChunk]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// transfer reads or writes a socket, which never blocks. So the Go scheduler is
// not told of the call: that would wake its monitor thread for every packet.
func transfer(call, fd uintptr, p []byte) (int, error) {
	for {
		switch n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p))); errno {
		case 0:
			return int(n), nil
		case syscall.EINTR:
		default:
			return 0, errno
		}
	}
}

// drain writes to a socket, for one goroutine at a time.
type drain struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) bool
	rest    []byte
	err     error
}

func newDrain(conn stream) *drain {
	d := &drain{}
	d.raw, _ = conn.SyscallConn()
	d.attempt = func(fd uintptr) bool {
		for d.err = nil; d.err == nil && len(d.rest) > 0; {
			var n int
			n, d.err = transfer(syscall.SYS_WRITE, fd, d.rest)
			d.rest = d.rest[n:]
		}
		return d.err != syscall.EAGAIN
	}
	return d
}

func (d *drain) write(p []byte) (int, error) {
	d.rest = p
	err := d.raw.Write(d.attempt)
	n := len(p) - len(d.rest)
	d.rest = nil
	return n, cmp.Or(err, d.err)
}

// source reads a socket into pooled buffers.
type source struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) bool
	buffer  *buffer
	n       int
	err     error
}

func newSource(conn stream) *source {
	s := &source{}
	s.raw, _ = conn.SyscallConn() // it fails only for a nil connection
	s.attempt = func(fd uintptr) bool {
		s.buffer = buffers.Get().(*buffer)
		s.n, s.err = transfer(syscall.SYS_READ, fd, s.buffer[:chunk])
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
	drain  *drain
	corked []byte // not nil while writes are being gathered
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
	w.fetched = w.fetched[n:]
	if len(w.fetched) == 0 {
		w.fetched = nil
		w.source.release()
	}
	return n, nil
}

func (w *wire) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.corked == nil {
		return w.drain.write(p)
	}
	w.corked = append(w.corked, p...)
	return len(p), nil
}

type secureConn struct {
	*tls.Conn
	wire *wire
}

func newSecureConn(conn *net.TCPConn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *secureConn {
	w := &wire{TCPConn: conn, drain: newDrain(conn)}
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
		_, err = w.drain.write(w.corked)
	}
	w.corked = nil
	return err
}

// join copies both ways until both have ended. One side may close its half and go on reading.
func join(plain stream, secure *secureConn, sealed, opened *atomic.Int64, inbound *talk) {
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
		finish(seal(plain, secure, sealed, inbound))
		if inbound != nil {
			inbound.ended.Store(true)
		}
	}()
	finish(open(secure, plain, opened, inbound))
	<-done
}

func seal(from stream, to *secureConn, count *atomic.Int64, inbound *talk) (readFailed bool) {
	for source := newSource(from); ; {
		data, err := source.next()
		if err == io.EOF {
			return to.CloseWrite() != nil
		} else if err != nil {
			return true
		}
		count.Add(int64(len(data)))
		inbound.fromService(data)
		err = to.writeAtOnce(data)
		source.release()
		if err != nil {
			return false
		}
	}
}

func open(from *secureConn, to stream, count *atomic.Int64, inbound *talk) (readFailed bool) {
	w, drain := from.wire, newDrain(to)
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
			_, failure = drain.write(inbound.fromCaller(data[:n]))
		}
		buffers.Put(data)
		if err == errDry && failure == nil {
			// The socket's own end is a failure too: a peer that is done says so inside TLS.
			w.fetched, err = w.source.next()
			if err != nil {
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
