//go:build !linux

package agent

import "net"

// hasHungUp cannot tell here, which leaves it to the request's context.
func hasHungUp(*net.TCPConn) bool { return false }
