// Package sealed runs a test on a throwaway host of its own.
//
// The host has private network, mount, PID, UTS and cgroup namespaces, so no
// packet leaves it, fixed ports never collide, and every process, mount and
// cgroup ends with the test. Its one link, eth0, leads nowhere.
package sealed

import (
	"bytes"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

// HostIP is the address of eth0 on a sealed host.
const HostIP = "198.18.0.1"

// insideVar names the test that a re-executed test binary was started for.
const insideVar = "CARAVAN_SEALED_TEST"

//go:embed sealed.sh
var script []byte

// Enter reports whether the test is inside its sealed host. Outside, it runs
// the test again in a new host and passes the verdict on, so a test begins:
//
//	if !sealed.Enter(t) {
//		return
//	}
//
// Each env entry ("NAME=value") is added to the environment inside.
func Enter(t *testing.T, env ...string) bool {
	t.Helper()
	if inside := os.Getenv(insideVar); inside != "" && strings.HasPrefix(t.Name()+"/", inside+"/") {
		return true
	}
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		Skip(t, "needs root on Linux, to make namespaces")
	}
	Need(t, "bash", "unshare", "ip")

	path := filepath.Join(t.TempDir(), "sealed")
	// Written by a child, since a descriptor open for writing that another
	// test's fork inherits would make the script "text file busy".
	write := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, path)
	write.Stdin = bytes.NewReader(script)
	if out, err := write.CombinedOutput(); err != nil {
		t.Fatalf("write %s: %v: %s", path, err, out)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	args := []string{self, "-test.v", "-test.run=" + pattern(t.Name())}
	if deadline, ok := t.Deadline(); ok {
		args = append(args, "-test.timeout="+(time.Until(deadline)*9/10).String())
	}
	cmd := exec.Command(path, args...)
	cmd.Env = append(append(os.Environ(), insideVar+"="+t.Name()), env...)
	out, err := cmd.CombinedOutput()
	// Quoted, so that "go test" does not take the inner verdicts for its own.
	quoted := "| " + strings.ReplaceAll(strings.TrimSpace(string(out)), "\n", "\n| ")
	switch {
	case err != nil:
		t.Fatalf("in the sealed host: %v\n%s", err, quoted)
	case bytes.Contains(out, []byte("--- SKIP: "+t.Name()+" ")):
		t.Skip(quoted)
	case !bytes.Contains(out, []byte("--- PASS: "+t.Name()+" ")):
		t.Fatalf("the test did not run in the sealed host:\n%s", quoted)
	case os.Getenv("CARAVAN_TEST_VERBOSE") != "":
		t.Log(quoted)
	}
	return false
}

func pattern(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = "^" + regexp.QuoteMeta(part) + "$"
	}
	return strings.Join(parts, "/")
}

// Need skips the test unless every program is on PATH.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Skip(t, "needs "+program+" on PATH (.ci/install provides it)")
		}
	}
}

// Skip skips the test with its reason. In CI, where nothing may be skipped, it fails it.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" && os.Geteuid() == 0 {
		t.Fatalf("may not skip in CI: %s", reason)
	}
	t.Skip(reason)
}
