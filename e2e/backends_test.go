package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

const (
	realConsulAddress = "127.0.0.1:8500"
	realConsulToken   = "11111111-2222-3333-4444-555555555555"
	realConsulBlock   = "consul {\naddress = \"" + realConsulAddress + "\"\ntoken = \"" + realConsulToken + "\"\nauto_advertise = false\nserver_auto_join = false\nclient_auto_join = false\n}\n"
	realVaultAddress  = "http://127.0.0.1:8200"
)

// peer runs a command line that has to succeed, and returns what it printed.
type peer func(args ...string) string

func peerAt(t *testing.T, program string, env ...string) peer {
	sealed.Need(t, program)
	return func(args ...string) (output string) {
		t.Helper()
		testkit.Eventually(t, program+" "+strings.Join(args, " "), func() error {
			result := harness.Exec(t, env, "", program, args...)
			output = result.Stdout
			return harness.Want(result.Code == 0, "%s", result.Output())
		})
		return output
	}
}

// startRealConsul starts a dev server that lets in nothing but realConsulToken.
func startRealConsul(t *testing.T) (peer, *harness.Process) {
	consul := peerAt(t, "consul", "CONSUL_HTTP_ADDR="+realConsulAddress, "CONSUL_HTTP_TOKEN="+realConsulToken)
	process := harness.Spawn(t, nil, "consul", "agent", "-dev", "-node=real", "-log-level=warn", "-hcl", fmt.Sprintf(
		"disable_update_check = true\nacl {\nenabled = true\ndefault_policy = \"deny\"\ntokens {\nmaster = %[1]q\nagent = %[1]q\n}\n}", realConsulToken))
	consul("kv", "put", "ready", "yes")
	return consul, process
}

// startRealVault starts a dev server whose policy "reader" may read and issue.
func startRealVault(t *testing.T) (peer, *harness.Process) {
	vault := peerAt(t, "vault", "VAULT_ADDR="+realVaultAddress, "VAULT_TOKEN=root")
	process := harness.Spawn(t, nil, "vault", "server", "-dev", "-dev-root-token-id=root", "-dev-no-store-token", "-log-level=warn")
	vault("policy", "write", "reader", harness.File(t, "reader.hcl", `
		path "secret/*" { capabilities = ["read", "list"] }
		path "old/*" { capabilities = ["read"] }
		path "pki/issue/*" { capabilities = ["update"] }`))
	return vault, process
}

// trustWorkloads lets the tasks of the default namespace log in to Vault, with tokens of that period.
func trustWorkloads(t *testing.T, vault peer, agent *harness.Agent, period string) {
	vault("auth", "enable", "-path=jwt-nomad", "jwt")
	vault("write", "auth/jwt-nomad/config", "jwks_url="+agent.URL+"/.well-known/jwks.json", "jwt_supported_algs=RS256,ES256,EdDSA", "default_role=tasks")
	vault("write", "auth/jwt-nomad/role/tasks", "@"+harness.File(t, "role.json", `{"role_type": "jwt", "bound_audiences": ["vault.io"], "user_claim": "nomad_job_id",
		"bound_claims": {"nomad_namespace": "default"}, "token_policies": ["reader"], "token_period": "`+period+`"}`))
}

func realVaultBlock(more string) string {
	return "vault {\nenabled = true\naddress = \"" + realVaultAddress + "\"\n" + more + "\n}\n"
}

func TestTemplatesReadTheSameFromBuiltInPartsAndRealOnes(t *testing.T) {
	for _, backend := range []string{"built-in", "real"} {
		t.Run(backend, func(t *testing.T) {
			if !harness.Enter(t) {
				return
			}
			var agent *harness.Agent
			var consul peer
			var putSecret func(path, pair string)
			if backend == "real" {
				consul, _ = startRealConsul(t)
				vault, _ := startRealVault(t)
				agent = harness.Start(t, harness.Options{Name: "real", Config: realConsulBlock + realVaultBlock("")})
				trustWorkloads(t, vault, agent, "1h")
				vault("secrets", "enable", "-path=old", "-version=1", "kv")
				putSecret = func(path, pair string) { vault("kv", "put", path, pair) }
			} else {
				agent = harness.Start(t, harness.Options{Name: "real"})
				consul = peerAt(t, "consul", "CONSUL_HTTP_ADDR="+agent.URL)
				putSecret = func(path, pair string) { agent.Must("var", "put", "-force", strings.ReplaceAll(path, ".", "_"), pair) }
			}
			checkTemplateTable(t, agent, consul, putSecret)
		})
	}
}

