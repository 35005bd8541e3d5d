package images

import "golang.org/x/sys/unix"

func freeRoom(dir string) (bytes uint64, known bool) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return stat.Bavail * uint64(stat.Bsize), err == nil
}
