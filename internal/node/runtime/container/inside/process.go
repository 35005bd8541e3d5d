//go:build linux

package inside

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"github.com/moby/sys/userns"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// DefaultPath is where programs are looked for when nothing sets PATH.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Capabilities returns every capability's name, in the order of their numbers.
func Capabilities() []string {
	return strings.Fields(`CAP_CHOWN CAP_DAC_OVERRIDE CAP_DAC_READ_SEARCH CAP_FOWNER CAP_FSETID CAP_KILL
		CAP_SETGID CAP_SETUID CAP_SETPCAP CAP_LINUX_IMMUTABLE CAP_NET_BIND_SERVICE CAP_NET_BROADCAST CAP_NET_ADMIN
		CAP_NET_RAW CAP_IPC_LOCK CAP_IPC_OWNER CAP_SYS_MODULE CAP_SYS_RAWIO CAP_SYS_CHROOT CAP_SYS_PTRACE
		CAP_SYS_PACCT CAP_SYS_ADMIN CAP_SYS_BOOT CAP_SYS_NICE CAP_SYS_RESOURCE CAP_SYS_TIME CAP_SYS_TTY_CONFIG
		CAP_MKNOD CAP_LEASE CAP_AUDIT_WRITE CAP_AUDIT_CONTROL CAP_SETFCAP CAP_MAC_OVERRIDE CAP_MAC_ADMIN CAP_SYSLOG
		CAP_WAKE_ALARM CAP_BLOCK_SUSPEND CAP_AUDIT_READ CAP_PERFMON CAP_BPF CAP_CHECKPOINT_RESTORE`)
}

// Limits returns every resource limit's name, in the order of their numbers.
func Limits() []string {
	return strings.Fields(`RLIMIT_CPU RLIMIT_FSIZE RLIMIT_DATA RLIMIT_STACK RLIMIT_CORE RLIMIT_RSS RLIMIT_NPROC
		RLIMIT_NOFILE RLIMIT_MEMLOCK RLIMIT_AS RLIMIT_LOCKS RLIMIT_SIGPENDING RLIMIT_MSGQUEUE RLIMIT_NICE
		RLIMIT_RTPRIO RLIMIT_RTTIME`)
}

// tune makes the settings that go through /proc, while that is still the host's.
func (o *Order) tune() error {
	p := o.Spec.Process
	if p.OOMScoreAdj != nil {
		if err := writeProc("/proc/self/oom_score_adj", strconv.Itoa(*p.OOMScoreAdj)); err != nil && *p.OOMScoreAdj != 0 {
			return fmt.Errorf("set oom_score_adj: %w", err)
		}
	}
	if p.ApparmorProfile != "" {
		if err := writeProc("/proc/thread-self/attr/apparmor/exec", "exec "+p.ApparmorProfile); err != nil {
			return fmt.Errorf("choose the AppArmor profile %q (is it loaded?): %w", p.ApparmorProfile, err)
		}
	}
	// A keyring of its own, so that the agent's keys are out of reach. Not every kernel has them.
	_, _, _ = unix.RawSyscall(unix.SYS_KEYCTL, unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0)
	return nil
}

// becomeUser gives up all that the task may not have.
func (o *Order) becomeUser() error {
	p := o.Spec.Process
	unix.Umask(0o022)
	if err := setLimits(p); err != nil {
		return err
	}
	ownStreams(int(p.User.UID))
	if err := o.closeFiles(); err != nil {
		return err
	}
	if err := unix.Chdir(p.Cwd); err != nil {
		return fmt.Errorf("enter the working folder %s: %w", p.Cwd, err)
	}
	// Getwd fails on a folder outside the root, which a link through /proc could have named.
	if _, err := unix.Getwd(); err != nil {
		return fmt.Errorf("the working folder %s is outside the container", p.Cwd)
	}
	return o.dropPrivileges()
}

