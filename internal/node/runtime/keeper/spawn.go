//go:build linux

package keeper

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// makeFIFOs makes a run's two FIFOs. They belong to its user, since programs reopen /dev/stdout.
func makeFIFOs(paths [2]string, owner *User) error {
	for _, path := range paths {
		if err := unix.Mkfifo(path, 0o600); err != nil && err != unix.EEXIST {
			return &os.PathError{Op: "mkfifo", Path: path, Err: err}
		}
		if err := os.Chmod(path, 0o666); err != nil { // the task may change its user; their folder is closed to others
			return err
		}
		if owner != nil && int(owner.UID) != os.Geteuid() {
			if err := os.Chown(path, int(owner.UID), int(owner.GID)); err != nil {
				return err
			}
		}
	}
	return nil
}

// openBlocking opens a file as a task expects to find it, outside Go's poller.
func openBlocking(path string, flags int) (*os.File, error) {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// spawn starts the process with its output on the FIFOs. The channel, if there
// is one, is closed once its terminal has nothing more to give.
func spawn(spec *Spec, fifos [2]string) (pid int, flushed <-chan struct{}, err error) {
	paths := [3]string{os.DevNull, os.DevNull, os.DevNull}
	if spec.Logs.Name != "" {
		paths[1], paths[2] = fifos[0], fifos[1]
	}
	var opened []*os.File
	defer func() { closeFiles(opened) }()
	for _, path := range paths {
		// For reading too, so that the task never gets SIGPIPE.
		f, err := openBlocking(path, unix.O_RDWR)
		if err != nil {
			return 0, nil, err
		}
		opened = append(opened, f)
	}
	stdio := [3]*os.File(opened)
	if spec.Terminal {
		slave, done, err := openTerminal(paths[1])
		if err != nil {
			return 0, nil, fmt.Errorf("open a terminal: %w", err)
		}
		opened, stdio, flushed = append(opened, slave), [3]*os.File{slave, slave, slave}, done
	} else if spec.OpenStdin {
		stdio[0], err = openSilence()
		if err != nil {
			return 0, nil, err
		}
		opened = append(opened, stdio[0])
	}

	sys := &syscall.SysProcAttr{Setsid: true, Setctty: spec.Terminal, Cloneflags: spec.CloneFlags}
	if u := spec.User; u != nil {
		sys.Credential = &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.Groups, NoSetGroups: os.Geteuid() != 0}
	}
	if spec.Cgroup != "" {
		cgroup, err := openBlocking(spec.Cgroup, unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			return 0, nil, err
		}
		opened = append(opened, cgroup)
		sys.UseCgroupFD, sys.CgroupFD = true, int(cgroup.Fd())
	}
	attr := &syscall.ProcAttr{Dir: spec.Dir, Env: spec.Env, Sys: sys}
	for _, f := range append(stdio[:], spec.Files...) {
		attr.Files = append(attr.Files, f.Fd())
	}
	pid, err = forkWithScore(spec, attr)
	if err != nil {
		return 0, nil, err
	}
	return pid, flushed, nil
}

// ownScore guards the keeper's oom_score_adj, which every fork inherits.
var ownScore sync.RWMutex

// forkWithScore has the process born with its oom_score_adj, so that its first children have it too.
func forkWithScore(spec *Spec, attr *syscall.ProcAttr) (pid int, err error) {
	if spec.OOMScoreAdj == 0 {
		ownScore.RLock()
		defer ownScore.RUnlock()
		return forkInside(spec, attr)
	}
	ownScore.Lock()
	defer ownScore.Unlock()
	_ = writeTo("/proc/self/oom_score_adj", strconv.Itoa(spec.OOMScoreAdj))
	defer func() { _ = writeTo("/proc/self/oom_score_adj", "0") }()
	return forkInside(spec, attr)
}

// forkInside forks from a thread that has entered the network namespace and the
// version 1 cgroups. A thread that moves itself takes microseconds, where moving
// the child would take milliseconds and let it run outside meanwhile.
func forkInside(spec *Spec, attr *syscall.ProcAttr) (pid int, err error) {
	if spec.NetNS == "" && len(spec.LegacyCgroups) == 0 {
		return fork(spec, attr)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so the thread ends here
		err = enter(spec)
		if err == nil {
			pid, err = fork(spec, attr)
		}
		// At once, so that the task's limits cannot strike the keeper.
		for _, cgroup := range spec.LegacyCgroups {
			_ = writeTo(filepath.Join(filepath.Dir(cgroup), "tasks"), "0")
		}
	}()
	<-done
	return pid, err
}

func enter(spec *Spec) error {
	if spec.NetNS != "" {
		ns, err := openBlocking(spec.NetNS, unix.O_RDONLY)
		if err != nil {
			return err
		}
		defer ns.Close()
		if err := unix.Setns(int(ns.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("enter the network namespace %s: %w", spec.NetNS, err)
		}
	}
	for _, cgroup := range spec.LegacyCgroups {
		if err := writeTo(filepath.Join(cgroup, "tasks"), "0"); err != nil {
			return err
		}
	}
	return nil
}

func fork(spec *Spec, attr *syscall.ProcAttr) (int, error) {
	pid, err := syscall.ForkExec(spec.Path, spec.Args, attr)
	if err == unix.ENOSYS && attr.Sys.UseCgroupFD {
		// Before Linux 5.7, or under a filter that hides clone3.
		attr.Sys.UseCgroupFD = false
		pid, err = syscall.ForkExec(spec.Path, spec.Args, attr)
		if err == nil {
			_ = writeTo(filepath.Join(spec.Cgroup, "cgroup.procs"), strconv.Itoa(pid))
		}
	}
	if err != nil {
		return 0, fmt.Errorf("start %s: %w", spec.Path, err)
	}
	return pid, nil
}

// openSilence returns a pipe that is its own writer, and so never ends.
func openSilence() (*os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	defer unix.Close(ends[0])
	defer unix.Close(ends[1])
	return openBlocking("/proc/self/fd/"+strconv.Itoa(ends[0]), unix.O_RDWR)
}

// openTerminal returns a new terminal whose output is copied to a file.
func openTerminal(output string) (slave *os.File, done chan struct{}, err error) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	master := os.NewFile(uintptr(fd), "ptmx")
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		slave, err = openBlocking("/dev/pts/"+strconv.Itoa(number), unix.O_RDWR)
	}
	var out *os.File
	if err == nil {
		out, err = os.OpenFile(output, os.O_RDWR, 0)
	}
	if err != nil {
		closeFiles([]*os.File{master, slave})
		return nil, nil, err
	}
	_ = slave.Chmod(0o666) // the task may change its user, and reopen it
	done = make(chan struct{})
	go func() {
		defer close(done)
		defer closeFiles([]*os.File{master, out})
		_, _ = io.Copy(struct{ io.Writer }{out}, struct{ io.Reader }{master})
	}()
	return slave, done, nil
}
