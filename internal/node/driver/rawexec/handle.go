//go:build linux

package rawexec

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource/network"
	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/guise"
	"caravan/internal/node/runtime/keeper"
)

type handle struct {
	*keeper.Process
	driver *Driver
	run    launch.Run
}

func (h *handle) StopSignal() syscall.Signal { return syscall.SIGINT }

func (h *handle) Result() driver.Result {
	result := driver.Result{Exit: h.Exit()}
	if tree := h.driver.cgroups; tree != nil && result.Code != 0 {
		result.OOMKilled = tree.Group(h.run.ID).OOMKills() > 0
	}
	return result
}

func (h *handle) Exec(ctx context.Context, l *launch.Launch, cmd driver.Command) (int, error) {
	if cmd.Root != nil {
		return 0, errors.New("the task is in no container, and has the node's own programs: use alloc exec")
	}
	p, err := h.visitor(l, cmd)
	if err != nil {
		return 0, err
	}
	p.beside = true
	program, err := p.find(cmd.Args[0])
	if err != nil {
		return 0, err
	}
	proc := &exec.Cmd{Path: program, Args: cmd.Args, Env: p.env, Dir: p.WorkDir, SysProcAttr: &syscall.SysProcAttr{}}
	if u := p.user; u != nil {
		proc.SysProcAttr.Credential = &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.Groups, NoSetGroups: os.Geteuid() != 0}
	}
	var legacy []string
	if tree := h.driver.cgroups; tree != nil {
		group := tree.Group(h.run.ID)
		legacy = group.Legacy()
		if fd, err := unix.Open(group.Unified(), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err == nil {
			defer unix.Close(fd)
			proc.SysProcAttr.UseCgroupFD, proc.SysProcAttr.CgroupFD = true, fd
		}
	}
	namespace := "/proc/" + strconv.Itoa(h.PID()) + "/ns/net"
	start := func() error {
		err := proc.Start()
		if err == nil { // in place of the agent's own; the command may have ended already
			_ = os.WriteFile("/proc/"+strconv.Itoa(proc.Process.Pid)+"/oom_score_adj", []byte(strconv.Itoa(p.OOMScoreAdj)), 0)
		}
		return err
	}
	return driver.RunAttached(ctx, proc, cmd, func() error {
		return cgroup.StartIn(legacy, func() error {
			switch {
			case l.Network.Mode == "host":
				return start()
			case len(legacy) == 0:
				return network.Inside(namespace, start)
			}
			// This thread is in the cgroups, and ends afterwards.
			if err := enterNetwork(namespace); err != nil {
				return err
			}
			return start()
		})
	})
}

// visitor describes a command, and lets its user into the allocation's folder if that is not the task's.
func (h *handle) visitor(l *launch.Launch, cmd driver.Command) (*process, error) {
	p, err := h.driver.describe(l)
	if err == nil && cmd.User != "" {
		err = h.driver.admit(l.Run, p.user.UID, p.user.GID)
	}
	return p, err
}

// InFiles implements driver.Host.
func (h *handle) InFiles(_ context.Context, l *launch.Launch, cmd driver.Command, do func() error) error {
	p, err := h.visitor(l, cmd)
	if err != nil {
		return err
	}
	as := guise.Guise{Dir: p.WorkDir, Capabilities: math.MaxUint64}
	if u := p.user; u != nil && u.UID != 0 {
		as = guise.Guise{Dir: p.WorkDir, UID: u.UID, GID: u.GID, Groups: u.Groups}
	}
	return as.Do(do)
}

func enterNetwork(path string) error {
	namespace, err := os.Open(path)
	if err != nil {
		return err
	}
	defer namespace.Close()
	return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
}

// Group implements driver.Grouped.
func (h *handle) Group() (cgroup.Group, bool) {
	if h.driver.cgroups == nil {
		return cgroup.Group{}, false
	}
	return h.driver.cgroups.Group(h.run.ID), true
}

