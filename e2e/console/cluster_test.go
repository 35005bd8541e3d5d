package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"caravan/e2e/harness"
	"caravan/internal/link/pki"
	"caravan/internal/testkit"
)

func TestAnyAgentServesTheConsoleAndItOutlastsTheLeader(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// The grace is long enough that a busy machine does not lose the node before it is killed.
	const heartbeats = "server {\nmin_heartbeat_ttl = \"1s\"\nheartbeat_grace = \"15s\"\n}"
	first := harness.New(t, harness.Options{Name: "first", ServerOnly: true, Expect: 2, Config: heartbeats})
	first.Launch()
	second := harness.New(t, harness.Options{Name: "second", ServerOnly: true, Expect: 2, Join: []*harness.Agent{first}})
	second.Reconfigure("ui { enabled = false }\n" + heartbeats)
	second.Launch()
	node := harness.Start(t, harness.Options{Name: "worker", ClientOnly: true, Join: []*harness.Agent{first}})
	if answer := second.Do(http.MethodGet, "/ui/", nil); answer.Status != http.StatusNotFound {
		t.Errorf("with ui.enabled off, the answer is %d", answer.Status)
	}

	// An agent that is no server passes on events, logs and the terminal.
	b := newBrowser(t, node)
	b.open(node.URL+"/", "No jobs yet", "Live")
	node.Submit(scripted("clock", quick, "echo tick; exec sleep 3600", 32))
	b.click("clock")
	clock := node.WaitRunning("clock", 1)[0].ID
	b.click(clock[:8])
	b.click("Logs")
	b.see("tick")
	b.click("Terminal")
	b.click("Connect")
	b.enter("echo $((6 * 7))x")
	b.see("42x")

	b.open(first.URL+"/ui/", "Nothing needs attention")
	node.Kill()
	b.see("This node has stopped sending heartbeats", "1 out of reach")
	b.visit("allocations/"+clock, "whether it still runs is not known")
	b.await(`document.querySelector("h2 .badge").textContent === "Unknown" && !document.querySelector(".chart")`)

	// With no leader, what a server knows can still be read.
	b.expectError(`status of 5\d\d`)
	second.Kill()
	b.open(first.URL+"/ui/", "There is no leader", "clock")
	b.photograph("overview-leaderless")
	b.click("Servers")
	b.see("second.global", "health cannot be read")

	// A Stop that waits for a leader, and is cancelled, is not carried out once there is one.
	b.open(first.URL + "/ui/jobs/clock@default")
	b.click("Stop")
	b.see("Stop clock, version 0?")
	b.click("Stop")
	b.answer("Cancel")
	second.Restart()
	first.Submit(scripted("marker", nightly, "true", 32))
	if job := readJob(first, "clock"); job.Stop {
		t.Errorf("the job is now %+v", job)
	}
}

// behindTLS returns the address of a proxy in front of an agent.
func behindTLS(t *testing.T, agent *harness.Agent, passesSockets bool) string {
	target, err := url.Parse(agent.URL)
	testkit.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !passesSockets {
			r.Header.Del("Upgrade")
		}
		proxy.ServeHTTP(w, r)
	}))
	front.EnableHTTP2 = true
	front.StartTLS()
	t.Cleanup(front.Close)
	t.Cleanup(front.CloseClientConnections)
	return front.URL
}

func TestBehindAProxyThePageStaysLiveThroughAChangeOfLeader(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	var servers []*harness.Agent
	for i := range 3 {
		server := harness.New(t, harness.Options{Name: fmt.Sprint("s", i), ServerOnly: true, Expect: 3, Join: servers})
		server.Launch()
		servers = append(servers, server)
	}
	node := harness.Start(t, harness.Options{ClientOnly: true, Join: servers})
	node.Submit(scripted("clock", quick, "for i in $(seq 3600); do echo tick $(cat local/word 2>&1); sleep 1; done", 32))
	alloc := node.WaitRunning("clock", 1)[0]
	secure, withoutSockets := behindTLS(t, node, true), behindTLS(t, node, false)
	b := newBrowser(t, node)
	b.expectError(`status of 5\d\d|WebSocket`)
	b.open(secure+"/ui/jobs/clock@default/logs", "tick", "Live")

	var dead *harness.Agent
	testkit.Eventually(t, "a leader", func() error {
		var leader string
		err := node.Try(http.MethodGet, "/v1/status/leader", nil, &leader)
		for _, server := range servers {
			if server.RPC == leader {
				dead = server
			}
		}
		return harness.Want(dead != nil, "it is %q: %v", leader, err)
	})
	dead.Kill()
	testkit.Eventually(t, "the task to be reached", func() error {
		result := node.Run("alloc", "exec", "-i=false", alloc.ID, "sh", "-c", "echo afterwards >local/word")
		return harness.Want(result.Output() == "", "%s", result.Output())
	})
	b.see("tick afterwards", "Live")

	// The keyboard alone reaches the servers' page, and stops the job.
	b.keys("gr")
	b.row("Failed", "s ago")
	b.keys("/")
	b.await(`document.activeElement.role === "combobox"`)
	b.keys("clock")
	b.await(`document.querySelector("[aria-selected=true]")?.textContent.startsWith("clock")`)
	b.keys(kb.Enter)
	b.see("1 of 1 allocation running")
	b.await(`document.activeElement.matches("main") && `+control, "Restart")
	b.keys(strings.Repeat(kb.Tab, 4) + kb.Enter)
	b.see("Stop clock, version 0?")
	b.keys(kb.Tab + kb.Tab + kb.Enter)
	b.see("Its definition and history are kept")

	b.visit("events?kind=server", fmt.Sprintf("Server s%d is lost", slices.Index(servers, dead)))

	b.open(withoutSockets+"/ui/jobs", "Stopped", "Not live")
	node.Submit(scripted("latecomer", nightly, "true", 32))
	b.see("latecomer")
}

func TestAnotherRegionIsShownAndChanged(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	ca, err := pki.NewCA(pki.CAOptions{Lifetime: time.Hour})
	testkit.Must(t, err)
	settings := func(region string) string {
		pair, err := ca.Issue(pki.Leaf{Names: []string{pki.Name("server", region)}, Lifetime: time.Hour})
		testkit.Must(t, err)
		return fmt.Sprintf(`region = %q
			server { authoritative_region = "east" }
			tls { rpc = true, verify_server_hostname = true, ca_file = %q, cert_file = %q, key_file = %[3]q }`,
			region, harness.File(t, "ca.pem", string(ca.CertificatePEM)), harness.File(t, "own.pem", string(pair.CertificatePEM)+string(pair.KeyPEM)))
	}
	east := harness.Start(t, harness.Options{Name: "e", ServerOnly: true, Config: settings("east")})
	west := harness.Start(t, harness.Options{Name: "w", Expect: 1, Join: []*harness.Agent{east}, Config: settings("west")})
	b := newBrowser(t, east)
	b.open("", "No jobs yet")
	b.choose("[aria-label=Region]", "west")
	b.see("Nothing runs here")
	b.click("Jobs")
	west.Submit(scripted("far", quick, "echo far away; exec sleep 3600", 32))
	b.click("far")
	b.click("Logs")
	b.see("far away")
	b.await(`location.search === "?region=west"`)
	b.confirm("Stop")
	west.WaitRunning("far", 0)

	// A region's copy of a shared object has an index of its own.
	east.Must("namespace", "apply", "team")
	b.open("namespaces?search=team&region=west")
	b.click("Edit")
	b.fill("[name=description]", "from the west")
	b.answer("Save")
	harness.Contains(t, east.Must("namespace", "list"), "from the west")
}
