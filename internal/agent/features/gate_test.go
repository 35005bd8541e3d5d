package features_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"caravan/internal/agent/features"
	"caravan/internal/httpapi"
	"caravan/internal/model"
	"caravan/internal/testkit"
	"caravan/internal/testkit/apitest"
)

// callersFile says who is let in on each route. A test of the binary holds real nodes to it too.
const callersFile = "../../../e2e/access/testdata/routes.txt"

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

// secret is in the target's meta and variable, and in no name.
const secret = "for-the-owner-only"

// objects holds one ID of each kind in the default namespace, by the start of the paths that name it.
type objects [][2]string

func makeObjects(rig *apitest.Rig) objects {
	job := apitest.Job("target")
	job.Meta = map[string]string{"note": secret}
	job.TaskGroups[0].Scaling = &model.ScalingPolicy{Max: new(int64(3))}
	alloc := rig.Run(job)
	rig.Put("/v1/var/nomad/jobs/target", model.Variable{Items: map[string]string{"v": secret}}, nil)
	var policies []struct{ ID string }
	var made struct{ Volume model.HostVolume }
	var self model.ACLToken
	rig.Get("/v1/scaling/policies", &policies)
	rig.Put("/v1/volume/host/create", `{"Volume": {"Name": "data"}}`, &made)
	rig.Get("/v1/acl/token/self", &self)
	return objects{
		{"job/", "target"}, {"allocation/", alloc.ID}, {"client/", alloc.ID}, {"evaluation/", alloc.EvalID},
		{"deployment/", alloc.DeploymentID}, {"scaling/", policies[0].ID}, {"volume/csi/", "a-name"}, {"volume/", made.Volume.ID},
		{"node/pool/", "default"}, {"node/", alloc.NodeID}, {"namespace/", "default"}, {"var/", "nomad/jobs/target"},
		{"kv/", "nomad/jobs/target/k"}, {"acl/token/", self.AccessorID}, {"health/state/", "any"}, {"", "a-name"},
	}
}

func (all objects) id(path string) string {
	for _, object := range all {
		if strings.HasPrefix(strings.TrimPrefix(path, "/v1/"), object[0]) {
			return object[1]
		}
	}
	return ""
}

func expectedCallers(t *testing.T) map[string]string {
	text, err := os.ReadFile(callersFile)
	testkit.Must(t, err)
	expected := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[0] != "#" {
			expected[fields[1]+" "+fields[2]] = fields[0]
		}
	}
	return expected
}

// ask leaves the body of a stream unread, since it never ends.
func ask(caller apitest.Caller, route httpapi.Route, path, body string) (status int, answer string) {
	if route.Traits&httpapi.Stream == 0 {
		return caller.Try(route.Method, path, body)
	}
	response := caller.Open(route.Method, path, body)
	_ = response.Body.Close()
	return response.StatusCode, ""
}

func TestTheGateAdmitsOnlyThoseItShould(t *testing.T) {
	rig := apitest.Start(t)
	node := rig.AddNode("worker", "dc1")
	rig.Put("/v1/namespace", model.Namespace{Name: "other"}, nil)
	target, expected := makeObjects(rig), expectedCallers(t)
	callers := map[string]apitest.Caller{
		"a": rig.As(""), "r": rig.Grant(readerRules), "w": rig.Grant(otherWriterRules),
		"t": node.AsTask(rig.Run(apitest.Job("neighbour")).ID), "n": rig.AddNode("idle", "nowhere").Caller,
	}
	allocID, parameter := target.id("allocation/"), regexp.MustCompile(`\{.*?\}`)
	body := fmt.Sprintf(`{"AllocID": %q, "Task": "task", "Context": "jobs", "Text": "targ", "Job": {"ID": "target"},
		"Volume": {"Name": "v", "Namespace": "default"}}`, allocID)
	for _, route := range features.All().Routes() {
		name, id := route.Method+" "+route.Path, target.id(route.Path)
		path := parameter.ReplaceAllString(route.Path, id) + "?source=a&destination=b&task=task&allocID=" + allocID
		for who, caller := range callers {
			status, answers := ask(caller, route, path+"&namespace=default&ns=default", body)
			if (status != http.StatusForbidden) != strings.Contains(expected[name], who) {
				t.Errorf("%s as %q: %d (%.100s)", name, who, status, answers)
			}
			if who == "r" {
				continue
			}
			// Naming another namespace in the query opens nothing of the target's.
			for _, namespace := range []string{"other", "*"} {
				status, answer := ask(caller, route, path+"&namespace="+namespace, body)
				if model.IsID(id) && strings.Contains(route.Path, "{") && status != http.StatusForbidden {
					t.Errorf("%s as %q in namespace %s: %d (%.100s)", name, who, namespace, status, answer)
				}
				answers += answer
			}
			if strings.Contains(answers, secret) {
				t.Errorf("%s shows the secret to %q", name, who)
			}
		}
	}
}
