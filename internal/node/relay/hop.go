//go:build linux

package relay

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"caravan/internal/model"
	"caravan/internal/model/mesh"
)

const (
	dialTimeout      = 2 * time.Second
	handshakeTimeout = 5 * time.Second
	// successorAwaitedFor is how long a connection waits to hear of another instance, when all that are known are leaving.
	successorAwaitedFor = 2 * time.Second
)

// receive takes a connection from the mesh to the allocation's service.
func (w *workload) receive(f *flow, spec *Listener, conn *net.TCPConn) {
	configs, err := w.relay.configsOf(spec.Service)
	if err != nil {
		return
	}
	secure := newSecureConn(conn, tls.Server, configs.server)
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	done := w.beginHandshake(f)
	err = secure.Handshake()
	done()
	if err != nil {
		return // the caller, if it is of the mesh, reports why
	}
	edge := Edge{Source: peerOf(secure.Conn), Destination: spec.Service, Inbound: true}
	if !w.admit(f, edge) {
		w.refused(edge)
		_, _ = secure.Write([]byte{denied})
		return
	}
	if w.isLeaving(spec.Service.Name) {
		_, _ = secure.Write([]byte{leaving})
		return
	}
	local, outer, err := w.dialService(spec)
	if err != nil {
		w.relay.countersOf(edge).dialErrors.Add(1)
		w.note(Trouble{Edge: edge, Reason: err.Error()})
		_, _ = secure.Write([]byte{unreachable})
		return
	}
	if !w.track(f, local) || conn.SetDeadline(time.Time{}) != nil {
		return
	}
	switch _, err := secure.Write([]byte{welcome}); {
	case err != nil:
	case outer != nil:
		w.carryTLS(edge, secure.Conn, outer)
	default:
		w.carry(f, edge, local, secure)
	}
}

// cause drops the addresses from a socket's error, which differ from one try to the next.
func cause(err error) error {
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op != "remote error" {
		return e.Err
	}
	return err
}

var (
	errDenied     = errors.New("denied by an intention")
	errLeaving    = errors.New("the instance is about to stop")
	errNoInstance = errors.New(NoInstance)
)

// send takes a task's connection to an instance of its destination.
func (w *workload) send(f *flow, spec *Listener, conn stream) {
	table := w.relay.table.Load()
	edge := Edge{Source: spec.Service, Destination: spec.Destination}
	if spec.Kind == Transparent {
		name, known := table.virtual[originalDestination(conn)]
		if !known {
			return
		}
		edge.Destination = model.MeshName{Namespace: cmp.Or(name.Namespace, spec.Service.Namespace), Name: name.Name}
	}
	// The destination decides. Asking here too spares it the handshake.
	if !w.admit(f, edge) {
		w.refused(edge)
		return
	}
	secure, err := w.reach(edge, spec.Datacenter)
	for until := time.Now().Add(successorAwaitedFor); errors.Is(err, errLeaving) && time.Now().Before(until); {
		time.Sleep(successorAwaitedFor / 20)
		secure, err = w.reach(edge, spec.Datacenter)
	}
	for since := time.Now(); err != nil && !errors.Is(err, errDenied); {
		table = w.relay.awaitSleeper(table, edge.Destination, !errors.Is(err, errNoInstance), since)
		if table == nil {
			break
		}
		secure, err = w.reach(edge, spec.Datacenter)
	}
	switch {
	case errors.Is(err, errDenied):
		w.refused(edge)
	case err != nil:
		w.note(Trouble{Edge: edge, Reason: err.Error()})
	case !w.track(f, secure.wire.TCPConn):
	case f.outer != nil:
		w.carryTLS(edge, f.outer, secure.Conn)
	default:
		w.carry(f, edge, conn, secure)
	}
}

// reach tries the instances of an edge's destination until one takes the connection.
func (w *workload) reach(edge Edge, datacenter string) (*secureConn, error) {
	table, failure := w.relay.table.Load(), errNoInstance
	addresses := table.candidates(edge.Destination, datacenter, w.nextTurn(edge.Destination))
	if len(addresses) == 0 && !table.sleepers[edge.Destination] {
		w.relay.countersOf(edge).dialErrors.Add(1)
	}
	for _, address := range addresses {
		secure, err := w.relay.connect(edge, address)
		switch {
		case err == nil:
			table.failedAt.Delete(address)
			return secure, nil
		case errors.Is(err, errDenied):
			return nil, err
		case !errors.Is(err, errLeaving):
			w.relay.countersOf(edge).dialErrors.Add(1)
		}
		table.failedAt.Store(address, time.Now())
		if !errors.Is(failure, errLeaving) {
			failure = fmt.Errorf("no instance takes them (%s: %w)", address, cause(err))
		}
	}
	return nil, failure
}

// connect returns a connection that the destination's service has taken.
func (r *relay) connect(edge Edge, address string) (_ *secureConn, err error) {
	configs, err := r.configsOf(edge.Source)
	if err != nil {
		return nil, err
	}
	conn, err := net.DialTimeout("tcp", address, dialTimeout)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			conn.Close()
		}
	}()
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	secure := newSecureConn(conn.(*net.TCPConn), tls.Client, configs.client)
	if err := secure.Handshake(); err != nil {
		return nil, err
	}
	// A port that has passed to another allocation must get none of the caller's bytes.
	if reached := peerOf(secure.Conn); reached != edge.Destination {
		return nil, fmt.Errorf("the service there is %s", mesh.Format(reached))
	}
	var verdict [1]byte
	switch _, err := io.ReadFull(secure, verdict[:]); {
	case err != nil:
		return nil, err
	case verdict[0] == denied:
		return nil, errDenied
	case verdict[0] == leaving:
		return nil, errLeaving
	case verdict[0] != welcome:
		return nil, errors.New("the service is not listening on its port, or its gateway cannot reach it")
	}
	return secure, conn.SetDeadline(time.Time{})
}

// originalDestination returns the address that was dialled, before the firewall sent the connection here.
func originalDestination(conn stream) (address netip.Addr) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return address
	}
	_ = raw.Control(func(fd uintptr) {
		// This call has room for a sockaddr_in, whose address is at offset 4.
		if option, err := unix.GetsockoptIPv6Mreq(int(fd), unix.IPPROTO_IP, unix.SO_ORIGINAL_DST); err == nil {
			address = netip.AddrFrom4([4]byte(option.Multiaddr[4:8]))
		}
	})
	return address
}
