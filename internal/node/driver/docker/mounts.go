//go:build linux

package docker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"caravan/internal/node/runtime/mounts"
)

// parseVolume reads SOURCE:TARGET[:OPTIONS]. The source is a path, unless the task names a volume driver.
func parseVolume(text, volumeDriver string) (m mounts.Mount, err error) {
	parts := strings.Split(text, ":")
	if len(parts) < 2 || parts[0] == "" || parts[1] == "" {
		return m, fmt.Errorf("invalid docker volume %q: write SOURCE:TARGET, or SOURCE:TARGET:ro", text)
	}
	m = mounts.Bind(parts[0], parts[1], false)
	if volumeDriver != "" && !strings.Contains(m.Source, "/") {
		m.Type, m.VolumeOptions.DriverConfig.Name = "volume", volumeDriver
	}
	for _, option := range strings.FieldsFunc(strings.Join(parts[2:], ","), func(c rune) bool { return c == ',' }) {
		switch option {
		case "ro", "readonly":
			m.ReadOnly = true
		case "z", "Z":
			m.Relabel = option
		case "noexec", "nosuid", "nodev":
			m.Restrictions = append(m.Restrictions, option)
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
		if err := t.addMount(mounts.Mount{Mount: m}, false); err != nil {
			return err
		}
	}
	return nil
}

func (t *imageTask) addMount(m mounts.Mount, create bool) (err error) {
	_, own := mounts.Locate(t.launch.Dirs, m.Source)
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
	target := filepath.Clean(m.Target)
	if err == nil && (target == "/dev" || target == "/dev/null") && (m.Type == "volume" || m.Type == "bind" && own) {
		err = fmt.Errorf("a task's own files cannot be mounted on %s, where the runtime needs the real devices", target)
	}
	t.mounts = append(t.mounts, m)
	return err
}

func (t *imageTask) resolveSource(source string, create bool) (string, error) {
	path, own := mounts.Locate(t.launch.Dirs, source)
	if own {
		return mounts.ResolveOwn(t.launch.Dirs, path, create)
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
