package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

func TestDockerJobNeedsNothingInstalled(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{Env: []string{"PATH=/nonexistent"}, Config: `client { cni_path = "/nonexistent" }`})
	y.submit(`job "web" {
		group "web" {
			network {
				port "http" { to = 80 }
			}
			` + shellTask("web", "docker", serveAllocID("80"), `ports = ["http"]`, "") + `
		}
	}`)
	alloc := y.WaitRunning("web", 1)[0]
	awaitPage(t, "http://"+y.address(alloc.ID, "http"), alloc.ID)
	harness.Contains(t, taskEvents(alloc, "web"), "Downloading image")
}

func TestContainerSettings(t *testing.T) {
	onBothBackEnds(t, "volumes { enabled = true }\nallow_privileged = true\nallow_caps = [\"all\"]", func(y *yard, engine bool) {
		t, host := y.t, harness.Dir(y.t)
		testkit.Must(t, os.WriteFile(host+"/file", []byte("from the host\n"), 0o644))
		app := registry.Busybox(t, registry.Folder("data", 1000, 0o750), registry.Text("data/seed", "seeded\n"))
		app.Config.User, app.Config.WorkingDir, app.Config.Env = "app", "/srv", []string{"A=image", "B=image"}
		app.Config.Entrypoint, app.Config.Cmd, app.Config.Volumes = []string{"echo", "entry"}, []string{"default"}, map[string]struct{}{"/data": {}}
		image := fmt.Sprintf("image = %q\n", y.registry.Push("app:1", app))
		shell := image + "entrypoint = [\"\"]\n"
		const namedVolume = "mount {\ntype = \"volume\"\nsource = \"kept\"\ntarget = \"/data\"\n}"
		mighty := "privileged = true"
		if engine && !hasEveryCapability() { // an engine then cannot give them all
			mighty = "cap_add = [\"sys_admin\"]\ndevices = [{ host_path = \"/dev/kmsg\" }]"
		}
		y.try("first",
			scriptTrial("defaults", `echo pid $$ $(id -u) $(pwd) $HOME; grep -E 'CapEff|Seccomp:' /proc/self/status; unshare -U true; wc -c </proc/keys; echo hi >/dev/stdout; touch /new; ls /alloc /secrets; hostname -i; ls /.dockerenv /etc/mtab`, "", "",
				"pid 1 0 / /root", "00000000a80425fb", "Seccomp:\t2", "Operation not permitted", "\n0\nhi\n", "logs", "172.26.", "/.dockerenv\n/etc/mtab\n", "Exit Code: 0"),
			trial{"image", shellTask("main", "docker", "", image, ""), []string{"entry default\n"}},
			trial{"arguments", shellTask("main", "docker", "", image+`args = ["${NOMAD_TASK_NAME}"]`, ""), []string{"entry main\n"}},
			scriptTrial("user", `id; echo $A $B $(pwd) $HOME; echo hi >/dev/stderr; cat /data/seed; grep -c ' /data ' /proc/mounts; grep CapEff /proc/self/status`, shell+`group_add = ["spare"]`, `env { B = "job" }`,
				"uid=1000(app) gid=1000(app)", "2000(extra)", "3000(spare)", "image job /srv /home/app\nhi\nseeded\n1\n", "0000000000000000"),
			scriptTrial("named-volume", `id -u; echo written >/data/note; cat /data/seed`, shell+namedVolume, "", "1000\nseeded\n"),
			scriptTrial("mounts", `cat /host/file /etc/app.conf; touch /host/x /y; touch /scratch/x && echo tmpfs; df -k /dev/shm /scratch; pwd; head -c1 /dev/other | wc -c`,
				`volumes = ["`+host+`:/host:ro", "local/app.conf:/etc/app.conf"]
				mounts = [{ type = "tmpfs", target = "/scratch", tmpfs_options = { size = 2097152 } }]
				devices = [{ host_path = "/dev/zero", container_path = "/dev/other" }]
				readonly_rootfs = true
				shm_size = 4194304
				work_dir = "/scratch"`, "template {\ndata = \"rendered\\n\"\ndestination = \"local/app.conf\"\n}",
				"from the host\nrendered\n", "/host/x: Read-only", "/y: Read-only", "tmpfs\n", " 4096 ", " 2048 ", "/scratch\n1\n"),
			scriptTrial("tuning", `ulimit -Sn; ulimit -Hn; cat /proc/sys/net/core/somaxconn /proc/self/oom_score_adj; grep -E 'CapEff|NoNewPrivs|Seccomp:' /proc/self/status; hostname; cat /etc/hosts /etc/resolv.conf
				cd /sys/fs/cgroup; cat pids.max pids/pids.max memory.max memory/memory.limit_in_bytes cpuset.cpus cpuset/cpuset.cpus; grep Cpus_allowed_list /proc/self/status`,
				`ulimit { nofile = "100:200" }
				sysctl = { "net.core.somaxconn" = "77" }
				oom_score_adj = 300
				cap_drop = ["all"]
				cap_add = ["net_raw"]
				security_opt = ["no-new-privileges", "seccomp=unconfined"]
				hostname = "named"
				extra_hosts = ["other:10.1.2.3"]
				dns_servers = ["192.0.2.53"]
				dns_search_domains = ["lan"]
				pids_limit = 55
				cpuset_cpus = "0"
				memory_hard_limit = 80`, "",
				"100\n200\n77\n300\n", "0000000000002000", "NoNewPrivs:\t1", "Seccomp:\t0\nnamed\n", "10.1.2.3\tother", "nameserver 192.0.2.53\nsearch lan", "\n55\n", "\n83886080\n", "list:\t0\n"),
			scriptTrial("init-and-tty", `[ $$ != 1 ] && [ -t 0 ] && echo child on $(tty); exit 7`, "init = true\ntty = true", "", "child on /dev/", "Exit Code: 7"),
			scriptTrial("privileged", `mount -t tmpfs none /tmp && ls /dev/kmsg; cat /proc/1/comm; ip -o addr`, mighty+"\npid_mode = \"host\"\nnetwork_mode = \"host\"", "", "/dev/kmsg\nsealed", sealed.HostIP),
			scriptTrial("host-root", `cat /host`+host+`/file; touch /host/x; echo $GATEWAY`, `volumes = ["/:/host:ro"]`, `env { GATEWAY = "${attr.driver.docker.bridge_ip}" }`, "from the host\n", "Read-only", "172.26.64.1\n"),
			trial{"no-group-network", "network { mode = \"none\" }\n" + shellTask("main", "docker", "echo $(ls /sys/class/net | grep -c eth0) $(cat /sys/class/net/lo/flags)", "", ""), []string{"0 0x9\n"}},
			scriptTrial("no-network", `ip -o link | grep -c eth0`, `network_mode = "none"`, "", "0\n"),
			trial{"sibling", shellTask("main", "docker", "until wget -qO- 127.0.0.1:80; do sleep 0.1; done", `network_mode = "container:web-${NOMAD_ALLOC_ID}"`, "leader = true") +
				shellTask("web", "docker", "echo beside >/local/index.html; exec httpd -f -h /local", "", ""), []string{"beside\n"}},
			scriptTrial("out-of-memory", `exec awk 'BEGIN { s = "x"; for (i = 0; i < 29; i++) s = s s }'`, "", "resources { memory = 24 }", "OOM", "oom_killed=true"),
			trial{"no-command", shellTask("main", "docker", "", `command = "nope"`, ""), []string{"Driver Failure", `"nope": executable file not found`}},
			scriptTrial("no-user", "true", "", `user = "ghost"`, "Driver Failure", "ghost"),
			scriptTrial("no-image", "true", `image = "`+y.registry.Host+`/nope:1"`, "", "Driver Failure", "nope:1", "check the image's name"),
		)
		saved := savedImage(t, "saved:1", registry.Busybox(t, registry.Text("mark", "loaded\n")))
		y.registry.Intercept(serveFile("/saved.tar", saved))
		y.try("second",
			scriptTrial("named-volume", `cat /data/note`, namedVolume, "", "written\n"),
			scriptTrial("load", `cat /mark`, "image = \"saved:1\"\nload = \"saved.tar\"", `artifact { source = "http://`+y.registry.Host+`/saved.tar?archive=false" }`, "loaded\n"),
		)
		testkit.Eventually(t, "every container to be removed", func() error {
			left, _ := filepath.Glob(filepath.Join(y.DataDir, "client/containers/runs/*"))
			if engine {
				left = append(left, strings.Fields(harness.Must(t, "docker", "ps", "-aq"))...)
			}
			return harness.Want(len(left) == 0, "left: %v", left)
		})
	})
}