func checkTemplateTable(t *testing.T, agent *harness.Agent, consul peer, putSecret func(path, pair string)) {
	for key, value := range map[string]string{"app/name": "shop", "app/port": "80", "app/db/host": "db1"} {
		consul("kv", "put", key, value)
	}
	putSecret("secret/shop/db", "password=first")
	putSecret("old/shop", "password=plain")
	putSecret("old/shop.example.com", "password=dotted")
	check := func(kind string) string {
		return "check {\n" + kind + "\ninterval = \"1s\"\ntimeout = \"10s\"\n}"
	}
	agent.Submit(groupJob("db", "service", "network {\nport \"up\" { static = 7001 }\nport \"down\" { static = 7002 }\n}", scriptTask("t", "exec sleep 600",
		"service {\nname = \"db\"\nport = \"up\"\ntags = [\"main\", \"a\"]\nmeta { version = \"9\" }\n"+check("type = \"script\"\ncommand = \"true\"")+"\n}",
		"service {\nname = \"db\"\nport = \"down\"\n"+check(`type = "tcp"`)+"\n}",
		"service {\nname = \"native\"\nport = \"up\"\nprovider = \"nomad\"\n}")))
	table := [][2]string{
		{`{{ key "app/name" }} {{ keyOrDefault "none" "fallback" }} {{ keyExists "app/port" }} {{ keyExists "none" }}`, "shop fallback true false"},
		{`{{ range ls "app" }}{{ .Key }}={{ .Value }};{{ end }}`, "name=shop;port=80;"},
		{`{{ tree "app" | explode | toJSON }}`, `{"db":{"host":"db1"},"name":"shop","port":"80"}`},
		{`{{ range service "db" }}{{ .Address }}:{{ .Port }} {{ .Tags }} {{ .ServiceMeta.version }} {{ .Node }};{{ end }}`, sealed.HostIP + ":7001 [a main] 9 real;"},
		{`{{ range service "db|any" }}{{ .Port }} {{ .Status }};{{ end }}`, "7002 critical;7001 passing;"},
		{`{{ len (service "main.db") }} {{ len (service "other.db") }} {{ len (service "nobody") }} {{ len (index (service "db" | byTag) "a") }}`, "1 0 0 1"},
		{`{{ range services }}{{ if eq .Name "db" }}{{ .Tags }}{{ end }}{{ end }}`, "[a main]"},
		{`{{ range nodes }}{{ .Node }} {{ .Datacenter }}{{ end }} {{ (node).Node.Node }} {{ datacenters }} {{ env "attr.consul.datacenter" }}`, "real dc1 real [dc1] dc1"},
		{`{{ range nomadService "native" }}{{ .Port }}{{ end }} {{ range nomadService 1 (env "NOMAD_ALLOC_ID") "native" }}{{ .JobID }}{{ end }}`, "7001 db"},
		{`{{ with secret "secret/data/shop/db" }}{{ .Data.data.password }}{{ end }} {{ with secret "secret/shop/db" }}{{ .Data.data.password }}{{ end }}`, "first first"},
		{`{{ with secret "old/shop" }}{{ range $k, $v := .Data }}{{ $k }}={{ $v }}{{ end }}{{ end }} {{ secrets "secret/metadata/shop" }}`, "password=plain [db]"},
		{`{{ (secret "old/shop.example.com").Data.password }}`, "dotted"},
		{`{{ env "FROM_BLOCK" | sprig_upper }}`, "FIRST"},
	}
	blocks := []string{"vault {}", "secret \"db\" {\nprovider = \"vault\"\npath = \"secret/data/shop/db\"\nconfig { engine = \"kv_v2\" }\n}", `env { FROM_BLOCK = "${secret.db.password}" }`}
	for i, row := range table {
		blocks = append(blocks, templateBlock(fmt.Sprint("local/", i), row[0], `change_mode = "noop"`))
	}
	agent.Submit(groupJob("reader", "service", scriptTask("t", "echo $FROM_BLOCK"+thenIdle, blocks...)))
	id := agent.WaitRunning("reader", 1)[0].ID
	awaitRow := func(i int, want string) {
		t.Helper()
		testkit.Eventually(t, table[i][0], func() error {
			got := allocFile(agent, id, fmt.Sprint("t/local/", i))
			return harness.Want(got == want, "got %q, want %q", got, want)
		})
	}
	for i, row := range table {
		awaitRow(i, row[1])
	}

	consul("kv", "put", "none", "there")
	awaitRow(0, "shop there true true")
	agent.Must("job", "stop", "-detach", "db")
	awaitRow(4, "")
	putSecret("secret/shop/db", "password=second")
	agent.Must("alloc", "restart", id)
	awaitOutput(t, agent, id, "t", "first", "second")
}

