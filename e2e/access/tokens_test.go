package access

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func secretIn(t *testing.T, output string) string {
	t.Helper()
	found := regexp.MustCompile(`Secret ID\s+= (\S+)`).FindStringSubmatch(output)
	if found == nil {
		t.Fatalf("no token in:\n%s", output)
	}
	return found[1]
}

func TestBothCommandLinesManageACLs(t *testing.T) {
	for _, program := range []string{"caravan", "nomad"} {
		t.Run(program, func(t *testing.T) {
			if !harness.Enter(t) {
				return
			}
			a := harness.Start(t, harness.Options{Config: `acl {
  enabled                  = true
  token_min_expiration_ttl = "1s"
}`})
			run := map[string]func(...string) string{"caravan": a.Must, "nomad": a.Nomad}[program]
			a.Token = secretIn(t, run("acl", "bootstrap"))
			run("acl", "policy", "apply", "readers", harness.File(t, "p.hcl", `namespace "d*" { policy = "read" }`))
			harness.Contains(t, run("acl", "policy", "info", "readers"), `namespace "d*"`)
			run("acl", "role", "create", "-name", "team", "-policy", "readers")
			member := a.As(secretIn(t, run("acl", "token", "create", "-name", "member", "-role-name", "team")))
			harness.Contains(t, run("acl", "token", "list")+run("acl", "role", "list")+run("acl", "policy", "list"), "member", "team", "readers")
			wantStatus(t, member, ok, "GET /v1/jobs", nil)
			wantStatus(t, member.As(""), ok, "GET /v1/jobs", nil, "Authorization", "Bearer "+member.Token)
			wantStatus(t, member.As(""), ok, "GET /v1/catalog/services", nil, "X-Consul-Token", member.Token)
			wantStatus(t, member, denied, "GET /v1/jobs?namespace=prod", nil)
			run("acl", "policy", "delete", "readers")
			wantStatus(t, member, denied, "GET /v1/jobs", nil)

			brief := a.As(secretIn(t, run("acl", "token", "create", "-type", "management", "-ttl", "1s")))
			testkit.Eventually(t, "the token to expire", func() error {
				answer := brief.Do(http.MethodGet, "/v1/jobs", nil)
				return harness.Want(answer.Body == "ACL token expired", "it gets %d", answer.Status)
			})
			harness.Contains(t, wantStatus(t, a.As("3b1f0c0e-0000-4000-8000-000000000000"), denied, "GET /v1/jobs", nil).Body, "ACL token not found")

			wantStatus(t, a.As(""), denied, "GET /v1/nodes", nil)
			run("acl", "policy", "apply", "anonymous", harness.File(t, "p.hcl", `node { policy = "read" }`))
			wantStatus(t, a.As(""), ok, "GET /v1/nodes", nil)
		})
	}
}

func TestBootstrapResetAndOneTimeTokens(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := startGuarded(t, "")
	again := wantStatus(t, a, http.StatusBadRequest, "PUT /v1/acl/bootstrap", nil).Body
	index := regexp.MustCompile(`reset index: (\d+)`).FindStringSubmatch(again)[1]
	testkit.Must(t, os.WriteFile(filepath.Join(a.DataDir, "server/acl-bootstrap-reset"), []byte(index+"\n"), 0o600))
	first := a.Token
	if a.Bootstrap() == first {
		t.Fatal("the reset gave the same token")
	}
	wantStatus(t, a, http.StatusBadRequest, "PUT /v1/acl/bootstrap", nil)

	once, _, err := a.API().ACLTokens().UpsertOneTimeToken(nil)
	testkit.Must(t, err)
	token, _, err := a.As("").API().ACLTokens().ExchangeOneTimeToken(once.OneTimeSecretID, nil)
	if err != nil || token.SecretID != a.Token {
		t.Fatalf("the exchange gave %+v, %v", token, err)
	}
	wantStatus(t, a.As(""), denied, "PUT /v1/acl/token/onetime/exchange", once)

	result := a.Run("acl", "policy", "apply", "typo", harness.File(t, "p.hcl", "node { policy = \"read\" }\nnamespace \"a\" {\n  capabilities = [\"read-jbo\"]\n}"))
	harness.Contains(t, result.Output(), "line 3", `did you mean "read-job"`)
}

func TestAWorkloadsRightsFollowItsJobAndDieWithIt(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := startGuarded(t, "")
	for _, path := range []string{"nomad/jobs/web", "nomad/jobs/web-2", "shared/db"} {
		a.PutVariable(path, map[string]string{"v": "1"})
	}
	a.Submit(shellJob("default", "web", "echo $NOMAD_TOKEN", "identity { env = true }"))
	_, identity := firstLine(t, a, "web")
	task := a.As(identity)
	wantStatus(t, task, ok, "GET /v1/var/nomad/jobs/web", nil)
	wantStatus(t, task, denied, "PUT /v1/var/nomad/jobs/web", `{"Items": {"v": "2"}}`)
	wantStatus(t, task, denied, "GET /v1/var/nomad/jobs/web-2", nil)
	wantStatus(t, task, denied, "GET /v1/var/shared/db", nil)
	rules := harness.File(t, "p.hcl", `namespace "default" { variables { path "shared/*" { capabilities = ["read"] } } }`)
	a.Must("acl", "policy", "apply", "-namespace", "default", "-job", "db", "elsewhere", rules)
	wantStatus(t, task, denied, "GET /v1/var/shared/db", nil)
	a.Must("acl", "policy", "apply", "-namespace", "default", "-job", "web", "shared", rules)
	wantStatus(t, task, ok, "GET /v1/var/shared/db", nil)
	a.Must("job", "stop", "-detach", "web")
	a.WaitStatus("web", "complete", 1)
	wantStatus(t, task, denied, "GET /v1/var/nomad/jobs/web", nil)
}

