package builtin

import (
	"reflect"
	"testing"

	"caravan/internal/testkit"
)

func TestPodmanSaysWhatDockerSays(t *testing.T) {
	const alike = `"image_pull_timeout": "1m", "force_pull": true, "auth": {"username": "u", "password": "p"}, "auth_soft_fail": true,
		"command": "c", "args": ["a"], "entrypoint": ["e"], "init": true, "tty": true, "labels": {"l": "v"}, "logging": {"type": "syslog"},
		"ports": ["http"], "port_map": {"db": 1}, "hostname": "h", "extra_hosts": ["a:10.0.0.1"], "ipv4_address": "10.0.0.2", "ipv6_address": "fd00::2",
		"volumes": ["a:/a"], "readonly_rootfs": true, "privileged": true, "cap_add": ["chown"], "cap_drop": ["kill"], "sysctl": {"s": "1"},
		"ulimit": {"nofile": "9"}, "ipc_mode": "host", "cpu_hard_limit": true, "cpu_cfs_period": 5000, "pids_limit": 9, `
	got, err := Descriptors.Named("podman").Container(parseConfig(t,
		"{"+alike+`"image": "docker://i", "working_dir": "/w", "network_mode": "pasta",
		"dns": ["10.0.0.53"], "static_mac": "m", "tmpfs": ["/run"], "devices": ["/dev/a:r"], "shm_size": "1MiB", "userns": "host",
		"security_opt": ["no-new-privileges"], "selinux_opts": ["type:app_t"], "apparmor_profile": "app"}`))
	testkit.Must(t, err)
	want, err := Descriptors.Named("docker").Container(parseConfig(t, "{"+alike+`"image": "i", "work_dir": "/w", "network_mode": "bridge",
		"dns_servers": ["10.0.0.53"], "mac_address": "m", "mount": {"type": "tmpfs", "target": "/run"}, "shm_size": 1048576, "userns_mode": "host",
		"devices": {"host_path": "/dev/a", "cgroup_permissions": "r"}, "security_opt": ["no-new-privileges", "label=type:app_t", "apparmor=app"]}`))
	testkit.Must(t, err)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}
