package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// executable is this very binary, even after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// ownGroup lets a child be killed together with the programs that it has started.
func ownGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }

func endSelf() {
	_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
	os.Exit(0)
}

// limitSelf bounds the address space, as a limit on data lets one large allocation through.
func limitSelf(r Role) error {
	_ = os.WriteFile("/proc/self/comm", []byte(r.Name), 0)
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	sizes, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(sizes), &pages); err != nil {
		return err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Max, pages*uint64(os.Getpagesize())+uint64(r.Memory))
	return syscall.Setrlimit(syscall.RLIMIT_AS, &limit)
}
