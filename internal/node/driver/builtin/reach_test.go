package builtin

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"caravan/internal/spec/driverspec"
	"caravan/internal/testkit"
)

// harmless lists the keys that give a task nothing beyond its allocation. A block's name stands for all its keys.
var harmless = strings.Fields(`
	image image_pull_timeout force_pull auth auth_soft_fail command args entrypoint work_dir working_dir init interactive tty
	labels healthchecks network_aliases ports port_map hostname extra_hosts dns dns_servers dns_search_domains dns_options
	ipv4_address ipv6_address mac_address static_mac advertise_ipv6_address readonly_rootfs shm_size storage_opt tmpfs cap_drop group_add
	cpus cpu_hard_limit cpu_cfs_period cpuset_cpus memory_hard_limit pids_limit oom_score_adj class class_path jar_path jvm_options denied_envvars
	mount.target mount.readonly mount.bind_options mount.tmpfs_options mount.volume_options.no_copy mount.volume_options.labels
	devices.container_path devices.cgroup_permissions
	image_path drive_interface accelerator emulator machine_type graceful_shutdown guest_agent`)

// gatedKeys has, for each other key, a config that uses it to reach out, and what opens that.
var gatedKeys = []struct {
	drivers, keys, config string
	needs                 driverspec.Key
}{
	{"docker", "load", `{"load": "app.tar"}`, driverspec.HostAccess},
	{"docker", "logging.type", `{"logging": {"type": "awslogs"}}`, driverspec.HostAccess},
	{"docker podman", "logging", `{"logging": {"type": "syslog", "config": {"syslog-address": "UNIX:///run/x"}}}`, driverspec.HostAccess},
	{"docker", "runtime", `{"runtime": "runsc"}`, driverspec.AllowRuntimes},
	{"docker", "runtime", `{"runtime": "nvidia"}`, driverspec.HostAccess},
	{"docker", "network_mode", `{"network_mode": "container:proxy"}`, driverspec.HostAccess},
	{"podman", "network_mode", `{"network_mode": "host", "sysctl": {"net.core.somaxconn": "1"}}`, driverspec.NoKey},
	{"docker", "volumes", `{"volumes": ["/srv:/srv"]}`, driverspec.EnableVolumes},
	{"podman", "volumes", `{"volumes": ["local/../../..:/srv"]}`, driverspec.HostAccess},
	{"docker", "image_volumes", `{"image_volumes": "/srv"}`, driverspec.EnableVolumes},
	{"docker", "volume_driver", `{"volume_driver": "local", "volumes": ["data:/data"]}`, driverspec.EnableVolumes},
	{"docker", "mount.type mount.source", `{"mount": {"type": "bind", "source": "/srv"}}`, driverspec.EnableVolumes},
	{
		"docker", "mount.volume_options.driver_config",
		`{"mount": {"volume_options": {"driver_config": {"options": {"device": "/"}}}}}`, driverspec.EnableVolumes,
	},
	{"docker", "devices.host_path", `{"devices": [{"host_path": "/dev/sda"}]}`, driverspec.HostAccess},
	{"podman", "devices", `{"devices": ["/dev/sda"]}`, driverspec.HostAccess},
	{"docker podman", "privileged", `{"privileged": true}`, driverspec.AllowPrivileged},
	{"docker podman exec java", "cap_add", `{"cap_add": ["sys_admin"]}`, driverspec.AllowCaps},
	{"docker podman", "security_opt", `{"security_opt": ["seccomp:unconfined"]}`, driverspec.HostAccess},
	{"docker podman", "security_opt", `{"security_opt": ["apparmor=unconfined"]}`, driverspec.HostAccess},
	{"docker podman", "security_opt", `{"security_opt": ["label=disable"]}`, driverspec.HostAccess},
	{"docker podman", "security_opt", `{"security_opt": ["systempaths=unconfined"]}`, driverspec.AllowPrivileged},
	{"docker podman", "sysctl", `{"sysctl": {"kernel.core_pattern": "x"}}`, driverspec.NoKey},
	{"docker podman", "ulimit", `{"ulimit": {"rtprio": "99"}}`, driverspec.HostAccess},
	{"docker podman", "ipc_mode", `{"ipc_mode": "host"}`, driverspec.AllowPrivileged},
	{"docker", "ipc_mode", `{"ipc_mode": "container:db-00000000-0000-0000-0000-000000000002"}`, driverspec.HostAccess},
	{"docker", "pid_mode", `{"pid_mode": "host"}`, driverspec.AllowPrivileged},
	{"docker", "pid_mode", `{"pid_mode": "container:db"}`, driverspec.HostAccess},
	{"docker", "uts_mode", `{"uts_mode": "host"}`, driverspec.AllowPrivileged},
	{"docker", "userns_mode", `{"userns_mode": "host"}`, driverspec.AllowPrivileged},
	{"podman", "apparmor_profile", `{"apparmor_profile": "unconfined"}`, driverspec.HostAccess},
	{"podman", "selinux_opts", `{"selinux_opts": ["disable"]}`, driverspec.HostAccess},
	{"podman", "userns", `{"userns": "host"}`, driverspec.AllowPrivileged},
	{"docker", "cgroupns", `{"cgroupns": "host"}`, driverspec.HostAccess},
	{"exec java", "pid_mode", `{"pid_mode": "host"}`, driverspec.HostAccess},
	{"exec java", "ipc_mode", `{"ipc_mode": "host"}`, driverspec.HostAccess},
	{"exec2", "unveil", `{"unveil": ["r:/srv"]}`, driverspec.UnveilByTask},
	{"raw_exec", "", `{}`, driverspec.EnableDriver},
}

