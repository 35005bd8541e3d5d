package jobspec

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/text/encoding/unicode"

	"caravan/internal/base/sandbox"
	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/testkit"
)

// inTask returns a job whose one task has the given lines, from line 5 on.
func inTask(lines string) string {
	return "job \"j\" {\n  group \"g\" {\n    task \"t\" {\n      driver = \"raw_exec\"\n" + lines + "\n    }\n  }\n}\n"
}

func mustParse(t *testing.T, source Source) *File {
	t.Helper()
	source.Name = "job.hcl"
	file, err := parse(source, builtin.Descriptors)
	testkit.Must(t, err)
	return file
}

func firstTask(f *File) *model.Task { return f.Job.TaskGroups[0].Tasks[0] }

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestExpressionsAreEvaluatedAndRunTimeNamesKept(t *testing.T) {
	for expression, want := range map[string]string{
		`"${attr.unique.network.ip-address}:${NOMAD_PORT_http}"`: "${attr.unique.network.ip-address}:${NOMAD_PORT_http}",
		`"${ NOMAD_DC } ${meta["a-b"]}"`:                         `${ NOMAD_DC } ${meta["a-b"]}`,
		`node.unique.id`:                                         "${node.unique.id}",
		`"$${HOME}"`:                                             "${HOME}",
		`"${upper(var.name)}-${NOMAD_ALLOC_INDEX}"`:              "WEB-${NOMAD_ALLOC_INDEX}",
		`local.later`:                                            "web!?",
		`join(",", [for meta in [1, 2] : meta * 2])`:             "2,4",
		`"%{ for n in range(3) }${n}%{ endfor }"`:                "012",
		`format("%03d", 7)`:                                      "007",
		`jsonencode({ a = [true, 1.5] })`:                        `{"a":[true,1.5]}`,
		`try(yamldecode("a: 1").b, "none")`:                      "none",
		`var.name == "web" ? 1 : 2`:                              "1",
		`replace(indent(2, "a\nb"), " ", "_")`:                   "a\n__b",
		`length(setproduct(["a", "b"], [1, 2]))`:                 "4",
		`try(var.none, local.none, "x")`:                         "x",
		`can(try(1, 2) + var.none)`:                              "false",
		`convert([1], list(string))[0]`:                          "1",
		`reverse("ab")`:                                          "ba",
		`reverse(["a", "b"])[0]`:                                 "b",
		`coalesce(null, "", "b")`:                                "",
		`1.50`:                                                   "1.5",
	} {
		text := inTask("env {\n V = "+expression+"\n}") + `
variable "name" { default = "web" }
locals {
  later   = "${local.sooner}?"
  sooner = "${var.name}!"
}`
		if got := firstTask(mustParse(t, Source{Text: []byte(text)})).Env["V"]; got != want {
			t.Errorf("%s is %q, want %q", expression, got, want)
		}
	}
}

func TestTheStrongestSourceOfAVariableWins(t *testing.T) {
	text := inTask(`env = { A = var.a, B = var.b, C = var.c, D = var.d, N = var.n + 1, L = var.l[1] }`) + `
variables {
  a = "default"
  b = "default"
  c = "default"
  d = "default"
}
variable "n" { type = number }
variable "l" { type = list(string) }`
	file := mustParse(t, Source{
		Text:     []byte(text),
		Environ:  []string{"NOMAD_VAR_b=env", "NOMAD_VAR_c=env", "NOMAD_VAR_other=x"},
		VarFiles: []VarFile{{"a.vars", []byte("c = \"file\"\r\nd = \"file\"")}, {"b.json", []byte(`{"n": 41}`)}},
		Vars:     []string{"d=fl=ag", `l=["x", "y"]`},
	})
	equal(t, firstTask(file).Env, map[string]string{"A": "default", "B": "env", "C": "file", "D": "fl=ag", "N": "42", "L": "y"})
	equal(t, file.Submission.VariableFlags, map[string]string{"b": "env", "d": "fl=ag", "l": `["x", "y"]`})
}

