//go:build !linux

package images

func freeRoom(string) (bytes uint64, known bool) { return 0, false }
