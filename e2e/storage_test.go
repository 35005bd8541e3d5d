package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

func TestEphemeralDiskFollowsAnUpdateAndADrain(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	volume := harness.Dir(t)
	config := fmt.Sprintf("client {\nhost_volume \"data\" { path = %q }\n}", volume)
	y := newYard(t, harness.Options{Config: config})
	submit := func(version string) {
		group := func(name, disk string) string {
			return fmt.Sprintf("group %q {\nephemeral_disk { %s }\nvolume \"v\" {\ntype = \"host\"\nsource = \"data\"\n}\n%s}\n", name, disk, shellTask("main", "docker",
				"for f in /alloc/data/f /local/f /tmp/f /v/$NOMAD_GROUP_NAME; do echo -n "+version+" >>$f; done; touch /tmp/ready; "+idle, "", "volume_mount {\nvolume = \"v\"\ndestination = \"/v\"\n}"))
		}
		y.submit("job \"db\" {\nupdate { min_healthy_time = \"1ms\" }\nmigrate { min_healthy_time = \"1ms\" }\n" +
			group("plain", "size = 200") + group("sticky", "sticky = true") + group("migrating", "migrate = true") + "}")
	}
	expect := func(round int, want map[string]string) {
		t.Helper()
		y.WaitStatus("db", "complete", 3*round)
		for _, alloc := range y.WaitRunning("db", 3) {
			y.awaitShell(alloc.ID, "main", `[ -e /tmp/ready ] && echo "<"$(cat /alloc/data/f) $(cat /local/f) $(cat /tmp/f)">"`, "<"+want[alloc.TaskGroup]+">")
		}
	}
	submit("a")
	expect(0, map[string]string{"plain": "a a a", "sticky": "a a a", "migrating": "a a a"})
	// On the same machine, so the two agents also share the bridge.
	harness.Start(t, harness.Options{ClientOnly: true, Join: []*harness.Agent{y.Agent}, Config: config})
	y.Must("node", "drain", "-enable", "-yes", "-force", "-detach", y.NodeID())
	expect(1, map[string]string{"plain": "a a a", "sticky": "a a a", "migrating": "aa aa a"})
	submit("b")
	expect(2, map[string]string{"plain": "b b b", "sticky": "ab ab b", "migrating": "aab aab b"})
	if kept, _ := os.ReadFile(volume + "/plain"); string(kept) != "aab" {
		t.Errorf("the host volume holds %q", kept)
	}
}

func TestArtifactsReachTheTaskAndNothingElse(t *testing.T) {
	sealed.Need(t, "git")
	if !harness.Enter(t) {
		return
	}
	repositories := harness.Dir(t)
	harness.Must(t, "sh", "-ec", `cd "$0"; git init -q site; cd site; git config user.name test; git config user.email test@example.com
		echo first >page; git add .; git commit -qm 1; git tag v1; echo second >page; git commit -qam 2`, repositories)
	git, _ := exec.LookPath("git")
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for i := range 4 {
		_, err := archive.Create(fmt.Sprint(i))
		testkit.Must(t, err)
	}
	testkit.Must(t, archive.Close())
	files := map[string][]byte{
		"/app.tar": registry.Tar(t, registry.Text("app/run", "#!/bin/sh\necho unpacked\n")), "/many.zip": zipped.Bytes(), "/note": []byte("noted\n"),
		"/big.tar": registry.Tar(t, registry.Text("big", strings.Repeat("x", 20000))), "/climbing.tar": registry.Tar(t, registry.Text("../../../escaped", "")),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/site"):
			(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repositories, "GIT_HTTP_EXPORT_ALL=1"}}).ServeHTTP(w, r)
		case r.URL.Path == "/note" && r.Header.Get("X-Task") != "main":
			w.WriteHeader(http.StatusForbidden)
		default:
			_, _ = w.Write(files[r.URL.Path])
		}
	}))
	defer server.Close()
	y := newYard(t, harness.Options{Config: "client {\nartifact {\ndecompression_file_count_limit = 3\ndecompression_size_limit = \"10KB\"\n}\n}"})
	artifact := func(source, more string) string {
		return fmt.Sprintf("artifact {\nsource = %q\n%s\n}", strings.Replace(source, "URL", server.URL, 1), more)
	}
	checksum := func(of []byte) string { return fmt.Sprintf(`options { checksum = "sha256:%x" }`, sha256.Sum256(of)) }
	y.try("artifacts",
		scriptTrial("archive", "/local/app/run", "", artifact("URL/app.tar", checksum(files["/app.tar"])), "unpacked\n"),
		scriptTrial("file", "cat /alloc/data/renamed", "", artifact("URL/note", "mode = \"file\"\ndestination = \"${NOMAD_ALLOC_DIR}/data/renamed\"\nheaders { X-Task = \"${NOMAD_TASK_NAME}\" }"), "noted\n"),
		scriptTrial("git", "cat /local/site/page", "", artifact("git::URL/site", "destination = \"local/site\"\noptions { ref = \"v1\" }"), "first\n"),
		scriptTrial("checksum", "true", "", artifact("URL/app.tar", checksum(nil)), "checksums did not match", "not: Started"),
		scriptTrial("count", "true", "", artifact("URL/many.zip", ""), "decompression_file_count_limit"),
		scriptTrial("size", "true", "", artifact("URL/big.tar", ""), "decompression_size_limit"),
		scriptTrial("climbing", "true", "", artifact("URL/climbing.tar", ""), "outside its folder"),
	)
	job := "job \"hg\" {\n" + shellTask("main", "exec", "true", "", artifact("hg::https://code.example/app", "")) + "}"
	if got := y.Run("job", "run", harness.File(t, "hg.hcl", job)); got.Code == 0 || !strings.Contains(got.Output(), `cannot fetch "hg"`) {
		t.Errorf("a source in Mercurial gives %+v", got)
	}
}
