//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

const idle = "exec sleep 600"

func TestGroupSharesOneHostsFileAndName(t *testing.T) {
	onBothBackEnds(t, "", func(y *yard, _ bool) {
		y.submit(`job "pod" {
			group "pod" {
				network {
					mode     = "bridge"
					hostname = "pod-${NOMAD_ALLOC_INDEX}"
				}
				` + shellTask("a", "docker", idle, `extra_hosts = ["first:10.0.0.1"]`, "") +
			shellTask("b", "docker", idle, "extra_hosts = [\"second:10.0.0.2\"]\ndns_servers = [\"192.0.2.53\"]", "") + shellTask("c", "exec", idle, "", "") + `
			}
		}`)
		id := y.WaitRunning("pod", 1)[0].ID
		y.awaitShell(id, "a", "echo 10.0.0.3 appended >>/etc/hosts && echo done", "done")
		y.awaitShell(id, "b", "cat /etc/resolv.conf", "nameserver 192.0.2.53\n")
		y.Must("alloc", "restart", "-task", "a", id)
		for _, task := range []string{"a", "b", "c"} {
			y.awaitShell(id, task, "hostname; cat /etc/hostname", "pod-0\npod-0\n")
			harness.Contains(y.t, y.shell(id, task, "cat /etc/hosts"), "10.0.0.1\tfirst", "10.0.0.2\tsecond", "10.0.0.3 appended", "\tpod-0\n")
		}
		if a, c := y.shell(id, "a", "cat /etc/resolv.conf"), y.shell(id, "c", "cat /etc/resolv.conf"); a != c || strings.Contains(a, "192.0.2.53") {
			y.t.Errorf("tasks with no servers of their own have %q and %q", a, c)
		}
	})
}

func bridgedWebJob(count int) string {
	return fmt.Sprintf(`job "web" {
		group "web" {
			count = %d
			network {
				mode = "bridge"
				port "http" { to = 80 }
			}
			restart { delay = "100ms" }
			service {
				name = "web"
				port = "http"
				tags = ["blue"]
			}
			%s
		}
	}`, count, shellTask("web", "docker", serveAllocID("80"), "", ""))
}

func TestManyBridgeAllocationsStartThroughAnAgentCrashAndLeaveNothing(t *testing.T) {
	sealed.Need(t, "nft")
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	y.submit(bridgedWebJob(16))
	testkit.Eventually(t, "the first namespace", func() error {
		made, _ := filepath.Glob(filepath.Join(y.DataDir, "client/network/*.ns"))
		return harness.Want(len(made) > 0, "there is none")
	})
	y.Restart()
	allocs := y.WaitRunning("web", 16)
	for _, alloc := range allocs {
		awaitPage(t, "http://"+y.address(alloc.ID, "http"), alloc.ID)
	}
	if all, servers := len(y.Allocs("web")), len(processesNamed("busybox httpd")); all != 16 || servers < 16 {
		t.Errorf("there are %d allocations and %d servers", all, servers)
	}
	for _, to := range allocs[:2] { // itself, and a neighbour
		y.awaitShell(allocs[0].ID, "web", "wget -qO- "+y.address(to.ID, "http"), to.ID)
	}
	harness.Contains(t, harness.NewHost(t).Must("busybox", "wget", "-qO-", "http://"+y.address(allocs[0].ID, "http")), allocs[0].ID)

	y.Must("job", "stop", "-detach", "web")
	y.WaitStatus("web", "complete", 16)
	testkit.Eventually(t, "nothing to be left", func() error {
		y.Must("system", "gc")
		left := harness.Must(t, "sh", "-c", `cd "$0"; ip neigh show nud permanent; ip -o link show master caravan; nft list ruleset | grep elements; grep "$0" /proc/mounts
			find client/network client/etc client/containers/runs -mindepth 1; find /sys/fs/cgroup/ -path '*caravan.slice/*' -type d`, y.DataDir)
		return harness.Want(left == "", "left: %s", left)
	})
}

func TestOldTaskPortsWorkInsideAndOutsideABridgeGroup(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{})
	task := shellTask("web", "docker", serveAllocID("80"), "port_map { http = 80 }", "resources {\nnetwork {\nport \"http\" {}\n}\n}")
	y.submit("job \"old\" {\ngroup \"plain\" {\n" + task + "}\ngroup \"bridged\" {\nnetwork { mode = \"bridge\" }\n" + task + "}\n}")
	for _, alloc := range y.WaitRunning("old", 2) {
		awaitPage(t, "http://"+y.address(alloc.ID, "http"), alloc.ID)
	}
}

