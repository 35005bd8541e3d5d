package proxy

import (
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// watchQuiet returns a test, which never waits, of whether a connection is open and has nothing to read.
func watchQuiet(conn net.Conn) func() bool {
	for {
		layer, ok := conn.(interface{ NetConn() net.Conn })
		if !ok {
			break
		}
		conn = layer.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return func() bool { return false }
	}
	raw, _ := socket.SyscallConn() // it fails only for a nil connection
	var quiet bool
	var room byte
	// The call never blocks, so the Go scheduler is not told of it.
	look := func(fd uintptr) {
		_, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&room)), 1, unix.MSG_PEEK|unix.MSG_DONTWAIT, 0, 0)
		quiet = errno == unix.EAGAIN
	}
	return func() bool { return raw.Control(look) == nil && quiet }
}