func TestServicesFollowARealConsulThatStartsLateAndRestarts(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "busybox")
	agent := harness.Start(t, harness.Options{Config: realConsulBlock})
	agent.Submit(groupJob("web", "service", `update { min_healthy_time = "10ms" }`, "network {\nport \"http\" {}\n}",
		"service {\nname = \"web\"\nport = \"http\"\ncheck {\ntype = \"http\"\npath = \"/page\"\ninterval = \"1m\"\ntimeout = \"5s\"\n}\n}",
		scriptTask("t", "echo started; exec busybox httpd -f -p $NOMAD_PORT_http -h local", `kill_signal = "SIGTERM"`, templateBlock("local/page", `{{ keyOrDefault "ready" "no" }}`, `change_mode = "noop"`))))
	awaitText(t, func() string { return agent.Run("why", "web").Output() }, "not registered in Consul", "Consul cannot be reached")

	_, process := startRealConsul(t)
	inConsul := harness.At(t, "http://"+realConsulAddress)
	passing := func() string {
		response, _ := inConsul.Send("GET", "/v1/health/service/web?passing", nil, "X-Consul-Token", realConsulToken)
		return "listed: " + strings.TrimSpace(response.Body)
	}
	id := agent.WaitRunning("web", 1)[0].ID
	awaitText(t, passing, id, `"Type": "http"`)
	awaitText(t, bodyOf(agent, "/v1/job/web/deployment"), `"Status":"successful"`)

	process.Kill()
	agent.Restart()
	consul, _ := startRealConsul(t)
	awaitText(t, passing, id)
	consul("services", "register", "-name=foreign", "-id=_nomad-task-foreign")
	awaitOutput(t, agent, id, "t", "started")
	agent.Must("job", "stop", "-detach", "web")
	awaitText(t, passing, "listed: []")
	if left := consul("catalog", "services"); strings.Contains(left, "web") || !strings.Contains(left, "foreign") {
		t.Errorf("Consul is left with:\n%s", left)
	}
}

