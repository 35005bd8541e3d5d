//go:build !linux

package driver

// Machine is empty on a system that runs no tasks.
type Machine struct{}
