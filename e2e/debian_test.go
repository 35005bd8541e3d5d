//go:build long && linux

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

// debianRoot returns the folder of a system that debootstrap made.
func debianRoot(t *testing.T, name string) string {
	cache, _ := os.UserCacheDir()
	root := filepath.Join(cache, "caravan-ci", name)
	if _, err := os.Stat(root); err != nil {
		sealed.Skip(t, `needs a Debian system in `+root+` (".ci/install long" makes it)`)
	}
	return root
}

func TestDebianImageServesFromAVolumeAsAnOrdinaryUser(t *testing.T) {
	root := debianRoot(t, "debian-nginx")
	sealed.Need(t, "docker-registry", "htpasswd")
	if !harness.Enter(t) {
		return
	}
	const host, name = "127.0.0.1:5000", "127.0.0.1:5000/team/nginx:bookworm"
	store := harness.Dir(t)
	harness.Must(t, "htpasswd", "-Bbc", store+"/logins", "me", "sesame")
	harness.Spawn(t, nil, "docker-registry", "serve", harness.File(t, "registry.yml", fmt.Sprintf(
		`{version: 0.1, http: {addr: %q}, storage: {filesystem: {rootdirectory: %s}}, auth: {htpasswd: {realm: test, path: %[2]s/logins}}}`, host, store)))
	awaitPage(t, "http://"+host+"/v2/", "UNAUTHORIZED")
	startDockerd(t, harness.Dir(t))
	login := harness.Dir(t)
	harness.Must(t, "sh", "-ec", `export DOCKER_CONFIG="$3"; tar -C "$0" --xattrs -c . | docker import -c 'USER www-data' -c 'CMD ["nginx", "-c", "/local/nginx.conf"]' - "$1"
		echo sesame | docker login -u me --password-stdin "$2"; docker push "$1"; docker rmi "$1"`, root, name, host, login)

	for _, backEnd := range []string{"builtin", "docker"} {
		volume := harness.Dir(t)
		testkit.Must(t, os.Chown(volume, 33, 33))
		y := &yard{t: t, image: name, Agent: harness.Start(t, harness.Options{Config: fmt.Sprintf(`client {
			host_volume "site" { path = %q }
		}
		plugin "docker" {
			config {
				engine = %q
				auth { config = "%s/config.json" }
			}
		}`, volume, backEnd, login)})}
		began := time.Now()
		y.submit(`job "site" {
			group "site" {
				network {
					mode = "bridge"
					port "http" { to = 80 }
				}
				volume "site" {
					type   = "host"
					source = "site"
				}
				task "nginx" {
					driver      = "docker"
					kill_signal = "SIGQUIT"
					config { image = "IMAGE" }
					volume_mount {
						volume      = "site"
						destination = "/var/lib/nginx"
					}
					template {
						destination = "local/nginx.conf"
						data        = <<-EOF
						daemon off; pid /tmp/nginx.pid; error_log /dev/stderr notice; events {}
						http { access_log /dev/stdout; server { listen 80; root /var/lib/nginx; dav_methods PUT; } }
						EOF
					}
				}
			}
		}`)
		id := y.WaitRunning("site", 1)[0].ID
		t.Logf("%s: pulled and running after %s", backEnd, time.Since(began).Round(time.Millisecond))
		site := &harness.Agent{URL: "http://" + y.address(id, "http")}
		testkit.Eventually(t, "an upload", func() error { return site.Try(http.MethodPut, "/note", "kept", nil) })
		harness.Contains(t, y.shell(id, "nginx", "id; getent hosts agent0.node.consul agent1.node.consul; stat -c %a /usr/bin/passwd"), "uid=33(www-data)", sealed.HostIP, "4755")
		y.Must("alloc", "restart", id)
		awaitPage(t, site.URL+"/note", "kept")
		harness.Contains(t, y.Logs(id, "nginx", "stdout"), `"PUT /note HTTP/1.1" 201`)
		harness.Contains(t, y.Logs(id, "nginx", "stderr"), "(SIGQUIT) received")
		harness.Contains(t, harness.Must(t, "stat", "-c", "%u", volume+"/note"), "33")
	}
}

// machine is a virtual one that boots Debian with systemd, and has the Debian package installed.
type machine struct {
	*yard
	command []string
	qemu    *harness.Process
}

const machineIP, machineGateway = "198.20.0.2", "198.20.0.1"

