//go:build linux

package relay

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// issue returns a certificate for a service, or with no parent, a new authority.
func issue(t testing.TB, parent *authority, service string, expires time.Time) *authority {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: service}, URIs: []*url.URL{mesh.Identity("test", named(service))}, NotAfter: expires,
		BasicConstraintsValid: true, IsCA: parent == nil,
	}
	if parent == nil {
		parent = &authority{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.certificate, key.Public(), parent.key)
	testkit.Must(t, err)
	certificate, err := x509.ParseCertificate(der)
	testkit.Must(t, err)
	return &authority{certificate, key}
}

func named(service string) model.MeshName { return model.MeshName{Namespace: "default", Name: service} }

func tomorrow() time.Time { return time.Now().Add(24 * time.Hour) }

// rig is a real relay under a keeper, whose workloads are all on the host's network.
type rig struct {
	*Client
	t    testing.TB
	root *authority
}

func newRig(t testing.TB, root *authority) *rig {
	k, err := keeper.Open(keeper.Options{Dir: t.TempDir()})
	testkit.Must(t, err)
	client, err := Open(t.TempDir(), k)
	testkit.Must(t, err)
	t.Cleanup(k.Shutdown)
	return &rig{client, t, root}
}

func (r *rig) certify(service string) {
	leaf := issue(r.t, r.root, service, tomorrow())
	key, err := x509.MarshalPKCS8PrivateKey(leaf.key)
	testkit.Must(r.t, err)
	testkit.Must(r.t, r.SetCredential(r.t.Context(),
		&Credential{Service: named(service), Key: key, MeshCertificate: model.MeshCertificate{Chain: [][]byte{leaf.certificate.Raw}}}))
}

func (r *rig) add(id string, l Listener) {
	r.certify(l.Service.Name)
	testkit.Must(r.t, r.Join(r.t.Context(), &Workload{AllocID: id, Listeners: []Listener{l}}))
}

// route lists the service "db" at some addresses, and denies it to "intruder".
func (r *rig) route(addresses ...string) {
	d := model.Directory{
		DefaultAllow: true, Roots: map[string][]byte{"root": r.root.certificate.Raw},
		Intentions: []*model.Intention{{Source: named("intruder"), Destination: named("db"), Action: model.IntentionDeny}},
	}
	for _, address := range addresses {
		d.Instances = append(d.Instances, model.DirectoryInstance{MeshName: named("db"), MeshAddress: address})
	}
	testkit.Must(r.t, r.SetRoutes(r.t.Context(), &Routes{Directory: d}))
}

func listen(t testing.TB, address string, serve func(*net.TCPConn)) {
	listener, err := net.Listen("tcp", address)
	testkit.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go accept(listener, func(conn net.Conn) {
		defer conn.Close()
		serve(conn.(*net.TCPConn))
	})
}

