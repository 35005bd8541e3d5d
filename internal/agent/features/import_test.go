package features_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/agent/features"
	"caravan/internal/feature/importing"
	"caravan/internal/testkit"
)

// cluster answers reads from fixed texts, by path, and notes writes. What it lacks is an empty list if the path is plural.
type cluster struct {
	answers map[string]string
	mu      sync.Mutex
	written map[string]string
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	path := strings.TrimPrefix(r.URL.Path, "/v1/")
	answer, known := c.answers[path]
	switch {
	case r.Method != http.MethodGet:
		body, _ := io.ReadAll(r.Body)
		c.written[path] += string(body)
		answer = "{}"
	case !known && strings.HasSuffix(path, "s"):
		answer = "[]"
	case !known:
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = io.WriteString(w, answer)
}

func serve(t *testing.T, answers map[string]string) (*cluster, *api.Client) {
	c := &cluster{answers: answers, written: map[string]string{}}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	client, err := api.NewClient(&api.Config{Address: server.URL})
	testkit.Must(t, err)
	return c, client
}

const webJob = `{"ID": "web", "Namespace": "default", "TaskGroups": [{"Name": "g", "Tasks": [
	{"Name": "t", "Driver": "docker", "Config": {"image": "nginx", "volumes": ["/var/run/docker.sock:/s"]}}]}]}`

// importInto runs an import, and returns the result for each kind and name, and what the destination was sent.
func importInto(t *testing.T, has map[string]string, options importing.Options) (map[string]importing.Result, map[string]string) {
	source, from := serve(t, map[string]string{
		"status/leader":  `"10.0.0.1:4647"`,
		"namespaces":     `[{"Name": "shop", "Description": "theirs"}]`,
		"namespace/shop": `{"Name": "shop", "Description": "theirs"}`,
		"jobs":           `[{"ID": "web", "Namespace": "default"}, {"ID": "web/run", "ParentID": "web"}]`,
		"job/web":        webJob, "job/web/versions": `{"Versions": [` + webJob + `]}`,
	})
	destination, to := serve(t, has)
	results := map[string]importing.Result{}
	options.From, options.To = from, to
	options.Report = func(r importing.Result) { results[r.Kind+" "+r.Name] = r }
	testkit.Must(t, importing.Do(t.Context(), options, features.All().Imports()))
	if len(source.written) > 0 {
		t.Errorf("the source was sent %v", source.written)
	}
	return results, destination.written
}

func TestAnObjectIsWrittenOnlyIfItIsNewOrMayBeReplaced(t *testing.T) {
	same := map[string]string{"namespace/shop": `{"Name": "shop", "Description": "theirs", "Meta": {}, "ModifyIndex": 9}`}
	other := map[string]string{"namespace/shop": `{"Name": "shop", "Description": "ours"}`}
	for _, c := range []struct {
		rule    string
		has     map[string]string
		options importing.Options
		want    importing.Outcome
		written bool
	}{
		{"a report writes nothing", nil, importing.Options{}, importing.New, false},
		{"what is missing is copied", nil, importing.Options{Apply: true}, importing.New, true},
		{"indexes and empty values are no difference", same, importing.Options{Apply: true, Overwrite: true}, importing.Same, false},
		{"what differs is kept", other, importing.Options{Apply: true}, importing.Differs, false},
		{"unless it may be overwritten", other, importing.Options{Apply: true, Overwrite: true}, importing.Replaced, true},
	} {
		results, written := importInto(t, c.has, c.options)
		got, sent := results["namespace shop"].Outcome, written["namespace"]+written["namespace/shop"]
		if got != c.want || (sent != "") != c.written {
			t.Errorf("%s: got %q, and sent %q", c.rule, got, sent)
		}
	}
}

func TestAJobArrivesStoppedUnlessItIsToStart(t *testing.T) {
	for _, start := range []bool{false, true} {
		results, written := importInto(t, nil, importing.Options{Apply: true, Start: start})
		var versions []struct{ Job struct{ Stop bool } }
		testkit.Must(t, json.Unmarshal([]byte(written["jobs/import"]), &versions))
		if len(versions) != 1 || versions[0].Job.Stop == start {
			t.Errorf("with start = %v, it sent %+v", start, versions)
		}
		namesSocket := func(note string) bool { return strings.Contains(note, "socket") }
		if !slices.ContainsFunc(results["job web"].Notes, namesSocket) || results["job (1 children)"].Outcome != importing.LeftOut {
			t.Errorf("the report is %+v", results)
		}
	}
}
