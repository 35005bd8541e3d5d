package disk

import (
	"os"
	"syscall"
)

// SyncData makes a file's contents durable, without waiting for its times.
func SyncData(file *os.File) error {
	for {
		if err := syscall.Fdatasync(int(file.Fd())); err != syscall.EINTR {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
