package agent

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
)

type connKey struct{}

// withConn gives a connection's requests the socket beneath it.
func withConn(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if counted, ok := conn.(*countedConn); ok {
		conn = counted.Conn
	}
	return context.WithValue(ctx, connKey{}, conn)
}

// droppingAbandoned refuses a write whose caller hung up while it lay unread, as it does while the agent is frozen.
// net/http notices that too, but in a race with the handler.
func droppingAbandoned(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, known := r.Context().Value(connKey{}).(*net.TCPConn)
		if known && r.Method != http.MethodGet && r.Method != http.MethodHead && hasHungUp(socket) {
			http.Error(w, "the caller closed its connection, so nothing was done: keep it open until the answer comes", http.StatusBadRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}
