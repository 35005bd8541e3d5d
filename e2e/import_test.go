package e2e

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	nomad "github.com/hashicorp/nomad/api"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

const withACLs = "acl { enabled = true }"

// fillNomad gives a real Nomad one of each thing, and returns a token that may read only its default namespace.
func fillNomad(t *testing.T, source *harness.Agent) (reader nomad.ACLToken) {
	public, _, _ := ed25519.GenerateKey(nil)
	key, err := x509.MarshalPKIXPublicKey(public)
	testkit.Must(t, err)
	source.Put("/v1/namespace", object{"Name": "team", "Description": "The team's", "Meta": object{"owner": "ops"}}, nil)
	source.Put("/v1/node/pools", object{"Name": "edge", "Description": "Far away", "Meta": object{"zone": "b"}, "NodeIdentityTTL": "2h"}, nil)
	source.Put("/v1/operator/scheduler/configuration", object{"SchedulerAlgorithm": "spread", "MemoryOversubscriptionEnabled": true}, nil)
	source.PutVariable("nomad/jobs/life", map[string]string{"password": "p\"\n ü"})
	source.Put("/v1/var/shared/db?namespace=team", object{"Items": object{"url": "postgres://db"}}, nil)
	source.Put("/v1/acl/policy/read", object{"Name": "read", "Description": "Reads", "Rules": `namespace "default" { policy = "read" }`}, nil)
	source.Put("/v1/acl/policy/of-job", object{"Name": "of-job", "Rules": `node { policy = "read" }`, "JobACL": object{"Namespace": "default", "JobID": "life"}}, nil)
	source.Put("/v1/acl/role", object{"Name": "readers", "Policies": []object{{"Name": "read"}}}, nil)
	source.Put("/v1/acl/token", object{"Name": "reader", "Type": "client", "Roles": []object{{"Name": "readers"}}, "ExpirationTTL": "1h"}, &reader)
	source.Put("/v1/acl/auth-method", object{"Name": "ci", "Type": "JWT", "TokenLocality": "local", "MaxTokenTTL": "10m", "Config": object{
		"JWTValidationPubKeys": []string{string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: key}))}, "BoundAudiences": []string{"nomad"},
	}}, nil)
	source.Put("/v1/acl/binding-rule", object{"AuthMethod": "ci", "BindType": "role", "BindName": "readers"}, nil)

	source.Nomad("job", "run", "-detach", "-var", "edition=6", "testdata/life.nomad.hcl")
	source.Nomad("job", "tag", "apply", "-name", "good", "-description", "It worked", "life")
	source.Put("/v1/job/life/stable", object{"JobID": "life", "JobVersion": 0, "Stable": true}, nil)
	source.Nomad("job", "run", "-detach", "-var", "edition=7", "testdata/life.nomad.hcl")
	for _, example := range []string{"web", "mesh", "settings", "dispatch"} {
		text, err := os.ReadFile("../examples/" + example + ".nomad.hcl")
		testkit.Must(t, err)
		withoutRoutes := regexp.MustCompile(`\broute \{[^}]*\}`).ReplaceAllString(string(text), "") // which Nomad lacks
		source.Nomad("job", "run", "-detach", harness.File(t, example+".nomad.hcl", withoutRoutes))
	}
	source.Nomad("job", "run", "-detach", harness.File(t, "tools.hcl", `
job "tools/agent" {
  namespace = "team"
  node_pool = "edge"
  type      = "system"
  group "g" {
    task "t" {
      driver = "docker"
      config {
        image   = "agent:local"
        volumes = ["/var/run/docker.sock:/var/run/docker.sock"]
      }
    }
  }
}`))
	source.Put("/v1/job/count/dispatch", object{"JobID": "count", "Payload": "aGk="}, nil)
	return reader
}

// leaves flattens an answer, but for what is empty and what each cluster derives or counts for itself.
func leaves(into map[string]any, place string, value any) map[string]any {
	const own = " Hash Status Stop RulesJSON "
	switch value := value.(type) {
	case object:
		for key, field := range value {
			if !strings.HasSuffix(key, "Index") && !strings.Contains(own, " "+key+" ") {
				leaves(into, place+"."+key, field)
			}
		}
	case []any:
		for i, element := range value {
			leaves(into, fmt.Sprintf("%s[%d]", place, i), element)
		}
	default:
		if value != nil && value != "0s" && !reflect.ValueOf(value).IsZero() {
			into[place] = value
		}
	}
	return into
}

