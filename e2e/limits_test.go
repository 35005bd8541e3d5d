package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

const oversubscribe = "server {\ndefault_scheduler_config { memory_oversubscription_enabled = true }\n}\n"

// limitTrials check each limit by its effect where that is quick, and in either version of cgroups.
func limitTrials(cores int) []trial {
	const hog = `exec awk 'BEGIN { s = "x"; for (i = 0; i < %d; i++) s = s s; print "held" }'`
	return []trial{
		scriptTrial("memory", fmt.Sprintf(hog, 25), "", "resources { memory = 16 }", "OOM", "oom_killed=true", "not: held"),
		scriptTrial("memory-max", fmt.Sprintf(hog, 25), "", "resources {\nmemory = 16\nmemory_max = 200\n}", "held\n"),
		{"exec-memory", shellTask("main", "exec", fmt.Sprintf(hog, 25), "", "resources { memory = 16 }"), []string{"oom_killed=true"}},
		scriptTrial("least-memory", "echo ran", "init = true", "resources { memory = 10 }", "ran\n"),
		scriptTrial("processes", "for i in $(seq 20); do sleep 60 & done", "pids_limit = 12", "", "can't fork"),
		scriptTrial("cores", `[ "$(taskset -cp $$ | sed 's/.* //')" = "$NOMAD_CPU_CORES" ] && echo pinned to $(nproc)`, "", "resources {\ncores = 1\nmemory = 64\n}", "pinned to 1\n"),
		scriptTrial("shares", "cd /sys/fs/cgroup; echo weight $(cat cpu.weight 2>/dev/null || echo $(($(cat cpu/cpu.shares) * 100 / 1024)))", "", "resources { cpu = 512 }", "weight 50\n"),
		scriptTrial("quota", "cd /sys/fs/cgroup; until grep -qs '^nr_throttled [1-9]' cpu.stat cpu/cpu.stat; do :; done; echo throttled", "cpu_hard_limit = true", fmt.Sprintf("resources { cpu = %d }", 800/cores), "throttled\n"),
		scriptTrial("devices", "mknod /tmp/log c 1 11 && head -c0 /tmp/log; head -c1 /dev/zero | wc -c", "", "", "Operation not permitted\n1\n"),
	}
}

func TestLimitsHold(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{Config: oversubscribe})
	y.try("limits", limitTrials(runtime.NumCPU())...)
	y.checkReservedCores()
}

func (y *yard) checkReservedCores() {
	var node nomad.Node
	y.Get("/v1/node/"+y.NodeID(), &node)
	all := int(node.NodeResources.Cpu.TotalCpuCores)
	start := func(id, blocks string) string {
		y.submit(fmt.Sprintf("job %q {\n%s}", id, shellTask("main", "docker", idle, "", blocks)))
		return y.WaitRunning(id, 1)[0].ID
	}
	before := start("before", "")
	start("owner", "resources { cores = 1 }")
	sharers := []string{before, start("after", "")}
	awaitCores := func(want int) {
		for _, id := range sharers {
			y.awaitShell(id, "main", `echo "<$(taskset $(taskset -p 1 | sed 's/.* //') nproc) $(nproc)>"`, fmt.Sprintf("<%d %[1]d>", want))
		}
	}
	awaitCores(max(all-1, 1))
	y.Must("job", "stop", "-detach", "owner")
	awaitCores(all)
}

func TestThirtyTwoBitProgramsRunUnderSeccomp(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("its program is for x86")
	}
	sealed.Need(t, "gcc")
	if !harness.Enter(t) {
		return
	}
	// It exits with the error number of unshare(CLONE_NEWUSER).
	source := harness.File(t, "probe.s", ".globl _start\n_start: mov $310,%eax; mov $0x10000000,%ebx; int $0x80; neg %eax; lea 40(%eax),%ebx; mov $1,%eax; int $0x80\n")
	harness.Must(t, "gcc", "-m32", "-nostdlib", "-static", "-o", source+".out", source)
	program, err := os.ReadFile(source + ".out")
	testkit.Must(t, err)
	if err := exec.Command(source + ".out").Run(); errors.Is(err, syscall.ENOEXEC) {
		t.Skip("this kernel runs no 32-bit programs")
	}
	y := newYard(t, harness.Options{})
	image := fmt.Sprintf("image = %q", y.registry.Push("old:1", registry.Busybox(t, registry.Text("probe", string(program)))))
	y.try("old", scriptTrial("refused", "exec /probe", image, "", "Exit Code: 41"))
}

