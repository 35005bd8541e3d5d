package features_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"caravan/internal/agent/features"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/server/store"
	"caravan/internal/testkit/apitest"
)

// Every route that reads is asked about a job that the caller may not see, so a new one is held to job rules too.
func TestNoReadShowsAJobThatAJobRuleWithholds(t *testing.T) {
	rig := apitest.Start(t)
	node := rig.AddNode("one", "dc1")
	job := func(id string) *model.Job {
		j := apitest.Job(id)
		j.TaskGroups[0].Scaling = &model.ScalingPolicy{Max: new(int64(3))}
		return j
	}
	own, hidden := rig.Run(job("web-shop")), rig.Run(job("payroll"))
	policy := store.Jobs.Get(rig.Server.Store.State(), "default", "payroll").TaskGroups[0].Scaling
	ids := []string{"payroll", hidden.ID, hidden.EvalID, hidden.DeploymentID, policy.ID, node.ID}

	for _, rules := range []string{
		`namespace "default" { job "web-*" { policy = "write" } }`,
		`namespace "default" { policy = "write", job "pay*" { policy = "deny" } }`,
	} {
		team := rig.Grant(rules + ` node { policy = "read" } node_pool "*" { policy = "read" }`)
		for _, route := range features.All().Routes() {
			if route.Method != httpapi.Get || route.Traits&httpapi.Stream != 0 {
				continue
			}
			for _, id := range ids {
				path := strings.NewReplacer("{id}", id, "{id...}", id, "{name}", "default").Replace(route.Path)
				for _, query := range []string{"", "?namespace=*", "?job=payroll"} {
					status, answer := team.Try(http.MethodGet, path+query, nil)
					named := id != node.ID && strings.Contains(path, id)
					if status == http.StatusOK && (strings.Contains(answer, hidden.ID) || strings.Contains(answer, "payroll") && !named) {
						t.Errorf("%s: GET %s%s shows it: %.200s", rules, path, query, answer)
					}
					if status == http.StatusOK && id == "payroll" && strings.HasPrefix(path, "/v1/job/") {
						t.Errorf("%s: GET %s%s is let in", rules, path, query)
					}
				}
				if !strings.Contains(route.Path, "{id") {
					break
				}
			}
		}

		for _, path := range []string{
			"/v1/jobs", "/v1/jobs/statuses", "/v1/allocations?namespace=*", "/v1/evaluations", "/v1/deployments", "/v1/scaling/policies",
			"/v1/job/web-shop", "/v1/allocation/" + own.ID, "/v1/deployment/" + own.DeploymentID, "/v1/node/" + node.ID + "/allocations",
		} {
			team.Shows(path, "web-shop")
		}
		team.Shows("/v1/namespaces", "default")
		team.Shows("/v1/client/fs/logs/"+own.ID, own.ID)
		team.Expect(http.MethodGet, "/v1/client/fs/logs/"+hidden.ID, nil, http.StatusForbidden, "read-logs")
		team.Expect(http.MethodPut, "/v1/allocation/"+hidden.ID+"/stop", nil, http.StatusForbidden, "")
		team.Expect(http.MethodDelete, "/v1/job/payroll", nil, http.StatusForbidden, "")
		team.Expect(http.MethodPut, "/v1/jobs", map[string]any{"Job": job("payroll")}, http.StatusForbidden, "")
		team.Expect(http.MethodPut, "/v1/job/web-shop", map[string]any{"Job": job("payroll")}, http.StatusBadRequest, "does not match")
		team.Submit(job("web-shop"))

		for _, search := range []string{"/v1/search", "/v1/search/fuzzy"} {
			team.Expect(http.MethodPut, search, `{"Context": "all", "Text": "web"}`, http.StatusOK, "web-shop")
			_, answer := team.Try(http.MethodPut, search, `{"Context": "all", "Text": "ro"}`)
			for _, id := range ids[:5] {
				if strings.Contains(answer, id) {
					t.Errorf("%s: %s shows %s", rules, search, id)
				}
			}
		}

		last := "web-" + model.NewID()
		team.Submit(job(last))
		lines := bufio.NewScanner(team.Open(http.MethodGet, "/v1/event/stream?index=1&namespace=default", nil).Body)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() && !strings.Contains(lines.Text(), last) {
			if strings.Contains(lines.Text(), "payroll") {
				t.Errorf("%s: an event shows it: %.200s", rules, lines.Text())
			}
		}
		if !strings.Contains(lines.Text(), last) {
			t.Errorf("%s: the stream ended before the caller's own job: %v", rules, lines.Err())
		}
	}
}
