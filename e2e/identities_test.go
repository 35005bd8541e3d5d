package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// claimsOf checks a token against the keys at a URL, as a third party would.
func claimsOf(t testing.TB, keysURL, token string) (claims map[string]any, err error) {
	var keys jose.JSONWebKeySet
	if err := harness.At(t, keysURL).Try("GET", "", nil, &keys); err != nil {
		return nil, err
	}
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.EdDSA})
	if err == nil {
		err = parsed.Claims(&keys, &claims)
	}
	return claims, err
}

func TestAnIdentityIsFoundByDiscoveryAndReplacedBeforeItExpires(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	const issuer = "http://" + sealed.HostIP + ":4646"
	agent := harness.Start(t, harness.Options{Config: `server { oidc_issuer = "` + issuer + `" }`})
	var discovered struct {
		Issuer string
		Keys   string `json:"jwks_uri"`
	}
	agent.Get("/.well-known/openid-configuration", &discovered)
	// No turn could end here, so the restarts show that an expiring token waits for none.
	agent.Submit(groupJob("app", "service", "count = 2", `update { min_healthy_time = "4m" }`, scriptTask("t", "echo $NOMAD_TOKEN_cloud"+thenIdle,
		"identity {\nname = \"cloud\"\naud = [\"cloud.test\"]\nenv = true\nttl = \"4s\"\nchange_mode = \"restart\"\n}")))
	for _, alloc := range agent.WaitRunning("app", 2) {
		var tokens []string
		testkit.Eventually(t, "a second token", func() error {
			tokens = strings.Fields(allocFile(agent, alloc.ID, "alloc/logs/t.stdout.0"))
			return harness.Want(len(tokens) > 1 && tokens[0] != tokens[1], "it has had %d", len(tokens))
		})
		claims, err := claimsOf(t, discovered.Keys, tokens[1])
		testkit.Must(t, err)
		got := fmt.Sprintln(discovered.Issuer, claims["iss"], claims["aud"], claims["sub"], claims["nomad_job_id"], claims["nomad_allocation_id"], claims["exp"] != nil)
		if want := fmt.Sprintln(issuer, issuer, "cloud.test", "global:default:app:g:t:cloud", "app", alloc.ID, true); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestConsulIsReachedOverMutualTLS(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "consul")
	dir := harness.Dir(t)
	harness.Must(t, "sh", "-c", `cd "$0" && consul tls ca create && consul tls cert create -server && consul tls cert create -cli`, dir)
	files := func(owner string) string {
		return fmt.Sprintf("ca_file = \"%[1]s/consul-agent-ca.pem\"\ncert_file = \"%[1]s/dc1-%[2]s-consul-0.pem\"\nkey_file = \"%[1]s/dc1-%[2]s-consul-0-key.pem\"\n", dir, owner)
	}
	harness.Spawn(t, nil, "consul", "agent", "-dev", "-log-level=warn", "-hcl", "disable_update_check = true\nverify_incoming_https = true\nports { https = 8501 }\n"+files("server"))
	consul := peerAt(t, "consul", "CONSUL_HTTP_ADDR="+realConsulAddress)
	consul("kv", "put", "word", "sealed")
	const block = "consul {\naddress = \"127.0.0.1:8501\"\nssl = true\n"
	agent := harness.Start(t, harness.Options{Config: block + "}"})
	agent.Submit(groupJob("web", "service", `service { name = "web" }`, scriptTask("t", "cat local/a"+thenIdle, templateBlock("local/a", "{{ key \"word\" }}\n"))))
	awaitText(t, eventsOf(agent, "web"), `Missing: key "word"`, "certificate")

	agent.Reconfigure(block + files("cli") + "}")
	agent.Restart()
	awaitOutput(t, agent, agent.WaitRunning("web", 1)[0].ID, "t", "sealed")
	awaitText(t, func() string { return consul("catalog", "services") }, "web")
}

// The Consul at hand is older than logins by JWT, so the test answers those in front of it.
func TestTasksAndServicesLogInToConsulByTheirIdentities(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	consul, _ := startRealConsul(t)
	var mu sync.Mutex
	var seen []string
	note := func(text string) { mu.Lock(); seen = append(seen, text); mu.Unlock() }
	notes := func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(slices.Sorted(slices.Values(seen)), "; ")
	}
	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: realConsulAddress}))
	routes.HandleFunc("/v1/acl/logout", func(http.ResponseWriter, *http.Request) { note("logout") })
	routes.HandleFunc("/v1/acl/login", func(w http.ResponseWriter, r *http.Request) {
		var login struct{ AuthMethod, BearerToken string }
		_ = json.NewDecoder(r.Body).Decode(&login) // an empty token is refused below
		claims, err := claimsOf(t, "http://127.0.0.1:4646/.well-known/jwks.json", login.BearerToken)
		if err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		note(fmt.Sprint(login.AuthMethod, " ", claims["aud"], " ", claims["nomad_service"], " ", claims["nomad_task"]))
		_, _ = fmt.Fprintf(w, `{"SecretID": %q}`, realConsulToken)
	})
	front := httptest.NewServer(routes)
	t.Cleanup(front.Close)
	agent := harness.Start(t, harness.Options{Config: "consul {\naddress = \"" + front.URL + "\"\nauto_advertise = false\n" +
		"service_identity {\naud = [\"consul.io\"]\nttl = \"1h\"\n}\ntask_identity {\naud = [\"consul.io\"]\nttl = \"1h\"\n}\n}"})
	agent.Submit(groupJob("web", "service", `service { name = "web" }`,
		scriptTask("t", "echo $(cat local/a) $CONSUL_HTTP_TOKEN"+thenIdle, templateBlock("local/a", `{{ key "ready" }}`))))
	awaitOutput(t, agent, agent.WaitRunning("web", 1)[0].ID, "t", "yes "+realConsulToken)
	awaitText(t, func() string { return consul("catalog", "services") }, "web")
	agent.Must("job", "stop", "-detach", "web")
	awaitText(t, notes, "logout; logout; nomad-workloads consul.io <nil> t; nomad-workloads consul.io web <nil>")
	if left := consul("catalog", "services"); strings.Contains(left, "web") {
		t.Errorf("Consul is left with:\n%s", left)
	}
}

