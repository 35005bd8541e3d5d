package disk

// Room is what a file system has for ordinary users. One that does not count inodes has none.
type Room struct {
	Device             uint64
	Size, Free         uint64
	Inodes, FreeInodes uint64
}
