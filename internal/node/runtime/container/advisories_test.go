//go:build linux

package container

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"caravan/internal/node/driver"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

// advisories answers each security entry of runc's changelog, with the test that shows the flaw absent or with why it cannot apply.
var advisories = map[string]string{
	"CVE-2019-5736":   "TestContainerReachesNothingOutside: the init's binary cannot be written",
	"CVE-2019-19921":  "TestSystemFoldersCannotBeLinksOrFakes, TestSwappedFoldersWeakenNoMount",
	"CVE-2021-43784":  "cannot apply: the init's order is JSON, which has no length field to overflow",
	"CVE-2022-29162":  "TestCommandsInheritNoCapability",
	"CVE-2023-25809":  "TestCgroupsAreReadOnlyInTheHostsCgroupNamespace",
	"CVE-2023-27561":  "TestSystemFoldersCannotBeLinksOrFakes, TestSwappedFoldersWeakenNoMount",
	"CVE-2023-28642":  "TestSystemFoldersCannotBeLinksOrFakes",
	"CVE-2024-21626":  "TestContainerReachesNothingOutside, TestNoDescriptorLeadsToAProgramOfTheHost",
	"CVE-2024-45310":  "TestContainerReachesNothingOutside, TestSwappedFoldersWeakenNoMount",
	"CVE-2025-31133":  "TestSystemFoldersCannotBeLinksOrFakes",
	"CVE-2025-52565":  "cannot apply: /dev/console is bound from the host's own path of the terminal, never from the container's /dev/pts",
	"CVE-2025-52881":  "cannot apply: labels and sysctls are written through the host's /proc, before anything is mounted",
	"CVE-2026-41579":  "TestSystemFoldersCannotBeLinksOrFakes",
	"CVE-2026-115520": "cannot apply: nothing is checkpointed or restored",
	"CVE-2026-119101": "cannot apply: nothing is checkpointed or restored",
	"CVE-2026-119614": "cannot apply: nothing is checkpointed or restored",
}

func TestEveryAdvisoryOfRuncIsAnswered(t *testing.T) {
	sealed.Need(t, "go")
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/opencontainers/runc").Output()
	testkit.Must(t, err)
	changelog, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "CHANGELOG.md"))
	testkit.Must(t, err)
	for _, id := range regexp.MustCompile(`CVE-\d+-\d+`).FindAllString(string(changelog), -1) {
		if advisories[id] == "" {
			t.Errorf("%s has no test, and no reason why it cannot apply", id)
		}
	}
}

func bindMount(source, target string, options ...string) specs.Mount {
	return specs.Mount{Type: "bind", Source: source, Destination: target, Options: append(options, "rbind")}
}

func (r *rig) refuses(c *Container, want string) {
	r.t.Helper()
	if _, err := r.Start(r.t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
		r.t.Errorf("%s: got %v, want an error with %q", c.ID, err, want)
	}
}

func TestSystemFoldersCannotBeLinksOrFakes(t *testing.T) {
	t.Parallel()
	if !sealed.Enter(t) {
		return
	}
	r, outside := newRig(t), t.TempDir()
	for _, name := range []string{"proc", "sys", "dev"} {
		c, layer := r.describe(name, "true"), r.folder("link-"+name)
		testkit.Must(t, os.Symlink(outside, filepath.Join(layer, name)))
		c.Overlay.Layers = append(c.Overlay.Layers, layer)
		r.refuses(c, "the image has a link there")
	}
	if made, _ := os.ReadDir(outside); len(made) > 0 {
		t.Errorf("a link made %v on the host", made)
	}

	linked, plain := r.folder("linked"), r.folder("plain")
	testkit.Must(t, os.Symlink("/proc/sys/kernel/hostname", filepath.Join(linked, "null")))
	testkit.Must(t, os.WriteFile(filepath.Join(plain, "null"), nil, 0o666))
	for id, m := range map[string]specs.Mount{
		"link": bindMount(linked, "/dev"), "file": bindMount(plain, "/dev"), "null": bindMount(plain+"/null", "/dev/null"),
	} {
		c := r.describe(id, "true")
		AddMounts(c.Spec, m)
		r.refuses(c, "not the null device")
	}
	c := r.describe("fake", "true")
	AddMounts(c.Spec, bindMount(plain, "/proc"))
	r.refuses(c, "inside /proc")
}

