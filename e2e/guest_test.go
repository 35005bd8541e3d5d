//go:build linux

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

// serveOutward serves a registry on port 5000 of every address, for a node that has a loopback of its own.
func serveOutward(t *testing.T, images *registry.Registry) {
	listener, err := net.Listen("tcp", ":5000")
	testkit.Must(t, err)
	go func() { _ = http.Serve(listener, images) }()
}

// startGuest starts an agent as an unprivileged LXC guest would: as root of a user
// namespace whose numbers mean nothing to the host, with a network and cgroups of its own.
func startGuest(t *testing.T) *harness.Agent {
	const first, ip, gateway = 100_000, "198.21.0.2", "198.21.0.1"
	numbers := []syscall.SysProcIDMap{{HostID: first, Size: 65536}}
	guest := exec.Command("sleep", "infinity")
	guest.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET, UidMappings: numbers, GidMappings: numbers, GidMappingsEnableSetgroups: true,
	}
	testkit.Must(t, guest.Start())
	pid, home := strconv.Itoa(guest.Process.Pid), harness.Dir(t)
	t.Cleanup(func() { _ = guest.Process.Kill() })
	testkit.Must(t, os.Chown(home, first, first))
	harness.Must(t, "sh", "-ec", `awk '$3 ~ /^cgroup2?$/ { print $2 }' /proc/mounts | xargs chown -R "$1:$1"
		ip link add guest type veth peer name eth0 netns "$0"; ip addr add "$3/24" dev guest; ip link set guest up
		nsenter -t "$0" -n sh -ec "ip link set lo up; ip addr add $2/24 dev eth0; ip link set eth0 up; ip route add default via $3"`, pid, strconv.Itoa(first), ip, gateway)
	agent := harness.New(t, harness.Options{
		DataDir: home + "/data", Wrap: []string{"nsenter", "-t", pid, "--user", "--net", "unshare", "--mount"},
		Config: fmt.Sprintf("advertise {\nhttp = %[1]q\nrpc = %[1]q\nserf = %[1]q\n}\nplugin \"docker\" {\nconfig {\nallow_privileged = true\ninsecure_registries = [\"%s:5000\"]\n}\n}", ip, gateway),
	})
	agent.URL = "http://" + ip + ":4646"
	agent.Launch()
	agent.WaitHealthy()
	return agent
}

func TestRootOfAUserNamespaceRunsContainers(t *testing.T) {
	sealed.Need(t, "nsenter")
	if !harness.Enter(t) {
		return
	}
	images := registry.Start(t)
	layered := registry.Busybox(t, registry.Folder("data", 1000, 0o750), registry.Text("data/old", ""), registry.Text("gone", ""), registry.Text("dir/file", ""))
	layered.Layers = append(layered.Layers, registry.Tar(t, registry.Text(".wh.gone", ""), registry.Text("data/.wh..wh..opq", ""), registry.Text("data/new", "")))
	images.Push("busybox:1", layered)
	serveOutward(t, images)
	y := &yard{t: t, Agent: startGuest(t), image: "198.21.0.1:5000/busybox:1"}
	y.try("guest",
		scriptTrial("layers", `ls /gone; echo "<$(ls /data)>"; rm -r /dir; mkdir /dir && echo "[$(ls /dir)]"`, "", "", "/gone: No such file", "<new>", "[]"),
		scriptTrial("user", "id -u >/dev/stdout; head -c3 /dev/urandom | wc -c; echo x >/dev/null; wc -c </proc/keys; touch /sys/x", "", `user = "app"`, "1000\n3\n0\n", "Read-only"),
		scriptTrial("devices", "head -c1 /dev/other | wc -c; mknod /tmp/log c 1 11", `devices = [{ host_path = "/dev/zero", container_path = "/dev/other" }]`, "", "1\n", "not permitted"),
		scriptTrial("privileged", "mount -t tmpfs none /tmp && tty", "privileged = true\ntty = true", "", "/dev/"),
		scriptTrial("memory", `exec awk 'BEGIN { s = "x"; for (i = 0; i < 26; i++) s = s s }'`, "", "resources { memory = 16 }", "oom_killed=true"),
		trial{"exec", shellTask("main", "exec", "id -un", "", ""), []string{"nobody\n"}},
	)
	y.submit(groupJob("web", "service", "network {\nmode = \"bridge\"\nport \"http\" { to = 80 }\n}", shellTask("web", "docker", serveAllocID("80"), "", "")))
	id := y.WaitRunning("web", 1)[0].ID
	awaitPage(t, "http://"+y.address(id, "http"), id)
	harness.Contains(t, y.shell(id, "web", "hostname -i"), "172.26.")
}

func TestRootOfAUserNamespaceSaysWhatItLacks(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	for _, c := range []struct{ flags, docker, exec string }{
		{"-Ur", "its mount namespace is the host's", "its mount namespace is the host's"},
		{"-Urm", "its network namespace is the host's", "map 65,536 users and groups into the namespace"},
	} {
		agent := harness.Start(t, harness.Options{Wrap: []string{"unshare", c.flags}})
		var node nomad.Node
		agent.Get("/v1/node/"+agent.NodeID(), &node)
		harness.Contains(t, node.Drivers["docker"].HealthDescription, c.docker)
		harness.Contains(t, node.Drivers["exec"].HealthDescription, c.exec)
		doctor := harness.Exec(t, nil, "", "unshare", c.flags, harness.Binary(), "doctor")
		harness.Contains(t, strings.Join(strings.Fields(doctor.Output()), " "), c.docker, "only 1 of the user numbers")
	}
}
