package render

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"text/template"

	dep "github.com/hashicorp/consul-template/dependency"
	nomad "github.com/hashicorp/nomad/api"
	"pgregory.net/rapid"

	"caravan/internal/base/sandbox"
)

var renderer = New()

func runTemplate(t Template, data Data) (string, error) {
	result, err := renderer.Run(context.Background(), sandbox.Owner{Item: t.Source}, t, data)
	if err != nil {
		return "", err
	}
	return string(result.Output), nil
}

func run(source string, data Data) (string, error) {
	return runTemplate(Template{Source: source, Denied: []string{"plugin"}}, data)
}

func TestDataReachesATemplateAsItsFunctionsGaveIt(t *testing.T) {
	data := Data{Functions: template.FuncMap{
		"key": func(string) string { return "\xff\x00" },
		"nomadVar": func(path string) *nomad.Variable {
			return map[string]*nomad.Variable{"p": {Path: "p", Items: map[string]string{"a": "1"}}}[path]
		},
		"secret": func(...string) (any, error) {
			return &dep.Secret{Data: map[string]any{"n": json.Number("12345678901234567890")}}, nil
		},
		"service": func(...string) []*dep.HealthService { return []*dep.HealthService{{Tags: dep.ServiceTags{}, Port: 80}} },
		"echo":    func(first bool, rest ...any) string { return fmt.Sprintf("%v %#v", first, rest) },
	}}
	for source, want := range map[string]string{
		``:              "",
		`{{ key "k" }}`: "\xff\x00",
		`{{ with nomadVar "p" }}{{ .a }} {{ .Metadata.Path }} {{ .a.Value }}{{ end }}{{ with nomadVar "none" }}no{{ end }}`: "1 p 1",
		`{{ (secret "s").Data | toJSON }}`:                           `{"n":12345678901234567890}`,
		`{{ range service }}{{ .Port }} {{ toJSON .Tags }}{{ end }}`: "80 []",
		`{{ echo true 2 "a" 1.5 }}`:                                  `true []interface {}{2, "a", "1.5"}`,
		`{{ spew_dump 1 }}{{ range loop 2 }}{{ . }}{{ end }}`:        "01",
	} {
		if got, err := run(source, data); err != nil || got != want {
			t.Errorf("%s\n got %q, %v\nwant %q", source, got, err, want)
		}
	}
}

func TestOtherDelimitersLeaveBracesAlone(t *testing.T) {
	if got, err := runTemplate(Template{Source: `{{ .Kept }} [[ "}}" | toUpper ]]`, LeftDelim: "[[", RightDelim: "]]"}, Data{}); got != "{{ .Kept }} }}" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRunawayTemplatesAreStopped(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector, which runs with -short, cannot live under a limit on address space")
	}
	const memory = "limit of 256 MiB of memory"
	data := Data{Functions: template.FuncMap{"key": func(string) string { return "" }}}
	for _, c := range [][2]string{
		{`{{ range 999999999999 }}{{ end }}`, "limit of 3s of processor time"},
		{`{{ $a := sprig_repeat 1000000 "x" }}{{ range 17 }}{{ $a }}{{ end }}`, "output is over the limit"},
		{`{{ $a := "x" }}{{ range 64 }}{{ $a = print $a $a }}{{ end }}`, memory},
		{`{{ sprig_repeat 999999999999 "x" }}`, memory},
		{`{{ range $i := loop 100000 }}{{ scratch.Set (print $i) (sprig_repeat 16000000 "x") }}{{ end }}`, memory},
		{`{{ $a := sprig_repeat 100000 "x" }}{{ replaceAll "x" $a $a }}`, memory},
		{`{{ $d := sprig_dict }}{{ sprig_set $d "a" $d | print }}`, "holds itself"},
		{`{{ define "a" }}{{ executeTemplate "a" }}{{ end }}{{ executeTemplate "a" }}`, "nested deeper"},
		{`{{ $a := sprig_repeat 1000000 "x" }}{{ range 99 }}{{ key $a }}{{ end }}`, "16 MiB of arguments"},
	} {
		t.Run(c[1], func(t *testing.T) {
			t.Parallel()
			if _, err := run(c[0], data); err == nil || !strings.Contains(err.Error(), c[1]) {
				t.Errorf("%s: got %.200v, want %q", c[0], err, c[1])
			}
		})
	}
}

func TestErrorsNameTheLineAndNoSecret(t *testing.T) {
	secret := Data{
		Functions: template.FuncMap{
			"key":    func(string) string { return "aHVudGVyMg==" },
			"secret": func(string) (string, error) { return "", Refuse("it needs a real Vault") },
		},
		ReadSecret: func() bool { return true },
	}
	for source, want := range map[string]string{
		"a\n\n{{ key \"k\" | base64Decode | parseInt }}": "line 3 at {{ parseInt }}: error calling parseInt: " +
			"it failed on a value that is not shown",
		"{{ if true }}\n{{ range key \"k\" }}{{ end }}{{ end }}": "line 2",
		"\n{{ key \"k\" }}\n{{ secret \"s\" }}":                  "line 3: it needs a real Vault",
		`{{ index (split "," "a") 5 }}`:                          `line 1 at {{ index (split "," "a") 5 }}`,
		`{{ (key "k").field }}`:                                  "can't evaluate field",
		"\n{{ plugin \"sh\" }}":                                  "function_denylist",
		"\n\n\n{{ nothing }}":                                    `line 4: function "nothing" not defined`,
		"\n{{ end }}":                                            "line 2: unexpected {{end}}",
	} {
		_, err := run(source, secret)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") ||
			strings.Contains(err.Error(), "aHVu") {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

func TestEnvFilesSayWhatTheyAlter(t *testing.T) {
	const source = "A={{ .a }} # the first\nB=\"x\"y\nC={{ .c }}"
	for _, c := range []struct {
		output        string
		env           map[string]string
		warning, fail string
	}{
		{output: "A=1 # the first\nB=\"x\"y\n\nexport C=\"a#b\"", env: map[string]string{"A": "1", "B": "xy", "C": "a#b"}},
		{output: "C=abc#def", env: map[string]string{"C": "abc"}, warning: "C was cut"},
		{output: "A=abc#def # the first", env: map[string]string{"A": "abc"}, warning: "A was cut"},
		{output: `C=abc"d"ef`, env: map[string]string{"C": "abcdef"}, warning: "C has lost its quotes"},
		{output: `C=abc y"z`, fail: "the value of C has a lone quote"},
		{output: "C=abc\ndef", fail: "if the value of C has several lines"},
	} {
		env, warnings, err := ParseEnv(c.output, source)
		said := strings.Join(warnings, ";")
		if err != nil {
			said = err.Error()
		}
		want := c.warning + c.fail
		if !maps.Equal(env, c.env) || (err != nil) != (c.fail != "") || (said == "") != (want == "") || !strings.Contains(said, want) ||
			strings.Contains(said, "abc") {
			t.Errorf("%q gives %v and says %q; want %v and %q", c.output, env, said, c.env, want)
		}
	}
}

func TestToJSONCarriesAnyValueThroughAnEnvFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.String().Draw(t, "value")
		const source = `V={{ key "k" | toJSON }}`
		output, err := run(source, Data{Functions: template.FuncMap{"key": func(string) string { return value }}})
		if err != nil {
			t.Fatal(err)
		}
		if env, warnings, err := ParseEnv(output, source); env["V"] != value || len(warnings) > 0 || err != nil {
			t.Fatalf("%q came back as %q, with %v, %v", value, env["V"], warnings, err)
		}
	})
}