func TestDynamicBlocksNestAndKeepTheirPlace(t *testing.T) {
	job := mustParse(t, Source{Text: []byte(`
job "j" {
  group "first" {}
  dynamic "group" {
    for_each = { a = [80], b = [81, 0] }
    labels   = [group.key]
    content {
      network {
        dynamic "port" {
          for_each = group.value
          iterator = p
          labels   = ["${group.key}${p.key}"]
          content { static = p.value }
        }
      }
    }
  }
  group "last" {}
}`)}).Job
	var names []string
	for _, g := range job.TaskGroups {
		names = append(names, g.Name)
	}
	equal(t, names, []string{"first", "a", "b", "last"})
	equal(t, job.Group("b").Networks[0].ReservedPorts, []model.Port{{Label: "b0", Value: 81}})
	equal(t, job.Group("b").Networks[0].DynamicPorts, []model.Port{{Label: "b1"}})
}

func TestTheOlderDialectIsRead(t *testing.T) {
	file := mustParse(t, Source{Text: []byte(inTask(`
env { "a.b" = "${FOO:-bar}" ON = true }
resources = { memory = "64" }
config { mounts = [{ options = { a = 1 } }] }`))})
	task := firstTask(file)
	equal(t, file.Submission.Format, FormatHCL1)
	equal(t, task.Env, map[string]string{"a.b": "${FOO:-bar}", "ON": "1"})
	equal(t, task.Resources.MemoryMB, 64)
	equal(t, task.Config["mounts"], []any{map[string]any{"options": []any{map[string]any{"a": int64(1)}}}})

	service := mustParse(t, Source{Text: []byte(inTask(`service {
  connect {
    sidecar_service {
      proxy {
        upstreams = { destination_name = "db", local_bind_port = 5432 }
      }
    }
  }
}`))})
	equal(t, firstTask(service).Services[0].Sidecar().Proxy.Upstreams[0].LocalBindPort, 5432)
}

func TestJSONIsReadBareWrappedOldAndInHCLsShape(t *testing.T) {
	const bare = `{"ID": "j", "VaultToken": "", "Payload": "aGk=", "TaskGroups": [{"Name": "g", "Count": 0, "Tasks": [
		{"Name": "t", "KillTimeout": 7000000000, "Config": {"args": ["a"]}, "Gone": null}]}]}`
	for _, text := range []string{bare, `{"Job": ` + bare + `}`} {
		file := mustParse(t, Source{Text: []byte(text)})
		equal(t, []any{*file.Job.TaskGroups[0].Count, *firstTask(file).KillTimeout, string(file.Job.Payload), len(file.Warnings)}, []any{0, 7 * time.Second, "hi", 0})
	}
	shaped := mustParse(t, Source{Text: []byte(`{"job": {"j": {"group": {"g": {"task": {"t": {"kill_timeout": "7s"}}}}}}}`)})
	equal(t, []any{shaped.Job.ID, firstTask(shaped).Name, *firstTask(shaped).KillTimeout}, []any{"j", "t", 7 * time.Second})
}

func examples(t testing.TB) map[string][]byte {
	names, err := filepath.Glob("../../../examples/*.hcl")
	if err != nil || len(names) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	files := map[string][]byte{}
	for _, name := range names {
		files[name], err = os.ReadFile(name)
		testkit.Must(t, err)
	}
	return files
}

func TestAJobSurvivesItsOwnJSON(t *testing.T) {
	for name, text := range examples(t) {
		job := mustParse(t, Source{Text: text}).Job
		job.SetDefaults()
		encoded, err := json.Marshal(job)
		testkit.Must(t, err)
		again := mustParse(t, Source{Text: encoded})
		if errs, warnings := again.Check(builtin.Descriptors); !model.SameSpec(job, again.Job) || len(errs)+len(warnings) > 0 {
			t.Errorf("%s came back as another job, or with problems: %v %v", name, errs, warnings)
		}
	}
}