func setLimits(p *specs.Process) error {
	for _, limit := range p.Rlimits {
		if err := syscall.Setrlimit(slices.Index(Limits(), limit.Type), &syscall.Rlimit{Cur: limit.Soft, Max: limit.Hard}); err != nil {
			return fmt.Errorf("set %s to %d:%d, which may be more than the agent's own limit allows: %w",
				limit.Type, limit.Soft, limit.Hard, err)
		}
	}
	return nil
}

// ownStreams gives the user its terminal or pipes.
func ownStreams(uid int) {
	for fd := range 3 {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && int(stat.Uid) != uid && stat.Rdev != unix.Mkdev(1, 3) {
			_ = unix.Fchown(fd, uid, -1)
		}
	}
}

type systemCall func(trap, a1, a2, a3, a4, a5, a6 uintptr) (r1, r2 uintptr, err syscall.Errno)

// caller returns how to change privileges: on this thread, which is about to
// become the task, or on all of them when the process stays in the container.
func (o *Order) caller() (systemCall, error) {
	if !o.Reap || o.Join != 0 {
		return syscall.RawSyscall6, nil
	}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_GETPID, 0, 0, 0); errno == 0 {
		return syscall.AllThreadsSyscall6, nil
	}
	// With cgo the other threads keep their rights. Only a tracer could use them.
	granted := o.Spec.Process.Capabilities.Bounding
	if slices.Contains(granted, "CAP_SYS_PTRACE") && !slices.Contains(granted, "CAP_SYS_ADMIN") {
		return nil, errors.New("init = true together with the capability sys_ptrace needs a caravan built with CGO_ENABLED=0")
	}
	return syscall.RawSyscall6, nil
}

func (o *Order) dropPrivileges() error {
	p := o.Spec.Process
	raw, err := o.caller()
	if err != nil {
		return err
	}
	call := func(what string, trap, a1, a2, a3 uintptr) {
		if err != nil {
			return
		}
		if _, _, errno := raw(trap, a1, a2, a3, 0, 0, 0); errno != 0 {
			err = fmt.Errorf("%s: %w", what, errno)
		}
	}
	if p.NoNewPrivileges {
		call("forbid new privileges", unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0)
	}
	bounding, held := capabilityBits(p.Capabilities.Bounding), uint64(0)
	for n := range uintptr(64) {
		switch present, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, n, 0, 0, 0); {
		case present != 1:
		case bounding&(1<<n) == 0:
			call("drop a capability", unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, n, 0)
		default:
			held |= 1 << n
		}
	}
	// The kernel reads these through plain numbers, so they must be on the heap, where nothing moves.
	args := &kernelArguments{
		groups: append(slices.Clone(p.User.AdditionalGids), 0),
		header: unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3},
	}
	defer pin(args)()
	if len(o.Filter) > 0 {
		// While CAP_SYS_ADMIN is still held, so that setuid programs keep working.
		args.filter = unix.SockFprog{
			Len: uint16(len(o.Filter) / unix.SizeofSockFilter), Filter: (*unix.SockFilter)(unsafe.Pointer(&o.Filter[0])),
		}
		call("install the seccomp filter (the kernel needs CONFIG_SECCOMP_FILTER)",
			unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&args.filter)))
	}
	for half := range args.sets {
		part := func(names []string) uint32 { return uint32((capabilityBits(names) & held) >> (32 * half)) }
		args.sets[half] = unix.CapUserData{
			Effective: part(p.Capabilities.Effective), Permitted: part(p.Capabilities.Permitted),
			Inheritable: part(p.Capabilities.Inheritable),
		}
	}
	uid, gid := uintptr(p.User.UID), uintptr(p.User.GID)
	call("keep capabilities", unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1, 0)
	if uid != 0 || !o.FixedGroups {
		call("set the groups", unix.SYS_SETGROUPS, uintptr(len(args.groups)-1), uintptr(unsafe.Pointer(&args.groups[0])), 0)
	}
	call("set the group", unix.SYS_SETRESGID, gid, gid, gid)
	call("set the user", unix.SYS_SETRESUID, uid, uid, uid)
	if err != nil && userns.RunningInUserNS() {
		return fmt.Errorf("%w; the agent's user namespace has to map the user %d and the groups %v", err, uid, p.User.AdditionalGids)
	}
	call("stop keeping capabilities", unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 0, 0)
	call("set the capabilities", unix.SYS_CAPSET, uintptr(unsafe.Pointer(&args.header)), uintptr(unsafe.Pointer(&args.sets[0])), 0)
	call("clear the ambient capabilities", unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0)
	for n, ambient := uintptr(0), capabilityBits(p.Capabilities.Ambient)&held; n < 64; n++ {
		if ambient&(1<<n) != 0 {
			call("raise an ambient capability", unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, n)
		}
	}
	// A change of user resets this to the machine's default.
	call("stay undumpable", unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0, 0)
	return err
}

