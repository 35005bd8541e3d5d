package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// tlsFront is a server that wants a client's certificate, and the files that it takes.
type tlsFront struct{ address, ca, cert, key, serverCert, serverKey string }

func newCertificates(t *testing.T) tlsFront {
	dir := harness.Dir(t)
	harness.Must(t, "sh", "-c", `cd $0 && $1 tls ca create && $1 tls cert create -server && $1 tls cert create -cli && mkdir cas && cp *-ca.pem cas`, dir, harness.Binary())
	return tlsFront{
		ca: dir + "/cas/nomad-agent-ca.pem", cert: dir + "/global-cli-nomad.pem", key: dir + "/global-cli-nomad-key.pem",
		serverCert: dir + "/global-server-nomad.pem", serverKey: dir + "/global-server-nomad-key.pem",
	}
}

func serveMutualTLS(t *testing.T, handler http.Handler) tlsFront {
	front := newCertificates(t)
	pair, err := tls.LoadX509KeyPair(front.serverCert, front.serverKey)
	testkit.Must(t, err)
	ca, err := os.ReadFile(front.ca)
	testkit.Must(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AppendCertsFromPEM(ca)
	server.StartTLS()
	t.Cleanup(server.Close)
	front.address = server.Listener.Addr().String()
	return front
}

// transcript holds a line for each request that a mock has had.
type transcript struct {
	mu    sync.Mutex
	lines []string
}

func (s *transcript) add(parts ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, strings.ReplaceAll(fmt.Sprintln(parts...), `"`, ""))
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.lines, "")
}

func TestSettingsForConsulReachIt(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	var asked transcript
	front := serveMutualTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, _, _ := r.BasicAuth()
		asked.add(r.URL.RequestURI(), "as", user, "in", r.Header.Get("X-Consul-Namespace"), "token="+r.Header.Get("X-Consul-Token")+".", string(body))
		if strings.HasPrefix(r.URL.Path, "/v1/kv/") {
			w.Header().Set("X-Consul-Index", "7")
			w.WriteHeader(http.StatusNotFound)
		} else if strings.Contains(string(body), `"Name":"slow"`) {
			<-r.Context().Done()
		}
	}))
	agent := harness.Start(t, harness.Options{Config: fmt.Sprintf(`
addresses { http = "0.0.0.0", rpc = "127.0.0.1" }
client { template { use_client_consul_token = false, block_query_wait = "77s" } }
consul {
  address = %q, ssl = true, verify_ssl = false, cert_file = %q, key_file = %q
  token = "own", auth = "me:secret", namespace = "infra", timeout = "2s"
  server_service_name = "chief", client_service_name = "hand", tags = ["mine"], checks_use_advertise = true
}`, front.address, front.cert, front.key)})
	awaitText(t, asked.String, "register as me in infra token=own.", "Name:chief", "Name:hand", "mine]", "TCP:"+agent.RPC)

	job := func(version string) string {
		return groupJob("web", "service", "update {\ncanary = 1\nhealth_check = \"task_states\"\nmin_healthy_time = \"1ms\"\n}", `consul { namespace = "shop" }`,
			"network {\nmode = \"bridge\"\nport \"http\" { to = 80 }\n}", `
			service {
				name = "web"
				port = "http"
				kind = "api-gateway"
				address_mode = "alloc"
				enable_tag_override = true
				tags = ["usual"]
				canary_tags = ["new"]
				meta { stage = "usual" }
				canary_meta { stage = "new" }
				tagged_addresses { wan = "192.0.2.1:81" }
				weights {
					passing = 5
					warning = 2
				}
				check {
					type = "http"
					path = "/"
					address_mode = "alloc"
					notes = "Front page"
					tls_server_name = "web.test"
					interval = "1h"
					timeout = "1s"
					initial_status = "warning"
					failures_before_critical = 100 # so that it holds, even if the first try comes before the registration
				}
			}
			service {
				name = "far"
				address = "192.0.2.2"
			}`, scriptTask("t", "echo "+version+thenIdle, templateBlock("local/a", `{{ keyExists "a" }}`)))
	}
	agent.Submit(job("1"))
	awaitText(t, asked.String, "in shop token=own. {Address:172.26.", "Kind:api-gateway", "EnableTagOverride:true", "Tags:[usual]", "stage:usual",
		"wan:{Address:192.0.2.1,Port:81}", "Weights:{Passing:5,Warning:2}", "HTTP:http://172.26.", "Notes:Front page", "TLSServerName:web.test", "Status:warning",
		"Address:192.0.2.2", "wait=77000ms as me in shop token=.")
	agent.WaitRunning("web", 1)
	agent.Submit(job("2"))
	awaitText(t, asked.String, "Tags:[new]", "stage:new")
	agent.Submit(groupJob("slow", "service", `service { name = "slow" }`, scriptTask("t", "true"+thenIdle)))
	awaitText(t, func() string { return agent.Run("why", "slow").Output() }, "deadline exceeded")
}