func TestHowAFileWasSavedDoesNotMatter(t *testing.T) {
	for _, dialect := range []string{"", `env { "old" = 1 }`} {
		clean := inTask(dialect + "\ntemplate {\n data = <<EOT\ngrüß\n two\nEOT\n}")
		windows := strings.ReplaceAll(clean, "\n", "\r\n")
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
		for _, text := range []string{clean, windows, "\ufeff" + windows, little, big, strings.TrimSpace(clean), strings.ReplaceAll(clean, "EOT", "EOT \t")} {
			equal(t, firstTask(mustParse(t, Source{Text: []byte(text)})).Templates[0].EmbeddedTmpl, "grüß\n two\n")
		}
	}
}

func problemsOf(source Source) string {
	source.Name = "job.hcl"
	file, err := parse(source, builtin.Descriptors)
	if err != nil {
		return err.Error()
	}
	errs, _ := file.Check(builtin.Descriptors)
	return errs.Error()
}

func TestAProblemHasItsLineTextAndCure(t *testing.T) {
	const runs = "config { command = \"true\" }\n"
	for text, want := range map[string][]string{
		inTask("kil_timeout = \"1s\"\nresources { memroy = 1 }"): {`job.hcl:5:1: unknown key "kil_timeout" in task; did you mean "kill_timeout"?`, `5 | kil_timeout = "1s"`, `job.hcl:6:13:`, `"memory"`},
		inTask("memory = 64"):                                              {"it belongs in resources"},
		inTask("count = 2"):                                                {"job.hcl:5", "it belongs in job > group"},
		inTask("kill_timeout = 5"):                                         {`job.hcl:5:1: kill_timeout must be a duration with its unit`},
		inTask("resources { cpu = \"1,000\" }"):                            {`cpu must be a whole number, not "1,000"`},
		inTask("resources {}\nresources {}"):                               {"job.hcl:6:1: only one resources block", "line 5"},
		inTask("user = “app”"):                                             {"job.hcl:5", "curly quotes"},
		inTask("user = \"caf\xe9\""):                                       {"job.hcl:5:12", "UTF-8"},
		inTask("user = uper(\"a\")"):                                       {"job.hcl:5", `"upper"`},
		inTask("config { comand = \"true\" }"):                             {"job.hcl:5:10", `did you mean "command"?`},
		inTask("env { \"a\" = 1 }\nuser = = 3"):                            {"job.hcl:6"},
		inTask("user = var.nmae") + `variable "name" { default = 1 }`:      {`job.hcl:5:8: there is no variable "nmae"; did you mean "name"?`},
		inTask("env { \"a\" = var.a }") + "variable \"a\" {}":              {"job.hcl:5"},
		inTask("user = var.a") + `variable "a" {}`:                         {`job.hcl:9:1: the variable "a" has no default`, "-var a="},
		inTask("user = local.a") + "locals {\na = local.b\nb = local.a\n}": {"depends on itself"},
		inTask(runs) + "variable \"a\" {\ndefault = 1\nvalidation {\ncondition = var.a > 1\nerror_message = \"Too few.\"\n}\n}": {"Too few."},
		inTask(runs + "template {\ndestination = \"x\"\ndata = <<E\nfine\n{{ nomadVra \"a\" }}\nE\n}"):                          {"job.hcl:10:", `did you mean "nomadVar"?`, `10 | {{ nomadVra "a" }}`},
		strings.Replace(inTask(runs), "raw_exec", "dokcer", 1):                                                                  {"job.hcl:4:7", `did you mean "docker"?`},
		strings.Replace(inTask(runs), "\n", "\nupdate {\nhealth_check = \"chekcs\"\n}\n", 1):                                    {"job.hcl:3:1", `did you mean "checks"?`},
		"":                                     {"no job block"},
		"job \"a\" {}\njob \"b\" {}":           {"job.hcl:2:1: a file holds one job"},
		"{\"ID\": \"j\",\n\"TaskGroup\": [1]}": {"job.hcl:2:1", `did you mean "TaskGroups"?`},
		"{\"ID\": \"j\",\n}":                   {"job.hcl:2:1: invalid JSON: remove the comma"},
		"// mine\n{\"ID\": \"j\"}":             {"job.hcl:1:1", "no comments"},
		"```hcl\njob \"a\" {}\n```":            {"job.hcl:1:1", "```hcl"},
		inTask("usr = 1\nconfig { comand = 1 }\nkill_signal = \"TREM\""): {`job.hcl:5:1: unknown key "usr"`, `job.hcl:6:10:`, `job.hcl:7:1:`},
	} {
		got := problemsOf(Source{Text: []byte(text)})
		for _, part := range want {
			if !strings.Contains(got, part) {
				t.Errorf("for\n%s\nthe problems lack %q:\n%s", text, part, got)
			}
		}
	}
}

