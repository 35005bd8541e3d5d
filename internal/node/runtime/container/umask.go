//go:build linux

package container

import (
	"bytes"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"caravan/internal/node/runtime/cgroup"
)

var hasUsualUmask = sync.OnceValue(func() bool {
	status, _ := os.ReadFile("/proc/self/status")
	return bytes.Contains(status, []byte("\nUmask:\t0022\n"))
})

// WithUsualUmask calls do so that the files it makes get the modes it asks for, up to 0755.
// A task's user has to read them, however strict the agent's own umask is.
func WithUsualUmask(do func() error) error {
	if hasUsualUmask() {
		return do()
	}
	return cgroup.OnSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return err
		}
		unix.Umask(0o022)
		return do()
	})
}
