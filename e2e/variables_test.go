package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// expectAnswer makes a request, and checks its status and parts of its body.
func expectAnswer(t testing.TB, agent *harness.Agent, method, path, body string, status int, parts ...string) harness.Response {
	t.Helper()
	got := agent.Do(method, path, body)
	if got.Status != status {
		t.Fatalf("%s %s: got %d (%.300s), want %d", method, path, got.Status, got.Body, status)
	}
	harness.Contains(t, got.Body, parts...)
	return got
}

// afterChange returns the answer of a blocking query, which a change made meanwhile has to wake.
func afterChange(t testing.TB, agent *harness.Agent, path, indexHeader string, change func()) string {
	t.Helper()
	separator := map[bool]string{false: "?", true: "&"}[strings.Contains(path, "?")]
	before := agent.Do("GET", path, nil)
	index := before.Header.Get(indexHeader)
	blocking := path + separator + "index=" + index
	if idle := agent.Do("GET", blocking+"&wait=20ms", nil); idle.Body != before.Body || idle.Header.Get(indexHeader) == "" {
		t.Fatalf("%s with no change gives %+v", blocking, idle)
	}
	var woken harness.Response
	var err error
	var waiting sync.WaitGroup
	waiting.Go(func() {
		// Another row of its tables, such as a new node's second fingerprint, may move the index first.
		for again := true; again; index = woken.Header.Get(indexHeader) {
			woken, err = agent.Send("GET", path+separator+"index="+index+"&wait=5m", nil)
			again = err == nil && woken.Body == before.Body && woken.Header.Get(indexHeader) != index
		}
	})
	change()
	waiting.Wait()
	testkit.Must(t, err)
	return woken.Body
}

func TestVariablesServeBothCommandLinesWithCheckAndSet(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	_, agent := serverAndNode(t, harness.Options{}) // through the node, which passes requests on
	agent.Nomad("var", "put", "shop/db", "user=admin", "password=first")
	harness.Contains(t, agent.Must("var", "get", "-item", "password", "shop/db"), "first")
	if refused := agent.Run("var", "put", "shop/db", "password=lost"); refused.Code == 0 {
		t.Errorf("a variable was overwritten with no -force: %s", refused.Output())
	}
	var stored nomad.Variable
	testkit.Must(t, json.Unmarshal([]byte(agent.Nomad("var", "get", "-out", "json", "shop/db")), &stored))
	agent.Must("var", "put", fmt.Sprint("-check-index=", stored.ModifyIndex), "shop/db", "password=second")
	stale := fmt.Sprint("/v1/var/shop/db?cas=", stored.ModifyIndex)
	expectAnswer(t, agent, "PUT", stale, `{"Items": {"password": "lost"}}`, 409, `"password":"second"`)
	expectAnswer(t, agent, "DELETE", stale, "", 409)

	for path, want := range map[string]string{"a.b": "invalid path", "nomad/x": "nomad/jobs", strings.Repeat("a", 129): "up to 128", "a?namespace=*": "wildcard"} {
		expectAnswer(t, agent, "PUT", "/v1/var/"+path, `{"Items": {"k": "v"}}`, 400, want)
	}
	expectAnswer(t, agent, "PUT", "/v1/var/a", `{}`, 400, "Items")
	expectAnswer(t, agent, "PUT", "/v1/var/a", `{"Items": {"k": "`+strings.Repeat("x", 64<<10)+`"}}`, 400, "64KiB")
	expectAnswer(t, agent, "GET", "/v1/var/", "", 400, "missing variable path")

	const index = "X-Nomad-Index"
	harness.Contains(t, afterChange(t, agent, "/v1/var/shop/new", index, func() { setItem(agent, "shop/new", "made") }), "made")
	harness.Contains(t, afterChange(t, agent, "/v1/vars?prefix=shop/", index, func() { setItem(agent, "shop/third", "hidden") }), "shop/third")
	harness.Contains(t, afterChange(t, agent, "/v1/var/shop/new", index, func() { agent.Nomad("var", "purge", "shop/new") }), "variable not found")
	if listed := agent.Nomad("var", "list", "-out", "terse"); strings.Join(strings.Fields(listed), " ") != "shop/db shop/third" {
		t.Errorf("the variables are %q", listed)
	}
}

