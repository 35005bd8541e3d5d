package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

func example(name string) string { return "../examples/" + name + ".nomad.hcl" }

// asNobody returns a command that runs a program as an ordinary user, with no PATH to speak of.
func asNobody(program string, args ...string) []string {
	return append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-i", "HOME=/nonexistent", program}, args...)
}

// It needs no root, so that it is one end-to-end test that everyone runs.
func TestUpRunsTheFirstExample(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 && !sealed.Enter(t) {
		return
	}
	text, err := os.ReadFile(example("hello"))
	testkit.Must(t, err)
	scratch := harness.Dir(t)
	testkit.Must(t, os.Chmod(scratch, 0o777))
	command := []string{"env", "TMPDIR=" + scratch, harness.Binary(), "up", "-var", "name=you", harness.File(t, "hello.nomad.hcl", string(text))}
	if os.Geteuid() == 0 {
		harness.Must(t, "ip", "link", "delete", "eth0")
		command = asNobody("/usr/bin/env", command[1:]...)
	}
	harness.Contains(t, harness.Must(t, command[0], command[1:]...), "Hello, you, from allocation 0", "Hello, you, from allocation 1", "hello: finished")
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("it left %v behind", left)
	}
}

func TestUpEndsWithTheCodeOfAFailedBatchJob(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	job := func(id, script string) string {
		return harness.File(t, id+".hcl", `job "`+id+`" {
type = "batch"
datacenters = ["elsewhere"]
namespace = "team"
group "g" {
restart { attempts = 0 }
reschedule { attempts = 0 }
`+shellTask("t", "raw_exec", script, "", "")+"}\n}")
	}
	result := harness.Exec(t, nil, "", harness.Binary(), "up", job("good", "echo fine"), job("bad", "echo broken >&2; exit 7"))
	harness.Contains(t, result.Output(), "fine", "broken", "good: finished", "bad: failed")
	if result.Code != 7 {
		t.Errorf("want exit status 7, got %d", result.Code)
	}
}

func TestUpServesTheContainerExamplesUntilInterrupted(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	image := registry.Start(t).Push("busybox:1", registry.Busybox(t))
	up := harness.Spawn(t, []string{"PATH=/nowhere"}, harness.Binary(), "up", "-var", "image="+image, example("web"), example("mesh"))
	up.WaitLog("web.web[0]: port http is at")
	address := regexp.MustCompile(`web\[0\]: port http is at (?:http://)?([\d.:]+)`).FindStringSubmatch(up.Log())[1]
	awaitPage(t, "http://"+address, "Hello from web.web[0]")
	up.WaitLog("service web is at http://web.localhost:")
	up.WaitLog("Hello through the mesh")
	up.Signal(syscall.SIGINT)
	if up.Wait() != 0 {
		t.Error("Ctrl-C is no failure")
	}
	mounts, _ := os.ReadFile("/proc/self/mounts")
	if left := append(processesNamed("httpd"), processesNamed("caravan-")...); len(left) > 0 || strings.Contains(string(mounts), "/alloc/") {
		t.Errorf("it left processes %v, or mounts:\n%s", left, mounts)
	}
}

// Each example opens with the commands that try it.
func TestTheExamplesDoWhatTheirCommentsSay(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	awaitLogs := func(job, want string) {
		t.Helper()
		testkit.Eventually(t, want, func() error {
			logs := agent.Run("job", "logs", job).Output()
			return harness.Want(strings.Contains(logs, want), "the logs are %q", logs)
		})
	}
	agent.Must("job", "run", example("settings"))
	awaitLogs("settings", "Hello, stranger")
	agent.Must("var", "put", "nomad/jobs/settings", "user=ada")
	agent.Must("kv", "put", "settings/greeting", "Welcome")
	awaitLogs("settings", "Welcome, ada")

	agent.Must("job", "run", example("dispatch"))
	agent.Must("job", "dispatch", "-wait", "-meta", "unit=w", "count", harness.File(t, "words", "one two three\n"))
	awaitLogs("count", "3 local/input")

	harness.Contains(t, agent.Must("job", "run", example("periodic")), "next launch")
	agent.Must("job", "periodic", "force", "nightly")
	awaitLogs("nightly", "Mounted on")

	files, _ := filepath.Glob(example("*"))
	if result := agent.Run(append([]string{"job", "validate"}, files...)...); result.Code != 0 || result.Stderr != "" {
		t.Errorf("the examples must be valid, with no warning:\n%s", result.Output())
	}
	agent.Must("fmt", "-check", "../examples")
}
