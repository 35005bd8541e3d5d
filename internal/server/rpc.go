package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"caravan/internal/link"
	"caravan/internal/link/pki"
)

// Serve takes the connections of nodes and servers until the listener is closed.
func (s *Server) Serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			s.logger.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go s.serve(conn, s.options.ListenTLS)
	}
}

// Connect gives the node of the same agent its link, with no socket and no TLS.
func (s *Server) Connect(context.Context, string) (net.Conn, error) {
	near, far := net.Pipe()
	go s.serve(far, nil)
	return near, nil
}

func (s *Server) serve(raw net.Conn, secure *tls.Config) {
	agent := s.options.Config
	conn, hello, err := link.Acceptor{
		Region: agent.Region, TLS: secure, Key: []byte(agent.Server.Encrypt), Timeout: agent.Limits.RPCHandshakeTimeout, Admit: s.admit,
	}.Accept(raw)
	if err == nil && hello.Purpose == link.ForRaft {
		// Only now has the other server shown that it holds the encrypt key.
		err = s.Cluster.Admit(hello)
		if err == nil {
			s.Cluster.ServeRaft(conn)
			return
		}
	}
	defer raw.Close()
	if _, refused := errors.AsType[*link.Refusal](err); refused {
		s.logger.Warn("refused a connection", "from", raw.RemoteAddr(), "reason", err)
		return
	}
	if err == nil {
		defer context.AfterFunc(s.ctx, func() { _ = raw.Close() })()
		err = s.serveByPurpose(conn, hello)
	}
	if err != nil {
		s.logger.Debug("closed a connection", "from", raw.RemoteAddr(), "error", err)
	}
}

func (s *Server) serveByPurpose(conn net.Conn, hello link.Hello) error {
	switch hello.Purpose {
	case link.ForNode:
		return s.Nodes.Serve(s.ctx, conn, hello, s.claimsOf(conn))
	case link.ForJoin:
		return s.serveJoin(conn)
	case link.ForRegion:
		return s.Regions.Serve(conn, hello)
	}
	session, err := link.Multiplex(conn, false, true)
	if err == nil {
		link.ServeHTTP(s.ctx, session, s.peerMux)
	}
	return err
}

func (s *Server) admit(hello link.Hello, secure *tls.ConnectionState) (link.Welcome, error) {
	self, settings := s.Cluster.Self(), s.options.Config.TLS
	welcome := link.Welcome{ClusterID: self.ClusterID, ServerID: self.ID, Region: self.Region}
	role := pki.RoleServer
	switch hello.Purpose {
	case link.ForJoin:
		if secure == nil {
			return welcome, errors.New("this server does not use TLS, so it takes no join tokens: start it with -secure")
		}
		return welcome, nil
	case link.ForNode:
		role = pki.RoleClient
	case link.ForRegion:
	case link.ForPeer, link.ForRaft:
		if err := s.Cluster.Check(hello); err != nil {
			return welcome, err
		}
	default:
		return welcome, fmt.Errorf("this server takes no connections for %q", hello.Purpose)
	}
	if secure == nil {
		return welcome, nil
	}
	return welcome, pki.CheckRole(secure.PeerCertificates, role, hello.Region, settings.VerifyServerHostname)
}