func TestContainerIsStoppedWithItsImagesSignal(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	img := registry.Busybox(t)
	img.Config.StopSignal = "SIGQUIT"
	config := fmt.Sprintf("image = %q", y.registry.Push("graceful:1", img))
	group := func(config, blocks string) string {
		main := shellTask("main", "docker", `for s in TERM QUIT USR1; do trap "echo got $s; exit" $s; done; touch /alloc/ready; sleep 600 & wait`, config, blocks)
		return strings.Replace(main, "100ms", "20s", 1) + shellTask("leader", "docker", "until [ -e /alloc/ready ]; do sleep 0.05; done", "", "leader = true")
	}
	y.try("signals", trial{"default", group("", ""), []string{"got TERM"}}, trial{"image", group(config, ""), []string{"got QUIT"}},
		trial{"job", group(config, `kill_signal = "SIGUSR1"`), []string{"got USR1"}})
}

func TestAgentsUmaskDoesNotLockATasksUserOut(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{Wrap: []string{"sh", "-c", `umask 077; exec "$@"`, "sh"}, Config: "plugin \"docker\" {\nconfig {\nvolumes { enabled = true }\n}\n}"})
	config := fmt.Sprintf("image = %q\nhostname = \"own\"\nvolumes = [\"%s/new:/host\"]\nmounts = [{ source = \"new\", target = \"/named\" }]",
		y.registry.Push("app:1", registry.Busybox(t, registry.Text("implied/file", ""))), harness.Dir(t))
	y.try("umask", trial{"modes", "network { mode = \"bridge\" }\n" + shellTask("main", "docker", "echo $(stat -c %a /implied /host /named /etc/hostname /etc/hosts)", config, `user = "app"`),
		[]string{"755 755 755 644 644\n"}})
}