// The root of an exec task is a folder that its siblings can write to while it starts.
func TestSwappedFoldersWeakenNoMount(t *testing.T) {
	t.Parallel()
	if !sealed.Enter(t) {
		return
	}
	r, outside := newRig(t, registry.Folder("proc", 0, 0o755), registry.Folder("data", 0, 0o755)), t.TempDir()
	root := r.folder("layer")
	testkit.Must(t, os.Symlink(outside, root+"/data2"))
	r.folder("layer", "proc2")
	const script = `until cd /proc 2>/dev/null && [ -e self ]; do :; done
		[ -c keys -o ! -e keys ] || echo unmasked; (: >>sys/kernel/hostname) 2>/dev/null && echo writable
		touch /data/in/made /data2/in/made 2>/dev/null; true`
	done, swapping := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(swapping)
		for {
			select {
			case <-done:
				return
			default:
			}
			for _, name := range []string{"/proc", "/data"} {
				_ = unix.Renameat2(unix.AT_FDCWD, root+name, unix.AT_FDCWD, root+name+"2", unix.RENAME_EXCHANGE)
			}
		}
	}()
	for i := range 40 {
		c := r.describe("swap"+strconv.Itoa(i), script)
		c.Overlay, c.Spec.Root.Path = nil, root
		AddMounts(c.Spec, bindMount(r.folder("volume"), "/data/in", "ro"))
		process, err := r.Start(t.Context(), c)
		if err != nil {
			continue // it saw the swap
		}
		<-process.Done()
		if got := r.output(c.ID); got != "" {
			t.Errorf("start %d: %s", i, got)
		}
	}
	close(done)
	<-swapping
	for _, dir := range []string{outside, r.folder("volume")} {
		if made, _ := os.ReadDir(dir); len(made) > 0 {
			t.Errorf("%s has gained %v", dir, made)
		}
	}
}

func TestNoDescriptorLeadsToAProgramOfTheHost(t *testing.T) {
	t.Parallel()
	if !sealed.Enter(t) {
		return
	}
	r := newRig(t)
	for fd := 3; fd < 12; fd++ {
		for i, rest := range []string{"", "/../root/bin/true", "/../../../../../../../bin/true"} {
			c := r.describe("exec"+strconv.Itoa(10*fd+i), "")
			c.Spec.Process.Args = []string{"/proc/self/fd/" + strconv.Itoa(fd) + rest}
			r.refuses(c, "exec /proc/self/fd/")
		}
	}
}

func TestCommandsInheritNoCapability(t *testing.T) {
	t.Parallel()
	if !sealed.Enter(t) {
		return
	}
	r := newRig(t)
	process, err := r.Start(t.Context(), r.describe("task", "exec sleep 600"))
	testkit.Must(t, err)
	var out bytes.Buffer
	_, err = r.Exec(t.Context(), r.describe("task",
		""), process.PID(), driver.Command{Args: []string{"grep", "CapInh", "/proc/self/status", "/proc/1/status"}, Stdout: &out})
	testkit.Must(t, err)
	if strings.Count(out.String(), "\t0000000000000000\n") != 2 {
		t.Errorf("got %s", &out)
	}
}

func TestCgroupsAreReadOnlyInTheHostsCgroupNamespace(t *testing.T) {
	t.Parallel()
	if !sealed.Enter(t) {
		return
	}
	r := newRig(t)
	c := r.describe("task", `awk '$2 ~ "^/sys/fs/cgroup" { print substr($4, 1, 2) }' /proc/mounts | sort -u`)
	SetNamespace(c.Spec, specs.CgroupNamespace, "")
	if got := r.run(c); got != "ro\n" {
		t.Errorf("the mounts are %q", got)
	}
}
