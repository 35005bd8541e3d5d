package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func newSession(agent *harness.Agent, body string) string {
	var made struct{ ID string }
	agent.Put("/v1/session/create", body, &made)
	return made.ID
}

// consulScript has a request on each line. A session's ID is known by the name before its "=".
const consulScript = `
A= PUT session/create {"Name": "a", "TTL": "30s", "LockDelay": "0s"}
B= PUT session/create {"behavior": "delete", "lockdelay": 0, "checks": []}
C= PUT session/create
GET session/info/$A
GET session/info/$B
GET session/info/$C
PUT session/renew/$A
PUT session/create {"TTL": "1s"}
PUT session/create {"Behavior": "keep"}
PUT session/create {"Node": "nobody"}
PUT session/create {"Checks": ["none"]}
PUT kv/lock?acquire=$A one
PUT kv/lock?acquire=$B two
PUT kv/lock?acquire=$A&flags=3 three
PUT kv/lock?release=$B
PUT kv/lock?acquire=$A&cas=0
GET kv/lock
PUT kv/lock?release=$A
GET kv/lock
PUT kv/lock?acquire=$B four
GET kv/lock
PUT session/destroy/$B
GET kv/lock
GET session/info/$B
PUT session/renew/$B
PUT session/destroy/$B
PUT kv/lock?acquire=$B
PUT kv/delayed?acquire=$C kept
PUT session/destroy/$C
GET kv/delayed
PUT kv/delayed?acquire=$A
PUT txn [{"KV": {"Verb": "set", "Key": "t/a", "Value": "YQ==", "Flags": 2}}, {"KV": {"Verb": "cas", "Key": "t/b", "Value": "Yg=="}}, {"KV": {"Verb": "get", "Key": "t/a"}}]
PUT txn [{"KV": {"Verb": "delete", "Key": "t/a"}}, {"KV": {"Verb": "cas", "Key": "t/b", "Index": 1}}, {"KV": {"Verb": "get", "Key": "t/none"}}]
PUT txn [{"KV": {"Verb": "get-tree", "Key": "t/"}}, {"KV": {"Verb": "check-not-exists", "Key": "t/c"}}]
PUT txn [{"KV": {"Verb": "lock", "Key": "t/l", "Session": "$A"}}, {"KV": {"Verb": "check-session", "Key": "t/l", "Session": "$A"}}]
PUT txn [{"KV": {"Verb": "unlock", "Key": "t/a", "Session": "$A"}}, {"KV": {"Verb": "check-not-exists", "Key": "t/a"}}, {"KV": {"Verb": "delete-cas", "Key": "t/a", "Index": 1}}]
PUT txn [{"KV": {"Verb": "unlock", "Key": "t/l", "Session": "$A"}}, {"KV": {"Verb": "delete-tree", "Key": "t/"}}]
GET kv/t/?keys
PUT agent/service/register {"Name": "db", "ID": "db/1", "Tags": ["main"], "Address": "10.0.0.1", "Port": 5432, "Meta": {"a": "b"}, "Check": {"TTL": "10m"}}
PUT agent/service/register {"Port": 1}
PUT agent/check/register {"Name": "disk", "ServiceID": "db/1", "TTL": "10m", "Status": "passing", "Notes": "Has room"}
PUT agent/check/register {"Name": "odd"}
GET agent/services
GET agent/checks
PUT session/create {"ServiceChecks": [{"ID": "service:db/1"}]}
PUT agent/check/pass/service:db/1?note=fine
PUT agent/check/update/disk {"Status": "warning", "Output": "nearly full"}
PUT agent/check/update/disk {"Status": "odd"}
GET agent/checks
D= PUT session/create {"ServiceChecks": [{"ID": "disk"}]}
PUT agent/check/deregister/disk
GET session/info/$D
PUT agent/service/maintenance/db/1?enable=true&reason=repair
GET agent/checks
PUT agent/service/maintenance/db/1?enable=false
PUT agent/service/deregister/db/1
GET agent/services
GET agent/checks`