// reader has less patience than the real one, to keep the tests short.
var _ = Serve(builtin.Descriptors)

var reader = &Reader{sandbox.Pool{Role: sandbox.Role{Name: role.Name, Memory: role.Memory, CPU: 500 * time.Millisecond}}}

func TestAFileThatExpandsWithoutEndIsRefused(t *testing.T) {
	doubling := func(first, next string) string {
		text := "locals {\nl0 = " + first + "\n"
		for i := range 60 {
			text += fmt.Sprintf("l%d = "+next+"\n", i+1, i)
		}
		return text + "}\n" + inTask("user = jsonencode(local.l60)")
	}
	laughs := "a0: &a0 [1,1,1,1,1,1,1,1,1]"
	for i := range 12 {
		laughs += fmt.Sprintf(`\na%d: &a%[1]d [%s]`, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	nested := "task \"t\" {}"
	for range 4 {
		nested = "dynamic \"group\" {\nfor_each = range(1000)\ncontent {\n" + nested + "\n}\n}"
	}
	for name, text := range map[string]string{
		"size":      strings.Repeat("# a comment\n", 400_000),
		"brackets":  inTask("user = " + strings.Repeat("[", 500_000)),
		"config":    inTask("config {\na = " + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "\n}"),
		"rows":      inTask(`user = formatlist("%s%s", range(1000), format("%20000000s", ""))`),
		"objects":   strings.Repeat(`{"a":`, 5_000) + "1" + strings.Repeat("}", 5_000),
		"operators": inTask("user = " + strings.Repeat("!", 300_000) + "true"),
		"text":      doubling(`"ha"`, `"${local.l%d}${local.l%[2]d}"`),
		"lists":     doubling(`[1]`, `[local.l%d, local.l%[2]d]`),
		"loops":     inTask("user = [for a in range(1000) : [for b in range(1000) : [for c in range(1000) : 1]]]"),
		"dynamic":   "job \"j\" {\n" + nested + "\n}",
		"product":   inTask("user = setproduct(range(1000), range(1000), range(1000))"),
		"width":     inTask(`user = format("%9999999999s", "")`),
		"indent":    inTask(`user = indent(9999999999, "a\nb")`),
		"bcrypt":    inTask(`user = bcrypt("a", 31)`),
		"aliases":   inTask(`user = yamldecode("` + laughs + `")`),
		"number":    inTask(`user = "${1e99999999} "`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reading, err := reader.Read(t.Context(), sandbox.Owner{Item: name}, Source{Text: []byte(text)})
			if err == nil {
				err = reading.Errors
			}
			if got := err.Error(); !strings.Contains(got, "limit") && !strings.Contains(got, "out of range") {
				t.Errorf("the refusal names no limit: %.300s", got)
			}
		})
	}
}

func TestFilesAreReadBesideTheJobButNeverByAServer(t *testing.T) {
	folder := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "page.html"), []byte("hello"), 0o600))
	source := Source{Name: filepath.Join(folder, "job.hcl"), Text: []byte(inTask(`user = "${file("page.html")} ${join(",", fileset(path_of_job, "*.html"))}"`))}
	source.Text = []byte(strings.Replace(string(source.Text), "path_of_job", fmt.Sprintf("%q", folder), 1))
	file, err := Parse(source)
	testkit.Must(t, err)
	equal(t, firstTask(file).User, "hello page.html")

	for _, call := range []string{`file(%q)`, `filebase64(%q)`, `fileexists(%q)`, `fileset(%q, "*")`, `abspath(%q)`, `pathexpand(%q)`} {
		text := inTask("user = " + fmt.Sprintf(call, filepath.Join(folder, "page.html")))
		if got := problemsOf(Source{Text: []byte(text), Sealed: true}); !strings.Contains(got, "filesystem function disabled") {
			t.Errorf("a server answers %s with: %s", call, got)
		}
	}
}

