//go:build linux

// Package inside is the part of a container's start that runs in the new process.
//
// A binary that imports it becomes the container's init when started under the
// name "caravan-init": it mounts the root, drops its privileges and becomes the
// task. It imports little, so that it runs before the rest of the binary initialises.
package inside

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/userns"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// Role is the name under which the binary is a container's init.
const Role = "caravan-init"

// The descriptors that the init is started with.
const (
	binaryFD = 3
	orderFD  = 4 // a file that holds the Order
	reportFD = 5 // takes the reason of a failure, and is closed once the task runs
)

// Order is all that the init is told.
type Order struct {
	Spec Spec
	// Overlay, if set, is mounted on the spec's root first.
	Overlay *Overlay `json:",omitempty"`
	// Filter is the spec's seccomp profile, compiled.
	Filter []byte `json:",omitempty"`
	// LegacyCgroups are the container's version 1 cgroups, by the name of their hierarchy.
	LegacyCgroups map[string]string `json:",omitempty"`
	// Reap keeps the init as process 1, to pass on signals and reap orphans.
	Reap    bool `json:",omitempty"`
	NoPivot bool `json:",omitempty"`
	// FixedGroups says that the user namespace forbids setgroups.
	FixedGroups bool `json:",omitempty"`
	// Hooks are run before the root is entered, each with the State as its input.
	Hooks []specs.Hook    `json:",omitempty"`
	State json.RawMessage `json:",omitempty"`
	// FirstID is the host's ID of the container's root, if that is to have a user namespace. Step is set on the way there.
	FirstID int    `json:",omitempty"`
	Step    string `json:",omitempty"`
	// Probe ends the init, with success, where it would have become the task.
	Probe bool `json:",omitempty"`
	// Join is the PID of a running container, in which to run the spec's process. With an Overlay, that is its root.
	Join int `json:",omitempty"`
	// Delegate is the command line of another runtime, which finds the bundle in its
	// working folder. Bundle is the whole spec for it, whose root is DelegatedRoot.
	Delegate []string        `json:",omitempty"`
	Bundle   json.RawMessage `json:",omitempty"`

	descriptors *os.File // this process's /proc/self/fd
}

// DelegatedRoot is the root of another runtime's container, below the spec's own.
const DelegatedRoot = "rootfs"

// Spec is the part of an OCI spec that the init obeys. Preparing to decode the whole would slow each start.
type Spec struct {
	Root     specs.Root
	Hostname string
	Process  *specs.Process
	Mounts   []specs.Mount

	Namespaces                 []specs.LinuxNamespace
	Sysctl                     map[string]string
	Devices                    []specs.LinuxDevice
	MaskedPaths, ReadonlyPaths []string
}

// Overlay is a root made of an image's layers.
type Overlay struct {
	Layers []string // the lowest first
	// Upper and Work are empty for a read-only root.
	Upper, Work string
}

func init() {
	if len(os.Args) != 1 || os.Args[0] != Role {
		return
	}
	// Namespaces and privileges belong to a thread, and this one becomes the task.
	runtime.LockOSThread()
	_, _ = unix.Write(reportFD, []byte(run().Error()))
	os.Exit(125)
}

// run returns only if it fails.
func run() error {
	// Keeps the container's processes out of this one's memory and descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	_ = userns.RunningInUserNS()           // it remembers the answer, which it reads while /proc is the host's
	_ = writeProc("/proc/self/comm", Role) // it is named after its descriptor otherwise
	file := os.NewFile(orderFD, "order")
	var o Order
	err := json.NewDecoder(io.NewSectionReader(file, 0, math.MaxInt64)).Decode(&o)
	file.Close()
	if err != nil {
		return fmt.Errorf("read the container's description: %w", err)
	}
	syscall.CloseOnExec(binaryFD)
	if o.FirstID == 0 {
		_ = unix.Close(binaryFD)
	}
	o.descriptors, err = os.Open("/proc/self/fd")
	if err != nil {
		return err
	}
	switch {
	case o.Step != "":
		return o.resume()
	case o.Join != 0:
		return o.join()
	case o.Delegate != nil:
		return o.delegate()
	}
	return o.create()
}

// closeFiles closes every descriptor that a path could lead through. Marking them is not enough:
// the kernel looks up the program, and its interpreter, before it closes those that are marked.
func (o *Order) closeFiles() error {
	defer o.descriptors.Close()
	names, err := o.descriptors.Readdirnames(-1)
	own := int(o.descriptors.Fd())
	for _, name := range names {
		switch fd, _ := strconv.Atoi(name); {
		case fd < binaryFD || fd == own || fd == binaryFD && o.FirstID != 0:
		case fd == reportFD || fileType(fd) == 0: // the Go runtime's poller has no type
			syscall.CloseOnExec(fd)
		default:
			_ = unix.Close(fd)
		}
	}
	return err
}