func TestALockHasOneHolderAndEndsWithItsTTL(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{ServerOnly: true})
	setItem(agent, "leader", "kept")
	var held nomad.Variable
	agent.Put("/v1/var/leader?lock-acquire", `{"Lock": {"TTL": "10s", "LockDelay": "1s"}}`, &held)
	mine, other := `{"Lock": {"ID": "`+held.LockID()+`", "TTL": "10s", "LockDelay": "1s"}}`, `{"Items": {"v": "lost"}, "Lock": {"ID": "other"}}`
	for _, operation := range []string{"", "?lock-acquire", "?lock-renew", "?lock-release"} {
		expectAnswer(t, agent, "PUT", "/v1/var/leader"+operation, other, 409)
	}
	expectAnswer(t, agent, "DELETE", "/v1/var/leader", "", 409)
	expectAnswer(t, agent, "PUT", "/v1/var/leader?lock-acquire", mine, 200, held.LockID())
	expectAnswer(t, agent, "PUT", "/v1/var/short?lock-acquire", `{"Lock": {"TTL": "1s"}}`, 400, "between 10 seconds")
	agent.Restart()
	expectAnswer(t, agent, "PUT", "/v1/var/leader?lock-renew", mine, 200)

	journal := filepath.Join(harness.Dir(t), "journal")
	script := fmt.Sprintf("echo in >>%[1]s; sleep 0.2; echo out >>%[1]s", journal)
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() { agent.Run("var", "lock", "-backoff", "20ms", "turns", script) })
	}
	all.Wait()
	agent.Nomad("var", "lock", "turns", script)
	if turns, _ := os.ReadFile(journal); string(turns) != strings.Repeat("in\nout\n", 4) {
		t.Errorf("the holders went %q", turns)
	}

	testkit.Eventually(t, "the lock to expire", func() error { return agent.Try(http.MethodPut, "/v1/var/leader?lock-acquire", "{}", nil) })
	expectAnswer(t, agent, "PUT", "/v1/var/leader?lock-renew", mine, 409)
	expectAnswer(t, agent, "GET", "/v1/var/leader", "", 200, `"v":"kept"`)
}

func TestVariablesAreSealedOnDiskAndOutliveTheirKeys(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	setItem(agent, "nomad/jobs/app", "hunter2")
	agent.Submit(groupJob("app", "service", scriptTask("t", "wc -c <secrets/v"+thenIdle, templateBlock("secrets/v", itemOf("nomad/jobs/app")))))
	id := agent.WaitRunning("app", 1)[0].ID
	var keys []nomad.RootKeyMeta
	agent.Get("/v1/operator/keyring/keys", &keys)
	first := "/v1/operator/keyring/key/" + keys[0].KeyID
	expectAnswer(t, agent, "DELETE", first, "", 500, "active root key")

	agent.Nomad("operator", "root", "keyring", "rotate", "-now")
	expectAnswer(t, agent, "DELETE", first, "", 500, "nomad/jobs/app", "-full")
	agent.Must("operator", "root", "keyring", "rotate", "-now", "-full")
	agent.Restart()
	agent.Must("job", "stop", "-detach", "app")
	agent.WaitStatus("app", "complete", 1)
	awaitOutput(t, agent, id, "t", "7") // a new key is no change to the task
	expectAnswer(t, agent, "DELETE", first, "", 200)
	agent.Restart()
	expectAnswer(t, agent, "GET", "/v1/var/nomad/jobs/app", "", 200, "hunter2")
	if found := harness.Exec(t, nil, "", "grep", "-rl", "--devices=skip", "hunter2", agent.DataDir); found.Code != 1 {
		t.Errorf("the secret is on the disk: %s", found.Output())
	}
}
