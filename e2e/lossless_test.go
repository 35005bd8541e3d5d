//go:build linux && long

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

// steadyLoad asks without a pause, on new connections and so with no retry.
type steadyLoad struct {
	mu       sync.Mutex
	answers  int
	failures []string
}

func startLoad(t *testing.T, url string, dial func() (net.Conn, error)) *steadyLoad {
	load := &steadyLoad{}
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return dial() },
	}}
	ask := func() error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return harness.Want(err == nil && strings.HasPrefix(string(body), "page"), "%s: %q, %v", response.Status, body, err)
	}
	testkit.Eventually(t, "a first answer", ask)
	var callers sync.WaitGroup
	t.Cleanup(callers.Wait)
	for range 2 {
		callers.Go(func() {
			for end := time.Now().Add(20 * time.Minute); t.Context().Err() == nil && time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
				err := ask()
				load.mu.Lock()
				load.answers++
				if err != nil {
					load.failures = append(load.failures, time.Now().Format(time.TimeOnly)+" "+err.Error())
				}
				load.mu.Unlock()
			}
		})
	}
	return load
}

func (l *steadyLoad) through(t *testing.T, operation string, do func()) {
	t.Helper()
	do()
	l.mu.Lock()
	defer l.mu.Unlock()
	t.Logf("%s: %d of %d requests failed", operation, len(l.failures), l.answers)
	if len(l.failures) > 0 || l.answers == 0 {
		t.Errorf("%s lost requests: %v", operation, l.failures[:min(5, len(l.failures))])
	}
	l.answers, l.failures = 0, nil
}

// awaitRest waits until a job has so many allocations, all healthy and with none on its way out, whose index.html has a text.
func awaitRest(t *testing.T, agent *harness.Agent, jobID string, count int, text string) (nodes string) {
	t.Helper()
	var why error
	for end := time.Now().Add(5 * time.Minute); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		var allocs []struct {
			ID, NodeName, ClientStatus string
			DeploymentStatus           *struct{ Healthy *bool }
		}
		agent.Get("/v1/job/"+jobID+"/allocations", &allocs)
		ready, present := 0, 0
		nodes = ""
		for _, a := range allocs {
			if a.ClientStatus == "complete" {
				continue
			}
			present++
			whole := bodyOf(agent, "/v1/allocation/"+a.ID)()
			busy := strings.Contains(whole, `"Turn":{`) || strings.Contains(whole, `"Move":{`)
			page, _ := agent.Send("GET", "/v1/client/fs/cat/"+a.ID+"?path=t/local/index.html", nil)
			if a.DeploymentStatus != nil && a.DeploymentStatus.Healthy != nil && !busy && strings.Contains(page.Body, text) {
				ready, nodes = ready+1, nodes+a.NodeName+" "
			}
		}
		verdict := bodyOf(agent, "/v1/job/"+jobID+"/why")()
		why = harness.Want(ready == count && present == count && strings.Contains(verdict, `"healthy"`), "%d of %d: %s", ready, present, verdict)
		if why == nil {
			return nodes
		}
	}
	t.Fatal(why)
	return ""
}

// slowTask takes three seconds to start, and a fifth of one for each request. Its signal cuts those that are open.
func slowTask(driver, listen, version string) string {
	return shellTask("t", driver, "sleep 3; exec busybox httpd -f -p "+listen+" -h $NOMAD_TASK_DIR", "", strings.Join([]string{
		`kill_signal = "SIGTERM"`,
		templateBlock("local/index.html", "page "+version+" "+itemOf("nomad/jobs/web")),
		templateBlock("local/cgi-bin/slow", "#!/bin/sh\nsleep 0.2\nprintf 'Content-Type: text/plain\\r\\n\\r\\npage'", `perms = "755"`),
	}, "\n"))
}

func TestNoChangeLosesARequestThroughTheMesh(t *testing.T) {
	for count, surge := range map[int]string{3: "", 1: "max_surge = 1"} {
		t.Run(fmt.Sprint(count, "-replicas"), func(t *testing.T) {
			sealed.Need(t, "busybox", "nft")
			if harness.Enter(t) {
				changeEveryWay(t, count, surge)
			}
		})
	}
}

