package proxy

import (
	"net"
	"syscall"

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
	watched := []unix.PollFd{{Events: unix.POLLIN}}
	var quiet bool
	look := func(fd uintptr) {
		watched[0].Fd = int32(fd)
		ready, err := unix.Poll(watched, 0)
		quiet = ready == 0 && err == nil
	}
	return func() bool { return raw.Control(look) == nil && quiet }
}
