//go:build linux

package relay

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"golang.org/x/net/netutil"
)

// expose passes requests for exactly those paths to the service, and answers all others with 404.
func (w *workload) expose(socket net.Listener, paths []ExposedPath) (stop func() error) {
	silent := log.New(io.Discard, "", 0)
	proxies := map[string]http.Handler{}
	for _, path := range paths {
		transport := &http.Transport{
			DialContext: func(context.Context, string, string) (net.Conn, error) {
				conn, err := w.ns.dial(path.Target)
				if err != nil {
					return nil, err
				}
				return conn, nil
			},
			DisableKeepAlives: true, DisableCompression: true, Protocols: new(http.Protocols),
		}
		transport.Protocols.SetHTTP1(!path.HTTP2)
		transport.Protocols.SetUnencryptedHTTP2(path.HTTP2)
		proxies[path.Path] = &httputil.ReverseProxy{Transport: transport, ErrorLog: silent, Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", path.Target
			r.Out.Header.Del("Upgrade") // after one, any path could be asked for
			r.Out.Header.Del("Connection")
		}}
	}
	server := &http.Server{
		ReadHeaderTimeout: handshakeTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: silent,
		Protocols: new(http.Protocols),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if proxy := proxies[r.URL.EscapedPath()]; proxy != nil {
				proxy.ServeHTTP(w, r)
			} else {
				http.Error(w, "This path is not exposed.", http.StatusNotFound)
			}
		}),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(netutil.LimitListener(socket, 256)) }() // it ends with stop
	return func() error {
		socket.Close() // at once, even if Serve has yet to begin
		return server.Close()
	}
}
