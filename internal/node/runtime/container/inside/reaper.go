//go:build linux

package inside

import (
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// What a command leaves behind falls to the container's first process, which seldom reaps it.
// Only a process in the same PID namespace can take its place. So the init forks one, the
// reaper, which has the task's rights and no more. It is a fork without an exec, in which
// Go's runtime does not work: its functions make raw system calls, and never grow the stack.

// linger is how long the processes that a command leaves have to end, or to start a session of their own.
const linger = 250 * time.Millisecond

// plan is all that the reaper needs, prepared before the fork.
type plan struct {
	path       *byte
	args, env  []*byte
	terminal   bool
	failures   uintptr // takes the error number of the fork or the exec
	all, usual uint64  // signal masks
	status     uint32
	errno      byte
	pause      unix.Timespec
}

const pauseFor = 2 * time.Millisecond

// runReaped runs a command under a reaper, and exits as the command does.
func runReaped(path string, p *specs.Process) error {
	work := &plan{terminal: p.Terminal, all: ^uint64(0), pause: unix.NsecToTimespec(int64(pauseFor))}
	var failures [2]int
	var badPath, badArgs, badEnv error
	work.path, badPath = syscall.BytePtrFromString(path)
	work.args, badArgs = syscall.SlicePtrFromStrings(p.Args)
	work.env, badEnv = syscall.SlicePtrFromStrings(p.Env)
	if err := errors.Join(badPath, badArgs, badEnv, unix.Pipe2(failures[:], unix.O_CLOEXEC)); err != nil {
		return explainExec(path, err)
	}
	work.failures = uintptr(failures[1])
	reaper, errno := work.forkReaper()
	if errno != 0 {
		return explainExec(path, errno)
	}
	_ = unix.Close(failures[1])
	var number [1]byte
	failed, _ := os.NewFile(uintptr(failures[0]), "failures").Read(number[:])
	if failed == 0 {
		_ = unix.Close(reportFD)
	}
	var status unix.WaitStatus
	for err := error(unix.EINTR); err == unix.EINTR; {
		_, err = unix.Wait4(int(reaper), &status, 0, nil)
	}
	if failed > 0 {
		return explainExec(path, syscall.Errno(number[0]))
	}
	os.Exit(int(exitCode(uint32(status))))
	return nil
}

//go:nosplit
//go:norace
func exitCode(status uint32) uintptr {
	if signal := status & 0x7f; signal != 0 {
		return uintptr(128 + signal)
	}
	return uintptr(status >> 8 & 0xff)
}

//go:nosplit
//go:norace
func raw(trap, a1, a2, a3 uintptr) (uintptr, syscall.Errno) {
	result, _, errno := syscall.RawSyscall6(trap, a1, a2, a3, 0, 0, 0)
	return result, errno
}

// setMask blocks signals on this thread, and stores those that were blocked before.
//
//go:nosplit
//go:norace
func setMask(mask, before *uint64) {
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(mask)),
		uintptr(unsafe.Pointer(before)), 8, 0, 0)
}

//go:nosplit
//go:norace
func (p *plan) forkReaper() (uintptr, syscall.Errno) {
	setMask(&p.all, &p.usual)
	reaper, errno := raw(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0)
	if reaper != 0 || errno != 0 {
		setMask(&p.usual, nil)
		return reaper, errno
	}
	_, _ = raw(unix.SYS_PRCTL, unix.PR_SET_CHILD_SUBREAPER, 1, 0)
	command, errno := raw(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0)
	if command == 0 && errno == 0 {
		errno = p.exec()
	}
	if errno != 0 {
		p.errno = byte(errno)
		_, _ = raw(unix.SYS_WRITE, p.failures, uintptr(unsafe.Pointer(&p.errno)), 1)
		_, _ = raw(unix.SYS_EXIT_GROUP, 127, 0, 0)
	}
	_, _ = raw(unix.SYS_CLOSE, p.failures, 0, 0)
	_, _ = raw(unix.SYS_CLOSE, reportFD, 0, 0)
	return raw(unix.SYS_EXIT_GROUP, p.reap(command), 0, 0)
}

//go:nosplit
//go:norace
func (p *plan) exec() syscall.Errno {
	_, _ = raw(unix.SYS_SETSID, 0, 0, 0)
	if p.terminal {
		_, _ = raw(unix.SYS_IOCTL, 0, unix.TIOCSCTTY, 1)
	}
	setMask(&p.usual, nil)
	_, errno := raw(unix.SYS_EXECVE, uintptr(unsafe.Pointer(p.path)), uintptr(unsafe.Pointer(unsafe.SliceData(p.args))),
		uintptr(unsafe.Pointer(unsafe.SliceData(p.env))))
	return errno
}

// reap waits for the command, ends what is left of its process group, and returns its exit code.
//
//go:nosplit
//go:norace
func (p *plan) reap(command uintptr) uintptr {
	const anyChild = ^uintptr(0)
	for {
		ended, errno := raw(unix.SYS_WAIT4, anyChild, uintptr(unsafe.Pointer(&p.status)), 0)
		if ended == command || errno != 0 && errno != unix.EINTR {
			break
		}
	}
	for waited := time.Duration(0); waited < 2*linger; {
		ended, errno := raw(unix.SYS_WAIT4, anyChild, 0, unix.WNOHANG)
		if errno != 0 {
			break // none is left
		}
		if ended != 0 {
			continue
		}
		if waited >= linger {
			_, _ = raw(unix.SYS_KILL, -command, uintptr(unix.SIGKILL), 0)
		}
		_, _ = raw(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&p.pause)), 0, 0)
		waited += pauseFor
	}
	return exitCode(p.status)
}