// newMachine makes the disk. Its kernel is Debian's own, with cgroup v2 alone, and it has no Docker, runc, CNI or iptables.
func newMachine(t *testing.T, root, registry string) *machine {
	work := harness.Dir(t)
	config := fmt.Sprintf(`data_dir = "/var/lib/caravan"
		server {
			enabled          = true
			bootstrap_expect = 1
			default_scheduler_config { memory_oversubscription_enabled = true }
		}
		client {
			enabled           = true
			cpu_total_compute = 16000
		}
		plugin "raw_exec" {
			config { enabled = true }
		}
		plugin "docker" {
			config {
				insecure_registries = [%q]
				allow_caps          = ["all"]
			}
		}`, registry)
	harness.Must(t, "sh", "-ec", `release=$PWD/../packaging/release; cd "$0"; mkdir root up work
		mount -t overlay -o lowerdir="$1",upperdir=up,workdir=work none root
		cp "$2" upgraded; echo >>upgraded
		CARAVAN_RELEASE_BINARY=$2 "$release" root/first linux/amd64; CARAVAN_RELEASE_BINARY=$PWD/upgraded "$release" root/second linux/amd64
		chroot root sh -c 'dpkg -i /first/*.deb'; cp "$3" root/etc/caravan.d/caravan.hcl
		printf '[Match]\nDriver=virtio_net\n[Network]\nAddress=%s/24\nGateway=%s\n' "$4" "$5" >root/etc/systemd/network/lan.network
		echo machine >root/etc/hostname; echo nameserver 127.0.0.1 >root/etc/resolv.conf
		chroot root systemctl enable -q caravan systemd-networkd
		mke2fs -q -t ext4 -d root disk 2G
		ip tuntap add wire mode tap; ip addr add "$5/24" dev wire; ip link set wire up`,
		work, root, harness.Binary(), harness.File(t, "caravan.hcl", config), machineIP, machineGateway)
	agent := harness.New(t, harness.Options{})
	agent.URL = "http://" + machineIP + ":4646"
	return &machine{yard: &yard{Agent: agent, t: t}, command: []string{
		"-accel", "tcg", "-cpu", "max", "-smp", "2", "-m", "2048", "-nodefaults", "-display", "none", "-serial", "file:/dev/stdout",
		"-kernel", root + "/vmlinuz", "-initrd", root + "/initrd.img", "-append",
		"root=/dev/vda rw quiet console=ttyS0 mitigations=off ipv6.disable=1 systemd.journald.forward_to_console systemd.mask=getty.target systemd.mask=e2scrub_reap.service",
		"-drive", "file=" + work + "/disk,format=raw,if=virtio", "-netdev", "tap,id=lan,ifname=wire,script=no,downscript=no", "-device", "virtio-net-pci,netdev=lan",
	}}
}

func (m *machine) powerOn() { m.qemu = harness.Spawn(m.t, nil, "qemu-system-x86_64", m.command...) }

// awaitAgent waits until systemd has started the agent so many times since the power came on.
func (m *machine) awaitAgent(starts int) {
	m.t.Helper()
	testkit.Eventually(m.t, fmt.Sprint("start ", starts, " of the agent"), func() error {
		if m.qemu.Ended() {
			m.t.Fatal("QEMU has ended")
		}
		if strings.Count(m.qemu.Log(), "systemd[1]: Started caravan.service") < starts {
			return errors.New("systemd has not started it")
		}
		return m.Try(http.MethodGet, "/v1/agent/health", nil, nil)
	})
}

func (m *machine) checkAppArmor() {
	const script, mighty = "cat /proc/self/attr/current; mount -t tmpfs none /tmp && echo mounted", "cap_add = [\"sys_admin\"]\n"
	const confined = "caravan-default (enforce)\n"
	m.try("apparmor",
		scriptTrial("default", script, mighty, "", confined, "not: mounted\n"),
		scriptTrial("lifted", script, mighty+`security_opt = ["apparmor=unconfined"]`, "", "unconfined\nmounted\n"),
		trial{"exec", shellTask("main", "exec", "cat /proc/self/attr/current /etc/hostname /etc/caravan.d/* /etc/shadow", "", ""), []string{confined, "not: data_dir", "not: root:"}},
	)
	m.submit(groupJob("confined", "service", shellTask("main", "docker", idle, "init = true", "")))
	harness.Contains(m.t, m.shell(m.WaitRunning("confined", 1)[0].ID, "main", "cat /proc/self/attr/current"), confined)
	m.Must("job", "stop", "-detach", "confined")
	m.WaitStatus("confined", "complete", 1)
}

// checkMemoryProtection needs the allocation of a raw_exec task "host".
func (m *machine) checkMemoryProtection(host string) {
	const parents = `echo "<$(($(cat /sys/fs/cgroup/caravan.slice/memory.low) >> 20))>"`
	m.submit(groupJob("protected", "service", "count = 2", shellTask("main", "docker", idle, "", "resources {\nmemory = 48\nmemory_max = 100\n}")))
	m.awaitShell(host, "host", parents, "<96>")
	m.Must("job", "stop", "-detach", "protected")
	m.awaitShell(host, "host", parents, "<0>")
}

