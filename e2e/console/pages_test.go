package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

const nodeSize = "client {\nmemory_total_mb = 8192\nmeta { rack = \"r1\" }\n}\n"

// startTown starts three nodes with a little of everything on them, well and unwell.
func startTown(t *testing.T) *harness.Agent {
	sealed.Need(t, "busybox")
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	agent := harness.Start(t, harness.Options{Name: "alder", Config: nodeSize + fmt.Sprintf(`
		ui { label { text = "staging" } }
		ingress { enabled = true }
		server {
		  alert_after = "1s"
		  notify "ops" { url = %q }
		}
		client { cdi_spec_dirs = [%q] }`, receiver.URL, filepath.Dir(harness.File(t, "serial.yaml", serialDevice)))})
	for _, name := range []string{"birch", "cedar"} {
		harness.Start(t, harness.Options{Name: name, ClientOnly: true, Join: []*harness.Agent{agent}, Host: harness.NewHost(t), Config: nodeSize})
	}
	agent.Must("operator", "scheduler", "set-config", "-scheduler-algorithm=spread")
	agent.Must("namespace", "apply", "data")
	storefront := shop{id: "storefront", version: "v41", checkPath: "/", count: 4, canary: 1, memory: 768, host: "shop.test"}
	for _, job := range []string{
		storefront.file(),
		shop{id: "checkout", version: "v7", checkPath: "/", count: 2, memory: 1024, upstreams: []string{"payments", "ledger"}}.file(),
		shop{id: "payments", version: "v3", checkPath: "/", count: 2, memory: 512, upstreams: []string{"ledger"}}.file(),
		shop{id: "ledger", version: "v12", checkPath: "/", count: 1, memory: 2048, upstreams: []string{}}.file(),
		shop{id: "search", version: "v2", checkPath: "/healthz", count: 1, memory: 1024}.file(),
		scripted("mailer", "", "echo 'fatal: SMTP_HOST is not set' >&2; exit 3", 128),
		scripted("warehouse", `namespace = "data"`, forever, 16384),
		scripted("log-shipper", "type = \"system\"\n"+quick, forever, 256),
		scripted("backup", nightly+"\nui {\ndescription = \"Saves the ledger\"\nlink {\nlabel = \"Runbook\"\nurl = \"https://wiki.test/backup\"\n}\n}", "echo done", 64),
		scripted("thumbnails", strings.Replace(onDemand, "meta_required", "max_concurrent = 1\nmeta_required", 1), forever, 64),
		pipeline,
		caller,
	} {
		agent.Submit(job)
	}
	for range 2 {
		agent.Must("job", "dispatch", "-detach", "-meta=size=small", "thumbnails")
	}
	agent.Must("volume", "create", "-detach", harness.File(t, "v.hcl", "type = \"host\"\nname = \"uploads\"\nplugin_id = \"mkdir\""))
	agent.Must("job", "periodic", "force", "-detach", "backup")
	agent.Put("/v1/mesh/intention?source=checkout&destination=ledger", map[string]string{"Action": "deny", "Description": "only through payments"}, nil)
	agent.Put("/v1/mesh/intention?source=caller&destination=ledger", map[string]string{"Action": "deny"}, nil)
	agent.PutVariable("nomad/jobs/checkout", map[string]string{"api_key": "hush", "region": "eu"})
	agent.Put("/v1/kv/storefront/banner", "Winter sale", nil)
	agent.Must("job", "run", harness.File(t, "job.hcl", storefront.file()))
	storefront.version = "v42"
	agent.Submit(storefront.file())
	// Chromium drops its requests when the machine gains a network interface, so all that need one must run first.
	for job, count := range map[string]int{"storefront": 5, "checkout": 2, "payments": 2, "ledger": 1, "caller": 1} {
		agent.WaitRunning(job, count)
	}
	return agent
}

