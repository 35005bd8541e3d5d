package proxy

import (
	"net"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"

	"caravan/internal/model/route"
)

// prepare returns nil if it has refused the request.
func (s *Server) prepare(w http.ResponseWriter, r *http.Request) *route.Request {
	host, port, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	q := &route.Request{Request: r, Host: route.NormalHost(host), Client: addressOf(r.RemoteAddr), Secure: r.TLS != nil}
	if r.Method == http.MethodConnect || r.URL.Opaque != "" || !cleanPath(q) {
		http.Error(w, "The request has no path that can be routed.", http.StatusBadRequest)
		return nil
	}
	s.setForwarding(q, port)
	return q
}

func isGRPC(r *http.Request) bool {
	kind := r.Header.Get("Content-Type")
	return r.ProtoMajor == 2 && strings.HasPrefix(kind, "application/grpc") && !strings.HasPrefix(kind, "application/grpc-web")
}

// cleanPath resolves dots and doubled slashes, so that a route and its service mean the same by a path.
func cleanPath(q *route.Request) (ok bool) {
	q.Path = q.URL.Path
	if strings.HasPrefix(q.Path, "/") && !strings.Contains(q.Path, "/.") && !strings.Contains(q.Path, "//") {
		return true
	}
	q.SetPath(clean(strings.NewReplacer("%2e", ".", "%2E", ".").Replace(q.URL.EscapedPath())))
	q.Path = clean(q.URL.Path)
	// What is left lies behind an escaped slash, which only some services take for one.
	return !slices.Contains(strings.Split(q.URL.Path, "/"), "..")
}

func clean(text string) string {
	cleaned := path.Clean("/" + text)
	if cleaned != "/" && (strings.HasSuffix(text, "/") || strings.HasSuffix(text, "/.") || strings.HasSuffix(text, "/..")) {
		return cleaned + "/"
	}
	return cleaned
}

// isForwarding also knows the spellings with underscores, which CGI and its heirs take for the same headers.
func isForwarding(name string) bool {
	if name == "" || name[0] != 'X' {
		return name == "Forwarded"
	}
	name = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
	return strings.HasPrefix(name, "x-forwarded-") || name == "x-real-ip"
}

// setForwarding tells the service who called. What a trusted proxy has said of that stands.
func (s *Server) setForwarding(q *route.Request, port string) {
	header, peer := q.Header, q.Client.String()
	dropHopHeaders(header, true)
	if s.trusts(q.Client) {
		chain := strings.Join(header["X-Forwarded-For"], ", ")
		for _, hop := range slices.Backward(strings.Split(chain, ",")) {
			address, err := netip.ParseAddr(strings.TrimSpace(hop))
			if err != nil || !s.trusts(q.Client) {
				break
			}
			q.Client = address.Unmap()
		}
		if chain != "" {
			peer = chain + ", " + peer
		}
		if scheme := header.Get("X-Forwarded-Proto"); scheme != "" {
			q.Secure = scheme == "https" || scheme == "wss"
		}
	} else {
		for name := range header {
			if isForwarding(name) {
				delete(header, name)
			}
		}
	}
	if port == "" && q.Secure {
		port = "443"
	} else if port == "" {
		port = "80"
	}
	values := []string{peer, q.Client.String(), q.Scheme(), q.Request.Host, port}
	for i, name := range [...]string{"X-Forwarded-For", "X-Real-Ip", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Forwarded-Port"} {
		if i < 2 || header[name] == nil {
			header[name] = values[i : i+1 : i+1]
		}
	}
}

// dropHopHeaders removes the headers that Connection names, before any is added: else a caller could have ours removed.
func dropHopHeaders(header http.Header, keepUpgrade bool) {
	upgrade := false
	for _, line := range header["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			name = strings.TrimSpace(name)
			if keepUpgrade && strings.EqualFold(name, "upgrade") {
				upgrade = true
			} else if !strings.EqualFold(name, "te") {
				header.Del(name)
			}
		}
	}
	delete(header, "Connection")
	// After an upgrade to HTTP/2, the caller's requests would pass by every rule.
	if upgrade && !strings.Contains(strings.ToLower(strings.Join(header["Upgrade"], ",")), "h2c") {
		header["Connection"] = []string{"Upgrade"}
	} else {
		delete(header, "Upgrade")
	}
}
