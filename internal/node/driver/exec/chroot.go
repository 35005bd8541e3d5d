//go:build linux

package exec

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/container/inside"
	"caravan/internal/node/runtime/mounts"
	"caravan/internal/spec/config"
)

// chroot makes a root of a task's folder, by mounting folders of the host into it.
type chroot struct {
	spec *specs.Spec
	// folders has where in the task each folder of the host goes.
	folders map[string]string
	// others are the task's other mounts.
	others []mounts.Mount
}

// hostFolders returns where in a task each folder of the host goes.
func hostFolders(chrootEnv map[string]string, more []string) map[string]string {
	folders := maps.Clone(chrootEnv)
	if len(folders) == 0 {
		folders = map[string]string{}
		more = append(more, "/bin", "/etc", "/lib", "/lib32", "/lib64", "/run/resolvconf", "/sbin", "/usr")
	}
	for _, path := range more {
		folders[path] = cmp.Or(folders[path], path)
	}
	return folders
}

// mountHost adds the host's folders, read-only, without the agent's own files.
func (c chroot) mountHost(agentFiles []string) error {
	var mounted []*mountinfo.Info
	if c.needsViews() {
		var err error
		mounted, err = mountinfo.GetMounts(nil)
		if err != nil {
			return err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(c.folders)) {
		source, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue // not every host has all of them
		}
		target := filepath.Join("/", c.folders[path])
		c.makeMountPoints(source, target)
		container.AddMounts(c.spec, c.show(source, target))
		// A view, unlike a bind, leaves out what is mounted below.
		for _, m := range mounted {
			if rest, found := below(m.Mountpoint, source); found && !withinAny(m.Mountpoint, agentFiles) {
				view := c.show(m.Mountpoint, filepath.Join(target, rest))
				view.Options = append(view.Options, inside.Optional)
				container.AddMounts(c.spec, view)
			}
		}
		for _, file := range agentFiles {
			if rest, found := below(file, source); found {
				c.hide(file, filepath.Join(target, rest))
			}
		}
	}
	return nil
}

func below(path, dir string) (rest string, found bool) {
	rest, found = strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
	return rest, found && rest != ""
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(path+"/", dir+"/") })
}

// needsViews reports whether the task's capabilities would let it read more of the host than its user may.
func (c chroot) needsViews() bool {
	p := c.spec.Process
	return p.User.UID != 0 && slices.ContainsFunc(p.Capabilities.Ambient, func(name string) bool { return name != "CAP_NET_BIND_SERVICE" })
}

// show returns the mount of one folder. Templates and artifacts may have put files there, which the task must see among the host's.
func (c chroot) show(source, target string) specs.Mount {
	own := filepath.Join(c.spec.Root.Path, target)
	switch hasOwn := holdsFiles(own); {
	case c.needsViews() && hasOwn:
		return specs.Mount{Type: inside.View, Source: source, Destination: target, Options: []string{inside.Above + own}}
	case c.needsViews():
		return specs.Mount{Type: inside.View, Source: source, Destination: target}
	case hasOwn && !strings.ContainsAny(own+source, `:,\`):
		return specs.Mount{
			Type: "overlay", Source: "overlay", Destination: target,
			Options: []string{"ro", "nosuid", "nodev", "lowerdir=" + own + ":" + source},
		}
	}
	return readOnlyBind(source, target)
}

func readOnlyBind(source, target string) specs.Mount {
	return specs.Mount{Type: "bind", Source: source, Destination: target, Options: []string{"rbind", "ro", "nosuid", "nodev"}}
}

// hide covers a file or folder of the host with the task's own of that name, or with an empty one.
func (c chroot) hide(source, target string) {
	info, err := os.Stat(source)
	if err != nil || slices.ContainsFunc(c.others, func(m mounts.Mount) bool {
		return withinAny(target, []string{filepath.Join("/", m.Target)})
	}) {
		return
	}
	own := filepath.Join(c.spec.Root.Path, target)
	cover := specs.Mount{Type: "tmpfs", Source: "tmpfs", Destination: target, Options: []string{"nosuid", "nodev", "mode=755", "size=4k"}}
	switch resolved, _ := filepath.EvalSymlinks(own); {
	case resolved == own:
		cover = readOnlyBind(own, target)
	case !info.IsDir():
		c.spec.Linux.MaskedPaths = append(c.spec.Linux.MaskedPaths, target)
		return
	}
	cover.Options = append(cover.Options, inside.Optional)
	container.AddMounts(c.spec, cover)
}

// makeMountPoints makes in the task's folder the targets that a read-only folder of the host lacks.
func (c chroot) makeMountPoints(source, target string) {
	for _, other := range c.others {
		rest, found := below(filepath.Join("/", other.Target), target)
		if !found {
			continue
		}
		if _, err := os.Lstat(filepath.Join(source, rest)); errors.Is(err, fs.ErrNotExist) {
			_ = container.WithUsualUmask(func() error { return makeMountPoint(c.spec.Root.Path, other) }) // a failure shows at the mount
		}
	}
}

func makeMountPoint(dir string, m mounts.Mount) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	place := filepath.Join(".", m.Target)
	if info, err := os.Stat(m.Source); err != nil || info.IsDir() {
		return root.MkdirAll(place, 0o755)
	}
	if err := root.MkdirAll(filepath.Dir(place), 0o755); err != nil {
		return err
	}
	file, err := root.OpenFile(place, os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	return file.Close()
}

func holdsFiles(dir string) bool {
	resolved, _ := filepath.EvalSymlinks(dir)
	entries, _ := os.ReadDir(dir)
	return resolved == dir && len(entries) > 0
}

// agentFiles lists the files and folders that hold the agent's configuration, keys and data. None is within another.
func agentFiles(c *config.Agent) (files []string) {
	named := slices.Concat(c.Files, c.Folders, []string{
		"/etc/caravan.d", "/etc/nomad.d", c.DataDir, c.LogFile, c.Audit.Path,
		c.Client.StateDir, c.Client.AllocDir, c.Client.HostVolumesDir, c.Server.DataDir, c.Server.KeyFile, c.Server.Snapshot.Dir,
		c.TLS.KeyFile, c.Consul.KeyFile, c.Vault.KeyFile, c.Plugins.Docker.TLS.Key, c.Plugins.Docker.Auth.Config,
		c.Plugins.Podman.Auth.Config,
	})
	var found []string
	for _, name := range named {
		absolute, _ := filepath.Abs(name)
		resolved, err := filepath.EvalSymlinks(absolute)
		// An agent may read its configuration from /etc itself.
		if name != "" && err == nil && (strings.Count(resolved, "/") > 1 || !slices.Contains(c.Folders, name)) {
			found = append(found, resolved)
		}
	}
	slices.Sort(found)
	for _, path := range found {
		if !withinAny(path, files) {
			files = append(files, path)
		}
	}
	return files
}