func (o *Order) create() error {
	if err := o.enterNamespaces(); err != nil {
		return err
	}
	if err := o.tune(); err != nil {
		return err
	}
	if err := o.buildRoot(); err != nil {
		return err
	}
	if o.FirstID != 0 {
		return o.runMapped()
	}
	return o.become()
}

// become turns this process into the task, or into the parent of the task or the command.
func (o *Order) become() error {
	if err := o.becomeUser(); err != nil {
		return err
	}
	if o.Probe {
		if _, err := os.Stat("/dev/null"); err != nil {
			return err
		}
		os.Exit(0)
	}
	p := o.Spec.Process
	path, err := lookPath(p.Args[0], p.Env)
	if err != nil {
		return err
	}
	if o.Join != 0 {
		return runReaped(path, p)
	}
	if o.Reap {
		return supervise(func() (int, error) { return startChild(path, p) })
	}
	return explainExec(path, syscall.Exec(path, p.Args, p.Env))
}

// enterNamespaces sees to those that could not be given at the fork.
func (o *Order) enterNamespaces() error {
	for _, ns := range o.Spec.Namespaces {
		var err error
		switch {
		case ns.Type == specs.CgroupNamespace:
			err = unix.Unshare(unix.CLONE_NEWCGROUP)
		case ns.Type == specs.IPCNamespace && ns.Path != "":
			err = setns(ns.Path)
		case ns.Type == specs.UTSNamespace && o.Spec.Hostname != "":
			err = unix.Sethostname([]byte(o.Spec.Hostname))
		}
		if err != nil {
			return fmt.Errorf("set up the %s namespace: %w", ns.Type, err)
		}
	}
	for key, value := range o.Spec.Sysctl {
		if err := writeProc("/proc/sys/"+strings.ReplaceAll(key, ".", "/"), value); err != nil {
			return fmt.Errorf("set sysctl %s to %q: %w", key, value, err)
		}
	}
	return nil
}

func setns(path string) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Setns(fd, 0)
}

func writeProc(path, value string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = unix.Write(fd, []byte(value))
	return err
}

// join runs a command in a running container. This process stays outside its
// PID namespace, and forks only once it has no more rights than the task.
func (o *Order) join() error {
	if err := o.tune(); err != nil {
		return err
	}
	base := "/proc/" + strconv.Itoa(o.Join)
	var fds []int
	for _, name := range []string{"cgroup", "ipc", "uts", "net", "pid", "mnt"} {
		fd, err := unix.Open(base+"/ns/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("the task is no longer running: %w", err)
		}
		fds = append(fds, fd)
	}
	// That gives the container's root, even if its first process has gone into a chroot.
	err := unix.Unshare(unix.CLONE_FS)
	if last := len(fds) - 1; err == nil && o.Overlay != nil {
		if err := o.buildRootBeside(fds[last]); err != nil {
			return err
		}
		fds = fds[:last]
	}
	for _, fd := range fds {
		err = errors.Join(err, unix.Setns(fd, 0), unix.Close(fd))
	}
	if err != nil {
		return fmt.Errorf("enter the task's namespaces: %w", err)
	}
	if o.FirstID != 0 {
		return o.joinMapped()
	}
	return o.become()
}

// delegate hands the bundle to another runtime. The bundle holds the task's
// environment, so it lives in memory, in a mount namespace that ends with the task.
func (o *Order) delegate() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("detach the mounts from the host's: %w", err)
	}
	bundle := o.Spec.Root.Path
	root := bundle + "/" + DelegatedRoot
	_ = os.Mkdir(root, 0o755) // runc's exec, on the host, wants to find the folder
	if err := unix.Mount("tmpfs", bundle, "tmpfs", 0, "mode=700"); err != nil {
		return fmt.Errorf("mount the bundle: %w", err)
	}
	if err := errors.Join(os.WriteFile(bundle+"/config.json", o.Bundle, 0o600), os.Mkdir(root, 0o755)); err != nil {
		return err
	}
	if err := errors.Join(o.Overlay.Mount(root), unix.Chdir(bundle), o.closeFiles()); err != nil {
		return err
	}
	return explainExec(o.Delegate[0], syscall.Exec(o.Delegate[0], o.Delegate, []string{"PATH=" + DefaultPath}))
}
