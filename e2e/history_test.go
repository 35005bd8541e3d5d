package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/model/history"
	"caravan/internal/testkit"
)

// inbox is a receiver on loopback that keeps the bodies posted to it.
type inbox struct {
	*httptest.Server
	mu     sync.Mutex
	bodies []string
}

func newInbox(t *testing.T) *inbox {
	in := &inbox{}
	in.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		in.mu.Lock()
		defer in.mu.Unlock()
		in.bodies = append(in.bodies, string(body))
	}))
	t.Cleanup(in.Close)
	return in
}

// with returns the bodies that hold a text.
func (in *inbox) with(text string) []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(in.bodies), func(body string) bool { return !strings.Contains(body, text) })
}

func (in *inbox) all() string { return strings.Join(in.with(""), "\n") }

func outputOf(agent *harness.Agent, args ...string) func() string {
	return func() string { return agent.Run(args...).Output() }
}

const (
	measureOften = "client {\nmeasurements { interval = \"1s\" }\n}\n"
	noSecondTry  = "restart {\nattempts = 0\nmode = \"fail\"\n}\nreschedule {\nattempts = 0\nunlimited = false\n}"
)

func TestTheNightIsFoundFromTheCommandLineAlone(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	ops := newInbox(t)
	server := harness.Start(t, harness.Options{
		ServerOnly: true, Config: fmt.Sprintf("server {\nalert_after = \"1s\"\nnotify \"ops\" { url = %q }\n}", ops.URL+"/hush-hook"),
	})
	node := harness.Start(t, harness.Options{ClientOnly: true, Join: []*harness.Agent{server}, Config: measureOften})
	// It waits for a file, so that the test can first see it measured at rest.
	const script = `echo serving; [ $CACHE = on ] || exec sleep 600; until [ -e $NOMAD_ALLOC_DIR/go ]; do sleep 0.1; done; ` +
		`echo filling the cache; exec tail /dev/zero`
	shop := func(cache string) string {
		return harness.File(t, "shop.hcl", groupJob("shop", "service", noSecondTry, "update { max_parallel = 0 }",
			scriptTask("app", script, fmt.Sprintf("env { CACHE = %q }", cache))))
	}
	server.Must("job", "run", "-detach", shop("off"))
	first := server.WaitRunning("shop", 1)[0].ID
	awaitOutput(t, node, first, "app", "serving")
	server.Must("job", "run", "-detach", "-message", "turn the cache on", shop("on"))
	server.WaitStatus("shop", "complete", 1)
	doomed := server.WaitRunning("shop", 1)[0].ID
	testkit.Eventually(t, "three seconds of it at rest", func() error {
		var m history.Measurements
		server.Get("/v1/measurements?since=1m&alloc="+doomed, &m)
		steps := 0
		for _, s := range m.Series {
			_, _, steps = s.Of(history.Memory).Summary()
		}
		return harness.Want(steps >= 3, "%d steps are measured", steps)
	})
	began := time.Now()
	testkit.Must(t, os.WriteFile(filepath.Join(node.DataDir, "alloc", doomed, "alloc", "go"), nil, 0o644))
	server.WaitStatus("shop", "failed", 1)
	ended := time.Now()

	server.Submit(strings.Replace(groupJob("nightly", "batch", noSecondTry, scriptTask("dump", "echo dumping; echo the disk is full >&2; exit 3")),
		"group ", "periodic { crons = [\"0 0 29 2 *\"] }\ngroup ", 1))
	server.Must("job", "periodic", "force", "-detach", "nightly")
	awaitText(t, ops.all, `"JobID":"shop"`, `"JobID":"nightly"`)
	awaitText(t, outputOf(server, "top", "shop"), "to 32 MiB")
	server.Must("job", "stop", "-detach", "shop")
	awaitText(t, ops.all, `was stopped`)
	testkit.Eventually(t, "everything to be collected", func() error {
		server.Must("system", "gc")
		left, _ := os.ReadDir(filepath.Join(node.DataDir, "alloc"))
		left = slices.DeleteFunc(left, func(entry os.DirEntry) bool { return len(entry.Name()) != len(first) })
		allocs := server.Do("GET", "/v1/allocations", nil).Body
		return harness.Want(len(left) == 0 && allocs == "[]", "the node has %v, and the server %s", left, allocs)
	})
	server.Restart()
	node.Restart()

	var events []history.Event
	testkit.Must(t, json.Unmarshal([]byte(server.Must("events", "-job", "shop", "-kind", "crash", "-json")), &events))
	if len(events) != 1 || events[0].Time < began.UnixNano() || events[0].Time > ended.UnixNano() || *events[0].Version != 1 {
		t.Fatalf("the crash between %s and %s is told as %+v", began, ended, events)
	}
	harness.Contains(t, server.Must("events", "-since", "1h"), time.Unix(0, events[0].Time).Format(time.RFC3339), "more than its memory",
		"version 1: g/app: Env[CACHE] changed", `"turn the cache on"`, "anonymous at", "task dump exited with code 3", "the run failed")
	logs := awaitText(t, outputOf(server, "job", "logs", "-timestamps", "shop"), "filling")
	lines := `^\S+ ` + first[:8] + ` app \| serving\n\S+ ` + doomed[:8] + ` app \| serving\n(\S+) ` + doomed[:8] + ` app \| filling the cache\n$`
	found := regexp.MustCompile(lines).FindStringSubmatch(logs)
	if found == nil {
		t.Fatalf("the logs are:\n%s", logs)
	}
	if at, err := time.Parse(time.RFC3339, found[1]); err != nil || at.Before(began.Truncate(time.Millisecond)) || at.After(ended) {
		t.Errorf("the last line has the time %s: %v", found[1], err)
	}
	harness.Contains(t, server.Must("job", "logs", "-since", "1h", "-grep", "disk", "nightly"), "dump | the disk is full")
	harness.Contains(t, server.Must("top", "-since", "1m", "shop"), "rose from", "to 32 MiB", "memory is too small")
	if got := server.Run("why", "-exit-code", "nightly"); got.Code != 2 || !strings.Contains(got.Stdout, "the disk is full") {
		t.Errorf("why gives %+v", got)
	}

	// An alert that comes now shows that the new leader has looked at every job.
	server.Submit(groupJob("later", "batch", noSecondTry, scriptTask("t", "exit 1")))
	awaitText(t, ops.all, `"JobID":"later"`)
	for job, cause := range map[string]string{"shop": "Raise resources.memory", "nightly": "exited with code 3"} {
		alerts := ops.with(fmt.Sprintf(`"JobID":%q`, job))
		alerts = slices.DeleteFunc(alerts, func(body string) bool { return !strings.Contains(body, `"Status":"firing"`) })
		if len(alerts) != 1 || !strings.Contains(alerts[0], cause) {
			t.Errorf("the alerts for %s are %q", job, alerts)
		}
	}
	if leaked := append(ops.with("the disk is full"), ops.with("filling the cache")...); len(leaked) > 0 {
		t.Errorf("an alert holds a line of a log: %s", leaked)
	}
	harness.Contains(t, server.Must("notify", "test"), "ops: delivered")

	archive := filepath.Join(harness.Dir(t), "report.tar.gz")
	server.Must("operator", "debug", "-duration", "100ms", "-output", archive)
	report := harness.Must(t, "tar", "-xzOf", archive)
	harness.Contains(t, report, "more than its memory", node.Name)
	for _, secret := range []string{"hush-hook", "the disk is full"} {
		if strings.Contains(report, secret) {
			t.Errorf("the report holds %q", secret)
		}
	}
}

