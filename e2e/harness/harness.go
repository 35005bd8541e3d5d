// Package harness starts the built binary for end-to-end tests.
//
//	func TestSomething(t *testing.T) {
//		if !harness.Enter(t) {
//			return
//		}
//		agent := harness.Start(t, harness.Options{})
//		agent.Submit(`job "web" { ... }`)
//		alloc := agent.WaitRunning("web", 1)[0]
//	}
package harness

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

const (
	// binaryVar names a binary to test in place of a fresh build.
	binaryVar = "CARAVAN_TEST_BINARY"
	rootVar   = "CARAVAN_TEST_ROOT"
)

// Main builds the binary and runs the tests. Call it from TestMain.
func Main(m *testing.M) {
	// The tests mostly wait, so more of them than processors can run at once.
	MainWith(m, 6)
}

// MainWith is Main for so many tests at a time.
func MainWith(m *testing.M, parallel int) {
	if os.Getenv(rootVar) != "" { // in a sealed host
		os.Exit(m.Run())
	}
	_ = flag.Set("test.parallel", fmt.Sprint(parallel))
	root, err := prepare()
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(root)
	os.Exit(code)
}

func prepare() (root string, err error) {
	root, err = os.MkdirTemp("", "e2e")
	if err != nil {
		return "", err
	}
	if err := errors.Join(os.Chmod(root, 0o755), os.Setenv(rootVar, root)); err != nil || Binary() != "" {
		return root, err
	}
	binary := filepath.Join(root, "caravan")
	build := exec.Command("go", "build", "-o", binary, "caravan/cmd/caravan")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return root, fmt.Errorf("build the binary: %w\n%s", err, out)
	}
	return root, os.Setenv(binaryVar, binary)
}

// Binary returns the path of the binary under test.
func Binary() string { return os.Getenv(binaryVar) }

// Enter is sealed.Enter for a test that runs beside others.
func Enter(t *testing.T, env ...string) bool {
	t.Helper()
	t.Parallel()
	return sealed.Enter(t, env...)
}

// Dir returns a new folder that every user may enter. It is removed after all
// tests, when no task or mount can hold it any more.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(os.Getenv(rootVar), "")
	testkit.Must(t, err)
	testkit.Must(t, os.Chmod(dir, 0o755))
	return dir
}

// File writes a file into a new folder, and returns its path.
func File(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(Dir(t), name)
	testkit.Must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// Result is what a command printed, and how it ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Output returns both streams.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// Exec runs a program to its end, with more environment and the given input.
func Exec(t testing.TB, env []string, stdin, program string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*testkit.Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), env...), strings.NewReader(stdin), &stdout, &stderr, time.Second
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, &stdout, &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Must runs a program that has to succeed, and returns its standard output.
func Must(t testing.TB, program string, args ...string) string {
	t.Helper()
	return Exec(t, nil, "", program, args...).must(t, append([]string{program}, args...))
}

func (r Result) must(t testing.TB, command []string) string {
	t.Helper()
	if r.Code != 0 {
		t.Fatalf("%s: exit status %d\n%s", strings.Join(command, " "), r.Code, r.Output())
	}
	return r.Stdout
}

// Contains fails the test unless text holds every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in:\n%s", part, text)
		}
	}
}
