package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
)

// survey sends requests to one agent, and notes the type of each field of its answers.
type survey struct {
	*harness.Agent
	t *testing.T
	// names fills the {placeholders} of a path with this agent's IDs.
	names map[string]string
	// shapes holds the JSON types seen at each place, such as "GET /v1/jobs [].Name".
	shapes map[string]map[string]bool
}

type object = map[string]any

// ask sends a request such as "GET /v1/job/life", and returns the answer if it is an object.
func (s *survey) ask(request string, body any) object {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	for name, value := range s.names {
		path = strings.ReplaceAll(path, "{"+name+"}", value)
	}
	response := s.Do(method, path, body)
	s.see(request+" status", fmt.Sprint(response.Status))
	for name := range response.Header {
		if strings.HasPrefix(name, "X-Nomad-") {
			s.see(request+" header "+name, "present")
		}
	}
	var answer any
	if json.Unmarshal([]byte(response.Body), &answer) == nil {
		s.walk(request+" ", answer)
	} else if response.Status >= 400 {
		s.see(request+" error", strings.TrimSpace(response.Body))
		if method != http.MethodGet && method != http.MethodDelete && !strings.HasSuffix(path, "?again") {
			s.t.Fatalf("%s: %d (%s)", request, response.Status, response.Body)
		}
	}
	fields, _ := answer.(object)
	return fields
}

func (s *survey) read(paths string) {
	s.t.Helper()
	for path := range strings.FieldsSeq(paths) {
		s.ask("GET /v1/"+path, nil)
	}
}

func (s *survey) see(place, kind string) {
	if s.shapes[place] == nil {
		s.shapes[place] = map[string]bool{}
	}
	s.shapes[place][kind] = true
}

