package jobcheck_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"caravan/internal/model"
	"caravan/internal/node/driver/builtin"
	"caravan/internal/spec/jobcheck"
	"caravan/internal/testkit"
)

// TestFewRealJobsAreNotActedOn reads a folder of real jobs in JSON, which are other people's and so not in the project.
func TestFewRealJobsAreNotActedOn(t *testing.T) {
	folder := os.Getenv("CARAVAN_CORPUS")
	if folder == "" {
		t.Skip("CARAVAN_CORPUS names no folder of jobs")
	}
	page, err := os.ReadFile("../../../docs/compatibility.md")
	testkit.Must(t, err)
	unmet := regexp.MustCompile(`not acted on|cannot be placed|not supported|the task fails|no effect`)
	var all, short int
	testkit.Must(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".want.json") {
			return err
		}
		var file struct{ Job *model.Job }
		data, _ := os.ReadFile(path)
		if err := json.Unmarshal(data, &file); err != nil {
			return err
		}
		file.Job.SetDefaults()
		problems := jobcheck.Inspect(file.Job, builtin.Descriptors)
		problems = slices.DeleteFunc(problems, func(p jobcheck.Problem) bool { return !unmet.MatchString(p.Message) })
		all++
		// Nomad limits no bandwidth either, and both pace a rollout, by another key.
		if slices.ContainsFunc(problems, func(p jobcheck.Problem) bool { return p.Key != "mbits" && p.Key != "stagger" }) {
			short++
		}
		for _, p := range problems {
			if !strings.Contains(string(page), "`"+p.Key+"`") {
				t.Errorf("docs/compatibility.md does not name the key %q: %s", p.Key, p.Message)
			}
		}
		return nil
	}))
	t.Logf("%d of %d jobs", short, all)
	if all == 0 || short >= 5 {
		t.Errorf("%d of %d jobs are warned of as not acted on, or not placeable", short, all)
	}
}