func TestSettingsForVaultReachIt(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	var asked transcript
	front := serveMutualTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var login struct{ JWT, Role string }
		_ = json.NewDecoder(r.Body).Decode(&login) // other requests have none
		claims, _ := claimsOf(t, "http://127.0.0.1:4646/.well-known/jwks.json", login.JWT)
		asked.add(r.URL.Path, r.TLS.ServerName, login.Role, "in", r.Header.Get("X-Vault-Namespace"), claims["aud"], claims["extra_claims"], claims["exp"] != nil)
		_, _ = fmt.Fprintf(w, `{"auth": {"client_token": "token%d", "lease_duration": 1}}`, len(asked.String()))
	}))
	config := func(trust string) string {
		return fmt.Sprintf(`vault {
			enabled = true, address = "https://%s", cert_file = %q, key_file = %q, %s
			namespace = "infra", jwt_auth_backend_path = "tasks"
			default_identity { aud = ["vault.test"], ttl = "1h", env = true, file = true, extra_claims { job = "${job.id}" } }
		}`, front.address, front.cert, front.key, trust)
	}
	agent := harness.Start(t, harness.Options{Config: config(fmt.Sprintf(`ca_file = %q, tls_server_name = "server.global.nomad"`, front.ca))})
	// A new token may come before the trap is set, and SIGWINCH does not end the shell then.
	agent.Submit(groupJob("app", "service",
		scriptTask("kept", `echo $(ls secrets | grep -v sock) $${VAULT_TOKEN:-none} $${NOMAD_TOKEN_vault_default:+signed}`+thenIdle,
			"vault {\nrole = \"kept\"\nnamespace = \"shop\"\nenv = false\ndisable_file = true\nallow_token_expiration = true\n}"),
		scriptTask("told", "trap 'echo told' WINCH; echo up"+thenIdle, "vault {\nrole = \"told\"\nchange_mode = \"signal\"\nchange_signal = \"SIGWINCH\"\n}")))
	id := agent.WaitRunning("app", 1)[0].ID
	awaitOutput(t, agent, id, "kept", "nomad_vault_default.jwt none signed")
	awaitText(t, func() string { return allocFile(agent, id, "alloc/logs/told.stdout.0") }, "told\ntold\n")
	const login = "/v1/auth/tasks/login server.global.nomad kept in shop vault.test map[job:app] true"
	if got := asked.String(); strings.Count(got, login) != 1 || !strings.Contains(got, "told in infra") {
		t.Errorf("Vault was asked:\n%s", got)
	}
	for role, trust := range map[string]string{"folder": fmt.Sprintf("ca_path = %q", filepath.Dir(front.ca)), "blind": "tls_skip_verify = true"} {
		agent.Reconfigure(config(trust))
		agent.Restart()
		agent.Submit(groupJob(role, "batch", scriptTask("t", "true", `vault { role = "`+role+`" }`)))
		awaitText(t, asked.String, role+" in infra")
	}
}
