//go:build linux

package docker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	archive "github.com/moby/go-archive"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/image"
	"caravan/internal/node/runtime/mounts"
	"caravan/internal/spec/driverspec"
)

// mountSpecs returns a task's mounts, after making its volumes and those that its image declares.
func (r *storage) mountSpecs(l *launch.Launch, given []mounts.Mount, img *image.Image, events driver.Events) ([]specs.Mount, error) {
	for _, target := range slices.Sorted(maps.Keys(img.Config.Volumes)) {
		target = filepath.Join("/", target)
		if target != "/dev" && !slices.ContainsFunc(given, func(m mounts.Mount) bool { return filepath.Clean(m.Target) == target }) {
			given = append(given, mounts.Mount{Mount: driverspec.Mount{Type: "volume", Target: target}})
		}
	}
	var all []specs.Mount
	for i, m := range given {
		var spec specs.Mount
		var err error
		switch plugin := m.VolumeOptions.DriverConfig; {
		case m.Type == "bind":
			spec = m.BindSpec()
		case m.Type == "tmpfs":
			spec = m.TmpfsSpec()
		case plugin.Name != "" && plugin.Name != "local":
			err = driver.Permanent(fmt.Errorf("the volume driver %q is a plugin of the Docker engine; %s", plugin.Name, chooseEngine))
		case len(plugin.Options) > 0:
			spec, err = deviceVolumeSpec(m)
		case m.Source == "":
			m.Source, err = r.makeVolume(filepath.Join(r.RunDir(l.ID), "volumes", strconv.Itoa(i)), m, img)
			spec = m.BindSpec()
		default:
			m.Source, err = r.namedVolume(m, l, img, events)
			spec = m.BindSpec()
		}
		if err != nil {
			return nil, err
		}
		all = append(all, spec)
	}
	return all, nil
}

const chooseEngine = `to run tasks there, set engine = "docker" in the config of plugin "docker"`

// deviceVolumeSpec serves the options of Docker's local volumes: type, device and o, as for NFS.
func deviceVolumeSpec(m mounts.Mount) (_ specs.Mount, err error) {
	given := m.VolumeOptions.DriverConfig.Options
	options := strings.FieldsFunc(given["o"], func(c rune) bool { return c == ',' })
	m.ReadOnly = m.ReadOnly || slices.Contains(options, "ro")
	if slices.Contains(options, "bind") || slices.Contains(options, "rbind") {
		m.Source, err = filepath.EvalSymlinks(given["device"])
		return m.BindSpec(), err
	}
	if given["type"] == "" || given["device"] == "" {
		return specs.Mount{}, driver.Permanent(fmt.Errorf("the options of the volume %s need both type and device", m.Source))
	}
	for i, option := range options {
		if host, ok := strings.CutPrefix(option, "addr="); ok {
			address, err := net.ResolveIPAddr("ip", host) // the kernel takes no names
			if err != nil {
				return specs.Mount{}, fmt.Errorf("the server of the volume %s: %w", m.Source, err)
			}
			options[i] = "addr=" + address.String()
		}
	}
	if m.ReadOnly {
		options = append(options, "ro")
	}
	return specs.Mount{Type: given["type"], Source: given["device"], Destination: m.Target, Options: options}, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// makeVolume makes a volume that does not exist, with the files and owner that the image has at its target.
func (r *storage) makeVolume(dir string, m mounts.Mount, img *image.Image) (string, error) {
	if exists(dir) {
		return filepath.EvalSymlinks(dir)
	}
	// Filled aside, so that a crash cannot leave half a copy. No volume's name begins with a dot.
	aside := filepath.Join(filepath.Dir(dir), ".new")
	err := errors.Join(os.RemoveAll(aside), os.MkdirAll(aside, 0o755))
	if err == nil && !m.VolumeOptions.NoCopy {
		err = r.copyFromImage(img, m.Target, aside)
	}
	if err == nil {
		err = os.Rename(aside, dir)
	}
	if err != nil {
		return "", fmt.Errorf("make the volume for %s: %w", m.Target, err)
	}
	return dir, nil
}

func (r *storage) copyFromImage(img *image.Image, path, into string) error {
	var folder *os.File
	err := r.Images.View(img, func(root string) error {
		source, err := securejoin.SecureJoin(root, path)
		if err == nil {
			// By way of a clone, since the view ends with this call and the copy runs on other threads.
			var fd int
			fd, err = unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
			folder = os.NewFile(uintptr(fd), source)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer folder.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(folder.Fd()), &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return cmp.Or(err, errors.New("the image has a file there"))
	}
	packed, err := archive.TarWithOptions(fmt.Sprintf("/proc/self/fd/%d/.", folder.Fd()), &archive.TarOptions{})
	if err != nil {
		return err
	}
	defer packed.Close()
	return errors.Join(
		archive.UntarUncompressed(packed, into, &archive.TarOptions{BestEffortXattrs: true}),
		os.Chown(into, int(stat.Uid), int(stat.Gid)), unix.Chmod(into, stat.Mode&0o7777))
}