func (h *handle) Usage() (driver.Usage, error) {
	if tree := h.driver.cgroups; tree != nil {
		s, err := tree.Group(h.run.ID).Stats()
		return driver.Usage{
			User: s.CPUUser, System: s.CPUSystem, ThrottledPeriods: s.ThrottledPeriods, ThrottledTime: s.ThrottledTime,
			RSS: s.RSS, Cache: s.Cache, Swap: s.Swap, Memory: s.Usage, MaxMemory: s.MaxUsage,
		}, err
	}
	var usage driver.Usage
	for _, process := range keeper.Tree(h.PID(), marks(h.run)) {
		usage.User += process.User
		usage.System += process.System
		usage.RSS += process.RSS
	}
	usage.Memory = usage.RSS
	return usage, nil
}

// explain adds the cure to the errors of execve that mislead.
func (p *process) explain(program string, err error) error {
	switch {
	case errors.Is(err, syscall.ENOENT):
		return driver.Permanent(fmt.Errorf("%w (%s)", err, p.whatIsMissing(program)))
	case errors.Is(err, syscall.EACCES) && strings.HasPrefix(program, p.launch.Dirs.Secrets()+"/"):
		return driver.Permanent(fmt.Errorf("%w (nothing in secrets/ can be executed: "+
			"move it to local/, or give it to its interpreter as an argument)", err))
	case errors.Is(err, syscall.ENOEXEC):
		return driver.Permanent(fmt.Errorf("%w (a script needs a #! line, and a binary must be built for this machine)", err))
	case errors.Is(err, syscall.EACCES):
		return driver.Permanent(fmt.Errorf("%w (the task's user must be able to run the program, "+
			"and to enter every folder above the data_dir)", err))
	case errors.Is(err, syscall.EINVAL):
		return fmt.Errorf("%w (an argument or a variable may hold a NUL byte)", err)
	case errors.Is(err, syscall.E2BIG):
		return driver.Permanent(fmt.Errorf("%w (one argument or variable may have 128 KiB at most; put it in a template file)", err))
	}
	return err
}

// whatIsMissing says why a program that exists was not found.
func (p *process) whatIsMissing(program string) string {
	if _, err := os.Stat(p.WorkDir); err != nil {
		return fmt.Sprintf("the work_dir %s does not exist", p.WorkDir)
	}
	head := make([]byte, 256)
	if f, err := os.OpenFile(program, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		_, _ = f.Read(head) // what cannot be read is taken for a binary
		f.Close()
	}
	line, _, _ := strings.Cut(string(head), "\n")
	switch {
	case !strings.HasPrefix(line, "#!"):
		return "the loader that it names is missing: build it statically, or for this machine's C library"
	case strings.HasSuffix(line, "\r"):
		return "its #! line ends in a carriage return: save it with Unix line endings"
	}
	return "the interpreter on its #! line is not on this node"
}

type account struct {
	keeper.User
	name, home string
}

// lookUpUser reads "USER" or "USER:GROUP", by name or by number.
func lookUpUser(spec string) (*account, error) {
	name, groupName, hasGroup := strings.Cut(spec, ":")
	found, err := user.Lookup(name)
	if _, notNumber := strconv.ParseUint(name, 10, 32); err != nil && notNumber == nil {
		found, err = user.LookupId(name)
		if err != nil {
			found, err = &user.User{Uid: name, Gid: name, Username: name, HomeDir: "/"}, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("this node has no user %q: add the account, or name the user by number", name)
	}
	number := func(id string) uint32 { n, _ := strconv.ParseUint(id, 10, 32); return uint32(n) }
	a := &account{User: keeper.User{UID: number(found.Uid), GID: number(found.Gid)}, name: found.Username, home: found.HomeDir}
	groups, _ := found.GroupIds()
	for _, id := range groups {
		a.Groups = append(a.Groups, number(id))
	}
	if hasGroup {
		if group, err := user.LookupGroup(groupName); err == nil {
			groupName = group.Gid
		} else if _, err := strconv.ParseUint(groupName, 10, 32); err != nil {
			return nil, fmt.Errorf("this node has no group %q", groupName)
		}
		a.GID = number(groupName)
	}
	if self := os.Geteuid(); self != 0 && self != int(a.UID) {
		return nil, fmt.Errorf("only an agent that runs as root can run a task as the user %q", name)
	}
	return a, nil
}
