package access

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/link"
	"caravan/internal/link/pki"
	"caravan/internal/spec/config"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	testkit.Must(t, err)
	return strings.TrimSpace(string(data))
}

// newSecure prepares an agent with no configuration but its flags.
func newSecure(t *testing.T, first *harness.Agent, role string, flags ...string) *harness.Agent {
	a := harness.New(t, harness.Options{Host: harness.NewHost(t), Bare: true, Args: append(flags, "-"+role)})
	a.URL, a.CACert = "https://"+a.IP+":4646", filepath.Join(a.DataDir, "tls/ca.pem")
	if first != nil {
		a.Token = first.Token
	}
	return a
}

func startSecure(t *testing.T) *harness.Agent {
	first := newSecure(t, nil, "server", "-secure")
	first.Launch()
	first.WaitLog("-join-token")
	first.Token = readFile(t, first.DataDir, "management.token")
	return first
}

func TestASecureClusterGrowsFromJoinTokensAlone(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	first := startSecure(t)
	if info, err := os.Stat(filepath.Join(first.DataDir, "management.token")); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the token's file: %v, %v", info, err)
	}
	// Each late heartbeat would put a new server's vote off by ten seconds.
	first.Must("operator", "autopilot", "set-config", "-last-contact-threshold", "5s")
	agents := []*harness.Agent{first}
	for _, role := range []string{"server", "server", "client", "client"} {
		a := newSecure(t, first, role, "-servers", first.IP, "-join-token", readFile(t, first.DataDir, "join-"+role+".token"),
			"-config", harness.File(t, "exec.hcl", `plugin "raw_exec" { config { enabled = true } }`))
		a.Launch()
		agents = append(agents, a)
	}
	for _, a := range agents {
		a.WaitHealthy()
		wantStatus(t, a.As(""), denied, "GET /v1/jobs", nil)
		if strings.Contains(a.Log(), "INSECURE") || strings.Contains(a.Log(), first.Token) {
			t.Errorf("%s logged:\n%s", a.Name, a.Log())
		}
	}
	testkit.Eventually(t, "three voters", func() error {
		var raft nomad.RaftConfiguration
		err := first.Try(http.MethodGet, "/v1/operator/raft/configuration", nil, &raft)
		text, _ := json.Marshal(raft)
		return harness.Want(strings.Count(string(text), `"Voter":true`) == 3, "%s (%v)", text, err)
	})
	for _, node := range agents[3:] { // one that came before a server hears of it with its next heartbeat
		testkit.Eventually(t, node.Name+" to know every server", func() error {
			var known []string
			err := node.Try(http.MethodGet, "/v1/agent/servers", nil, &known)
			return harness.Want(slices.Contains(known, agents[1].RPC) && slices.Contains(known, agents[2].RPC), "it knows %v (%v)", known, err)
		})
	}
	agents[3].PutVariable("nomad/jobs/web", map[string]string{"password": hush})

	// The others need neither the founder nor their tokens any more.
	first.Kill()
	agents[4].Restart()
	agents[1].Submit(shellJob("default", "web", "cat secrets/password", `template {
        data        = "{{ with nomadVar \"nomad/jobs/web\" }}{{ .password }}{{ end }}\n"
        destination = "secrets/password"
      }`))
	if _, line := firstLine(t, agents[4], "web"); line != hush {
		t.Fatalf("the task read %q", line)
	}
	harness.Contains(t, agents[2].Nomad("node", "status"), agents[3].Name, agents[4].Name)
	first.Restart()
	harness.Contains(t, first.Must("job", "status"), "web")
	harness.Contains(t, first.Must("job", "history", "web"), "Author", "(token ")
	harness.Contains(t, readFile(t, first.DataDir, "audit/audit.log"), "/v1/jobs")
}

func TestAJoinTokenIsForOneClusterRoleAndTime(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	first, other := startSecure(t), startSecure(t)
	create := func(ttl string) (token struct{ ID, Token string }) {
		first.Put("/v1/acl/join-token", map[string]string{"Role": "client", "TTL": ttl}, &token)
		return token
	}
	revoked := create("1h")
	first.Must("join-token", "revoke", revoked.ID)
	for _, c := range []struct{ role, token, want string }{
		{"client", create("1ms").Token, "expired"},
		{"client", revoked.Token, "revoked"},
		{"server", create("1h").Token, "is for a client"},
		{"client", readFile(t, other.DataDir, "join-client.token"), "pins another"},
		{"client", revoked.Token[:60], "cut short"},
	} {
		a := newSecure(t, first, c.role, "-servers", first.IP, "-join-token", c.token)
		a.Launch()
		if a.Wait() == 0 {
			t.Errorf("the agent that should say %q ended with status 0", c.want)
		}
		harness.Contains(t, a.Log(), c.want)
	}
	plain := harness.New(t, harness.Options{ClientOnly: true, Join: []*harness.Agent{first}})
	plain.Launch()
	plain.WaitLog("this server requires TLS")

	// A node's certificate does not make it a server.
	node := newSecure(t, first, "client", "-servers", first.IP, "-join-token", strings.TrimSpace(first.Must("join-token", "create", "-role", "client")))
	node.Launch()
	node.WaitHealthy()
	own := filepath.Join(node.DataDir, "tls/agent.pem")
	material, err := pki.Load(config.TLS{RPC: true, CAFile: node.CACert, CertFile: own, KeyFile: own}, "global")
	testkit.Must(t, err)
	for _, purpose := range []link.Purpose{link.ForPeer, link.ForRaft} {
		_, _, err := link.Dialer{Region: "global", TLS: material.DialRPC()}.Dial(t.Context(), first.RPC, link.Hello{Purpose: purpose})
		harness.Contains(t, fmt.Sprint(err), "server.global.nomad was expected")
	}
}

