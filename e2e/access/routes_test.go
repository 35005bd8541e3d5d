package access

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/agent/features"
	"caravan/internal/httpapi"
	"caravan/internal/link"
	"caravan/internal/model"
	"caravan/internal/testkit"
)

const readerRules = `
namespace "default" {
  policy = "read"
  variables {
    path "*" { capabilities = ["read"] }
  }
}
node_pool "*" { policy = "read" }
key "*"       { policy = "read" }
intention "*" { policy = "read" }
node     { policy = "read" }
agent    { policy = "read" }
operator { policy = "read" }
plugin   { policy = "read" }`

const otherWriterRules = `
namespace "other" {
  policy       = "write"
  capabilities = ["alloc-node-exec", "host-volume-write"]
  variables {
    path "*" { capabilities = ["read", "write", "destroy"] }
  }
}`

// hush is in the target's meta, logs, variable and key, and in no name.
const hush = "hush-hush"

// linkNode registers a node that runs nothing, and returns its link.
func linkNode(t *testing.T, server *harness.Agent, dialer link.Dialer, id, secret string) *link.Client {
	dialer.Region = "global"
	client := link.NewClient(link.ClientOptions{
		Dialer: dialer, Logger: slog.New(slog.DiscardHandler), Servers: func(context.Context) []string { return []string{server.RPC} },
	})
	client.SetNode(&model.Node{ID: id, Name: "linked", Datacenter: "nowhere", NodePool: "default", NodeResources: &model.NodeResources{}})
	go client.Run(t.Context(), link.Attachment{Secret: secret, Apply: func(link.Delta) {}})
	return client
}

type withToken string

