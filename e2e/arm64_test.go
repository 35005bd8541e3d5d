//go:build long && linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

// armInit is all the system that the machine has. Its first step gives it a root that pivot_root can leave.
const armInit = `#!/bin/busybox sh
export PATH=/bin:/sbin
if [ ! -d /new ]; then
	busybox mkdir /new; busybox mount --bind / /new; cd /new; busybox mount --move . /; exec busybox chroot . /init
fi
/bin/busybox --install -s /bin; ln -s /bin/busybox /sbin/modprobe
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev; mount -t cgroup2 none /sys/fs/cgroup; mount -t tmpfs none /data
for module in virtio_pci virtio_mmio virtio_net; do modprobe $module; done
hostname machine; ip link set lo up; ip link set eth0 up; ip addr add ` + machineIP + `/24 dev eth0; ip route add default via ` + machineGateway + `
/caravan agent -config /caravan.hcl
`

func TestArm64MachineRunsAContainerABridgeAndTheMesh(t *testing.T) {
	root := debianRoot(t, "debian-arm64")
	sealed.Need(t, "qemu-system-aarch64", "busybox", "go")
	if !harness.Enter(t) {
		return
	}
	testkit.Patience = 15 * time.Minute
	work := harness.Dir(t)
	config := fmt.Sprintf(`data_dir = "/data"
		server {
			enabled          = true
			bootstrap_expect = 1
		}
		client {
			enabled           = true
			cpu_total_compute = 16000
		}
		plugin "docker" {
			config { insecure_registries = ["%s:5000"] }
		}`, machineGateway)
	harness.Must(t, "sh", "-ec", `CGO_ENABLED=0 GOARCH=arm64 go build -o "$0/root/caravan" ../cmd/caravan; cd "$0/root"
		cp -a "$1/bin" "$1/lib" .; install "$2" init; cp "$3" caravan.hcl; mkdir data dev etc proc run sbin sys tmp
		find . | busybox cpio -o -H newc >../initrd
		ip tuntap add wire mode tap; ip addr add "$4/24" dev wire; ip link set wire up`,
		work, root, harness.File(t, "init", armInit), harness.File(t, "caravan.hcl", config), machineGateway)
	testkit.Patience = 5 * time.Minute

	busybox, err := os.ReadFile(root + "/bin/busybox")
	testkit.Must(t, err)
	img := registry.Busybox(t, registry.Text("bin/busybox", string(busybox)))
	img.Arch = "arm64"
	images := registry.Start(t)
	images.Push("busybox:1", img)
	serveOutward(t, images)

	qemu := harness.Spawn(t, nil, "qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72", "-m", "2048", "-nodefaults", "-display", "none",
		"-serial", "file:/dev/stdout", "-no-reboot", "-kernel", root+"/vmlinuz", "-initrd", work+"/initrd", "-append", "console=ttyAMA0 quiet mitigations=off panic=-1",
		"-netdev", "tap,id=lan,ifname=wire,script=no,downscript=no", "-device", "virtio-net-pci,netdev=lan,romfile=")
	y := &yard{t: t, Agent: harness.At(t, "http://"+machineIP+":4646"), image: machineGateway + ":5000/busybox:1"}
	testkit.Eventually(t, "the agent", func() error {
		if qemu.Ended() {
			t.Fatal("QEMU has ended")
		}
		return y.Try(http.MethodGet, "/v1/agent/health", nil, nil)
	})
	y.try("arm",
		scriptTrial("container", "uname -m; stat -c %F /bin; grep Seccomp: /proc/self/status; unshare -U true; hostname -i", "", "",
			"aarch64\ndirectory\nSeccomp:\t2\n", "Operation not permitted", "172.26."),
		trial{"exec", shellTask("main", "exec", "id -u", "", ""), []string{"65534\n"}},
	)
	const mesh = "network {\nmode = \"bridge\"\n%s\n}\nservice {\nname = %q\nport = 80\nconnect {\nsidecar_service {\n%s\n}\n}\n}"
	y.submit(groupJob("api", "service", fmt.Sprintf(mesh, `port "http" { to = 80 }`, "api", ""), shellTask("api", "docker", serveAllocID("80"), "", "")))
	y.submit(groupJob("caller", "service", fmt.Sprintf(mesh, "", "caller", "proxy {\nupstreams {\ndestination_name = \"api\"\nlocal_bind_port = 8080\n}\n}"),
		shellTask("caller", "docker", idle, "", "")))
	api := y.WaitRunning("api", 1)[0].ID
	awaitPage(t, "http://"+y.address(api, "http"), api)
	y.awaitShell(y.WaitRunning("caller", 1)[0].ID, "caller", "wget -qO- 127.0.0.1:8080", api)
}
