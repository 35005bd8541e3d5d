package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"caravan/internal/model/route"
)

const (
	maxIdle = 256
	// idleFor is below the time after which most servers close a connection, as one that does so just then loses a request.
	idleFor         = 4 * time.Second
	maxAnswerHeader = 1 << 20
)

// dialError is a failure before any of the request was sent.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

// client speaks to one instance.
//
// A request whose body is at hand is written and read on the caller's own goroutine, which takes about half the
// processor time of http.Transport. That carries the rest: streams, upgrades and HTTP/2.
type client struct {
	dial              func(context.Context) (net.Conn, error)
	protocol, address string

	mu         sync.Mutex
	idle       []*conn // the longest idle first
	sweeping   bool
	transports [2]*http.Transport // for HTTP/1.1 and HTTP/2
}

func (c *client) connect(ctx context.Context) (net.Conn, error) {
	raw, err := c.dial(ctx)
	if err != nil {
		return nil, dialError{err}
	}
	if c.protocol != route.HTTPS && c.protocol != route.HTTPSUnverified {
		return raw, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	host, _, _ := net.SplitHostPort(c.address)
	secure := tls.Client(raw, &tls.Config{ServerName: host, InsecureSkipVerify: c.protocol == route.HTTPSUnverified})
	if err := secure.HandshakeContext(ctx); err != nil {
		raw.Close()
		return nil, dialError{err}
	}
	return secure, nil
}

func (c *client) do(in *http.Request, b body, hideHost bool) (*http.Response, error) {
	out, target := in.WithContext(in.Context()), *in.URL
	target.Scheme, target.Host, target.User = "http", c.address, nil
	out.URL, out.RequestURI, out.Close, out.Body = &target, "", false, b.reader()
	if hideHost {
		out.Host = c.address
	}
	if in.Header["User-Agent"] == nil {
		in.Header["User-Agent"] = []string{""} // else Go's would be sent
	}
	upgrade := in.Header["Upgrade"] != nil
	if h2 := !upgrade && (c.protocol == route.HTTP2 || isGRPC(in)); h2 || upgrade || b.stream != nil {
		return c.transport(h2).RoundTrip(out)
	}
	conn, err := c.take(in.Context())
	if err != nil {
		return nil, err
	}
	return conn.exchange(out)
}

func (c *client) transport(h2 bool) *http.Transport {
	c.mu.Lock()
	defer c.mu.Unlock()
	slot := &c.transports[0]
	if h2 {
		slot = &c.transports[1]
	}
	if *slot == nil {
		var protocols http.Protocols
		protocols.SetHTTP1(!h2)
		protocols.SetUnencryptedHTTP2(h2)
		*slot = &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return c.connect(ctx) },
			Protocols:   &protocols, DisableCompression: true, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleFor,
			ExpectContinueTimeout: time.Second, MaxResponseHeaderBytes: maxAnswerHeader,
		}
	}
	return *slot
}

func (c *client) take(ctx context.Context) (*conn, error) {
	for {
		c.mu.Lock()
		last := len(c.idle) - 1
		if last < 0 {
			c.mu.Unlock()
			break
		}
		found := c.idle[last]
		c.idle[last], c.idle = nil, c.idle[:last]
		c.mu.Unlock()
		if found.quiet() {
			return found, nil
		}
		found.Close()
	}
	raw, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	fresh := &conn{Conn: raw, client: c, quiet: watchQuiet(raw), writer: bufio.NewWriter(raw), limit: io.LimitedReader{R: raw}}
	fresh.reader, fresh.cut = bufio.NewReader(&fresh.limit), func() { raw.Close() }
	return fresh, nil
}

func (c *client) keep(done *conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) >= maxIdle {
		go done.cut()
		return
	}
	done.since, c.idle = time.Now(), append(c.idle, done)
	if !c.sweeping {
		c.sweeping = true
		time.AfterFunc(idleFor/8, c.sweep)
	}
}

func (c *client) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.idle) > 0 && time.Since(c.idle[0].since) > idleFor {
		go c.idle[0].cut()
		c.idle[0], c.idle = nil, c.idle[1:]
	}
	c.sweeping = len(c.idle) > 0
	if c.sweeping {
		time.AfterFunc(idleFor/8, c.sweep)
	}
}

func (c *client) closeIdle() {
	c.mu.Lock()
	idle, transports := c.idle, c.transports
	c.idle = nil
	c.mu.Unlock()
	for _, each := range idle {
		each.Close()
	}
	for _, transport := range transports {
		if transport != nil {
			transport.CloseIdleConnections()
		}
	}
}

// conn is a connection for HTTP/1.1, which has one request at a time.
type conn struct {
	net.Conn
	client *client
	writer *bufio.Writer
	reader *bufio.Reader
	limit  io.LimitedReader
	// quiet reports whether the instance has neither closed the idle connection nor sent on it.
	quiet func() bool
	cut   func()
	since time.Time
}

func (c *conn) exchange(request *http.Request) (*http.Response, error) {
	stop := context.AfterFunc(request.Context(), c.cut)
	response, err := c.roundTrip(request)
	if err != nil {
		stop()
		c.Close()
		return nil, err
	}
	reusable := !response.Close && response.StatusCode != http.StatusSwitchingProtocols
	response.Body = &answerBody{from: response.Body, conn: c, stop: stop, reusable: reusable, ended: response.Body == http.NoBody}
	return response, nil
}

func (c *conn) roundTrip(request *http.Request) (*http.Response, error) {
	if err := errors.Join(request.Write(c.writer), c.writer.Flush()); err != nil {
		return nil, err
	}
	c.limit.N = maxAnswerHeader
	for {
		response, err := http.ReadResponse(c.reader, request)
		if err != nil {
			return nil, err
		}
		if response.StatusCode < 100 {
			return nil, errors.New("the answer has no status")
		}
		if response.StatusCode >= 200 || response.StatusCode == http.StatusSwitchingProtocols {
			c.limit.N = math.MaxInt64
			return response, nil
		}
	}
}

// answerBody gives its connection back when it is closed, if it was read to its end.
type answerBody struct {
	from            io.Reader
	conn            *conn
	stop            func() bool
	reusable, ended bool
}

func (b *answerBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	b.ended = errors.Is(err, io.EOF)
	return n, err
}

func (b *answerBody) Close() error {
	if b.stop() && b.reusable && b.ended && b.conn.reader.Buffered() == 0 {
		b.conn.client.keep(b.conn)
		return nil
	}
	return b.conn.Close()
}
