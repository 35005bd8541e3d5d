package builtin

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"caravan/internal/spec/driverspec"
	"caravan/internal/testkit"
)

// mayKnow lists the folders below internal/ that may name a driver.
var mayKnow = []string{"node/driver/", "spec/", "testkit/"}

// otherMeanings lists the files in which a driver's name stands for something else.
var otherMeanings = map[string]string{
	"cli/exec.go":                        "exec",          // the command
	"cli/doctor/doctor.go":               "docker",        // the engine
	"cli/imagefile/engines.go":           "docker podman", // the programs
	"model/route/traefik.go":             "docker",        // a section of Traefik's labels
	"node/fingerprint/network.go":        "docker",        // its bridge
	"node/runtime/container/delegate.go": "exec",          // a command of runc
}

func TestNothingElseKnowsADriversName(t *testing.T) {
	internal := os.DirFS("../../..")
	files := 0
	testkit.Must(t, fs.WalkDir(internal, ".", func(path string, _ fs.DirEntry, err error) error {
		knows := slices.ContainsFunc(mayKnow, func(folder string) bool { return strings.HasPrefix(path, folder) })
		if err != nil || knows || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(internal, path)
		files++
		for _, text := range stringsIn(source) {
			if name := driverNamedBy(text); name != "" && !slices.Contains(strings.Fields(otherMeanings[path]), name) {
				t.Errorf("%s has %q: ask the driver's descriptor instead", path, text)
			}
		}
		return err
	}))
	if files < 100 {
		t.Errorf("only %d files were read", files)
	}
}

// driverNamedBy finds a driver's name, one of its node attributes, or the import path of its package.
func driverNamedBy(text string) string {
	for _, name := range Descriptors.Names() {
		folder := "caravan/internal/node/driver/" + strings.ReplaceAll(name, "_", "")
		if text == name || text == folder || strings.HasPrefix(text+".", "driver."+name+".") {
			return name
		}
	}
	return ""
}

func stringsIn(source []byte) (texts []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	for {
		switch _, kind, literal := s.Scan(); kind {
		case token.EOF:
			return texts
		case token.STRING:
			text, _ := strconv.Unquote(literal)
			texts = append(texts, text)
		}
	}
}

func TestEachDescriptorIsWhole(t *testing.T) {
	if names := Descriptors.Names(); len(slices.Compact(names)) != len(Kinds) {
		t.Errorf("two drivers share a name: %v", Descriptors.Names())
	}
	for _, kind := range Kinds {
		if _, translates := kind.NewConfig().(driverspec.ContainerConfig); translates != (kind.Isolation == driverspec.Image) {
			t.Errorf("%s: the config of a driver of images, and of no other, is a ContainerConfig", kind.Name)
		}
		if kind.Open == nil && runtime.GOOS == "linux" {
			t.Errorf("%s cannot be opened", kind.Name)
		}
	}
}
