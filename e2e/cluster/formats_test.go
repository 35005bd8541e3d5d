package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

const (
	fixtureConfig = "acl { enabled = true }\n"
	fixtureToken  = "00000000-0000-4000-8000-000000000001"
)

// holds reports whether an answer has all that a recorded one had.
func holds(answer, recorded any) bool {
	switch recorded := recorded.(type) {
	case map[string]any:
		object, _ := answer.(map[string]any)
		for key, value := range recorded {
			if !holds(object[key], value) {
				return false
			}
		}
		return true
	case []any:
		list, _ := answer.([]any)
		for i := 0; i < len(recorded) && len(list) == len(recorded); i++ {
			if !holds(list[i], recorded[i]) {
				return false
			}
		}
		return len(list) == len(recorded)
	}
	return reflect.DeepEqual(answer, recorded)
}

// Each folder of testdata is what a release stored, and what it then answered. None may ever change.
func TestWhatEveryReleaseStoredOpensWhole(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "tar")
	if name := os.Getenv("CARAVAN_NEW_FIXTURE"); name != "" {
		writeFixture(t, filepath.Join("testdata", name))
		return
	}
	fixtures, _ := filepath.Glob("testdata/format*")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		var recorded map[string]any
		text, err := os.ReadFile(filepath.Join(fixture, "answers.json"))
		testkit.Must(t, err)
		testkit.Must(t, json.Unmarshal(text, &recorded))

		dir := harness.Dir(t)
		harness.Must(t, "tar", "-xzf", filepath.Join(fixture, "server.tar.gz"), "-C", dir)
		opened := harness.Start(t, harness.Options{ServerOnly: true, DataDir: dir, Config: fixtureConfig})
		restored := harness.Start(t, harness.Options{ServerOnly: true, Config: fixtureConfig})
		restored.Bootstrap()
		restored.Must("operator", "snapshot", "restore", filepath.Join(fixture, "backup.snap"))
		var restorer struct{ AccessorID string } // whose token is carried over
		restored.Get("/v1/acl/token/self", &restorer)
		restored.Must("acl", "token", "delete", restorer.AccessorID)
		for _, server := range []*harness.Agent{opened, restored} {
			server.Token = fixtureToken
			for path, want := range recorded {
				var got any
				server.Get(path, &got)
				if !holds(got, want) {
					t.Errorf("%s, %s:\n got %v\nwant %v", fixture, path, got, want)
				}
			}
			putVariable(server, "new", "1")
		}
	}
}

func writeFixture(t *testing.T, dir string) {
	testkit.Must(t, os.MkdirAll(filepath.Dir(dir), 0o755))
	testkit.Must(t, os.Mkdir(dir, 0o755))
	server := harness.Start(t, harness.Options{ServerOnly: true, Config: fixtureConfig + `server {
  raft_snapshot_interval  = "100ms"
  raft_snapshot_threshold = 12
  raft_trailing_logs      = 2
}`})
	server.Put("/v1/acl/bootstrap", map[string]string{"BootstrapSecret": fixtureToken}, nil)
	server.Token = fixtureToken
	harness.Spawn(t, nil, harness.Binary(), "simulate", "-servers", server.RPC, "-nodes", "2", "-name", "node")
	for count := 1; count <= 2; count++ {
		server.Must("job", "run", harness.File(t, "web.hcl", sleepers("web", count, "/dev/null")))
	}
	server.Put("/v1/namespace", nomad.Namespace{Name: "team", Meta: map[string]string{"a": "b"}}, nil)
	server.Put("/v1/node/pools", nomad.NodePool{Name: "gpu"}, nil)
	server.Put("/v1/acl/policy/reader", nomad.ACLPolicy{Name: "reader", Rules: `node { policy = "read" }`}, nil)
	server.Must("acl", "role", "create", "-name", "team", "-policy", "reader")
	server.Must("acl", "token", "create", "-role-name", "team")
	server.Must("intention", "create", "web", "db")
	putVariable(server, "old", "under the first key")
	server.Put("/v1/operator/keyring/rotate?now=true", nil, nil)
	server.Get("/.well-known/jwks.json", nil)
	testkit.Eventually(t, "Raft's snapshot", func() error { return harness.Want(len(snapshotsOf(server)) > 0, "there is none") })
	server.Reconfigure(fixtureConfig)
	server.Restart()
	putVariable(server, "recent", "in the log")
	server.Put("/v1/kv/key", "value", nil)

	answers := map[string]any{}
	for _, path := range []string{
		"/v1/job/web", "/v1/job/web/versions", "/v1/job/web/submission?version=1", "/v1/job/web/allocations", "/v1/job/web/summary", "/v1/job/web/deployment",
		"/v1/namespaces", "/v1/node/pools", "/v1/acl/policy/reader", "/v1/acl/roles", "/v1/acl/tokens", "/v1/mesh/intentions", "/v1/var/old", "/v1/var/recent",
		"/v1/kv/key", "/.well-known/jwks.json", "/v1/operator/scheduler/configuration",
	} {
		var answer any
		server.Get(path, &answer)
		answers[path] = answer
	}
	server.Must("operator", "snapshot", "save", filepath.Join(dir, "backup.snap"))
	server.Kill() // so that the journal holds entries
	harness.Must(t, "tar", "-czf", filepath.Join(dir, "server.tar.gz"), "-C", server.DataDir, "server")
	text, err := json.Marshal(answers)
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "answers.json"), fmt.Appendln(nil, string(text)), 0o644))
}
