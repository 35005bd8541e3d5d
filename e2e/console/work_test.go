package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

const editor = ".cm-content"

func TestAJobIsRunUpdatedInspectedAndMoved(t *testing.T) {
	if harness.Enter(t) {
		runUpdateInspectAndMove(t, newBrowser)
	}
}

func runUpdateInspectAndMove(t *testing.T, start starter) {
	sealed.Need(t, "busybox")
	agent := harness.Start(t, harness.Options{Name: "alder", Config: nodeSize})
	b := start(t, agent)
	b.open("", "No jobs yet", "all ready")
	b.await(`document.querySelectorAll("aside nav a").length === 5`)
	b.photograph("overview-empty")

	// The editor marks a mistake at its line, and runs nothing before its plan.
	site := shop{id: "site", version: "v1", checkPath: "/", count: 2, canary: 1, memory: 64}
	b.click("Run a job")
	b.fill(editor, strings.Replace(site.file(), `"raw_exec"`, `"raw_exce"`, 1))
	b.see("line 33", `raw_exec`)
	b.await(`(document.querySelector(".cm-scroller").scrollTop = 300, document.querySelector(".cm-lintRange-error")?.textContent.includes("raw_exce"))`)
	b.disabled("Run", "Plan it first")
	b.photograph("run-error")
	b.fill(editor, site.file())
	b.click("Plan")
	b.see("2 to create", "There is room")
	b.click("Run")
	b.see("2 of 2 allocations running", "Healthy")

	// An update starts from the file that was run.
	b.click("Edit")
	b.see(`job "site"`)
	site.version = "v2"
	b.fill(editor, site.file())
	b.click("Plan")
	b.see("1 to try as a canary", "2 left for later steps", "Env[VERSION] = v2", "replaces its allocations")
	b.inspect("run-plan")
	b.click("Run")
	b.see("Rollout of version 1", "1 of 2 healthy")
	b.confirm("Promote")
	b.seeNo("Rollout of version 1")
	b.see("Healthy")

	alloc := agent.WaitRunning("site", 2)[0]
	b.click(alloc.ID[:8])
	b.await(`document.querySelectorAll(".chart canvas").length === 2`)
	b.click("Logs")
	b.see("serving v2", "the cache is cold", "response:200")
	b.fill("input[type=search]", "CACHE")
	b.seeNo("serving v2")
	b.await(`document.querySelector(".stderr mark")?.textContent === "cache" && location.search === "?search=CACHE"`)

	b.click("Terminal")
	b.click("Connect")
	b.enter(`printf '\033[38;2;255;200;0m%s\033[0m\n' "$((6 * 7)) $VERSION"; stty size; ls -l local`)
	b.see("42 v2", "serve.sh")
	b.await(`[...document.querySelectorAll(".xterm-rows span")].some(e => getComputedStyle(e).color === "rgb(255, 200, 0)")`)
	b.inspect("terminal")
	b.enter("exit 5")
	b.see("ended with status 5")

	b.confirm("Restart")
	b.click("Overview")
	b.see("Restart Signaled", "1 restart")
	b.click("Signal")
	b.fill("[name=signal]", "SIGCONT")
	b.answer("Signal")
	b.see("Signaling")

	// With nowhere to go, a drain waits. It ends once another node has joined.
	b.click("alder")
	b.click("Drain")
	b.see("cannot move")
	b.inspect("dialog")
	b.answer("Drain")
	b.see("Draining", "1 of 2 allocations gone")
	b.photograph("node-draining")
	harness.Start(t, harness.Options{Name: "birch", ClientOnly: true, Join: []*harness.Agent{agent}, Config: nodeSize})
	b.see("Its drain is complete")
	for _, moved := range agent.WaitRunning("site", 2) {
		if moved.NodeName != "birch" {
			t.Errorf("%s runs on %s", moved.Name, moved.NodeName)
		}
	}
	b.click("Make eligible")
	b.see("Ready", "Make ineligible")

	// The first screen learns of a job that fits nowhere, with its cause.
	b.keys("go")
	b.see("Nothing needs attention")
	agent.Submit(scripted("giant", "", "true", 999999))
	b.see("giant", "Failing", "memory", "is free")

	b.keys("/")
	b.await(`document.activeElement.role === "combobox"`)
	b.fill("[role=combobox]", "gia")
	b.await(`document.querySelector("[aria-selected=true]")?.textContent.startsWith("giant")`)
	b.inspect("jump")
	b.keys(kb.Enter)
	b.see("Why it is failing")
}