func TestLogsAreMergedOverNodesAndServers(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	one := harness.Start(t, harness.Options{})
	other := harness.Start(t, harness.Options{Join: []*harness.Agent{one}})
	far := harness.Start(t, harness.Options{ClientOnly: true, Join: []*harness.Agent{one}})
	one.Submit(groupJob("talk", "system", scriptTask("t", "echo hello; touch $NOMAD_TASK_DIR/say; exec tail -f $NOMAD_TASK_DIR/say >&2")))
	allocs := map[string]string{}
	for _, a := range one.WaitRunning("talk", 3) {
		allocs[a.NodeName] = a.ID
	}
	follower := harness.Spawn(t, other.Env(), harness.Binary(), "job", "logs", "-f", "-stderr", "talk")
	var want string
	say := func(on *harness.Agent, text string) {
		testkit.Eventually(t, "the task's file", func() error {
			file, err := os.OpenFile(filepath.Join(on.DataDir, "alloc", allocs[on.Name], "t/local/say"), os.O_WRONLY|os.O_APPEND, 0)
			if err == nil {
				_, err = file.WriteString(text + "\n")
				_ = file.Close()
			}
			return err
		})
		want += allocs[on.Name][:8] + " t | " + text + "\n"
		follower.WaitLog(text)
	}
	for i, on := range []*harness.Agent{far, one, other, far, other, one} {
		say(on, fmt.Sprint("line ", i))
	}
	if got := other.Must("job", "logs", "-grep", "^line", "talk"); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	if got := far.Must("job", "logs", "-n", "2", "talk"); got != strings.Join(strings.SplitAfter(want, "\n")[4:], "") {
		t.Errorf("the last two lines are:\n%s", got)
	}

	far.Signal(syscall.SIGSTOP)
	got := other.Run("job", "logs", "talk")
	far.Signal(syscall.SIGCONT)
	if got.Code != 1 || !strings.Contains(got.Stderr, far.Name) || !strings.Contains(got.Stdout, "line 5") {
		t.Errorf("with a frozen node: %+v", got)
	}
	far.Restart()
	say(far, "line 6")
	other.Restart()
	say(one, "line 7")
	if got := regexp.MustCompile(`(?m)^(The logs on .*|Node .* is back\.)\n`).ReplaceAllString(follower.Log(), ""); got != want {
		t.Errorf("the follower has:\n%swant:\n%s", got, want)
	}
}

