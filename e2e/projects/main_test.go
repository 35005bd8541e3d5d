// Package projects tests the way from a laptop to a cluster: Compose, the cluster network, pushed images, apply and contexts.
package projects

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

func TestMain(m *testing.M) { harness.Main(m) }

type files = map[string]string

// folder makes a folder of that name.
func folder(t *testing.T, name string, content files) string {
	dir := filepath.Join(harness.Dir(t), name)
	write(t, dir, content)
	return dir
}

func write(t *testing.T, dir string, content files) {
	for name, text := range content {
		testkit.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
}

func read(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	testkit.Must(t, err)
	return strings.TrimSpace(string(text))
}

// saved writes an image as "docker save" does. Its HEALTHCHECK, if any, runs every second.
func saved(t *testing.T, name string, img registry.Image, healthcheck ...string) string {
	encode := func(v any) string {
		text, err := json.Marshal(v)
		testkit.Must(t, err)
		return string(text)
	}
	config := encode(img.ConfigFile())
	if healthcheck != nil {
		check := encode(map[string]any{"Test": healthcheck, "Interval": time.Second, "Retries": 1000})
		config = strings.Replace(config, `"config":{`, `"config":{"Healthcheck":`+check+",", 1)
	}
	parts, layers := []registry.File{registry.Text("config.json", config)}, []string{}
	for i, layer := range img.Layers {
		layers = append(layers, fmt.Sprint(i, ".tar"))
		parts = append(parts, registry.Text(layers[i], string(layer)))
	}
	manifest := encode([]map[string]any{{"Config": "config.json", "RepoTags": []string{name}, "Layers": layers}})
	return harness.File(t, "image.tar", string(registry.Tar(t, append(parts, registry.Text("manifest.json", manifest))...)))
}

func startDockerd(t *testing.T) {
	sealed.Need(t, "dockerd", "docker")
	harness.Spawn(t, nil, "dockerd", "--data-root", filepath.Join(harness.Dir(t), "docker"), "--shutdown-timeout", "1")
	testkit.Eventually(t, "dockerd", func() error { return exec.Command("docker", "-H", "unix:///run/docker.sock", "version").Run() })
}

// await waits until what comes from get holds every part.
func await(t *testing.T, get func() string, parts ...string) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("%q", parts), func() error {
		got := get()
		for _, part := range parts {
			if !strings.Contains(got, part) {
				return fmt.Errorf("it is:\n%s", got)
			}
		}
		return nil
	})
}

func page(url string) func() string {
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	return func() string {
		answer, err := client.Get(url)
		if err != nil {
			return err.Error()
		}
		defer answer.Body.Close()
		body, _ := io.ReadAll(answer.Body)
		return string(body)
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

// exits returns what a command printed, which has to end with a code.
func exits(t *testing.T, code int, result harness.Result) string {
	t.Helper()
	if result.Code != code {
		t.Fatalf("want exit code %d, got %d:\n%s", code, result.Code, result.Output())
	}
	return result.Output()
}

// running waits for a group's one running allocation.
func running(t *testing.T, a *harness.Agent, namespace, job, group string) (found *nomad.AllocationListStub) {
	t.Helper()
	testkit.Eventually(t, job+"."+group+" to run", func() error {
		var allocs []*nomad.AllocationListStub
		err := a.Try(http.MethodGet, "/v1/job/"+job+"/allocations?namespace="+namespace, nil, &allocs)
		for _, found = range allocs {
			if found.TaskGroup == group && found.ClientStatus == "running" && found.DesiredStatus == "run" {
				return nil
			}
		}
		return fmt.Errorf("%v\n%s", err, a.Run("why", "-namespace", namespace, job).Output())
	})
	return found
}

func shell(a *harness.Agent, alloc *nomad.AllocationListStub, script string) func() string {
	return func() string {
		return a.Run("alloc", "exec", "-namespace", alloc.Namespace, alloc.ID, "/bin/sh", "-c", script).Output()
	}
}
