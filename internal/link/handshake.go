package link

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"
)

// Version is the newest protocol that this build speaks.
const Version = 1

const (
	magic            = "CARAVAN\n"
	handshakeTimeout = 10 * time.Second
	tlsRecordStart   = 0x16
)

// Purpose says what a connection is for.
type Purpose string

// A connection is a node's link, a server's HTTP or Raft traffic, HTTP from another region's server, or an
// agent's trade of a join token for a certificate.
const (
	ForNode Purpose = "node"
	ForPeer Purpose = "peer"
	ForRaft Purpose = "raft"
	ForJoin Purpose = "join"

	ForRegion Purpose = "region"
)

func (p Purpose) serversOnly() bool { return p == ForPeer || p == ForRaft || p == ForRegion }

// Hello opens a connection.
type Hello struct {
	Version int
	Purpose Purpose
	Region  string
	// ClusterID is empty until the sender belongs to a cluster.
	ClusterID string
	// ID is the sender's node or server ID, and Secret proves a node's.
	ID     string
	Secret string
	// Introduction is a node's introduction token, if it has one.
	Introduction string `cbor:",omitempty"`
	Nonce        []byte
}

// Welcome answers a Hello.
type Welcome struct {
	Error     string
	Version   int
	ClusterID string
	ServerID  string
	Region    string `cbor:",omitempty"`
	Nonce     []byte
}

// proof shows that a server holds the encrypt key, without sending it.
type proof struct {
	Error string
	MAC   []byte
}

func prove(key []byte, side string, hello Hello, welcome Welcome) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(side))
	mac.Write(hello.Nonce)
	mac.Write(welcome.Nonce)
	return mac.Sum(nil)
}

const wrongKey = "the servers' encrypt keys differ: give every server the same server.encrypt"

// Refusal is a server's reason for turning a connection down.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Dialer opens connections to servers.
type Dialer struct {
	Region string
	// TLS is nil for plain connections.
	TLS *tls.Config
	// Key is the servers' encrypt key, if they have one.
	Key []byte
	// Connect replaces TCP, for a server in the same process.
	Connect func(ctx context.Context, addr string) (net.Conn, error)
}

// Reach connects to an address, and says nothing.
func (d Dialer) Reach(ctx context.Context, addr string) (net.Conn, error) {
	if d.Connect != nil {
		return d.Connect(ctx, addr)
	}
	return (&net.Dialer{Timeout: 3 * time.Second}).DialContext(ctx, "tcp", addr)
}