// playConsulScript returns each request's status and the fields of its answer, with IDs and names made alike.
func playConsulScript(agent *harness.Agent) (answers []object) {
	sessions, own := map[string]string{}, regexp.MustCompile(`"(Node|CreateIndex|ModifyIndex|Namespace)":\s*("[^"]*"|\d+)`)
	for line := range strings.SplitSeq(strings.TrimSpace(consulScript), "\n") {
		name, request, names := strings.Cut(line, "= PUT")
		request = "PUT" + request
		if !names {
			request = line
		}
		parts := append(strings.SplitN(os.Expand(request, func(name string) string { return sessions[name] }), " ", 3), "")
		response := agent.Do(parts[0], "/v1/"+parts[1], parts[2], "X-Consul-Token", agent.Token)
		var body any
		if names && json.Unmarshal([]byte(response.Body), &body) == nil {
			sessions[name] = fmt.Sprint(body.(object)["ID"])
		}
		text := own.ReplaceAllString(response.Body, `"$1":""`)
		for name, id := range sessions {
			text = strings.ReplaceAll(text, id, name)
		}
		if json.Unmarshal([]byte(text), &body) != nil {
			body = nil // an error's words are our own
		}
		fields := object{"request": line, "status": response.Status}
		answers = append(answers, flatten(fields, "", body))
	}
	return answers
}

// flatten gives the values of an answer that are not empty, by their places.
func flatten(into object, place string, value any) object {
	switch value := value.(type) {
	case object:
		for key, field := range value {
			flatten(into, place+"."+key, field)
		}
	case []any:
		for i, element := range value {
			flatten(into, fmt.Sprintf("%s[%d]", place, i), element)
		}
	default:
		if value != nil && value != "" && value != 0.0 {
			into[place] = value
		}
	}
	return into
}

func TestSessionsLocksTransactionsAndRegistrationsAnswerAsConsulsDo(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	startRealConsul(t)
	real := harness.At(t, "http://"+realConsulAddress)
	// A session needs that check, which the leader registers a moment after it takes writes.
	awaitText(t, func() string {
		return real.Do("GET", "/v1/health/node/real", nil, "X-Consul-Token", realConsulToken).Body
	}, "serfHealth")
	theirs := playConsulScript(real.As(realConsulToken))
	_, node := serverAndNode(t, harness.Options{})
	for i, ours := range playConsulScript(node) {
		for place := range theirs[i] {
			if strings.Contains(place, ".TaggedAddresses.") { // which Consul derives from the address
				delete(theirs[i], place)
			}
		}
		if fmt.Sprint(ours) != fmt.Sprint(theirs[i]) {
			t.Errorf("Consul and Caravan differ:\n%v\n%v", theirs[i], ours)
		}
	}
}

func TestAnAgentTriesTheChecksThatAProgramRegisters(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	var status atomic.Int32
	status.Store(http.StatusOK)
	program := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RequestURI() != "/health?deep=1" {
			t.Errorf("the check asks for %s", r.URL)
		}
		w.WriteHeader(int(status.Load()))
	}))
	defer program.Close()
	server, node := serverAndNode(t, harness.Options{Config: "ports { dns = 8600 }"})
	for _, agent := range []*harness.Agent{server, node} {
		agent.Put("/v1/agent/service/register", object{"Name": "web", "Port": 80, "Check": object{"HTTP": program.URL + "/health?deep=1", "Interval": "1s"}}, nil)
	}
	passing := func(want int) {
		t.Helper()
		testkit.Eventually(t, "the checks", func() error {
			var entries []any
			server.Get("/v1/health/service/web?passing", &entries)
			return harness.Want(len(entries) == want, "%d instances pass, and not %d", len(entries), want)
		})
	}
	passing(2)
	awaitText(t, func() string { return lookUp("udp", "web.service.consul", dns.TypeA) }, sealed.HostIP)
	session := newSession(node, `{"Checks": ["service:web"]}`)
	expectAnswer(t, server, "PUT", "/v1/kv/leader?acquire="+session, "me", 200, "true")

	node.Restart()
	status.Store(http.StatusInternalServerError)
	passing(0)
	expectAnswer(t, server, "GET", "/v1/session/list", "", 200, "[]")
	status.Store(http.StatusOK)
	passing(2)

	node.Put("/v1/agent/check/register", `{"Name": "beat", "ServiceID": "web", "TTL": "500ms", "Status": "passing"}`, nil)
	awaitText(t, bodyOf(node, "/v1/agent/checks"), "TTL expired")
	passing(1)
	var listed []struct{ ID string }
	server.Get("/v1/service/web?passing=true", &listed)
	server.Must("service", "delete", "web", listed[0].ID)
	expectAnswer(t, server, "GET", "/v1/agent/checks", "", 200, "{}")
	expectAnswer(t, node, "PUT", "/v1/agent/service/register", `{"Name": "x", "Check": {"Args": ["true"], "Interval": "1s"}}`, 400, `does not support "Args"`)
	expectAnswer(t, node, "PUT", "/v1/agent/service/register", `{"Name": "x", "Connect": {"Native": true}}`, 400, `does not support "Connect"`)
}