func TestKeysAndStandInSecretsObeyTheRulesOfVariables(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: "acl { enabled = true }"})
	agent.Bootstrap()
	setItem(agent, "kv/db", "shared")
	agent.Must("kv", "put", "nomad/jobs/app/a", "own")
	agent.Must("kv", "put", "config/a", "common")
	agent.Submit(groupJob("app", "service", scriptTask("t", "cat local/a"+thenIdle, "vault {}",
		templateBlock("local/a", `{{ key "nomad/jobs/app/a" }} {{ key "config/a" }} {{ with secret "kv/data/db" }}{{ .Data.data.v }}{{ end }}`+"\n"))))
	// Its own key may be listed at first too, if the answer is slow to come.
	testkit.Eventually(t, "all but its own key to be refused", func() error {
		events := eventsOf(agent, "app")()
		refusesOthers := func(event string) bool {
			return strings.Contains(event, `key "config/a" (`) && strings.Contains(event, `secret "kv/data/db" (`) &&
				strings.Contains(event, "Permission denied") && !strings.Contains(event, "nomad/jobs/app/a")
		}
		return harness.Want(slices.ContainsFunc(strings.Split(events, "\n"), refusesOthers), "the events are:\n%s", events)
	})
	agent.Must("acl", "policy", "apply", "-namespace", "default", "-job", "app", "app", harness.File(t, "app.hcl",
		"namespace \"default\" {\nvariables {\npath \"kv/*\" { capabilities = [\"read\"] }\n}\n}\nkey \"config/*\" { policy = \"read\" }"))
	awaitOutput(t, agent, agent.WaitRunning("app", 1)[0].ID, "t", "own common shared")
}

func TestAFolderOfNomadOrOfANewerNodeIsRefusedUntouched(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	for file, c := range map[string]struct{ text, want string }{
		"client/state.db":       {"bolt", "Nomad"},
		"server/raft/raft.db":   {"bolt", "Nomad"},
		"client/node.state":     {"caravan node state 99\n", "newer version"},
		"client/keeper/journal": {`{"Version": 99}` + "\n", "newer version"},
	} {
		agent := harness.New(t, harness.Options{})
		path := filepath.Join(agent.DataDir, file)
		testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testkit.Must(t, os.WriteFile(path, []byte(c.text), 0o600))
		contents := func() string { return harness.Must(t, "find", agent.DataDir, "-printf", "%P %s\n") }
		before := contents()
		agent.Launch()
		if agent.Wait() == 0 || contents() != before {
			t.Errorf("with %s, the folder went from\n%sto\n%s", file, before, contents())
		}
		harness.Contains(t, agent.Log(), c.want)
	}
}