func hasEveryCapability() bool {
	status, _ := os.ReadFile("/proc/self/status")
	return regexp.MustCompile(`CapBnd:\s0*[137]?f+\n`).Match(status)
}

// savedImage returns what "docker save" would write.
func savedImage(t *testing.T, name string, img registry.Image) []byte {
	config, err := json.Marshal(img.ConfigFile())
	testkit.Must(t, err)
	files, layers := []registry.File{registry.Text("config.json", string(config))}, []string{}
	for i, layer := range img.Layers {
		layers = append(layers, fmt.Sprint(i, ".tar"))
		files = append(files, registry.Text(layers[i], string(layer)))
	}
	manifest, err := json.Marshal([]map[string]any{{"Config": "config.json", "RepoTags": []string{name}, "Layers": layers}})
	testkit.Must(t, err)
	return registry.Tar(t, append(files, registry.Text("manifest.json", string(manifest)))...)
}

func serveFile(path string, content []byte) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == path {
			_, _ = w.Write(content)
		}
		return r.URL.Path == path
	}
}

func TestContainersGetOnlyWhatThePluginAllows(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	refused := func(name, config string, want ...string) trial {
		return scriptTrial(name, "true", config, "", append(want, "Driver Failure", "not: Downloading image")...)
	}
	y.try("refused",
		refused("privileged", "privileged = true", "allow_privileged = true"),
		refused("pid", `pid_mode = "host"`, "allow_privileged = true"),
		refused("capability", `cap_add = ["sys_admin"]`, "sys_admin", "allow_caps"),
		refused("host-path", `volumes = ["/etc:/x"]`, "volumes { enabled = true }"),
		refused("climbing", `volumes = ["../..:/x"]`, "volumes { enabled = true }"),
		refused("runtime", `runtime = "sh"`, "allow_runtimes"),
		scriptTrial("sysctl", "true", "network_mode = \"host\"\nsysctl = { \"net.ipv4.ip_forward\" = \"0\" }", "", "would change the host"),
		trial{"link", shellTask("plant", "docker", "ln -s /etc /alloc/x; ln -s ../../../../../../../etc /alloc/y", "", `lifecycle { hook = "prestart" }`) +
			shellTask("main", "docker", "ls /x", `volumes = ["../alloc/y:/x"]`, ""), []string{"leads out of the task's folders", "not: passwd"}},
	)
}

