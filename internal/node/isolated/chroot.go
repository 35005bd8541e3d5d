//go:build linux

package isolated

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"golang.org/x/sys/unix"

	"caravan/internal/node/container"
)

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

// hostMounts returns the read-only mounts that make a root of the task's folder.
func hostMounts(folders map[string]string, root string, others []mount) (mounts []specs.Mount) {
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
					_ = container.WithUsualUmask(func() error { return makeMountPoint(root, other) }) // a failure shows at the mount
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

// makeMountPoint makes in the task's folder the target that a read-only folder of the host lacks.
func makeMountPoint(dir string, m mount) error {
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

// hostSecrets lists what the task would see of the host's /etc that its user may not read there.
func hostSecrets(folders map[string]string, user specs.User, root string, others []mount) (hidden []string) {
	for source, target := range folders {
		if source != "/etc" && !strings.HasPrefix(source, "/etc/") {
			continue
		}
		_ = filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
			var stat unix.Stat_t
			if err != nil || entry.Type()&fs.ModeSymlink != 0 || unix.Lstat(path, &stat) != nil || mayRead(user, &stat) {
				return nil
			}
			place := filepath.Join("/", target, strings.TrimPrefix(path, source))
			switch own := filepath.Join(root, place); {
			case entry.IsDir() && holdsFiles(own):
				theirs, _ := os.ReadDir(path) // the task has files of its own among them
				for _, other := range theirs {
					if other.Type()&fs.ModeSymlink == 0 && !exists(filepath.Join(own, other.Name())) {
						hidden = append(hidden, filepath.Join(place, other.Name()))
					}
				}
			case entry.IsDir() || !exists(own):
				hidden = append(hidden, place)
			}
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	within := func(path, dir string) bool {
		return strings.HasPrefix(filepath.Join("/", path)+"/", filepath.Join("/", dir)+"/")
	}
	return slices.DeleteFunc(hidden, func(place string) bool {
		return slices.ContainsFunc(others, func(m mount) bool { return within(place, m.Target) || within(m.Target, place) })
	})
}

func mayRead(user specs.User, stat *unix.Stat_t) bool {
	rights := stat.Mode
	if stat.Uid == user.UID {
		rights >>= 6
	} else if stat.Gid == user.GID || slices.Contains(user.AdditionalGids, stat.Gid) {
		rights >>= 3
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return rights&unix.X_OK != 0
	}
	return rights&unix.R_OK != 0
}
