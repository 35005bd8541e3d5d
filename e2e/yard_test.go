package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

// yard is an agent, and a registry with a busybox image for its containers.
type yard struct {
	*harness.Agent
	t        *testing.T
	registry *registry.Registry
	image    string
}

func newYard(t *testing.T, options harness.Options) *yard {
	y := &yard{t: t, registry: registry.Start(t)}
	y.image = y.registry.Push("busybox:1", registry.Busybox(t))
	y.Agent = harness.Start(t, options)
	return y
}

// onBothBackEnds runs a test on the built-in runtime and on a Docker engine, each in a host of its own.
func onBothBackEnds(t *testing.T, pluginConfig string, test func(y *yard, engine bool)) {
	t.Parallel()
	for _, backEnd := range []string{"builtin", "docker"} {
		t.Run(backEnd, func(t *testing.T) {
			if !harness.Enter(t) {
				return
			}
			if backEnd == "docker" {
				startDockerd(t, harness.Dir(t))
			}
			test(newYard(t, harness.Options{Config: fmt.Sprintf("plugin \"docker\" {\nconfig {\nengine = %q\n%s\n}\n}", backEnd, pluginConfig)}), backEnd == "docker")
		})
	}
}

func startDockerd(t testing.TB, dir string) *harness.Process {
	sealed.Need(t, "dockerd", "docker")
	daemon := harness.Spawn(t, nil, "dockerd", "--data-root", filepath.Join(dir, "docker"), "--shutdown-timeout", "1")
	testkit.Eventually(t, "dockerd", func() error { return exec.Command("docker", "-H", "unix:///run/docker.sock", "version").Run() })
	return daemon
}

// submit registers a job, in which IMAGE stands for the yard's.
func (y *yard) submit(job string) {
	y.t.Helper()
	y.Submit(strings.ReplaceAll(job, "IMAGE", y.image))
}

// shellTask is a task that runs a script. More config goes in its config block, and more blocks beside that.
func shellTask(name, driver, script, config, blocks string) string {
	if (driver == "docker" || driver == "podman") && !strings.Contains(config, "image =") {
		config += "\nimage = \"IMAGE\""
	}
	if !strings.Contains(blocks, "resources") {
		blocks += "\nresources {\ncpu = 50\nmemory = 64\n}"
	}
	if script != "" {
		config += fmt.Sprintf("\ncommand = \"/bin/sh\"\nargs = [\"-c\", %q]", script)
	}
	return fmt.Sprintf("task %q {\ndriver = %q\nkill_timeout = \"100ms\"\nconfig {\n%s\n}\n%s\n}\n", name, driver, config, blocks)
}

// trial is a group that runs once. Its task "main" has to print, or give an event with, each text.
type trial struct {
	name, group string
	want        []string
}

func scriptTrial(name, script, config, blocks string, want ...string) trial {
	return trial{name, shellTask("main", "docker", "exec 2>&1; "+script, config, blocks), want}
}

// try runs the trials at once, as one batch job.
func (y *yard) try(jobID string, trials ...trial) {
	y.t.Helper()
	var groups strings.Builder
	for _, c := range trials {
		fmt.Fprintf(&groups, "group %q {\nrestart {\nattempts = 0\n}\nreschedule {\nattempts = 0\n}\nephemeral_disk {\nsize = 110\n}\n%s\n}\n", c.name, c.group)
	}
	y.submit(fmt.Sprintf("job %q {\ntype = \"batch\"\n%s}", jobID, &groups))
	for _, c := range trials {
		var alloc *nomad.AllocationListStub
		testkit.Eventually(y.t, c.name+" to end", func() error {
			for _, alloc = range y.Allocs(jobID) {
				if alloc.TaskGroup == c.name {
					return harness.Want(alloc.ClientStatus == "complete" || alloc.ClientStatus == "failed", "it is %s:\n%s", alloc.ClientStatus, taskEvents(alloc, "main"))
				}
			}
			return fmt.Errorf("it is not placed:\n%s", y.Run("why", jobID).Output())
		})
		got := y.Logs(alloc.ID, "main", "stdout") + taskEvents(alloc, "main")
		for _, want := range c.want {
			if unwanted, negated := strings.CutPrefix(want, "not: "); strings.Contains(got, unwanted) == negated {
				y.t.Errorf("%s: want %q in:\n%s", c.name, want, got)
			}
		}
	}
}

func taskEvents(alloc *nomad.AllocationListStub, task string) (text string) {
	if state := alloc.TaskStates[task]; state != nil {
		for _, event := range state.Events {
			text += fmt.Sprintf("[%s] %s oom_killed=%s\n", event.Type, event.DisplayMessage, event.Details["oom_killed"])
		}
	}
	return text
}

// shell runs a script in a running task, and returns its output.
func (y *yard) shell(allocID, task, script string) string {
	y.t.Helper()
	return y.Run("alloc", "exec", "-task", task, allocID, "/bin/sh", "-c", script).Output()
}

// awaitShell runs a script until its output holds a text.
func (y *yard) awaitShell(allocID, task, script, want string) {
	y.t.Helper()
	testkit.Eventually(y.t, fmt.Sprintf("%q from %s", want, script), func() error {
		got := y.shell(allocID, task, script)
		return harness.Want(strings.Contains(got, want), "it prints %q", got)
	})
}

// address returns the host and port that an allocation has under a label.
func (y *yard) address(allocID, label string) string {
	y.t.Helper()
	var alloc nomad.Allocation
	y.Get("/v1/allocation/"+allocID, &alloc)
	for _, port := range alloc.AllocatedResources.Shared.Ports {
		if port.Label == label {
			return net.JoinHostPort(port.HostIP, strconv.Itoa(port.Value))
		}
	}
	for _, task := range alloc.AllocatedResources.Tasks {
		for _, network := range task.Networks {
			for _, port := range network.DynamicPorts {
				if port.Label == label {
					return fmt.Sprint(network.IP, ":", port.Value)
				}
			}
		}
	}
	y.t.Fatalf("allocation %s has no port %s", allocID, label)
	return ""
}

// awaitPage waits until a URL answers with a text.
func awaitPage(t testing.TB, url, want string) {
	t.Helper()
	client := &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	testkit.Eventually(t, url, func() error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return harness.Want(strings.Contains(string(body), want), "it answers %q, and not %q", body, want)
	})
}

// serveAllocID is a script that answers HTTP with its allocation's ID.
func serveAllocID(address string) string {
	return "echo $NOMAD_ALLOC_ID >/local/index.html; exec busybox httpd -f -h /local -p " + address
}

// processesNamed returns the PIDs of those whose command line begins with a text.
func processesNamed(prefix string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.HasPrefix(strings.ReplaceAll(string(line), "\x00", " "), prefix) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}