func TestEnginesVolumeIsNotReplacedByAnEmptyOne(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	harness.Must(t, "sh", "-c", "mount -t tmpfs none /var/lib && mkdir -p /var/lib/docker/volumes/pgdata/_data")
	y := newYard(t, harness.Options{Config: "plugin \"docker\" {\nconfig {\nvolumes { enabled = true }\n}\n}"})
	y.try("db", scriptTrial("db", "true", "mount {\nsource = \"pgdata\"\ntarget = \"/data\"\n}", "", "belongs to this node's Docker engine", `engine = "docker"`, "not: Started"))
}

func TestOtherDriversAndRuntimes(t *testing.T) {
	sealed.Need(t, "runc", "crun")
	if !harness.Enter(t) {
		return
	}
	volume := harness.Dir(t)
	testkit.Must(t, os.WriteFile(volume+"/file", []byte("in the volume\n"), 0o644))
	y := newYard(t, harness.Options{Env: []string{"FROM_AGENT=inherited", "OF_AGENT=private"}, Config: fmt.Sprintf("client {\noptions = { \"env.allowlist\" = \"FROM_AGENT\" }\nhost_volume \"data\" { path = %q }\n}", volume)})
	y.registry.Intercept(serveFile("/tool", []byte("#!/bin/sh\necho fetched $1 $(stat -c %U $0)\n")))
	const request, mount = "volume \"v\" {\ntype = \"host\"\nsource = \"data\"\nread_only = true\n}\n", "volume_mount {\nvolume = \"v\"\ndestination = \"/v\"\n}\n"
	y.try("all",
		trial{"exec", request + shellTask("main", "exec", `exec 2>&1; echo $(id -un) $$; ls /; cat /v/file /etc/own.conf; wc -c </etc/shadow; echo $HOME $FROM_AGENT$OF_AGENT; touch /v/x /usr/x /local/x /tmp/x; grep -E 'CapEff|Seccomp:' /proc/self/status`, "",
			mount+"template {\ndata = \"own\\n\"\nperms = \"600\"\ndestination = \"etc/own.conf\"\n}"),
			[]string{"nobody 1\n", "not: root\n", "not: home\n", "in the volume\nown\n", "/etc/shadow: Permission denied", "/nonexistent inherited\n", "/v/x': Read-only", "/usr/x': Read-only", "not: /local/x", "not: /tmp/x", "0000000000000402", "Seccomp:\t2"}},
		trial{"exec-dropped", shellTask("main", "exec", "cat /etc/shadow 2>&1", `cap_drop = ["dac_override"]`, ""), []string{"Permission denied"}},
		scriptTrial("capabilities", "grep CapEff /proc/self/status; echo agent: $FROM_AGENT.", "", "", "00000000a80405fb", "agent: ."),
		trial{"exec-mounts", request + shellTask("main", "exec", "cat /etc/app/conf/file /usr/share/app/file; grep -c ^root: /etc/passwd", "",
			strings.Replace(mount, "/v", "/etc/app/conf", 1)+strings.Replace(mount, "/v", "/usr/share/app", 1)), []string{"in the volume\nin the volume\n1\n"}},
		trial{"artifact", shellTask("main", "exec", "", "command = \"tool\"\nargs = [\"it\"]", "artifact {\nsource = \"http://"+y.registry.Host+"/tool\"\nchown = true\n}"), []string{"fetched it nobody\n"}},
		trial{"no-artifact", shellTask("main", "exec", "true", "", `artifact { source = "http://`+y.registry.Host+`/nope" }`), []string{"Failed Artifact Download", "404"}},
		trial{"podman", request + shellTask("main", "podman", "pwd; cat /v/file; grep -c ' /run \\| /l .*noexec' /proc/mounts", "image = \"docker://IMAGE\"\nvolumes = [\"local:/l:rw:noexec\"]\nworking_dir = \"/tmp\"\ntmpfs = [\"/run\"]", mount), []string{"/tmp\nin the volume\n2\n"}},
		scriptTrial("runc", `echo $$ $(id -u); grep Seccomp: /proc/self/status; hostname -i; echo hi >/local/x; exit 3`, `runtime = "runc"`, `user = "app"`, "1 1000\nSeccomp:\t2\n172.26.", "Exit Code: 3"),
		scriptTrial("crun", `echo $$; grep Seccomp: /proc/self/status; hostname -i`, `runtime = "crun"`, "", "1\nSeccomp:\t2\n172.26."),
		scriptTrial("absent-runtime", "true", `runtime = "nvidia"`, "", "nvidia-container-runtime is not on the agent's PATH"),
	)
}