func (token withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("X-Nomad-Token", string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func expectedCallers(t *testing.T) map[string]string {
	text, err := os.ReadFile("testdata/routes.txt")
	testkit.Must(t, err)
	expected := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[0] != "#" {
			expected[fields[1]+" "+fields[2]] = fields[0]
		}
	}
	return expected
}

func TestEveryRouteHasAnExpectedAnswer(t *testing.T) {
	expected := expectedCallers(t)
	for _, route := range features.All().Routes() {
		name := route.Method + " " + route.Path
		if expected[name] == "" {
			t.Errorf("testdata/routes.txt does not say who may use %s", name)
		}
		delete(expected, name)
	}
	for name := range expected {
		t.Errorf("testdata/routes.txt lists %s, which is no route", name)
	}
}

// target is one object of each kind in the default namespace, by the start of the paths that name it.
type target [][2]string

func newTarget(t *testing.T, a *harness.Agent) target {
	a.Submit(strings.Replace(shellJob("default", "target", "echo "+hush, `meta { note = "`+hush+`" }
      service { name = "target-service" }`), `task "t"`, `scaling { max = 3 }
    task "t"`, 1))
	allocID, _ := firstLine(t, a, "target")
	a.PutVariable("nomad/jobs/target", map[string]string{"v": hush})
	a.Put("/v1/kv/nomad/jobs/target/k", hush, nil)
	var alloc nomad.Allocation
	var policies []*nomad.ScalingPolicyListStub
	var volume nomad.HostVolumeCreateResponse
	var self nomad.ACLToken
	a.Get("/v1/allocation/"+allocID, &alloc)
	a.Get("/v1/scaling/policies", &policies)
	a.Get("/v1/acl/token/self", &self)
	a.Put("/v1/volume/host/create", nomad.HostVolumeCreateRequest{Volume: &nomad.HostVolume{Name: "data", PluginID: "mkdir"}}, &volume)
	return target{
		{"job/", "target"}, {"allocation/", allocID}, {"client/", allocID}, {"evaluation/", alloc.EvalID}, {"deployment/", alloc.DeploymentID},
		{"scaling/", policies[0].ID}, {"volume/csi/", "a-name"},
		{"volume/", volume.Volume.ID}, {"node/pool/", "default"}, {"node/", alloc.NodeID}, {"namespace/", "default"},
		{"var/", "nomad/jobs/target"}, {"kv/", "nomad/jobs/target/k"}, {"acl/token/", self.AccessorID}, {"health/state/", "any"},
		{"catalog/node/", a.Name}, {"health/node/", a.Name}, {"", "target-service"},
	}
}

func (objects target) id(path string) string {
	for _, object := range objects {
		if strings.HasPrefix(strings.TrimPrefix(path, "/v1/"), object[0]) {
			return object[1]
		}
	}
	return ""
}

// ask returns the status and as much of the body as comes promptly.
func ask(t *testing.T, caller http.RoundTripper, route httpapi.Route, url, body string) (int, string) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, route.Method, url, strings.NewReader(body))
	testkit.Must(t, err)
	response, err := caller.RoundTrip(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	if route.Traits&httpapi.Stream != 0 && response.StatusCode != denied {
		time.AfterFunc(300*time.Millisecond, cancel)
	}
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func TestEachRouteAdmitsOnlyThoseItShould(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := startGuarded(t, "")
	a.Put("/v1/namespace", nomad.Namespace{Name: "other"}, nil)
	objects := newTarget(t, a)
	a.Submit(shellJob("default", "neighbour", "echo $NOMAD_TOKEN", "identity { env = true }"))
	_, identity := firstLine(t, a, "neighbour")
	callers := map[string]http.RoundTripper{
		"a": withToken(""), "r": withToken(grant(a, "reader", readerRules).SecretID), "w": withToken(grant(a, "writer", otherWriterRules).SecretID),
		"t": withToken(identity), "n": linkNode(t, a, link.Dialer{}, model.NewID(), "secret").AsNode(),
	}
	allocID, expected := objects.id("allocation/"), expectedCallers(t)
	body := fmt.Sprintf(`{"AllocID": %q, "Task": "t", "Service": "target-service", "Context": "jobs", "Text": "targ", "Job": {"ID": "target"}, "Volume": {"Name": "v", "Namespace": "default"}}`, allocID)
	for _, route := range features.All().Routes() {
		name := route.Method + " " + route.Path
		url := a.URL + regexp.MustCompile(`\{.*?\}`).ReplaceAllString(route.Path, objects.id(route.Path)) + "?source=a&destination=b&task=t&type=stdout&allocID=" + allocID
		for who, caller := range callers {
			status, answer := ask(t, caller, route, url+"&namespace=default&ns=default", body)
			if admitted := status != denied; admitted != strings.Contains(expected[name], who) {
				t.Errorf("%s as %q: %d (%.100s)", name, who, status, answer)
			} else if !admitted && !strings.HasPrefix(answer, "Permission denied: this needs ") {
				t.Errorf("%s as %q is refused with %q", name, who, answer)
			}
			if who == "r" {
				continue
			}
			// Naming another namespace in the query opens nothing of the target's.
			for _, namespace := range []string{"other", "*"} {
				status, more := ask(t, caller, route, url+"&namespace="+namespace, body)
				if byID := model.IsID(objects.id(route.Path)) && strings.Contains(route.Path, "{"); byID && status != denied {
					t.Errorf("%s as %q in namespace %s: %d (%.100s)", name, who, namespace, status, more)
				}
				if status == denied && strings.Contains(route.Path, "{id") && strings.Contains(more, "default") {
					t.Errorf("%s tells %q where the target is: %s", name, who, more)
				}
				answer += more
			}
			hidden := []string{hush, "aHVzaC1odXNo"}
			if who == "a" || who == "w" {
				hidden = append(hidden, `"target"`, `"target-service"`, `"`+allocID+`"`, objects.id("evaluation/"), objects.id("deployment/"), objects.id("volume/"))
			}
			if route.Path == "/v1/jobs/keys" { // the manual's fixed text, in which a spread has a target
				hidden = slices.DeleteFunc(hidden, func(word string) bool { return word == `"target"` })
			}
			for _, secret := range hidden {
				if strings.Contains(answer, secret) && (route.Method == httpapi.Get && !strings.Contains(route.Path, "{id") || !strings.Contains(url+body, secret)) {
					t.Errorf("%s shows %s to %q: %.300s", name, secret, who, answer)
				}
			}
		}
	}
	if still := a.WaitRunning("target", 1)[0]; still.ID != allocID || still.TaskStates["t"].Restarts > 0 {
		t.Error("the target was disturbed")
	}
	harness.Contains(t, a.Log(), `missing="read-job in namespace \"default\""`)
}

func TestOneNodeCannotSpeakForAnother(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := startGuarded(t, "")
	objects := newTarget(t, a)
	allocID := objects.id("allocation/")

	impostor := linkNode(t, a, link.Dialer{}, objects.id("node/"), "a guess")
	testkit.Eventually(t, "a refusal", func() error {
		return harness.Want(strings.Contains(fmt.Sprint(impostor.Status().Err), "another secret"), "the link says %v", impostor.Status().Err)
	})

	other := linkNode(t, a, link.Dialer{}, model.NewID(), "its own")
	if _, err := other.AsTask(allocID, "t").Do(t.Context(), http.MethodGet, "/v1/var/nomad/jobs/target", nil, nil); !strings.HasPrefix(fmt.Sprint(err), "Permission denied") {
		t.Errorf("reading another node's secret: %v", err)
	}
	other.Report(&model.AllocStatus{ID: allocID, ClientStatus: model.AllocFailed})
	testkit.Must(t, other.Flush(t.Context()))
	if allocs := a.Allocs("target"); len(allocs) != 1 || allocs[0].ClientStatus != "running" {
		t.Errorf("another node's report was believed: %+v", allocs[0])
	}
	wantStatus(t, a.As(""), denied, "GET /v1/var/nomad/jobs/target", nil, link.HeaderAs, allocID+"/t", link.HeaderNode, objects.id("node/"))
}
