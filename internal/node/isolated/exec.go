//go:build linux

package isolated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/config"
	"caravan/internal/driverspec"
	"caravan/internal/node/container"
	"caravan/internal/node/container/inside"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
)

// execDriver runs a program of the host, in the task's folder as its root.
type execDriver struct {
	builtIn
	plugin *config.Exec
}

func (d *execDriver) Fingerprint(context.Context) driver.Fingerprint { return d.fingerprint(nil) }

func (d *execDriver) Start(ctx context.Context, l *launch.Launch, _ driver.Events) (driver.Handle, error) {
	var task driverspec.Exec
	if err := driverspec.Decode(l.Config, &task); err != nil {
		return nil, driver.Permanent(err)
	}
	return d.run(ctx, l, task, nil)
}

// run starts a task that also sees some more folders of the host.
func (d *execDriver) run(ctx context.Context, l *launch.Launch, task driverspec.Exec, more []string) (driver.Handle, error) {
	if err := d.unusable(); err != nil {
		return nil, driver.Permanent(err)
	}
	c, rec := d.begin(l), newRecord(l)
	rec.StopSignal, c.NoPivot, c.Spec.Hostname = syscall.SIGINT, d.plugin.NoPivotRoot, l.Network.Hostname
	if err := d.configure(c.Spec, l, task); err != nil {
		return nil, driver.Permanent(err)
	}
	var err error
	if c.Spec.Root.Path, err = resolveOwn(l.Dirs, l.Dirs.Task, false); err != nil {
		return nil, err
	}
	mounts, err := allocationMounts(l, l.Network)
	if err != nil {
		return nil, err
	}
	container.AddMounts(c.Spec, hostFolders(d.Config.Client.ChrootEnv, more, c.Spec.Root.Path, mounts)...)
	for _, m := range mounts {
		container.AddMounts(c.Spec, bindSpec(m))
	}
	return d.start(ctx, l, c, rec)
}

func (d *execDriver) configure(spec *specs.Spec, l *launch.Launch, task driverspec.Exec) error {
	p := spec.Process
	granted, err := capabilities(l.Driver, d.plugin.AllowCaps, task.CapAdd, task.CapDrop)
	if err != nil {
		return err
	}
	name := cmp.Or(l.User, "nobody")
	var home string
	if p.User, home, err = readAccounts("/").lookUp(name, nil); err != nil && name == "nobody" {
		p.User, home = specs.User{UID: 65534, GID: 65534}, "/"
	} else if err != nil {
		return fmt.Errorf("%w on this node; add the account, or name it by number", err)
	}
	// An ordinary user keeps only what the task asks for, and the right to listen on a low port.
	kept, _ := capabilityNames(append([]string{"net_bind_service"}, task.CapAdd...))
	kept = slices.DeleteFunc(kept, func(name string) bool { return !slices.Contains(granted, name) })
	p.Capabilities = &specs.LinuxCapabilities{Bounding: granted, Effective: kept, Permitted: kept, Inheritable: kept, Ambient: kept}
	if p.User.UID == 0 {
		p.Capabilities = &specs.LinuxCapabilities{Bounding: granted, Effective: granted, Permitted: granted}
	}
	for kind, mode := range map[specs.LinuxNamespaceType]string{
		specs.PIDNamespace: cmp.Or(task.PIDMode, d.plugin.DefaultPIDMode), specs.IPCNamespace: cmp.Or(task.IPCMode, d.plugin.DefaultIPCMode),
	} {
		if mode == "host" {
			container.SetNamespace(spec, kind, "")
		}
	}
	if task.WorkDir != "" && !filepath.IsAbs(task.WorkDir) {
		return fmt.Errorf("work_dir %q must be an absolute path, such as /local", task.WorkDir)
	}
	p.Cwd = cmp.Or(task.WorkDir, "/")
	p.Args = append([]string{ownProgram(l.Dirs, task.Command)}, task.Args...)
	account, _, _ := strings.Cut(name, ":")
	p.Env = []string{"PATH=" + inside.DefaultPath, "HOME=" + home, "USER=" + account, "TMPDIR=/tmp"}
	return nil
}

// ownProgram looks for a command in local/ and in the task's folder, where an
// artifact or a template put it, and makes it executable.
func ownProgram(dirs launch.Dirs, command string) string {
	candidates := []string{filepath.Join("/local", command), filepath.Join("/", command)}
	if filepath.IsAbs(command) {
		candidates = candidates[1:]
	}
	for _, path := range candidates {
		base, place := dirs.Task, path[1:]
		if shared, ok := strings.CutPrefix(path, "/alloc/"); ok {
			base, place = dirs.Shared(), shared
		}
		root, err := os.OpenRoot(base)
		if err != nil {
			continue
		}
		defer root.Close()
		if info, err := root.Stat(place); err == nil && info.Mode().IsRegular() {
			if info.Mode()&0o111 == 0 {
				_ = root.Chmod(place, info.Mode().Perm()|0o555) // a failure shows when it is run
			}
			return path
		}
	}
	return command
}

// hostFolders returns the read-only mounts that make a root of the task's folder.
func hostFolders(chrootEnv map[string]string, more []string, root string, others []mount) (mounts []specs.Mount) {
	folders := maps.Clone(chrootEnv)
	if len(folders) == 0 {
		folders = map[string]string{}
		more = append(more, "/bin", "/etc", "/lib", "/lib32", "/lib64", "/run/resolvconf", "/sbin", "/usr")
	}
	for _, path := range more {
		folders[path] = cmp.Or(folders[path], path)
	}
	for _, path := range slices.Sorted(maps.Keys(folders)) {
		source, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue // not every host has all of them
		}
		target := filepath.Join("/", folders[path])
		m := specs.Mount{Type: "bind", Source: source, Destination: target, Options: []string{"rbind", "ro", "nosuid", "nodev"}}
		for _, other := range others {
			if below, ok := strings.CutPrefix(filepath.Join("/", other.Target), target+"/"); ok {
				if _, err := os.Lstat(filepath.Join(source, below)); errors.Is(err, fs.ErrNotExist) {
					makeMountPoint(root, other)
				}
			}
		}
		// Templates and artifacts may have put files there, which the task must see among the host's.
		if own := filepath.Join(root, target); holdsFiles(own) && !strings.ContainsAny(own+source, `:,\`) {
			m = specs.Mount{Type: "overlay", Source: "overlay", Destination: target, Options: []string{"ro", "nosuid", "nodev", "lowerdir=" + own + ":" + source}}
		}
		mounts = append(mounts, m)
	}
	return mounts
}

// makeMountPoint makes in the task's folder the target that a read-only folder of the host lacks. A failure shows at the mount.
func makeMountPoint(dir string, m mount) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	place := filepath.Join(".", m.Target)
	if info, err := os.Stat(m.Source); err != nil || info.IsDir() {
		_ = root.MkdirAll(place, 0o755)
	} else if root.MkdirAll(filepath.Dir(place), 0o755) == nil {
		if file, err := root.OpenFile(place, os.O_CREATE|os.O_EXCL, 0o644); err == nil {
			file.Close()
		}
	}
}

func holdsFiles(dir string) bool {
	resolved, _ := filepath.EvalSymlinks(dir)
	entries, _ := os.ReadDir(dir)
	return resolved == dir && len(entries) > 0
}
