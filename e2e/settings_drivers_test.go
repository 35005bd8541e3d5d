package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

func ownNamespace(t *testing.T, kind string) string {
	name, err := os.Readlink("/proc/self/ns/" + kind)
	testkit.Must(t, err)
	return name
}

func TestSettingsOfTheBuiltInDriversTakeEffect(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	host := harness.Dir(t)
	y := newYard(t, harness.Options{Env: []string{"OF_TASK=a", "OF_NODE=b", "OF_NONE=c"}, Config: fmt.Sprintf(`
client {
  chroot_env { "/bin" = "/bin", "/usr" = "/usr", "/lib" = "/lib", "/lib64" = "/lib64", "/etc" = "/etc", %[1]q = "/shown" }
  host_volume "open" { path = %[1]q }
}
plugin "docker" {
  config {
    allow_privileged      = true
    allow_runtimes        = ["crun"]
    pids_limit            = 99
    volumes { enabled = true }
  }
}
plugin "exec" { config { default_pid_mode = "host", default_ipc_mode = "host", allow_caps = ["net_raw"], denied_host_uids = "2", denied_host_gids = "1" } }
plugin "raw_exec" { config { denied_envvars = ["OF_NODE"], denied_host_uids = "2", denied_host_gids = "1" } }`, host)})
	ipc, pid := ownNamespace(t, "ipc"), ownNamespace(t, "pid")
	seeded := fmt.Sprintf("image = %q\n", y.registry.Push("seeded:1", registry.Busybox(t, registry.Text("data/seed", ""))))
	private := fmt.Sprintf("image = %q\n", y.registry.Push("private:1", registry.Busybox(t)))
	y.registry.Protect("private", "me", "secret")
	y.registry.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/stalled/") {
			<-r.Context().Done()
		}
		return false
	})
	login := func(server string) string {
		return fmt.Sprintf("auth {\nusername = \"me\"\npassword = \"secret\"\nserver_address = %q\n}", server)
	}
	process := func(name, driver, script, config, blocks string, want ...string) trial {
		return trial{name, shellTask("main", driver, "exec 2>&1; "+script, config, blocks), want}
	}
	const namespaces, volume = "readlink /proc/self/ns/ipc /proc/self/ns/pid", "volume \"v\" {\ntype = \"host\"\nsource = \"open\"\n}\n"
	y.try("first",
		scriptTrial("shared", "for n in ipc uts cgroup; do readlink /proc/self/ns/$n; done", "ipc_mode = \"host\"\nuts_mode = \"host\"\ncgroupns = \"host\"", "",
			ipc, ownNamespace(t, "uts"), ownNamespace(t, "cgroup")),
		scriptTrial("mounts", "echo found $(ls /data).; touch /ro/x; grep options /etc/resolv.conf", seeded+fmt.Sprintf(`
			mounts = [{ source = "empty", target = "/data", volume_options = { no_copy = true } }, { type = "bind", source = %q, target = "/ro", readonly = true }]
			dns_options = ["ndots:4"]`, host), "", "found .", "/ro/x: Read-only", "ndots:4"),
		trial{"resolver", "network {\nmode = \"bridge\"\ndns {\nservers = [\"192.0.2.53\"]\nsearches = [\"lan\"]\noptions = [\"ndots:3\"]\n}\n}\n" +
			shellTask("main", "docker", "cat /etc/resolv.conf", "", ""), []string{"192.0.2.53", "search lan", "ndots:3"}},
		scriptTrial("small", "stat -c mode=%a /t; cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max", `mounts = [{ type = "tmpfs", target = "/t", tmpfs_options = { mode = 457 } }]`, "", "mode=711", "\n99\n"),
		scriptTrial("soft", "echo pulled", "auth_soft_fail = true", "", "pulled"),
		scriptTrial("input", "timeout 0.3 cat; echo code $?", "interactive = true", "", "not: code 0", "code "),
		scriptTrial("runtime", "true", `runtime = "runc"`, "", "allow_runtimes"),
		scriptTrial("stalled", "true", `image = "`+y.registry.Host+`/stalled:1"`+"\nimage_pull_timeout = \"1s\"", "", "image_pull_timeout"),
		scriptTrial("other-login", "true", private+login("elsewhere.test"), "", "Driver Failure", "not: Started"),
		scriptTrial("user-namespace", "cat /proc/self/uid_map", `userns_mode = "auto"`, "", " 65536"),
		process("exec-defaults", "exec", namespaces+"; ls -d /shown; pwd; grep CapEff /proc/self/status", "work_dir = \"/local\"\ncap_add = [\"net_raw\"]", "",
			ipc, pid, "\n/shown\n/local\n", "0000000000002000"),
		process("exec-private", "exec", namespaces, "pid_mode = \"private\"\nipc_mode = \"private\"", "", "not: "+ipc, "not: "+pid, "ipc:"),
		process("exec-uid", "exec", "true", "", `user = "bin"`, "denied_host_uids"),
		process("exec-gid", "exec", "true", "", `user = "daemon"`, "denied_host_gids"),
		process("raw-uid", "raw_exec", "true", "", `user = "bin"`, "denied_host_uids"),
		process("raw-gid", "raw_exec", "true", "", `user = "daemon"`, "denied_host_gids"),
		process("raw", "raw_exec", "echo $(pwd) $OF_TASK$OF_NODE$OF_NONE $(cat /proc/self/oom_score_adj)", "work_dir = \"/usr\"\ndenied_envvars = [\"OF_TASK\"]\noom_score_adj = 321", "", "/usr c 321\n"),
		process("secrets", "exec", "df -m /secrets", "", "resources {\nmemory = 64\nsecrets = 7\n}", " 7 "),
		trial{"volume", volume + shellTask("main", "docker", "touch /v/x 2>&1", "", "volume_mount {\nvolume = \"v\"\ndestination = \"/v\"\nread_only = true\n}"), []string{"Read-only"}},
	)
	y.registry.Push("seeded:1", registry.Busybox(t, registry.Text("data/newer", "")))
	y.try("second", scriptTrial("pull", "ls /data", seeded+"force_pull = true", "", "newer"), scriptTrial("login", "echo in", private+login(y.registry.Host), "", "in\n"))
}