func TestSessionsAndRegistrationsObeyTheirRules(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{ServerOnly: true, Config: withACLs})
	agent.Bootstrap()
	team := func(name, more string) *harness.Agent {
		rules := fmt.Sprintf("key \"%[1]s/*\" { policy = \"write\" }\nservice \"%[1]s\" { policy = \"write\" }\n%s", name, more)
		var token struct{ SecretID string }
		agent.Put("/v1/acl/policy/"+name, object{"Name": name, "Rules": rules}, nil)
		agent.Put("/v1/acl/token", object{"Type": "client", "Policies": []string{name}}, &token)
		return agent.As(token.SecretID)
	}
	red, blue := team("red", `session "*" { policy = "write" }`), team("blue", `session "*" { policy = "write" }`)
	far := team("far", `session "elsewhere" { policy = "write" }`)
	session := newSession(red, "{}")
	for _, c := range []struct {
		who        *harness.Agent
		path, body string
		status     int
		want       string
	}{
		{far, "session/create", "", 403, "denied"},
		{red, "kv/red/lock?acquire=" + session, "", 200, "true"},
		{red, "kv/blue/lock?acquire=" + session, "", 403, "denied"},
		{blue, "kv/blue/lock?acquire=" + session, "", 403, "denied"},
		{blue, "session/destroy/" + session, "", 403, "denied"},
		{blue, "session/renew/" + session, "", 403, "denied"},
		{blue, "txn", `[{"KV": {"Verb": "set", "Key": "blue/a"}}, {"KV": {"Verb": "get", "Key": "red/lock"}}]`, 409, "denied"},
		{blue, "txn", `[{"KV": {"Verb": "get-tree", "Key": ""}}]`, 200, `"Results":[]`},
		{red, "agent/service/register", `{"Name": "red", "ID": "one", "Check": {"TTL": "1m"}}`, 200, ""},
		{red, "agent/service/register", `{"Name": "blue"}`, 403, "denied"},
		{red, "agent/service/register", `{"Name": "red", "Namespace": "other"}`, 403, "denied"},
		{red, "agent/service/register", `{"Name": "red", "Check": {"TCP": "127.0.0.1:1", "Interval": "1s"}}`, 403, "denied"},
		{red, "agent/check/register", `{"Name": "all", "TTL": "1m"}`, 403, "denied"},
		{blue, "agent/service/register", `{"Name": "blue", "ID": "one"}`, 403, "denied"},
		{blue, "agent/service/register", `{"Name": "blue", "Check": {"CheckID": "service:one", "TTL": "1m"}}`, 400, "another service"},
		{blue, "agent/check/register", `{"Name": "spoil", "ServiceID": "one", "TTL": "1m"}`, 403, "denied"},
		{blue, "agent/check/pass/service:one", "", 403, "denied"},
		{blue, "agent/service/deregister/one", "", 403, "denied"},
		{red, "agent/check/pass/service:one", "", 200, ""},
		{red, "session/destroy/" + session, "", 200, "true"},
	} {
		expectAnswer(t, c.who, "PUT", "/v1/"+c.path, c.body, c.status, c.want)
	}
	expectAnswer(t, red, "GET", "/v1/health/service/red?passing", "", 200, `"ID":"one"`)
	expectAnswer(t, blue, "GET", "/v1/agent/services", "", 200, "{}")
}