func TestVaultTokensAreRenewedReplacedAndRevoked(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	vault, process := startRealVault(t)
	agent := harness.Start(t, harness.Options{Config: realVaultBlock(`token = "root"`)})
	trustWorkloads(t, vault, agent, "8s")
	vault("kv", "put", "secret/app", "v=one")
	vault("secrets", "enable", "pki")
	vault("write", "pki/root/generate/internal", "common_name=root", "key_type=ec")
	vault("write", "pki/roles/any", "allow_any_name=true", "key_type=ec")
	const script = `echo $(cat local/v) $([ $VAULT_TOKEN = $(cat secrets/vault_token) ] && echo token); until rm local/crash 2>/dev/null; do sleep 0.02; done; exit 1`
	read := templateBlock("local/v", `{{ (secret "secret/app").Data.data.v }}`)
	agent.Submit(groupJob("jwt", "service", scriptTask("t", script, "vault {}", read)))
	agent.Submit(groupJob("old", "service", restartSoon, scriptTask("t", script, `vault { policies = ["reader"] }`, read,
		templateBlock("secrets/long.pem", `{{ with pkiCert "pki/issue/any" "common_name=a" "ttl=1h" }}{{ .Cert }}{{ .Data.Key }}{{ end }}`),
		templateBlock("secrets/short.pem", `{{ (secret "pki/issue/any" "common_name=b" "ttl=3s").Data.certificate }}`, `change_mode = "noop"`))))
	jwt, old := agent.WaitRunning("jwt", 1)[0].ID, agent.WaitRunning("old", 1)[0].ID
	harness.Contains(t, allocFile(agent, old, "t/secrets/long.pem"), "END CERTIFICATE-----\n-----BEGIN EC PRIVATE KEY")
	token, short := allocFile(agent, jwt, "t/secrets/vault_token"), allocFile(agent, old, "t/secrets/short.pem")

	agent.Restart() // neither the tokens nor the certificate are issued again
	awaitText(t, func() string { return vault("token", "lookup", token) }, "last_renewal")
	testkit.Eventually(t, "a certificate in place of the one that expires", func() error {
		return harness.Want(allocFile(agent, old, "t/secrets/short.pem") != short, "it is the same")
	})
	awaitOutput(t, agent, jwt, "t", "one token")
	awaitOutput(t, agent, old, "t", "one token")

	vault("token", "revoke", token)
	awaitOutput(t, agent, jwt, "t", "one token", "one token")
	awaitText(t, eventsOf(agent, "jwt"), "new Vault token")
	accessors := func() string {
		return fmt.Sprint(strings.Count(vault("list", "-format=json", "auth/token/accessors"), ",")+1, " tokens")
	}
	awaitText(t, accessors, "3 tokens")
	agent.Must("job", "stop", "-detach", "jwt")
	awaitText(t, accessors, "2 tokens")

	process.Kill()
	testkit.Must(t, os.WriteFile(filepath.Join(agent.DataDir, "alloc", old, "t/local/crash"), nil, 0o644))
	awaitOutput(t, agent, old, "t", "one token", "one token")
}

func TestALeaseIsRenewedUntilItsEndAndThenReplacedWithNoTurn(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// Vault's Consul engine is the one that issues renewable secrets with nothing more installed.
	consul, _ := startRealConsul(t)
	vault, _ := startRealVault(t)
	consul("acl", "policy", "create", "-name=reader", `-rules=key_prefix "" { policy = "read" }`)
	vault("secrets", "enable", "consul")
	vault("write", "consul/config/access", "address="+realConsulAddress, "token="+realConsulToken)
	vault("write", "consul/roles/app", "policies=reader", "ttl=6s", "max_ttl=10s")
	vault("policy", "write", "issuer", harness.File(t, "issuer.hcl", `path "consul/creds/*" { capabilities = ["read"] }`))
	agent := harness.Start(t, harness.Options{Config: realVaultBlock(`token = "root"`)})
	agent.Submit(groupJob("app", "service", "count = 2", `update { min_healthy_time = "4m" }`, scriptTask("t", "echo $LEASE"+thenIdle, `vault { policies = ["issuer"] }`,
		templateBlock("secrets/env", `LEASE={{ (secret "consul/creds/app").LeaseID }}`, asEnv))))
	allocs := agent.WaitRunning("app", 2)
	leases := func(id string) []string { return strings.Fields(allocFile(agent, id, "alloc/logs/t.stdout.0")) }
	awaitText(t, func() string { return strings.Join(leases(allocs[0].ID), " ") }, "consul/creds/app/")
	testkit.Eventually(t, "a renewal", func() error {
		held := leases(allocs[0].ID)
		found := harness.Exec(t, []string{"VAULT_ADDR=" + realVaultAddress, "VAULT_TOKEN=root"}, "", "vault", "write", "-field=last_renewal", "sys/leases/lookup", "lease_id="+held[len(held)-1])
		return harness.Want(strings.HasPrefix(found.Stdout, "20"), "Vault says %s", found.Output())
	})
	for _, alloc := range allocs {
		testkit.Eventually(t, "a restart with another lease", func() error {
			held := leases(alloc.ID)
			return harness.Want(len(held) > 1 && held[0] != held[1], "it has had %v", held)
		})
	}
}
