package projects

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/sealed"
)

func sleeper(id, inJob, inGroup string) string {
	return fmt.Sprintf(`job %q {
%s
update { min_healthy_time = "10ms" }
group "g" {
%s
task "t" {
  driver = "raw_exec"
  config {
    command = "sleep"
    args = ["1000"]
  }
}
}
}`, id, inJob, inGroup)
}

func TestApplyKeepsAClusterAsAFolderSays(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := harness.Start(t, harness.Options{Config: "acl { enabled = true }"})
	a.Bootstrap()
	a.Submit(sleeper("by-hand", "", ""))
	dir := folder(t, "cluster", files{
		"a.nomad.hcl":          sleeper("app", `namespace = "team"`, "volume \"v\" {\ntype = \"host\"\nsource = \"data\"\n}"),
		"jobs/scaled.nomad":    sleeper("scaled", "", "count = 1\nscaling {\nmin = 1\nmax = 5\npolicy {}\n}"),
		"team.namespace.hcl":   "name = \"team\"\nquota = \"small\"",
		"q.hcl":                "name = \"small\"\nlimit {\nregion = \"global\"\nregion_limit {\nnode_pool \"batch\" { cpu = 9 }\n}\n}",
		"pool.hcl":             `node_pool "batch" { description = "For later" }`,
		"team.policy.hcl":      `namespace "team" { policy = "write" }`,
		"volume.hcl":           "type = \"host\"\nname = \"data\"\nnamespace = \"team\"\nplugin_id = \"mkdir\"",
		"intentions.hcl":       "intention {\nsource = \"team/web\"\ndestination = \"default/db\"\n}",
		"idle/compose.yaml":    "services: {web: {image: nginx, scale: 0}}",
		"zz-broken.nomad.hcl":  sleeper("broken", `node_pool = "nowhere"`, ""),
		"notes/unrelated.yaml": "a: b",
	})
	remove := func(names ...string) {
		for _, name := range names {
			testkit.Must(t, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	harness.Contains(t, exits(t, 2, a.Run("apply", dir)), "zz-broken.nomad.hcl", "nowhere", "Nothing was changed")
	remove("zz-broken.nomad.hcl")
	harness.Contains(t, exits(t, 1, a.Run("apply", "-diff", dir)), "Out of step: 9 objects")
	lacks(t, a.Must("namespace", "list"), "team")

	harness.Contains(t, a.Must("apply", dir), "9 changed")
	running(t, a, "team", "app", "g")
	before := a.Must("var", "list", "-out", "json") + a.Must("job", "history", "scaled")
	harness.Contains(t, a.Must("apply", dir), "Nothing to change")
	if after := a.Must("var", "list", "-out", "json") + a.Must("job", "history", "scaled"); after != before {
		t.Errorf("a second run changed\n%s\nto\n%s", before, after)
	}
	a.Must("job", "scale", "-detach", "scaled", "3")
	exits(t, 0, a.Run("apply", "-diff", dir))

	a.Must("job", "scale", "-detach", "-namespace", "team", "app", "0")
	a.Must("acl", "policy", "apply", "team", harness.File(t, "p.hcl", `namespace "team" { policy = "read" }`))
	harness.Contains(t, exits(t, 1, a.Run("apply", "-diff", dir)), `job "app" in namespace "team" differs`, `policy "team" differs`, "2 objects")
	a.Must("apply", dir)
	exits(t, 0, a.Run("apply", "-diff", dir))

	// Another folder has no say over this one's objects.
	a.Must("apply", "-prune", folder(t, "cluster", files{"other.nomad": sleeper("other", "", "")}))
	exits(t, 0, a.Run("apply", "-diff", dir))
	a.Must("namespace", "apply", "-quota", "", "team")
	remove("q.hcl", "a.nomad.hcl", "team.namespace.hcl", "pool.hcl", "team.policy.hcl", "volume.hcl", "intentions.hcl")
	harness.Contains(t, a.Run("apply", dir).Output(), "-prune removes it")
	running(t, a, "team", "app", "g")
	harness.Contains(t, a.Must("apply", "-prune", dir), `Stopped job "app"`, `Deleted node pool "batch"`, `Kept namespace "team"`, "5 removed")
	harness.Contains(t, a.Must("volume", "status", "-namespace", "team"), "data")
	a.WaitRunning("by-hand", 1)
	a.WaitRunning("other", 1)
	a.WaitRunning("scaled", 3)
	exits(t, 0, a.Run("apply", "-diff", dir))
}

func TestApplyNeverTakesOneProjectForAnother(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "git")
	a := harness.Start(t, harness.Options{})
	const project = "services: {web: {image: nginx, scale: 0}}\n"
	clone := func(name, text string) string {
		dir := folder(t, name, files{"compose.yaml": text})
		harness.Must(t, "sh", "-c", `cd "$0" && git init -q && git remote add origin https://git.example.com/shop.git`, dir)
		return dir
	}
	harness.Contains(t, exits(t, 2, a.Run("apply", clone("shop", project))), `add the line "name: shop"`)
	a.Must("apply", clone("shop", project+"name: shop"))
	again := harness.Exec(t, append(a.Env(), "COMPOSE_PROJECT_NAME=other"), "", harness.Binary(), "apply", "-prune", clone("copy", project+"name: shop"))
	harness.Contains(t, exits(t, 0, again), "Nothing to change")

	namesake := folder(t, "shop", files{"compose.yaml": strings.Replace(project, "web", "blog", 1)})
	harness.Contains(t, exits(t, 2, a.Run("apply", namesake)), "another folder, git.example.com/shop")
	a.Must("apply", "-take-over", namesake)

	renamed := folder(t, "all", files{"a/compose.yaml": project, "b/docker-compose.prod.yml": project})
	harness.Contains(t, exits(t, 2, a.Run("apply", "-prune", renamed)), "docker-compose.prod.yml looks like a Compose file")
}

func TestJobCommandsTakeFoldersAndSeveralFiles(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	a := harness.Start(t, harness.Options{})
	dir := folder(t, "jobs", files{"a.nomad": sleeper("a", "", ""), "below/b.hcl": sleeper("b", "", "")})
	c, broken := harness.File(t, "c.hcl", sleeper("c", "", "")), harness.File(t, "broken.hcl", sleeper("d", "nonsense = 1", ""))
	harness.Contains(t, exits(t, 1, a.Run("job", "run", dir, broken)), "broken.hcl:2")
	harness.Contains(t, exits(t, 1, a.Run("job", "plan", dir, c)), `+ Job: "a"`, `+ Job: "b"`, `+ Job: "c"`)
	a.Must("job", "validate", dir, c)
	a.Must("job", "run", dir, c)
	exits(t, 0, a.Run("job", "plan", dir, c))
}

func TestTheExampleFollowsAGitRepository(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	sealed.Need(t, "git")
	// An exec task sees only the usual folders of its host.
	harness.Must(t, "mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/usr/local/sbin")
	harness.Must(t, "cp", harness.Binary(), "/usr/local/sbin/caravan")
	repository := filepath.Join(harness.Dir(t), "cluster")
	backend := &cgi.Handler{
		Path: filepath.Join(strings.TrimSpace(harness.Must(t, "git", "--exec-path")), "git-http-backend"),
		Env:  []string{"GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT=" + filepath.Dir(repository)},
	}
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "secret" {
			backend.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer host.Close()
	harness.Must(t, "git", "init", "-q", "-b", "main", repository)
	commit := func(id string) {
		write(t, repository, files{"job.nomad.hcl": sleeper(id, "", "")})
		harness.Must(t, "sh", "-c", `cd "$0" && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm change`, repository)
	}
	commit("first")
	a := harness.Start(t, harness.Options{Config: "acl { enabled = true }", Env: []string{"PATH=/usr/local/sbin:/usr/bin:/bin"}})
	a.PutVariable("nomad/jobs/sync", files{"token": a.Bootstrap(), "git_credentials": strings.Replace(host.URL, "//", "//ada:secret@", 1)})
	a.Must("job", "run", "-detach", "-var", "repository="+host.URL+"/cluster", "-var", "seconds=1", "../../examples/sync.nomad.hcl")
	logs := func() string { return a.Run("job", "logs", "sync").Output() }
	await(t, logs, `Created job "first"`)
	commit("second")
	await(t, logs, `Created job "second"`, `Stopped job "first"`)
	a.WaitRunning("second", 1)
}
