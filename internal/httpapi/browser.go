package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
)

// admitBrowser turns away what a foreign page makes a browser send. It answers if it returns false.
func (a *API) admitBrowser(w http.ResponseWriter, r *http.Request) bool {
	allowed := w.Header().Get("Access-Control-Allow-Origin")
	// A wildcard opens reading, as in Nomad, but lets no page write or open a socket.
	reads := (r.Method == Get || r.Method == http.MethodOptions) && r.Header.Get("Upgrade") == ""
	switch {
	case a.rebound(r):
		http.Error(w, "Permission denied: this agent does not answer on loopback under the name "+r.Host+
			"; if a proxy of yours sends it, add it to http_allowed_hosts", http.StatusForbidden)
	case foreign(r) && (allowed == "" || allowed != r.Header.Get("Origin") && (allowed != "*" || !reads)):
		http.Error(w, "Permission denied: the request comes from a page of another origin; "+
			"to trust that, name it as Access-Control-Allow-Origin in http_api_response_headers", http.StatusForbidden)
	case r.Method == http.MethodOptions:
		w.WriteHeader(http.StatusNoContent)
	default:
		return true
	}
	return false
}

func foreign(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "cross-site", "same-site":
		return r.Method != Get || r.Header.Get("Sec-Fetch-Dest") != "document" || strings.HasSuffix(r.URL.Path, "/gc")
	}
	origin := r.Header.Get("Origin")
	page, err := url.Parse(origin)
	return origin != "" && (err != nil || page.Host == "" || page.Host != r.Host && page.Host != r.Header.Get("X-Forwarded-Host"))
}

// rebound reports whether a request reached loopback under a name that anyone could point there.
func (a *API) rebound(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if local == nil || !local.IP.IsLoopback() || r.TLS != nil {
		return false
	}
	name := strings.ToLower(strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), "."))
	if name == "" || name == "localhost" || net.ParseIP(name) != nil || slices.Contains(a.Config.HTTPAllowedHosts, name) ||
		slices.Contains(a.Config.HTTPAllowedHosts, "*") {
		return false
	}
	machine, _ := os.Hostname()
	advertised, _, _ := net.SplitHostPort(a.Config.Advertise.HTTP)
	own := strings.EqualFold(name, machine) || strings.EqualFold(name, advertised) ||
		strings.HasSuffix(name, ".localhost") || strings.HasSuffix(name, ".consul")
	// Such a page has no token, and with ACLs on a wrong one gets nothing.
	token := tokenOf(r)
	return !own && (!a.Config.ACL.Enabled || token == "" || token == AnonymousToken)
}

func acceptSocket(c *Call) (*websocket.Conn, error) {
	return websocket.Accept(c.Writer, c.Request, &websocket.AcceptOptions{InsecureSkipVerify: true}) // admitBrowser has checked the origin
}

func closeWith(socket *websocket.Conn, reason error) {
	const longestReason = 120
	text := reason.Error()
	_ = socket.Close(websocket.StatusInternalError, strings.ToValidUTF8(text[:min(longestReason, len(text))], ""))
}

// bridgeBrowserSocket serves a websocket whose token comes as its first
// message, by making the same request again with the token in its header.
func (a *API) bridgeBrowserSocket(c *Call) error {
	outer, err := acceptSocket(c)
	if err != nil {
		return errAnswered
	}
	defer func() { _ = outer.CloseNow() }()
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	inner, err := a.dialSelf(ctx, c, outer)
	if err != nil {
		closeWith(outer, err)
		return errAnswered
	}
	defer func() { _ = inner.CloseNow() }()
	go copyMessages(ctx, inner, outer)
	copyMessages(ctx, outer, inner)
	return errAnswered
}

func (a *API) dialSelf(ctx context.Context, c *Call, outer *websocket.Conn) (*websocket.Conn, error) {
	soon, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var hello struct {
		Token string `json:"auth_token"`
	}
	if _, data, err := outer.Read(soon); err != nil || json.Unmarshal(data, &hello) != nil {
		return nil, errors.New(`the first message must be {"version":1,"auth_token":"..."}`)
	}
	c.Query.Del("ws_handshake")
	near, far := net.Pipe()
	go func() {
		again := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { a.serve(w, r, c.origin) })
		_ = (&http.Server{Handler: again, BaseContext: func(net.Listener) context.Context { return ctx }}).Serve(&oneConn{far})
	}()
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return near, nil }}
	context.AfterFunc(ctx, func() { _ = near.Close() })
	inner, response, err := websocket.Dial(ctx, "ws://caravan"+c.Request.URL.EscapedPath()+"?"+c.Query.Encode(), &websocket.DialOptions{
		HTTPClient: &http.Client{Transport: transport}, HTTPHeader: http.Header{"X-Nomad-Token": {hello.Token}},
	})
	if err != nil && response != nil && response.Body != nil {
		if text, _ := io.ReadAll(response.Body); len(text) > 0 {
			err = errors.New(string(text))
		}
	}
	return inner, err
}

func copyMessages(ctx context.Context, to, from *websocket.Conn) {
	from.SetReadLimit(4 << 20)
	for {
		kind, data, err := from.Read(ctx)
		if closed, ok := errors.AsType[websocket.CloseError](err); ok {
			_ = to.Close(closed.Code, closed.Reason)
		}
		if err != nil || to.Write(ctx, kind, data) != nil {
			_ = to.CloseNow()
			return
		}
	}
}

// oneConn is a listener that accepts a single connection.
type oneConn struct{ conn net.Conn }

func (l *oneConn) Accept() (conn net.Conn, err error) {
	conn, l.conn = l.conn, nil
	if conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (*oneConn) Close() error   { return nil }
func (*oneConn) Addr() net.Addr { return &net.UnixAddr{Name: "bridge"} }

// RefuseSocket answers a websocket's request with an error, and returns what its handler is to return.
// Such a client shows the reason of a close, but not the body of a refusal.
func (c *Call) RefuseSocket(reason error) error {
	socket, err := acceptSocket(c)
	if err == nil {
		closeWith(socket, reason)
	}
	return errAnswered
}
