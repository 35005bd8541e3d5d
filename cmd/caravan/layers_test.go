package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"caravan/internal/testkit"
)

const (
	internal   = "caravan/internal/"
	maxFolders = 12
	// shared is what both halves of an agent stand on.
	shared = "base model spec link"
	// descriptors is the one part of the node that capabilities may import.
	descriptors = internal + "node/driver/builtin"
)

// mayImport lists the folders under internal, and the others that each may import.
var mayImport = map[string]string{
	"base":    "",
	"model":   "base",
	"spec":    "base model",
	"link":    "base model spec",
	"node":    shared,
	"server":  shared,
	"httpapi": shared + " server",
	"feature": shared + " server httpapi",
	"agent":   shared + " node server httpapi feature",
	"cli":     shared + " node server httpapi feature agent",
	"testkit": shared + " node server httpapi feature agent",
}

// folderOf returns "" for a package outside internal.
func folderOf(path string) string {
	rest, inside := strings.CutPrefix(path, internal)
	if !inside {
		return ""
	}
	folder, _, _ := strings.Cut(rest, "/")
	return folder
}

func allowed(from, to string) bool {
	source, target := folderOf(from), folderOf(to)
	if target == "" || target == source || source == "feature" && to == descriptors {
		return true
	}
	return slices.Contains(strings.Fields(mayImport[source]), target)
}

func closedSource(path string) bool {
	const nomad = "github.com/hashicorp/nomad/"
	return strings.HasPrefix(path+"/", nomad) && !strings.HasPrefix(path, nomad+"api")
}

func TestLayers(t *testing.T) {
	if len(mayImport) > maxFolders {
		t.Errorf("internal has %d folders, and may have %d", len(mayImport), maxFolders)
	}
	const format = `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}|{{.Doc}}`
	out, err := exec.Command("go", "list", "-f", format, internal+"...").Output()
	testkit.Must(t, err)
	for line := range strings.Lines(string(out)) {
		fields := strings.SplitN(strings.TrimSpace(line), "|", 4)
		path, imports, dependencies, doc := fields[0], fields[1], fields[2], fields[3]
		if _, known := mayImport[folderOf(path)]; !known {
			t.Errorf("%s is in none of the folders that docs/architecture.md lists", path)
		}
		if doc == "" {
			t.Errorf("%s has no package comment", path)
		}
		for imported := range strings.FieldsSeq(imports) {
			if !allowed(path, imported) {
				t.Errorf("%s imports %s", path, imported)
			}
		}
		for dependency := range strings.FieldsSeq(dependencies) {
			if closedSource(dependency) {
				t.Errorf("%s depends on %s, whose licence is not open source", path, dependency)
			}
		}
	}
}
