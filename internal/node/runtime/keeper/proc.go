//go:build linux

package keeper

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// BootID names this boot of the machine, or of the container that stands for one.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	first, _ := ReadStat(1)
	return string(bytes.TrimSpace(id)) + "/" + strconv.FormatUint(first.Birth, 10)
}

// Stat is what /proc/PID/stat says of a process.
type Stat struct {
	PID, Parent, Session int
	Zombie               bool
	Birth                uint64
	User, System         time.Duration // with its reaped children
	RSS                  uint64        // bytes
	status               unix.WaitStatus
}

// ReadStat reports false if there is no such process.
func ReadStat(pid int) (Stat, bool) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Stat{}, false
	}
	var buf [1024]byte
	n, _ := unix.Read(fd, buf[:])
	unix.Close(fd)
	line := buf[:max(n, 0)]
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) < 22 {
		return Stat{}, false
	}
	// field takes the numbers of proc_pid_stat(5).
	field := func(number int) uint64 {
		if number-3 >= len(fields) {
			return 0
		}
		value, _ := strconv.ParseUint(fields[number-3], 10, 64)
		return value
	}
	const tick = 10 * time.Millisecond
	return Stat{
		PID: pid, Parent: int(field(4)), Session: int(field(6)), Zombie: fields[0] == "Z", Birth: field(22),
		User: time.Duration(field(14)+field(16)) * tick, System: time.Duration(field(15)+field(17)) * tick,
		RSS: field(24) * uint64(os.Getpagesize()), status: unix.WaitStatus(field(52)),
	}, true
}

func allProcesses() []Stat {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	return readStats(names)
}

func readStats(pids []string) []Stat {
	var all []Stat
	for _, name := range pids {
		if pid, err := strconv.Atoi(name); err == nil && pid > 0 {
			if st, ok := ReadStat(pid); ok && !st.Zombie {
				all = append(all, st)
			}
		}
	}
	return all
}

func cgroupProcesses(cgroup string) []Stat {
	list, _ := os.ReadFile(filepath.Join(cgroup, "cgroup.procs"))
	return readStats(strings.Fields(string(list)))
}

// Zombies returns the processes that have ended, and that their parents have not collected.
func Zombies() (zombies []Stat) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if st, ok := ReadStat(pid); ok && st.Zombie {
			zombies = append(zombies, st)
		}
	}
	return zombies
}

// Tree returns the live processes of the task that began as leader: those of its
// session, those whose environment holds all the marks, and their descendants.
func Tree(leader int, marks []string) []Stat {
	all := allProcesses()
	member := map[int]bool{}
	for _, st := range all {
		member[st.PID] = st.PID != os.Getpid() && (leader > 0 && st.Session == leader || marked(st.PID, marks))
	}
	for grew := true; grew; {
		grew = false
		for _, st := range all {
			if !member[st.PID] && member[st.Parent] {
				member[st.PID], grew = true, true
			}
		}
	}
	return slices.DeleteFunc(all, func(st Stat) bool { return !member[st.PID] })
}

func marked(pid int, marks []string) bool {
	if len(marks) == 0 {
		return false
	}
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	environ = append([]byte{0}, environ...)
	for _, mark := range marks {
		if !bytes.Contains(environ, []byte("\x00"+mark+"\x00")) {
			return false
		}
	}
	return true
}

// killTree kills all that is left of a run, and waits a while for it to go.
func killTree(r *record) {
	if r.LogsOnly || r.Helper != nil {
		return
	}
	deadline := time.Now().Add(5 * time.Second)
	var left []Stat
	for pause := 200 * time.Microsecond; time.Now().Before(deadline); pause = min(2*pause, 50*time.Millisecond) {
		if r.Cgroup == "" {
			leader := r.PID
			if st, ok := ReadStat(leader); ok && st.Birth != r.Birth {
				leader = 0 // the number now belongs to a stranger
			}
			// One that is dying has lost its environment and perhaps its parent, and may still hold a port.
			found := Tree(leader, r.Marks)
			left = append(found, slices.DeleteFunc(left, func(was Stat) bool {
				st, ok := ReadStat(was.PID)
				return !ok || st.Zombie || st.Birth != was.Birth ||
					slices.ContainsFunc(found, func(f Stat) bool { return f.PID == was.PID })
			})...)
			if len(left) == 0 {
				return
			}
		} else if events, _ := os.ReadFile(filepath.Join(r.Cgroup, "cgroup.events")); !bytes.Contains(events, []byte("populated 1")) {
			return
		} else if writeTo(filepath.Join(r.Cgroup, "cgroup.kill"), "1") != nil {
			left = cgroupProcesses(r.Cgroup) // before Linux 5.14
		}
		for _, st := range left {
			_ = unix.Kill(st.PID, unix.SIGKILL)
		}
		time.Sleep(pause)
	}
}

func writeTo(path, text string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, []byte(text)); err != nil {
		return &os.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}

func exitOf(status unix.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Code: 128 + int(status.Signal()), Signal: int(status.Signal()), At: time.Now()}
	}
	return Exit{Code: status.ExitStatus(), At: time.Now()}
}
