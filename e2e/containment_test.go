package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// plainJob is a job of one idle task, with more fields in the job and in its group.
func plainJob(id string, inJob, inGroup object) object {
	task := object{"Name": "t", "Driver": "raw_exec", "Config": object{"command": "sleep", "args": []string{"600"}}, "Resources": object{"CPU": 10, "MemoryMB": 10}}
	group := object{"Name": "g", "Tasks": []object{task}}
	job := object{"ID": id, "TaskGroups": []object{group}}
	for key, value := range inJob {
		job[key] = value
	}
	for key, value := range inGroup {
		group[key] = value
	}
	return object{"Job": job}
}

func cronJob(id, line string) object {
	return plainJob(id, object{"Type": "batch", "Periodic": object{"Enabled": true, "SpecType": "cron", "Specs": []string{line}}}, nil)
}

func canaryJob(id string, canaries int) object {
	job := plainJob(id, nil, object{"Update": object{"Canary": canaries}})
	job["Job"].(object)["TaskGroups"].([]object)[0]["Tasks"].([]object)[0]["Env"] = object{"V": fmt.Sprint(canaries)}
	return job
}

func patternJob(id string) object {
	rule := object{"LTarget": strings.Repeat("a", 100_000), "Operand": "regexp", "RTarget": strings.Repeat("(?:a?){1000}", 10) + "b"}
	return plainJob(id, object{"Constraints": []object{rule}}, nil)
}

// largeJob is a job whose template holds so many bytes.
func largeJob(id string, size int, inJob object) object {
	job := plainJob(id, inJob, object{"Constraints": []object{{"LTarget": "${meta.nowhere}", "Operand": "is_set"}}})
	var text strings.Builder
	for n := uint32(1); text.Len() < size; n = n*1664525 + 1013904223 {
		fmt.Fprintf(&text, "%x", n) // which does not compress to nothing
	}
	job["Job"].(object)["TaskGroups"].([]object)[0]["Tasks"].([]object)[0]["Templates"] = []object{{"DestPath": "local/f", "EmbeddedTmpl": text.String()}}
	return job
}

func wantRefused(t *testing.T, agent *harness.Agent, path string, body any, parts ...string) {
	t.Helper()
	answer := agent.Do(http.MethodPut, path, body)
	if answer.Status < http.StatusBadRequest {
		t.Fatalf("%s took it: %.300s", path, answer.Body)
	}
	harness.Contains(t, answer.Body, parts...)
}

// peakMiB returns the most memory that a process has held, without the pages of files.
func peakMiB(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	testkit.Must(t, err)
	field := func(name string) int {
		_, rest, _ := strings.Cut(string(status), name+":")
		kib, _ := strconv.Atoi(strings.Fields(rest)[0])
		return kib >> 10
	}
	return field("VmHWM") - field("RssFile")
}

var smallJobs atomic.Int32

// runSmallJob shows that others go on, and logs how long it took.
func runSmallJob(t *testing.T, agent *harness.Agent) {
	t.Helper()
	id, began := fmt.Sprint("small", smallJobs.Add(1)), time.Now()
	agent.Put("/v1/jobs", plainJob(id, nil, nil), nil)
	agent.WaitRunning(id, 1)
	t.Logf("a small job ran after %s", time.Since(began).Round(time.Millisecond))
	agent.Get("/v1/agent/health", nil)
}

// meanwhile runs a small job while something else goes on, and waits for both.
func meanwhile(t *testing.T, agent *harness.Agent, harm func()) {
	t.Helper()
	var running sync.WaitGroup
	running.Go(harm)
	runSmallJob(t, agent)
	running.Wait()
}

func wantPeakBelow(t *testing.T, agent *harness.Agent, most int) {
	t.Helper()
	peak := peakMiB(t, agent.PID())
	t.Logf("the agent's peak was %d MiB", peak)
	if peak > most {
		t.Errorf("the agent has held %d MiB, want under %d", peak, most)
	}
}

