//go:build linux

package docker

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"caravan/internal/base/disk"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/image"
	"caravan/internal/node/runtime/mounts"
)

// An empty volume is seeded by way of a folder within it, whose name says whether the copy is whole.
const (
	seeding = ".caravan-seeding"
	seeded  = ".caravan-seeded"
)

// keepImageVolumes gives each VOLUME of the image a folder below image_volumes, unless the task mounts something there.
func (t *imageTask) keepImageVolumes(declared map[string]struct{}) error {
	if t.ImageVolumes == "" {
		return nil
	}
	kept := *t.launch
	kept.Mounts = slices.Clone(kept.Mounts)
	for _, target := range slices.Sorted(maps.Keys(declared)) {
		target = filepath.Join("/", target)
		isGiven := slices.ContainsFunc(t.mounts, func(m mounts.Mount) bool { return filepath.Clean(m.Target) == target }) ||
			slices.ContainsFunc(kept.Mounts, func(m launch.Mount) bool { return m.Target == target })
		top, _, _ := strings.Cut(target[1:], "/")
		if isGiven || slices.Contains([]string{"", "dev", "proc", "sys", "alloc", "local", "secrets"}, top) {
			continue
		}
		folder, err := t.resolveSource(filepath.Join(t.ImageVolumes, url.PathEscape(target[1:])), true)
		if err != nil {
			return fmt.Errorf("keep the image's volume %s: %w", target, err)
		}
		kept.Mounts = append(kept.Mounts, launch.Mount{Source: folder, Target: target, Seed: true})
	}
	t.launch = &kept
	return nil
}

// seedVolumes gives each empty host volume that asks for it what the image has at its place, as Docker does.
func (r *storage) seedVolumes(l *launch.Launch, img *image.Image) error {
	for _, m := range l.Mounts {
		if !m.Seed {
			continue
		}
		if err := r.seed(m, img); err != nil {
			return fmt.Errorf("fill the volume at %s from the image: %w", m.Target, err)
		}
	}
	return nil
}

func (r *storage) seed(m launch.Mount, img *image.Image) error {
	r.volumes.Lock()
	defer r.volumes.Unlock()
	root, err := os.OpenRoot(m.Source) // other tasks may be writing there
	if err != nil {
		return err
	}
	defer root.Close()
	if names, _ := namesIn(root, ".", 3); len(slices.DeleteFunc(names, isNoData)) == 0 {
		if err := r.copyAside(root, m.Target, img); err != nil {
			return err
		}
	}
	var stat unix.Stat_t
	if unix.Lstat(filepath.Join(m.Source, seeded), &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil
	}
	names, err := namesIn(root, seeded, -1)
	for _, name := range names {
		err = errors.Join(err, root.Rename(filepath.Join(seeded, name), name))
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Chown(m.Source, int(stat.Uid), int(stat.Gid)), unix.Chmod(m.Source, stat.Mode&0o7777), root.Remove(seeded))
}

func isNoData(name string) bool { return name == seeding || name == "lost+found" }

// copyAside works through a descriptor, so that a task that shares the volume cannot put a link in the folder's place.
func (r *storage) copyAside(root *os.Root, target string, img *image.Image) error {
	if err := errors.Join(root.RemoveAll(seeding), root.Mkdir(seeding, 0o755)); err != nil {
		return err
	}
	aside, err := root.OpenFile(seeding, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer aside.Close()
	if err := r.copyFromImage(img, target, fmt.Sprintf("/proc/self/fd/%d/.", aside.Fd())); err != nil {
		return err
	}
	return errors.Join(root.Rename(seeding, seeded), disk.SyncFolder(root.Name()))
}

func namesIn(root *os.Root, name string, most int) ([]string, error) {
	folder, err := root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(most)
}

// seededByEngine turns each mount that is to be seeded into a volume without a name that stands for the same folder, which an engine fills.
func seededByEngine(l *launch.Launch, all []mounts.Mount) []mounts.Mount {
	for i, m := range all {
		if slices.ContainsFunc(l.Mounts, func(volume launch.Mount) bool { return volume.Seed && volume.Target == m.Target }) {
			all[i].Type, all[i].Source = "volume", ""
			all[i].VolumeOptions.DriverConfig.Name = "local"
			all[i].VolumeOptions.DriverConfig.Options = map[string]string{"type": "none", "o": "bind", "device": m.Source}
		}
	}
	return all
}