func TestFormatChangesOnlyTheLayout(t *testing.T) {
	for messy, want := range map[string]string{
		"job \"j\" {\ntype=\"batch\"\n     priority=1\n}\n": "job \"j\" {\n  type     = \"batch\"\n  priority = 1\n}\n",
		"job \"j\" {\nmeta {\n\"a.b\"=1\n}\n}\n":            "job \"j\" {\n  meta {\n    \"a.b\" = 1\n  }\n}\n",
	} {
		got, err := reader.Format(t.Context(), "job.hcl", []byte(messy))
		testkit.Must(t, err)
		equal(t, string(got), want)
	}
	for name, text := range examples(t) {
		if got, err := reader.Format(t.Context(), name, text); err != nil || string(got) != string(text) {
			t.Errorf("%s is not formatted: %v", name, err)
		}
	}
}

func TestZeroIsNeverTakenForNoLimitOrNoWait(t *testing.T) {
	file := mustParse(t, Source{Text: []byte(inTask("config { command = \"true\" }\nkill_timeout = \"0s\"\nresources { memory = 0 }"))})
	_, warnings := file.Check(builtin.Descriptors)
	equal(t, *firstTask(file).KillTimeout, 5*time.Second)
	equal(t, strings.HasPrefix(warnings.Error(), "job.hcl:7:13: memory = 0 counts as not set"), true)
}

func TestWrittenJSONHasNullWhereNomadsHas(t *testing.T) {
	text, err := json.Marshal(Written{mustParse(t, Source{Text: []byte(inTask("resources { cpu = 5 }\nkill_timeout = \"0s\""))}).Job})
	testkit.Must(t, err)
	for _, want := range []string{`"Type":null`, `"Priority":null`, `"CPU":5`, `"MemoryMB":null`, `"User":""`, `"KillTimeout":0`} {
		if !strings.Contains(string(text), want) {
			t.Errorf("want %s in %s", want, text)
		}
	}
}

// Every key that Nomad's client declares for a job file must be one here.
func TestNoKeyOfNomadsIsUnknown(t *testing.T) {
	var visit func(path string, theirs, ours reflect.Type)
	inner := func(t reflect.Type) reflect.Type {
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
			t = t.Elem()
		}
		return t
	}
	keys := func(t reflect.Type) map[string]reflect.Type {
		found := map[string]reflect.Type{}
		for field := range t.Fields() {
			if key, option, _ := strings.Cut(field.Tag.Get("hcl"), ","); key != "" && (option != "label" || t.PkgPath() == "caravan/internal/model") {
				found[key] = inner(field.Type)
			}
		}
		return found
	}
	visit = func(path string, theirs, ours reflect.Type) {
		for key, kind := range keys(theirs) {
			if own := keys(ours)[key]; own == nil {
				t.Errorf("%s > %s is unknown", path, key)
			} else if kind.Kind() == reflect.Struct && own.Kind() == reflect.Struct {
				visit(path+" > "+key, kind, own)
			}
		}
	}
	visit("job", reflect.TypeFor[api.Job](), reflect.TypeFor[model.Job]())
}

func TestAnExportedSystemJobMayHaveAnEmptyReschedulePolicy(t *testing.T) {
	const job = `{"ID": "j", "Type": "system", "TaskGroups": [{"Name": "g", "ReschedulePolicy": {"Attempts": %d, "Interval": 0.0, "Delay": 5e9},
		"Tasks": [{"Name": "t", "Driver": "exec", "KillTimeout": "5000000000", "Config": {"command": "true"}}]}]}`
	equal(t, problemsOf(Source{Text: fmt.Appendf(nil, job, 0)}), "")
	equal(t, strings.Contains(problemsOf(Source{Text: fmt.Appendf(nil, job, 1)}), "cannot have a reschedule block"), true)
}
