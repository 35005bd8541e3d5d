package jobspec

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/testkit"
)

// FuzzParse wants a job or a problem from any text, and defaults that settle at once.
func FuzzParse(f *testing.F) {
	files := examples(f)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, err := Parse(Source{Text: files[name]})
		testkit.Must(f, err)
		file.Job.SetDefaults()
		asJSON, err := json.MarshalIndent(file.Job, "", " ")
		testkit.Must(f, err)
		for _, text := range slices.Concat(testkit.Mutants(files[name], 200), testkit.Mutants(asJSON, 100)) {
			f.Add(text)
		}
	}
	for _, text := range testkit.Mutants([]byte(inTask("env {\n\"a\" = 1\n}\nresources = {\ncpu = 1\n}\nconfig {\nargs = [\"a\"]\n}")), 200) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := Parse(Source{Name: "job", Text: text, Sealed: true})
		if err != nil {
			if err.Error() == "" {
				t.Fatal("the error is empty")
			}
			return
		}
		if _, err := json.Marshal(file.Job); err != nil {
			t.Fatalf("the job cannot be sent: %v", err)
		}
		if errs, _ := file.Check(builtin.Descriptors); errs != nil {
			return
		}
		again := model.Copy(file.Job)
		again.SetDefaults()
		if !model.SameSpec(file.Job, again) {
			t.Fatal("filling in the defaults again changed the job")
		}
	})
}
