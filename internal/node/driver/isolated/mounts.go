//go:build linux

package isolated

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/launch"
	"caravan/internal/spec/driverspec"
)

// mount is one of a task's mounts, checked. The source of a bind exists and holds no links.
type mount struct {
	driverspec.Mount
	relabel      string   // its SELinux option
	restrictions []string // of noexec, nosuid and nodev
}

func bind(source, target string, readOnly bool) mount {
	return mount{Mount: driverspec.Mount{Type: "bind", Source: source, Target: target, ReadOnly: readOnly}}
}

func bindSpec(m mount) specs.Mount {
	options := append([]string{"rbind", cmp.Or(m.BindOptions.Propagation, "rprivate")}, m.restrictions...)
	if m.ReadOnly {
		options = append(options, "ro")
	}
	return specs.Mount{Type: "bind", Source: m.Source, Destination: m.Target, Options: options}
}

// allocationMounts returns what every isolated task gets: its folders, its
// network's files and its volume_mount blocks.
func allocationMounts(l *launch.Launch, network launch.Network) ([]mount, error) {
	mounts := []mount{bind(l.Dirs.Shared(), "/alloc", false), bind(l.Dirs.Local(), "/local", false), bind(l.Dirs.Secrets(), "/secrets", false)}
	for i, m := range mounts {
		var err error
		if mounts[i].Source, err = resolveOwn(l.Dirs, m.Source, false); err != nil {
			return nil, err
		}
	}
	// As a mount point, it cannot be moved or replaced.
	logs := filepath.Join(mounts[0].Source, "logs")
	if info, err := os.Lstat(logs); err == nil && info.IsDir() {
		mounts = append(mounts, bind(logs, "/alloc/logs", false))
	}
	var outside []mount
	for _, m := range []mount{
		bind(network.HostsFile, "/etc/hosts", false), bind(network.ResolvFile, "/etc/resolv.conf", false), bind(network.HostnameFile, "/etc/hostname", false),
	} {
		if m.Source != "" {
			outside = append(outside, m)
		}
	}
	for _, volume := range l.Mounts {
		m := bind(volume.Source, volume.Target, volume.ReadOnly)
		m.BindOptions.Propagation = map[string]string{"host-to-task": "rslave", "bidirectional": "rshared"}[volume.Propagation]
		outside = append(outside, m)
	}
	for _, m := range outside {
		var err error
		if m.Source, err = filepath.EvalSymlinks(m.Source); err != nil {
			return nil, fmt.Errorf("the source of %s: %w", m.Target, err)
		}
		mounts = withMounts(mounts, []mount{m})
	}
	return mounts, nil
}

