package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// serveHealth answers HTTP and gRPC checks on a port, by the HTTP status that it is given.
func serveHealth(t *testing.T, port int, secure bool, status *atomic.Int32) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path == "/grpc.health.v1.Health/Check":
			serving := map[bool]byte{true: 1, false: 2}[status.Load() == 200 && strings.HasSuffix(string(body), "shop.Cart")]
			w.Header().Set("Trailer", "Grpc-Status")
			_, _ = w.Write([]byte{0, 0, 0, 0, 2, 8, serving})
			w.Header().Set("Grpc-Status", "0")
		case r.URL.Path == "/strict" && fmt.Sprint(r.Method, " ", r.Host, " ", r.Header.Get("Index"), " ", string(body)) != "POST shop.test 0 ping":
			w.WriteHeader(http.StatusBadRequest)
		default:
			w.WriteHeader(int(status.Load()))
		}
	}))
	listener, err := net.Listen("tcp", fmt.Sprint(":", port))
	testkit.Must(t, err)
	server.Listener.Close()
	server.Listener, server.EnableHTTP2 = listener, true
	if secure {
		server.StartTLS()
	} else {
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetHTTP1(true)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
	}
	t.Cleanup(server.Close)
}

func checkBlock(name string, settings ...string) string {
	return fmt.Sprintf("check {\nname = %q\ninterval = \"1s\"\ntimeout = \"10s\"\n%s\n}", name, strings.Join(settings, "\n"))
}

func TestEveryKindOfCheckFollowsItsTarget(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	var status atomic.Int32
	status.Store(200)
	serveHealth(t, 7001, false, &status)
	serveHealth(t, 7002, true, &status)
	agent := harness.Start(t, harness.Options{})
	const grpc, secure = "type = \"grpc\"\ngrpc_service = \"shop.Cart\"", "port = \"tls\"\ntls_skip_verify = true"
	agent.Submit(groupJob("shop", "service", "network {\nport \"plain\" { static = 7001 }\nport \"tls\" { static = 7002 }\n}", scriptTask("t", "touch local/well; exec sleep 600",
		"service {\nname = \"shop\"\nport = \"plain\"",
		checkBlock("http", `type = "http"`, `path = "/strict"`, `method = "POST"`, `body = "ping"`, "header {\nHost = [\"shop.test\"]\nIndex = [\"${NOMAD_ALLOC_INDEX}\"]\n}"),
		checkBlock("https", `type = "http"`, `path = "/"`, `protocol = "https"`, secure),
		checkBlock("untrusted", `type = "http"`, `path = "/"`, `protocol = "https"`, `port = "tls"`),
		checkBlock("grpc", grpc), checkBlock("grpcs", grpc, secure, "grpc_use_tls = true"), checkBlock("tcp", `type = "tcp"`),
		checkBlock("script", `type = "script"`, `command = "test"`, `args = ["-e", "${NOMAD_TASK_DIR}/well"]`), "}")))
	id := agent.WaitRunning("shop", 1)[0].ID
	expect := func(want string) {
		t.Helper()
		awaitText(t, func() string {
			var checks []struct{ Name, Status string }
			agent.Get("/v1/health/checks/shop", &checks)
			return fmt.Sprint(checks)
		}, want)
	}
	expect("{http passing} {https passing} {untrusted critical} {grpc passing} {grpcs passing} {tcp passing} {script passing}")
	status.Store(429)
	agent.Must("alloc", "exec", id, "rm", "local/well")
	expect("{http warning} {https warning} {untrusted critical} {grpc critical} {grpcs critical} {tcp passing} {script warning}")
	harness.Contains(t, agent.Nomad("alloc", "checks", id), "certificate", "not SERVING", "429")
}

func TestOnUpdateSaysWhichChecksARolloutWaitsFor(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	cases := []struct {
		onUpdate string
		exit     int
		want     string
	}{{"require_healthy", 1, "failed"}, {"ignore_warnings", 1, "successful"}, {"ignore_warnings", 2, "failed"}, {"ignore", 2, "successful"}}
	for i, c := range cases {
		deadline := map[string]string{"failed": "2s", "successful": "1m"}[c.want]
		agent.Submit(groupJob(fmt.Sprint("job", i), "service", "update {\nmin_healthy_time = \"10ms\"\nhealthy_deadline = \""+deadline+"\"\nprogress_deadline = \"0s\"\n}",
			scriptTask("t", "exec sleep 600", "service {\nname = \"web\"",
				checkBlock("c", `type = "script"`, `command = "sh"`, fmt.Sprintf(`args = ["-c", "exit %d"]`, c.exit), fmt.Sprintf("on_update = %q", c.onUpdate)), "}")))
	}
	for i, c := range cases {
		awaitText(t, bodyOf(agent, fmt.Sprint("/v1/job/job", i, "/deployment")), `"Status":"`+c.want+`"`)
	}
}

func TestCheckRestartRestartsOnlyTheTaskThatItNames(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	agent.Submit(groupJob("app", "service", restartSoon, scriptTask("sick", "touch local/well; echo up"+thenIdle), scriptTask("other", "echo up"+thenIdle), "service {\nname = \"app\"",
		checkBlock("alive", `type = "script"`, `task = "sick"`, `command = "test"`, `args = ["-e", "local/well"]`, "check_restart {\nlimit = 2\ngrace = \"1s\"\n}"), "}"))
	id := agent.WaitRunning("app", 1)[0].ID
	awaitText(t, bodyOf(agent, "/v1/service/app?passing=true"), id)
	agent.Must("alloc", "exec", "-task", "sick", id, "rm", "local/well")
	awaitOutput(t, agent, id, "sick", "up", "up")
	awaitText(t, eventsOf(agent, "app"), `Restart Signaled: healthcheck: check "alive" unhealthy`)
	awaitText(t, bodyOf(agent, "/v1/service/app?passing=true"), id)
	var alloc nomad.Allocation
	agent.Get("/v1/allocation/"+id, &alloc)
	if alloc.TaskStates["other"].Restarts != 0 {
		t.Errorf("the other task was restarted:\n%s", eventsOf(agent, "app")())
	}
}