type kernelArguments struct {
	groups []uint32
	filter unix.SockFprog
	header unix.CapUserHeader
	sets   [2]unix.CapUserData
}

func pin(args *kernelArguments) (unpin func()) {
	var pinner runtime.Pinner
	pinner.Pin(args)
	pinner.Pin(&args.groups[0])
	return pinner.Unpin
}

func capabilityBits(names []string) (bits uint64) {
	for n, name := range Capabilities() {
		if slices.Contains(names, name) {
			bits |= 1 << n
		}
	}
	return bits
}

func lookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	path := DefaultPath
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			path = value
		}
	}
	for _, dir := range filepath.SplitList(path) {
		candidate := filepath.Join(dir, name)
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
			return candidate, nil
		}
	}
	hint := ""
	if strings.Contains(name, " ") {
		hint = "; a command is one program, and its arguments go in args"
	}
	return "", fmt.Errorf("exec %q: executable file not found in $PATH (%s)%s", name, path, hint)
}

func explainExec(path string, err error) error {
	hint := ""
	switch _, missing := os.Stat(path); {
	case errors.Is(err, unix.ENOEXEC):
		hint = "; it is built for another kind of processor, or is a script with no #! line"
	case errors.Is(err, unix.ENOENT) && missing == nil:
		hint = "; the file exists, so its interpreter or loader is missing (check its #! line, and its line endings)"
	case errors.Is(err, unix.EACCES):
		hint = "; the task's user may not run it (a template needs perms = \"755\", and nothing runs from secrets/)"
	}
	return fmt.Errorf("exec %s: %w%s", path, err, hint)
}

func startChild(path string, p *specs.Process) (int, error) {
	sys := &syscall.SysProcAttr{Setpgid: true, Foreground: p.Terminal}
	child, err := syscall.ForkExec(path, p.Args, &syscall.ProcAttr{Env: p.Env, Files: []uintptr{0, 1, 2}, Sys: sys})
	if err != nil {
		return 0, explainExec(path, err)
	}
	return child, nil
}

// supervise starts a child, passes signals on to it, reaps every orphan, and exits as the child does.
func supervise(start func() (int, error)) error {
	signals := make(chan os.Signal, 64)
	signal.Notify(signals)
	child, err := start()
	if err != nil {
		return err
	}
	_ = unix.Close(reportFD)
	go func() {
		for sig := range signals {
			if sig != unix.SIGCHLD && sig != unix.SIGURG {
				_ = unix.Kill(child, sig.(syscall.Signal))
			}
		}
	}()
	for {
		var status unix.WaitStatus
		switch pid, err := unix.Wait4(-1, &status, 0, nil); {
		case err != nil && err != unix.EINTR:
			return err
		case pid != child:
		case status.Signaled():
			os.Exit(128 + int(status.Signal()))
		default:
			os.Exit(status.ExitStatus())
		}
	}
}
