package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// vaultBehind stands before the real Vault, and answers with the status that fail gives, if any.
func vaultBehind(t *testing.T, fail func(*http.Request) int) string {
	behind, _ := url.Parse(realVaultAddress)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := fail(r); status != 0 {
			w.WriteHeader(status)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return front.URL
}

func TestAShortLivedAgentTokenIssuesEachKindOfSecretAndGivesItsTokensBack(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	vault, _ := startRealVault(t)
	vault("policy", "write", "app", harness.File(t, "app.hcl", `
		path "secret/*" { capabilities = ["read", "list", "create", "update"] }
		path "auth/approle/role/*" { capabilities = ["update"] }`))
	vault("policy", "write", "agent", harness.File(t, "agent.hcl", `path "auth/token/create/tasks" { capabilities = ["update"] }`))
	vault("write", "auth/token/roles/tasks", "allowed_policies=app", "token_period=1h")
	vault("auth", "enable", "approle")
	vault("write", "auth/approle/role/short", "secret_id_ttl=3s")
	vault("kv", "put", "secret/metadata-less", "v=one")
	const period = 12 * time.Second
	own := strings.TrimSpace(vault("token", "create", "-field=token", "-policy=agent", "-period="+period.String()))
	made := time.Now()

	// Like a replica that is behind, it fails the first request for each path.
	var asked sync.Map
	var away atomic.Bool
	address := vaultBehind(t, func(r *http.Request) int {
		if _, again := asked.LoadOrStore(r.URL.Path, true); !again {
			return http.StatusPreconditionFailed
		} else if away.Load() && strings.HasSuffix(r.URL.Path, "revoke-self") {
			return http.StatusServiceUnavailable
		}
		return 0
	})
	agent := harness.Start(t, harness.Options{Config: fmt.Sprintf(`vault { address = %q, token = %q, create_from_role = "tasks" }`, address, own)})
	const quiet = `change_mode = "noop"`
	agent.Submit(groupJob("app", "service", scriptTask("t", "echo started"+thenIdle, `vault { policies = ["app"] }`,
		templateBlock("local/read", `{{ (secret "secret/metadata-less").Data.data.v }}`, quiet),
		templateBlock("local/written", `{{ (secret "secret/new" "a=b").Data.version }}`, quiet),
		templateBlock("local/short", `{{ (secret "auth/approle/role/short/secret-id" "").Data.secret_id }}`, quiet))))
	id := agent.WaitRunning("app", 1)[0].ID
	file := func(name string) string { return allocFile(agent, id, "t/"+name) }
	token, short := file("secrets/vault_token"), file("local/short")
	if got := file("local/read") + file("local/written") + vault("kv", "get", "-field=a", "secret/new"); got != "one1b" {
		t.Errorf("the secret read, the version written and its value are %q", got)
	}
	testkit.Eventually(t, "a secret ID in place of the one that expires", func() error { return harness.Want(file("local/short") != short, "it is the same") })
	testkit.Eventually(t, "the end of the agent token's first period", func() error { return harness.Want(time.Since(made) > period, "not yet") })
	vault("token", "lookup", token)

	// A token with an hour to run is replaced as soon as Vault says that it is gone.
	vault("token", "revoke", token)
	awaitOutput(t, agent, id, "t", "started", "started")
	accessors := func() string {
		return fmt.Sprint(strings.Count(vault("list", "-format=json", "auth/token/accessors"), ",")+1, " tokens")
	}
	awaitText(t, accessors, "3 tokens")
	away.Store(true)
	agent.Must("job", "stop", "-detach", "app")
	agent.WaitStatus("app", "complete", 1)
	agent.Kill()
	away.Store(false)
	agent.Restart()
	awaitText(t, accessors, "2 tokens")
}

// loginConsul is a Consul whose logins expire, which the real one in these tests is too old for.
type loginConsul struct {
	mu       sync.Mutex
	ends     map[string]time.Time // of the tokens that have not logged out
	logins   int
	services map[string]object
	// lapses lists what was asked with a token that had ended.
	lapses []string
}

func (c *loginConsul) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var body, answer object
	_ = json.NewDecoder(r.Body).Decode(&body)
	token, path := r.Header.Get("X-Consul-Token"), strings.TrimPrefix(r.URL.Path, "/v1/")
	switch {
	case path == "acl/login":
		c.logins++
		token = fmt.Sprint(body["AuthMethod"], c.logins)
		c.ends[token] = time.Now().Add(time.Hour)
		if c.logins == 1 {
			c.ends[token] = time.Now().Add(6 * time.Second)
		}
		answer = object{"SecretID": token, "ExpirationTime": c.ends[token]}
	case path == "agent/services":
		_ = json.NewEncoder(w).Encode(c.services)
		return
	case path == "kv/where":
		where := "bGVhZGVy" // leader
		if r.URL.Query().Has("stale") {
			where = "c3RhbGU="
			w.Header().Set("X-Consul-LastContact", "60000")
		}
		_ = json.NewEncoder(w).Encode([]object{{"Value": where}})
		return
	case r.Method == http.MethodGet:
	case time.Now().After(c.ends[token]):
		if token != "" {
			c.lapses = append(c.lapses, path)
		}
		http.Error(w, "ACL not found", http.StatusForbidden)
		return
	case path == "acl/logout":
		delete(c.ends, token)
	case body["Name"] == "refused":
		http.Error(w, "Permission denied", http.StatusForbidden)
		return
	case path == "agent/service/register":
		body["Token"] = token
		c.services[fmt.Sprint(body["ID"])] = body
	default:
		delete(c.services, strings.TrimPrefix(path, "agent/service/deregister/"))
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (c *loginConsul) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var tokens []any
	for _, s := range c.services {
		tokens = append(tokens, s["Token"])
	}
	return fmt.Sprintf("%d logins, %d held, services by %v, lapses %v", c.logins, len(c.ends), tokens, c.lapses)
}

func TestConsulLoginsAreReplacedBeforeTheyEndAndGivenBack(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	consul := &loginConsul{ends: map[string]time.Time{}, services: map[string]object{}}
	server := httptest.NewServer(consul)
	defer server.Close()
	agent := harness.Start(t, harness.Options{Config: fmt.Sprintf(`
consul {
  address             = %q
  auto_advertise      = false
  server_auto_join    = false
  client_auto_join    = false
  service_auth_method = "service"
  task_auth_method    = "task"
  service_identity { aud = ["consul.io"], ttl = "1h" }
  task_identity { aud = ["consul.io"], ttl = "1h" }
}
client { template { max_stale = "10s" } }`, server.URL)})
	agent.Submit(groupJob("web", "service", `service { name = "web" }`, scriptTask("t", "true"+thenIdle)))
	awaitText(t, consul.String, "2 logins, 1 held, services by [service2], lapses []")

	agent.Submit(groupJob("reader", "service", scriptTask("t", "echo $(cat local/where) $CONSUL_TOKEN"+thenIdle, templateBlock("local/where", `{{ key "where" }}`))))
	awaitOutput(t, agent, agent.WaitRunning("reader", 1)[0].ID, "t", "leader task3")
	agent.Submit(groupJob("refused", "service", `service { name = "refused" }`, scriptTask("t", "true"+thenIdle)))
	awaitText(t, func() string { return agent.Run("why", "refused").Output() }, "Permission denied")

	agent.Restart()
	for _, job := range []string{"web", "reader", "refused"} {
		agent.Must("job", "stop", "-detach", job)
	}
	awaitText(t, consul.String, "4 logins, 0 held, services by [], lapses []")
}
