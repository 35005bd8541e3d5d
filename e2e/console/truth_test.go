package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

type storedJob struct {
	Version int
	Stop    bool
	Status  string
}

func readJob(agent *harness.Agent, id string) (job storedJob) {
	agent.Get("/v1/job/"+id, &job)
	return job
}

// refused presses the open dialog's button, sees it refused, and closes the dialog.
func (b *browser) refused(name string) {
	b.t.Helper()
	b.click(name)
	b.see("since you looked at it, so nothing was done")
	b.answer("Close")
}

func TestWhatWasAskedIsWhatIsDoneThoughAnotherUserActs(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{Name: "alder"})
	agent.Submit(scripted("web", quick, forever, 32))
	b := newBrowser(t, agent)
	b.expectError(`status of (409|412)`)

	b.open("jobs/web@default", "Healthy")
	b.click("Stop")
	agent.Must("job", "stop", "-detach", "web")
	b.see("Its definition and history are kept", "Stop web, version 0?")
	b.refused("Stop")
	if job := readJob(agent, "web"); job.Version != 1 {
		t.Errorf("the job is now %+v", job)
	}
	b.confirm("Start")
	agent.Submit(scripted("sums", `type = "batch"`, forever, 32))
	b.click("Versions")
	b.see("Version 2")
	b.disabled("Revert", "made by Stop")
	b.await(`(e => (e?.click(), e))(document.querySelector("button[title*='made by Stop']"))`)
	b.told("made by Stop")
	b.visit("jobs")
	b.await(`!document.querySelector(".toast.bad")`)

	agent.PutVariable("app/db", map[string]string{"password": "old"})
	b.open("variables/var/app/db@default")
	b.click("Delete")
	agent.PutVariable("app/db", map[string]string{"password": "new"})
	b.refused("Delete")
	harness.Contains(t, agent.Must("var", "get", "-item=password", "app/db"), "new")

	// An intention keeps its description, and is not switched back by a dialog that was open meanwhile.
	const intention = "/v1/mesh/intention?source=front&destination=back"
	agent.Submit(shop{id: "front", version: "v1", checkPath: "/", memory: 32, upstreams: []string{"back"}}.file())
	agent.Put(intention, object{"Action": "allow", "Description": "for orders"}, nil)
	b.open("mesh", "for orders", "only calls")
	b.confirm("Refuse")
	harness.Contains(t, agent.Do("GET", "/v1/mesh/intentions", nil).Body, "deny", "for orders")
	b.click("Allow")
	agent.Put(intention, object{"Action": "allow"}, nil)
	b.await(`document.querySelector(".arrow.good")`)
	b.refused("Allow")
	b.click("Add an intention")
	b.fill("[name=source]", "*")
	b.fill("[name=destination]", "back")
	b.answer("Add")
	b.see("* → back")

	// What was typed outlasts a conflict, and a refusal is in plain words.
	agent.Put("/v1/namespace/team", object{"Name": "team"}, nil)
	agent.Put("/v1/var/key?namespace=team", object{"Items": object{"a": "b"}}, nil)
	b.visit("namespaces?search=team", "team")
	b.click("Edit")
	b.fill("[name=description]", "mine")
	agent.Put("/v1/namespace/team", object{"Name": "team", "Description": "theirs"}, nil)
	b.click("Save")
	b.answer("Save anyway")
	b.row("team", "mine")
	b.click("Delete")
	b.see("Delete team?")
	b.click("Delete")
	b.see(`Namespace "team" has variables in region global: key`)
	b.seeNo("error occurred")
	b.answer("Cancel")

	agent.WaitRunning("web", 1)
	agent.WaitRunning("sums", 1)
	b.open("clients/"+agent.NodeID()[:8], "unallocated", "really free")
	b.click("Drain")
	b.see("sums.main[0]")
	agent.Submit(scripted("late", quick, forever, 32))
	agent.WaitRunning("late", 1)
	b.refused("Drain")
	b.click("Make ineligible")
	b.clickAgain("Make eligible")
	b.click("Drain")
	b.see("web.main[0] cannot move", "sums.main[0]")
	b.choose("[name=deadline]", "-1")
	b.see("sums.main[0] cut short")
	b.answer("Cancel")
	b.see("It takes no new work until")
	harness.Contains(t, agent.Must("node", "status"), "ineligible")

	// A drain of the past is not why a node is closed now.
	agent.Must("node", "drain", "-enable", "-force", "-yes", "-self")
	b.see("Its drain is complete")
	agent.Must("node", "eligibility", "-enable", "-self")
	b.seeNo("It takes no new work until")
	agent.Must("node", "eligibility", "-disable", "-self")
	b.see("It takes no new work until")
	b.seeNo("Its drain is complete")
}

