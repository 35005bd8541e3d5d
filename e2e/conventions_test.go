package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

func idleJob(id string) string {
	return fmt.Sprintf(`{"Job": {"ID": %q, "TaskGroups": [{"Name": "g", "Count": 0, "Tasks": [{"Name": "t", "Driver": "raw_exec", "Config": {"command": "true"}}]}]}}`, id)
}

func TestTheAPIKeepsNomadsConventions(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := harness.Start(t, harness.Options{})
	for _, id := range []string{"api", "web-1", "web-2", "web/child"} {
		a.Put("/v1/jobs", idleJob(id), nil)
	}
	for _, c := range []struct {
		request string
		status  int
		body    string
	}{
		{"GET /v1/job/nope", 404, "job not found"},
		{"GET /v1/job/web/child", 200, `"ID":"web/child"`},
		{"GET /v1/job/api?pretty", 200, "\n    \"ID\": \"api\""},
		{"GET /v1/job/nope/allocations", 200, "[]"},
		{"GET /v1/allocation/abc", 500, "UUID must be 36 characters"},
		{"GET /v1/var/nope", 404, "variable not found"},
		{"GET /v1/jobs?index=x", 400, "Invalid index"},
		{"GET /v1/jobs?filter=ID+is", 400, "failed to read filter expression"},
		{"GET /v1/jobs?region=mars", 500, "No path to region"},
		{"DELETE /v1/jobs", 405, "Invalid method"},
		{"GET /v1/acl/tokens", 400, "ACL support disabled"},
		{"GET /v1/sentinel/policies", 501, "Nomad Enterprise only endpoint"},
		{"GET /v1/agent/monitor/export", 501, "not implemented"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		if answer := a.Do(method, path, nil); answer.Status != c.status || !strings.Contains(answer.Body, c.body) {
			t.Errorf("%s: %d %.200s", c.request, answer.Status, answer.Body)
		}
	}
	for _, c := range []struct {
		query nomad.QueryOptions
		want  string
	}{
		{nomad.QueryOptions{Prefix: "web-"}, "web-1 web-2|"},
		{nomad.QueryOptions{PerPage: 3}, "api web-1 web-2|web/child|"},
		{nomad.QueryOptions{PerPage: 1, Filter: `ID matches "[0-9]$" and Type == service`, AllowStale: true}, "web-1|web-2|"},
		{nomad.QueryOptions{Namespace: "*", Reverse: true, PerPage: 2}, "web-2 web/child|api web-1|"}, // the client sorts each page
	} {
		pages := ""
		for more := true; more; more = c.query.NextToken != "" {
			jobs, meta, err := a.API().Jobs().List(&c.query)
			testkit.Must(t, err)
			var ids []string
			for _, job := range jobs {
				ids = append(ids, job.ID)
			}
			pages, c.query.NextToken = pages+strings.Join(ids, " ")+"|", meta.NextToken
		}
		if pages != c.want {
			t.Errorf("%+v gives %s, want %s", c.query, pages, c.want)
		}
	}

	index := a.Do(http.MethodGet, "/v1/job/later", nil).Header.Get("X-Nomad-Index")
	if waited := a.Do(http.MethodGet, "/v1/job/later?wait=50ms&index="+index, nil); waited.Status != 404 || waited.Header.Get("X-Nomad-Index") != index {
		t.Errorf("a wait for nothing gives %+v", waited)
	}
	blocked := make(chan error)
	go func() { blocked <- a.Try(http.MethodGet, "/v1/job/later?index="+index, nil, nil) }()
	a.Put("/v1/jobs", idleJob("later"), nil)
	testkit.Must(t, <-blocked)

	found, _, err := a.API().Search().FuzzySearch("eb-", "all", nil)
	if err != nil || len(found.Matches["jobs"]) != 2 {
		t.Errorf("the fuzzy search gives %+v, %v", found, err)
	}
}

func TestTheEventStreamFiltersAndResumes(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := harness.Start(t, harness.Options{})
	var second nomad.JobRegisterResponse
	a.Put("/v1/jobs", idleJob("first"), nil)
	a.Put("/v1/jobs", idleJob("second"), &second)
	follow := func(topics map[nomad.Topic][]string, index uint64, want ...string) {
		stream, err := a.API().EventStream().Stream(t.Context(), topics, index, nil)
		testkit.Must(t, err)
		var got []string
		for len(got) < len(want) {
			batch := <-stream
			testkit.Must(t, batch.Err)
			for _, event := range batch.Events {
				got = append(got, event.Type+" "+event.Key)
			}
		}
		if !slices.Equal(got[:len(want)], want) {
			t.Errorf("%v from %d gives %v, want %v", topics, index, got, want)
		}
	}
	a.Must("job", "stop", "-detach", "first")
	follow(map[nomad.Topic][]string{nomad.TopicJob: {"first"}}, 0, "JobRegistered first", "JobDeregistered first")
	follow(map[nomad.Topic][]string{nomad.TopicJob: {"*"}}, second.JobModifyIndex, "JobRegistered second", "JobDeregistered first")
	follow(map[nomad.Topic][]string{nomad.TopicNode: {"*"}}, 0, "NodeRegistration "+a.NodeID())
}

func TestADynamicHostVolumeKeepsItsDataUntilItIsDeleted(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	server := harness.Start(t, harness.Options{ServerOnly: true})
	node := harness.Start(t, harness.Options{ClientOnly: true, Join: []*harness.Agent{server}})
	server.Nomad("volume", "create", harness.File(t, "v.hcl", `
type      = "host"
name      = "data"
plugin_id = "mkdir"
parameters { mode = "0777" }
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}`))
	var volumes []*nomad.HostVolumeStub
	var volume nomad.HostVolume
	server.Get("/v1/volumes?type=host", &volumes)
	server.Get("/v1/volume/host/"+volumes[0].ID, &volume)
	node.Restart()
	server.Submit(`job "writer" {
  group "g" {
    volume "v" {
      type   = "host"
      source = "data"
    }
    task "t" {
      driver = "exec"
      volume_mount {
        volume      = "v"
        destination = "/data"
      }
      config {
        command = "/bin/sh"
        args    = ["-c", "touch /data/mark; exec sleep 600"]
      }
    }
  }
}`)
	testkit.Eventually(t, "the task's file", func() error {
		_, err := os.Stat(filepath.Join(volume.HostPath, "mark"))
		return err
	})
	harness.Contains(t, server.Run("volume", "delete", "-type", "host", volume.ID).Output(), "in use")
	server.Must("job", "stop", "-detach", "writer")
	server.WaitStatus("writer", "complete", 1)
	server.Nomad("volume", "delete", "-type", "host", volume.ID)
	if _, err := os.Stat(volume.HostPath); !os.IsNotExist(err) {
		t.Errorf("the volume's folder: %v", err)
	}
}

func TestEveryAcknowledgedWriteOutlivesAKill(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := harness.Start(t, harness.Options{ServerOnly: true})
	var acknowledged sync.Map
	for round := range 5 {
		var writers sync.WaitGroup
		for writer := range 4 {
			writers.Go(func() {
				for n := range 1000 {
					id := fmt.Sprintf("j%d-%d-%d", round, writer, n)
					if a.Try(http.MethodPut, "/v1/jobs", idleJob(id), nil) != nil {
						return
					}
					acknowledged.Store(id, true)
					if writer == 0 && n == 10+7*round {
						a.Signal(os.Kill)
					}
				}
			})
		}
		writers.Wait()
		a.Restart()
	}
	var jobs []*nomad.JobListStub
	a.Get("/v1/jobs", &jobs)
	for _, job := range jobs {
		acknowledged.Delete(job.ID)
	}
	for id := range acknowledged.Range {
		t.Errorf("%s is lost", id)
	}
	if len(jobs) < 100 {
		t.Errorf("only %d jobs were written", len(jobs))
	}
}
