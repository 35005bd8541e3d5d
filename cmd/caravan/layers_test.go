package main

import (
	"os/exec"
	"strings"
	"testing"

	"caravan/internal/testkit"
)

func TestLayers(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", "{{.ImportPath}}\t{{.Doc}}\t{{join .Deps \" \"}}", "caravan/internal/...").Output()
	testkit.Must(t, err)
	within := func(path, folder string) bool { return strings.HasPrefix(path+"/", "caravan/internal/"+folder+"/") }
	forbidden := map[string][]string{"server": {"node", "api", "cli"}, "node": {"server", "api", "cli"}, "model": {"server", "node", "link", "config"}}
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(line, "\t")
		if fields[1] == "" {
			t.Errorf("%s has no package comment", fields[0])
		}
		for dependency := range strings.FieldsSeq(fields[2]) {
			for layer, others := range forbidden {
				for _, other := range others {
					if within(fields[0], layer) && within(dependency, other) {
						t.Errorf("%s depends on %s", fields[0], dependency)
					}
				}
			}
			if strings.HasPrefix(dependency+"/", "github.com/hashicorp/nomad/") && !strings.HasPrefix(dependency, "github.com/hashicorp/nomad/api") {
				t.Errorf("%s depends on %s, whose licence is not open source", fields[0], dependency)
			}
		}
	}
}