func TestPagesSayWhatIsSo(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	const once = "restart { attempts = 0 }\nreschedule {\nattempts = 0\nunlimited = false\n}\n"
	agent.Submit(scripted("once", `type = "batch"`, "true", 32))
	agent.Submit(inGroup(scripted("zero", quick, "true", 32), "count = 0"))
	agent.Submit(inGroup(scripted("shards", onDemand, "exit $NOMAD_ALLOC_INDEX", 32), once+"count = 3"))
	agent.Submit(scripted("slow", onDemand, forever, 32))
	agent.Submit(strings.Replace(scripted("warns", quick, forever, 32), `driver `, `service {
		name = "warns"
		check {
		  type = "script"
		  command = "/bin/sh"
		  args = ["-c", "seq -s , 200; exit 1"]
		  interval = "1s"
		  timeout = "1m"
		  on_update = "ignore_warnings"
		}
	}
	driver `, 1))
	for _, parent := range []string{"shards", "slow", "slow"} {
		agent.Must("job", "dispatch", "-detach", "-meta=size=1", parent)
	}
	b := newBrowser(t, agent)

	b.open("jobs")
	b.row("once", "Complete", "1/1")
	b.row("zero", "Idle", "0/0")
	b.row("warns", "Degraded")
	harness.Contains(t, agent.Must("why", "zero")+agent.Must("why", "warns"), "is idle", "is degraded")
	b.resize(1280, 850)
	b.click("More")
	b.see("Evaluations")
	b.await(`document.querySelector("aside footer").getBoundingClientRect().bottom <= innerHeight`)
	b.click("Less")
	b.resize(1440, 900)
	b.visit("services/warns@default", "Degraded", ",199,200")
	b.visit("jobs/shards@default")
	b.row("shards/dispatch-", "Failing", "1/3")

	b.visit("jobs/once@default")
	b.click("Run again")
	b.see("1 to create")
	b.answer("Run again")
	agent.WaitStatus("once", "complete", 2)
	b.open("jobs?search=default/once")
	b.row("once", "Complete", "1/1")
	agent.Submit(scripted("once", `type = "batch"`, "true # edited", 32))
	agent.WaitStatus("once", "complete", 3)
	b.visit("jobs/once@default", "Version\n2", "1 of 1 allocation complete")
	b.visit("jobs?search=default/once")
	b.row("once", "Complete", "1/1")

	// A file that a task has written is not memory that it uses.
	agent.Submit(scripted("writer", quick, "head -c 48M /dev/zero >local/large; echo written; "+forever, 64))
	b.visit("jobs/writer@default/logs", "written")
	b.visit("allocations/" + agent.WaitRunning("writer", 1)[0].ID)
	b.await(`/Memory ?used [\d.]+ (KiB|MiB) ?cache/.exec(document.body.textContent)?.[0].match(/ KiB| \d(\.\d)? MiB/)`)
	b.photograph("allocation-cache")
	b.await(`(e => e && (e.focus(), e === document.activeElement))(document.querySelector(".chart"))`)
	testkit.Eventually(t, "a key to choose a point, once the chart is drawn", func() error {
		b.keys(kb.Home)
		caption := evaluate[string](b, `document.querySelector("figcaption")?.textContent ?? ""`)
		return harness.Want(strings.HasPrefix(caption, "CPUat "), "the caption is %q", caption)
	})

	// The runs of a purged parent stay in sight.
	b.visit("jobs/slow@default")
	b.click("Stop")
	b.see("Stop its 2 runs under way too")
	b.tick("purge")
	b.answer("Stop")
	b.row("slow/dispatch-", "Healthy")
	agent.Submit(scripted("slow", onDemand, forever, 32))
	b.open("jobs/slow@default")
	b.click("Stop")
	b.tick("runs")
	b.answer("Stop")
	b.told("stopped 2 runs")
	b.row("slow/dispatch-", "Stopped")

	agent.Submit(scripted("giant", nightly, "true", 999999))
	b.visit("jobs/giant@default", "Why it is degraded", "No node is large enough for a run")
	b.inspect("job-degraded")

	for i := range 6 {
		agent.Put("/v1/jobs", smallJob(fmt.Sprint("stuck", i), 999999), nil)
	}
	b.visit("", "stuck5")
	b.await(`(e => (e?.click(), e))([...document.querySelectorAll("button")].find(e => /more rollout/.test(e.textContent)))`)
	b.await(`document.querySelectorAll(".list .progress").length >= 6`)

	b.open("jobs/run")
	b.fill(editor, scripted("giant", nightly, "true", 999999))
	b.click("Plan")
	b.see("what one run would do", "memory")
	b.seeNo("There is room")
	b.fill(editor, strings.Replace(scripted("giant", "", "true", 32), `"raw_exec"`, `"raw_exec`, 1))
	b.see("has no end")
	b.await(`document.querySelectorAll(".concern").length === 1`)

	b.expectError(`status of 404`)
	b.open("jobs/nothing@default", "There is no such job", "another namespace")
	agent.Must("job", "stop", "-purge", "-detach", "once")
	b.open("jobs/once@default/events", "what is kept of it", "Version 1")
}