func TestJavaDriver(t *testing.T) {
	sealed.Need(t, "java", "javac")
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	// The launcher compiles a source file by itself, which takes the place of a class here.
	y.try("java", trial{"java", shellTask("main", "java", "", "class = \"local/Main.java\"\njvm_options = [\"-Dgreeting=hello\", \"-XX:TieredStopAtLevel=1\"]\nargs = [\"world\"]", `
		resources { memory = 256 }
		template {
			destination = "local/Main.java"
			data = "class Main { public static void main(String[] a) { System.out.println(System.getProperty(\"greeting\") + a[0] + System.getProperty(\"user.name\")); } }"
		}`), []string{"helloworldnobody\n"}})
}

func TestExecSignalsAndStatisticsWorkOnEveryDriver(t *testing.T) {
	onBothBackEnds(t, "", func(y *yard, engine bool) {
		t := y.t
		const script = `trap 'echo got HUP' HUP; echo ready; while true; do sleep 0.1; done`
		const action = "action \"greet\" {\ncommand = \"/bin/sh\"\nargs = [\"-c\", \"echo hello from $NOMAD_TASK_NAME\"]\n}"
		tasks := map[string]string{"docker": shellTask("docker", "docker", script, "", action)}
		if !engine {
			tasks["exec"], tasks["podman"] = shellTask("exec", "exec", script, "", action), shellTask("podman", "podman", script, "init = true", action)
			tasks["runc"] = shellTask("runc", "docker", script, `runtime = "runc"`, action)
		}
		y.submit(`job "all" {
			group "all" {
				` + strings.Join(slices.Collect(maps.Values(tasks)), "") + `
			}
		}`)
		id := y.WaitRunning("all", 1)[0].ID
		for task := range tasks {
			awaitLog := func(text string) {
				testkit.Eventually(t, task+" to print "+text, func() error { return harness.Want(strings.Contains(y.Logs(id, task, "stdout"), text), "not yet") })
			}
			awaitLog("ready")
			got := harness.Exec(t, y.Env(), "input", harness.Binary(), "alloc", "exec", "-task", task, id, "/bin/sh", "-c", "cat; echo $NOMAD_TASK_NAME >&2; exit 5")
			if got != (harness.Result{Stdout: "input", Stderr: task + "\n", Code: 5}) {
				t.Errorf("%s: exec gives %+v", task, got)
			}
			if got := y.Run("alloc", "exec", "-task", task, id, "nope"); got.Code == 0 || !strings.Contains(got.Output(), "not found") {
				t.Errorf("%s: a missing command gives %+v", task, got)
			}
			harness.Contains(t, y.Must("job", "action", "-job", "all", "-group", "all", "-task", task, "greet"), "hello from "+task)
			harness.Contains(t, y.inTerminal(id, task, `until [ "$(stty size)" = "33 99" ]; do sleep 0.05; done; echo sized on $(tty)`), "sized on /dev/pts/")
			y.Must("alloc", "signal", "-s", "SIGHUP", "-task", task, id)
			awaitLog("got HUP")
			testkit.Eventually(t, task+"'s memory", func() error {
				var usage nomad.AllocResourceUsage
				y.Get("/v1/client/allocation/"+id+"/stats", &usage)
				return harness.Want(usage.Tasks[task] != nil && usage.Tasks[task].ResourceUsage.MemoryStats.Usage > 0, "none is counted")
			})
		}
		y.Must("job", "stop", "-detach", "all")
		y.WaitStatus("all", "complete", 1)
		testkit.Eventually(t, "every process to end", func() error {
			return harness.Want(len(processesNamed("/bin/sh -c trap")) == 0, "some run")
		})
	})
}

