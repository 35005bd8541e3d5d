//go:build linux

package relay

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"caravan/internal/node/resource/network"
)

// namespace is a network namespace in which to make sockets. With no file it is the host's.
type namespace struct {
	file  *os.File
	inode uint64
}

func inodeOf(path string) uint64 {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat)
	return stat.Ino
}

func openNamespace(path string) (*namespace, error) {
	if path == "" {
		return &namespace{}, nil
	}
	file, err := os.Open(path)
	return &namespace{file, inodeOf(path)}, err
}

func (ns *namespace) close() {
	if ns.file != nil {
		ns.file.Close()
	}
}

// enter moves the calling goroutine in, until leave is first called.
func (ns *namespace) enter() (leave func(), err error) {
	if ns.file == nil {
		return func() {}, nil
	}
	raw, err := ns.file.SyscallConn()
	if err != nil {
		return nil, err
	}
	runtime.LockOSThread()
	home, err := unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	leave = sync.OnceFunc(func() {
		if unix.Setns(home, unix.CLONE_NEWNET) == nil { // else the thread ends with the goroutine
			runtime.UnlockOSThread()
		}
		_ = unix.Close(home)
	})
	if closed := raw.Control(func(fd uintptr) { err = unix.Setns(int(fd), unix.CLONE_NEWNET) }); closed != nil {
		err = closed
	}
	if err != nil {
		leave()
		return nil, fmt.Errorf("enter the network namespace: %w", err)
	}
	return leave, nil
}

func (ns *namespace) inside(do func() error) error {
	leave, err := ns.enter()
	if err != nil {
		return err
	}
	defer leave()
	return do()
}

// dial connects from inside. address must be an IP address and a port, so that no other goroutine makes the socket.
func (ns *namespace) dial(address string) (*net.TCPConn, error) {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	source, target := routeTo(target)
	leave, err := ns.enter()
	if err != nil {
		return nil, err
	}
	defer leave()
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, _ string, raw syscall.RawConn) error {
		leave() // the socket exists, and the wait should not tie up a thread
		return raw.Control(func(fd uintptr) {
			// Else each closed connection would keep its port from all others for a minute.
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1)
		})
	}}
	if source.IsValid() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(source, 0))
	}
	conn, err := dialer.Dial("tcp", target.String())
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// routeTo returns the source from which to dial a service on loopback, and the address to dial.
func routeTo(target netip.AddrPort) (source netip.Addr, dialled netip.AddrPort) {
	ip := target.Addr().Unmap()
	switch ip {
	case netip.IPv4Unspecified():
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		ip = netip.IPv6Loopback()
	}
	if ip.IsLoopback() && ip.Is4() {
		source = network.MeshSourceIPv4
	} else if ip.IsLoopback() {
		source = network.MeshSourceIPv6
	}
	return source, netip.AddrPortFrom(ip, target.Port())
}
