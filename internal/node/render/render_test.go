package render

import (
	"maps"
	"strings"
	"testing"
	"text/template"

	consultemplate "github.com/hashicorp/consul-template/template"
	"pgregory.net/rapid"
)

func run(source string, o Options) (string, error) {
	parsed, err := Parse(source, "{{", "}}")
	if err != nil {
		return "", err
	}
	output, err := parsed.Run(o)
	return string(output), err
}

func TestGuardsChangeNoOutput(t *testing.T) {
	for _, source := range []string{
		"plain\ntext", ` a {{- "b" -}} c {{/* gone */}}`, `{{ $x := 3 }}{{ $x = add $x 1 }}{{ $x }}`, "{{ `raw\nstring` }}",
		`{{ if false }}a{{ else if true }}b{{ else }}c{{ end }}`, `{{ with "" }}a{{ else with "x" }}{{ . }}{{ end }}`,
		`{{ range $i, $v := split "," "a,b,c" }}{{ if eq $i 1 }}{{ continue }}{{ end }}{{ $v }}{{ else }}none{{ end }}`,
		`{{ range loop 2 5 }}{{ . }}{{ if eq . 3 }}{{ break }}{{ end }}{{ end }}{{ range $i := loop "2" }}{{ $i }}{{ end }}`,
		`{{ define "x" }}<{{ . }}>{{ end }}{{ template "x" 1 }}{{ executeTemplate "x" 2 | toUpper }}{{ block "y" 3 }}{{ . }}{{ end }}`,
		`{{ $m := parseJSON "{\"a\":{\"b\":1},\"n\":null}" }}{{ $m.a.b }} {{ $m.none }} {{ $m.n }} {{ (index $m "a").b }} {{ $n := $m.none }}{{ $n }}`,
		`{{ scratch.Set "k" 1 }}{{ scratch.Get "k" }} {{ scratch.Get "none" }} {{ 1.50 }} {{ 'a' }} {{ 0x10 }} {{ and 1 0 }}`,
		`{{ "a\n\nb\n" | indent 2 }}|{{ "a\n\nb" | sprig_indent 2 }}|{{ "a" | sprig_nindent 1 }}|{{ "ab" | sprig_repeat 2 }}`,
		`{{ "aba" | replaceAll "a" "c" }} {{ "aba" | sprig_replace "a" "" }} {{ "a1" | regexReplaceAll "(\\d)" "<$1>" }} {{ sprig_regexReplaceAll "a(x*)" "axb" "${1}!" }}`,
		`{{ printf "%-5s|%03d|%[1]q|%*d" "a" 7 2 1 }} {{ split "," "a,b" | join "+" }} {{ sprig_list 1 "b" | sprig_join "-" }} {{ sprig_join "-" 5 }} {{ sprig_wrapWith 2 "|" "abcde" }}`,
		`{{ sprig_regexReplaceAllLiteral "a(x*)" "axb" "${1}" }} {{ sprig_mustRegexReplaceAll "a(x*)" "axb" "${1}" }} {{ (parseJSON "{\"a\":[1]}").a }} {{ or (not 1) (index (parseJSON "{}") "x") | toJSON }}`,
		`{{ scratch.MapSet "m" "b" 2 }}{{ scratch.MapSetX "m" "b" 3 }}{{ $s := scratch }}{{ $s.MapSet "m" "a" 1 }}{{ scratch.MapValues "m" }} {{ scratch.Key "m" }} {{ and false (index (split "," "") 9) }}`,
		`{{ with $x := sprig_dict "a" 1 }}{{ $x.a }}{{ end }}{{ range $k, $v := sprig_dict "b" 2 }}{{ $k }}{{ $v }}{{ end }}{{ range 2 | add 1 }}.{{ end }}{{ (sprig_toDate "2006" "2020").Year }}`,
		`{{ sprig_until 3 }}{{ sprig_until -2 }}{{ sprig_untilStep 1 8 3 }}{{ sprig_untilStep 3 0 1 }}|{{ sprig_seq 3 }}|{{ sprig_seq 0 }}|{{ sprig_seq 2 -2 }}|{{ sprig_seq 0 2 5 }}|{{ sprig_seq 0 -2 5 }}`,
	} {
		plain, err := consultemplate.NewTemplate(&consultemplate.NewTemplateInput{Contents: source})
		if err != nil {
			t.Fatal(err)
		}
		want, err := plain.Execute(nil)
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		if got, err := run(source, Options{}); err != nil || got != string(want.Output) {
			t.Errorf("%s\n got %q, %v\nwant %q", source, got, err, want.Output)
		}
	}
}

