package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

const withTelemetry = `telemetry {
  prometheus_metrics         = true
  publish_allocation_metrics = true
  publish_node_metrics       = true
  disable_hostname           = true
}`

// exporterJob serves one metric from each of two allocations.
var exporterJob = `job "exporter" {
group "g" {
count = 2
network {
  port "metrics" {}
}
service {
  name     = "exporter"
  provider = "nomad"
  port     = "metrics"
  tags     = ["scrape"]
}
` + shellTask("t", "raw_exec", "echo answer 42 >local/metrics.txt; exec busybox httpd -f -h local -p $NOMAD_ADDR_metrics", "", "") + "}\n}"

func TestPrometheusFindsServicesAndScrapesTheAgent(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "prometheus", "promsd", "busybox")
	agent := harness.Start(t, harness.Options{Config: withTelemetry})
	agent.Submit(exporterJob)
	agent.WaitRunning("exporter", 2)
	var targets string
	testkit.Eventually(t, "both services", func() error {
		targets = harness.Must(t, "promsd", agent.URL)
		return harness.Want(strings.Count(targets, `"targets"`) == 2, "discovery gives %s", targets)
	})
	harness.Spawn(t, nil, "prometheus", "--web.listen-address=127.0.0.1:9090", "--storage.tsdb.path="+harness.Dir(t), "--config.file="+harness.File(t, "prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: agent
    metrics_path: /v1/metrics
    params: {format: [prometheus]}
    static_configs: [{targets: [%q]}]
  - job_name: services
    metrics_path: /metrics.txt
    file_sd_configs: [{files: [%q]}]
    relabel_configs:
      - {source_labels: [__meta_nomad_tags], regex: ".*,scrape,.*", action: keep}
      - {source_labels: [__meta_nomad_service], target_label: service}
`, strings.TrimPrefix(agent.URL, "http://"), harness.File(t, "targets.json", targets))))
	for query, want := range map[string]string{
		`sum(answer{service="exporter"})`:                                             "84",
		`nomad_nomad_job_summary_running{exported_job="exporter"}`:                    "2",
		`nomad_client_allocated_memory`:                                               "128",
		`count(nomad_client_allocs_memory_usage{exported_job="exporter",task="t"}>0)`: "2",
	} {
		testkit.Eventually(t, query, func() error {
			response, err := http.Get("http://127.0.0.1:9090/api/v1/query?query=" + url.QueryEscape(query))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			var answer struct {
				Data struct{ Result []struct{ Value [2]any } }
			}
			err = json.NewDecoder(response.Body).Decode(&answer)
			return harness.Want(len(answer.Data.Result) == 1 && answer.Data.Result[0].Value[1] == want, "want %s, got %v (%v)", want, answer, err)
		})
	}
}

// labelsByMetric scrapes an agent.
func labelsByMetric(t *testing.T, agent *harness.Agent) map[string][]string {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(agent.Do(http.MethodGet, "/v1/metrics?format=prometheus", nil).Body))
	testkit.Must(t, err)
	labels := map[string][]string{}
	for name, family := range families {
		labels[name] = []string{}
		for _, label := range family.Metric[0].Label {
			labels[name] = append(labels[name], label.GetName())
		}
	}
	return labels
}

func TestMetricsOfJobsNodesAndAllocationsHaveNomadsNamesAndLabels(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "busybox")
	var scrapes [2]map[string][]string
	for i, start := range []func(testing.TB, harness.Options) *harness.Agent{harness.StartNomad, harness.Start} {
		agent := start(t, harness.Options{Config: withTelemetry})
		agent.Submit(exporterJob)
		agent.WaitRunning("exporter", 2)
		testkit.Eventually(t, agent.Name+" to measure the job", func() error {
			scrapes[i] = labelsByMetric(t, agent)
			return harness.Want(scrapes[i]["nomad_client_allocs_cpu_user"] != nil && scrapes[i]["nomad_nomad_job_summary_running"] != nil, "it has not")
		})
		agent.Kill()
	}
	theirs, ours := scrapes[0], scrapes[1]
	// The others time parts of Nomad that Caravan does not have.
	shared := regexp.MustCompile(`^nomad_(client_|nomad_(job_summary|job_status|autopilot|blocked_evals_total_blocked)|raft_(apply|commitTime|peers|fsm_apply|leader_dispatchLog))`)
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		if !shared.MatchString(name) || strings.Contains(name, "_hook_") || name == "nomad_client_unallocated_network" {
			continue
		}
		if ours[name] == nil {
			t.Errorf("%s is missing", name)
		} else if !slices.Equal(theirs[name], ours[name]) {
			t.Errorf("%s: Nomad has the labels %v, and Caravan %v", name, theirs[name], ours[name])
		}
	}
}
