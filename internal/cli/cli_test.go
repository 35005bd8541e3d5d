package cli

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"caravan/internal/testkit"
)

func execute(stdin string, environ []string, args ...string) (stdout, stderr string, code int) {
	var out, errs bytes.Buffer
	code = Main(Process{Args: append([]string{"caravan"}, args...), Environ: environ, Stdin: strings.NewReader(stdin), Stdout: &out, Stderr: &errs})
	return out.String(), errs.String(), code
}

// shellWords splits a line at spaces outside quotes, up to a redirection.
func shellWords(line string) (words []string) {
	line, _, _ = strings.Cut(line, " > ")
	var quote rune
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool {
		if r == quote {
			quote = 0
		} else if quote == 0 && (r == '"' || r == '\'') {
			quote = r
		}
		return r == ' ' && quote == 0
	}) {
		words = append(words, strings.Trim(word, `"'`))
	}
	return words
}

func TestEveryCommandHasHelpAndAnExampleThatParses(t *testing.T) {
	for _, cmd := range commands() {
		if strings.HasPrefix(cmd.name, "__") {
			continue
		}
		words := strings.Fields(cmd.name)
		if help, _, code := execute("", nil, append(words, "-help")...); code != 0 || cmd.summary == "" || !strings.Contains(help, "Example:\n  caravan "+cmd.name) {
			t.Errorf("%s has no help with an example:\n%s", cmd.name, help)
		}
		for i := 1; i < len(words); i++ {
			group := strings.Join(words[:i], " ")
			if groupSummaries()[group] == "" {
				t.Errorf("the group %q has no summary", group)
			}
		}
		for line := range strings.SplitSeq(cmd.example, "\n") {
			c := &call{ctx: context.Background(), commands: commands()}
			found, rest := c.find(shellWords(line))
			c.prepare(cmd)
			if found == nil || found.name != cmd.name {
				t.Errorf("%q is no example of %s", line, cmd.name)
			} else if err := c.parse(cmd, rest); err != nil {
				t.Errorf("%q: %v", line, err)
			}
		}
	}
}

func TestASlipGetsTheNearestNameAndNomadsExitCode(t *testing.T) {
	for line, want := range map[string]struct {
		says string
		code int
	}{
		"jbo status":            {`did you mean "job"?`, 127},
		"sentinel list":         {"paid edition", 127},
		"job statsu":            {`did you mean "status"?`, 127},
		"job run -detahc a.hcl": {`did you mean "-detach"?`, 1},
		"job run":               {"FILE is missing", 1},
		"job plan nowhere.hcl":  {"nowhere.hcl", 255},
		"job":                   {"Commands:", 1},
		"node drain -self":      {"-enable, -disable and -monitor", 1},
		"status -address unix:///nowhere/api.sock": {"No agent answers there", 1},
	} {
		if _, stderr, code := execute("", nil, strings.Fields(line)...); code != want.code || !strings.Contains(stderr, want.says) {
			t.Errorf("%s: want %q and code %d, got code %d and\n%s", line, want.says, want.code, code, stderr)
		}
	}
}

func TestTheFilesThatInitWritesAreValidAndFormatted(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, line := range []string{
		"job init a.hcl", "job init -short b.hcl", "job init -connect c.hcl", "validate a.hcl b.hcl c.hcl",
		"var init", "volume init", "node pool init", "fmt -check",
	} {
		if stdout, stderr, code := execute("", nil, strings.Fields(line)...); code != 0 || stderr != "" {
			t.Fatalf("%s: code %d\n%s%s", line, code, stdout, stderr)
		}
	}
	if _, stderr, code := execute("", nil, "job", "init", "a.hcl"); code != 1 || !strings.Contains(stderr, "already exists") {
		t.Errorf("init wrote over a file: %s", stderr)
	}
	testkit.Must(t, os.WriteFile("messy.nomad", []byte("a=1\n"), 0o640))
	if stdout, _, code := execute("", nil, "fmt", "-check"); code != 1 || stdout != "messy.nomad\n" {
		t.Errorf("fmt -check gave %d and %q", code, stdout)
	}
	execute("", nil, "fmt")
	if text, _ := os.ReadFile("messy.nomad"); string(text) != "a = 1\n" {
		t.Errorf("fmt left %q", text)
	}
}

func TestColourIsForTerminalsOrOnRequest(t *testing.T) {
	for _, c := range []struct {
		environ  []string
		flag     string
		coloured bool
	}{
		{nil, "-hcl2-strict", false}, {nil, "-force-color", true}, {[]string{"NOMAD_CLI_FORCE_COLOR=1"}, "-no-color", false},
		{[]string{"CARAVAN_CLI_FORCE_COLOR=1"}, "-hcl2-strict", true},
	} {
		if _, stderr, _ := execute("", c.environ, "validate", c.flag, "-"); strings.Contains(stderr, "\x1b[") != c.coloured {
			t.Errorf("%v %s: %q", c.environ, c.flag, stderr)
		}
	}
}

func TestTablesHoldNoControlSequences(t *testing.T) {
	got := columns("A|B", []row{{"x\x1b[2J\u009b\u202e", "one\ntwo"}, {"", []string{"a", "b"}}})
	if want := "A        B\nx\ufffd[2J\ufffd\ufffd  one two\n<none>   a,b\n"; got != want {
		t.Errorf("got\n%q, want\n%q", got, want)
	}
}

func TestOnlyTheLastLinesAreCopied(t *testing.T) {
	for text, want := range map[string]string{"a\nb\nc\n": "b\nc\n", "a\nb\nc": "b\nc", "a\n": "a\n", "": ""} {
		var out bytes.Buffer
		if err := copyLast(&out, strings.NewReader(text), 2); err != nil || out.String() != want {
			t.Errorf("of %q got %q, %v", text, out.String(), err)
		}
	}
}

func TestTheEscapeLeavesOnlyAtTheStartOfALine(t *testing.T) {
	left := false
	typed := io.MultiReader(strings.NewReader("a~.\r~~x\r~y\r"), strings.NewReader("~"), strings.NewReader(".never"))
	passed, err := io.ReadAll(&escapeReader{from: typed, escape: '~', last: '\n', leave: func() { left = true }})
	if err != nil || !left || string(passed) != "a~.\r~x\r~y\r" {
		t.Errorf("passed %q, left %v, %v", passed, left, err)
	}
}
