//go:build long

package e2e

import (
	"fmt"
	"os"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit/sealed"
)

// guestInit serves the guest's boot ID, and powers off when its button is pressed.
const guestInit = `export PATH=/bin; /bin/busybox --install -s /bin; mount -t proc proc /proc; mount -t devtmpfs dev /dev; mount -t sysfs sys /sys
depmod; for module in virtio_pci virtio_net virtio_blk virtio_console button evdev; do modprobe $module; done
ip addr add 10.0.2.15/24 dev eth0; ip link set eth0 up; ip route add default via 10.0.2.2
mkdir /www; cat /proc/sys/kernel/random/boot_id >/www/id; (head -c 8 /dev/vda; cat /sys/class/dmi/id/product_name /sys/class/virtio-ports/*/name) >/www/index.html
httpd -h /www
for input in /dev/input/event*; do (dd if=$input bs=24 count=1 >/dev/null; echo "shut down in order"; poweroff -f) & done; wait`

func TestQEMURunsAGuestThatOutlivesTheAgent(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "qemu-system-x86_64")
	cache, _ := os.UserCacheDir()
	images, root := harness.Dir(t), harness.Dir(t)
	program(t, root, "init", guestInit)
	harness.Must(t, "sh", "-ec", `cd "$0"; mkdir bin proc dev sys; cp /bin/busybox bin; ln -s busybox bin/sh; cp "$2"/boot/vmlinuz-* "$1/kernel"
		(cd "$2"; cp --parents $(find lib/modules/ -name 'virtio*.ko' -o -name '*failover.ko' -o -name button.ko -o -name evdev.ko) "$0")
		find . | busybox cpio -o -H newc >"$1/initrd"; printf 'the disk' >"$1/disk"; truncate -s 1M "$1/disk"`, root, images, cache+"/caravan-ci/debian-machine")
	y := newYard(t, harness.Options{Config: fmt.Sprintf(
		`plugin "qemu" { config { image_paths = [%q], args_allowlist = ["-kernel", "-initrd", "-append"], emulators_allowlist = ["x86_64"] } }`, images)})
	refused := func(name, config, want string) trial {
		return trial{name, shellTask("main", "qemu", "", config, "resources {\nmemory = 128\n}"), []string{want}}
	}
	y.try("refused", refused("outside", `image_path = "/etc/passwd"`, "image_paths"),
		refused("flag", "image_path = \"a\"\nargs = [\"-usb\"]", "args_allowlist"), refused("emulator", "image_path = \"a\"\nemulator = \"arm\"", "emulators_allowlist"))
	for _, mode := range []string{"host", "bridge"} {
		y.submit(fmt.Sprintf(`job %[2]q {
  group "g" {
    network {
      mode = %[2]q
      port "web" {}
    }
    task "main" {
      driver       = "qemu"
      kill_timeout = "30s"
      config {
        image_path        = "%[1]s/disk"
        drive_interface   = "virtio"
        accelerator       = "tcg"
        machine_type      = "q35"
        graceful_shutdown = true
        guest_agent       = true
        args              = ["-kernel", "%[1]s/kernel", "-initrd", "%[1]s/initrd", "-append", "console=ttyS0 quiet"]
        port_map { web = 80 }
      }
    }
  }
}`, images, mode))
		alloc := y.WaitRunning(mode, 1)[0]
		url := "http://" + y.address(alloc.ID, "web")
		for _, want := range []string{"the disk", "Q35", "org.qemu.guest_agent.0"} {
			awaitPage(t, url, want)
		}
		boot := harness.Must(t, "curl", "-s", url+"/id")
		y.Restart()
		awaitPage(t, url+"/id", boot)
		y.Must("job", "stop", "-detach", mode)
		stopped := y.WaitStatus(mode, "complete", 1)[0]
		harness.Contains(t, y.Logs(alloc.ID, "main", "stdout")+taskEvents(stopped, "main"), "shut down in order", "Exit Code: 0")
	}
}
