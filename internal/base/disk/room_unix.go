//go:build linux || darwin

package disk

import (
	"errors"

	"golang.org/x/sys/unix"
)

// RoomAt measures the file system that holds a path.
func RoomAt(path string) (Room, error) {
	var system unix.Statfs_t
	var file unix.Stat_t
	err := errors.Join(unix.Statfs(path, &system), unix.Stat(path, &file))
	block := uint64(system.Bsize)
	return Room{
		Device: uint64(file.Dev), Size: (system.Blocks - system.Bfree + system.Bavail) * block, Free: system.Bavail * block,
		Inodes: system.Files, FreeInodes: system.Ffree,
	}, err
}