func changeEveryWay(t *testing.T, count int, surge string) {
	front, backs := harness.Start(t, harness.Options{Name: "front"}), map[string]*harness.Agent{}
	for _, name := range []string{"back1", "back2"} {
		backs[name] = harness.Start(t, harness.Options{Name: name, ClientOnly: true, Host: harness.NewHost(t), Join: []*harness.Agent{front}})
	}
	onFront := func(operator string) string {
		return "constraint {\nattribute = \"${node.unique.name}\"\noperator = \"" + operator + "\"\nvalue = \"front\"\n}"
	}
	job := func(version string) string {
		pace := "{\nmin_healthy_time = \"1s\"\n" + surge + "\n}"
		return groupJob("web", "service", fmt.Sprint("count = ", count), onFront("!="), "update "+pace, "migrate "+pace,
			"affinity {\nattribute = \"${meta.best}\"\nvalue = \"yes\"\n}", `network { mode = "bridge" }`, `service {
				name = "web"
				port = 8080
				connect {
					sidecar_service {}
				}
				check {
					type     = "http"
					path     = "/"
					expose   = true
					interval = "1s"
					timeout  = "10s"
				}
			}`, slowTask("exec", "127.0.0.1:8080", version))
	}
	setItem(front, "nomad/jobs/web", "first")
	front.Submit(job("v1"))
	front.Submit(clientJob(onFront("="), "web"))
	caller := front.WaitRunning("app", 1)[0].ID
	rest := func(text string) string { return awaitRest(t, front, "web", count, text) }
	rest("v1")
	load := startLoad(t, "http://web/cgi-bin/slow", func() (net.Conn, error) { return dialFrom(front, caller, "127.0.0.1:7000") })

	load.through(t, "a rollout", func() {
		front.Submit(job("v2"))
		rest("v2")
	})
	load.through(t, "a revert", func() {
		front.Must("job", "revert", "-detach", "web", "0")
		rest("v1")
	})
	var nodes string
	load.through(t, "a restart with -reschedule", func() {
		front.Must("job", "restart", "-detach", "-reschedule", "web")
		nodes = rest("v1")
		harness.Contains(t, front.Must("job", "restart", "-monitor", "web"), "successfully")
	})
	drained := backs[strings.Fields(nodes)[0]]
	load.through(t, "a drain", func() {
		harness.Contains(t, front.Must("node", "drain", "-enable", "-detach", drained.NodeID()), "moves to back")
		if nodes := rest("v1"); strings.Contains(nodes, drained.Name) {
			t.Errorf("it is still on %s", nodes)
		}
	})
	load.through(t, "a rebalance", func() {
		front.Must("node", "drain", "-disable", drained.NodeID())
		front.Must("node", "meta", "apply", "-node-id", drained.NodeID(), "best=yes")
		awaitText(t, func() string { return front.Must("rebalance", "-dry-run") }, "moves to "+drained.Name)
		if count == 1 {
			front.Must("operator", "scheduler", "set-config", "-rebalance-interval", "10s")
			awaitText(t, func() string { return front.Must("rebalance", "-dry-run") }, "Nothing to move")
		} else {
			front.Must("rebalance")
		}
		harness.Contains(t, rest("v1"), drained.Name)
		harness.Contains(t, front.Must("rebalance"), "Nothing to move")
	})
	if count == 1 {
		return
	}
	load.through(t, "a restart", func() {
		front.Must("job", "restart", "-detach", "web")
		rest("v1")
		harness.Contains(t, front.Must("job", "restart", "-monitor", "web"), "successfully")
	})
	load.through(t, "a restart by Nomad's command", func() { front.Nomad("job", "restart", "-yes", "web") })
	load.through(t, "a template's restart", func() {
		setItem(front, "nomad/jobs/web", "second")
		awaitText(t, bodyOf(front, "/v1/job/web/allocations"), "Template with change_mode restart")
		rest("second")
	})
	load.through(t, "a scale-down", func() {
		front.Must("job", "scale", "-detach", "web", "1")
		awaitRest(t, front, "web", 1, "second")
	})
}

// Traefik's Nomad provider reads no health, and hears of a change only when it next asks.
func TestNoChangeLosesARequestBehindTraefik(t *testing.T) {
	sealed.Need(t, "traefik", "busybox")
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	harness.Spawn(t, nil, "traefik", "--providers.nomad.endpoint.address="+agent.URL, "--providers.nomad.refreshInterval=1s",
		"--entrypoints.web.address=127.0.0.1:8000", "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false")
	job := func(version string) string {
		return groupJob("web", "service", "count = 3", `shutdown_delay = "6s"`, `update { min_healthy_time = "1s" }`,
			"network {\nport \"http\" {}\n}", `service {
				name     = "web"
				port     = "http"
				provider = "nomad"
				check {
					type     = "tcp"
					interval = "5s"
					timeout  = "1s"
				}
			}`, slowTask("raw_exec", "$NOMAD_PORT_http", version))
	}
	setItem(agent, "nomad/jobs/web", "first")
	agent.Submit(job("v1"))
	awaitRest(t, agent, "web", 3, "v1")
	load := startLoad(t, "http://web/cgi-bin/slow", func() (net.Conn, error) { return net.Dial("tcp", "127.0.0.1:8000") })
	load.through(t, "a restart", func() {
		agent.Must("job", "restart", "-detach", "web")
		awaitRest(t, agent, "web", 3, "v1")
	})
	load.through(t, "a template's restart", func() {
		setItem(agent, "nomad/jobs/web", "second")
		awaitText(t, bodyOf(agent, "/v1/job/web/allocations"), "Template with change_mode restart")
		awaitRest(t, agent, "web", 3, "second")
	})
	load.through(t, "a rollout", func() {
		agent.Submit(job("v2"))
		awaitRest(t, agent, "web", 3, "v2")
	})
}
