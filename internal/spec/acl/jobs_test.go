package acl

import (
	"strings"
	"testing"
)

func TestJobRules(t *testing.T) {
	const team = `namespace "prod" { job "web-*" { policy = "write" } }`
	for _, c := range []struct {
		rule, policy, job string
		capability        Capability
		want              bool
	}{
		{"a match is granted", team, "web-shop", SubmitJob, true},
		{"with the parts of submit-job", team, "web-shop", PurgeJob, true},
		{"another job is not", team, "db", ReadJob, false},
		{"nor the namespace as a whole", team, "", ReadJob, false},
		{"nor its volumes", team, "web-shop", HostVolumeRead, false},
		{"a child counts as its parent", `namespace "prod" { job "report" { policy = "read" } }`, "report/periodic-17", ReadJob, true},
		{"and not by its own end", `namespace "prod" { job "*-test" { policy = "read" } }`, "db/dispatch-x-test", ReadJob, false},
		{"other jobs keep a looser rule", team + `namespace "*" { policy = "read" }`, "db", ReadJob, true},
		{"a job rule narrows", `namespace "prod" { policy = "write", job "db" { policy = "read" } }`, "db", SubmitJob, false},
		{"and the whole with it", `namespace "prod" { policy = "write", job "db" { policy = "read" } }`, "", SubmitJob, false},
		{"but leaves the others", `namespace "prod" { policy = "write", job "db" { policy = "deny" } }`, "web", SubmitJob, true},
		{"and the volumes", `namespace "prod" { policy = "write", job "db" { policy = "deny" } }`, "", HostVolumeCreate, true},
		{"the closest governs", team + `namespace "prod" { job "web-pay*" { policy = "deny" } }`, "web-pay", ReadJob, false},
		{"a denied namespace stays so", team + `namespace "prod" { policy = "deny" }`, "web-shop", ReadJob, false},
		{"a looser grant yields", `namespace "*" { job "db" { policy = "write" } } namespace "prod" { policy = "read" }`, "db", SubmitJob, false},
		{"a looser denial holds", `namespace "*" { job "db" { policy = "deny" } } namespace "prod" { policy = "read" }`, "db", ReadJob, false},
		{"in JSON", `{"namespace": {"prod": {"job": {"web-*": {"policy": "read"}}}}}`, "web-shop", ReadJob, true},
	} {
		policy, err := Parse(c.policy)
		if err != nil {
			t.Fatalf("%s: %v", c.rule, err)
		}
		if got := Combine(policy).Job("prod", c.job, c.capability); got != c.want {
			t.Errorf("%s: got %v", c.rule, got)
		}
	}
}

func TestFaultyJobRulesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		`job "web" { policy = "read" }`:                                         "belongs inside a namespace rule",
		`namespace "prod" { job { policy = "read" } }`:                          "job needs a name",
		`namespace "prod" { job "web" { } }`:                                    "the job rule is empty",
		`namespace "prod" { job "web" { capabilities = ["csi-read-volume"] } }`: "does not concern single jobs",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