// Dial connects to a server and introduces itself.
func (d Dialer) Dial(ctx context.Context, addr string, hello Hello) (net.Conn, Welcome, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := d.Reach(ctx, addr)
	if err != nil {
		return nil, Welcome{}, err
	}
	conn := raw
	if d.TLS != nil {
		conn = tls.Client(raw, d.TLS)
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	welcome, err := d.introduce(conn, hello)
	if !stop() {
		err = fmt.Errorf("no answer to the handshake: %w", ctx.Err())
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		err = fmt.Errorf("the connection was closed in the handshake (is this a Caravan server's RPC port, with the same tls.rpc setting?): %w",
			err)
	}
	if err != nil {
		_ = raw.Close()
		return nil, welcome, fmt.Errorf("server %s: %w", addr, err)
	}
	return conn, welcome, nil
}

func (d Dialer) introduce(conn net.Conn, hello Hello) (welcome Welcome, err error) {
	hello.Version, hello.Region, hello.Nonce = Version, d.Region, []byte(rand.Text())
	_, err = io.WriteString(conn, magic)
	if err != nil {
		return welcome, err
	}
	err = WriteFrame(conn, hello)
	if err != nil {
		return welcome, err
	}
	err = ReadFrame(conn, maxHandshakeFrame, &welcome)
	if err != nil {
		return welcome, err
	}
	if welcome.Error != "" {
		return welcome, &Refusal{welcome.Error}
	}
	if !hello.Purpose.serversOnly() {
		return welcome, nil
	}
	var answer proof
	err = WriteFrame(conn, proof{MAC: prove(d.Key, "dialer", hello, welcome)})
	if err != nil {
		return welcome, err
	}
	err = ReadFrame(conn, maxHandshakeFrame, &answer)
	if err != nil {
		return welcome, err
	}
	if !hmac.Equal(answer.MAC, prove(d.Key, "listener", hello, welcome)) {
		return welcome, &Refusal{wrongKey}
	}
	return welcome, nil
}

// Acceptor takes the server's side of the handshake.
type Acceptor struct {
	Region string
	// TLS, when set, is required of every connection.
	TLS *tls.Config
	Key []byte
	// Timeout bounds the handshake. Zero is the default.
	Timeout time.Duration
	// Admit decides on a Hello. Its state is nil without TLS.
	Admit func(hello Hello, state *tls.ConnectionState) (Welcome, error)
}

// Accept reads a new connection's Hello. On an error the caller closes raw.
func (a Acceptor) Accept(raw net.Conn) (net.Conn, Hello, error) {
	var hello Hello
	_ = raw.SetDeadline(time.Now().Add(cmp.Or(a.Timeout, handshakeTimeout)))
	conn, state, err := a.secure(raw)
	if err != nil {
		return nil, hello, err
	}
	start := make([]byte, len(magic))
	if _, err := io.ReadFull(conn, start); err != nil || string(start) != magic {
		return nil, hello, errors.New("the peer does not speak Caravan's protocol (Nomad and Caravan agents do not mix)")
	}
	if err := ReadFrame(conn, maxHandshakeFrame, &hello); err != nil {
		return nil, hello, err
	}
	welcome, err := a.admit(hello, state)
	if err != nil {
		_ = WriteFrame(conn, Welcome{Error: err.Error()})
		return nil, hello, &Refusal{err.Error()}
	}
	welcome.Version, welcome.Nonce = min(Version, hello.Version), []byte(rand.Text())
	if err := WriteFrame(conn, welcome); err != nil {
		return nil, hello, err
	}
	if hello.Purpose.serversOnly() {
		var claim proof
		if err := ReadFrame(conn, maxHandshakeFrame, &claim); err != nil {
			return nil, hello, err
		}
		if !hmac.Equal(claim.MAC, prove(a.Key, "dialer", hello, welcome)) {
			_ = WriteFrame(conn, proof{Error: wrongKey})
			return nil, hello, &Refusal{wrongKey}
		}
		if err := WriteFrame(conn, proof{MAC: prove(a.Key, "listener", hello, welcome)}); err != nil {
			return nil, hello, err
		}
	}
	return conn, hello, raw.SetDeadline(time.Time{})
}

func (a Acceptor) admit(hello Hello, state *tls.ConnectionState) (Welcome, error) {
	switch {
	case hello.Version < 1:
		return Welcome{}, fmt.Errorf("protocol version %d is not known", hello.Version)
	case a.TLS != nil && state == nil:
		return Welcome{}, errors.New("this server requires TLS: " +
			"set tls { rpc = true } with a certificate from its CA, or join with -join-token")
	case hello.Region != a.Region && hello.Purpose != ForJoin && hello.Purpose != ForRegion:
		return Welcome{}, fmt.Errorf("this server is in region %q, not %q: give a node the region of its servers",
			a.Region, hello.Region)
	}
	return a.Admit(hello, state)
}

// secure starts TLS if the peer's first byte begins a TLS record.
func (a Acceptor) secure(raw net.Conn) (net.Conn, *tls.ConnectionState, error) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(raw, first); err != nil {
		return nil, nil, err
	}
	conn := &peeked{raw, first}
	if first[0] != tlsRecordStart {
		return conn, nil, nil
	}
	if a.TLS == nil {
		return nil, nil, &Refusal{"the peer uses TLS and this server does not: give both the same tls.rpc setting"}
	}
	secured := tls.Server(conn, a.TLS)
	if err := secured.Handshake(); err != nil {
		return nil, nil, &Refusal{err.Error()}
	}
	state := secured.ConnectionState()
	return secured, &state, nil
}

type peeked struct {
	net.Conn
	first []byte
}

func (p *peeked) Read(b []byte) (int, error) {
	if len(p.first) == 0 {
		return p.Conn.Read(b)
	}
	n := copy(b, p.first)
	p.first = p.first[n:]
	return n, nil
}
