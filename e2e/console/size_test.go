package console

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// fill gives a server simulated nodes, and jobs of three allocations each.
func fill(t *testing.T, nodes, jobs int) *harness.Agent {
	agent := harness.Start(t, harness.Options{ServerOnly: true, Config: "limits { rpc_max_conns_per_client = 0 }"})
	simulator := harness.Spawn(t, nil, harness.Binary(), "simulate", "-servers", agent.RPC, "-name", "node", "-nodes", fmt.Sprint(nodes), "-cpu", "8000", "-memory", "16384")
	simulator.WaitLog("nodes registered")
	const submitters = 32
	var submitting sync.WaitGroup
	for first := range submitters {
		submitting.Go(func() {
			for i := first; i < jobs; i += submitters {
				if err := agent.Try("PUT", "/v1/jobs", smallJob(fmt.Sprintf("service-%04d", i), 256*(1+i%12)), nil); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	submitting.Wait()
	testkit.Eventually(t, "every job to be healthy", func() error {
		var unwell []struct{ JobID string }
		agent.Get("/v1/why", &unwell)
		return harness.Want(len(unwell) == 0, "%d are not", len(unwell))
	})
	return agent
}

func smallJob(id string, memory int) string {
	return fmt.Sprintf(`{"Job": {"ID": %q, "TaskGroups": [{"Name": "web", "Count": 3, "Tasks": [
		{"Name": "web", "Driver": "docker", "Config": {"image": "web"}, "Resources": {"CPU": 250, "MemoryMB": %d}}]}]}}`, id, memory)
}

// The times are logged and not judged, since they depend on the machine.
func TestALargeClusterIsShownAndStaysLive(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := fill(t, 1000, 2000)
	b := newBrowser(t, agent)
	timeToShow := func(path, condition string) {
		b.open(path)
		took := evaluate[float64](b, `new Promise(done => { const look = () => `+condition+` ? done(performance.now()) : requestAnimationFrame(look); look() })`)
		t.Logf("/ui/%s is complete %.0f ms after its request", path, took)
	}

	overview := `document.querySelectorAll(".squares a").length === 1000 && ["6,000", "Nothing needs attention"].every(text => document.body.textContent.includes(text))`
	timeToShow("", overview)
	sent := evaluate[int](b, `document.fonts.load("1em JetBrains Mono").then(() => performance.getEntries()
		.filter(entry => entry.name.includes("/ui/")).reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0))`)
	t.Logf("the first load is %d bytes", sent)
	if sent < 50_000 || sent > 200_000 {
		t.Errorf("the first load is %d bytes, and must be under 200 KB", sent)
	}
	timeToShow("", overview) // with the browser under way, and the files in its cache
	agent.Put("/v1/jobs", smallJob("giant", 999999), nil)
	b.see("giant", "1 failing", "3 not placed")
	b.photograph("overview-large")

	timeToShow("jobs", `document.body.textContent.includes("1–50 of 2,001") && document.body.textContent.includes("Failing")`)
	b.photograph("jobs-large")
	b.fill("input[type=search]", "service-1999")
	b.await(`document.querySelectorAll("tbody tr").length === 1`)
	agent.Must("job", "stop", "-detach", "service-1999")
	b.see("Stopped")
}

func TestAHugeLogLeavesTheTabFree(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	// The first gigabyte is a hole in the file, and so one line with no end. Then come 40 MB of short lines at once.
	writer := `mkfifo local/go; cat local/go; truncate -s 1G $NOMAD_ALLOC_DIR/logs/main.stderr.0; cat local/go; seq 5000000; echo the end; exec sleep 3600`
	agent.Submit(scripted("noisy", quick, writer, 256))
	alloc := agent.WaitRunning("noisy", 1)[0]
	proceed := func() {
		agent.Must("alloc", "exec", "-i=false", alloc.ID, "sh", "-c", "until [ -p local/go ]; do sleep 0.05; done; : >local/go")
	}
	proceed()
	testkit.Eventually(t, "the log to be huge", func() error {
		answer := agent.Do("GET", "/v1/client/fs/stat/"+alloc.ID+"?path=alloc/logs/main.stderr.0", nil).Body
		return harness.Want(strings.Contains(answer, `"Size":1073741824`), "%s", answer)
	})

	b := newBrowser(t, agent)
	b.open("allocations/" + alloc.ID + "/logs")
	b.await(`document.querySelector(".log") && !document.querySelector(".log").textContent.includes("Reading")`)
	proceed()
	b.see("5000000", "the end")
	if lines := evaluate[int](b, `document.querySelectorAll(".log .block > div").length`); lines > 10002 {
		t.Errorf("the page holds %d lines", lines)
	}
	b.open("allocations/"+alloc.ID+"/fs?path=alloc/logs/main.stderr.0", "of 8192", "This is not text")
}
