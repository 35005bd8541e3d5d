//go:build linux

package container

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	archive "github.com/moby/go-archive"
	"github.com/moby/profiles/seccomp"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/driver"
	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/container/inside"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/testkit"
	"caravan/internal/testkit/registry"
	"caravan/internal/testkit/sealed"
)

// rig is a runtime, and a busybox layer to run.
type rig struct {
	*Runtime
	t       testing.TB
	dir     string
	cgroups *cgroup.Tree
}

func newRig(t testing.TB, more ...registry.File) *rig {
	r := &rig{t: t, dir: t.TempDir()}
	k, err := keeper.Open(keeper.Options{Dir: r.folder("keeper")})
	testkit.Must(t, err)
	t.Cleanup(k.Shutdown)
	r.cgroups, err = cgroup.Open("")
	testkit.Must(t, err)
	for _, layer := range registry.Busybox(t, more...).Layers {
		testkit.Must(t, archive.UntarUncompressed(bytes.NewReader(layer), r.folder("layer"), nil))
	}
	r.Runtime = New(k, r.folder("scratch"))
	return r
}

func (r *rig) folder(parts ...string) string {
	path := filepath.Join(r.dir, filepath.Join(parts...))
	testkit.Must(r.t, os.MkdirAll(path, 0o755))
	return path
}

func (r *rig) describe(id, script string) *Container {
	spec := NewSpec()
	granted := []string{"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_KILL", "CAP_MKNOD", "CAP_SETGID", "CAP_SETUID", "CAP_SYS_CHROOT"}
	spec.Process.Capabilities = &specs.LinuxCapabilities{Bounding: granted, Effective: granted, Permitted: granted}
	spec.Process.Args, spec.Process.Env = []string{"sh", "-c", script}, []string{"PATH=/bin", "HOME=/"}
	spec.Root.Path, spec.Hostname = r.folder(id, "root"), "probe"
	var err error
	spec.Linux.Seccomp, err = seccomp.GetDefaultProfile(spec)
	testkit.Must(r.t, err)
	return &Container{
		ID: id, Spec: spec, Group: r.cgroups.Group(id), Limits: cgroup.Limits{MemoryBytes: 128 << 20, Pids: 100},
		StateDir: r.folder(id, "state"),
		Overlay:  &inside.Overlay{Layers: []string{r.folder("layer")}, Upper: r.folder(id, "upper"), Work: r.folder(id, "work")},
		Logs:     keeper.Logs{Root: r.dir, Dir: id, Name: "task"},
	}
}

func (r *rig) output(id string) string {
	stdout, _ := os.ReadFile(filepath.Join(r.dir, id, "task.stdout.0"))
	stderr, _ := os.ReadFile(filepath.Join(r.dir, id, "task.stderr.0"))
	return string(stdout) + string(stderr)
}

func (r *rig) run(c *Container) string {
	process, err := r.Start(r.t.Context(), c)
	testkit.Must(r.t, err)
	<-process.Done()
	return r.output(c.ID)
}

// probe prints what guards the host. It leaves out cgroup mounts, which are named after each runtime's own groups.
const probe = `exec 2>&1
grep -E '^(Cap|Seccomp:|NoNewPrivs|Uid|Gid|Groups|Umask|SigBlk)' /proc/self/status
awk '$2 !~ "^/sys/fs/cgroup" { n = split($4, o, ","); f = ""; for (i = 1; i <= n; i++) if (o[i] ~ /^(ro|rw|nosuid|nodev|noexec)$/) f = f " " o[i]; print "mount", $2, $3, f }' /proc/mounts | sort
for d in /dev/*; do [ $d = /dev/core ] || stat -c 'device %n %A %t:%T' $d; done
cat /proc/self/limits
echo descriptors $(ls /proc/self/fd)
echo host $(hostname) in $(pwd)
mknod /tmp/log$$ c 1 11 2>/dev/null; head -c0 /tmp/log$$ 2>&1 | sed 's/log[0-9]*//'
unshare -U true; mount -t tmpfs none /tmp; echo 1 >/proc/sys/vm/drop_caches; wc -c </proc/keys; ls /sys/firmware
for f in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do [ ! -e $f ] || echo 1G >$f; done
echo done`