func TestHarmfulInputsAreRefusedWithTheirCure(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	wantRefused(t, agent, "/v1/jobs", cronJob("winter", "0 0 1 11-2 *"), "11-2", "11,12,1,2")
	wantRefused(t, agent, "/v1/jobs", cronJob("night", "0 22-2 * * *"), "22-2", "22,23,0,1,2")
	wantRefused(t, agent, "/v1/jobs", cronJob("never", "0 0 30 2 *"), "0 0 30 2 *")
	file := harness.File(t, "winter.hcl", strings.Replace(groupJob("winter", "batch", scriptTask("t", "true")), "group", "periodic { crons = [\"0 0 1 11-2 *\"] }\ngroup", 1))
	harness.Contains(t, agent.Run("job", "validate", file).Output(), "winter.hcl:3", "11,12,1,2")

	agent.Put("/v1/jobs", canaryJob("web", 1), nil)
	agent.WaitRunning("web", 1)
	wantRefused(t, agent, "/v1/jobs", canaryJob("web", 2_000_000_000), "job_max_count")
	wantRefused(t, agent, "/v1/job/web/plan", canaryJob("web", 2_000_000_000), "job_max_count")
	wantRefused(t, agent, "/v1/jobs", patternJob("pattern"), "regular expression", "limit")

	wantRefused(t, agent, "/v1/jobs", plainJob(strings.Repeat("x", 100_000), nil, nil), "ID", "limit is 512")
	agent.Put("/v1/jobs", plainJob("parent", object{"Type": "batch", "ParameterizedJob": object{}}, nil), nil)
	wantRefused(t, agent, "/v1/job/parent/dispatch", object{"IdPrefixTemplate": "a\nb"}, "IdPrefixTemplate", "line break")
	wantRefused(t, agent, "/v1/volume/host/create", object{"Volume": object{"Name": "../x"}}, `"../x"`, "letter or digit")
	wantRefused(t, agent, "/v1/client/metadata", object{"Meta": object{"k": strings.Repeat("x", 300<<10)}}, "limit", "unset")
	runSmallJob(t, agent)
	wantPeakBelow(t, agent, 150)
}

func TestWhatUsersWriteEndsAtALimit(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	const once = "restart { attempts = 0 }\nreschedule {\nattempts = 0\nunlimited = false\n}"
	for id, c := range map[string]struct{ template, limit string }{
		"hoard": {`{{ range $i := loop 100000 }}{{ scratch.Set (print $i) (sprig_repeat 16000000 "x") }}{{ end }}`, "limit of 256 MiB"},
		"spin":  {`{{ range loop 100000 }}{{ range loop 100000 }}{{ end }}{{ end }}`, "limit of 3s"},
	} {
		agent.Submit(groupJob(id, "batch", once, scriptTask("t", "true", templateBlock("local/f", c.template))))
		runSmallJob(t, agent)
		agent.WaitStatus(id, "failed", 1)
		awaitText(t, eventsOf(agent, id), c.limit)
	}
	for _, value := range []string{`formatlist("%s%s", range(1000), format("%20000000s", ""))`, `setproduct(range(1000), range(1000), range(1000))`} {
		var answer harness.Response
		meanwhile(t, agent, func() {
			answer, _ = agent.Send(http.MethodPut, "/v1/jobs/parse", object{"JobHCL": "locals { a = " + value + " }\njob \"j\" { meta = { a = local.a } }"})
		})
		if answer.Status != http.StatusBadRequest || !strings.Contains(answer.Body, "limit") {
			t.Errorf("%s: got %d %.300s", value, answer.Status, answer.Body)
		}
	}
	wantPeakBelow(t, agent, 150)
}

func TestAChildCostsWhatIsItsOwn(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	agent.Put("/v1/jobs", largeJob("parent", 500_000, object{"Type": "batch", "ParameterizedJob": object{}}), nil)
	var failure error
	meanwhile(t, agent, func() {
		for n := 0; n < 1000 && failure == nil; n++ {
			failure = agent.Try(http.MethodPut, "/v1/job/parent/dispatch", object{}, nil)
		}
	})
	testkit.Must(t, failure)
	wantPeakBelow(t, agent, 150)
	stored, _ := strconv.Atoi(strings.Fields(harness.Must(t, "du", "-sm", agent.DataDir+"/server"))[0])
	t.Logf("the server's folder has %d MiB", stored)
	if stored > 100 {
		t.Errorf("the server's folder has %d MiB", stored)
	}

	agent.Restart()
	wantPeakBelow(t, agent, 150)
	var children []*nomad.JobListStub
	agent.Get("/v1/jobs?prefix=parent/", &children)
	var child nomad.Job
	agent.Get("/v1/job/"+url.PathEscape(children[999].ID), &child)
	if size := len(*child.TaskGroups[0].Tasks[0].Templates[0].EmbeddedTmpl); size < 500_000 {
		t.Errorf("a child's template has %d bytes", size)
	}
}