func TestCertificatesRenewByThemselves(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// The agents are given what they would hold after half a year.
	ca, err := pki.NewCA(pki.CAOptions{Lifetime: 10 * pki.AgentLifetime})
	testkit.Must(t, err)
	age := func(a *harness.Agent, role string) {
		request, key, err := pki.NewRequest([]string{a.IP})
		testkit.Must(t, err)
		grant, err := ca.Certify(role, "global", request, time.Now().Add(-pki.AgentLifetime/2))
		testkit.Must(t, err)
		testkit.Must(t, os.MkdirAll(filepath.Dir(a.CACert), 0o700))
		testkit.Must(t, os.WriteFile(a.CACert, ca.CertificatePEM, 0o600))
		testkit.Must(t, os.WriteFile(filepath.Join(a.DataDir, "tls/agent.pem"), append(grant.CertificatePEM, key...), 0o600))
	}
	server := newSecure(t, nil, "server", "-secure")
	node := newSecure(t, nil, "client", "-servers", server.IP)
	age(server, pki.RoleServer)
	age(node, pki.RoleClient)
	testkit.Must(t, os.WriteFile(filepath.Join(server.DataDir, "tls/ca-key.pem"), ca.KeyPEM, 0o600))
	for _, a := range []*harness.Agent{server, node} {
		a.Launch()
		a.WaitLog("renewed this agent's certificate")
		response, err := a.HTTP().Get(a.URL + "/v1/agent/health")
		testkit.Must(t, err)
		response.Body.Close()
		if left := time.Until(response.TLS.PeerCertificates[0].NotAfter); left < pki.AgentLifetime-time.Hour {
			t.Errorf("%s serves a certificate with %s left", a.Name, left)
		}
	}
}

func TestNomadsTLSBlockWorksAndReloads(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// The files come from each command line in turn.
	makeFiles := func(program string) string {
		dir := harness.Dir(t)
		testkit.Must(t, os.Chdir(dir)) // a sealed test has its process to itself
		harness.Must(t, program, "tls", "ca", "create")
		for _, role := range []string{"-server", "-client"} {
			harness.Must(t, program, "tls", "cert", "create", role, "-additional-ipaddress", sealed.HostIP)
		}
		harness.Must(t, program, "tls", "cert", "create", "-cli")
		return dir
	}
	sealed.Need(t, "nomad")
	theirs, ours := makeFiles("nomad"), makeFiles(harness.Binary())
	block := func(dir, role string) string {
		return fmt.Sprintf(`tls {
  http                   = true
  rpc                    = true
  ca_file                = "%[1]s/nomad-agent-ca.pem"
  cert_file              = "%[1]s/global-%[2]s-nomad.pem"
  key_file               = "%[1]s/global-%[2]s-nomad-key.pem"
  verify_server_hostname = true
  verify_https_client    = true
}`, dir, role)
	}
	launch := func(options harness.Options) *harness.Agent {
		a := harness.New(t, options)
		a.URL = strings.Replace(a.URL, "http:", "https:", 1)
		a.Launch()
		a.WaitLog("agent started")
		return a
	}
	status := func(a *harness.Agent, program, dir string) harness.Result {
		return harness.Exec(t, append(a.Env(), "NOMAD_CACERT="+dir+"/nomad-agent-ca.pem", "NOMAD_CLIENT_CERT="+dir+"/global-cli-nomad.pem",
			"NOMAD_CLIENT_KEY="+dir+"/global-cli-nomad-key.pem"), "", program, "node", "status")
	}
	server := launch(harness.Options{ServerOnly: true, Config: block(theirs, "server")})
	join := []*harness.Agent{server}
	node := launch(harness.Options{ClientOnly: true, Join: join, Config: block(theirs, "client")})
	node.WaitLog("node registered")
	harness.Contains(t, status(node, "nomad", theirs).Output(), node.Name, "ready")
	server.CACert = theirs + "/nomad-agent-ca.pem"
	if _, err := server.Send(http.MethodGet, "/v1/jobs", nil); err == nil || errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("a client with no certificate got %v", err)
	}

	posing := launch(harness.Options{ServerOnly: true, Expect: 3, Join: join, Config: block(theirs, "client")})
	posing.WaitLog("server.global.nomad was expected")
	stranger := launch(harness.Options{ClientOnly: true, Join: join, Config: block(ours, "client")})
	stranger.WaitLog("nomad-agent-ca.pem) was expected")

	server.Reconfigure(block(ours, "missing"))
	server.Signal(syscall.SIGHUP)
	server.WaitLog("was not reloaded")
	harness.Contains(t, status(server, harness.Binary(), theirs).Output(), "ready")
	server.Reconfigure(block(ours, "server"))
	server.Signal(syscall.SIGHUP)
	stranger.WaitLog("node registered")
	harness.Contains(t, status(server, "nomad", ours).Output(), stranger.Name)
}
