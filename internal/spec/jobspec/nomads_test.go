package jobspec

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestInHCL1OneValueStandsForAListOfIt(t *testing.T) {
	text := []byte(inTask("service {\nname = \"web\"\ntags = \"prom\"\n}"))
	file := mustParse(t, Source{Name: "old.nomad", Text: text, Format: FormatHCL1})
	equal(t, firstTask(file).Services[0].Tags, []string{"prom"})
}

func TestWrittenJSONHasNomadsLinkKeyAndScriptTimeout(t *testing.T) {
	text := `job "j" {
  ui {
    link {
      label = "docs"
      url   = "https://docs.example"
    }
  }
  task "t" {
    template {
      change_script { command = "true" }
    }
  }
}`
	written, err := json.Marshal(Written{Job: mustParse(t, Source{Name: "j.hcl", Text: []byte(text)}).Job})
	equal(t, err, nil)
	for _, want := range []string{`"URL":"https://docs.example"`, `"Args":[],"Timeout":5000000000`} {
		if !strings.Contains(string(written), want) {
			t.Errorf("want %s in %s", want, written)
		}
	}
}
