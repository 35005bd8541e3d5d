//go:build linux

package inside

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/userns"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// Mount mounts the overlay. It changes the working folder.
func (v *Overlay) Mount(target string) error {
	// Layers are named by descriptor, since 127 paths would not fit the options.
	var names []string
	for _, layer := range slices.Backward(v.Layers) {
		fd, err := unix.Open(layer, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("open the image's layer %s: %w", layer, err)
		}
		defer unix.Close(fd)
		names = append(names, strconv.Itoa(fd))
	}
	if err := unix.Chdir("/proc/thread-self/fd"); err != nil {
		return err
	}
	options := "lowerdir=" + strings.Join(names, ":")
	if userns.RunningInUserNS() {
		options += ",userxattr" // trusted attributes are the host's. Since Linux 5.11.
	}
	if v.Upper != "" {
		escape := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace
		options += ",upperdir=" + escape(v.Upper) + ",workdir=" + escape(v.Work) + ",index=off"
		// The root is thrown away, so unmounting need not wait for the disk. Since Linux 5.10.
		if unix.Mount("overlay", target, "overlay", 0, options+",volatile") == nil {
			return nil
		}
	}
	switch err := unix.Mount("overlay", target, "overlay", 0, options); err {
	case nil:
		return nil
	case unix.ENODEV:
		return errors.New("the kernel has no overlay file system; load it with: modprobe overlay")
	case unix.EPERM, unix.EACCES:
		return fmt.Errorf("mount the image: %w; a guest of a container needs nesting allowed, and Linux 5.11 or later", err)
	case unix.EINVAL:
		return errors.New("the kernel refuses an overlay on the agent's data_dir; " +
			"put that on ext4, xfs, btrfs or tmpfs, and not on NFS or another overlay")
	default:
		return fmt.Errorf("mount the image: %w", err)
	}
}

// root is a container's root while the host's files are still in reach.
type root struct {
	path string
	fd   int
	// mapping is a user namespace by which bind mounts are mapped, and owner the host's ID of its root. Both are 0 without one.
	mapping, owner int
}

