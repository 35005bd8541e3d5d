package agent

import (
	"net"

	"golang.org/x/sys/unix"
)

// hasHungUp reports whether the other end has closed, also while what it sent is unread.
func hasHungUp(socket *net.TCPConn) (closed bool) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return true
	}
	err = raw.Control(func(fd uintptr) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0) // an interruption is no hang-up
		closed = ready > 0
	})
	return closed || err != nil
}
