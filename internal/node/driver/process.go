//go:build linux

package driver

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ParseSignal reads a signal's name, with or without "SIG", or its number.
func ParseSignal(name string) (syscall.Signal, error) {
	if n, err := strconv.Atoi(name); err == nil && n > 0 && n <= 64 {
		return syscall.Signal(n), nil
	}
	full := "SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG")
	if full == "SIGIOT" {
		return syscall.SIGIOT, nil
	}
	if sig := unix.SignalNum(full); sig != 0 {
		return sig, nil
	}
	return 0, fmt.Errorf("%q is not a signal; use a name such as SIGHUP or SIGTERM", name)
}

// IsProgram reports whether a file in a folder is a script or a binary, and not data that has a command's name.
func IsProgram(dir, name string) bool {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 4)
	_, _ = file.ReadAt(head, 0) // which never waits, whatever has taken the file's place
	return string(head[:2]) == "#!" || string(head) == "\x7fELF"
}

func followSize(terminal *os.File, sizes <-chan TerminalSize, ended <-chan struct{}) {
	raw, err := terminal.SyscallConn()
	if err != nil {
		return
	}
	for {
		select {
		case size, ok := <-sizes:
			if !ok {
				return
			}
			_ = raw.Control(func(fd uintptr) {
				_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Height, Col: size.Width})
			})
		case <-ended:
			return
		}
	}
}
