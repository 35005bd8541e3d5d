//go:build linux

package alloc

import (
	"net"
	"os"
	"strconv"

	"golang.org/x/net/netutil"

	"caravan/internal/node/launch"
)

// maxAPIConnections keeps one task from using up the agent's descriptors. Further ones wait.
const maxAPIConnections = 256

// serveAPI listens on secrets/api.sock, unless the task has that socket.
func (t *task) serveAPI(in launch.Input) error {
	r := t.r
	r.mu.Lock()
	serving := t.api != nil
	r.mu.Unlock()
	if serving || r.node.TaskAPI == nil {
		return nil
	}
	listener, err := listenIn(in.Dirs().Secrets(), launch.APISocket)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.phase == closed || t.dead() {
		return listener.Close()
	}
	listener = netutil.LimitListener(listener, maxAPIConnections)
	t.api = listener
	go func() { _ = r.node.TaskAPI.Serve(listener) }() // until the listener is closed
	return nil
}

// listenIn makes a socket that every user may reach, in a folder that a task can write to.
func listenIn(folder, name string) (net.Listener, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	_ = root.Remove(name)
	// By descriptor, as the path of a socket may have only 107 bytes.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: "/proc/self/fd/" + strconv.Itoa(int(dir.Fd())) + "/" + name})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := root.Chmod(name, 0o666); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}
