//go:build linux

package inside

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// A Docker engine can share a network only with one of its own containers. A
// holder is such a container: it enters the allocation's namespace, and stays.
const (
	HolderPath      = "/caravan-holder" // where it finds this binary
	HolderNamespace = "/network"        // and the namespace
)

func init() {
	if len(os.Args) != 1 || os.Args[0] != HolderPath {
		return
	}
	runtime.LockOSThread() // the main thread, whose namespace the engine takes for the container's
	if err := setns(HolderNamespace); err != nil {
		fmt.Fprintln(os.Stderr, "enter the allocation's network:", err)
		os.Exit(1)
	}
	for {
		_, _ = unix.Poll(nil, -1)
	}
}
