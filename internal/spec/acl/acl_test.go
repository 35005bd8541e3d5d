package acl

import (
	"fmt"
	"strings"
	"testing"

	"caravan/internal/testkit"
)

const broad = `
namespace "*"      { policy = "read" }
namespace "prod-*" { policy = "write" }
namespace "prod-db" { policy = "deny" }
namespace {
  capabilities = ["submit-job"]
  variables {
    path "app/*"       { capabilities = ["read"] }
    path "app/secret*" { capabilities = ["deny"] }
  }
}
host_volume "logs-*" { policy = "read" }
node_pool "gpu"      { capabilities = ["read"] }
key "web/*"          { policy = "write" }
node     { policy = "read" }
operator { capabilities = ["snapshot-save"] }
plugin   { policy = "list" }`

func rightsOf(t *testing.T, texts ...string) *Rights {
	var policies []*Policy
	for _, text := range texts {
		policy, err := Parse(text)
		testkit.Must(t, err)
		policies = append(policies, policy)
	}
	return Combine(policies...)
}

func TestRules(t *testing.T) {
	r := rightsOf(t, broad)
	task := &Principal{Rights: Combine(), Workload: &Workload{Namespace: "default", JobID: "web", Group: "g", Task: "t"}}
	for _, c := range []struct {
		rule      string
		got, want bool
	}{
		{"a glob grants", r.Namespace("dev", ReadJob), true},
		{"read is not write", r.Namespace("dev", SubmitJob), false},
		{"read does not cover logs", r.Namespace("dev", ReadLogs), false},
		{"the closer glob wins", r.Namespace("prod-web", SubmitJob), true},
		{"write does not cover the host", r.Namespace("prod-web", AllocNodeExec), false},
		{"an exact deny wins", r.Namespace("prod-db", ReadJob), false},
		{"no label is the default namespace", r.Namespace("default", PurgeJob), true},
		{"an exact rule hides a glob", r.Namespace("default", ReadJob), false},
		{"a deny wins among policies", rightsOf(t, broad, `namespace "prod-*" { policy = "deny" }`).Namespace("prod-web", ReadJob), false},
		{"grants add up among policies", rightsOf(t, broad, `namespace "*" { capabilities = ["read-logs"] }`).Namespace("dev", ReadLogs), true},
		{"JSON means the same", rightsOf(t, `{"namespace": {"a": {"policy": "write"}}}`).Namespace("a", SubmitJob), true},
		{"read lists variables", r.Variable("default", "app/a", List), true},
		{"a denied path", r.Variable("default", "app/secret/a", Read), false},
		{"write on a namespace opens no variable", r.Variable("prod-web", "a", Read), false},
		{"a volume to read", r.HostVolume("logs-a", MountReadOnly), true},
		{"but not to write", r.HostVolume("logs-a", MountReadWrite), false},
		{"a pool", r.NodePool("gpu", Read) && !r.NodePool("gpu", Write), true},
		{"a key", r.Key("web/a", Write) && !r.Key("db/a", Read), true},
		{"nodes", r.Node(Read) && !r.Node(Write) && !r.Agent(Read), true},
		{"one operator capability", r.Operator(SnapshotSave) && !r.Operator(Read), true},
		{"plugins", r.Plugin(List) && !r.Plugin(Read), true},
		{"a task's own variable", task.Variable("default", "nomad/jobs/web/g/t", Read), true},
		{"its sibling's", task.Variable("default", "nomad/jobs/web/g/u", Read), false},
		{"another namespace's", task.Variable("other", "nomad/jobs/web", Read), false},
		{"a task's own key", task.Key("nomad/jobs/web/a", Read) && !task.Key("nomad/jobs/web2/a", Read), true},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %v", c.rule, c.got)
		}
	}
}

func TestABadPolicyIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"\nnamspace \"a\" { policy = \"read\" }":  `line 2: the rule "namspace" is not known: did you mean "namespace"?`,
		"node {\n policy = \"raed\"\n}":           `line 2: the node policy "raed"`,
		"node {\n capabilities = [\"read\"]\n}":   `line 2: the node setting "capabilities"`,
		"host_volume { policy = \"read\" }":       "line 1: host_volume needs a name",
		"namespace \"a b\" { policy = \"read\" }": "line 1: namespace name",
		"node {\n\n policy = \n":                  "At 4:",
		"":                                        "no rules",
		strings.Repeat("a {", 100):                "levels deep",
	} {
		if _, err := Parse(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40q gives %v, want %s", text, err, want)
		}
	}
}

func FuzzPolicy(f *testing.F) {
	for _, seed := range []string{broad, `{"namespace": {"a": {"variables": {"path": {"*": {"capabilities": ["read"]}}}}}}`, "node = [{}]", "a = <<E\n", `"\0`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		policy, err := Parse(text)
		if err != nil {
			return
		}
		rights := Combine(policy)
		if len(policy.Summary()) == 0 || rights.IsManagement() || !rights.Equal(Combine(policy)) {
			t.Fatalf("%q gives %+v", text, rights)
		}
	})
}
