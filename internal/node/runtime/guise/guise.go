//go:build linux

// Package guise lets a thread of the agent use files as one of a task's processes would: in its root, and with no more than its rights.
package guise

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"caravan/internal/base/filetree"
	"caravan/internal/node/runtime/cgroup"
)

// Guise is what the thread takes on.
type Guise struct {
	// PID is a process whose mounts are to be seen, or zero for the host's.
	PID int
	Dir string

	UID, GID     uint32
	Groups       []uint32
	Capabilities uint64
}

// Of returns that of a running process.
func Of(pid int) (Guise, error) {
	status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	g := Guise{PID: pid, Dir: "/"}
	for line := range strings.Lines(string(status)) {
		name, rest, _ := strings.Cut(line, ":")
		var numbers []uint32
		for field := range strings.FieldsSeq(rest) {
			n, _ := strconv.ParseUint(field, 10, 32)
			numbers = append(numbers, uint32(n))
		}
		switch name {
		case "Uid":
			g.UID = numbers[len(numbers)-1]
		case "Gid":
			g.GID = numbers[len(numbers)-1]
		case "Groups":
			g.Groups = numbers
		case "CapEff":
			g.Capabilities, _ = strconv.ParseUint(strings.TrimSpace(rest), 16, 64)
		}
	}
	if g.UID != 0 {
		g.Capabilities = 0 // they may count only in a user namespace
	}
	return g, err
}

// Do calls do in the guise, on a thread that ends afterwards. What do starts beside itself has the agent's rights.
func (g Guise) Do(do func() error) error {
	return cgroup.OnSpareThread(func() error {
		if err := g.enter(); err != nil {
			return fmt.Errorf("enter the task's files: %w", err)
		}
		if err := g.become(); err != nil {
			return fmt.Errorf("take on the rights of user %d: %w", g.UID, err)
		}
		if unix.Chdir(g.Dir) != nil {
			_ = unix.Chdir("/") // it is the thread's root
		}
		return do()
	})
}

func (g Guise) enter() error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil || g.PID == 0 {
		return err
	}
	unix.Umask(0o022)
	mounts, err := os.Open("/proc/" + strconv.Itoa(g.PID) + "/ns/mnt")
	if err != nil {
		return err
	}
	defer mounts.Close()
	theirs, errTheirs := mounts.Stat()
	ours, errOurs := os.Stat("/proc/thread-self/ns/mnt")
	if err := errors.Join(errTheirs, errOurs); err != nil || os.SameFile(theirs, ours) {
		return errors.Join(err, errors.New("its process is in no container"))
	}
	return unix.Setns(int(mounts.Fd()), unix.CLONE_NEWNS)
}

// become changes this thread alone, as each of these calls does.
func (g Guise) become() error {
	if os.Geteuid() != 0 {
		return nil // the task runs as the agent does
	}
	groups := make([]int, len(g.Groups))
	for i, gid := range g.Groups {
		groups[i] = int(gid)
	}
	if err := unix.Setgroups(groups); err != nil && g.UID != 0 { // a user namespace may forbid it
		return err
	}
	// These two report no failure, but always return the value from before.
	_, _ = unix.SetfsgidRetGid(int(g.GID))
	_, _ = unix.SetfsuidRetUid(int(g.UID))
	gid, _ := unix.SetfsgidRetGid(-1)
	uid, _ := unix.SetfsuidRetUid(-1)
	if uid != int(g.UID) || gid != int(g.GID) {
		return unix.EPERM
	}
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	for half := range sets {
		sets[half].Effective = sets[half].Permitted & uint32(g.Capabilities>>(32*half))
	}
	return unix.Capset(&header, &sets[0])
}

// Check refuses what is no plain file or folder, or is one of the kernel's own. In /proc, the thread would find the agent's own secrets.
func Check(file *os.File) error {
	kernels := []uint32{
		unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC,
	}
	var system unix.Statfs_t
	info, err := file.Stat()
	if err := errors.Join(err, unix.Fstatfs(int(file.Fd()), &system)); err != nil {
		return err
	}
	if !info.IsDir() && !info.Mode().IsRegular() || slices.Contains(kernels, uint32(system.Type)) {
		return filetree.ErrSpecial
	}
	return nil
}

// Open opens a plain file or a folder for reading. It follows links, but for those of /proc that lead anywhere.
func Open(path string) (*os.File, error) {
	var file *os.File
	for _, flags := range []uint64{unix.O_PATH, unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY} { // a look first, as opening a device may do harm
		if file != nil {
			_ = file.Close()
		}
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		file = os.NewFile(uintptr(fd), path)
		if err := Check(file); err != nil {
			_ = file.Close()
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return file, nil
}

// RootOf returns an open folder as a root. It changes the thread's working folder.
func RootOf(folder *os.File) (*os.Root, error) {
	if err := folder.Chdir(); err != nil {
		return nil, err
	}
	return os.OpenRoot(".")
}
