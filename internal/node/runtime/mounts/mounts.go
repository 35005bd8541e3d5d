//go:build linux

// Package mounts works out what an isolated task sees of the host, and follows no link out of its allocation.
package mounts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/launch"
	"caravan/internal/spec/driverspec"
)

// Mount is one of a task's mounts, checked. The source of a bind exists and holds no links.
type Mount struct {
	driverspec.Mount
	Relabel      string   // its SELinux option
	Restrictions []string // of noexec, nosuid and nodev
}

// Bind returns a mount of one of the host's paths.
func Bind(source, target string, readOnly bool) Mount {
	return Mount{Mount: driverspec.Mount{Type: "bind", Source: source, Target: target, ReadOnly: readOnly}}
}

// BindSpec says a bind mount in the runtime's terms.
func (m Mount) BindSpec() specs.Mount {
	options := append([]string{"rbind", cmp.Or(m.BindOptions.Propagation, "rprivate")}, m.Restrictions...)
	if m.ReadOnly {
		options = append(options, "ro")
	}
	return specs.Mount{Type: "bind", Source: m.Source, Destination: m.Target, Options: options}
}

// OfAllocation returns what every isolated task gets: its folders, its
// network's files and its volume_mount blocks.
func OfAllocation(l *launch.Launch, network launch.Network) ([]Mount, error) {
	mounts := []Mount{
		Bind(l.Dirs.Shared(), "/alloc", false), Bind(l.Dirs.Local(), "/local", false), Bind(l.Dirs.Secrets(), "/secrets", false),
	}
	for i, m := range mounts {
		var err error
		mounts[i].Source, err = ResolveOwn(l.Dirs, m.Source, false)
		if err != nil {
			return nil, err
		}
	}
	// As a mount point, it cannot be moved or replaced.
	logs := filepath.Join(mounts[0].Source, "logs")
	if info, err := os.Lstat(logs); err == nil && info.IsDir() {
		mounts = append(mounts, Bind(logs, "/alloc/logs", false))
	}
	var outside []Mount
	for _, m := range []Mount{
		Bind(network.HostsFile, "/etc/hosts", false), Bind(network.ResolvFile, "/etc/resolv.conf", false),
		Bind(network.HostnameFile, "/etc/hostname", false),
	} {
		if m.Source != "" {
			outside = append(outside, m)
		}
	}
	for _, volume := range l.Mounts {
		m := Bind(volume.Source, volume.Target, volume.ReadOnly)
		m.BindOptions.Propagation = map[string]string{"host-to-task": "rslave", "bidirectional": "rshared"}[volume.Propagation]
		outside = append(outside, m)
	}
	for _, m := range outside {
		var err error
		m.Source, err = filepath.EvalSymlinks(m.Source)
		if err != nil {
			return nil, fmt.Errorf("the source of %s: %w", m.Target, err)
		}
		mounts = With(mounts, []Mount{m})
	}
	return mounts, nil
}

// ResolveOwn follows the links of a path in the allocation's folder, where tasks
// write, and refuses those that lead out. With create, a missing path becomes a folder.
func ResolveOwn(dirs launch.Dirs, path string, create bool) (string, error) {
	place, _ := filepath.Rel(dirs.Alloc, path)
	root, err := os.OpenRoot(dirs.Alloc)
	if err != nil {
		return "", err
	}
	defer root.Close()
	_, err = root.Stat(place)
	if errors.Is(err, fs.ErrNotExist) && create {
		err = root.MkdirAll(place, 0o755)
		if err == nil {
			err = root.Chmod(place, 0o777) // as the task's other folders, for whichever user it runs as
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the mount's source %s does not exist in the allocation's folder; "+
			"check the destination of its template or artifact", place)
	}
	base, _ := filepath.EvalSymlinks(dirs.Alloc)
	resolved, _ := filepath.EvalSymlinks(path)
	if err != nil || !strings.HasPrefix(resolved, base+"/") {
		return "", fmt.Errorf("the mount's source %s leads out of the task's folders", place)
	}
	return resolved, nil
}

// Locate returns the host's path of a bind mount's source, and whether that lies in the allocation's folder.
func Locate(dirs launch.Dirs, source string) (path string, own bool) {
	path = filepath.Clean(source)
	top, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	switch _, absent := os.Lstat("/" + top); {
	case !filepath.IsAbs(path):
		path = filepath.Join(dirs.Task, path)
	case absent == nil:
	// These are what ${NOMAD_TASK_DIR} and its like stand for.
	case top == "local" || top == "secrets":
		path = filepath.Join(dirs.Task, path)
	case top == "alloc":
		path = filepath.Join(dirs.Alloc, path)
	}
	return path, strings.HasPrefix(path, dirs.Alloc+"/")
}

// With adds a task's own mounts to the allocation's. One on /alloc takes the place of all there.
func With(usual, own []Mount) []Mount {
	if slices.ContainsFunc(own, func(m Mount) bool { return filepath.Clean(m.Target) == "/alloc" }) {
		usual = slices.DeleteFunc(usual, func(m Mount) bool { return m.Target == "/alloc/logs" })
	}
	return append(usual, own...)
}

// TmpfsSpec says a tmpfs in the runtime's terms.
func (m Mount) TmpfsSpec() specs.Mount {
	options := []string{"nosuid", "nodev", "noexec", fmt.Sprintf("mode=%o", cmp.Or(m.TmpfsOptions.Mode, 0o1777))}
	if m.TmpfsOptions.Size > 0 {
		options = append(options, fmt.Sprintf("size=%d", m.TmpfsOptions.Size))
	}
	if m.ReadOnly {
		options = append(options, "ro")
	}
	return specs.Mount{Type: "tmpfs", Source: "tmpfs", Destination: m.Target, Options: options}
}
