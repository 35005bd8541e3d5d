//go:build !linux

package proxy

import "net"

func watchQuiet(net.Conn) func() bool { return func() bool { return false } }
