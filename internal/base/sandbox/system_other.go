//go:build !linux

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/metrics"
	"time"
)

func executable() (string, error) { return os.Executable() }

func ownGroup(*exec.Cmd) {}

func killGroup(p *os.Process) { _ = p.Kill() }

func endSelf() { os.Exit(0) }

// limitSelf watches the process's memory, on a system whose kernel sets no bound on it.
func limitSelf(r Role) error {
	go func() {
		sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
		for range time.Tick(20 * time.Millisecond) {
			metrics.Read(sample)
			if sample[0].Value.Uint64() > uint64(r.Memory) {
				fmt.Fprintln(os.Stderr, "out of memory")
				os.Exit(2)
			}
		}
	}()
	return nil
}
