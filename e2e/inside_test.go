package e2e

import (
	"fmt"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func scriptCheck(name, command, more string) string {
	return fmt.Sprintf("service {\nname = \"${NOMAD_TASK_NAME}-%s\"\ncheck {\ntype = \"script\"\ncommand = %q\ninterval = \"1s\"\n%s\n}\n}\n", name, command, more)
}

func TestCommandsAreFoundInTheTasksOwnFolders(t *testing.T) {
	onBothBackEnds(t, "", func(y *yard, engine bool) {
		drivers := []string{"docker", "podman", "exec", "raw_exec"}
		if engine {
			drivers = drivers[:1]
		}
		y.PutVariable("nomad/jobs/own", map[string]string{"v": "1"})
		blocks := templateBlock("local/own.sh", "#!/bin/sh\necho own $1 | tee -a $NOMAD_TASK_DIR/ran\n") + templateBlock("local/env", "A=b") +
			templateBlock("local/v", `{{ with nomadVar "nomad/jobs/own" }}{{ .v }}{{ end }}`, `change_mode = "script"`, "change_script {\ncommand = \"own.sh\"\nargs = [\"change\"]\ntimeout = \"1m\"\n}") +
			scriptCheck("own", "local/own.sh", "args = [\"check\"]\ntimeout = \"20s\"") + "action \"own\" {\ncommand = \"./local/own.sh\"\nargs = [\"action\"]\n}"
		var tasks []string
		for _, driver := range drivers {
			config := map[string]string{"docker": `work_dir = "/tmp"`, "podman": `working_dir = "/tmp"`}[driver]
			tasks = append(tasks, shellTask(strings.ReplaceAll(driver, "_", ""), driver, idle, config, blocks))
		}
		y.submit(groupJob("own", "service", tasks...))
		id := y.WaitRunning("own", 1)[0].ID
		awaitRun := func(want string) {
			for _, driver := range drivers {
				awaitText(y.t, func() string { return allocFile(y.Agent, id, strings.ReplaceAll(driver, "_", "")+"/local/ran") }, want)
			}
		}
		awaitRun("own check")
		y.PutVariable("nomad/jobs/own", map[string]string{"v": "2"})
		awaitRun("own change")
		for _, driver := range drivers {
			task := strings.ReplaceAll(driver, "_", "")
			harness.Contains(y.t, y.Must("alloc", "exec", "-task", task, id, "own.sh", "exec"), "own exec")
			harness.Contains(y.t, y.Must("job", "action", "-job", "own", "-group", "g", "-task", task, "own"), "own action")
			harness.Contains(y.t, y.Must("alloc", "exec", "-task", task, id, "env"), "NOMAD_TASK_NAME="+task)
		}
	})
}

func TestChecksThatTimeOutLeaveNothingBehind(t *testing.T) {
	sealed.Need(t, "runc")
	onBothBackEnds(t, "", func(y *yard, engine bool) {
		check := scriptCheck("slow", "/bin/sh", `args = ["-c", "echo $$ >>$NOMAD_TASK_DIR/tries; (sleep 777; true) | cat"]`+"\ntimeout = \"1s\"")
		tasks := map[string]string{"box": shellTask("box", "docker", "exec sleep 600", "", check)}
		if !engine {
			tasks["runc"] = shellTask("runc", "docker", "exec sleep 600", `runtime = "runc"`, check)
			tasks["exec"] = shellTask("exec", "exec", "exec sleep 600", "", check)
		}
		group := ""
		for _, task := range tasks {
			group += task
		}
		y.submit(groupJob("slow", "service", group))
		id := y.WaitRunning("slow", 1)[0].ID
		for task := range tasks {
			y.awaitShell(id, task, "[ $(wc -l </local/tries) -gt 2 ] && echo thrice", "thrice")
			y.awaitShell(id, task, `echo "<$(cat /proc/[0-9]*/stat | grep -c ') Z ') $(($(cat /proc/[0-9]*/comm | grep -c ^sleep) > 2))>"`, "<0 0>")
		}
	})
}

func TestACommandsChildrenEndWithItButForDaemons(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	y.submit(groupJob("box", "service", shellTask("box", "docker", "exec sleep 600", "", ""), shellTask("raw", "raw_exec", "exec sleep 600", "", "")))
	id := y.WaitRunning("box", 1)[0].ID
	for i, task := range []string{"box", "raw"} {
		y.awaitShell(id, task, "echo up", "up\n")
		// The command stays until the daemon has left its group, which on a busy machine takes longer than the node waits.
		const script = `sleep 77%d & (true &); setsid sh -c 'touch $NOMAD_TASK_DIR/left; exec sleep 88%[1]d' >/dev/null 2>&1 &
			until [ -e $NOMAD_TASK_DIR/left ]; do sleep 0.02; done; echo started`
		harness.Contains(t, y.shell(id, task, fmt.Sprintf(script, i)), "started")
		testkit.Eventually(t, "only the daemon to be left of "+task, func() error {
			children, daemons := processesNamed(fmt.Sprint("sleep 77", i)), processesNamed(fmt.Sprint("sleep 88", i))
			return harness.Want(len(children) == 0 && len(daemons) == 1, "there are the children %v and the daemons %v", children, daemons)
		})
	}
	if got := y.shell(id, "box", "ps -o stat"); strings.Contains(got, "Z") {
		t.Errorf("there are zombies:\n%s", got)
	}
	if got := y.Run("alloc", "exec", "-task", "box", id, "sh", "-c", "kill -TERM $$"); got.Code != 128+15 {
		t.Errorf("a command that a signal ended gives %+v", got)
	}
}

func TestATaskThatChangesUserAndRootKeepsItsOutputAndCommands(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	const speak = "echo out >/dev/stdout; echo err >/dev/stderr; exec sleep 600"
	y.submit(groupJob("app", "service",
		shellTask("box", "docker", "exec su app -c '"+speak+"'", "", ""),
		shellTask("raw", "raw_exec", "exec setpriv --reuid=4321 --regid=4321 --clear-groups sh -c '"+speak+"'", "", ""),
		shellTask("jailed", "docker", "mkdir /jail; cp /bin/busybox /jail/sleep; echo out; echo err >&2; exec chroot /jail /sleep 600", "", "")))
	id := y.WaitRunning("app", 1)[0].ID
	for _, task := range []string{"box", "raw", "jailed"} {
		awaitText(t, func() string { return y.Logs(id, task, "stdout") + y.Logs(id, task, "stderr") }, "out\nerr\n")
		y.awaitShell(id, task, "echo as $(id -u) >/dev/stdout", "as 0\n")
	}
	y.awaitShell(id, "jailed", "readlink /proc/1/root", "/jail\n")
	harness.Contains(t, y.shell(id, "box", "su app -c 'echo beside >/dev/stdout'"), "beside\n")
}

func TestJavaSizesItselfByTheTasksLimits(t *testing.T) {
	sealed.Need(t, "java")
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	const limit = "resources { memory = 512 }"
	y.try("sizes",
		trial{"java", shellTask("main", "exec", `java -XX:+PrintFlagsFinal -version | awk '$2 == "MaxHeapSize" { print "heap", $4 / 1048576 }'`, "", limit), []string{"heap 128\n"}},
		scriptTrial("runc", "cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes", `runtime = "runc"`, limit, "536870912\n"),
	)
}

func TestADriverIsOfferedOnlyOnceItIsSeenToWork(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// An overlay cannot have its upper layer on another.
	data := harness.Dir(t)
	harness.Must(t, "sh", "-ec", `cd "$1"; mount -t tmpfs none .; cd "$1"; mkdir a b c; mkdir -p "$0/client/containers"
		mount -t overlay -o lowerdir=a,upperdir=b,workdir=c none "$0/client/containers"`, data, harness.Dir(t))
	y := newYard(t, harness.Options{DataDir: data})
	const want = "the kernel refuses an overlay on the agent's data_dir"
	testkit.Eventually(t, "the driver's withdrawal", func() error {
		var node nomad.Node
		y.Get("/v1/node/"+y.NodeID(), &node)
		status := node.Drivers["docker"]
		return harness.Want(!status.Healthy && strings.Contains(status.HealthDescription, want), "docker is %+v", status)
	})
	y.submit(groupJob("box", "service", shellTask("box", "docker", "true", "", "")))
	harness.Contains(t, strings.Join(strings.Fields(y.Run("why", "box").Output()), " "), want)
	y.try("exec", trial{"exec", shellTask("main", "exec", "echo ran", "", ""), []string{"ran\n"}})
}
