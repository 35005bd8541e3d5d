package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func emptyJob(id string) object {
	return object{"Job": object{"ID": id, "TaskGroups": []object{{"Name": "g", "Count": 0, "Tasks": []object{{"Name": "t", "Driver": "raw_exec", "Config": object{"command": "true"}}}}}}}
}

func TestListsBlockFilterAndComeInPages(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{ServerOnly: true})
	for _, id := range []string{"a1", "a2", "a3", "b/c"} {
		agent.Put("/v1/jobs", emptyJob(id), nil)
	}
	list := func(q nomad.QueryOptions, want string) *nomad.QueryMeta {
		t.Helper()
		jobs, meta, err := agent.API().Jobs().List(&q)
		testkit.Must(t, err)
		got := ""
		for _, job := range jobs {
			got += job.ID + " "
		}
		if strings.TrimSpace(got) != want {
			t.Errorf("%+v: want %q, got %q", q, want, got)
		}
		return meta
	}
	list(nomad.QueryOptions{Prefix: "b"}, "b/c")
	list(nomad.QueryOptions{Filter: `ID matches "[13]$"`}, "a1 a3")
	first := list(nomad.QueryOptions{PerPage: 3}, "a1 a2 a3")
	if last := list(nomad.QueryOptions{PerPage: 3, NextToken: first.NextToken}, "b/c"); last.NextToken != "" {
		t.Errorf("the last page has the token %q", last.NextToken)
	}
	asked := time.Now()
	list(nomad.QueryOptions{Prefix: "b", WaitIndex: first.LastIndex, WaitTime: 200 * time.Millisecond}, "b/c")
	if time.Since(asked) < 200*time.Millisecond {
		t.Error("a blocking query returned with no change")
	}
	time.AfterFunc(50*time.Millisecond, func() { _ = agent.Try(http.MethodPut, "/v1/jobs", emptyJob("b2"), nil) })
	list(nomad.QueryOptions{Prefix: "b", WaitIndex: first.LastIndex}, "b/c b2")

	for _, c := range []struct {
		request string
		body    any
		want    string
	}{
		{"GET /v1/job/b/c/summary", nil, `200 {"JobID":"b/c"`},
		{"GET /v1/jobs?filter=ID+==", nil, "400 failed to read filter expression"},
		{"GET /v1/allocation/abc", nil, "UUID must be 36 characters"},
		{"GET /v1/metrics?format=prometheus", nil, "415 Prometheus is not enabled"},
		{"GET /v1/agent/monitor/export", nil, "501 /v1/agent/monitor/export is not implemented"},
		{"PUT /v1/jobs", object{"Job": emptyJob("a1")["Job"], "EnforceIndex": true, "JobModifyIndex": 1}, "500 Enforcing job modify index 1: job exists with conflicting job modify index"},
		{"PUT /v1/jobs", object{"Job": object{"ID": "empty"}}, "500 1 error occurred:\n\t* Missing job task groups"},
		{"PUT /v1/jobs/parse", object{"JobHCL": `job "a" { name = file("/etc/hostname") }`}, "a server reads no files"},
		{"PUT /v1/jobs/parse", object{"JobHCL": strings.Repeat("#", 5<<20)}, "limit"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		response := agent.Do(method, path, c.body)
		harness.Contains(t, fmt.Sprint(response.Status, " ", response.Body), c.want)
	}
}

