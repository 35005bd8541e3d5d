package jobspec

import (
	"strings"
	"testing"
)

func TestWordsInTextDoNotChooseTheDialect(t *testing.T) {
	const quotedKey = "env { \"a.b\" = \"${lower(X):-y}\" }\n"
	for _, more := range []string{
		"template {\ndata = <<E\nvariable \"region\" {}\nlocals {\n}\ndynamic \"x\" {}\nE\n}",
		"/*\nvariable \"gone\" {}\n*/",
	} {
		equal(t, mustParse(t, Source{Text: []byte(inTask(quotedKey + more))}).Submission.Format, FormatHCL1)
	}
}

func TestASyntaxErrorIsThatOfTheFilesOwnDialect(t *testing.T) {
	const quotedKey = "env { \"a\" = 1 }\n"
	for text, want := range map[string]string{
		inTask(quotedKey + "meta {"):                     "the file ends before the { on line 1 is closed",
		inTask(quotedKey) + "  variable \"indented\" {}": "Argument or block definition required",
		inTask(quotedKey + "user = lower(\"A\")"):        "Argument or block definition required",
		inTask("user = lower(\"A\")\nmeta {"):            "Unclosed configuration block",
	} {
		if got := problemsOf(Source{Text: []byte(text)}); !strings.Contains(got, want) {
			t.Errorf("for\n%s\nthe problems lack %q:\n%s", text, want, got)
		}
	}
}
