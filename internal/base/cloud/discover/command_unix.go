//go:build unix

package discover

import (
	"os/exec"
	"syscall"
)

// endWithChildren has a timeout end a whole pipeline, and not the shell alone.
func endWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
