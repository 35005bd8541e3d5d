//go:build linux

package inside

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

const usualHookTimeout = time.Minute

// runHooks runs programs of the host while the container's root is mounted, and not yet entered.
func (o *Order) runHooks() error {
	for _, hook := range o.Hooks {
		if err := o.runHook(hook); err != nil {
			return fmt.Errorf("the hook %s of a device: %w", hook.Path, err)
		}
	}
	return nil
}

func (o *Order) runHook(hook specs.Hook) error {
	input, err := fileOf(o.State)
	if err != nil {
		return err
	}
	defer input.Close()
	output, err := fileOf(nil)
	if err != nil {
		return err
	}
	defer output.Close()
	syscall.CloseOnExec(reportFD)
	defer unix.Umask(unix.Umask(0o022))
	if len(hook.Args) == 0 {
		hook.Args = []string{hook.Path}
	}
	attributes := &os.ProcAttr{Dir: "/", Env: append([]string{}, hook.Env...), Files: []*os.File{input, output, output}}
	process, err := os.StartProcess(hook.Path, hook.Args, attributes)
	if err != nil {
		return err
	}
	limit := usualHookTimeout
	if hook.Timeout != nil {
		limit = time.Duration(*hook.Timeout) * time.Second
	}
	defer time.AfterFunc(limit, func() { _ = process.Kill() }).Stop()
	end, err := process.Wait()
	if err != nil || end.Success() {
		return err
	}
	said, _ := io.ReadAll(io.NewSectionReader(output, 0, 1024))
	return fmt.Errorf("%s: %s", end, strings.TrimSpace(string(said)))
}

// fileOf returns a file in memory, to be read from its start.
func fileOf(data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("input", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "input")
	_, err = file.WriteAt(data, 0)
	return file, err
}