var generatedID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32,}`)

func (s *survey) walk(place string, value any) {
	s.see(place, fmt.Sprintf("%T", value))
	switch value := value.(type) {
	case object:
		for key, field := range value {
			s.walk(place+"."+generatedID.ReplaceAllString(key, "ID"), field)
		}
	case []any:
		for _, element := range value {
			s.walk(place+"[]", element)
		}
	}
}

// firstFrame notes the first message of a stream that is no heartbeat.
func (s *survey) firstFrame(path string) {
	s.t.Helper()
	response, err := s.HTTP().Get(s.URL + strings.ReplaceAll(path, "{alloc}", s.names["alloc"]))
	testkit.Must(s.t, err)
	defer response.Body.Close()
	var frame object
	for frames := json.NewDecoder(response.Body); len(frame) == 0; {
		testkit.Must(s.t, frames.Decode(&frame))
	}
	s.walk("GET "+path+" ", frame)
}

func (s *survey) awaitDeployment(version uint64, holds func(*nomad.Deployment) bool) {
	s.t.Helper()
	testkit.Eventually(s.t, "the deployment on "+s.Name, func() error {
		var d nomad.Deployment
		s.Get("/v1/job/life/deployment", &d)
		s.names["deployment"] = d.ID
		return harness.Want(d.ID != "" && d.JobVersion == version && holds(&d), "it is %+v", d)
	})
}

// serviceLife runs, inspects, updates, scales, reverts and stops a service job.
func (s *survey) serviceLife() {
	source, err := os.ReadFile("testdata/life.nomad.hcl")
	testkit.Must(s.t, err)
	parse := func(edition string) object {
		return s.ask("PUT /v1/jobs/parse", object{"JobHCL": string(source), "Variables": "edition = " + edition, "Canonicalize": true})
	}
	succeeded := func(d *nomad.Deployment) bool { return d.Status == "successful" }
	job := parse("1")
	s.ask("PUT /v1/validate/job", object{"Job": job})
	s.ask("PUT /v1/job/life/plan", object{"Job": job, "Diff": true})
	s.names["eval"], _ = s.ask("PUT /v1/jobs", object{"Job": job, "Submission": object{"Source": string(source), "Format": "hcl2", "Variables": "edition = 1"}})["EvalID"].(string)
	s.awaitDeployment(0, succeeded)
	s.names["alloc"], s.names["node"] = s.WaitRunning("life", 1)[0].ID, s.NodeID()
	var policies []struct{ ID string }
	s.Get("/v1/scaling/policies", &policies)
	s.names["policy"] = policies[0].ID
	testkit.Eventually(s.t, "the task's statistics on "+s.Name, func() error {
		var usage nomad.AllocResourceUsage
		err := s.Try(http.MethodGet, "/v1/client/allocation/"+s.names["alloc"]+"/stats", nil, &usage)
		return harness.Want(usage.Tasks["t"] != nil, "there are none: %v", err)
	})
	s.read(`jobs jobs?meta=true jobs/statuses job/life job/life/summary job/life/allocations job/life/evaluations job/life/deployments
		job/life/deployment job/life/submission?version=0 job/life/services job/life/actions
		allocations allocations?resources=true allocation/{alloc} allocation/{alloc}/services allocation/{alloc}/checks
		client/allocation/{alloc}/stats client/fs/ls/{alloc}?path=t/local client/fs/stat/{alloc}?path=t/local/note client/stats client/metadata
		evaluations evaluations/count evaluation/{eval} evaluation/{eval}/allocations
		deployments deployment/{deployment} deployment/allocations/{deployment}
		nodes nodes?resources=true&os=true node/{node} node/{node}/allocations node/pools node/pool/default node/pool/default/nodes node/pool/default/jobs
		services service/life?all=true scaling/policies scaling/policy/{policy}`)
	s.firstFrame("/v1/client/fs/logs/{alloc}?task=t&type=stdout&follow=true&origin=start")
	for _, topic := range []string{"Job", "Evaluation", "Allocation", "Deployment", "Node", "Service"} {
		s.firstFrame("/v1/event/stream?index=1&topic=" + topic)
	}
	s.ask("PUT /v1/search", object{"Prefix": "li", "Context": "all"})
	s.ask("PUT /v1/search/fuzzy", object{"Text": "life", "Context": "all"})
	s.ask("PUT /v1/client/allocation/{alloc}/signal", object{"Signal": "SIGCONT"})
	s.ask("PUT /v1/job/life/versions/first/tag", object{"Version": 0, "Description": "the first"})

	job = parse("2")
	s.ask("PUT /v1/job/life/plan", object{"Job": job, "Diff": true})
	s.ask("PUT /v1/job/life", object{"Job": job})
	s.awaitDeployment(1, func(d *nomad.Deployment) bool { return d.TaskGroups["g"].HealthyAllocs == 1 })
	s.read("job/life/deployment job/life/allocations jobs/statuses job/life/versions?diffs=true")
	s.ask("PUT /v1/deployment/promote/{deployment}", object{"DeploymentID": s.names["deployment"], "All": true})
	s.awaitDeployment(1, succeeded)
	s.ask("PUT /v1/deployment/promote/{deployment}?again", object{"DeploymentID": s.names["deployment"], "All": true})
	s.ask("PUT /v1/job/life/scale", object{"Count": 2, "Target": object{"Group": "g"}, "Message": "more"})
	s.awaitDeployment(2, succeeded)
	s.names["alloc"] = s.WaitRunning("life", 2)[0].ID
	s.read("job/life/scale")
	s.ask("PUT /v1/job/life/stable", object{"JobID": "life", "JobVersion": 0, "Stable": true})
	s.ask("PUT /v1/job/life/evaluate", object{"JobID": "life"})
	s.ask("PUT /v1/allocation/{alloc}/stop", nil)
	s.ask("PUT /v1/job/life/revert", object{"JobID": "life", "JobVersion": 0})
	s.awaitDeployment(3, func(*nomad.Deployment) bool { return true })
	s.ask("PUT /v1/deployment/pause/{deployment}", object{"DeploymentID": s.names["deployment"], "Pause": true})
	s.ask("PUT /v1/deployment/fail/{deployment}", object{"DeploymentID": s.names["deployment"]})
	s.ask("DELETE /v1/job/life/versions/first/tag", nil)
	s.ask("DELETE /v1/job/life", nil)
	testkit.Eventually(s.t, "every allocation to end on "+s.Name, func() error {
		runs := func(a *nomad.AllocationListStub) bool {
			return a.ClientStatus == "running" || a.ClientStatus == "pending"
		}
		return harness.Want(!slices.ContainsFunc(s.Allocs("life"), runs), "some have not")
	})
	s.read("job/life allocation/{alloc}")
	s.ask("DELETE /v1/job/life?purge=true", nil)
}

// batchLives has a job that fails, one that cannot be placed, and the two kinds that launch others.
func (s *survey) batchLives() {
	register := func(id, blocks, group, resources string) object {
		job := s.ask("PUT /v1/jobs/parse?batch", object{"JobHCL": fmt.Sprintf("job %q {\ntype = \"batch\"\n%s\ngroup \"g\" {\n%s\n%s}\n}",
			id, blocks, group, shellTask("t", "raw_exec", "exit 3", "", resources))})
		s.ask("PUT /v1/job/"+id+"/plan", object{"Job": job})
		return s.ask("PUT /v1/jobs", object{"Job": job})
	}
	const once = "restart { attempts = 0 }\nreschedule { attempts = 0 }"
	register("fails", "", "restart { attempts = 0 }\nreschedule {\nattempts = 1\ndelay = \"5s\"\n}", "")
	s.names["blocked"], _ = register("huge", "", once, "resources { memory = 9999999 }")["EvalID"].(string)
	register("worker", `parameterized { meta_optional = ["k"] }`, once, "")
	register("nightly", `periodic { crons = ["@yearly"] }`, once, "")
	s.names["child"], _ = s.ask("PUT /v1/job/worker/dispatch", object{"JobID": "worker", "Meta": object{"k": "v"}, "Payload": "aGk="})["DispatchedJobID"].(string)
	s.ask("PUT /v1/job/nightly/periodic/force", nil)
	s.names["failed"] = s.WaitStatus("fails", "failed", 2)[0].ID
	s.read("allocation/{failed} job/fails/allocations job/fails/evaluations evaluation/{blocked}?related=true job/{child} job/nightly job/worker/summary job/huge/deployment")
}

// surroundings covers what is kept beside jobs, and the errors that tools match on.
func (s *survey) surroundings() {
	s.names["none"] = "00000000-0000-0000-0000-000000000000"
	s.ask("PUT /v1/namespace", object{"Name": "team", "Description": "d", "Meta": object{"k": "v"}, "Capabilities": object{"DisabledTaskDrivers": []string{"qemu"}}})
	s.ask("PUT /v1/node/pools", object{"Name": "edge", "Meta": object{"k": "v"}})
	s.ask("PUT /v1/var/a/b", object{"Items": object{"k": "v"}})
	s.ask("PUT /v1/var/a/b?cas=1", object{"Items": object{"k": "w"}})
	s.ask("PUT /v1/var/lock?lock-acquire", object{"Lock": object{"TTL": "15s", "LockDelay": "15s"}})
	s.ask("POST /v1/client/metadata", object{"Meta": object{"k": "v"}})
	s.ask("PUT /v1/node/{node}/eligibility", object{"Eligibility": "ineligible"})
	s.ask("PUT /v1/node/{node}/evaluate", nil)
	s.ask("PUT /v1/node/{node}/drain", object{"DrainSpec": object{"Deadline": 1e12}, "Meta": object{"k": "v"}})
	testkit.Eventually(s.t, "the drain on "+s.Name, func() error {
		var node nomad.Node
		s.Get("/v1/node/"+s.names["node"], &node)
		return harness.Want(node.DrainStrategy == nil, "it goes on")
	})
	s.read(`namespaces namespace/team node/pool/edge vars var/a/b node/{node}?drained regions status/leader status/peers
		agent/health agent/members agent/servers operator/scheduler/configuration operator/raft/configuration
		operator/autopilot/configuration operator/autopilot/health operator/keyring/keys volumes?type=host plugins?type=csi
		job/none job/none/allocations job/none/summary job/none/versions job/none/scale job/none/submission?version=0 job/none/evaluations
		allocation/{none} node/{none} evaluation/{none} deployment/{none} var/none node/pool/none namespace/none service/none
		scaling/policy/{none} jobs?index=x jobs?wait=x jobs?region=none acl/tokens sentinel/policies`)
	s.ask("GET /.well-known/jwks.json", nil)
	s.ask("DELETE /v1/job/none", nil)
	s.ask("DELETE /v1/jobs", nil)
	s.ask("DELETE /v1/var/a/b", nil)
	s.ask("DELETE /v1/node/pool/edge", nil)
	s.ask("DELETE /v1/namespace/team", nil)
	s.ask("PUT /v1/system/gc", nil)
}

// exceptions reads the patterns of the places where Caravan may differ.
func exceptions(t *testing.T) (patterns []*regexp.Regexp) {
	text, err := os.ReadFile("testdata/exceptions.txt")
	testkit.Must(t, err)
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			patterns = append(patterns, regexp.MustCompile("^"+strings.ReplaceAll(regexp.QuoteMeta(line), `\*`, ".*")+`($|[.\[])`))
		}
	}
	return patterns
}

func TestAnswersHaveEveryFieldOfNomadsWithItsType(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	surveyOf := func(name string, start func(testing.TB, harness.Options) *harness.Agent) *survey {
		s := &survey{names: map[string]string{}, shapes: map[string]map[string]bool{}}
		if !t.Run(name, func(t *testing.T) {
			s.t, s.Agent = t, start(t, harness.Options{Config: withTelemetry})
			s.serviceLife()
			s.batchLives()
			s.surroundings()
		}) {
			t.FailNow()
		}
		return s
	}
	ours, theirs := surveyOf("caravan", harness.Start), surveyOf("nomad", harness.StartNomad)
	allowed, reported := exceptions(t), "\x00"
	for _, place := range slices.Sorted(maps.Keys(theirs.shapes)) {
		want, got := theirs.shapes[place], ours.shapes[place]
		delete(want, "<nil>") // null says nothing of a field's type
		alike := got != nil
		for kind := range want {
			alike = alike && got[kind]
		}
		if alike || strings.HasPrefix(place, reported+".") || strings.HasPrefix(place, reported+"[") ||
			slices.ContainsFunc(allowed, func(pattern *regexp.Regexp) bool { return pattern.MatchString(place) }) {
			continue
		}
		reported = place
		t.Errorf("%s: Nomad has %q, and Caravan %q", place, slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)))
	}
	t.Logf("compared %d places", len(theirs.shapes))
}