func TestARevokedTokensStreamsEnd(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := startGuarded(t, "")
	node := harness.Start(t, harness.Options{ClientOnly: true, Join: []*harness.Agent{server}})
	server.Submit(shellJob("default", "web", "echo hello", ""))
	allocID, _ := firstLine(t, server, "web")
	token := grant(server, "watcher", `namespace "default" { policy = "write" }
agent { policy = "read" }`)
	var streams []io.Reader
	for _, a := range []*harness.Agent{server, node} {
		for _, path := range []string{"/v1/event/stream?topic=Job", "/v1/agent/monitor", "/v1/client/fs/logs/" + allocID + "?task=t&type=stdout&follow=true"} {
			request, err := http.NewRequest(http.MethodGet, a.URL+path, nil)
			testkit.Must(t, err)
			response, err := (&http.Client{Transport: withToken(token.SecretID), Timeout: testkit.Patience}).Do(request)
			if err != nil || response.StatusCode != ok {
				t.Fatalf("%s: %v, %v", path, response, err)
			}
			defer response.Body.Close()
			streams = append(streams, response.Body)
		}
	}
	blocked := make(chan harness.Response)
	go func() {
		answer, _ := server.As(token.SecretID).Send(http.MethodGet, "/v1/job/later?index=999999", nil)
		blocked <- answer
	}()
	wantStatus(t, server, ok, "DELETE /v1/acl/token/"+token.AccessorID, nil)
	server.Submit(shellJob("default", "later", "true", ""))
	for i, stream := range streams {
		if rest, err := io.ReadAll(stream); os.IsTimeout(err) || strings.Contains(string(rest), `"later"`) {
			t.Errorf("stream %d went on: %v, %.200s", i, err, rest)
		}
	}
	if answer := <-blocked; answer.Status != denied {
		t.Errorf("the blocking query got %d", answer.Status)
	}
}

func TestTheAuditLogSaysWhoDidWhatAndHoldsNoSecret(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := startGuarded(t, "audit { enabled = true }\nlog_level = \"trace\"")
	token := grant(a, "deployer", `namespace "default" { policy = "write" }`)
	a.As(token.SecretID).Submit(shellJob("default", "web", "echo "+hush, ""))
	a.PutVariable("db", map[string]string{"password": hush})
	wantStatus(t, a.As(token.SecretID), denied, "GET /v1/var/db?token="+token.SecretID, nil)
	a.Stop()

	text, err := os.ReadFile(filepath.Join(a.DataDir, "audit/audit.log"))
	testkit.Must(t, err)
	for _, secret := range []string{hush, token.SecretID, a.Token} {
		if strings.Contains(string(text)+a.Log(), secret) {
			t.Errorf("a log holds %s", secret)
		}
	}
	var seen []string
	for lines := bufio.NewScanner(strings.NewReader(string(text))); lines.Scan(); {
		var line struct {
			Time                               time.Time
			Who, Method, Path, Object, Outcome string
		}
		if err := json.Unmarshal(lines.Bytes(), &line); err != nil || line.Time.IsZero() {
			t.Fatalf("%s: %v", lines.Text(), err)
		}
		seen = append(seen, strings.Join([]string{line.Who, line.Method, line.Path, line.Object, line.Outcome}, " "))
	}
	who := "token:" + token.AccessorID
	harness.Contains(t, strings.Join(seen, "\n"), who+" PUT /v1/jobs web ok", who+" GET /v1/var/db  denied", "PUT /v1/var/db  ok")
}

func TestVolumesAndPoolsHaveRulesOfTheirOwn(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := startGuarded(t, "")
	job := harness.File(t, "job.hcl", strings.Replace(shellJob("default", "web", "true", ""), `task "t"`, `volume "v" {
      type   = "host"
      source = "prod-db"
    }
    task "t"`, 1))
	const write = `namespace "default" { policy = "write" }` + "\n"
	for rules, admitted := range map[string]bool{"": false, `host_volume "prod-*" { policy = "read" }`: false, `host_volume "prod-*" { policy = "write" }`: true} {
		result := a.As(grant(a, "p", write+rules).SecretID).Run("job", "run", "-detach", job)
		if (result.Code == 0) != admitted {
			t.Errorf("with %q: %s", rules, result.Output())
		}
	}
	a.Put("/v1/node/pools", nomad.NodePool{Name: "gpu"}, nil)
	var pools []*nomad.NodePool
	a.As(grant(a, "pools", `node_pool "g*" { policy = "read" }`).SecretID).Get("/v1/node/pools", &pools)
	if len(pools) != 1 || pools[0].Name != "gpu" {
		t.Errorf("the pools in sight are %v", pools)
	}
}
