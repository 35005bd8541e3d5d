// Package access tests who gets in: ACLs, logins, TLS, browsers and limits.
package access

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func TestMain(m *testing.M) { harness.Main(m) }

const aclsOn = "acl { enabled = true }\n"

// startGuarded starts an agent with ACLs, spoken to with a management token.
func startGuarded(t *testing.T, config string) *harness.Agent {
	a := harness.Start(t, harness.Options{Config: aclsOn + config})
	a.Bootstrap()
	return a
}

// grant stores a policy, and returns a token that has it.
func grant(a *harness.Agent, name, rules string) (token nomad.ACLToken) {
	a.Put("/v1/acl/policy/"+name, nomad.ACLPolicy{Name: name, Rules: rules}, nil)
	a.Put("/v1/acl/token", nomad.ACLToken{Name: name, Type: "client", Policies: []string{name}}, &token)
	return token
}

// shellJob runs a script, and then stays.
func shellJob(namespace, name, script, taskExtras string) string {
	return fmt.Sprintf(`job %q {
  namespace = %q
  group "g" {
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", %q]
      }
      %s
    }
  }
}`, name, namespace, script+"; exec sleep 3600", taskExtras)
}

// firstLine waits for a job's task to print, and returns its allocation's ID and the line.
func firstLine(t *testing.T, a *harness.Agent, job string) (allocID, line string) {
	t.Helper()
	allocID = a.WaitRunning(job, 1)[0].ID
	testkit.Eventually(t, "a line from "+job, func() error {
		var whole bool
		line, _, whole = strings.Cut(a.Logs(allocID, "t", "stdout"), "\n")
		return harness.Want(whole, "there is only %q", line)
	})
	return allocID, line
}

func wantStatus(t *testing.T, a *harness.Agent, status int, request string, body any, headers ...string) harness.Response {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	answer := a.Do(method, path, body, headers...)
	if answer.Status != status {
		t.Fatalf("%s: got %d (%s), want %d", request, answer.Status, answer.Body, status)
	}
	return answer
}

const (
	ok     = http.StatusOK
	denied = http.StatusForbidden
)
