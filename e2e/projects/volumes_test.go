package projects

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
)

const diary = `
services:
  diary:
    image: diary:1
    command: sh -c 'echo VERSION >>/data/index.html; ls /pages >/data/pages; exec httpd -f -h /data'
    init: true
    ports: ["8080:80"]
    volumes: ["./pages:/pages:ro"]
`

func TestAVolumeThatOnlyTheImageDeclaresIsKept(t *testing.T) {
	if !harness.Enter(t) {
		return
	}
	img := registry.Busybox(t, registry.Folder("data", 0, 0o755), registry.Text("data/index.html", "seed\n"))
	img.Config.Volumes = map[string]struct{}{"/data": {}}
	image, dir := saved(t, "diary:1", img), folder(t, "diary", files{"pages/kept": "", "pages/removed": ""})
	setVersion := func(version string) {
		write(t, dir, files{"compose.yaml": strings.Replace(diary, "VERSION", version, 1)})
	}
	env := []string{"XDG_STATE_HOME=" + harness.Dir(t)}
	want := "seed\n"
	for _, version := range []string{"one", "two"} {
		setVersion(version)
		want += version + "\n"
		up := harness.Spawn(t, env, harness.Binary(), "up", "-image", image, dir)
		await(t, page("http://127.0.0.1:8080/"), want)
		up.Signal(syscall.SIGINT)
		up.Wait()
	}

	agent := harness.Start(t, harness.Options{})
	exits(t, 0, agent.Run("image", "push", image))
	setVersion("three")
	harness.Contains(t, agent.Must("job", "convert", dir), `image_volumes`, `"local/volumes"`)
	exits(t, 0, agent.Run("job", "run", "-detach", dir))
	await(t, page("http://"+agent.IP+":8080/pages"), "removed")
	setVersion("four")
	testkit.Must(t, os.Remove(filepath.Join(dir, "pages/removed")))
	exits(t, 0, agent.Run("job", "run", "-detach", dir))
	await(t, page("http://"+agent.IP+":8080/"), "seed\nthree\nfour\n")
	if pages := page("http://" + agent.IP + ":8080/pages")(); strings.TrimSpace(pages) != "kept" {
		t.Errorf("the mounted folder has %q", pages)
	}
}