func TestBuiltInRuntimeMatchesRunc(t *testing.T) {
	t.Parallel()
	sealed.Need(t, "runc")
	if !sealed.Enter(t) {
		return
	}
	r := newRig(t)
	runc, _ := exec.LookPath("runc")
	for name, user := range map[string]specs.User{"root": {}, "user": {UID: 1000, GID: 1000, AdditionalGids: []uint32{1000, 2000}}} {
		var task, beside [2]string
		for i, delegate := range []string{"", runc} {
			describe := func() *Container {
				c := r.describe(name+filepath.Base("x"+delegate), probe+"; exec sleep 600")
				c.Delegate, c.Spec.Process.User, c.Spec.Process.NoNewPrivileges = delegate, user, user.UID != 0
				c.Spec.Process.Rlimits = append(c.Spec.Process.Rlimits, specs.POSIXRlimit{Type: "RLIMIT_NPROC", Soft: 500, Hard: 600})
				AddMounts(c.Spec, specs.Mount{
					Type: "bind", Source: r.folder("shared"), Destination: "/data", Options: []string{"rbind", "ro"},
				})
				return c
			}
			c := describe()
			process, err := r.Start(t.Context(), c)
			testkit.Must(t, err)
			testkit.Eventually(t, "the probe's end", func() error {
				task[i] = r.output(c.ID)
				if !strings.HasSuffix(task[i], "done\n") {
					return &exec.Error{Name: task[i], Err: os.ErrNotExist}
				}
				return nil
			})
			var out bytes.Buffer
			_, err = r.Exec(t.Context(), describe(), process.PID(), driver.Command{
				Args: []string{"sh", "-c", probe}, Stdout: &out, Stderr: &out,
			})
			testkit.Must(t, err)
			beside[i] = out.String()
		}
		for what, outputs := range map[string][2]string{"task": task, "exec": beside} {
			ours, theirs := strings.Split(outputs[0], "\n"), strings.Split(outputs[1], "\n")
			if !slices.Equal(ours, theirs) {
				only := func(a, b []string) []string {
					return slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) })
				}
				t.Errorf("%s as %s:\nonly built in: %q\nonly runc: %q", what, name, only(ours, theirs), only(theirs, ours))
			}
			for _, want := range []string{
				"Seccomp:\t2", "descriptors 0 1 2 3\n", "unshare(0x10000000): Operation not permitted", "mount /data", "done\n",
			} {
				if !strings.Contains(outputs[0], want) {
					t.Errorf("%s as %s lacks %q:\n%s", what, name, want, outputs[0])
				}
			}
		}
	}
}

func TestContainerReachesNothingOutside(t *testing.T) {
	t.Parallel()
	if !sealed.Enter(t) {
		return
	}
	outside := t.TempDir()
	r := newRig(t, registry.Link("absolute", outside), registry.Link("climbing", "../../../../../../../.."+outside),
		registry.Link("toproc", "/proc/sys"),
		registry.Text("again", "#!/proc/self/exe\n"))
	testkit.Must(t, os.WriteFile(filepath.Join(r.folder("shared"), "file"), []byte("shared"), 0o644))
	shared := func(target string) specs.Mount {
		return specs.Mount{Type: "bind", Source: r.folder("shared"), Destination: target, Options: []string{"rbind"}}
	}

	c := r.describe("targets", "cat /absolute/a/file /climbing/b/file /c/file")
	AddMounts(c.Spec, shared("/absolute/a"), shared("/climbing/b"), shared("/../../c"))
	if got := r.run(c); got != "sharedsharedshared" {
		t.Errorf("mounts on links give %q", got)
	}
	if made, _ := os.ReadDir(outside); len(made) > 0 {
		t.Errorf("a link in a mount's target made %v on the host", made)
	}

	testkit.Must(t, os.Symlink(outside, filepath.Join(r.dir, "shared", "swapped")))
	for want, change := range map[string]func(*specs.Spec){
		"the source changed": func(s *specs.Spec) {
			AddMounts(s, specs.Mount{Type: "bind", Source: filepath.Join(r.dir, "shared", "swapped"), Destination: "/x"})
		},
		"inside /proc":         func(s *specs.Spec) { AddMounts(s, shared("/toproc")) },
		"the container's root": func(s *specs.Spec) { AddMounts(s, shared("/tmp/..")) },
	} {
		c := r.describe(strings.NewReplacer(" ", "", "/", "", "'", "").Replace(want), "true")
		change(c.Spec)
		if _, err := r.Start(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}

	for fd := range 12 {
		c := r.describe("descriptor"+string(rune('a'+fd)), "true")
		c.Spec.Process.Cwd = "/proc/self/fd/" + strconv.Itoa(fd)
		if _, err := r.Start(t.Context(), c); err == nil {
			t.Errorf("descriptor %d of the init is a folder, in which the task started", fd)
		}
	}

	// With an init, the binary stays in the container as process 1, where a tracer can open it.
	c = r.describe("binary", "echo x >>/proc/1/exe; chmod 777 /proc/1/exe; head -c4 /proc/1/exe | tail -c3")
	caps := c.Spec.Process.Capabilities
	granted := append(caps.Bounding, "CAP_SYS_PTRACE", "CAP_SYS_ADMIN", "CAP_FOWNER")
	c.Init, caps.Bounding, caps.Effective, caps.Permitted = true, granted, granted, granted
	got := r.run(c)
	if !strings.HasPrefix(got, "ELF") || strings.Count(got, "Read-only file system") != 2 {
		t.Errorf("the task should read the binary, and fail twice to change it: %q", got)
	}
}