// resolveOwn follows the links of a path in the allocation's folder, where tasks
// write, and refuses those that lead out. With create, a missing path becomes a folder.
func resolveOwn(dirs launch.Dirs, path string, create bool) (string, error) {
	place, _ := filepath.Rel(dirs.Alloc, path)
	root, err := os.OpenRoot(dirs.Alloc)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if _, err = root.Stat(place); errors.Is(err, fs.ErrNotExist) && create {
		if err = root.MkdirAll(place, 0o755); err == nil {
			err = root.Chmod(place, 0o777) // as the task's other folders, for whichever user it runs as
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the mount's source %s does not exist in the allocation's folder; check the destination of its template or artifact", place)
	}
	base, _ := filepath.EvalSymlinks(dirs.Alloc)
	resolved, _ := filepath.EvalSymlinks(path)
	if err != nil || !strings.HasPrefix(resolved, base+"/") {
		return "", fmt.Errorf("the mount's source %s leads out of the task's folders", place)
	}
	return resolved, nil
}

// parseVolume reads SOURCE:TARGET[:OPTIONS]. The source is a path, unless the task names a volume driver.
func parseVolume(text, volumeDriver string) (m mount, err error) {
	parts := strings.Split(text, ":")
	if len(parts) < 2 || parts[0] == "" || parts[1] == "" {
		return m, fmt.Errorf("invalid docker volume %q: write SOURCE:TARGET, or SOURCE:TARGET:ro", text)
	}
	m = bind(parts[0], parts[1], false)
	if volumeDriver != "" && !strings.Contains(m.Source, "/") {
		m.Type, m.VolumeOptions.DriverConfig.Name = "volume", volumeDriver
	}
	for _, option := range strings.FieldsFunc(strings.Join(parts[2:], ","), func(c rune) bool { return c == ',' }) {
		switch option {
		case "ro", "readonly":
			m.ReadOnly = true
		case "z", "Z":
			m.relabel = option
		case "noexec", "nosuid", "nodev":
			m.restrictions = append(m.restrictions, option)
		case "nocopy":
			m.VolumeOptions.NoCopy = true
		case "shared", "rshared", "slave", "rslave", "private", "rprivate":
			m.BindOptions.Propagation = option
		case "rw", "exec", "suid", "dev", "bind", "rbind", "cached", "delegated", "consistent":
		default:
			return m, fmt.Errorf("invalid docker volume %q: unknown option %q", text, option)
		}
	}
	return m, nil
}

const maxVolumeName = 201

var volumeName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`)

// configMounts checks the task's volumes and mount blocks.
func (t *imageTask) configMounts() error {
	for _, text := range t.Volumes {
		m, err := parseVolume(text, t.VolumeDriver)
		if err == nil {
			err = t.addMount(m, true)
		}
		if err != nil {
			return err
		}
	}
	for _, m := range t.Mounts {
		if err := t.addMount(mount{Mount: m}, false); err != nil {
			return err
		}
	}
	return nil
}

func (t *imageTask) addMount(m mount, create bool) (err error) {
	_, own := locateSource(t.launch.Dirs, m.Source)
	m.Type = cmp.Or(m.Type, "volume")
	switch m.Type {
	case "bind":
		switch strings.TrimPrefix(m.BindOptions.Propagation, "r") {
		case "", "private", "slave", "shared":
			m.Source, err = t.resolveSource(m.Source, create)
		default:
			err = fmt.Errorf("propagation %q is not one of rprivate, rslave and rshared", m.BindOptions.Propagation)
		}
	case "volume":
		if m.Source != "" && (len(m.Source) > maxVolumeName || !volumeName.MatchString(m.Source)) {
			err = fmt.Errorf("%q cannot name a volume; to mount a path, set type = \"bind\"", m.Source)
		}
	case "tmpfs":
	default:
		err = fmt.Errorf("a mount's type is bind, volume or tmpfs, and not %q", m.Type)
	}
	if err == nil && !filepath.IsAbs(m.Target) {
		err = fmt.Errorf("the mount's target %q must be an absolute path", m.Target)
	}
	if target := filepath.Clean(m.Target); err == nil && (target == "/dev" || target == "/dev/null") && (m.Type == "volume" || m.Type == "bind" && own) {
		err = fmt.Errorf("a task's own files cannot be mounted on %s, where the runtime needs the real devices", target)
	}
	t.mounts = append(t.mounts, m)
	return err
}

// locateSource returns the host's path of a bind mount's source, and whether that lies in the allocation's folder.
func locateSource(dirs launch.Dirs, source string) (path string, own bool) {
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

func (t *imageTask) resolveSource(source string, create bool) (string, error) {
	path, own := locateSource(t.launch.Dirs, source)
	if own {
		return resolveOwn(t.launch.Dirs, path, create)
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if filepath.Base(path) == "docker.sock" {
			return "", fmt.Errorf("%s does not exist, as no Docker engine runs on this node; the task needs one", path)
		}
		if !create {
			return "", fmt.Errorf("the mount's source %s does not exist on this node", path)
		}
		if err := os.MkdirAll(path, 0o755); err != nil {
			return "", err
		}
	}
	return filepath.EvalSymlinks(path)
}

// withMounts adds a task's own mounts to the allocation's. One on /alloc takes the place of all there.
func withMounts(usual, own []mount) []mount {
	if slices.ContainsFunc(own, func(m mount) bool { return filepath.Clean(m.Target) == "/alloc" }) {
		usual = slices.DeleteFunc(usual, func(m mount) bool { return m.Target == "/alloc/logs" })
	}
	return append(usual, own...)
}
