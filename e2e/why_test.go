package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/model"
	"caravan/internal/testkit/sealed"
)

func TestWhyNamesEachCauseAndItsCure(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "busybox")
	agent := harness.Start(t, harness.Options{Config: "client {\nmemory_total_mb = 1000\nmeta { rack = \"r1\" }\nreserved { reserved_ports = \"22\" }\n}"})
	idle := func(id, inGroup string) string { return scriptJob(id, "exec sleep 600", "", inGroup) }
	causes := []struct {
		id, job string
		says    []string
	}{
		{"rack", idle("rack", "constraint {\nattribute = \"${meta.rack}\"\nvalue = \"r9\"\n}"), []string{"${meta.rack} = r9", "1 of 1 node", `"r1" (1)`, "Change the constraint"}},
		{"abroad", scriptJob("abroad", "true", `datacenters = ["eu"]`, ""), []string{"no node is in datacenter eu", "datacenter dc1"}},
		{"port", idle("port", "network {\nport \"ssh\" { static = 22 }\n}"), []string{"static port", "22", agent.Name}},
		{"volume", idle("volume", "volume \"v\" {\ntype = \"host\"\nsource = \"data\"\n}"), []string{`host volume "data" is missing`, "host_volume"}},
		{"memory", strings.Replace(idle("memory", ""), "32", "4000", 1), []string{"4000 MiB", "the most that is free", "lower resources.memory"}},
		{"site", siteJob(site{version: "v1", path: "/missing", count: 1, deadline: 5 * time.Minute}), []string{"front-page", "/missing", "404"}},
		{"crash", strings.Replace(scriptJob("crash", "echo first >&2; echo no database >&2; exit 3", "", ""), "restart { attempts = 0 }", "restart { delay = \"5m\" }", 1),
			[]string{"code 3", "no database", "next try"}},
		{"pull", fmt.Sprintf("job \"pull\" {\ngroup \"g\" {\ntask \"t\" {\ndriver = \"docker\"\nconfig { image = \"%s:1/absent:1\" }\nresources { memory = 32 }\n}\n}\n}", agent.IP),
			[]string{"absent:1", "connection refused"}},
		{"secret", strings.Replace(idle("secret", ""), "resources {", templateBlock("local/x", itemOf("nomad/jobs/secret"))+"\nresources {", 1),
			[]string{"nomad/jobs/secret", "var put"}},
	}
	for _, c := range causes {
		agent.Submit(c.job)
	}
	for _, c := range causes {
		why := func() string { return agent.Run("why", c.id).Output() }
		awaitText(t, why, c.says...)
		if text := why(); strings.Count(text, "\n") > 10 {
			t.Errorf("why %s is not a few lines:\n%s", c.id, text)
		}
		harness.Contains(t, agent.Run("job", "status", c.id).Output(), c.says[0])
		if allocs := agent.Allocs(c.id); len(allocs) > 0 {
			harness.Contains(t, agent.Run("why", allocs[0].ID[:8]).Output(), c.says[0])
		}
	}
	var unwell []model.Diagnosis
	agent.Get("/v1/why", &unwell)
	if len(unwell) != len(causes) {
		t.Errorf("%d jobs are listed as unwell, want %d", len(unwell), len(causes))
	}

	// Each is placed or started the moment that its cause is gone.
	agent.Must("node", "meta", "apply", "rack=r9")
	agent.WaitRunning("rack", 1)
	agent.Must("volume", "create", "-detach", harness.File(t, "data.hcl", "type = \"host\"\nname = \"data\"\nplugin_id = \"mkdir\""))
	agent.WaitRunning("volume", 1)
	setItem(agent, "nomad/jobs/secret", "x")
	agent.WaitRunning("secret", 1)
}

func TestContradictorySettingsAreRefusedByField(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{ServerOnly: true})
	const batch = `type = "batch"`
	for _, c := range []struct{ inJob, inGroup, field string }{
		{batch, "update { canary = 1 }", "update"},
		{"", "update {\nhealthy_deadline = \"20m\"\nprogress_deadline = \"10m\"\n}", "progress_deadline"},
		{"", "update {\nmin_healthy_time = \"6m\"\nhealthy_deadline = \"5m\"\n}", "healthy_deadline"},
		{"", "update { auto_promote = true }", "auto_promote"},
		{batch + "\nperiodic { crons = [\"61 * * * *\"] }", "", "61 * * * *"},
		{batch + "\nperiodic {\ncrons = [\"@daily\"]\ntime_zone = \"Mars/Olympus\"\n}", "", "Mars/Olympus"},
		{"periodic { crons = [\"@daily\"] }", "", "periodic"},
		{"", "constraint {\nattribute = \"${meta.x}\"\nregexp = \"(\"\n}", "constraint"},
		{"", "spread {\nattribute = \"${meta.x}\"\ntarget \"a\" { percent = 70 }\ntarget \"b\" { percent = 70 }\n}", "spread: the targets"},
		{"", "count = 5\nscaling {\nmin = 1\nmax = 3\n}", "count"},
		{"", "disconnect {\nlost_after = \"1h\"\nstop_on_client_after = \"1m\"\n}", "stop_on_client_after"},
	} {
		// The server refuses it itself, whichever client sends it.
		var job any
		agent.Put("/v1/jobs/parse", map[string]string{"JobHCL": scriptJob("odd", "true", c.inJob, c.inGroup)}, &job)
		if answer := agent.Do("PUT", "/v1/jobs", map[string]any{"Job": job}); answer.Status/100 == 2 || !strings.Contains(answer.Body, c.field) {
			t.Errorf("%s%s: the answer is %d %s", c.inJob, c.inGroup, answer.Status, answer.Body)
		}
	}
}