func dial(t testing.TB, address string) *net.TCPConn {
	conn, err := net.Dial("tcp", address)
	testkit.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	testkit.Must(t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	return conn.(*net.TCPConn)
}

const upstream, inbound, service = "127.0.0.1:7000", "127.0.0.1:7001", "127.0.0.1:7002"

// newPair has "app" reach "db", which answers only once its caller has closed its half.
func newPair(t *testing.T) *rig {
	t.Parallel()
	if !sealed.Enter(t) {
		return nil
	}
	r := newRig(t, issue(t, nil, "root", tomorrow()))
	listen(t, service, func(conn *net.TCPConn) {
		all, _ := io.ReadAll(conn)
		_, _ = conn.Write(append([]byte("db:"), all...))
	})
	r.route(inbound)
	r.add("db", Listener{Kind: Inbound, Listen: inbound, Service: named("db"), Target: service})
	r.add("app", Listener{Kind: Outbound, Listen: upstream, Service: named("app"), Destination: named("db")})
	return r
}

func exchange(conn interface {
	io.ReadWriter
	CloseWrite() error
}, text string) string {
	_, _ = conn.Write([]byte(text))
	_ = conn.CloseWrite()
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func TestBytesCrossWholeThroughRenewalAndHalfClose(t *testing.T) {
	r := newPair(t)
	if r == nil {
		return
	}
	total := 0
	for _, size := range []int{0, 1, maxRecord, maxRecord + 1, chunk, 5<<20 + 3} {
		conn, data := dial(t, upstream), make([]byte, size)
		_, _ = rand.Read(data)
		_, _ = conn.Write(data[:size/2])
		r.certify("app")
		r.certify("db")
		if got := exchange(conn, string(data[size/2:])); got != "db:"+string(data) {
			t.Errorf("%d bytes came back as %d", size, len(got))
		}
		total += size
	}
	var status Status
	testkit.Eventually(t, "an answer in time", func() (err error) { status, err = r.Status(t.Context()); return err })
	for _, edge := range status.Traffic {
		if edge.Connections != 6 || edge.SentBytes != int64(total) || edge.ReceivedBytes != int64(total+6*len("db:")) ||
			len(status.Traffic) != 2 {
			t.Errorf("after %d bytes the counters are %+v", total, status.Traffic)
		}
	}
}

func TestOnlyAnAllowedServiceOfTheClusterGetsIn(t *testing.T) {
	r := newPair(t)
	if r == nil {
		return
	}
	call := func(leaf *authority, version uint16) string {
		config := &tls.Config{InsecureSkipVerify: true, NextProtos: []string{protocol}, MaxVersion: version}
		if leaf != nil {
			config.Certificates = []tls.Certificate{{Certificate: [][]byte{leaf.certificate.Raw}, PrivateKey: leaf.key}}
		}
		return exchange(tls.Client(dial(t, inbound), config), "hello")
	}
	good := issue(t, r.root, "app", tomorrow())
	for who, c := range map[string]struct{ got, want string }{
		"a member":            {call(good, tls.VersionTLS13), "\x00db:hello"},
		"TLS 1.2":             {call(good, tls.VersionTLS12), ""},
		"no certificate":      {call(nil, tls.VersionTLS13), ""},
		"an expired one":      {call(issue(t, r.root, "app", time.Now().Add(-time.Minute)), tls.VersionTLS13), ""},
		"another authority's": {call(issue(t, issue(t, nil, "root", tomorrow()), "app", tomorrow()), tls.VersionTLS13), ""},
		"a denied service":    {call(issue(t, r.root, "intruder", tomorrow()), tls.VersionTLS13), "\x01"},
		"plaintext":           {exchange(dial(t, inbound), "GET / HTTP/1.0\r\n\r\n"), ""},
	} {
		if c.got != c.want {
			t.Errorf("%s gets %q, want %q", who, c.got, c.want)
		}
	}
}

func TestCallerTriesTheNextInstanceAndChecksWhomItReached(t *testing.T) {
	r := newPair(t)
	if r == nil {
		return
	}
	leaked := make(chan []byte, 100)
	listen(t, "127.0.0.1:7004", func(conn *net.TCPConn) {
		all, _ := io.ReadAll(conn)
		leaked <- all
	})
	r.add("other", Listener{Kind: Inbound, Listen: "127.0.0.1:7003", Service: named("other"), Target: "127.0.0.1:7004"})
	r.add("down", Listener{Kind: Inbound, Listen: "127.0.0.1:7005", Service: named("db"), Target: "127.0.0.1:1"})
	r.route("127.0.0.1:7003")
	if got := exchange(dial(t, upstream), "secret"); got != "" || bytes.Contains(<-leaked, []byte("secret")) {
		t.Errorf("another service got the caller's bytes, or answered %q", got)
	}
	var troubles []Trouble
	testkit.Eventually(t, "an answer in time", func() (err error) { troubles, err = r.Troubles(t.Context()); return err })
	if !strings.Contains(fmt.Sprint(troubles), "the service there is other") {
		t.Errorf("the troubles are %v", troubles)
	}
	r.route("127.0.0.1:1", "127.0.0.1:7003", "127.0.0.1:7005", inbound)
	for range 8 {
		if got := exchange(dial(t, upstream), "x"); got != "db:x" {
			t.Errorf("with three bad instances and a good one: %q", got)
		}
	}
}

func TestIdleHandshakesKeepNobodyOut(t *testing.T) {
	r := newPair(t)
	if r == nil {
		return
	}
	first := dial(t, inbound)
	for range 2 * maxHandshakes {
		dial(t, inbound)
	}
	if got := exchange(dial(t, upstream), "x"); got != "db:x" {
		t.Errorf("behind idle connections: %q", got)
	}
	if _, err := first.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("the oldest idle connection is not closed: %v", err)
	}
}
