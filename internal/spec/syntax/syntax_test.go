package syntax

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"caravan/internal/testkit"
)

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func TestTextReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "a = <<E\ngrüß \nE\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	for _, saved := range []string{
		clean, windows, "\ufeff" + windows, strings.ReplaceAll(clean, "E", "E \t"),
		utf16(unicode.LittleEndian, unicode.UseBOM, windows), utf16(unicode.BigEndian, unicode.UseBOM, clean),
	} {
		if text, problems := Clean("f", []byte(saved)); string(text) != clean {
			t.Errorf("%q gives %q, %v", saved, text, problems)
		}
	}
}

func TestWhatIsNotTextIsRefusedWithItsCure(t *testing.T) {
	for saved, want := range map[string]string{
		"a = 1\nb = \"caf\xe9\"":                              "f:2:9: the byte 0xe9 is not UTF-8 text; save the file as UTF-8",
		"\ufeffb = \"caf\xe9\"":                               "0xe9",
		utf16(unicode.LittleEndian, unicode.IgnoreBOM, "a=1"): "save the file as UTF-8",
		"# a comment\ra = 1\r":                                "Unix or Windows line ends",
		strings.Repeat("#", MaxFileSize+1):                    "larger than the limit",
	} {
		if _, problems := Clean("f", []byte(saved)); !strings.Contains(problems.Error(), want) {
			t.Errorf("%.40q gives %v", saved, problems)
		}
	}
}

type shelf struct {
	Name  string            `hcl:"name"`
	Every time.Duration     `hcl:"every"`
	Tags  []string          `hcl:"tags"`
	Meta  map[string]string `hcl:"meta"`
	Boxes []box             `hcl:"box"`
}

type box struct {
	Size int  `hcl:"size"`
	Open bool `hcl:"open"`
}

func TestEverySpellingFillsTheSameStruct(t *testing.T) {
	want := shelf{"a", time.Minute, []string{"x"}, map[string]string{"k": "1"}, []box{{2, true}}}
	for _, text := range []string{
		"name = \"a\"\nevery = \"1m\"\ntags = [\"x\"]\nmeta { k = 1 }\nbox {\nsize = 2\nopen = true\n}",
		`name = "a", every = "60s", tags = ["x"], meta = { k = "1" }, box = [{ size = "2", open = "true" }]`,
		`{"Name": "a", "Every": 60000000000, "Tags": ["x"], "Meta": {"k": 1}, "Boxes": [{"size": 2, "open": true}]}`,
	} {
		var got shelf
		testkit.Must(t, Unmarshal("f", []byte(text), &got))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ngives %+v", text, got)
		}
	}
}

func TestAProblemNamesItsPlaceAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"nmae = 1":                        `f:1:1: unknown key "nmae"; did you mean "name"?`,
		"\nsize = 1":                      `f:2:1: unknown key "size"; it belongs in box`,
		`box { size = "big" }`:            `size must be a whole number, not "big"`,
		`tags = "x"`:                      "tags must be a list",
		"box {\nsize = 1":                 "the file ends before the { on line 1 is closed",
		"name =":                          "a value must follow",
		"name = “a”":                      "curly quotes",
		`{"name": "a",}`:                  "remove the comma",
		"a = " + strings.Repeat("[", 200): "nesting is deeper",
	} {
		if err := Unmarshal("f", []byte(text), new(shelf)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v", text, err)
		}
	}
}

func TestAnUnknownKeyIsNamedInABlockThatHoldsItsOwnKind(t *testing.T) {
	type limit struct {
		Memory int      `hcl:"memory"`
		Pools  []*limit `hcl:"pool"`
	}
	body, _ := Parse("q.hcl", []byte("memroy = 1"))
	var d Decoder
	d.Decode(body, &limit{})
	if err := d.Problems.Err(); err == nil || !strings.Contains(err.Error(), `"memory"`) {
		t.Errorf("got %v", err)
	}
}
