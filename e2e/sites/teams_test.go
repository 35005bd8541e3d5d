package sites

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestNewNodesNeedAnIntroduction(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{
		Config: `server { client_introduction { enforcement = "strict", default_identity_ttl = "1ns", max_identity_ttl = "1h" } }`,
	})
	introduce := func(args ...string) string {
		return strings.TrimSpace(server.Must(append([]string{"node", "intro", "create"}, args...)...))
	}
	harness.Contains(t, server.Run("node", "intro", "create", "-ttl=2h").Output(), "max_identity_ttl")
	node := harness.New(t, harness.Options{Name: "gpu-1", ClientOnly: true, Join: []*harness.Agent{server}, Config: `client { node_pool = "gpu" }`})
	node.Launch()
	node.WaitLog("has no introduction token")
	for refusal, token := range map[string]string{
		"expired":          introduce("-node-pool=gpu"),
		"is for node pool": introduce("-ttl=1h"),
		"is for the name":  introduce("-ttl=1h", "-node-pool=gpu", "-node-name=gpu-2"),
		"is no token":      "abc",
		"is not one of":    "a.b.c",
	} {
		node.Kill()
		node.Launch("-client-intro-token", token)
		node.WaitLog(refusal)
	}
	node.Kill()
	node.Launch()
	token := server.Nomad("node", "intro", "create", "-ttl=1h", "-node-pool=gpu", "-node-name=gpu-1") // with its heading
	file := filepath.Join(node.DataDir, "client", "intro_token.jwt")
	testkit.Must(t, os.WriteFile(file, []byte(token+"\r\n"), 0o600))
	node.WaitHealthy()
	testkit.Must(t, os.Remove(file))
	node.Restart()
	harness.Contains(t, server.Nomad("node", "identity", "get", node.NodeID()), "node:global:gpu:"+node.NodeID())
	harness.Contains(t, server.Must("node", "identity", "get", node.NodeID()), "nomad_node_pool")
}

func TestANodeKeepsToTheKeysOfTodaysNomad(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	host := harness.NewHost(t)
	host.Must("ip", "addr", "add", "fd00::7/64", "dev", "eth0", "nodad")
	const settings = `server { plan_apply_pipeline = 2, non_production = true }
		client { default_ineligible = true, node_max_allocs = 2, preferred_address_family = "ipv6" }`
	a := harness.Start(t, harness.Options{Host: host, Config: settings})
	a.WaitLog("plan_apply_pipeline has no effect")
	a.Submit(idler("web", "", "count = 3", "true", ""))
	waitText(t, output(a, "why", "web"), "ineligible")
	a.Must("node", "eligibility", "-enable", "-self")
	a.WaitRunning("web", 2)
	a.Restart()
	waitText(t, output(a, "why", "web"), "node_max_allocs is reached")
	harness.Contains(t, a.Must("node", "status", "-self", "-verbose"), "fd00::7")

	a.Reconfigure(settings + "\nlog_level = ")
	harness.Contains(t, a.Do("PUT", "/v1/agent/reload", nil).Body, "was not reloaded")
	a.Reconfigure(settings + "\nlog_level = \"debug\"")
	a.Put("/v1/agent/reload", nil, nil)
	a.WaitLog("request complete")
	plan := a.Run("job", "plan", "-json-output", harness.File(t, "new.hcl", idler("new", "", "", "true", "")))
	if !json.Valid([]byte(plan.Stdout)) || plan.Code != 1 {
		t.Errorf("the plan ended with %d:\n%s", plan.Code, plan.Output())
	}
}

func TestNamespacesAddClaimsToIdentities(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := harness.Start(t, harness.Options{})
	a.Must("namespace", "apply", harness.File(t, "default.hcl", `name = "default"
		required_extra_claims { team = "shop-${job.id}" }
		optional_extra_claims = { pool = "${node.pool}", unasked = "x" }`))
	identity := "identity {\nname = \"cloud\"\naud = [\"cloud\"]\nenv = true\nextra_claims = [\"pool\", \"typo\"]\n}"
	job := harness.File(t, "web.hcl", idler("web", "", "", "echo $NOMAD_TOKEN_cloud.", identity))
	harness.Contains(t, a.Run("job", "run", "-detach", job).Output(), `the extra claim "typo" has no effect`)
	claims, err := base64.RawURLEncoding.DecodeString(strings.Split(waitText(t, logOf(a, "web"), ".\n"), ".")[1])
	testkit.Must(t, err)
	harness.Contains(t, string(claims), `"extra_claims":{"pool":"default","team":"shop-web"}`)
}

// fakePeer answers as a Consul and as a Vault that know one value, and notes the services that it is given.
func fakePeer(t *testing.T, value string) (address string, registered *atomic.Int32) {
	registered = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one registers nothing
		switch {
		case r.URL.Query().Has("index"):
			<-r.Context().Done()
		case r.URL.Path == "/v1/kv/name":
			w.Header().Set("X-Consul-Index", "1")
			_, _ = fmt.Fprintf(w, `[{"Key": "name", "Value": %q}]`, base64.StdEncoding.EncodeToString([]byte(value)))
		case strings.HasSuffix(r.URL.Path, "/login"):
			_, _ = fmt.Fprintf(w, `{"auth": {"client_token": "token-%s", "lease_duration": 3600}}`, value)
		case strings.Contains(string(body), `"till"`):
			registered.Add(1)
		case r.URL.Path == "/v1/agent/self" || r.URL.Path == "/v1/sys/seal-status":
			_, _ = io.WriteString(w, `{"version": "1.2.3", "Config": {"Version": "1.2.3"}}`)
		default:
			_, _ = io.WriteString(w, "{}")
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL, registered
}

func TestEachTaskAndServiceUsesTheClusterThatItNames(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	usual, inUsual := fakePeer(t, "usual")
	infra, inInfra := fakePeer(t, "infra")
	a := harness.Start(t, harness.Options{Config: fmt.Sprintf(`consul { address = %q, auto_advertise = false, server_auto_join = false }
		consul { name = "infra", address = %q }
		vault { address = %[1]q }
		vault { name = "infra", address = %[2]q }`, usual, infra)})
	job := func(id, inGroup, inVault string) string {
		return idler(id, "", inGroup, "echo $(cat name) $VAULT_TOKEN", "template {\ndestination = \"name\"\ndata = \"{{ key `name` }}\"\n}\nvault {\n"+inVault+"\n}")
	}
	a.Submit(job("plain", "service {\nname = \"till\"\ncluster = \"infra\"\n}", ""))
	a.Submit(job("named", `consul { cluster = "infra" }`, `cluster = "infra"`))
	waitText(t, logOf(a, "plain"), "usual token-usual")
	waitText(t, logOf(a, "named"), "infra token-infra")
	testkit.Eventually(t, "the service", func() error { return harness.Want(inInfra.Load() > 0 && inUsual.Load() == 0, "it is elsewhere") })
	a.Submit(job("lost", "", `cluster = "other"`))
	waitText(t, output(a, "why", "lost"), "vault.other.version")

	a.Must("namespace", "apply", harness.File(t, "default.hcl", `name = "default"
		vault { default = "infra", allowed = [] }
		consul { default = "infra" }`))
	a.Submit(job("chosen", "", ""))
	waitText(t, logOf(a, "chosen"), "infra token-infra")
	refused := a.Run("job", "run", "-detach", harness.File(t, "job.hcl", job("refused", "", `cluster = "other"`)))
	harness.Contains(t, refused.Output(), `Vault cluster "other" is not allowed`)
}