func TestEveryPageShowsItsSubject(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := startTown(t)
	b := newBrowser(t, agent)
	b.open("")
	alloc, crashing := "allocations/"+agent.Allocs("storefront")[0].ID, "allocations/"+agent.Allocs("mailer")[0].ID
	for _, page := range []struct {
		name, path string
		texts      []string
	}{
		{"overview", "", []string{" failing", "SMTP_HOST is not set", "data/warehouse", "wait to be promoted", "cedar", "GiB unallocated", "staging"}},
		{"jobs", "jobs", []string{"thumbnails", "Failing", "periodic"}},
		{"job", "jobs/storefront@default", []string{"Rollout of version 1", "Promote", "canary", "Revert to 0"}},
		{"job-failing", "jobs/search@default", []string{"/healthz", "404"}},
		{"job-periodic", "jobs/backup@default", []string{"0 3 * * * 2099", "backup/periodic-", "Complete", "Saves the ledger", "Runbook"}},
		{"job-allocations", "jobs/storefront@default/allocations", []string{"web[3]"}},
		{"job-services", "jobs/search@default/services", []string{"Critical", "ready"}},
		{"job-rollouts", "jobs/storefront@default/deployments", []string{"Successful", "In progress"}},
		{"job-history", "jobs/mailer@default/events", []string{"Version 0", "Alert:", "Use over time"}},
		{"job-charts", "jobs/storefront@default/events", []string{"Version 1", "peak of one task"}},
		{"job-logs", "jobs/storefront@default/logs", []string{"serving v41", "serving v42"}},
		{"job-queue", "jobs/thumbnails@default", []string{"1 may run at a time", "Queued"}},
		{"job-pipeline", "jobs/report@default", []string{"What waits for what", "complete, 1 of 1"}},
		{"job-tools", "jobs/caller@default", []string{"Autoscaling", "stays between 1 and 2", "greet"}},
		{"events", "events", []string{"mailer", "birch"}},
		{"routes", "routes", []string{"shop.test/", "Served", "admitted"}},
		{"dependencies", "dependencies", []string{"report · extract", "ledger · web"}},
		{"volumes", "storage", []string{"uploads", "Ready"}},
		{"images", "images", []string{"No image was pushed"}},
		{"devices", "devices", []string{"example.com/serial", "Healthy"}},
		{"namespaces", "namespaces", []string{"data"}},
		{"pools", "pools", []string{"default", "of 24 GiB"}},
		{"quotas", "quotas", []string{"No quotas"}},
		{"job-versions", "jobs/storefront@default/versions", []string{"Env[VERSION] = v41", "Env[VERSION] = v42", "Stable"}},
		{"job-definition", "jobs/storefront@default/definition", []string{`min_healthy_time = "100ms"`}},
		{"run", "jobs/run", []string{`job "hello"`, "See what it would do"}},
		{"allocation", alloc, []string{"limit 768 MiB", "cache", "Task events", "Started", "Passing", "Port http"}},
		{"allocation-failing", crashing, []string{"SMTP_HOST is not set", "Terminated"}},
		{"logs", alloc + "/logs", []string{"serving v42", "the cache is cold"}},
		{"files", alloc + "/fs?path=server/local", []string{"index.html", "serve.sh"}},
		{"file", alloc + "/fs?path=server/local/serve.sh", []string{"exec busybox httpd", "Download"}},
		{"terminal-idle", alloc + "/exec", []string{"A terminal in server"}},
		{"nodes", "clients", []string{"alder", "birch", "Ready"}},
		{"node", "clients/" + agent.NodeID(), []string{"meta.rack", "attr.kernel.name", "raw_exec", "in use", "log-shipper"}},
		{"servers", "servers", []string{"alder.global", "Leader", "Healthy"}},
		{"services", "services", []string{"payments", "Critical"}},
		{"service", "services/storefront@default", []string{"5 of 5 instances", "Passing"}},
		{"mesh", "mesh", []string{"checkout → ledger", "Refused", "Allowed", "2 of 2 healthy", "/s refused", "only through payments"}},
		{"variables", "variables", []string{"nomad/jobs/checkout"}},
		{"variable", "variables/var/nomad/jobs/checkout@default", []string{"api_key"}},
		{"variable-new", "variables/new", []string{"Add an item"}},
		{"kv", "kv", []string{"storefront/banner"}},
		{"key", "kv/entry?key=storefront/banner", []string{"Show"}},
		{"evaluations", "evaluations", []string{"Blocked", "job-register"}},
		{"access", "settings/tokens", []string{"asks for no token"}},
		{"missing", "nowhere", []string{"no such page"}},
	} {
		t.Run(page.name, func(sub *testing.T) {
			b.t = sub
			defer func() { b.t = t }()
			b.visit(page.path, page.texts...)
			b.inspectAtBothWidths(page.name)
		})
	}
	b.resize(1440, 900)

	// Advice leads to a page, and not to a command.
	b.visit("jobs/mailer@default")
	b.click("its logs")
	b.await(`document.querySelector(".log")?.textContent.includes("SMTP_HOST is not set")`)
	b.visit("")
	b.click("its rollouts")
	b.await(`location.pathname === "/ui/jobs/storefront@default/deployments"`)

	b.keys("/")
	b.fill("[role=combobox]", "data/ware")
	b.await(`document.querySelector("[aria-selected=true]")?.textContent.startsWith("data/warehouse")`)

	followHints(t, b, agent)

	b.visit("routes")
	// The rates are those of the last minute, so the requests go on until they show.
	testkit.Eventually(t, "the route's latency", func() error {
		_, err := harness.At(t, "http://127.0.0.1").Send(http.MethodGet, "/", nil, "Host", "shop.test")
		shown := evaluate[bool](b, `[...document.querySelectorAll("tr")].some(row => /shop\.test.* ms/.test(row.textContent))`)
		return harness.Want(shown, "it is not shown (%v)", err)
	})
	b.await(`document.querySelector(".chart canvas")`)
	b.inspect("routes-busy")

	b.visit("jobs/caller@default")
	b.confirm("Run")
	b.see("hello from caller", "ended with status 0")
	b.visit("clients")
	b.click("Rebalance")
	b.inspect("rebalance")
	b.answer("Cancel")
	b.visit("storage")
	b.click("uploads")
	b.see("No allocation uses it")
	b.inspect("volume")
	b.confirm("Delete")
	b.see("No volumes were made")
	b.create("volume", "scratch")
	b.choose("[name=node]", agent.NodeID())
	b.inspect("volume-new")
	b.answer("Save")
	b.see("No allocation uses it", "Ready")
	harness.Contains(t, agent.Must("volume", "status", "-type=host"), "scratch", agent.NodeID()[:8])
	manageTenancy(b, agent)
}