func TestSettingsOfTheJavaDriverTakeEffect(t *testing.T) {
	sealed.Need(t, "java", "javac", "jar")
	if !harness.Enter(t) {
		return
	}
	source := harness.File(t, "Main.java", `import java.nio.file.*;
		class Main { public static void main(String[] a) throws Exception {
			System.out.println(System.getProperty("user.dir") + Files.readString(Path.of("/proc/self/status")));
			for (var n : new String[]{"pid", "ipc"}) System.out.println(Files.readSymbolicLink(Path.of("/proc/self/ns/" + n)));
		} }`)
	jar := harness.Must(t, "sh", "-c", `cd $(dirname $0) && javac -J-XX:TieredStopAtLevel=1 Main.java && jar cfe app.jar Main Main.class && cat app.jar`, source)
	y := newYard(t, harness.Options{})
	y.registry.Intercept(serveFile("/app.jar", []byte(jar)))
	task := func(config string) string {
		return shellTask("main", "java", "", config, "resources { memory = 256 }\nartifact { source = \"http://"+y.registry.Host+"/app.jar\" }")
	}
	y.try("java",
		trial{"jar", task("jar_path = \"/local/app.jar\"\nwork_dir = \"/alloc\"\ncap_add = [\"chown\"]\ncap_drop = [\"all\"]"), []string{"/allocName", "CapEff:\t0000000000000001"}},
		trial{"class", task("class = \"Main\"\nclass_path = \"/local/app.jar\"\npid_mode = \"host\"\nipc_mode = \"host\""), []string{ownNamespace(t, "pid"), ownNamespace(t, "ipc")}})
}

func TestSettingsForADockerEngineReachIt(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	startDockerd(t, harness.Dir(t))
	harness.Must(t, "docker", "network", "create", "--ipv6", "--subnet", "10.99.0.0/24", "--subnet", "fd00:99::/64", "lab")
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "docker"})
	proxy.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", "/run/docker.sock") }}
	front, host := serveMutualTLS(t, proxy), harness.Dir(t)
	y := newYard(t, harness.Options{Config: fmt.Sprintf(`
plugin "docker" {
  config {
    endpoint               = "tcp://%s"
    extra_labels           = ["job_*"]
    disable_log_collection = true
    allow_privileged       = true
    tls { ca = %q, cert = %q, key = %q }
    volumes { enabled = true }
    gc { container = false }
    logging { type = "local", config { max-file = "7" } }
  }
}`, front.address, front.ca, front.cert, front.key)})
	y.try("lab", trial{"g", shellTask("main", "docker", "echo unheard; sleep 1", fmt.Sprintf(`
		network_mode    = "lab"
		network_aliases = ["alias"]
		ipv4_address    = "10.99.0.9"
		ipv6_address    = "fd00:99::9"
		mac_address     = "02:00:00:00:00:09"
		labels          = { team = "red" }
		userns_mode     = "host"
		cpu_hard_limit  = true
		cpu_cfs_period  = 500000
		volume_driver   = "local"
		volumes         = ["named:/named"]
		devices         = [{ host_path = "/dev/zero", cgroup_permissions = "r" }]
		healthchecks { disable = true }
		mounts = [
			{ type = "bind", source = %q, target = "/b", bind_options = { propagation = "rprivate" } },
			{ source = "cache", target = "/v", volume_options = { labels = { kind = "cache" }, driver_config = { name = "local", options = { type = "tmpfs", device = "tmpfs" } } } },
		]`, host), ""), []string{"Exit Code: 0", "not: unheard"}},
		trial{"quota", shellTask("main", "docker", "true", `storage_opt = { unknown_option = "1" }`, ""), []string{"Driver Failure", "unknown_option"}})
	got := harness.Must(t, "sh", "-c", `docker inspect $(docker ps -aq --filter label=team=red) | tr -d ' \n"'`)
	if !strings.Contains(got, "02:00:00:00:00:09") {
		harness.Contains(t, eventsOf(y.Agent, "lab")(), "older than Docker 25: mac_address")
	}
	harness.Contains(t, got, "Aliases:[alias", "IPv4Address:10.99.0.9", "IPv6Address:fd00:99::9", "com.hashicorp.nomad.job_name:lab",
		"UsernsMode:host", "CpuPeriod:500000", "Name:named", "CgroupPermissions:r}", "Test:[NONE]", "BindOptions:{Propagation:rprivate", "kind:cache",
		"Name:local,Options:{device:tmpfs,type:tmpfs}", "Type:local,Config:{max-file:7}")
}

func TestALayerThatStallsEndsItsPull(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{Config: `plugin "docker" { config { pull_activity_timeout = "200ms" } }`})
	var blobs atomic.Int32
	y.registry.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/blobs/") && blobs.Add(1) > 1 { // the first is the image's configuration
			<-r.Context().Done()
		}
		return false
	})
	y.try("stalled", scriptTrial("g", "true", "", "", "sent nothing for 200ms"))
}