func TestDebianMachineHoldsLimitsAndKeepsTasksThroughUpgradesAndReboots(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("its machine is an x86")
	}
	root := debianRoot(t, "debian-machine")
	sealed.Need(t, "qemu-system-x86_64", "mke2fs")
	if !harness.Enter(t) {
		return
	}
	testkit.Patience = 5 * time.Minute
	images := registry.Start(t)
	images.Push("busybox:1", registry.Busybox(t))
	serveOutward(t, images)
	m := newMachine(t, root, machineGateway+":5000")
	m.image = machineGateway + ":5000/busybox:1"
	m.powerOn()
	m.awaitAgent(1)

	m.submit("job \"host\" {\n" + shellTask("host", "raw_exec", "exec sleep 86400", "", "resources { memory = 256 }") + "}")
	host := m.WaitRunning("host", 1)[0].ID
	harness.Contains(t, m.shell(host, "host", "stat -fc %T /sys/fs/cgroup; systemctl daemon-reload && echo reloaded"), "cgroup2fs\nreloaded\n")
	m.shell(host, "host", `printf 'install %s /bin/false\n' bridge >/etc/modprobe.d/lacking.conf`)
	m.try("lacking", scriptTrial("bridge", "true", "", "", "the kernel needs the bridge module"))
	m.shell(host, "host", "rm /etc/modprobe.d/lacking.conf")
	for i, trial := range limitTrials(2) {
		m.try(fmt.Sprint("limit", i), trial)
	}

	m.checkAppArmor()
	m.checkMemoryProtection(host)
	m.checkReservedCores()

	m.PutVariable("nomad/jobs/shop", map[string]string{"key": "sesame"})
	m.submit(`job "shop" {
		group "api" {
			network { mode = "bridge" }
			service {
				name = "api"
				port = 80
				connect {
					sidecar_service {}
				}
			}
			` + shellTask("prepare", "exec", "echo prepared >>/alloc/data/boots", "", `lifecycle { hook = "prestart" }`) +
		shellTask("api", "docker", "cp /secrets/key /tmp; cat /proc/sys/kernel/random/uuid >/tmp/run; exec httpd -f -h /tmp -p 127.0.0.1:80", "",
			"template {\ndata = \"{{ with nomadVar `nomad/jobs/shop` }}{{ .key }}{{ end }}\"\ndestination = \"secrets/key\"\n}") + `
		}
		group "door" {
			network {
				mode = "bridge"
				port "http" { static = 8080 }
			}
			service {
				name = "door"
				connect {
					gateway {
						ingress {
							listener {
								port = 8080
								service { name = "api" }
							}
						}
					}
				}
			}
		}
	}`)
	shop := &harness.Agent{URL: "http://" + machineIP + ":8080"}
	var api string
	for _, alloc := range m.WaitRunning("shop", 2) {
		if alloc.TaskGroup == "api" {
			api = alloc.ID
		}
	}
	currentRun := func() string {
		awaitPage(t, shop.URL+"/key", "sesame")
		response, err := shop.Send(http.MethodGet, "/run", nil)
		testkit.Must(t, err)
		return response.Body
	}
	first := currentRun()
	for i, script := range []string{"systemctl --no-block restart caravan", "kill -9 $(systemctl show -P MainPID caravan)", "systemd-run dpkg -i /second/*.deb"} {
		m.shell(host, "host", script)
		m.awaitAgent(2 + i)
		if got := currentRun(); got != first {
			t.Errorf("after %s, the task is a new one", script)
		}
	}
	m.awaitShell(host, "host", `for p in $(grep -lx caravan-keeper /proc/[0-9]*/comm); do readlink $(dirname $p)/exe; done`, "/usr/bin/caravan\n")

	cameBack := func(after string, boots int) {
		t.Helper()
		if got := currentRun(); got == first {
			t.Fatalf("after %s, the task is the old one", after)
		}
		m.awaitShell(api, "api", "grep -c prepared /alloc/data/boots; grep ' /secrets ' /proc/mounts", fmt.Sprint(boots, "\ntmpfs"))
		if allocs := m.Allocs("shop"); len(allocs) != 2 {
			t.Errorf("after %s there are %d allocations", after, len(allocs))
		}
	}
	m.shell(host, "host", "systemctl --no-block reboot")
	m.awaitAgent(5)
	cameBack("a reboot", 2)
	m.awaitShell(host, "host", "sync /var/lib/caravan/alloc/*/alloc/data/boots && echo synced", "synced")
	m.qemu.Kill()
	m.powerOn()
	m.awaitAgent(1)
	cameBack("a power cut", 3)
}
