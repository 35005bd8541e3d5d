//go:build linux

package keeper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const greetingTimeout = 30 * time.Second

// connect reaches the keeper of this binary, starting or upgrading one if need be.
func (c *Client) connect() (w *wire, greeting *message, err error) {
	upgraded := false
	deadline := time.Now().Add(greetingTimeout)
	for pause := time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		w, greeting, err = c.dial()
		if err == nil {
			if greeting.Build == buildID() || upgraded {
				break
			}
			upgraded = true
			err = upgrade(w)
			if err != nil {
				c.warn("the keeper stays at its old version", "reason", err)
			}
			w.conn.Close()
			continue
		}
		if time.Now().After(deadline) {
			return nil, nil, fmt.Errorf("reach the keeper in %s (its errors are in keeper.log there): %w", c.dir, err)
		}
		time.Sleep(pause)
	}
	if greeting.Version != protocolVersion {
		w.conn.Close()
		return nil, nil, fmt.Errorf("the keeper (process %d) speaks version %d, not %d, and could not be upgraded: "+
			"end it, and the next adopts its tasks",
			greeting.PID, greeting.Version, protocolVersion)
	}
	if greeting.Unread > 0 {
		c.warn("the keeper's journal is damaged; a task whose end it has lost fails, and says so",
			"file", filepath.Join(c.dir, journalName), "lines", greeting.Unread)
	}
	if c.tether {
		_ = w.send(&message{Op: opTether})
	}
	return w, greeting, nil
}

func (c *Client) dial() (*wire, *message, error) {
	// By descriptor, as the path of a socket may have only 107 bytes.
	dir, err := os.Open(c.dir)
	if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	address := "/proc/self/fd/" + strconv.Itoa(int(dir.Fd())) + "/socket"
	if err := c.spawnIfNone(address); err != nil {
		return nil, nil, err
	}
	conn, err := dialAt(address)
	if err != nil {
		return nil, nil, err
	}
	w := &wire{conn: conn}
	_ = conn.SetReadDeadline(time.Now().Add(greetingTimeout))
	greeting, err := w.receive()
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	_ = conn.SetReadDeadline(time.Time{})
	return w, greeting, nil
}

// spawnIfNone starts a keeper unless one holds the lock.
func (c *Client) spawnIfNone(address string) error {
	lock, err := os.OpenFile(filepath.Join(c.dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == unix.EWOULDBLOCK {
		return nil
	} else if err != nil {
		return fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	_ = os.Remove(address)
	socket, err := listenAt(address)
	if err != nil {
		return err
	}
	defer socket.Close()
	output, err := os.OpenFile(filepath.Join(c.dir, "keeper.log"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	process, err := os.StartProcess("/proc/self/exe", []string{roleName, c.dir}, &os.ProcAttr{
		Dir: "/", Env: []string{"GOGC=50"},
		Files: []*os.File{output, output, output, lockFD: lock, listenerFD: socket},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return err
	}
	go func() { _, _ = process.Wait() }()
	return nil
}

// upgrade has the keeper become this binary. It answers only if it will not.
func upgrade(w *wire) error {
	binary, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer binary.Close()
	if err := w.send(&message{Op: opUpgrade, files: []*os.File{binary}}); err != nil {
		return err
	}
	_ = w.conn.SetReadDeadline(time.Now().Add(greetingTimeout))
	for {
		m, err := w.receive()
		if err != nil {
			return nil
		}
		if m.Op == opReply {
			return errors.New(m.Error)
		}
	}
}

// keepInheritedFiles keeps what the agent's parent left open from the keeper, and from every task.
func keepInheritedFiles() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}
