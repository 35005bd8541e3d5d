//go:build linux

// Package socket connects to a Unix socket that a task has made.
package socket

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Dial follows no link that the task has put in the socket's place, and takes a path of any length.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("open "+filepath.Base(path), err)
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return nil, fmt.Errorf("%s is not a socket", filepath.Base(path))
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", "/proc/self/fd/"+strconv.Itoa(fd))
	if failed, ok := err.(*net.OpError); ok {
		return nil, fmt.Errorf("%s: %w", filepath.Base(path), failed.Err)
	}
	return conn, err
}
