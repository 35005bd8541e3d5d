//go:build !unix

package discover

import "os/exec"

// endWithChildren has nothing to do where no shell is used.
func endWithChildren(*exec.Cmd) {}