func TestSubscribersThatNeverReadShareOneCopy(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: "limits { http_max_conns_per_client = 200 }"})
	for range 100 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(agent.URL, "http://"))
		testkit.Must(t, err)
		defer conn.Close()
		_, err = fmt.Fprintf(conn, "GET /v1/event/stream HTTP/1.1\r\nHost: %s\r\n\r\n", agent.IP)
		testkit.Must(t, err)
		_, err = conn.Read(make([]byte, 1))
		testkit.Must(t, err)
	}
	agent.Put("/v1/jobs", largeJob("large", 8_000_000, nil), nil)
	runSmallJob(t, agent)
	wantPeakBelow(t, agent, 300)
}

func TestAFloodIsToldToWaitAndOthersAreNot(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Config: "acl { enabled = true }\nlimits { http_max_requests_per_second = 20 }"})
	agent.Bootstrap()
	var token nomad.ACLToken
	agent.Put("/v1/acl/token", nomad.ACLToken{Type: "management"}, &token)
	var answer harness.Response
	for n := 0; n < 10_000 && answer.Status != http.StatusTooManyRequests; n++ {
		answer = agent.As(token.SecretID).Do(http.MethodGet, "/v1/jobs", nil)
	}
	if answer.Header.Get("Retry-After") == "" {
		t.Fatalf("got %d %s", answer.Status, answer.Body)
	}
	harness.Contains(t, answer.Body, token.AccessorID, "http_max_requests_per_second")
	agent.Put("/v1/jobs", plainJob("other", nil, nil), nil)
}

func TestWhatTheLastReleaseStoredPastALimitOpensRunsAndIsPurged(t *testing.T) {
	release := harness.Release(t)
	if !harness.Enter(t) {
		return
	}
	agent := harness.New(t, harness.Options{Config: "telemetry { prometheus_metrics = true }"})
	agent.UseBinary(release)
	agent.Restart()
	longID := strings.Repeat("x", 100_000)
	agent.Put("/v1/jobs", plainJob(longID, nil, object{"Count": 0}), nil)
	agent.Put("/v1/jobs", plainJob("named", object{"Name": strings.Repeat("n", 1000)}, object{"Update": object{"MaxParallel": 0}}), nil)
	agent.Put("/v1/jobs", canaryJob("web", 1), nil)
	agent.WaitRunning("named", 1)
	agent.WaitRunning("web", 1)
	// The release's scheduler panics at the job that sorts first, and so stores the others without planning them.
	agent.Put("/v1/jobs", cronJob("annual", "0 0 1 11-2 *"), nil)
	agent.Put("/v1/jobs", patternJob("pattern"), nil)
	agent.Put("/v1/jobs", canaryJob("web", 2_000_000_000), nil)

	agent.UseBinary(harness.Binary())
	agent.Restart()
	runSmallJob(t, agent)
	awaitText(t, bodyOf(agent, "/v1/job/annual/why"), "failing", "11,12,1,2")
	awaitText(t, bodyOf(agent, "/v1/job/pattern/why"), "failing", "set the job aside")
	awaitText(t, bodyOf(agent, "/v1/metrics?format=prometheus"), `scheduler_job_set_aside{`, `"pattern"`)
	agent.WaitLog("a job was set aside")

	agent.Restart()
	runSmallJob(t, agent)
	if strings.Contains(agent.Log(), "job=pattern") {
		t.Errorf("a restart planned the job again:\n%s", agent.Log())
	}
	agent.Must("job", "scale", "-detach", "named", "2")
	agent.WaitRunning("named", 2)
	for _, id := range []string{longID, "named", "web", "annual", "pattern"} {
		agent.Must("job", "stop", "-detach", "-purge", "-yes", id)
	}
	var left []*nomad.JobListStub
	agent.Get("/v1/jobs", &left)
	if len(left) != 2 {
		t.Errorf("%d jobs are left, want the two small ones", len(left))
	}
}
