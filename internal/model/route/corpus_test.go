package route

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
)

// TestRealJobs reads the tags of a folder of real jobs in JSON, which are other people's and so not in the project.
func TestRealJobs(t *testing.T) {
	folder := os.Getenv("CARAVAN_CORPUS")
	if folder == "" {
		t.Skip("CARAVAN_CORPUS names no folder of jobs")
	}
	// What a user would copy from Traefik's own files.
	in := Context{Middlewares: []string{"ip-whitelist.ipallowlist.sourcerange=10.0.0.0/8", "vpn-whitelist.ipallowlist.sourcerange=10.0.0.0/8"}}
	ofNode := regexp.MustCompile(`\$\{[A-Za-z][^}]*\}`)
	var tagged, notHTTP, served int
	err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".want.json") {
			return err
		}
		var file struct{ Job *model.Job }
		data, _ := os.ReadFile(path)
		if json.Unmarshal(data, &file) != nil || file.Job == nil {
			return json.Unmarshal(data, &file)
		}
		for _, group := range file.Job.TaskGroups {
			for _, s := range group.AllServices() {
				for i, tag := range s.Tags {
					s.Tags[i] = ofNode.ReplaceAllString(tag, "80")
				}
				routes := Of(model.MeshName{Name: ofNode.ReplaceAllString(s.Name, "x")}, nil, s.Tags, in)
				if len(routes) == 0 {
					continue
				}
				tagged++
				routes = slices.DeleteFunc(routes, func(r *Route) bool { return strings.HasSuffix(r.Unsupported, "only HTTP") })
				if at := slices.IndexFunc(routes, func(r *Route) bool { return r.Unsupported != "" }); at >= 0 {
					t.Log(s.Name, ": ", routes[at].Unsupported)
				} else if len(routes) == 0 {
					notHTTP++
				} else {
					served++
				}
			}
		}
		return nil
	})
	t.Logf("%d services have tags, %d of them for TCP or UDP alone; %d are served whole", tagged, notHTTP, served)
	if err != nil || tagged == 0 || 10*served < 9*(tagged-notHTTP) {
		t.Errorf("under nine in ten are served (%v)", err)
	}
}
