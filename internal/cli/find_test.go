package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestAHookThatDoesNotRunIsNoReasonToAskForATask(t *testing.T) {
	group := &api.TaskGroup{Name: new("g"), Tasks: []*api.Task{{Name: "hook", Lifecycle: &api.TaskLifecycle{Hook: "prestop"}}, {Name: "web"}}}
	for _, c := range []struct{ hook, web, want string }{
		{"pending", "running", "web"}, {"dead", "running", "web"}, {"", "running", "web"}, {"running", "", "hook"},
		{"running", "running", ""}, {"running", "pending", ""},
	} {
		alloc := &api.Allocation{TaskGroup: "g", Job: &api.Job{TaskGroups: []*api.TaskGroup{group}}, TaskStates: map[string]*api.TaskState{}}
		for name, state := range map[string]string{"hook": c.hook, "web": c.web} {
			if state != "" {
				alloc.TaskStates[name] = &api.TaskState{State: state}
			}
		}
		if got, err := chosenTask(alloc, "", runsNow); got != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestAJobIsFoundByItsPrefixAndSaidToBeAsleep(t *testing.T) {
	answers := map[string]string{
		"/v1/jobs":                 `[{"ID": "shop", "Namespace": "default"}]`,
		"/v1/job/shop":             `{"ID": "shop", "Namespace": "default", "TaskGroups": [{"Name": "web"}]}`,
		"/v1/job/shop/allocations": `[]`,
		"/v1/job/shop/why":         `{"Verdict": "asleep"}`,
		"/v1/timelineshop":         `[{"Namespace": "default", "JobID": "shop", "Message": "scaled to zero"}]`,
		"/v1/timelinesho":          `[]`,
	}
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, known := answers[r.URL.Path+r.URL.Query().Get("job")]
		if !known {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("X-Nomad-Index", "1")
		w.Header().Set("X-Nomad-LastContact", "0")
		fmt.Fprint(w, answer)
	}))
	defer agent.Close()
	for line, want := range map[string]string{
		"events -job sho": "scaled to zero", "port-forward shop 80": "is asleep", "alloc exec shop sh": "job scale -namespace default shop web 1",
	} {
		stdout, stderr, _ := execute("", []string{"NOMAD_ADDR=" + agent.URL}, strings.Fields(line)...)
		if !strings.Contains(stdout+stderr, want) {
			t.Errorf("%s says: %s%s", line, stdout, stderr)
		}
	}
}

func TestAReportAdvisesOnlyWhatWouldHelp(t *testing.T) {
	for failure, want := range map[string]string{
		"Permission denied: this needs enable_debug": "enable_debug", "Permission denied": "management token", "timeout": "",
	} {
		got := adviceOn(map[string]string{"heap.pprof": failure})
		if !strings.Contains(got, want) || strings.Contains(got, "token") != strings.Contains(want, "token") {
			t.Errorf("%s: got %q", failure, got)
		}
	}
}