func TestJobsAreSteeredFromTheirPages(t *testing.T) {
	if harness.Enter(t) {
		steerJobs(t, newBrowser)
	}
}

func steerJobs(t *testing.T, start starter) {
	agent := harness.Start(t, harness.Options{})
	const markup = `<img src=x onerror=alert(1)>`
	sleeper := func(version string) string {
		return strings.Replace(scripted("sleeper", quick+"\nmeta { note = \""+markup+"\" }", "echo '"+markup+"'; exec sleep 360"+version, 32),
			`group "main" {`, "group \"main\" {\nscaling {\nmin = 1\nmax = 3\n}", 1)
	}
	agent.Must("job", "run", harness.File(t, "job.hcl", sleeper("0")))
	agent.Submit(scripted("backup", nightly, "true", 32))
	agent.Submit(scripted("resize", onDemand, "echo size $NOMAD_META_size", 32))
	b := start(t, agent)

	b.expectError(`/plan.*status of [45]00`)
	b.open("jobs?type=periodic", "backup")
	b.seeNo("sleeper")
	b.choose("select[aria-label=type]", "")
	b.fill("input[type=search]", "slee")
	b.seeNo("backup")
	b.click("sleeper")
	b.see(markup)

	// A refusal is shown in the server's words, and what was typed stays.
	b.expectError(`/scale.*status of [45]00`)
	b.click("Scale")
	b.fill("[name=count]", "9")
	b.click("Scale")
	b.see("greater than scaling policy maximum")
	b.await(`document.querySelector("[name=count]").value === "9"`)
	b.fill("[name=count]", "2")
	b.answer("Scale")
	b.see("2 of 2 allocations running", "Healthy", "Version\n1")

	b.confirm("Restart")
	b.told("Restarted 2 of 2")
	testkit.Eventually(t, "one restart of each", func() error {
		for _, alloc := range agent.WaitRunning("sleeper", 2) {
			if restarts := alloc.TaskStates["main"].Restarts; restarts != 1 {
				return fmt.Errorf("%s was restarted %d times", alloc.Name, restarts)
			}
		}
		return nil
	})

	agent.Submit(strings.Replace(sleeper("1"), quick, "update {\nmin_healthy_time = \"1h\"\nhealthy_deadline = \"2h\"\nprogress_deadline = \"3h\"\n}", 1))
	b.see("1 starting")
	b.click("Pause")
	b.click("Resume")
	b.see("In progress")
	b.disabled("Scale", "A rollout is in progress")
	b.confirm("Fail")
	b.see("The rollout of version 2 has ended", "not yet healthy when it ended")
	b.see("Version\n2")
	b.confirm("Revert to 1")
	b.see("Version\n3", "2 of 2 allocations running", "Healthy")

	// Nothing is stopped before the question is answered.
	b.click("Stop")
	b.answer("Cancel")
	agent.WaitRunning("sleeper", 2)
	b.confirm("Stop")
	agent.WaitRunning("sleeper", 0)
	b.see("Version\n4")
	b.confirm("Start")
	alloc := agent.WaitRunning("sleeper", 2)[0]
	b.open("allocations/"+alloc.ID+"/logs", markup)
	b.await(`!document.querySelector("main img")`)
	b.confirm("Stop")
	b.see("Complete")

	// A job that came with no file is edited as JSON.
	b.expectError(`/submission.*status of 404`)
	agent.Put("/v1/jobs", strings.Replace(smallJob("bare", 32), `"Count": 3`, `"Count": 0`, 1), nil)
	b.open("jobs/bare@default/edit", `"ID": "bare"`)
	b.click("Plan")
	b.see("Nothing in the job changes")

	b.open("jobs/backup", "No launches yet")
	b.click("Launch now")
	b.see("There is room")
	b.answer("Launch now")
	b.see("backup/periodic-", "Complete")

	b.open("jobs/resize@default")
	b.click("Dispatch")
	b.fill("[name='meta.size']", "large")
	b.answer("Dispatch")
	b.see("resize/dispatch-", "1 of 1 allocation complete")
	b.await(`(e => (e?.click(), e))(document.querySelector("td a.mono"))`)
	b.click("Logs")
	b.see("size large")

	// The page says when the agent is gone, and catches up when it is back.
	b.expectError(`net::ERR_|WebSocket|status of 50\d`)
	b.open("jobs", "resize", "Live")
	agent.Kill()
	b.see("connection to the cluster is lost", "resize")
	b.photograph("lost")
	agent.Restart()
	agent.Submit(scripted("latecomer", nightly, "true", 32))
	b.see("latecomer")
	b.seeNo("connection to the cluster is lost")
}