func TestTasksKeepTheirNetworkThroughAnEngineRestart(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	dir := harness.Dir(t)
	daemon := startDockerd(t, dir)
	y := newYard(t, harness.Options{Config: "plugin \"docker\" {\nconfig { engine = \"docker\" }\n}"})
	y.submit(bridgedWebJob(1))
	id := y.WaitRunning("web", 1)[0].ID
	url := "http://" + y.address(id, "http")
	awaitPage(t, url, id)
	daemon.Signal(syscall.SIGTERM)
	daemon.Wait()
	startDockerd(t, dir)
	y.awaitShell(id, "web", "ip -o addr show eth0", "172.26.")
	awaitPage(t, url, id)
	harness.Contains(t, harness.NewHost(t).Must("busybox", "wget", "-qO-", url), id) // past the engine's FORWARD policy
}

func TestTasksResolveServicesAndOtherNames(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// The host's resolver is on loopback, as systemd-resolved is.
	upstream, err := net.ListenPacket("udp", "127.0.0.53:53")
	testkit.Must(t, err)
	go func() {
		_ = dns.ActivateAndServe(nil, upstream, dns.HandlerFunc(func(w dns.ResponseWriter, r *dns.Msg) {
			reply := new(dns.Msg).SetReply(r)
			if record, _ := dns.NewRR(r.Question[0].Name + " A 192.0.2.7"); r.Question[0].Qtype == dns.TypeA {
				reply.Answer = []dns.RR{record}
			}
			_ = w.WriteMsg(reply)
		}))
	}()
	harness.Must(t, "mount", "--bind", harness.File(t, "resolv.conf", "nameserver 127.0.0.53\n"), "/etc/resolv.conf")
	networks := harness.Dir(t)
	testkit.Must(t, os.WriteFile(networks+"/lab.conflist", []byte(`{"cniVersion": "0.4.0", "name": "lab", "plugins": [
		{"type": "note"}, {"type": "bridge", "bridge": "lab0", "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.77.0.0/24"}}]}`), 0o644))
	testkit.Must(t, os.WriteFile(networks+"/note", []byte("#!/bin/sh\necho $CNI_ARGS >$0.args; echo '{\"cniVersion\": \"0.4.0\"}'"), 0o755))
	y := newYard(t, harness.Options{Config: fmt.Sprintf("ports { dns = 8600 }\nclient {\ncni_config_dir = %q\ncni_path = \"/usr/lib/cni:%[1]s\"\n}", networks)})
	y.submit(bridgedWebJob(1))
	y.submit(`job "askers" {
		group "host" {` + "\n" + shellTask("own", "docker", idle, "", "") + shellTask("host", "docker", idle, `network_mode = "host"`, "") + shellTask("exec", "exec", idle, "", "") + `}
		group "cni" {
			network { mode = "cni/lab" }` + "\n" + shellTask("cni", "docker", idle, "", "") + `}
	}`)
	bridged := y.WaitRunning("web", 1)[0]
	for _, alloc := range append(y.WaitRunning("askers", 2), bridged) {
		for task := range alloc.TaskStates {
			y.awaitShell(alloc.ID, task, "busybox nslookup -type=a blue.web.service.consul", "Address: "+sealed.HostIP)
			y.awaitShell(alloc.ID, task, "busybox nslookup -type=a example.com", "Address: 192.0.2.7")
		}
	}
	harness.Contains(t, harness.Must(t, "cat", networks+"/note.args"), "NOMAD_JOB_ID=askers", "NOMAD_GROUP_NAME=cni")
	_, port, _ := net.SplitHostPort(y.address(bridged.ID, "http"))
	ask := func(network, server string) error {
		reply, _, err := (&dns.Client{Net: network, Timeout: 20 * time.Second}).Exchange(new(dns.Msg).SetQuestion("web.service.nomad.", dns.TypeSRV), server)
		return harness.Want(err == nil && strings.Contains(reply.String(), " "+port+" "), "%s answers %v, %v", server, reply, err)
	}
	testkit.Must(t, ask("tcp", "127.0.0.1:8600"))
	y.awaitShell(bridged.ID, "web", "nslookup -type=a example.com "+sealed.HostIP+":8600", "Address: 192.0.2.7")
	forTasks := strings.Fields(y.shell(bridged.ID, "web", "cat /etc/resolv.conf"))[1] + ":53"
	y.Kill()
	testkit.Must(t, errors.Join(ask("udp", forTasks), ask("tcp", forTasks)))
	testkit.Must(t, syscall.Kill(processesNamed("caravan-relay")[0], syscall.SIGKILL))
	testkit.Eventually(t, "the next relay to answer, with no agent", func() error { return ask("tcp", forTasks) })
}

