//go:build linux

package keeper

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// adoptAll takes over the runs of an earlier keeper, or of this one before it upgraded.
func (k *keeper) adoptAll(records map[string]record) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, rec := range records {
		r := newRun(rec)
		close(r.started)
		if r.Logs.Name != "" {
			if r.Exit == nil {
				_ = makeFIFOs(fifoPaths(k.dir, r.ID), r.Logs.Owner)
			}
			_ = k.startPumps(r) // the FIFOs are gone if the output was all stored
		}
		if k.adopt(r) {
			k.runs[r.ID] = r
		} else {
			k.stopPumps(r)
		}
	}
	_ = k.journal.rewrite(k.runs)
}

// adopt reports false for a run that never started.
func (k *keeper) adopt(r *run) bool {
	unrecorded := r.Boot == k.boot && r.Exit == nil && r.PID == 0 && !r.LogsOnly
	if unrecorded && !k.findUnrecorded(r) && r.Helper == nil {
		if !r.Forking {
			return false
		}
		// It may have run and ended since, so it must not be started again.
		r.Exit = &Exit{At: time.Now(), Unknown: true}
	}
	switch {
	case r.Exit != nil:
	case r.Boot != k.boot && r.Helper != nil:
		return false
	case r.Boot != k.boot:
		r.Exit = &Exit{At: time.Now(), Unknown: true, Rebooted: true}
	case r.LogsOnly || k.watch(r):
		return true
	case r.Helper != nil:
		r.PID = 0
		go k.revive(r, false)
		return true
	default:
		r.Exit = &Exit{At: time.Now(), Unknown: true}
	}
	if r.Boot == k.boot && len(r.pumps) > 0 {
		go k.settle(r, r.record)
		return true
	}
	k.stopPumps(r)
	close(r.ended)
	return true
}

// findUnrecorded looks for a process that was forked just before its keeper died.
func (k *keeper) findUnrecorded(r *run) bool {
	var found []Stat
	if r.Cgroup != "" {
		found = cgroupProcesses(r.Cgroup)
	} else {
		fifo := fifoPaths(k.dir, r.ID)[0]
		found = slices.DeleteFunc(allProcesses(), func(st Stat) bool {
			return !sameFile("/proc/"+strconv.Itoa(st.PID)+"/fd/1", fifo) && !marked(st.PID, r.Marks)
		})
	}
	if len(found) == 0 {
		return false
	}
	first := slices.MinFunc(found, func(a, b Stat) int { return cmp.Or(cmp.Compare(a.Birth, b.Birth), cmp.Compare(a.PID, b.PID)) })
	r.PID, r.Birth = first.PID, first.Birth
	return true
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// watch arranges to learn of the run's end. It reports false if the process is gone.
func (k *keeper) watch(r *run) bool {
	// Opened first, so that the check below is of the process that it refers to.
	fd, err := unix.PidfdOpen(r.PID, 0)
	st, ok := ReadStat(r.PID)
	ok = ok && st.Birth == r.Birth
	if !ok || st.Parent == os.Getpid() {
		if err == nil {
			unix.Close(fd)
		}
		if ok {
			k.children[r.PID] = r
		}
		return ok
	}
	if err != nil {
		go func() { k.exited(r, pollExit(st)) }()
		return true
	}
	_ = unix.SetNonblock(fd, true)
	pidfd := os.NewFile(uintptr(fd), "pidfd")
	r.pidfd = pidfd
	go func() {
		exit := awaitExit(pidfd, st)
		k.mu.Lock()
		r.pidfd = nil
		k.mu.Unlock()
		pidfd.Close()
		k.exited(r, exit)
	}()
	return true
}

// awaitExit waits for a process that is not a child. Its status is in /proc
// while it is a zombie, and from Linux 6.15 on in the pidfd after that.
func awaitExit(pidfd *os.File, was Stat) Exit {
	raw, err := pidfd.SyscallConn()
	if err == nil {
		err = raw.Read(func(fd uintptr) bool {
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return n > 0
		})
	}
	exit := pollExit(was)
	if err != nil || !exit.Unknown {
		return exit
	}
	// The first 64 bytes of struct pidfd_info, which every such kernel takes.
	var info struct {
		mask   uint64
		_      [52]byte
		status int32
	}
	const getInfo, wantExit = 0xC040FF0B, 1 << 3
	info.mask = wantExit
	_ = raw.Control(func(fd uintptr) {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, getInfo, uintptr(unsafe.Pointer(&info))); errno == 0 && info.mask&wantExit != 0 {
			exit = exitOf(unix.WaitStatus(info.status))
		}
	})
	return exit
}

func pollExit(was Stat) Exit {
	for ; ; time.Sleep(time.Second) {
		st, ok := ReadStat(was.PID)
		if !ok || st.Birth != was.Birth {
			return Exit{At: time.Now(), Unknown: true}
		}
		if st.Zombie {
			return exitOf(st.status)
		}
	}
}
