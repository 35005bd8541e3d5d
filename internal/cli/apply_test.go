package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"caravan/internal/testkit"
)

// emptyCluster has nothing at first. Its CSI plugin is healthy at the second look after its job has come.
type emptyCluster struct {
	sync.Mutex
	written []string
	looks   int
}

func (e *emptyCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.Lock()
	defer e.Unlock()
	w.Header().Set("X-Nomad-Index", "1")
	w.Header().Set("X-Nomad-LastContact", "0")
	path := strings.TrimPrefix(r.URL.Path, "/v1/")
	switch {
	case strings.HasPrefix(path, "var/") && r.Method != http.MethodGet, strings.HasSuffix(path, "/plan"):
		fmt.Fprint(w, "{}")
	case r.Method != http.MethodGet:
		e.written = append(e.written, path)
		fmt.Fprint(w, "{}")
	case path == "plugin/csi/disks" && len(e.written) > 0:
		fmt.Fprintf(w, `{"NodesHealthy": 1, "ControllersHealthy": %d}`, e.looks)
		if e.looks == 1 {
			e.written = append(e.written, "healthy")
		}
		e.looks++
	case len(e.written) > 0:
		fmt.Fprint(w, "{}")
	default:
		http.NotFound(w, r)
	}
}

func TestAVolumeIsAppliedBetweenItsPluginAndItsUsers(t *testing.T) {
	cluster, dir := &emptyCluster{}, t.TempDir()
	server := httptest.NewServer(cluster)
	t.Cleanup(server.Close)
	job := func(id, more string) string {
		return fmt.Sprintf("job %q {\ntask \"t\" {\ndriver = \"raw_exec\"\nconfig { command = \"true\" }\n%s\n}\n}", id, more)
	}
	apply := func(name, text string) (output string) {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		stdout, stderr, _ := execute("", nil, "apply", "-address", server.URL, dir)
		return stdout + stderr
	}
	if output := apply("b.hcl", "type = \"csi\"\nid = \"db\"\nplugin_id = \"disks\""); !strings.Contains(output, "no job of the folder has it") {
		t.Errorf("with no plugin, it says: %s", output)
	}
	apply("a.nomad", job("app", ""))
	output := apply("c.nomad", job("plugin", "csi_plugin {\nid = \"disks\"\ntype = \"monolith\"\n}"))
	cluster.Lock()
	defer cluster.Unlock()
	if !slices.Equal(cluster.written, []string{"jobs", "healthy", "volume/csi/db/create", "jobs"}) || !strings.HasPrefix(output, `+ Created job "plugin"`) {
		t.Errorf("it wrote %v, and said: %s", cluster.written, output)
	}
}

func TestAQuotaIsToldFromWhatItNames(t *testing.T) {
	for text, want := range map[string]string{
		"name = \"q\"\nlimit {\nregion_limit {\nnode_pool \"fast\" {}\n}\n}": kindQuota,
		"quota \"q\" {\n}":                    kindQuota,
		"namespace \"n\" {\nquota = \"q\"\n}": kindNamespace,
	} {
		path := filepath.Join(t.TempDir(), "file.hcl")
		testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
		if kind, err := kindOf(path); kind != want {
			t.Errorf("%s is a %s: %v", text, kind, err)
		}
	}
}

func TestALimitForARegionThatIsNotThereIsNoFailure(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Nomad-Index", "1")
		w.Header().Set("X-Nomad-LastContact", "0")
		switch name := strings.TrimPrefix(r.URL.Path, "/v1/quota/"); name {
		case "/v1/regions":
			fmt.Fprint(w, `["east"]`)
		case "east", "global":
			fmt.Fprintf(w, `{"Limits": [{"Region": %q}]}`, name)
		default:
			http.Error(w, "No path to region", http.StatusInternalServerError)
		}
	}))
	t.Cleanup(server.Close)
	for region, want := range map[string]int{"global": 0, "east": 1} {
		if _, stderr, code := execute("", nil, "quota", "status", "-address", server.URL, region); code != want {
			t.Errorf("for a limit in %s it exits with %d: %s", region, code, stderr)
		}
	}
}
