//go:build linux

package gate

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"caravan/internal/node/driver/builtin"
	"caravan/internal/node/launch"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

func TestWhatANodeLetsThrough(t *testing.T) {
	modes := func(allowed config.AllowedModes) func(*config.Plugins) {
		return func(p *config.Plugins) { p.Docker.AllowedModes = allowed }
	}
	const hostPath = `{"volumes": ["/srv:/srv"]}`
	for _, c := range []struct {
		driver, config string
		set            func(*config.Plugins)
		want           string // without host-access; empty if it passes
	}{
		{"docker", `{"volumes": ["local/conf:/conf"]}`, nil, ""},
		{"docker", `{"pid_mode": "host", "uts_mode": "host"}`, modes(config.AllowedModes{PID: []string{"host"}, UTS: []string{"*"}}), ""},
		{"docker", `{"ipc_mode": "host", "userns_mode": "host"}`, modes(config.AllowedModes{IPC: []string{"h*"}, Userns: []string{"host"}}), ""},
		{"docker", `{"ipc_mode": "host"}`, modes(config.AllowedModes{PID: []string{"host"}, IPC: []string{"container*"}}), `ipc = ["host"]`},
		{"docker", `{"privileged": true}`, modes(config.AllowedModes{PID: []string{"*"}}), "allow_privileged"},
		{"docker", hostPath, nil, `volumes { enabled = true } in the config of plugin "docker"`},
		{"docker", hostPath, func(p *config.Plugins) { p.Docker.Volumes.Enabled = true }, ""},
		{"podman", hostPath, nil, "needs the capability host-access"},
		{"podman", hostPath, func(p *config.Plugins) { p.Podman.Volumes.Enabled = new(true) }, ""},
		{"podman", hostPath, func(p *config.Plugins) { p.Podman.Volumes.Enabled = new(false) }, `the config of plugin "podman"`},
		{"podman", `{"privileged": true}`, nil, `allow_privileged = true in the config of plugin "docker"`},
		{"podman", `{"privileged": true}`, func(p *config.Plugins) { p.Docker.AllowPrivileged = true }, ""},
		{"docker", `{"runtime": "other"}`, nil, "add it to allow_runtimes"},
		{"docker", `{"load": "a.tar"}`, nil, ""},
		{"docker", `{"load": "a.tar"}`, func(p *config.Plugins) { p.Docker.Engine = config.EngineDocker }, "host-access"},
		{"docker", `{"sysctl": {"kernel.panic": "1"}}`, nil, "would change the host"},
		{"java", `{"cap_add": ["sys_admin"]}`, nil, `allow_caps in the config of plugin "java"`},
		{"exec", `{"pid_mode": "host"}`, nil, "host-access"},
		{"exec", `{"pid_mode": "host"}`, func(p *config.Plugins) { p.Exec.DefaultPIDMode = "host" }, ""},
		{"java", `{"pid_mode": "host"}`, func(p *config.Plugins) { p.Exec.DefaultPIDMode = "host" }, "host-access"},
	} {
		plugins := &config.Default().Plugins
		if c.set != nil {
			c.set(plugins)
		}
		l := &launch.Launch{Run: launch.Run{Driver: c.driver, Dirs: launch.Dirs{Alloc: "/a", Task: "/a/t"}}}
		testkit.Must(t, json.Unmarshal([]byte(c.config), &l.Config))
		g := New(builtin.Kinds, plugins)
		_, err := g.Judge(l)
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s %s: got %v, want %q", c.driver, c.config, err, c.want)
		}
		l.HostAccess = true
		opened, err := g.Judge(l)
		if opens := strings.Contains(c.want, "host-access"); opens != (len(opened) > 0) || (err == nil) != (opens || c.want == "") {
			t.Errorf("%s %s with host-access: got %v, %v", c.driver, c.config, opened, err)
		}
	}
}

func TestVolumesNeedADriverThatMountsThem(t *testing.T) {
	l := &launch.Launch{Run: launch.Run{Driver: "raw_exec"}, Mounts: []launch.Mount{{Source: "/srv", Target: "/data"}}}
	_, err := New(builtin.Kinds, &config.Plugins{}).Judge(l)
	if !strings.Contains(fmt.Sprint(err), "raw_exec cannot mount volumes") {
		t.Errorf("got %v", err)
	}
}
