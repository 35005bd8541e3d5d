//go:build long

package node

import (
	"archive/tar"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"caravan/e2e/harness"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

// largeImage is busybox, and then this machine's own files in four layers: real files compress and nest as an image's do.
func largeImage(t *testing.T, files, bytes int) (img registry.Image, summary string) {
	const layers = 4
	img = registry.Busybox(t)
	var layer []registry.File
	count, size := 0, 0
	add := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || count == files {
			return fs.SkipDir
		}
		if entry.IsDir() {
			layer = append(layer, registry.Folder("opt"+path, 0, 0o755))
		}
		info, err := entry.Info()
		// Large files are taken only as the small ones leave room for them.
		if err != nil || !info.Mode().IsRegular() || size+int(info.Size()) > bytes/files*count+bytes/100 {
			return nil
		}
		content, err := os.ReadFile(path)
		layer = append(layer, registry.File{Header: tar.Header{Name: "opt" + path, Mode: 0o644}, Content: string(content)})
		count, size = count+1, size+len(content)
		if count%(files/layers) == 0 {
			img.Layers, layer = append(img.Layers, registry.Tar(t, layer...)), nil
		}
		return err
	}
	goRoot := strings.TrimSpace(harness.Must(t, "go", "env", "GOROOT"))
	for _, root := range []string{goRoot + "/", "/usr/lib", "/usr/share"} {
		testkit.Must(t, filepath.WalkDir(root, add))
	}
	return img, fmt.Sprintf("%d MB in %d files", size/1e6, count)
}

// Each side is timed from the request until a container of the image has run, with an empty store each time.
func TestAColdImageBesideDocker(t *testing.T) {
	sealed.Need(t, "dockerd", "docker")
	if !sealed.Enter(t) {
		return
	}
	img, summary := largeImage(t, scaled(26_676), scaled(487e6))
	image := registry.Start(t).Push("large:1", img)
	harness.Spawn(t, nil, "dockerd", "--data-root", filepath.Join(harness.Dir(t), "docker"))
	testkit.Eventually(t, "dockerd", func() error { return exec.Command("docker", "version").Run() })
	var ours, theirs []time.Duration
	for range 3 {
		agent := harness.Start(t, harness.Options{})
		syscall.Sync()
		began := time.Now()
		agent.Submit(fmt.Sprintf("job \"cold\" {\ntype = \"batch\"\ngroup \"g\" {\ntask \"t\" {\ndriver = \"docker\"\n"+
			"config {\nimage = %q\nargs = [\"true\"]\n}\n}\n}\n}", image))
		ours = append(ours, awaitCount(t, agent, "cold", "Complete", 1).Sub(began))
		agent.Stop()

		syscall.Sync()
		began = time.Now()
		harness.Must(t, "docker", "run", "--rm", image, "true")
		theirs = append(theirs, time.Since(began))
		harness.Must(t, "docker", "rmi", image)
	}
	t.Logf("an image of %s, median of 3: a job %s, docker run %s: %.1f times as fast",
		summary, median(ours), median(theirs), float64(median(theirs))/float64(median(ours)))
}
