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

func inspect(t *testing.T, job, group, task string) []jobcheck.Problem {
	t.Helper()
	if !strings.Contains(task, "driver") {
		task += ` driver = "raw_exec" config { command = "true" }`
	}
	text := fmt.Sprintf(`job "j" { %s group "g" { %s task "t" { %s } } }`, job, group, task)
	file, err := jobspec.Parse(jobspec.Source{Text: []byte(text), Format: jobspec.FormatHCL1})
	testkit.Must(t, err)
	file.Job.SetDefaults()
	return jobcheck.Inspect(file.Job, builtin.Descriptors)
}

func TestEachFaultGivesOneProblemThatNamesItsField(t *testing.T) {
	const refused, mistake, warning = jobcheck.Error, jobcheck.Mistake, jobcheck.Warning
	const batch, bridge = `type = "batch" `, `network { mode = "bridge" } `
	upstream := func(name string) string {
		return `upstreams { destination_name = "` + name + `" local_bind_port = 1 } `
	}
	for _, c := range []struct {
		job, group, task string
		severity         jobcheck.Severity
		key, says        string
	}{
		{`type = "servcie"`, "", "", refused, "type", `did you mean "service"?`},
		{`periodic { crons = ["@daily"] }`, "", "", refused, "", "can be periodic"},
		{batch + `periodic { crons = ["61 * * * *"] }`, "", "", refused, "crons", "not a cron line"},
		{batch + `periodic { crons = ["@daily"] time_zone = "Mars/Base" }`, "", "", refused, "time_zone", "Mars/Base"},
		{batch, `update { canary = 1 }`, "", refused, "", "no rollouts or canaries"},
		{`constraint { attribute = "${attr.os.name}" regexp = "(" }`, "", "", refused, "value", "not a regular expression"},
		{`constraint { attribute = "${node.clas}" value = "a" }`, "", "", warning, "attribute", `"node.class"`},
		{`type = "system"`, `count = 2`, "", refused, "count", "once on each node"},
		{"", `count = 99999999`, "", refused, "count", "between"},
		{"", `update { healthy_deadline = "11m" }`, "", refused, "healthy_deadline", "progress_deadline"},
		{"", `update { auto_promote = true }`, "", refused, "auto_promote", "canary"},
		{"", `reschedule { attempts = 3 }`, "", refused, "attempts", "unlimited = false"},
		{"", `count = 9 scaling { min = 1 max = 2 }`, "", refused, "", "between min"},
		{"", `network { port "a" { static = 80 } port "b" { static = 80 } }`, "", refused, "port b", "both ask"},
		{"", `network { port "http" {} } service { name = "a" port = "htpp" }`, "", mistake, "port", `did you mean "http"?`},
		{"", `service { name = "a" port = "80" connect { sidecar_service {} } }`, "", refused, "", `mode = "bridge"`},
		{"", bridge + `service { name = "a" connect { sidecar_service { proxy { ` + upstream("x") + upstream("y") + `} } } }`, "", refused, "local_bind_port", `"x"`},
		{"", bridge + `service { name = "a" connect { sidecar_service {} sidecar_task { user = "x" } } }`, "", warning, "", "no Envoy"},
		{"", `volume "v" { type = "csi" source = "s" attachment_mode = "file-system" }`, "", refused, "access_mode", "access"},
		{"", "", `resources { device "gpu" { count = 9999 } }`, refused, "count", "1024"},
		{"", "", `resources { memory = 100 memory_max = 50 }`, refused, "memory_max", "less than memory"},
		{"", "", `driver = "docker" config { imgae = "a" }`, mistake, "imgae", `did you mean "image"?`},
		{"", "", `driver = "lxc"`, warning, "driver", "cannot be placed"},
		{"", "", `resources { device "gpu" { count = 0 } }`, warning, "count", "no device"},
		{"", "", `driver = "docker" config { image = "a" userns_mode = "atuo" }`, mistake, "userns_mode", `"auto"`},
		{"", `network { port "ssh" {} }`, `driver = "qemu" config { image_path = "a" port_map { shh = 22 } }`, mistake, "port_map", `"ssh"`},
		{"", "", `artifact { source = "s3://b/k" options { regoin = "a" } }`, mistake, "options", `did you mean "region"?`},
		{
			"", bridge + `service { name = "a" connect { sidecar_service { proxy { upstreams { destination_name = "b" ` +
				`local_bind_socket_path = "/alloc/` + strings.Repeat("x", 81) + `" } } } } }`, "", mistake, "local_bind_socket_path", "80 bytes",
		},
		{"", "", `kill_signal = "SIGTREM"`, mistake, "kill_signal", "SIGTERM"},
		{"", "", `artifact { source = "hg::https://code.example/a" }`, refused, "source", `"hg"`},
		{"", "", `template { data = "a" destination = "../../x" }`, refused, "destination", "escapes"},
		{"", "", `template { data = "peerings {{ peerings }} partitions" destination = "x" }`, warning, "data", "peerings"},
		{"", "", `template { data = "a" destination = "x" perms = "4755" }`, warning, "perms", "setuid"},
		{"", "", `template { data = "{{ if }}" destination = "x" }`, mistake, "data", "missing value"},
		{"", "", `restart { attempts = 2 delay = "15s" interval = "10s" }`, warning, "interval", "do not fit"},
	} {
		problems := inspect(t, c.job, c.group, c.task)
		if len(problems) != 1 || problems[0].Severity != c.severity || problems[0].Key != c.key || !strings.Contains(problems[0].Message, c.says) {
			t.Errorf("%s %s %s: want one problem of severity %d at %q that says %q, got %v", c.job, c.group, c.task, c.severity, c.key, c.says, problems)
		}
	}
}

func TestASoundJobHasNoProblems(t *testing.T) {
	for _, kind := range []string{"service", "batch", "system", "sysbatch"} {
		if problems := inspect(t, fmt.Sprintf("type = %q", kind), "", ""); len(problems) > 0 {
			t.Errorf("a plain %s job has problems: %v", kind, problems)
		}
	}
}
