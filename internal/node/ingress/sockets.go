//go:build linux

package ingress

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// sockets are listeners, by their configured addresses.
type sockets map[string]*net.TCPListener

func (s sockets) close() {
	for _, listener := range s {
		listener.Close()
	}
}

func (s sockets) addresses() map[string]string {
	found := map[string]string{}
	for configured, listener := range s {
		found[configured] = listener.Addr().String()
	}
	return found
}

// bind opens those of the addresses that it lacks.
func (s sockets) bind(addresses ...string) error {
	for _, address := range addresses {
		if address == "" || s[address] != nil {
			continue
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("the ingress cannot listen (set ingress.http and ingress.https to free addresses): %w", err)
		}
		s[address] = listener.(*net.TCPListener)
	}
	return nil
}

func listenUnix(dir *os.File, name string) (*net.UnixListener, error) {
	path := socketPath(dir, name)
	_ = os.Remove(path)
	return net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
}

// offer gives the sockets to whoever connects. It reports whether a successor has said that it serves them.
func (s sockets) offer(at *net.UnixListener) (taken bool) {
	for !taken {
		conn, err := at.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return false
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
			continue
		}
		taken = s.give(conn)
		conn.Close()
	}
	return true
}

func (s sockets) give(conn *net.UnixConn) (taken bool) {
	var addresses []string
	var descriptors []int
	for address, listener := range s {
		// File would put the socket in blocking mode, for the successor too.
		raw, err := listener.SyscallConn()
		if err == nil && raw.Control(func(fd uintptr) { descriptors = append(descriptors, int(fd)) }) == nil {
			addresses = append(addresses, address)
		}
	}
	names, _ := json.Marshal(addresses)
	if _, _, err := conn.WriteMsgUnix(names, unix.UnixRights(descriptors...), nil); err != nil {
		return false
	}
	n, _ := conn.Read(make([]byte, 1))
	return n == 1
}

// take adds the sockets that a predecessor offers. It goes on serving them until it is sent a byte.
func (s sockets) take(path string) (predecessor net.Conn, err error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadDeadline(time.Now().Add(30 * time.Second))
	names, rights := make([]byte, 1024), make([]byte, 256)
	n, rightsLength, _, _, _ := conn.ReadMsgUnix(names, rights)
	messages, _ := unix.ParseSocketControlMessage(rights[:max(0, rightsLength)])
	var addresses []string
	if len(messages) != 1 || json.Unmarshal(names[:n], &addresses) != nil {
		conn.Close()
		return nil, errors.New("no sockets came")
	}
	descriptors, _ := unix.ParseUnixRights(&messages[0])
	for i, fd := range descriptors {
		file := os.NewFile(uintptr(fd), "listener")
		if s[addresses[i]] == nil {
			if listener, err := net.FileListener(file); err == nil {
				s[addresses[i]] = listener.(*net.TCPListener)
			}
		}
		file.Close()
	}
	return conn, nil
}