func (y *yard) inTerminal(allocID, task, script string) string {
	var output strings.Builder
	sizes := make(chan nomad.TerminalSize, 1)
	sizes <- nomad.TerminalSize{Height: 33, Width: 99}
	input, keepOpen := io.Pipe()
	defer keepOpen.Close()
	ctx, cancel := context.WithTimeout(y.t.Context(), testkit.Patience)
	defer cancel()
	alloc, _, err := y.API().Allocations().Info(allocID, nil)
	testkit.Must(y.t, err)
	_, err = y.API().Allocations().Exec(ctx, alloc, task, true, []string{"/bin/sh", "-c", script}, input, &output, &output, sizes, nil)
	testkit.Must(y.t, err)
	return output.String()
}

func TestShortExecNeverLosesItsOutput(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	y.submit("job \"box\" {\n" + shellTask("box", "docker", "exec sleep 600", "", "") + "}")
	alloc, _, err := y.API().Allocations().Info(y.WaitRunning("box", 1)[0].ID, nil)
	testkit.Must(t, err)
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for i := range 65 {
				var stdout, stderr strings.Builder
				command := []string{"sh", "-c", fmt.Sprintf("echo %d; echo e >&2; exit %d", i, i)}
				code, err := y.API().Allocations().Exec(t.Context(), alloc, "box", false, command, strings.NewReader(""), &stdout, &stderr, nil, nil)
				if err != nil || code != i || stdout.String() != fmt.Sprintln(i) || stderr.String() != "e\n" {
					t.Errorf("run %d: code %d, output %q and %q, %v", i, code, &stdout, &stderr, err)
				}
			}
		})
	}
	all.Wait()
}

func TestOutputReachesSyslogAndJournald(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	testkit.Must(t, os.MkdirAll("/run/systemd/journal", 0o755))
	journal, err := net.ListenPacket("unixgram", "/run/systemd/journal/socket")
	testkit.Must(t, err)
	syslog, err := net.ListenPacket("udp", "127.0.0.1:5514")
	testkit.Must(t, err)
	y := newYard(t, harness.Options{})
	y.try("logs",
		scriptTrial("journald", "echo one", `logging { type = "journald" }`, "", "one\n"),
		scriptTrial("syslog", "echo two", "logging {\ntype = \"syslog\"\nconfig = { syslog-address = \"udp://127.0.0.1:5514\", syslog-facility = \"local0\", tag = \"app\" }\n}", "", "two\n"),
		scriptTrial("fluentd", "echo three", `logging { type = "fluentd" }`, "", "three\n", "No effect on the built-in runtime: logging type fluentd"),
	)
	for conn, want := range map[net.PacketConn][]string{journal: {"MESSAGE=one\n", "CONTAINER_NAME=main-"}, syslog: {"<134>", " app[", ": two\n"}} {
		packet := make([]byte, 4096)
		testkit.Must(t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
		n, _, err := conn.ReadFrom(packet)
		testkit.Must(t, err)
		harness.Contains(t, string(packet[:n]), want...)
	}
}
