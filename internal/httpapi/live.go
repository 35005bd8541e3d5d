package httpapi

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"caravan/internal/base/fault"
)

// A message to the client is a read's ID in four bytes, one of these, and the rest.
const (
	liveHeartbeat byte = iota
	liveHead
	liveData
	liveEnd
	liveBroken
)

const (
	mostLiveReads   = 64
	longestLiveRead = 32 << 10
	liveBeatEvery   = 10 * time.Second
)

// liveRead is a message from the client: a GET to begin, or with no Path, the end of one.
type liveRead struct {
	ID          uint32
	Path, Token string
}

// liveSocket carries many reads over one websocket, as a browser has only six plain connections to an agent.
type liveSocket struct {
	call   *Call
	socket *websocket.Conn
	ctx    context.Context

	mu    sync.Mutex
	reads map[uint32]context.CancelFunc
}

// ServeLive answers reads that come over a websocket. Each passes the throttle, the gate and the audit log, with its own token.
func ServeLive(c *Call) (any, error) {
	if c.Request.Header.Get("Upgrade") == "" {
		return nil, fault.Invalid("this route is a websocket: see docs/api.md")
	}
	socket, err := acceptSocket(c)
	if err != nil {
		return nil, errAnswered
	}
	var running sync.WaitGroup
	defer running.Wait()
	defer func() { _ = socket.CloseNow() }()
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	c.Pause()
	socket.SetReadLimit(longestLiveRead)
	live := &liveSocket{call: c, socket: socket, ctx: ctx, reads: map[uint32]context.CancelFunc{}}
	running.Go(live.beat)
	for {
		var read liveRead
		_, message, err := socket.Read(ctx)
		if err == nil {
			err = json.Unmarshal(message, &read)
		}
		if err == nil {
			err = live.take(read, &running)
		}
		if err != nil {
			closeWith(socket, err)
			return nil, errAnswered
		}
	}
}

func (l *liveSocket) beat() {
	ticker := time.NewTicker(liveBeatEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = l.send(0, liveHeartbeat, nil) // a failure closes the socket
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *liveSocket) send(id uint32, kind byte, data []byte) error {
	ctx, cancel := context.WithTimeout(l.ctx, writeTimeout)
	defer cancel()
	message := binary.BigEndian.AppendUint32(make([]byte, 0, 5+len(data)), id)
	return l.socket.Write(ctx, websocket.MessageBinary, append(append(message, kind), data...))
}

func (l *liveSocket) take(read liveRead, running *sync.WaitGroup) error {
	l.mu.Lock()
	stop, full := l.reads[read.ID], len(l.reads) >= mostLiveReads
	l.mu.Unlock()
	ctx, cancel := context.WithCancel(l.ctx)
	answer := &liveAnswer{live: l, id: read.ID, ctx: ctx, header: http.Header{}}
	switch {
	case read.Path == "" && stop != nil:
		stop()
	case read.Path == "":
	case stop != nil:
		cancel()
		return errors.New("that ID is in use")
	case full:
		http.Error(answer, "too many reads are open on this socket", http.StatusTooManyRequests)
		_ = l.send(read.ID, liveEnd, nil)
	default:
		l.mu.Lock()
		l.reads[read.ID] = cancel
		l.mu.Unlock()
		running.Go(func() { l.serve(read, answer) })
		return nil
	}
	cancel()
	return nil
}

func (l *liveSocket) serve(read liveRead, answer *liveAnswer) {
	defer func() {
		ending := liveEnd
		// As under an HTTP server, a panic ends only its own request. A proxy uses one to say that its source broke off.
		if failure := recover(); failure != nil {
			ending = liveBroken
			if failure != http.ErrAbortHandler {
				l.call.API.Logger.Error("a read failed", "panic", failure)
			}
		}
		l.mu.Lock()
		l.reads[read.ID]()
		delete(l.reads, read.ID)
		l.mu.Unlock()
		_ = l.send(read.ID, ending, nil)
	}()
	outer := l.call.Request
	request, err := http.NewRequestWithContext(answer.ctx, Get, read.Path, http.NoBody)
	if err != nil || !strings.HasPrefix(read.Path, "/v1/") {
		http.Error(answer, "Path must be one under /v1/", http.StatusBadRequest)
		return
	}
	request.Host, request.RemoteAddr, request.TLS = outer.Host, outer.RemoteAddr, outer.TLS
	request.Header.Set("Accept-Encoding", "gzip")
	request.Header.Set("User-Agent", outer.UserAgent())
	if read.Token != "" {
		request.Header.Set("X-Nomad-Token", read.Token)
	}
	l.call.API.serve(answer, request, l.call.origin)
	answer.Flush()
}

// liveAnswer is the http.ResponseWriter of one read.
type liveAnswer struct {
	live   *liveSocket
	id     uint32
	ctx    context.Context
	header http.Header
	begun  bool
}

func (a *liveAnswer) Header() http.Header { return a.header }

func (a *liveAnswer) WriteHeader(status int) {
	if a.begun {
		return
	}
	a.begun = true
	head, _ := json.Marshal(map[string]any{"Status": cmp.Or(status, http.StatusOK), "Encoding": a.header.Get("Content-Encoding")})
	_ = a.live.send(a.id, liveHead, head) // the next write reports a failure
}

func (a *liveAnswer) Write(data []byte) (int, error) {
	a.Flush()
	if err := a.ctx.Err(); err != nil {
		return 0, err
	}
	if err := a.live.send(a.id, liveData, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Flush has only the head to send, as no data is held back.
func (a *liveAnswer) Flush() { a.WriteHeader(http.StatusOK) }
