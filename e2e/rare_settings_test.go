//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"
	"golang.org/x/sys/unix"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestMigrateJudgesAnAllocationThatHasNoDeployment(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	const failing = `update { max_parallel = 0 }
		network {
			port "closed" {}
		}
		service {
			name = "unwell"
			port = "closed"
			check {
				type     = "tcp"
				interval = "1s"
				timeout  = "1s"
			}
		}`
	agent := harness.Start(t, harness.Options{})
	migrate := map[bool]string{true: `health_check = "task_states"`, false: `healthy_deadline = "1s"`}
	for healthy, setting := range migrate {
		id := fmt.Sprint("healthy-", healthy)
		agent.Submit(groupJob(id, "service", failing, "migrate {\nmin_healthy_time = \"10ms\"\n"+setting+"\n}", scriptTask("t", idle)))
		testkit.Eventually(t, "the verdict on "+id, func() error {
			verdict := agent.WaitRunning(id, 1)[0].DeploymentStatus
			return harness.Want(verdict != nil && verdict.Healthy != nil && *verdict.Healthy == healthy, "it is %+v", verdict)
		})
	}
}

func TestATaskChoosesItsAdvertisedAddressAndItsResolver(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	harness.Must(t, "mount", "--bind", harness.File(t, "resolv.conf", "nameserver 192.0.2.53\n"), "/etc/resolv.conf")
	y := newYard(t, harness.Options{Config: `client { bridge_network_subnet_ipv6 = "fd00:2::/64" }`})
	y.submit(groupJob("six", "service", shellTask("main", "docker", idle, "advertise_ipv6_address = true",
		"service {\nname = \"six\"\nprovider = \"nomad\"\nport = 80\naddress_mode = \"driver\"\n}")))
	testkit.Eventually(t, "an IPv6 address", func() error {
		var found []nomad.ServiceRegistration
		y.Get("/v1/service/six", &found)
		return harness.Want(len(found) == 1 && strings.HasPrefix(found[0].Address, "fd00:2::"), "the catalog has %+v", found)
	})
	group := func(noDNS bool) string {
		return fmt.Sprintf("network { mode = \"bridge\" }\nservice {\nname = \"m\"\nport = 80\nconnect {\nsidecar_service {\nproxy {\n"+
			"transparent_proxy { no_dns = %v }\n}\n}\n}\n}\n%s", noDNS, shellTask("main", "docker", "cat /etc/resolv.conf", "", ""))
	}
	y.try("resolvers", trial{"nodes", group(false), []string{"nameserver 172.26."}}, trial{"hosts", group(true), []string{"nameserver 192.0.2.53", "not: 172.26."}})
}

func TestAHostsLaterMountReachesOnlyATaskThatAsks(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	volume := harness.Dir(t)
	harness.Must(t, "sh", "-ec", `mount -t tmpfs none "$0"; mount --make-shared "$0"; mkdir "$0/later"`, volume)
	y := newYard(t, harness.Options{Config: fmt.Sprintf("client {\nhost_volume \"v\" { path = %q }\n}", volume)})
	task := func(mode string) string {
		return shellTask(mode, "docker", idle, "", fmt.Sprintf("volume_mount {\nvolume = \"v\"\ndestination = \"/v\"\npropagation_mode = %q\n}", mode))
	}
	y.submit(groupJob("mounts", "service", "volume \"v\" {\ntype = \"host\"\nsource = \"v\"\n}", task("private"), task("host-to-task")))
	id := y.WaitRunning("mounts", 1)[0].ID
	const count = "echo mounts: $(grep -c ' /v' /proc/mounts)"
	y.awaitShell(id, "private", count, "mounts: 1")
	y.awaitShell(id, "host-to-task", count, "mounts: 1")
	harness.Must(t, "mount", "-t", "tmpfs", "none", volume+"/later")
	harness.Contains(t, y.shell(id, "private", count), "mounts: 1")
	harness.Contains(t, y.shell(id, "host-to-task", count), "mounts: 2")
}

// Only pivot_root drops a task's copies of the host's mounts. So a file system that the host has let go of shows which was used.
func TestNoPivotRootHidesTheHostsMountsWithoutDroppingThem(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	for _, noPivot := range []bool{false, true} {
		y := newYard(t, harness.Options{Config: fmt.Sprintf("plugin \"exec\" {\nconfig { no_pivot_root = %v }\n}", noPivot)})
		folder := harness.Dir(t)
		harness.Must(t, "mount", "--make-private", "-t", "tmpfs", "none", folder)
		watcher, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		testkit.Must(t, err)
		_, err = unix.InotifyAddWatch(watcher, folder, unix.IN_UNMOUNT)
		testkit.Must(t, err)

		y.submit(groupJob("rooted", "service", shellTask("main", "exec", idle, "", "")))
		y.awaitShell(y.WaitRunning("rooted", 1)[0].ID, "main", "[ -d /local ] && [ ! -e "+folder+" ] && echo confined", "confined")
		testkit.Must(t, unix.Unmount(folder, 0))
		// The trial container of a new agent holds a copy too, for a moment.
		testkit.Eventually(t, "the mount to be held or dropped", func() error {
			read, _ := unix.Read(watcher, make([]byte, 1024))
			isHeld := read <= 0
			if noPivot && !isHeld {
				t.Fatal("with no_pivot_root, the task has dropped the host's mount")
			}
			return harness.Want(isHeld == noPivot, "without no_pivot_root, the task holds the host's mount")
		})
		testkit.Must(t, unix.Close(watcher))
	}
}

func TestAServerBoundsEachClientsConnectionsAndItsEvents(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	const limits = "limits { rpc_max_conns_per_client = 2 }\nserver { event_buffer_size = 3 }"
	server := harness.Start(t, harness.Options{Host: harness.NewHost(t), ServerOnly: true, Config: limits})
	for range 3 {
		conn, err := net.Dial("tcp", server.RPC)
		testkit.Must(t, err)
		defer conn.Close()
	}
	server.WaitLog("too many connections")

	var written []nomad.Variable
	for i := range 10 {
		var variable nomad.Variable
		server.Put(fmt.Sprint("/v1/var/v", i), object{"Items": object{"k": "v"}}, &variable)
		written = append(written, variable)
	}
	stream, err := http.Get(server.URL + "/v1/event/stream?index=1")
	testkit.Must(t, err)
	defer stream.Body.Close()
	var first struct{ MissedThrough uint64 }
	testkit.Must(t, json.NewDecoder(stream.Body).Decode(&first))
	if oldest := written[6].ModifyIndex; first.MissedThrough < oldest {
		t.Errorf("events are held from %d on; with three held, those through %d are gone", first.MissedThrough, oldest)
	}
}
