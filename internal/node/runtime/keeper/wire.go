//go:build linux

package keeper

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// protocolVersion may rise, but the greeting and opUpgrade never change:
	// they are how an agent replaces a keeper of another version.
	protocolVersion = 1
	maxMessage      = 64 << 20
	maxFiles        = 64
)

type op string

const (
	opStart    op = "start"
	opSignal   op = "signal"
	opKill     op = "kill"
	opForget   op = "forget"
	opLimit    op = "limit"    // change the number and size of a run's log files
	opUpgrade  op = "upgrade"  // become the binary that is passed along
	opTether   op = "tether"   // end everything when this connection closes
	opShutdown op = "shutdown" // end everything now

	opGreeting op = "greeting"
	opReply    op = "reply"
	opChanged  op = "changed"
	opDropped  op = "dropped"
)

// message is all that travels between agent and keeper, in either direction.
type message struct {
	Op     op
	Seq    uint64   `json:",omitempty"`
	ID     string   `json:",omitempty"`
	Spec   *Spec    `json:",omitempty"`
	Logs   *Logs    `json:",omitempty"`
	Signal int      `json:",omitempty"`
	Error  string   `json:",omitempty"`
	Errno  int      `json:",omitempty"`
	Runs   []status `json:",omitempty"`

	Version int    `json:",omitempty"`
	Build   string `json:",omitempty"`
	PID     int    `json:",omitempty"`
	Unread  int    `json:",omitempty"` // lines of the journal

	files []*os.File
}

// status is what the agent learns of a run.
type status struct {
	ID        string
	PID       int
	StartedAt time.Time
	Exit      *Exit `json:",omitempty"`
}

// wire frames messages as a length, a count of descriptors, and JSON.
type wire struct {
	conn    *os.File
	writing sync.Mutex
	unread  bytes.Buffer
	files   []*os.File // received, and not yet claimed by a message
	buf     [16 << 10]byte
}

func (w *wire) send(m *message) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if len(body) > maxMessage || len(m.files) > maxFiles {
		return errTooLarge
	}
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, 5+len(body)), uint32(len(body)))
	frame = append(append(frame, byte(len(m.files))), body...)
	var rights []byte
	if len(m.files) > 0 {
		rights = unix.UnixRights(descriptors(m.files)...)
	}
	w.writing.Lock()
	defer w.writing.Unlock()
	var n int
	err = whenWritable(w.conn, func(fd int) (err error) {
		n, err = unix.SendmsgN(fd, frame, rights, nil, unix.MSG_NOSIGNAL)
		return err
	})
	runtime.KeepAlive(m.files)
	if err == nil && n < len(frame) {
		_, err = w.conn.Write(frame[n:])
	}
	return err
}

var errTooLarge = errors.New("the command and its environment are too large")

func descriptors(files []*os.File) []int {
	fds := make([]int, len(files))
	for i, f := range files {
		fds[i] = int(f.Fd())
	}
	return fds
}

func (w *wire) receive() (*message, error) {
	if err := w.fill(5); err != nil {
		return nil, err
	}
	head := w.unread.Next(5)
	size, count := int(binary.BigEndian.Uint32(head)), int(head[4])
	if size > maxMessage {
		return nil, errTooLarge
	}
	if err := w.fill(size); err != nil {
		return nil, err
	}
	if count > len(w.files) {
		return nil, fmt.Errorf("%d descriptors did not arrive", count-len(w.files))
	}
	m := &message{files: w.files[:count:count]}
	w.files = w.files[count:]
	return m, json.Unmarshal(w.unread.Next(size), m)
}

func (w *wire) fill(size int) error {
	var control [32 + 4*maxFiles]byte
	for w.unread.Len() < size {
		var n, controlLen int
		err := whenReadable(w.conn, func(fd int) (err error) {
			n, controlLen, _, _, err = unix.Recvmsg(fd, w.buf[:], control[:], unix.MSG_CMSG_CLOEXEC)
			return err
		})
		if err != nil {
			return err
		}
		if n == 0 {
			return io.EOF
		}
		w.unread.Write(w.buf[:n])
		parts, _ := unix.ParseSocketControlMessage(control[:controlLen])
		for i := range parts {
			fds, _ := unix.ParseUnixRights(&parts[i])
			for _, fd := range fds {
				w.files = append(w.files, os.NewFile(uintptr(fd), "passed"))
			}
		}
	}
	return nil
}

func closeFiles(files []*os.File) {
	for _, f := range files {
		if f != nil {
			f.Close()
		}
	}
}

// buildID tells one binary from another without reading it.
func buildID() string {
	var st unix.Stat_t
	if unix.Stat("/proc/self/exe", &st) != nil {
		return ""
	}
	return fmt.Sprintf("%d:%d:%d:%d", st.Dev, st.Ino, st.Size, st.Mtim.Nano())
}