func parseConfig(t *testing.T, text string) (config map[string]any) {
	testkit.Must(t, json.Unmarshal([]byte(text), &config))
	return config
}

var engineSite = &driverspec.Site{
	AllocID: "00000000-0000-0000-0000-000000000001", Engine: true,
	Owns: func(source string) bool { return source == "local/conf" },
}

func TestEveryKeyIsHarmlessOrGated(t *testing.T) {
	for _, driver := range Descriptors.Names() {
		classified := slices.Clone(harmless)
		for _, c := range gatedKeys {
			if !slices.Contains(strings.Fields(c.drivers), driver) {
				continue
			}
			classified = append(classified, strings.Fields(c.keys)...)
			for _, site := range []*driverspec.Site{nil, engineSite} {
				found := Descriptors.Named(driver).Reaches(parseConfig(t, c.config), site)
				if !slices.ContainsFunc(found, func(r driverspec.Reach) bool { return r.Needs == c.needs }) {
					t.Errorf("%s %s: got %+v, want it to need %s", driver, c.config, found, c.needs)
				}
			}
		}
		var walk func(prefix string, block reflect.Type)
		walk = func(prefix string, block reflect.Type) {
			for field := range block.Fields() {
				key, inner := prefix+field.Tag.Get("hcl"), field.Type
				if inner.Kind() == reflect.Slice {
					inner = inner.Elem()
				}
				switch {
				case slices.Contains(classified, key) || field.Tag.Get("ignored") != "":
				case inner.Kind() == reflect.Struct:
					walk(key+".", inner)
				default:
					t.Errorf("the key %s of the %s driver is not classified: list it as harmless, or gate it in its Reach", key, driver)
				}
			}
		}
		walk("", Descriptors.Named(driver).Schema())
	}
}

func TestOrdinarySettingsReachNothing(t *testing.T) {
	const container = `{"volumes": ["local/conf:/conf"], "security_opt": ["no-new-privileges", "seccomp=builtin"], "ulimit": {"nofile": "9", "rtprio": "0"},
		"sysctl": {"net.core.somaxconn": "9", "kernel.shmmax": "9"}, "logging": {"type": "journald"}, "cap_drop": ["all"], "ipc_mode": "private"}`
	for driver, config := range map[string]string{"docker": container, "podman": container, "exec": `{"pid_mode": "private"}`} {
		for _, site := range []*driverspec.Site{nil, engineSite} {
			if found := Descriptors.Named(driver).Reaches(parseConfig(t, config), site); len(found) > 0 {
				t.Errorf("%s: got %+v", driver, found)
			}
		}
	}
}

func TestOnlyTheNodeCanTellWhatAVariableReaches(t *testing.T) {
	for source, want := range map[string]string{
		"/srv": "sure", "../../x": "sure", "../alloc/x": "none", "${NOMAD_TASK_DIR}/x": "none",
		"${NOMAD_META_path}": "unsure", "local/${x}": "unsure", "${NOMAD_ALLOC_DIR}/../..": "unsure", "/local/x": "unsure",
	} {
		got := "none"
		for _, r := range Descriptors.Named("podman").Reaches(map[string]any{"volumes": []any{source + ":/m"}}, nil) {
			got = map[bool]string{true: "unsure", false: "sure"}[r.Unsure]
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}
