//go:build linux

package docker

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/isolated"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
)

func taskOf(t *testing.T, text string) (*imageTask, error) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	l := &launch.Launch{
		Run:       launch.Run{Task: "web", AllocID: "a", Dirs: launch.Dirs{Alloc: root, Task: filepath.Join(root, "web")}},
		Resources: launch.Resources{CPU: 500, MemoryMB: 64, NodeCPU: 4000, NodeCores: 2},
		Network: launch.Network{Ports: []launch.Port{
			{Label: "http", HostIP: "192.0.2.1", Host: 21000, To: 80}, {Label: "admin", Host: 1},
		}},
	}
	for _, dir := range []string{l.Dirs.Shared(), l.Dirs.Local(), l.Dirs.Secrets()} {
		testkit.Must(t, os.MkdirAll(dir, 0o755))
	}
	testkit.Must(t, json.Unmarshal([]byte(`{"image": "app:1", `+text+"}"), &l.Config))
	return newImageTask(descriptor, l, &config.Default().Plugins.Docker)
}

func TestFaultsAreFoundBeforeThePull(t *testing.T) {
	for text, want := range map[string]string{
		`"volumes": ["local"]`:                        "write SOURCE:TARGET",
		`"volumes": ["local:data"]`:                   "must be an absolute path",
		`"volumes": ["local:/data:rx"]`:               `unknown option "rx"`,
		`"volumes": ["local:/dev"]`:                   "needs the real devices",
		`"mount": {"source": "a/b", "target": "/m"}`:  "cannot name a volume",
		`"oom_score_adj": -1`:                         "from 0 to 1000",
		`"cpu_hard_limit": true, "cpu_cfs_period": 9`: "cpu_cfs_period must be",
	} {
		if _, err := taskOf(t, text); !driver.IsPermanent(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestATaskInTheEnginesTerms(t *testing.T) {
	task, err := taskOf(t, `"network_mode": "backend", "ports": ["http"], "cpu_hard_limit": true, "cap_drop": `+
		`["all"], "cap_add": ["chown"]`)
	testkit.Must(t, err)
	options, err := task.engineOptions(launch.Network{}, false)
	testkit.Must(t, err)
	host := options.HostConfig
	got := fmt.Sprintln(options.Name, host.NetworkMode, host.Memory>>20, host.CPUQuota, host.CapAdd, len(host.PortBindings),
		len(host.Mounts))
	if want := "web-a backend 64 25000 [CAP_CHOWN] 2 3\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachNamespaceHasItsOwnVolumeOfAName(t *testing.T) {
	s := &storage{Runtime: &isolated.Runtime{Dir: t.TempDir()}}
	testkit.Must(t, s.learnVolumeUsers())
	for _, c := range [][2]string{{"red", "db"}, {"blue", ".of/blue/db"}, {"red", "db"}, {"red.7", ".of/red.7/db"}} {
		namespace, _, _ := strings.Cut(c[0], ".")
		got, err := s.volumeFolder("db", &launch.Launch{Run: launch.Run{Namespace: namespace}, Owner: c[0]})
		if got != s.volumePath(c[1]) || err != nil {
			t.Errorf("%s: got %s, %v", c[0], got, err)
		}
	}
}
