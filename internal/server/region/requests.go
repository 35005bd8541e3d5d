package region

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"caravan/internal/base/fault"
	"caravan/internal/base/suggest"
	"caravan/internal/link"
	"caravan/internal/link/pki"
	"caravan/internal/model"
	"caravan/internal/server/cluster"
)

// largestAnswer leaves room for all of a large federation's tokens.
const largestAnswer = 512 << 20

// session is a connection to a server, and the region that its handshake has shown.
type session struct {
	*link.Session
	region string
}

// open does not dial: the transport's own second try would wait anew for a server that has just been given up.
func (f *Federation) open(_ context.Context, addr string) (*link.Session, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.sessions[addr]; s.Session != nil && !s.IsClosed() {
		return s.Session, nil
	}
	return nil, fmt.Errorf("server %s has stopped answering", addr)
}

func (f *Federation) sessionTo(ctx context.Context, addr string) (session, error) {
	f.mu.Lock()
	s := f.sessions[addr]
	f.mu.Unlock()
	if s.Session != nil && !s.IsClosed() {
		return s, nil
	}
	s, err := f.dial(ctx, addr)
	if err != nil {
		return session{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if other := f.sessions[addr]; other.Session != nil && !other.IsClosed() {
		return other, s.Close()
	}
	f.sessions[addr] = s
	return s, nil
}

func (f *Federation) dial(ctx context.Context, addr string) (session, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	conn, welcome, err := f.options.Dialer.Dial(ctx, addr, link.Hello{Purpose: link.ForRegion, ID: f.options.Cluster.ID()})
	if err != nil {
		return session{}, err
	}
	if secured, ok := conn.(*tls.Conn); ok {
		chain := secured.ConnectionState().PeerCertificates
		err = pki.CheckRole(chain, pki.RoleServer, welcome.Region, f.options.Config.TLS.VerifyServerHostname)
	}
	if welcome.Region == f.options.Config.Region {
		err = ErrOwnRegion
	}
	s := session{region: welcome.Region}
	if err == nil {
		s.Session, err = link.Multiplex(conn, true, true)
	}
	if err != nil {
		_ = conn.Close()
	}
	return s, err
}

func (f *Federation) closeSessions() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.sessions {
		_ = s.Close()
	}
}

type callerKey struct{}

// Serve answers a server of another region, whose handshake is done.
func (f *Federation) Serve(conn net.Conn, hello link.Hello) error {
	multiplexed, err := link.Multiplex(conn, false, true)
	if err == nil {
		link.ServeHTTP(context.WithValue(f.ctx, callerKey{}, hello.Region), multiplexed, f.Mux)
	}
	return err
}

// Caller names the region that a request to the Mux came from.
func Caller(ctx context.Context) string {
	region, _ := ctx.Value(callerKey{}).(string)
	return region
}

// Transport carries HTTP to the server whose RPC address is a URL's host.
func (f *Federation) Transport() http.RoundTripper { return f.transport }

// NoPath is the failure of a request that no server of a region has answered.
type NoPath struct {
	Region, cause string
	// Unknown says that there is no such region, as opposed to one that is out of reach.
	Unknown bool
}

func (e *NoPath) Error() string { return fmt.Sprintf("No path to region %.64q: %s", e.Region, e.cause) }

// IsOutOfReach reports whether an error says that a region exists, and does not answer.
func IsOutOfReach(err error) bool {
	failure, ok := errors.AsType[*NoPath](err)
	return ok && !failure.Unknown
}

// With calls try on the servers of a region in turn, while it fails with cluster.ErrUnreachable.
// It tries none that is known to have failed, so a lost region costs no wait.
func (f *Federation) With(ctx context.Context, region string, try func(addr string) error) error {
	if names := f.Names(); !slices.Contains(names, region) {
		return &NoPath{region, "the regions are " + strings.Join(names, ", ") + suggest.Hint(region, names), true}
	}
	cause := `none of its servers answers; "caravan server members" lists them`
	members := f.Members()
	rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	for _, m := range members {
		if m.Region != region || m.Status != cluster.Alive && m.Status != "" {
			continue
		}
		s, err := f.sessionTo(ctx, m.RPCAddr)
		if err == nil && s.region == region {
			err = try(m.RPCAddr)
			if !errors.Is(err, cluster.ErrUnreachable) {
				return err
			}
		}
		if err != nil {
			cause = err.Error()
		}
	}
	return &NoPath{Region: region, cause: cause}
}

// Ask calls a function that a region's servers gave to cluster.Handle on their Mux. It may be called there more than once.
func (f *Federation) Ask(ctx context.Context, region, name string, in, out any) error {
	return f.With(ctx, region, func(addr string) error { return cluster.AskOver(ctx, f.transport, largestAnswer, addr, name, in, out) })
}

// HeaderOwnAccord marks the requests of Do. A server takes it off all that it passes on for a client.
const HeaderOwnAccord = "X-Caravan-Own-Accord"

// Request is one to the API of another region.
type Request struct {
	Method, Path string
	Query        url.Values
	Token        string
	Body         []byte
	// Header adds to what the request has by itself.
	Header http.Header
}

// Do sends a request, and reads its JSON answer into out unless that is nil. A refusal keeps its status.
func (f *Federation) Do(ctx context.Context, region string, r Request, out any) error {
	id := model.NewID()
	return f.With(ctx, region, func(addr string) error {
		request, err := http.NewRequestWithContext(ctx, r.Method, "http://"+addr+r.Path+"?"+r.Query.Encode(), bytes.NewReader(r.Body))
		if err != nil {
			return err
		}
		maps.Copy(request.Header, r.Header)
		request.Header.Set("X-Nomad-Token", r.Token)
		request.Header.Set(link.HeaderRequestID, id)
		request.Header.Set(HeaderOwnAccord, "1")
		response, err := f.transport.RoundTrip(request)
		var body []byte
		if err == nil {
			defer response.Body.Close()
			body, err = io.ReadAll(io.LimitReader(response.Body, link.MaxReportFrame))
		}
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", cluster.ErrUnreachable, err)
		case response.StatusCode != http.StatusOK:
			return fault.New(response.StatusCode, "%s", strings.TrimSpace(string(body)))
		case out == nil:
			return nil
		}
		return json.Unmarshal(body, out)
	})
}

// Answer is what one region said.
type Answer[T any] struct {
	Region string
	Value  T
	Err    error
}

// Each asks regions all at once, and returns their answers in order.
func Each[T any](regions []string, ask func(region string) (T, error)) []Answer[T] {
	answers := make([]Answer[T], len(regions))
	var asking sync.WaitGroup
	for i, name := range regions {
		asking.Go(func() {
			answers[i].Region = name
			answers[i].Value, answers[i].Err = ask(name)
		})
	}
	asking.Wait()
	return answers
}
