//go:build linux

// Package allocdir makes, reads and removes an allocation's folder.
//
// Tasks write to that folder, so every path below it is opened through os.Root:
// no link leads out of it, or into another task's secrets.
package allocdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Dir is the absolute path of an allocation's root.
type Dir string

const (
	shared  = "alloc"
	secrets = "secrets"
	// open is the mode of a folder that tasks write to, whichever user they run as.
	open = 0o777
	// closed is the mode of the root.
	closed = 0o700
)

// Path returns the host's path of a place below the root.
func (d Dir) Path(parts ...string) string {
	return filepath.Join(string(d), filepath.Join(parts...))
}

// Make makes the root and the folders that all tasks share.
func (d Dir) Make() error {
	if err := makeFolder(string(d), closed); err != nil {
		return err
	}
	// Not sticky, so that a task may replace a file that another left there.
	if err := makeFolder(d.Path(shared), open); err != nil {
		return err
	}
	if info, err := os.Lstat(d.Path(shared, "logs")); err == nil && !info.IsDir() {
		_ = os.Remove(d.Path(shared, "logs")) // a task put it there
	}
	return makeTree(d.Path(shared), "data", "logs", "tmp")
}

// MakeTask makes a task's folders, with secrets/ in memory if the agent may mount.
func (d Dir) MakeTask(task string, secretsMB int) error {
	if err := makeTree(d.Path(task), "local", "tmp", secrets); err != nil {
		return err
	}
	return MountMemory(d.Path(task, secrets), fmt.Sprintf("size=%dm,mode=777", max(secretsMB, 1)))
}

func makeTree(parent string, children ...string) error {
	// Sticky, so that a task cannot swap these folders for links.
	err := makeFolder(parent, open|unix.S_ISVTX)
	for _, child := range children {
		mode := uint32(open)
		if child == "tmp" || child == "logs" {
			mode |= unix.S_ISVTX
		}
		if err == nil {
			err = makeFolder(filepath.Join(parent, child), mode)
		}
	}
	return err
}

func makeFolder(path string, mode uint32) error {
	err := unix.Mkdir(path, mode)
	if err == nil {
		err = unix.Chmod(path, mode) // past the umask
	}
	if err != nil && err != unix.EEXIST {
		return &fs.PathError{Op: "mkdir", Path: path, Err: err}
	}
	return nil
}

// MountMemory puts a tmpfs on a folder that has none. Without the right to mount, it leaves it on disk.
func MountMemory(path, options string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	var self, parent unix.Stat_t
	if err := errors.Join(unix.Lstat(path, &self), unix.Stat(filepath.Dir(path), &parent)); err != nil {
		return fmt.Errorf("look at %s: %w", path, err)
	}
	if self.Mode&unix.S_IFMT != unix.S_IFDIR {
		return fmt.Errorf("%s is no longer a folder", path)
	}
	if self.Dev != parent.Dev {
		return nil
	}
	const flags = unix.MS_NOEXEC | unix.MS_NOSUID | unix.MS_NODEV
	var err error = unix.EINVAL
	if knowsNoSwap() {
		err = unix.Mount("tmpfs", path, "tmpfs", flags, options+",noswap")
	}
	if err == unix.EINVAL { // as in a user namespace
		err = unix.Mount("tmpfs", path, "tmpfs", flags, options)
	}
	if err != nil && err != unix.EPERM && err != unix.EACCES {
		return fmt.Errorf("mount a tmpfs on %s: %w", path, err)
	}
	return nil
}

// knowsNoSwap goes by the version, since an older kernel logs each try.
func knowsNoSwap() bool {
	var system unix.Utsname
	var major, minor int
	_ = unix.Uname(&system)
	_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	return major > 6 || major == 6 && minor >= 4
}

// Unmount takes away what MountMemory mounted, if anything.
func Unmount(path string) {
	if os.Geteuid() == 0 {
		_ = unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	}
}

// Remove removes the folder. It never descends into something that is mounted there.
func (d Dir) Remove() error {
	d.dropSecrets()
	return RemoveTree(string(d))
}

// RemoveIfBare drops the folder's secrets, and removes it unless it holds a file.
func (d Dir) RemoveIfBare() error {
	d.dropSecrets()
	err := filepath.WalkDir(string(d), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			return fmt.Errorf("it holds %s", path)
		}
		return err
	})
	if err != nil {
		return err
	}
	return RemoveTree(string(d))
}

func (d Dir) dropSecrets() {
	entries, _ := os.ReadDir(string(d)) // a folder that is gone has none
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != shared {
			Unmount(d.Path(entry.Name(), secrets))
		}
	}
}

// RemoveTree removes a folder that tasks have written to. It follows no link, and enters no mount.
func RemoveTree(path string) error {
	if err := removeAt(unix.AT_FDCWD, path, path); err != nil {
		return fmt.Errorf("remove %s: %w", path, err)
	}
	return nil
}

func removeAt(parent int, name, path string) error {
	// The kernel answers EBUSY for a mount point before it looks inside.
	err := unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
	if err == unix.ENOTDIR {
		err = unix.Unlinkat(parent, name, 0)
	}
	switch err {
	case nil, unix.ENOENT:
		return nil
	case unix.EBUSY:
		if unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) != nil {
			return fmt.Errorf("something is mounted on %s", path)
		}
		return removeAt(parent, name, path)
	case unix.ENOTEMPTY, unix.EEXIST:
	default:
		return err
	}
	if os.Geteuid() != 0 {
		_ = unix.Fchmodat(parent, name, 0o700, 0) // the task may have made it read-only
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	children, err := dir.Readdirnames(-1)
	for _, child := range children {
		if err == nil {
			err = removeAt(fd, child, path+"/"+child)
		}
	}
	if err != nil {
		return err
	}
	return unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
}