func TestOtherDelimitersLeaveBracesAlone(t *testing.T) {
	parsed, err := Parse(`{{ .Kept }} [[ "}}" | toUpper ]]`, "[[", "]]")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := parsed.Run(Options{}); string(got) != "{{ .Kept }} }}" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRunawayTemplatesAreStopped(t *testing.T) {
	for source, want := range map[string]string{
		`{{ range 999999999999 }}{{ end }}`:                                                                      "longer than the limit",
		`{{ $a := sprig_repeat 1000000 "x" }}{{ range 99 }}{{ $a }}{{ end }}`:                                    "output is over the limit",
		`{{ $a := "x" }}{{ range 64 }}{{ $a = print $a $a }}{{ end }}`:                                           "value over the limit",
		`{{ sprig_repeat 999999999999 "x" }}`:                                                                    "value over the limit",
		`{{ range loop 999999999999 }}{{ end }}`:                                                                 "value over the limit",
		`{{ $a := sprig_repeat 100000 "x" }}{{ replaceAll "x" $a $a }}`:                                          "value over the limit",
		`{{ $a := sprig_list 1 }}{{ range 64 }}{{ $a = sprig_list $a $a }}{{ end }}{{ $a }}`:                     "value over the limit",
		`{{ $a := sprig_repeat 100000 "x" }}{{ printf (sprig_repeat 99999 "%[1]s") $a }}`:                        "value over the limit",
		`{{ printf (sprig_repeat 99999 "%999999[1]d") 1 }}`:                                                      "value over the limit",
		`{{ sprig_until 999999 | sprig_join (sprig_repeat 999999 "x") }}`:                                        "value over the limit",
		`{{ $d := sprig_dict }}{{ sprig_set $d "a" $d | print }}`:                                                "holds itself",
		`{{ scratch.MapSet "m" "a" 1 }}{{ $m := scratch.Get "m" }}{{ scratch.MapSet "m" "a" $m }}{{ print $m }}`: "holds itself",
		`{{ define "a" }}{{ executeTemplate "a" }}{{ end }}{{ executeTemplate "a" }}`:                            "too deep",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if _, err := run(source, Options{}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %.200v, want %q", source, err, want)
			}
		})
	}
}

func TestErrorsNameTheLineAndNoSecret(t *testing.T) {
	secret := Options{
		Data: template.FuncMap{
			"key":    func(string) string { return "aHVudGVyMg==" },
			"secret": func(string) (string, error) { return "", Refuse("it needs a real Vault") },
		},
		ReadSecret: func() bool { return true }, Denied: []string{"plugin"},
	}
	for source, want := range map[string]string{
		"a\n\n{{ key \"k\" | base64Decode | parseInt }}":         "line 3 at {{ parseInt }}: error calling parseInt: it failed on a value that is not shown",
		"{{ if true }}\n{{ range key \"k\" }}{{ end }}{{ end }}": "line 2",
		"\n{{ key \"k\" }}\n{{ secret \"s\" }}":                  "line 3: it needs a real Vault",
		`{{ index (split "," "a") 5 }}`:                          `line 1 at {{ index (split "," "a") 5 }}`,
		`{{ (key "k").field }}`:                                  "line 1: can't evaluate field",
		"\n{{ plugin \"sh\" }}":                                  "function_denylist",
		"\n\n\n{{ nothing }}":                                    `line 4: function "nothing" not defined`,
		"\n{{ end }}":                                            "line 2: unexpected {{end}}",
	} {
		_, err := run(source, secret)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "aHVu") {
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
		if !maps.Equal(env, c.env) || (err != nil) != (c.fail != "") || (said == "") != (want == "") || !strings.Contains(said, want) || strings.Contains(said, "abc") {
			t.Errorf("%q gives %v and says %q; want %v and %q", c.output, env, said, c.env, want)
		}
	}
}

func TestToJSONCarriesAnyValueThroughAnEnvFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.String().Draw(t, "value")
		const source = `V={{ key "k" | toJSON }}`
		output, err := run(source, Options{Data: template.FuncMap{"key": func(string) string { return value }}})
		if err != nil {
			t.Fatal(err)
		}
		if env, warnings, err := ParseEnv(output, source); env["V"] != value || len(warnings) > 0 || err != nil {
			t.Fatalf("%q came back as %q, with %v, %v", value, env["V"], warnings, err)
		}
	})
}
