//go:build !linux && !darwin

package disk

import "errors"

// RoomAt measures the file system that holds a path.
func RoomAt(string) (Room, error) { return Room{}, errors.ErrUnsupported }