func TestEachFailureToStartNamesItsCauseAndCure(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	data := harness.Dir(t)
	harness.Must(t, "sh", "-c", `mkdir -p "$0/client/containers" && mount -t tmpfs -o size=8m none "$0/client/containers"`, data)
	y := newYard(t, harness.Options{DataDir: data})
	taken, err := net.Listen("tcp", ":8080")
	testkit.Must(t, err)
	defer taken.Close()
	foreign := registry.Busybox(t)
	foreign.Arch = "s390x"
	image := func(name string) string { return fmt.Sprintf("image = %q\n", name) }
	y.registry.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/slow/") {
			<-r.Context().Done()
		}
		return false
	})
	const staticPort = "network {\nmode = %q\nport \"http\" { static = 8080 }\n}\n"
	y.try("bad",
		scriptTrial("platform", "true", image(y.registry.Push("foreign:1", foreign)), "", "built for linux/s390x", "add a constraint"),
		scriptTrial("login", "true", y.pushPrivate()+"auth {\nusername = \"me\"\npassword = \"hunter2\"\n}", "", "401", "the login from the task's auth block", "not: hunter2"),
		scriptTrial("no-registry", "true", image("127.0.0.1:1/app:1"), "", "connection refused", "check that the node can reach"),
		scriptTrial("timeout", "true", image(y.registry.Host+"/slow:1")+`image_pull_timeout = "200ms"`, "", "raise image_pull_timeout"),
		trial{"port", fmt.Sprintf(staticPort, "bridge") + shellTask("main", "docker", "true", "", ""), []string{"port 8080 is already in use", "choose another port"}},
	)
	y.try("port", trial{"port", fmt.Sprintf(staticPort, "host") + shellTask("main", "docker", "true", `ports = ["http"]`, ""), []string{"port 8080 is already in use"}})
	y.try("full", scriptTrial("disk", "true", image(y.registry.Push("big:1", registry.Busybox(t, registry.Text("big", strings.Repeat("x", 9<<20))))), "", "is full", "free some space"))
	y.try("after", scriptTrial("room", "echo ran", "", "", "ran\n"))
	if strings.Contains(y.Log(), "hunter2") {
		t.Error("the agent's log shows a password")
	}
}

func TestDriverStatusSaysWhatTheMachineLacks(t *testing.T) {
	sealed.Need(t, "setpriv")
	if !harness.Enter(t) {
		return
	}
	home := harness.Dir(t)
	testkit.Must(t, os.Chown(home, 65534, 65534))
	for want, options := range map[string]harness.Options{
		"start it with sudo":              {DataDir: home + "/data", Wrap: []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}},
		"mount cgroup2 on /sys/fs/cgroup": {Wrap: []string{"unshare", "--mount", "sh", "-c", `umount -R /sys/fs/cgroup && exec "$@"`, "sh"}},
		"no Docker engine answers":        {Config: "plugin \"docker\" {\nconfig { engine = \"docker\" }\n}"},
	} {
		y := &yard{Agent: harness.Start(t, options), t: t, image: "127.0.0.1:1/app:1"}
		var node nomad.Node
		y.Get("/v1/node/"+y.NodeID(), &node)
		if status := node.Drivers["docker"]; status.Healthy || !strings.Contains(status.HealthDescription, want) {
			t.Errorf("want %q in %+v", want, status)
		}
		y.submit("job \"box\" {\n" + shellTask("box", "docker", "true", "", "") + "}")
		harness.Contains(t, strings.Join(strings.Fields(y.Run("why", "box").Output()), " "), want)
	}
}