func TestTheEventStreamChoosesByKeyAndResumesFromAnIndex(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{ServerOnly: true})
	follow := func(index uint64, key string, want ...string) uint64 {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
		defer cancel()
		stream, err := agent.API().EventStream().Stream(ctx, map[nomad.Topic][]string{nomad.TopicJob: {key}}, index, nil)
		testkit.Must(t, err)
		for batch := range stream {
			testkit.Must(t, batch.Err)
			for _, event := range batch.Events {
				if !strings.HasPrefix(event.Type, "Job") {
					continue
				} else if got := event.Type + " " + event.Key; got != want[0] {
					t.Fatalf("want %s, got %s", want[0], got)
				} else if want = want[1:]; len(want) == 0 {
					return batch.Index
				}
			}
		}
		t.Fatalf("the stream ended before %v", want)
		return 0
	}
	agent.Put("/v1/jobs", emptyJob("a"), nil)
	agent.Put("/v1/jobs", emptyJob("b"), nil)
	agent.Must("job", "stop", "a")
	follow(0, "a", "JobRegistered a", "JobDeregistered a")
	follow(follow(0, "*", "JobRegistered a")+1, "*", "JobRegistered b", "JobDeregistered a")
}

func TestAnAgentLogsJSONToRotatedFilesAndCanBeWatched(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	folder := harness.Dir(t)
	agent := harness.Start(t, harness.Options{ServerOnly: true, Config: fmt.Sprintf(
		"log_json = true\nlog_file = %q\nlog_rotate_bytes = 500\nlog_rotate_max_files = 2\nenable_debug = true\nplugin_dir = \"/p\"", folder+"/agent.log")})
	monitor := harness.Spawn(t, agent.Env(), harness.Binary(), "monitor")
	testkit.Eventually(t, "a dozen reloads in the monitor", func() error {
		agent.Signal(syscall.SIGHUP)
		return harness.Want(strings.Count(monitor.Log(), "reloaded") >= 12, "it has %q", monitor.Log())
	})
	if profile := agent.Must("operator", "api", "/v1/agent/pprof/goroutine?debug=1"); !strings.Contains(profile, "goroutine profile") {
		t.Errorf("the profile is %.100q", profile)
	}
	agent.Stop()
	if notes := strings.Count(agent.Log(), "plugin_dir has no effect"); notes != 1 {
		t.Errorf("a key with no meaning is noted %d times", notes)
	}
	files, _ := filepath.Glob(folder + "/*")
	if len(files) != 3 {
		t.Errorf("want the log and two older ones, got %v", files)
	}
	for _, name := range files {
		text, _ := os.ReadFile(name)
		for lines := bufio.NewScanner(strings.NewReader(string(text))); lines.Scan(); {
			var entry map[string]any
			if err := json.Unmarshal(lines.Bytes(), &entry); err != nil || entry["@message"] == nil || entry["@level"] == nil || entry["@timestamp"] == nil {
				t.Errorf("%s has the line %s", name, lines.Text())
			}
		}
	}
}

func TestADynamicHostVolumeIsMadeUsedAndRemovedByEitherCommandLine(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	agent := harness.Start(t, harness.Options{})
	spec := harness.File(t, "volume.hcl", `
type      = "host"
name      = "data"
plugin_id = "mkdir"
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}`)
	for _, run := range []func(...string) string{agent.Nomad, agent.Must} {
		run("volume", "create", spec)
		var stubs [1]nomad.HostVolumeStub
		var volume nomad.HostVolume
		agent.Get("/v1/volumes?type=host", &stubs)
		agent.Get("/v1/volume/host/"+stubs[0].ID, &volume)
		agent.Must("job", "run", "-wait", harness.File(t, "job.hcl", `job "writer" {
type = "batch"
group "g" {
volume "v" {
  type   = "host"
  source = "data"
}
`+shellTask("t", "exec", "test -d /data", "", "volume_mount {\nvolume = \"v\"\ndestination = \"/data\"\n}")+"}\n}"))
		harness.Contains(t, run("volume", "status", "-type", "host", volume.ID[:8]), "ready", volume.HostPath)
		agent.Must("job", "stop", "-purge", "writer")
		run("volume", "delete", "-type", "host", volume.ID)
		if _, err := os.Stat(volume.HostPath); !os.IsNotExist(err) {
			t.Errorf("%s is left: %v", volume.HostPath, err)
		}
	}
}