func TestPortsKeepToTheirHostNetworkAndOutlastAFirewallReload(t *testing.T) {
	sealed.Need(t, "nft", "iptables", "curl")
	if !harness.Enter(t) {
		return
	}
	other := harness.NewHost(t)
	// As on a machine that ran Nomad, another bridge has the usual subnet.
	harness.Must(t, "sh", "-ec", "ip link add nomad type bridge; ip addr add 172.26.64.1/20 dev nomad; ip link set nomad up; ip addr add fd00:1::1/64 dev eth0 nodad")
	y := newYard(t, harness.Options{Config: fmt.Sprintf(`client {
		bridge_network_subnet_ipv6 = "fd00:2::/64"
		host_network "lan" { cidr = "%s/24" }
		host_network "six" { cidr = "fd00:1::/64" }
	}`, harness.LANIP)})
	const ports = "port \"lan\" {\nto = 80\nhost_network = \"lan\"\n}\nport \"six\" {\nto = 80\nhost_network = \"six\"\n}\n"
	y.submit("job \"web\" {\ngroup \"bridged\" {\nnetwork {\nmode = \"bridge\"\n" + ports + "}\n" + shellTask("web", "docker", serveAllocID("80"), "", "") +
		"}\ngroup \"plain\" {\nnetwork {\n" + ports + "}\n" + shellTask("web", "docker", serveAllocID("80"), `ports = ["lan", "six"]`, "") + "}\n}")
	allocs := y.WaitRunning("web", 2)
	check := func() {
		for _, alloc := range allocs {
			awaitPage(t, "http://"+y.address(alloc.ID, "six"), alloc.ID)
			testkit.Eventually(t, "an answer to another machine", func() error {
				got := harness.Exec(t, nil, "", "nsenter", other.Enter()[1], "curl", "-sSm1", y.address(alloc.ID, "lan"))
				return harness.Want(strings.Contains(got.Stdout, alloc.ID), "%+v", got)
			})
			if _, err := net.Dial("tcp", strings.Replace(y.address(alloc.ID, "lan"), harness.LANIP, sealed.HostIP, 1)); err == nil {
				t.Error("a port of one host network answers on another")
			}
		}
	}
	check()
	harness.Contains(t, y.shell(allocs[0].ID, "web", "ip -o addr show eth0"), "172.26.80.", "fd00:2::")
	y.Restart()
	harness.Must(t, "sh", "-c", "nft flush ruleset && iptables -P FORWARD DROP")
	check()
}

func TestAgentsOnOneMachineEachResolveTheirOwnServices(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	yards := []*yard{newYard(t, harness.Options{}), newYard(t, harness.Options{})}
	var ids []string
	for _, y := range yards {
		y.submit(bridgedWebJob(1))
		ids = append(ids, y.WaitRunning("web", 1)[0].ID)
	}
	yards[1].Restart()
	yards[1].Must("alloc", "restart", ids[1])
	for i, y := range yards {
		_, port, _ := net.SplitHostPort(y.address(ids[i], "http"))
		y.awaitShell(ids[i], "web", "nslookup -type=srv web.service.consul", " "+port+" ")
	}
}

func TestExecTaskResolvesNamesWhateverTheHostHasInEtc(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// The resolver file is a link, as under systemd-resolved, and the others are missing.
	harness.Must(t, "sh", "-ec", `cd "$0"; mkdir up work; mount -t overlay -o lowerdir=/etc,upperdir=up,workdir=work none /etc
		mkdir -p /run/systemd/resolve; echo nameserver 127.0.0.53 >/run/systemd/resolve/stub-resolv.conf
		rm /etc/hosts /etc/hostname; ln -sf ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf`, harness.Dir(t))
	newYard(t, harness.Options{}).try("exec",
		trial{"bridged", "network { mode = \"bridge\" }\n" + shellTask("main", "exec", "getent hosts agent0.node.consul localhost", "", ""), []string{sealed.HostIP, "localhost"}})
}

func TestRestartedContainerDoesNotFindTheRoutesItAdded(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	y := newYard(t, harness.Options{Config: "plugin \"docker\" {\nconfig { allow_caps = [\"all\"] }\n}"})
	y.submit("job \"vpn\" {\ngroup \"vpn\" {\nnetwork {\nport \"http\" { to = 80 }\n}\n" + shellTask("vpn", "docker",
		"set -e; ip route add 10.9.0.0/16 dev eth0; echo run >>/local/index.html; exec httpd -f -h /local", "ports = [\"http\"]\ncap_add = [\"NET_ADMIN\"]", "") + "}\n}")
	id := y.WaitRunning("vpn", 1)[0].ID
	awaitPage(t, "http://"+y.address(id, "http"), "run\n")
	y.Must("alloc", "restart", id)
	awaitPage(t, "http://"+y.address(id, "http"), "run\nrun\n")
}
