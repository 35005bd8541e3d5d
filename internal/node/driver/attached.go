//go:build linux

package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// lingerFor is how long a silent stream is awaited after its command has ended,
// since a child in the background may hold it open for ever.
const lingerFor = 250 * time.Millisecond

// RunAttached runs proc in a session of its own, with the streams or the terminal
// that cmd asks for, and returns its exit code once all its output is written.
// start starts proc, from inside other namespaces if need be; nil is proc.Start.
func RunAttached(ctx context.Context, proc *exec.Cmd, cmd Command, start func() error) (int, error) {
	if start == nil {
		start = proc.Start
	}
	if proc.SysProcAttr == nil {
		proc.SysProcAttr = &syscall.SysProcAttr{}
	}
	proc.SysProcAttr.Setsid = true
	connect := connectPipes
	if cmd.TTY {
		connect = connectTerminal
	}
	s, err := connect(proc, cmd)
	defer closeAll(s.ours)
	if err == nil {
		err = start()
	}
	closeAll(s.theirs)
	if err != nil {
		return 0, err
	}

	ended := make(chan struct{})
	copied := make(chan struct{}, len(s.outputs))
	for from, to := range s.outputs {
		go func() {
			copyOutput(to, from, ended)
			copied <- struct{}{}
		}()
	}
	go s.copyInput(cmd)
	if cmd.TTY {
		go followSize(s.input, cmd.Resize, ended)
	}
	spare := context.AfterFunc(ctx, func() {
		select {
		case <-ended: // its PID may be a stranger's by now
		default:
			cmd.Lineage.Kill(proc.Process.Pid)
		}
		closeAll(s.ours)
	})
	defer spare()
	err = proc.Wait()
	close(ended)
	endGroup(proc.Process.Pid)
	for from := range s.outputs {
		_ = from.SetReadDeadline(time.Now().Add(lingerFor))
	}
	for range s.outputs {
		<-copied
	}
	if proc.ProcessState == nil {
		return 0, err
	}
	if status := proc.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return proc.ProcessState.ExitCode(), nil
}

type streams struct {
	input        *os.File
	outputs      map[*os.File]io.Writer
	ours, theirs []*os.File
}

func connectPipes(proc *exec.Cmd, cmd Command) (streams, error) {
	var s streams
	for fd := range 3 {
		ours, theirs, err := os.Pipe()
		if err != nil {
			return s, err
		}
		if fd == 0 {
			ours, theirs = theirs, ours
		}
		// The command may run as another user, and reopen /dev/stdout.
		_ = theirs.Chmod(0o666)
		s.ours, s.theirs = append(s.ours, ours), append(s.theirs, theirs)
	}
	proc.Stdin, proc.Stdout, proc.Stderr = s.theirs[0], s.theirs[1], s.theirs[2]
	s.input = s.ours[0]
	s.outputs = map[*os.File]io.Writer{s.ours[1]: cmd.Stdout, s.ours[2]: cmd.Stderr}
	return s, nil
}

func connectTerminal(proc *exec.Cmd, cmd Command) (streams, error) {
	open := pty.Open
	if cmd.OpenTerminal != nil {
		open = cmd.OpenTerminal
	}
	blocking, slave, err := open()
	if err != nil {
		return streams{}, fmt.Errorf("open a terminal: %w", err)
	}
	defer blocking.Close()
	s := streams{theirs: []*os.File{slave}}
	_ = pty.Setsize(blocking, &pty.Winsize{Rows: 24, Cols: 80})
	master, err := pollable(blocking)
	if err != nil {
		return s, err
	}
	if user := proc.SysProcAttr.Credential; user != nil {
		_ = slave.Chown(int(user.Uid), -1)
	}
	proc.Stdin, proc.Stdout, proc.Stderr = slave, slave, slave
	proc.SysProcAttr.Setctty = true
	s.input, s.ours = master, []*os.File{master}
	s.outputs = map[*os.File]io.Writer{master: cmd.Stdout}
	return s, nil
}

// pollable returns a copy of f on which deadlines work.
func pollable(f *os.File) (*os.File, error) {
	fd, _, errno := syscall.Syscall(syscall.SYS_FCNTL, f.Fd(), syscall.F_DUPFD_CLOEXEC, 0)
	if errno != 0 {
		return nil, errno
	}
	_ = syscall.SetNonblock(int(fd), true)
	return os.NewFile(fd, f.Name()), nil
}

func (s streams) copyInput(cmd Command) {
	if cmd.Stdin != nil {
		_, _ = io.Copy(s.input, cmd.Stdin)
	}
	if cmd.TTY {
		_, _ = s.input.Write([]byte{4}) // Ctrl-D: a terminal cannot be half closed
		return
	}
	s.input.Close()
}

// copyOutput copies until the stream ends, or is empty after the command has.
func copyOutput(to io.Writer, from *os.File, ended <-chan struct{}) {
	if to == nil {
		to = io.Discard
	}
	buf := make([]byte, 32<<10)
	// Bounds what a child in the background can add; a pipe holds no more.
	afterwards := 1 << 20
	for afterwards > 0 {
		n, err := from.Read(buf)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// A slow reader may have used up the time, so look once more.
			n, err = readNow(from, buf)
		}
		if n > 0 {
			if _, err := to.Write(buf[:n]); err != nil {
				to = io.Discard
			}
		}
		if err != nil || n <= 0 {
			return
		}
		select {
		case <-ended:
			afterwards -= n
		default:
		}
	}
}

func readNow(f *os.File, buf []byte) (n int, err error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return 0, err
	}
	if closed := raw.Control(func(fd uintptr) { n, err = syscall.Read(int(fd), buf) }); closed != nil {
		return 0, closed
	}
	return n, err
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
