// Package hub is a server's end of its nodes' links. It passes their reports
// to the leader, and sends each node what this replica holds for it.
package hub

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"caravan/internal/link"
	"caravan/internal/link/pki"
	"caravan/internal/model"
	"caravan/internal/server/store"
)

const (
	firstReportWithin = 15 * time.Second
	// A busy server tells a node to wait on, as one that gave up and connected anew would make it busier.
	stillBusyEvery = 3 * time.Second
	reportTimeout  = 2 * time.Minute
	stuckAfter     = 4 * time.Second
	writeTimeout   = 30 * time.Second
)

// NodeReport is a report, and the node that it is known to come from.
type NodeReport struct {
	NodeID string
	// SecretHash must match that of a node which is already known.
	SecretHash []byte
	// Claims are those of the link's certificate, in a cluster with a CA of its own.
	Claims *pki.NodeClaims `cbor:",omitempty"`
	// Introduction is the node's token, and Own says that it runs in a server's agent. Only a link's first report has them.
	Introduction string `cbor:",omitempty"`
	Own          bool   `cbor:",omitempty"`
	link.Report
}

// Options connect a hub to its server.
type Options struct {
	Store  *store.Store
	Logger *slog.Logger
	// Report has the leader store a report.
	Report func(context.Context, NodeReport) (link.Ack, error)
	// CutOff reports whether this server may have been deposed without knowing it.
	CutOff func() bool
	// Handler answers a node's HTTP requests.
	Handler func(nodeID string) http.Handler
}

// Hub holds the links of the nodes that dialled this server.
type Hub struct {
	options   Options
	transport *http.Transport
	jobs      encodedJobs
	// turns bounds the senders that make a frame at once. Were thousands ready to run, every request would wait behind them.
	turns chan struct{}

	mu       sync.Mutex
	sessions map[string]*session
	// bulkUntil is when the latest flood of changes counts as over.
	bulkUntil time.Time
}

// New returns a hub that follows the store.
func New(options Options) *Hub {
	h := &Hub{options: options, sessions: map[string]*session{}, turns: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))}
	h.transport = link.NewTransport(func(_ context.Context, host string) (*link.Session, error) {
		nodeID, _, _ := net.SplitHostPort(host)
		h.mu.Lock()
		defer h.mu.Unlock()
		if s := h.sessions[nodeID]; s != nil {
			return s.link, nil
		}
		return nil, errors.New("the node's link has ended")
	})
	options.Store.Follow(h.follow)
	return h
}

// Holds reports whether a node's link ends at this server.
func (h *Hub) Holds(nodeID string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sessions[nodeID] != nil
}

// Owns reports whether a node is this server's own agent's.
func (h *Hub) Owns(nodeID string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sessions[nodeID] != nil && h.sessions[nodeID].local
}

// Len returns the number of links.
func (h *Hub) Len() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.sessions)
}

// Transport carries HTTP to the node whose ID is a URL's host.
func (h *Hub) Transport() http.RoundTripper { return h.transport }

// Serve runs a node's link until it ends.
func (h *Hub) Serve(ctx context.Context, conn net.Conn, hello link.Hello, claims *pki.NodeClaims) error {
	if !model.IsID(hello.ID) || hello.Secret == "" {
		return errors.New("the node gave no ID or no secret")
	}
	multiplexed, err := link.Multiplex(conn, false, false)
	if err != nil {
		return err
	}
	defer multiplexed.Close()
	defer context.AfterFunc(ctx, func() { _ = multiplexed.Close() })()
	impatience := time.AfterFunc(firstReportWithin, func() { _ = multiplexed.Close() })
	defer impatience.Stop()
	stream, err := multiplexed.AcceptStream()
	if err != nil {
		return err
	}
	s := &session{hub: h, nodeID: hello.ID, link: multiplexed, stream: stream, local: conn.RemoteAddr().Network() == "pipe"}
	defer h.detach(s)
	secretHash := sha256.Sum256([]byte(hello.Secret))
	for first := true; ; first = false {
		report := NodeReport{NodeID: hello.ID, SecretHash: secretHash[:], Claims: claims}
		if first {
			report.Introduction, report.Own = hello.Introduction, s.local
		}
		if err := link.ReadFrame(stream, link.MaxReportFrame, &report.Report); err != nil {
			return nil // nodes come and go
		}
		impatience.Stop()
		stream.Shrink() // its buffer would stay as large as the largest report
		answered := s.stall()
		ack, err := s.store(ctx, report, first)
		answered()
		if err != nil {
			_ = s.write(link.Down{Ack: &link.Ack{Error: err.Error()}})
			_ = stream.SetReadDeadline(time.Now().Add(time.Second))
			_, _ = stream.Read(make([]byte, 1)) // the node hangs up once it has read why
			return fmt.Errorf("node %s: %w", model.ShortID(hello.ID), err)
		}
		if first {
			h.attach(s)
			go link.ServeHTTP(ctx, multiplexed, h.options.Handler(hello.ID))
		}
		if err := s.write(link.Down{Ack: &ack}); err != nil {
			return nil
		}
		_ = stream.SetReadDeadline(time.Now().Add(2*ack.Heartbeat + time.Minute))
	}
}

// errStuck sends a node on to another server, since this one could tell it of no change.
var errStuck = errors.New("this server is behind the leader, and is not catching up")

// errCutOff does the same, since another leader may be waiting to hear from it.
var errCutOff = errors.New("this server is cut off from the other servers")

func (s *session) store(ctx context.Context, report NodeReport, first bool) (link.Ack, error) {
	if first && report.Node == nil || report.Node != nil && report.Node.ID != report.NodeID {
		return link.Ack{}, errors.New("a link begins with the registration of its own node")
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	options := s.hub.options
	ack, err := options.Report(ctx, report)
	// A replica that is behind would tell the node to drop allocations that it should run.
	for err == nil && first && !s.hub.reaches(ctx, ack.Index) {
		if s.stuck(ack.Index) {
			return ack, errStuck
		}
		_, err = options.Report(ctx, NodeReport{NodeID: report.NodeID, SecretHash: report.SecretHash}) // the wait is not the node's fault
		err = errors.Join(err, ctx.Err())
	}
	if err == nil && s.stuck(ack.Index) {
		err = errStuck
	}
	if err == nil && options.CutOff() {
		err = errCutOff
	}
	return ack, err
}

func (h *Hub) reaches(ctx context.Context, index uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return h.options.Store.WaitIndex(ctx, index) == nil
}

// stuck reports whether this replica has stood still behind the leader for a while, and the node has others to ask.
func (s *session) stuck(leaders uint64) bool {
	own := s.hub.options.Store.State().Index()
	if own >= leaders || s.local {
		s.behindSince = time.Time{}
		return false
	}
	if s.behindSince.IsZero() || own != s.behindAt {
		s.behindSince, s.behindAt = time.Now(), own
	}
	return time.Since(s.behindSince) > stuckAfter
}

func (h *Hub) attach(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if old := h.sessions[s.nodeID]; old != nil {
		go old.link.Close()
	}
	h.sessions[s.nodeID] = s
	s.unsent.full = true
	s.flush()
}

func (h *Hub) detach(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sessions[s.nodeID] == s {
		delete(h.sessions, s.nodeID)
	}
}
