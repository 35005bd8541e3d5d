//go:build linux

package ingress

import (
	"cmp"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"caravan/internal/model/route"
	"caravan/internal/node/proxy"
)

const challengePrefix = "/.well-known/acme-challenge/"

func (r *router) setChallenge(c route.Challenge) {
	if c.Answer == "" {
		r.challenges.Delete(c.Host + "/" + c.Token)
	} else {
		r.challenges.Store(c.Host+"/"+c.Token, c.Answer)
	}
}

func (r *router) serve(w http.ResponseWriter, q *route.Request) {
	if token, asked := strings.CutPrefix(q.Path, challengePrefix); asked {
		if answer, known := r.challenges.Load(q.Host + "/" + token); known {
			_, _ = io.WriteString(w, answer.(string))
			return
		}
	}
	found, local := r.find(q)
	if found == nil {
		proxy.NotFound(w)
		return
	}
	if !q.Secure && !local && r.securePort != "" && found.Certificate != route.CertificateNone && !found.Barrier {
		if r.certificateOf(q.Host) != nil || found.NeedsTLS() && found.Host == "" {
			route.Redirect(w, q, q.At("https", r.securePort), true)
			return
		}
		if found.NeedsTLS() {
			http.Error(w, "This site needs HTTPS, and has no certificate yet.", http.StatusServiceUnavailable)
			return
		}
	}
	if !found.AccessLog && !r.settings.AccessLog {
		found.Serve(w, q, nil)
		return
	}
	began, path := time.Now(), q.URL.Path
	found.Serve(w, q, func(o proxy.Outcome) { r.log.add(began, found.Route, q, path, o) })
}

// find also reports whether the request came under a route.LocalName.
func (r *router) find(q *route.Request) (_ *proxy.Route, local bool) {
	v, asked := r.view.Load(), q.Host
	defer func() { q.Host = asked }()
	for _, q.Host = range v.local[asked] {
		if found := v.table.Find(q); found != nil {
			return found, true
		}
	}
	q.Host = asked
	return v.table.Find(q), false
}

func (r *router) certificateOf(host string) *tls.Certificate {
	found, ok := r.certificates.Load(host)
	if _, domain, nested := strings.Cut(host, "."); !ok && nested {
		found, _ = r.certificates.Load("*." + domain)
	}
	certificate, _ := found.(*tls.Certificate)
	return certificate
}

// certificate falls back on that of the routes that name no host. With none, the handshake fails.
func (r *router) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name := route.NormalHost(hello.ServerName)
	if name == "" { // an address is not sent as a name
		name, _, _ = net.SplitHostPort(hello.Conn.LocalAddr().String())
	}
	return cmp.Or(r.certificateOf(name), r.certificateOf("")), nil
}
