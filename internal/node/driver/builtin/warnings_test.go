package builtin

import (
	"encoding/json"
	"slices"
	"testing"

	"caravan/internal/testkit"
)

func TestWhatOnlyAnEngineDoesIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		driver, config string
		warned         []string
	}{
		{"docker", `{"userns_mode": "private", "network_mode": "backend"}`, nil},
		{"docker", `{"userns_mode": "host", "network_mode": "container:web"}`, nil},
		{"docker", `{"userns_mode": "${meta.users}", "network_mode": "${meta.network}"}`, nil},
		{"docker", `{"userns_mode": "keep-id"}`, []string{"userns_mode"}},
		{"docker", `{"pid_mode": "container:web"}`, []string{"pid_mode"}},
		{"docker", `{"volume_driver": "local"}`, []string{"volume_driver"}},
		{"docker", `{"volume_driver": "local", "volumes": ["local/a:/a"]}`, []string{"volume_driver"}},
		{"docker", `{"volume_driver": "local", "volumes": ["data:/data"]}`, nil},
		{"podman", `{"network_mode": "backend"}`, nil},
		{"podman", `{"network_mode": "slirp4netns"}`, nil},
	} {
		config := map[string]any{"image": "app:1"}
		testkit.Must(t, json.Unmarshal([]byte(c.config), &config))
		var warned []string
		for _, problem := range Descriptors.Named(c.driver).Check(config) {
			if !problem.Ignored {
				t.Errorf("%s %s is refused: %s", c.driver, c.config, problem.Message)
			}
			warned = append(warned, problem.Key)
		}
		if !slices.Equal(warned, c.warned) {
			t.Errorf("%s %s: warnings of %v, want %v", c.driver, c.config, warned, c.warned)
		}
	}
}
