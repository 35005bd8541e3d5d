//go:build linux

package relay

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"caravan/internal/node/resource/network"
)

// forwarder carries the ports of one namespace that the kernel cannot map.
type forwarder struct {
	Forwards
	limit int64
	open  atomic.Int64 // TCP connections

	mu      sync.Mutex
	sockets map[io.Closer]bool // nil once it has stopped
}

func (r *relay) loadForwards(file string) error {
	wanted, err := read[Forwards](r.dir, file)
	old := r.forwarders[file]
	if old != nil && wanted != nil && slices.Equal(old.Ports, wanted.Ports) {
		return nil
	} else if old != nil {
		old.stop()
		delete(r.forwarders, file)
	}
	if wanted == nil {
		return err
	}
	// After a reboot, the namespace's address may be another's.
	if err := network.Inside(wanted.Namespace, func() error { return nil }); err != nil {
		return err
	}
	f := &forwarder{Forwards: *wanted, limit: int64(r.connectionLimit), sockets: map[io.Closer]bool{}}
	for _, port := range wanted.Ports {
		if err := f.listen(port); err != nil {
			f.stop()
			return fmt.Errorf("map the port %s: %w", port.Listen, err)
		}
	}
	r.forwarders[file] = f
	return nil
}

func (f *forwarder) listen(port network.Forward) error {
	tcp, err := net.ListenTCP("tcp6", net.TCPAddrFromAddrPort(port.Listen))
	if err != nil {
		return err
	}
	f.hold(tcp)
	udp, err := net.ListenUDP("udp6", net.UDPAddrFromAddrPort(port.Listen))
	if err != nil {
		return err
	}
	f.hold(udp)
	go accept(tcp, func(caller net.Conn) { f.carryTCP(caller.(*net.TCPConn), port.Target) })
	go f.carryUDP(udp, port.Target)
	return nil
}

// hold has a socket closed when the forwarder stops, or by release.
func (f *forwarder) hold(socket io.Closer) (release func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sockets == nil {
		socket.Close()
	} else {
		f.sockets[socket] = true
	}
	return func() {
		socket.Close()
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.sockets, socket)
	}
}

func (f *forwarder) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for socket := range f.sockets {
		socket.Close()
	}
	f.sockets = nil
}

func (f *forwarder) carryTCP(caller *net.TCPConn, target netip.AddrPort) {
	defer f.hold(caller)()
	defer f.open.Add(-1)
	if f.open.Add(1) > f.limit {
		return
	}
	conn, err := net.DialTimeout("tcp", target.String(), dialTimeout)
	if err != nil {
		_ = caller.SetLinger(0) // a reset, which is nearest to a refusal
		return
	}
	defer f.hold(conn)()
	task := conn.(*net.TCPConn)
	pass := func(to, from *net.TCPConn) {
		if _, err := io.Copy(to, from); err != nil {
			to.Close()
		}
		_ = to.CloseWrite()
	}
	var both sync.WaitGroup
	both.Go(func() { pass(task, caller) })
	pass(caller, task)
	both.Wait()
}

const (
	udpCallerLasts = 90 * time.Second
	maxUDPCallers  = 1024 // of one namespace
	maxDatagram    = 1 << 16
)

// carryUDP gives each caller a socket of its own, by which the answers find their way back.
func (f *forwarder) carryUDP(public *net.UDPConn, target netip.AddrPort) {
	var mu sync.Mutex
	callers := map[netip.AddrPort]*net.UDPConn{}
	socketOf := func(caller netip.AddrPort) *net.UDPConn {
		mu.Lock()
		defer mu.Unlock()
		if task := callers[caller]; task != nil {
			return task
		}
		// Each DNS query is a new caller, so others make room.
		for other, task := range callers {
			if len(callers) < max(1, min(maxUDPCallers, int(f.limit))/len(f.Ports)) {
				break
			}
			task.Close()
			delete(callers, other)
		}
		task, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(target))
		if err != nil {
			return nil
		}
		callers[caller] = task
		go func() {
			f.answerUDP(public, task, caller)
			mu.Lock()
			defer mu.Unlock()
			if callers[caller] == task {
				delete(callers, caller)
			}
		}()
		return task
	}
	for datagram := make([]byte, maxDatagram); ; {
		n, caller, err := public.ReadFromUDPAddrPort(datagram)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			continue
		}
		if task := socketOf(caller); task != nil {
			_ = task.SetReadDeadline(time.Now().Add(udpCallerLasts))
			_, _ = task.Write(datagram[:n])
		}
	}
}

func (f *forwarder) answerUDP(public, task *net.UDPConn, caller netip.AddrPort) {
	defer f.hold(task)()
	for datagram := make([]byte, maxDatagram); ; {
		_ = task.SetReadDeadline(time.Now().Add(udpCallerLasts))
		n, err := task.Read(datagram)
		if err != nil {
			return
		}
		_, _ = public.WriteToUDPAddrPort(datagram[:n], caller)
	}
}