func manageTenancy(b *browser, agent *harness.Agent) {
	b.visit("quotas")
	b.create("quota", "small")
	b.keys(kb.Escape)
	b.see("What you typed is not saved")
	b.keys(kb.Enter)
	b.seeNo("What you typed is not saved")
	b.fill("[name=MemoryMB]", "1024")
	b.fill("[name=HostVolumesMB]", "2048")
	b.click("Limit a device")
	b.fill("[name=device]", "nvidia/gpu")
	b.click("Limit a node pool")
	b.fill("[name=pool]", "default")
	b.fill("[name='pool0.Cores']", "-1")
	b.inspect("quota-new")
	b.answer("Save")
	b.row("small", "Memory0 MiB of 1 GiB", "Host volumes0 MiB of 2 GiB", "nvidia/gpu0 of 1", "Cores in defaultnone allowed")
	b.inspectAtBothWidths("quota")
	var before, after struct{ Limits []struct{ Hash string } }
	agent.Get("/v1/quota/small", &before)
	b.click("Edit")
	b.fill("[name=description]", "for trials")
	b.answer("Save")
	b.row("small", "for trials")
	agent.Get("/v1/quota/small", &after)
	if !slices.Equal(before.Limits, after.Limits) {
		b.t.Errorf("a new description has changed the limits:\n%s", agent.Must("quota", "inspect", "small"))
	}
	b.visit("namespaces")
	b.create("namespace", "team")
	b.choose("[name=quota]", "small")
	b.answer("Save")
	b.row("team", "small")
	b.visit("pools?search=edge")
	b.create("pool", "edge")
	b.answer("Save")
	b.confirm("Delete")
	b.told("Deleted edge")
}

// followHints opens each address that nomad's commands print.
func followHints(t *testing.T, b *browser, agent *harness.Agent) {
	sealed.Need(t, "nomad")
	alloc, address := agent.Allocs("ledger")[0], regexp.MustCompile(`http://\S+/ui/[^\s"]*`)
	var rollout struct{ ID string }
	agent.Get("/v1/job/ledger/deployment", &rollout)
	for _, c := range []struct {
		command []string
		text    string
	}{
		{[]string{"job", "status"}, "thumbnails"},
		{[]string{"job", "status", "-namespace=data", "warehouse"}, "Why it is failing"},
		{[]string{"job", "dispatch", "-meta=size=large", "thumbnails"}, "thumbnails/dispatch-"},
		{[]string{"alloc", "status", alloc.ID}, "ledger.web[0]"},
		{[]string{"deployment", "status", rollout.ID}, "Successful"},
		{[]string{"eval", "status", alloc.EvalID}, "Evaluation " + alloc.EvalID[:8]},
		{[]string{"node", "status"}, "birch"},
		{[]string{"node", "status", agent.NodeID()}, "meta.rack"},
		{[]string{"server", "members"}, "alder.global"},
		{[]string{"var", "get", "-out=table", "nomad/jobs/checkout"}, "api_key"},
		{[]string{"var", "list", "-out=table", "nomad/jobs"}, "nomad/jobs/checkout"},
		{[]string{"ui", "-show-url", "ledger"}, "1 of 1 allocation running"},
	} {
		printed := harness.Exec(t, append(agent.Env(), "NOMAD_CLI_SHOW_HINTS=true"), "", "nomad", c.command...).Output()
		link := address.FindString(printed)
		if link == "" {
			t.Errorf("%v prints no link:\n%s", c.command, printed)
			continue
		}
		b.open(link, c.text)
	}
}
