package compose

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caravan/internal/testkit"
)

// convertIn converts compose.yaml among some files, and returns the job with single spaces, and all that was said.
func convertIn(t *testing.T, source Source, files map[string]string) (job *Job, text, errs, warnings string) {
	dir := filepath.Join(t.TempDir(), "shop")
	for name, content := range files {
		testkit.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	source.File = File{Name: filepath.Join(dir, "compose.yaml"), Text: []byte(files["compose.yaml"])}
	job, problems := Convert(source)
	for _, p := range problems {
		errs += strings.ReplaceAll(p.Error(), dir+"/", "") + "\n"
	}
	for _, p := range job.Warnings {
		warnings += strings.ReplaceAll(p.Error(), dir+"/", "") + "\n"
	}
	return job, strings.Join(strings.Fields(string(job.Text)), " "), errs, warnings
}

// web is a project whose fourth line is one more key of its service.
func web(key string) map[string]string {
	return map[string]string{"compose.yaml": "services:\n  web:\n    image: nginx\n    " + key + "\n"}
}

func TestKeysBecomeTheirSettings(t *testing.T) {
	for key, want := range map[string]string{
		"user: app":             "memory_hard_limit = -1",
		"mem_limit: 1g":         "memory_hard_limit = 1024",
		"restart: on-failure:4": `attempts = 4`,
		"restart: always":       `mode = "delay"`,
		"stop_signal: int":      `kill_signal = "SIGINT"`,
		"entrypoint: []":        `entrypoint = [""]`,
		"deploy: {replicas: 3}": "count = 3",
		"deploy: {update_config: {order: start-first, failure_action: rollback}}": "max_surge = 1 auto_revert = true",
		"deploy: {placement: {constraints: [node.labels.disk == ssd]}}":           `attribute = "${meta.disk}" operator = "==" value = "ssd"`,
		`ports: ["127.0.0.1:81:80"]`:                                              `static = 81 to = 80 host_network = "loopback"`,
		`ports: ["53:53/udp", "53:53"]`:                                           `port "p53" { static = 53 to = 53 } }`,
		"network_mode: host":                                                      `network_mode = "host"`,
		"healthcheck: {disable: true}":                                            `provider = "nomad" }`,
	} {
		_, text, errs, warnings := convertIn(t, Source{}, web(key))
		if !strings.Contains(text, want) || errs+warnings != "" {
			t.Errorf("%s: want %s in %s\n%s%s", key, want, text, errs, warnings)
		}
	}
}

func TestWhatCannotBeHonouredIsNamedWithItsLine(t *testing.T) {
	for _, c := range []struct{ key, refusal, warning string }{
		{key: "volumes: [./data:/data]", refusal: `add ":ro"`},
		{key: "volumes: [./missing:/data:ro]", refusal: "./missing cannot travel"},
		{key: "network_mode: container:x", refusal: "is not supported"},
		{key: `ports: ["10.0.0.1:80:80"]`, refusal: "10.0.0.1"},
		{key: "restart: sometimes", refusal: "sometimes"},
		{key: "post_start: [{command: x}]", refusal: "post_start is not supported"},
		{key: "env_file: missing.env", refusal: "missing.env"},
		{key: "enviroment: {A: b}", refusal: "enviroment"},
		{key: "ports: 80", refusal: "ports"},
		{key: "mem_limit: 512", refusal: "512m"},
		{key: "depends_on: [dbb]", refusal: "correct the name"},
		{key: "volumes: [rows:/data]", refusal: "declare it under the top-level volumes"},
		{key: "healthcheck: {interval: 10}", refusal: "such as 10s"},
		{key: "deploy: {replicas: 99999999999}", refusal: "too many"},
		{key: "develop: {watch: [{action: rebuild, path: .}]}", warning: "nothing is watched"},
		{key: "environment: {a.b-c: d}", warning: "as a.b_c"},
		{key: "ports: [80:80]\n    scale: 2", warning: "2 replicas publish the port 80"},
		{key: "memswap_limit: 1g", warning: "tasks do not swap"},
		{key: "privileged: true", warning: "allow_privileged"},
		{key: "user: ${WHO}", warning: "WHO is not set"},
	} {
		_, _, errs, warnings := convertIn(t, Source{}, web(c.key))
		if !strings.HasPrefix(errs+warnings, "compose.yaml:4") || !strings.Contains(errs, c.refusal) || !strings.Contains(warnings, c.warning) {
			t.Errorf("%s gives the errors %q and the warnings %q", c.key, errs, warnings)
		}
	}
}

func TestAServerReadsNoFile(t *testing.T) {
	const leak = "of-the-server"
	other := filepath.Join(t.TempDir(), "other")
	testkit.Must(t, os.WriteFile(other, []byte("services: {web: {image: "+leak+"}}\n"), 0o644))
	for _, key := range []string{
		"env_file: " + other, "extends: {file: " + other + ", service: web}", "volumes: [./compose.yaml:/x:ro]", "user: x\ninclude: [" + other + "]",
		"configs: [c]\nconfigs: {c: {file: " + other + "}}", "secrets: [s]\nsecrets: {s: {file: " + other + "}}",
	} {
		_, text, errs, _ := convertIn(t, Source{Sealed: true}, web(key))
		if !strings.Contains(errs, "a server") || strings.Contains(text+errs, leak) {
			t.Errorf("%s gives %s\n%s", key, errs, text)
		}
	}
	t.Setenv("OWN", leak)
	files := web("user: a${OWN}${DOT}\n    label_file: " + other)
	files[".env"] = "DOT=" + leak
	if _, text, errs, warnings := convertIn(t, Source{Sealed: true}, files); strings.Contains(text+errs+warnings, leak) {
		t.Errorf("it gives %s%s%s", text, errs, warnings)
	}
}

func TestSecretsStayOutOfTheJob(t *testing.T) {
	files := web("secrets: [key]\nsecrets: {key: {file: key.txt}}")
	files["key.txt"] = "hunter2"
	job, text, errs, _ := convertIn(t, Source{}, files)
	if errs != "" || strings.Contains(text, "hunter2") || job.Secrets["nomad/jobs/shop/web/web"]["key"] != "hunter2" {
		t.Errorf("it gives %s%s and %v", errs, text, job.Secrets)
	}
}

func TestFilesTravelUpToALimit(t *testing.T) {
	files := web("volumes: [./big:/big:ro]")
	files["big"] = strings.Repeat("x", mostCarried+1)
	if _, _, errs, _ := convertIn(t, Source{}, files); !strings.Contains(errs, "build them into the image") {
		t.Errorf("it gives %q", errs)
	}
	if _, text, errs, _ := convertIn(t, Source{Options: Options{Live: true}}, files); errs != "" || !strings.Contains(text, "/shop/big:/big:ro") {
		t.Errorf("under up it gives %s%s", errs, text)
	}
}

func TestFilesAsPeopleSaveThemGiveOneJob(t *testing.T) {
	const project, variables = "services:\n  web:\n    image: nginx:${TAG}\n    env_file: .env\n", "TAG=1\nB=é\n"
	_, want, _, _ := convertIn(t, Source{}, map[string]string{"compose.yaml": project, ".env": variables})
	for name, save := range map[string]func(string) string{
		"Windows":      func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"no last line": strings.TrimSpace,
	} {
		_, got, errs, _ := convertIn(t, Source{}, map[string]string{"compose.yaml": save(project), ".env": save(variables)})
		if got != want || !strings.Contains(got, `"nginx:1"`) {
			t.Errorf("%s gives %s%s", name, errs, got)
		}
	}
}

func TestUpRefusesWhatOneMachineCannotRun(t *testing.T) {
	files := web("ports: [80:80]\n  other: {image: 'app:${TAG}', ports: [80:81], profiles: [debug]}")
	_, _, errs, warnings := convertIn(t, Source{Options: Options{Live: true, Profiles: []string{"debug", "debgu"}}}, files)
	for _, want := range []string{"compose.yaml:5: web and other both publish the port 80", `compose.yaml:5: "app:" is not an image's name`} {
		if !strings.Contains(errs, want) {
			t.Errorf("want %s in %s", want, errs)
		}
	}
	if !strings.Contains(warnings, `no service has the profile "debgu"`) {
		t.Errorf("the warnings are %s", warnings)
	}
}

func TestARefusalNamesTheVariablesThatAreNotSet(t *testing.T) {
	for _, key := range []string{"volumes: ['${NOPE}:/data']", "ports: [80]\n  other: {image: 'app:${NOPE}'}"} {
		if _, _, errs, _ := convertIn(t, Source{}, web(key)); !strings.Contains(errs, "the variable NOPE is not set") {
			t.Errorf("%s gives %s", key, errs)
		}
	}
}

func TestAWarningOfAVariablePointsAtWhereItCameFrom(t *testing.T) {
	files := web("environment: {own-key: a}\n    env_file: more.env")
	files["more.env"] = "file-key=b\n"
	_, _, _, warnings := convertIn(t, Source{}, files)
	for _, want := range []string{`compose.yaml:4: the service gets "own-key"`, `compose.yaml:5: the service gets "file-key"`} {
		if !strings.Contains(warnings, want) {
			t.Errorf("want %s in %s", want, warnings)
		}
	}
}
