//go:build linux

package driver

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestACommandGetsItsInputAndGivesItsOutputAndCode(t *testing.T) {
	var stdout, stderr strings.Builder
	process := exec.Command("sh", "-c", "cat; echo oh >&2; exit 3")
	process.SysProcAttr = &syscall.SysProcAttr{}
	code, err := RunAttached(t.Context(), process, Command{Stdin: strings.NewReader("in"), Stdout: &stdout, Stderr: &stderr}, process.Start)
	if code != 3 || err != nil || stdout.String() != "in" || stderr.String() != "oh\n" {
		t.Errorf("got %d, %v, %q, %q", code, err, &stdout, &stderr)
	}
}

func TestParseSignal(t *testing.T) {
	for name, want := range map[string]syscall.Signal{
		"hup": syscall.SIGHUP, "SIGTERM": syscall.SIGTERM, "9": syscall.SIGKILL, "65": 0, "": 0,
	} {
		if got, err := ParseSignal(name); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: got %v, %v", name, got, err)
		}
	}
}

func TestDriversShareOneValueOfAType(t *testing.T) {
	var m Machine
	fresh := func(*Machine) (*int, error) { return new(int), nil }
	first, _ := Shared(&m, fresh)
	if second, _ := Shared(&m, fresh); first != second {
		t.Error("it was opened twice")
	}
}