func TestConsulLockHoldsThroughAChangeOfLeader(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "consul")
	servers := []*harness.Agent{harness.New(t, harness.Options{ServerOnly: true, Expect: 3})}
	for range 2 {
		servers = append(servers, harness.New(t, harness.Options{ServerOnly: true, Expect: 3, Join: servers[:1]}))
	}
	for _, server := range servers {
		server.Launch()
	}
	node := harness.Start(t, harness.Options{ClientOnly: true, Join: servers, Config: "ports { consul_http = 8500 }"})
	folder := harness.Dir(t)
	lock := func(name string) *harness.Process {
		script := fmt.Sprintf("cd %s; echo in %[2]s >>log; until [ -e %[2]s ]; do sleep 0.1; done; echo out %[2]s >>log", folder, name)
		return harness.Spawn(t, nil, "consul", "lock", "-monitor-retry", "20", "-child-exit-code", "jobs/backup", script)
	}
	log := func() string {
		text, _ := os.ReadFile(filepath.Join(folder, "log"))
		return string(text)
	}
	first := lock("first")
	awaitText(t, log, "in first")
	second := lock("second")
	sessions := bodyOf(node, "/v1/session/list")
	testkit.Eventually(t, "two sessions", func() error { return harness.Want(strings.Count(sessions(), `"ID"`) == 2, "%s", sessions()) })
	second.Signal(os.Interrupt) // one that waits gives up at an error, as with Consul
	second.Wait()

	var leader string
	node.Get("/v1/status/leader", &leader)
	for _, server := range servers {
		if server.RPC == leader {
			server.Kill()
		}
	}
	testkit.Eventually(t, "a new leader", func() error { return node.Try("PUT", "/v1/kv/probe", "x", nil) })
	expectAnswer(t, node, "GET", "/v1/kv/jobs/backup/.lock", "", 200, `"Session":`)
	third := lock("third")
	for _, name := range []string{"third", "first"} {
		testkit.Must(t, os.WriteFile(filepath.Join(folder, name), nil, 0o644))
	}
	if first.Wait() != 0 || third.Wait() != 0 || log() != "in first\nout first\nin third\nout third\n" {
		t.Errorf("the holders ran as:\n%s", log())
	}
}

func TestVaultKeepsItsDataInCaravan(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "vault")
	agent := harness.Start(t, harness.Options{Config: "ports { consul_http = 8500 }"})
	start := func(port int) (*harness.Process, *harness.Agent) {
		address := fmt.Sprint("127.0.0.1:", port)
		process := harness.Spawn(t, nil, "vault", "server", "-config", harness.File(t, "vault.hcl", fmt.Sprintf(`
disable_mlock = true
api_addr      = "http://%s"
storage "consul" { path = "vault/" }
listener "tcp" {
  address     = %[1]q
  tls_disable = true
}`, address)))
		vault := harness.At(t, "http://"+address)
		testkit.Eventually(t, "Vault", func() error { return vault.Try("GET", "/v1/sys/seal-status", nil, nil) })
		return process, vault
	}
	first, active := start(8200)
	var made struct {
		Keys  []string
		Token string `json:"root_token"`
	}
	active.Put("/v1/sys/init", object{"secret_shares": 1, "secret_threshold": 1}, &made)
	ask := func(vault *harness.Agent, method, path string, body any, want string) {
		t.Helper()
		testkit.Eventually(t, path, func() error {
			response, err := vault.Send(method, "/v1/"+path, body, "X-Vault-Token", made.Token)
			return harness.Want(err == nil && response.Status/100 == 2 && strings.Contains(response.Body, want), "%v %v", response, err)
		})
	}
	ask(active, "PUT", "sys/unseal", object{"key": made.Keys[0]}, "")
	ask(active, "POST", "sys/mounts/kv", object{"type": "kv"}, "")
	ask(active, "POST", "kv/db", object{"password": "hunter2"}, "")
	awaitText(t, bodyOf(agent, "/v1/health/service/vault?passing&tag=active"), `"Port":8200`)

	_, standby := start(8210)
	ask(standby, "PUT", "sys/unseal", object{"key": made.Keys[0]}, "")
	awaitText(t, bodyOf(agent, "/v1/health/service/vault?passing&tag=standby"), `"Port":8210`)
	first.Signal(os.Interrupt)
	first.Wait()
	awaitText(t, bodyOf(agent, "/v1/health/service/vault?passing&tag=active"), `"Port":8210`)
	ask(standby, "GET", "kv/db", nil, "hunter2")
}
