package console

import (
	"regexp"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit/sealed"
)

const nodeSize = "client {\nmemory_total_mb = 8192\nmeta { rack = \"r1\" }\n}\n"

// startTown starts three nodes with a little of everything on them, well and unwell.
func startTown(t *testing.T) *harness.Agent {
	sealed.Need(t, "busybox")
	agent := harness.Start(t, harness.Options{Name: "alder", Config: nodeSize + `ui { label { text = "staging" } }`})
	for _, name := range []string{"birch", "cedar"} {
		harness.Start(t, harness.Options{Name: name, ClientOnly: true, Join: []*harness.Agent{agent}, Host: harness.NewHost(t), Config: nodeSize})
	}
	agent.Must("operator", "scheduler", "set-config", "-scheduler-algorithm=spread")
	agent.Must("namespace", "apply", "data")
	storefront := shop{id: "storefront", version: "v41", checkPath: "/", count: 4, canary: 1, memory: 768}
	for _, job := range []string{
		storefront.file(),
		shop{id: "checkout", version: "v7", checkPath: "/", count: 2, memory: 1024, upstreams: []string{"payments", "ledger"}}.file(),
		shop{id: "payments", version: "v3", checkPath: "/", count: 2, memory: 512, upstreams: []string{"ledger"}}.file(),
		shop{id: "ledger", version: "v12", checkPath: "/", count: 1, memory: 2048, upstreams: []string{}}.file(),
		shop{id: "search", version: "v2", checkPath: "/healthz", count: 1, memory: 1024}.file(),
		scripted("mailer", "", "echo 'fatal: SMTP_HOST is not set' >&2; exit 3", 128),
		scripted("warehouse", `namespace = "data"`, "exec sleep 600", 16384),
		scripted("log-shipper", "type = \"system\"\n"+quick, "exec sleep 600", 256),
		scripted("backup", nightly+"\nui {\ndescription = \"Saves the ledger\"\nlink {\nlabel = \"Runbook\"\nurl = \"https://wiki.test/backup\"\n}\n}", "echo done", 64),
		scripted("thumbnails", onDemand, "echo done", 64),
	} {
		agent.Submit(job)
	}
	agent.Must("job", "periodic", "force", "-detach", "backup")
	agent.Put("/v1/mesh/intention?source=checkout&destination=ledger", map[string]string{"Action": "deny", "Description": "only through payments"}, nil)
	agent.PutVariable("nomad/jobs/checkout", map[string]string{"api_key": "hush", "region": "eu"})
	agent.Put("/v1/kv/storefront/banner", "Winter sale", nil)
	agent.Must("job", "run", harness.File(t, "job.hcl", storefront.file()))
	storefront.version = "v42"
	agent.Submit(storefront.file())
	agent.WaitRunning("storefront", 5)
	return agent
}

func TestEveryPageShowsItsSubject(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := startTown(t)
	b := newBrowser(t, agent)
	alloc, crashing := "allocations/"+agent.Allocs("storefront")[0].ID, "allocations/"+agent.Allocs("mailer")[0].ID
	for _, page := range []struct {
		name, path string
		texts      []string
	}{
		{"overview", "", []string{"4 failing", "SMTP_HOST is not set", "data/warehouse", "wait to be promoted", "cedar", "GiB free", "staging"}},
		{"jobs", "jobs", []string{"thumbnails", "Failing", "periodic"}},
		{"job", "jobs/storefront@default", []string{"Rollout of version 1", "Promote", "canary", "Revert to 0"}},
		{"job-failing", "jobs/search@default", []string{"Why it is failing", "/healthz", "404"}},
		{"job-periodic", "jobs/backup@default", []string{"0 3 * * *", "backup/periodic-", "Complete", "Saves the ledger", "Runbook"}},
		{"job-allocations", "jobs/storefront@default/allocations", []string{"web[3]"}},
		{"job-services", "jobs/search@default/services", []string{"Critical", "ready"}},
		{"job-rollouts", "jobs/storefront@default/deployments", []string{"Successful", "In progress"}},
		{"job-events", "jobs/ledger@default/events", []string{"Started", "job-register"}},
		{"job-versions", "jobs/storefront@default/versions", []string{"Env[VERSION] = v41", "Env[VERSION] = v42", "Stable"}},
		{"job-definition", "jobs/storefront@default/definition", []string{`min_healthy_time = "100ms"`}},
		{"run", "jobs/run", []string{`job "hello"`, "See what it would do"}},
		{"allocation", alloc, []string{"of 768 MiB", "Task events", "Started", "Passing", "Port http"}},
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
		{"mesh", "mesh", []string{"checkout → ledger", "Refused", "Allowed", "2 of 2 healthy", "only through payments"}},
		{"variables", "variables", []string{"nomad/jobs/checkout"}},
		{"variable", "variables/var/nomad/jobs/checkout@default", []string{"api_key"}},
		{"variable-new", "variables/new", []string{"Add an item"}},
		{"kv", "kv", []string{"storefront/banner"}},
		{"key", "kv/entry?key=storefront/banner", []string{"Show"}},
		{"evaluations", "evaluations", []string{"Blocked", "job-register"}},
		{"access", "settings/tokens", []string{"asks for no token"}},
		{"missing", "nowhere", []string{"no such page"}},
	} {
		b.open(page.path, page.texts...)
		b.await(`!document.querySelector(".skeleton")`)
		b.photograph(page.name)
		b.resize(390, 800)
		b.await(`/* %s fits a phone */ document.documentElement.scrollWidth <= 390`, page.name)
		b.photograph("phone-" + page.name)
		b.resize(1440, 900)
	}

	followHints(t, b, agent)

	b.open("mesh", "Refused")
	b.confirm("Allow")
	b.await(`document.querySelectorAll(".arrow.good").length === 3`)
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
