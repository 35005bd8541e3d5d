//go:build linux

package inside

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// restrict hides and write-protects what the spec lists. The root is entered by now.
//
// A sibling task may be able to rename the folders of that root. So /proc and /sys are
// opened once and checked, and all that lies in them is reached through those descriptors.
func restrict(spec *Spec) error {
	proc, err := openSystem(spec, "/proc", "proc", unix.PROC_SUPER_MAGIC)
	if err != nil {
		return err
	}
	defer unix.Close(proc)
	sys, err := openSystem(spec, "/sys", "sysfs", unix.SYSFS_MAGIC)
	if err != nil {
		return err
	}
	defer unix.Close(sys)
	if err := unix.Fchdir(proc); err != nil {
		return err
	}
	pinned := func(paths []string) (result []string) {
		for _, path := range paths {
			rest, inSys := strings.CutPrefix(path, "/sys/")
			if inSys {
				path = fromProc(sys) + "/" + rest
			}
			result = append(result, strings.TrimPrefix(path, "/proc/"))
		}
		return result
	}
	if err := protect(pinned(spec.ReadonlyPaths)); err != nil {
		return err
	}
	if err := mask(pinned(spec.MaskedPaths)); err != nil {
		return err
	}
	if spec.Root.Readonly {
		if err := remount("/", unix.MS_RDONLY); err != nil {
			return fmt.Errorf("make the root read-only: %w", err)
		}
	}
	return unix.Chdir("/")
}

// fromProc names a descriptor while the working folder is /proc.
func fromProc(fd int) string { return "self/fd/" + strconv.Itoa(fd) }

// openSystem opens a folder, and checks it if the spec mounts that kind of file system there.
func openSystem(spec *Spec, path, kind string, magic int64) (int, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("open the container's %s: %w", path, err)
	}
	var found unix.Statfs_t
	_ = unix.Fstatfs(fd, &found)
	expected := slices.ContainsFunc(spec.Mounts, func(m specs.Mount) bool { return m.Destination == path && m.Type == kind })
	if expected && found.Type != magic {
		_ = unix.Close(fd)
		return 0, fmt.Errorf("%s was replaced while the task was starting", path)
	}
	return fd, nil
}

func protect(paths []string) error {
	for _, path := range paths {
		err := unix.Mount(path, path, "", unix.MS_BIND|unix.MS_REC, "")
		if err == nil {
			err = remount(path, unix.MS_RDONLY)
		}
		if err != nil && err != unix.ENOENT {
			return fmt.Errorf("make %s read-only: %w", path, err)
		}
	}
	return nil
}

// mask hides files and folders. Whatever is at /dev/null goes over the files, so it has to be the null device.
func mask(paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	var stat unix.Stat_t
	null, err := unix.Open("/dev/null", unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(null)
		err = unix.Fstat(null, &stat)
	}
	if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR || stat.Rdev != unix.Mkdev(1, 3) {
		return errors.New("the container's /dev/null is not the null device; mount nothing over it, or over /dev")
	}
	for _, path := range paths {
		err := unix.Mount(fromProc(null), path, "", unix.MS_BIND, "")
		if err == unix.ENOTDIR {
			err = unix.Mount("tmpfs", path, "tmpfs", unix.MS_RDONLY, "")
		}
		// What root cannot find here, the task cannot either.
		absent := (err == unix.ENOENT || err == unix.EACCES) && unix.Access(path, unix.F_OK) != nil
		if err != nil && !absent {
			return fmt.Errorf("hide %s: %w", path, err)
		}
	}
	return nil
}