func TestEachDiagnosisIsTheRightOne(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})

	// The wait for the old allocation is no failure, and is not counted against the new one. The other cases run meanwhile.
	patient := func(script, deadline string) string {
		update := fmt.Sprintf("shutdown_delay = \"7s\"\nupdate {\nmin_healthy_time = \"100ms\"\nhealthy_deadline = %q\n}", deadline)
		return groupJob("patient", "service", update, "service {\nprovider = \"nomad\"\nname = \"patient\"\n}", scriptTask("t", script))
	}
	agent.Must("job", "run", harness.File(t, "patient.hcl", patient("exec sleep 600", "1m")))
	agent.Submit(patient("exec sleep 601", "6s"))
	harness.Contains(t, awaitText(t, outputOf(agent, "why", "patient"), "whose place it takes"), "is waiting")

	const waits = "restart {\nattempts = 5\ndelay = \"5m\"\n}"
	agent.Submit(groupJob("two", "service", "count = 2", waits,
		scriptTask("t", "if [ $NOMAD_ALLOC_INDEX = 0 ]; then echo bad config; exit 3; fi; exec tail /dev/zero")))
	awaitText(t, outputOf(agent, "why", "two"), "exited with code 3", "bad config", "job logs -namespace default", "more than its memory")

	agent.Submit(groupJob("worker", "batch", noSecondTry, scriptTask("t", "tail /dev/zero; echo no config >&2; exit 3")))
	awaitText(t, outputOf(agent, "why", "worker"), "exited with code 3, some time after one of its processes was killed")
	harness.Contains(t, agent.Must("events", "-job", "worker"), "exited with code 3")
	agent.Must("job", "stop", "-purge", "-detach", "worker")
	harness.Contains(t, agent.Run("job", "history", "worker").Output(), "events -namespace default -job worker")

	agent.Must("namespace", "apply", "prod")
	const check = "service {\nprovider = \"nomad\"\nname = \"slow\"\nport = \"http\"\ncheck {\ntype = \"http\"\npath = \"/\"\ninterval = \"1s\"\ntimeout = \"1s\"\n}\n}"
	var mu sync.Mutex
	status, reason := http.StatusServiceUnavailable, "warming up"
	answer := func(code int, text string) {
		mu.Lock()
		defer mu.Unlock()
		status, reason = code, text
	}
	go func() {
		_ = http.ListenAndServe(":18080", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			http.Error(w, reason, status)
		}))
	}()
	agent.Must("job", "run", "-detach", "-namespace", "prod", harness.File(t, "slow.hcl", groupJob("slow", "service",
		"update { min_healthy_time = \"100ms\" }\nnetwork {\nport \"http\" { static = 18080 }\n}", check, scriptTask("t", "exec sleep 600"))))
	why := outputOf(agent, "why", "-namespace", "prod", "slow")
	awaitText(t, why, "is waiting", "starting", "warming up")
	answer(http.StatusOK, "")
	awaitText(t, why, "is healthy")
	answer(http.StatusServiceUnavailable, "no database")
	awaitText(t, why, "is failing", "no database", "s now")
	answer(http.StatusServiceUnavailable, "the queue is full")
	awaitText(t, why, "the queue is full")
	agent.Must("job", "stop", "-detach", "-namespace", "prod", "slow")
	awaitText(t, why, "caravan job start -namespace prod slow")

	awaitText(t, outputOf(agent, "why", "patient"), "is healthy")
}