// seeLines waits until the log shows just these of the numbered lines, each once and in order.
func (b *browser) seeLines(first, last int) {
	b.t.Helper()
	b.await(`(lines => lines.length === %[2]s - %[1]s + 1 && lines.every((line, i) => line === "line " + (%[1]s + i) + "."))(
		[...document.querySelectorAll(".log span")].map(e => e.textContent).filter(text => text.startsWith("line ")))`, first, last)
}

func TestLogsAndFilesKeepTheLineThatMatters(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	const writer = `seq -f 'line %g.' 8000; printf '10%%\r20%%\r\n'; echo 'panic: oops' >&2; echo first >local/grows; exec sleep 3600`
	agent.Submit(strings.Replace(scripted("noisy", quick, writer, 32), `task "main" {`,
		"task \"aside\" {\ndriver = \"raw_exec\"\nconfig {\ncommand = \"sh\"\nargs = [\"-c\", \"echo beside; exec sleep 3600\"]\n}\n}\ntask \"main\" {", 1))
	id := agent.WaitRunning("noisy", 1)[0].ID
	b := newBrowser(t, agent)

	// These are Nomad's addresses, with the ID as its CLI prints it.
	b.open("allocations/"+id[:8]+"/main/logs", "panic: oops", "line 8000.", "Earlier stdout is left out")
	b.await(`[...document.querySelectorAll(".log span")].some(e => e.textContent === "10%%")`)
	// Pages adjoin, though many of these lines have the same time.
	b.seeLines(3003, 8000)
	b.click("Earlier")
	b.seeLines(1003, 3502)
	b.click("Earlier")
	b.seeLines(1, 1502)
	b.click("Later")
	b.seeLines(1, 2002)
	b.click("Later")
	b.seeLines(3, 2502)
	b.visit("allocations/"+id+"/nope/logs", "no task or view “nope”")
	b.resize(390, 800)
	b.open("jobs/noisy@default/logs?task=main", "panic: oops")
	b.await(`document.querySelector(".log").getBoundingClientRect().bottom <= 800`)
	b.resize(1440, 900)
	b.open("allocations/"+id+"/main/logs", "panic: oops")
	b.seeNo("beside")
	b.seeNo("line 17.")
	b.fill("input[type=search]", "LINE 17.")
	b.await(`document.querySelector(".log mark")?.textContent === "line 17."`)
	b.open("jobs/noisy@default/events", "Version 0")
	b.await(`(e => (e?.click(), e))(document.querySelector(".timeline li:last-child a[href*='logs?at=']"))`)
	b.see("The moment that you chose", "line 1.", "Later stdout is left out")
	b.photograph("logs-moment")

	// More streams than a browser has connections hold nothing up.
	const outage = `net::ERR_|WebSocket|status of [45]0\d`
	var last *browser
	for i := range 3 {
		last = b.anotherTab()
		last.expectError(outage)
		last.open(fmt.Sprint("jobs/noisy@default/logs?tab=", i), "panic: oops", "Live")
	}
	b.expectError(outage)
	last.open("allocations/"+id+"/main/fs/local/grows", "first")
	add := func(line string) {
		testkit.Eventually(t, "the task to write", func() error {
			result := agent.Run("alloc", "exec", "-i=false", "-task=main", id, "sh", "-c", "echo "+line+" >>local/grows")
			return harness.Want(result.Output() == "", "%s", result.Output())
		})
	}
	add("second")
	last.see("first\nsecond")
	agent.Restart()
	add("third")
	last.see("second\nthird", "Live")

	last.click("Terminal")
	last.click("Connect")
	last.enter("kept=yes")
	last.click("Logs")
	last.see("The terminal’s session ends")
	last.keys(kb.Enter)
	last.await(`(e => (e.focus(), e === document.activeElement))(document.querySelector(".xterm-helper-textarea"))`)
	last.enter("echo still-$kept")
	last.see("still-yes")
}