func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func (o *Order) buildRoot() error {
	unix.Umask(0)
	shared, err := cloneShared(o.Spec.Mounts)
	if err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("detach the mounts from the host's: %w", err)
	}
	r := root{path: o.Spec.Root.Path, owner: o.FirstID}
	if o.FirstID != 0 {
		r.mapping, err = o.openMapping()
		if err == nil {
			err = o.mapRoot(r.mapping)
		}
		if err != nil {
			return err
		}
	}
	if o.Overlay != nil {
		err = o.Overlay.Mount(r.path)
	} else {
		err = unix.Mount(r.path, r.path, "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err != nil {
		return err
	}
	r.fd, err = unix.Open(r.path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(r.fd)
	ownDev := true
	for i, m := range o.Spec.Mounts {
		switch m.Type {
		case "cgroup":
			err = r.mountCgroups(m, o.LegacyCgroups)
		case "sysfs", "devpts":
			err = r.mountSystem(m)
		case View:
			err = r.mountView(m, o.Spec.Process.User)
		default:
			err = r.mount(m, shared[i])
		}
		if err != nil && !isOptional(m, err) {
			return fmt.Errorf("mount %s on %s: %w", m.Source, m.Destination, err)
		}
		if m.Destination != "/dev" {
			continue
		}
		ownDev = m.Type == "tmpfs"
		if ownDev {
			if err := r.makeDevices(o.Spec.Devices); err != nil {
				return err
			}
		}
	}
	if terminal, err := os.Readlink(fdPath(0)); err == nil && o.Spec.Process.Terminal && ownDev {
		if err := r.mount(specs.Mount{Type: "bind", Source: terminal, Destination: "/dev/console"}, 0); err != nil {
			return fmt.Errorf("mount the terminal: %w", err)
		}
	}
	// A working folder that cannot be made is reported on entering it.
	_ = r.at(o.Spec.Process.Cwd, true, func(int) error { return nil })
	if err := o.runHooks(); err != nil {
		return err
	}
	if err := r.enter(o.NoPivot); err != nil {
		return fmt.Errorf("enter the container's root: %w", err)
	}
	return restrict(&o.Spec)
}

// at calls do with a descriptor of a path inside the root, and makes the path if it is missing.
func (r root) at(path string, folder bool, do func(fd int) error) error {
	inner, err := r.resolve(path)
	if err != nil {
		return err
	}
	return r.atResolved(inner, folder, do)
}

func (r root) atResolved(inner string, folder bool, do func(fd int) error) error {
	fd, err := unix.FcntlInt(uintptr(r.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	// The path holds no links by now. One that a sibling task has slipped in since is not followed.
	parts := strings.FieldsFunc(inner, func(c rune) bool { return c == '/' })
	for i, part := range parts {
		next, err := r.openOrMake(fd, part, folder || i < len(parts)-1)
		if err != nil {
			return err
		}
		_ = unix.Close(fd)
		fd = next
	}
	return do(fd)
}

// resolve follows links as the container would, and returns a path from its root.
func (r root) resolve(path string) (string, error) {
	resolved, err := securejoin.SecureJoin(r.path, path)
	return filepath.Join("/", strings.TrimPrefix(resolved, r.path)), err
}

func (r root) openOrMake(parent int, name string, folder bool) (int, error) {
	const flags = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat(parent, name, flags, 0)
	if err == unix.ENOENT {
		err = r.asOwner(func() error {
			if folder {
				return unix.Mkdirat(parent, name, 0o755)
			}
			return unix.Mknodat(parent, name, unix.S_IFREG|0o644, 0)
		})
		if err != nil && err != unix.EEXIST {
			return 0, fmt.Errorf("make %s: %w", name, err)
		}
		fd, err = unix.Openat(parent, name, flags, 0)
	}
	if err != nil {
		return 0, err
	}
	switch kind := fileType(fd); {
	case kind == unix.S_IFLNK:
		err = fmt.Errorf("%s became a link while the task was starting", name)
	case folder && kind != unix.S_IFDIR:
		err = fmt.Errorf("%s is a file in the container, where a folder is needed (if the source should "+
			"be a file, check that it exists)", name)
	case !folder && kind == unix.S_IFDIR:
		err = fmt.Errorf("%s is a folder in the container, and the source is a file; name the file in the target too", name)
	default:
		return fd, nil
	}
	_ = unix.Close(fd)
	return 0, err
}

func fileType(fd int) uint32 {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat)
	return stat.Mode & unix.S_IFMT
}

func (r root) makeDevices(extra []specs.LinuxDevice) error {
	standard := []specs.LinuxDevice{
		{Path: "/dev/null", Major: 1, Minor: 3}, {Path: "/dev/zero", Major: 1, Minor: 5}, {Path: "/dev/full", Major: 1, Minor: 7},
		{Path: "/dev/random", Major: 1, Minor: 8}, {Path: "/dev/urandom", Major: 1, Minor: 9}, {Path: "/dev/tty", Major: 5},
	}
	for _, d := range append(standard, extra...) {
		mode := uint32(0o666)
		if d.FileMode != nil {
			mode = uint32(d.FileMode.Perm())
		}
		if d.Type == "b" {
			mode |= unix.S_IFBLK
		} else {
			mode |= unix.S_IFCHR
		}
		err := r.at(filepath.Dir(d.Path), true, func(dir int) error {
			name := filepath.Base(d.Path)
			err := unix.Mknodat(dir, name, mode, int(unix.Mkdev(uint32(d.Major), uint32(d.Minor))))
			if err == nil && d.UID != nil && d.GID != nil {
				err = unix.Fchownat(dir, name, int(*d.UID), int(*d.GID), unix.AT_SYMLINK_NOFOLLOW)
			}
			return err
		})
		if errors.Is(err, unix.EPERM) { // in a user namespace
			err = r.mount(specs.Mount{Type: "bind", Source: d.Path, Destination: d.Path}, 0)
		}
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("make the device %s: %w", d.Path, err)
		}
	}
	return r.at("/dev", true, func(dev int) error {
		for name, target := range map[string]string{
			"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
		} {
			if err := unix.Symlinkat(target, dev, name); err != nil && err != unix.EEXIST {
				return fmt.Errorf("link /dev/%s: %w", name, err)
			}
		}
		return nil
	})
}

// enter makes the root the process's own, and drops the host's mounts.
func (r root) enter(noPivot bool) error {
	if err := unix.Fchdir(r.fd); err != nil {
		return err
	}
	if noPivot {
		return errors.Join(unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."), unix.Chdir("/"))
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root, which cannot leave a root that is an initramfs: %w", err)
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
}
