//go:build linux

package keeper

import (
	"os"

	"golang.org/x/sys/unix"
)

// The keeper's socket is a plain file. Importing net would put this package's
// init, where the keeper starts, behind that of nearly every other package.

func listenAt(path string) (*os.File, error) {
	return openSocket("listen", path, func(fd int, address unix.Sockaddr) error {
		if err := unix.Bind(fd, address); err != nil {
			return err
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	})
}

func dialAt(path string) (*os.File, error) { return openSocket("dial", path, unix.Connect) }

func openSocket(operation, path string, prepare func(fd int, address unix.Sockaddr) error) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		err = prepare(fd, &unix.SockaddrUnix{Name: path})
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		unix.Close(fd)
	}
	return nil, &os.PathError{Op: operation, Path: path, Err: err}
}

func accept(listener *os.File) (conn *os.File, err error) {
	err = whenReadable(listener, func(fd int) error {
		accepted, _, err := unix.Accept4(fd, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
		if err == nil {
			conn = os.NewFile(uintptr(accepted), "agent")
		}
		return err
	})
	return conn, err
}

// whenReadable repeats a system call that does not block, until the socket is ready for it.
func whenReadable(socket *os.File, call func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	return whenReady(raw.Read, call)
}

func whenWritable(socket *os.File, call func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	return whenReady(raw.Write, call)
}

func whenReady(poll func(func(uintptr) bool) error, call func(fd int) error) (failure error) {
	err := poll(func(fd uintptr) bool {
		for failure = unix.EINTR; failure == unix.EINTR; {
			failure = call(int(fd))
		}
		return failure != unix.EAGAIN
	})
	if err != nil {
		return err
	}
	return failure
}
