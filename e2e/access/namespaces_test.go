package access

import (
	"net/http"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestANamespaceIsNotDeletedWhileAnythingRemains(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := startGuarded(t, "")
	a.Must("namespace", "apply", "team")
	a.Must("volume", "create", "-namespace", "team", harness.File(t, "volume.hcl", "type = \"host\"\nname = \"files\"\nplugin_id = \"mkdir\""))
	a.Must("kv", "put", "nomad/namespaces/team/jobs/web/password", hush)
	a.Must("kv", "put", "nomad/namespaces/teammate/jobs/web/password", hush)
	a.Must("intention", "create", "team/web", "db")
	a.Must("intention", "create", "web", "team/*")
	a.Put("/v1/acl/policy/web", nomad.ACLPolicy{Name: "web", Rules: `node { policy = "read" }`, JobACL: &nomad.JobACL{Namespace: "team", JobID: "web"}}, nil)
	var volumes []nomad.HostVolumeStub
	a.Get("/v1/volumes?type=host&namespace=team", &volumes)
	for _, c := range []struct {
		listed string
		cure   []string
	}{
		{"files " + volumes[0].ID, []string{"volume", "delete", "-type", "host", "-namespace", "team", volumes[0].ID}},
		{"nomad/namespaces/team/jobs/web/password", []string{"kv", "delete", "nomad/namespaces/team/jobs/web/password"}},
		{"team/web => db", []string{"intention", "delete", "team/web", "db"}},
		{"web => team/*", []string{"intention", "delete", "web", "team/*"}},
		{"ACL policies for its workloads", []string{"acl", "policy", "delete", "web"}},
	} {
		refused := a.Run("namespace", "delete", "team")
		if refused.Code == 0 {
			t.Fatalf("the namespace was deleted with %s", c.listed)
		}
		harness.Contains(t, refused.Output(), "409", c.listed, "caravan "+strings.Join(c.cure[:2], " "))
		a.Must(c.cure...)
	}
	testkit.Eventually(t, "the delete", func() error { return a.Try(http.MethodDelete, "/v1/namespace/team", nil, nil) })
	harness.Contains(t, a.Run("namespace", "delete", "team").Output(), "404", "namespace not found")
	harness.Contains(t, a.Run("namespace", "delete", "default").Output(), "400", "can not delete default namespace")
}

func TestMetricsShowWhatTheTokenMayRead(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	const telemetry = "telemetry {\nprometheus_metrics = true\npublish_node_metrics = true\npublish_allocation_metrics = true\n}"
	server := harness.Start(t, harness.Options{ServerOnly: true, Config: aclsOn + telemetry})
	server.Bootstrap()
	node := harness.Start(t, harness.Options{ClientOnly: true, Join: []*harness.Agent{server}, Config: telemetry})
	server.Must("namespace", "apply", "other")
	server.Submit(shellJob("other", "theirs", "true", ""))
	server.Submit(shellJob("default", "ours", "true", ""))
	team, operator := grant(server, "team", `namespace "default" { policy = "read" }`), grant(server, "nodes", `node { policy = "read" }`)
	shown := func(a *harness.Agent, token, format string) string {
		body := wantStatus(t, a.As(token), ok, "GET /v1/metrics?format="+format, nil).Body
		var found []string
		for _, word := range []string{`"ours"`, `"theirs"`, "uptime", "num_goroutines"} {
			if strings.Contains(body, word) {
				found = append(found, strings.Trim(word, `"`))
			}
		}
		return strings.Join(found, " ")
	}
	for _, c := range []struct {
		agent       *harness.Agent
		token, want string
	}{
		{node, server.Token, "ours theirs uptime num_goroutines"},
		{node, team.SecretID, "ours num_goroutines"},
		{node, operator.SecretID, "uptime num_goroutines"},
		{node, "", "num_goroutines"},
		{server, server.Token, "ours theirs num_goroutines"},
		{server, team.SecretID, "ours num_goroutines"},
		{server, "", "num_goroutines"},
	} {
		for _, format := range []string{"json", "prometheus"} {
			testkit.Eventually(t, c.agent.Name+"'s metrics", func() error {
				got := shown(c.agent, c.token, format)
				return harness.Want(got == c.want, "they show %q, and not %q", got, c.want)
			})
		}
	}
	for _, a := range []*harness.Agent{server, node} {
		wantStatus(t, a.As("00000000-0000-0000-0000-000000000000"), denied, "GET /v1/metrics", nil)
	}
	server.Kill()
	if got := shown(node, "", "json"); got != "num_goroutines" {
		t.Errorf("with the servers away, a node shows %q", got)
	}
}
