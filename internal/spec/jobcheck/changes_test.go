package jobcheck_test

import (
	"fmt"
	"strings"
	"testing"

	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/jobcheck"
	"caravan/internal/spec/jobspec"
	"caravan/internal/testkit"
)

func TestWhatCannotStartFirstOrWaitIsSaidAtSubmission(t *testing.T) {
	const task = `task "t" { driver = "raw_exec" config { command = "x" } }`
	hook := func(settings string) string {
		return `task "h" { driver = "raw_exec" config { command = "x" } lifecycle { ` + settings + ` } }`
	}
	for _, c := range []struct{ inJob, inGroup, want string }{
		{"", `update { max_surge = 1 } volume "v" { type = "host" source = "v" access_mode = "single-node-single-writer" }`, "single writer"},
		{"", `migrate { max_surge = 1 } ephemeral_disk { sticky = true }`, "ephemeral_disk"},
		{`update { max_surge = 1 }`, `network { port "p" { static = 80 } }`, "static port 80"},
		{`type = "system"`, `update { max_surge = 1 }`, "system job"},
		{"", `update { max_surge = 1 max_parallel = 0 }`, "max_parallel = 0"},
		{"", `depends_on {}`, "name a job"},
		{"", `depends_on { job = "j" }`, "its own job"},
		{"", `depends_on { group = "nothing" }`, `no group "nothing"`},
		{"", `depends_on { job = "a" service = "b" }`, "either service"},
		{`group "other" { depends_on { group = "g" } ` + task + ` }`, `depends_on { group = "other" }`, "j.other -> j.g -> j.other"},
		{"", `depends_on { service = "s" } service { name = "s" }`, "cycle"},
		{`type = "batch"`, hook(`hook = "predeploy"`), "no rollouts"},
		{"", hook(`hook = "prestop" sidecar = true`), "runs to its end"},
		{`type = "batch" parameterized { max_concurrent = -1 }`, "", "at least 0"},
		{"", `constraint { job = "j" }`, "another job"},
		{"", `affinity { job = "a" operator = "regexp" }`, "operator must be"},
	} {
		text := fmt.Sprintf(`job "j" { %s group "g" { %s %s } }`, c.inJob, c.inGroup, task)
		file, err := jobspec.Parse(jobspec.Source{Text: []byte(text), Format: jobspec.FormatHCL1})
		testkit.Must(t, err)
		file.Job.SetDefaults()
		if got := fmt.Sprint(jobcheck.Inspect(file.Job, builtin.Descriptors)); !strings.Contains(got, c.want) {
			t.Errorf("%s\nwant %q, got %s", text, c.want, got)
		}
	}
}