func wantSameMeaning(t *testing.T, source, target *harness.Agent, path string, but ...string) {
	t.Helper()
	var theirs, ours any
	source.Get("/v1/"+path, &theirs)
	target.Get("/v1/"+path, &ours)
	but = append(but, ".Scaling.Namespace") // which only Caravan fills in
	want, got := leaves(object{}, path+" ", theirs), leaves(object{}, path+" ", ours)
	for place := range leaves(maps.Clone(want), path+" ", ours) {
		isExcepted := slices.ContainsFunc(but, func(field string) bool { return strings.HasSuffix(place, field) })
		if want[place] != got[place] && !isExcepted {
			t.Errorf("%s: Nomad has %v, and Caravan %v", place, want[place], got[place])
		}
	}
}

// readOnlyFront stands before the source, fails the test on any write, and breaks the connection where cut says so.
func readOnlyFront(t *testing.T, source *harness.Agent, cut func(*http.Request) bool) string {
	behind, _ := url.Parse(source.URL)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("the import sent %s %s to its source", r.Method, r.URL)
		}
		if cut(r) {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return front.URL
}

func TestImportCopiesARealNomad(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "consul")
	harness.Spawn(t, nil, "consul", "agent", "-dev", "-hcl", "disable_update_check = true", "-http-port", "18500")
	source := harness.StartNomad(t, harness.Options{ServerOnly: true, Config: withACLs})
	target := harness.Start(t, harness.Options{ServerOnly: true, Config: withACLs})
	source.Bootstrap()
	target.Bootstrap()
	reader := fillNomad(t, source)
	testkit.Eventually(t, "Consul", func() error {
		result := harness.Exec(t, nil, "\x00\xffbinary", "consul", "kv", "put", "-http-addr", "127.0.0.1:18500", "-flags", "7", "app/a key?", "-")
		return harness.Want(result.Code == 0, "%s", result.Output())
	})
	var broken atomic.Bool
	from := readOnlyFront(t, source, func(r *http.Request) bool { return broken.Load() && strings.HasPrefix(r.URL.Path, "/v1/job/web") })
	run := func(code int, flags ...string) string {
		t.Helper()
		result := target.Run(append([]string{"import", "-from", from, "-from-token", source.Token, "-consul", "127.0.0.1:18500"}, flags...)...)
		if result.Code != code {
			t.Fatalf("import %v: want exit status %d, got %d:\n%s", flags, code, result.Code, result.Output())
		}
		return result.Output()
	}
	index := func() (sum string) {
		for _, list := range strings.Fields("jobs vars namespaces node/pools acl/policies acl/roles acl/tokens acl/auth-methods acl/binding-rules operator/scheduler/configuration") {
			sum += " " + target.Do(http.MethodGet, "/v1/"+list+"?namespace=*", nil).Header.Get("X-Nomad-Index")
		}
		return sum
	}

	before := index()
	harness.Contains(t, run(0), "Nothing was changed", "uses Docker's socket", `"agent:local" seems to exist only`, "(1 children)")
	if after := index(); after != before {
		t.Fatalf("a report moved the indexes from%s to%s", before, after)
	}
	harness.Contains(t, run(1, "-from-token", reader.SecretID), "no management token")

	broken.Store(true)
	harness.Contains(t, run(1, "-apply"), "unreadable job web", "new        job life")
	broken.Store(false)
	harness.Contains(t, run(0, "-apply"), "new        job web", "1 copied")
	for _, path := range strings.Fields(`namespace/team node/pool/edge operator/scheduler/configuration var/nomad/jobs/life var/shared/db?namespace=team
		acl/policy/read acl/policy/of-job acl/role/name/readers acl/auth-method/ci acl/token/` + reader.AccessorID + `
		acl/roles acl/auth-methods vars?namespace=* acl/policies namespaces node/pools
		job/life job/life/versions job/life/submission?version=0 job/life/submission?version=1
		job/web job/web/submission?version=0 job/settings job/count job/tools%2Fagent?namespace=team`) {
		wantSameMeaning(t, source, target, path)
	}
	wantSameMeaning(t, source, target, "jobs?prefix=life", ".Queued")
	// These two lists have fields that Nomad gives only for one item.
	wantSameMeaning(t, source, target, "acl/tokens?prefix="+reader.AccessorID[:8], ".ExpirationTTL", ".Roles[0].Name")
	wantSameMeaning(t, source, target, "acl/binding-rules", ".BindName", ".BindType", ".CreateTime", ".ModifyTime")
	var rules [1]struct{ ID string }
	source.Get("/v1/acl/binding-rules", &rules)
	wantSameMeaning(t, source, target, "acl/binding-rule/"+rules[0].ID)
	if got := target.Must("kv", "get", "app/a key?"); !strings.HasPrefix(got, "\x00\xffbinary") {
		t.Errorf("the key holds %q", got)
	}
	stopped := func(want bool) {
		t.Helper()
		var jobs []nomad.JobListStub
		target.As(source.Token).Get("/v1/jobs?namespace=*", &jobs) // with Nomad's own token
		for _, job := range jobs {
			if job.Stop != want || len(jobs) != 6 {
				t.Errorf("%s, one of %d jobs: stopped is %v", job.ID, len(jobs), job.Stop)
			}
		}
	}
	stopped(true)
	harness.Contains(t, target.As(reader.SecretID).Must("job", "status"), "life")

	before = index()
	harness.Contains(t, run(0, "-apply"), "0 copied")
	if after := index(); after != before {
		t.Errorf("a second import moved the indexes from%s to%s", before, after)
	}

	target.PutVariable("nomad/jobs/life", map[string]string{"password": "newer"})
	harness.Contains(t, run(1, "-apply"), "differs    variable nomad/jobs/life", "-overwrite")
	harness.Contains(t, target.Must("var", "get", "-item", "password", "nomad/jobs/life"), "newer")
	harness.Contains(t, run(0, "-apply", "-overwrite", "-start"), "replaced   variable nomad/jobs/life", "started    job life")
	wantSameMeaning(t, source, target, "var/nomad/jobs/life")
	wantSameMeaning(t, source, target, "scaling/policies")
	stopped(false)
	harness.Contains(t, run(0, "-apply", "-start"), "0 copied")

	// A role and a rule that are here under other IDs take Nomad's, and the role keeps its tokens.
	var role nomad.ACLRole
	var own nomad.ACLToken
	source.Get("/v1/acl/role/name/readers", &role)
	target.Must("acl", "role", "delete", role.ID)
	target.Must("acl", "binding-rule", "delete", rules[0].ID)
	target.Put("/v1/acl/role", object{"Name": "readers", "Policies": []object{{"Name": "read"}}}, nil)
	target.Put("/v1/acl/binding-rule", object{"AuthMethod": "ci", "BindType": "role", "BindName": "readers"}, nil)
	target.Put("/v1/acl/token", object{"Type": "client", "Roles": []object{{"Name": "readers"}}}, &own)
	harness.Contains(t, run(1, "-apply"), "differs    role readers", "differs    binding rule")
	run(0, "-apply", "-overwrite")
	wantSameMeaning(t, source, target, "acl/roles")
	wantSameMeaning(t, source, target, "acl/token/"+reader.AccessorID)
	harness.Contains(t, target.As(own.SecretID).Must("job", "status"), "life")
	if left := bodyOf(target, "/v1/acl/binding-rules")(); strings.Count(left, `"ID"`) != 1 || !strings.Contains(left, rules[0].ID) {
		t.Errorf("the binding rules are %s", left)
	}

	// The way back, as docs/moving.md gives it.
	target.Must("job", "run", "-detach", example("periodic"))
	target.PutVariable("made/here", map[string]string{"k": "v"})
	for _, pipe := range [][2]string{{"job inspect nightly", "job run -detach -json -"}, {"var get -out json made/here", "var put -force -in json -"}} {
		if result := harness.Exec(t, source.Env(), target.Must(strings.Fields(pipe[0])...), "nomad", strings.Fields(pipe[1])...); result.Code != 0 {
			t.Errorf("caravan %s | nomad %s: %s", pipe[0], pipe[1], result.Output())
		}
	}
	harness.Contains(t, source.Nomad("job", "inspect", "nightly"), "Europe/Paris")
	wantSameMeaning(t, source, target, "var/made/here", ".CreateTime", ".ModifyTime")
}

func TestAnInterruptedImportSaysSoAndGoesOn(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	// Caravan answers as Nomad does, and starts sooner.
	source, target := harness.Start(t, harness.Options{ServerOnly: true}), harness.Start(t, harness.Options{ServerOnly: true})
	for i := range 3 {
		source.PutVariable(fmt.Sprint("v", i), map[string]string{"k": "v"})
	}
	var held atomic.Bool
	from := readOnlyFront(t, source, func(r *http.Request) bool {
		if r.URL.Path != "/v1/var/v1" || held.Swap(true) {
			return false
		}
		<-r.Context().Done()
		return true
	})
	first := harness.Spawn(t, target.Env(), harness.Binary(), "import", "-from", from, "-apply")
	testkit.Eventually(t, "the second variable", func() error { return harness.Want(held.Load(), "it is not asked for") })
	first.Signal(os.Interrupt)
	if first.Wait() != 1 {
		t.Error("an interrupted import must exit with 1")
	}
	harness.Contains(t, first.Log(), "variable v0", "1 copied", "Run the command again")
	harness.Contains(t, target.Must("import", "-from", from, "-apply"), "same       variable v0", "2 copied")
}
