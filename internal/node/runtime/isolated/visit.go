//go:build linux

package isolated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource/allocdir"
	"caravan/internal/node/runtime/accounts"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/container/inside"
	"caravan/internal/node/runtime/guise"
)

// processFor returns how a command runs: as the task does, or as a user that the task could have named.
func (h *handle) processFor(l *launch.Launch, cmd driver.Command) (_ specs.Process, err error) {
	p, r := h.record.Process, h.runtime
	if cmd.User == "" {
		return p, nil
	}
	asked := *l
	asked.HostAccess = l.HostAccess && !cmd.Confined
	if _, err := r.Judge(&asked); err != nil {
		return p, err
	}
	users, home := accounts.Read("/"), ""
	if h.record.Image == nil {
		p.User, home, err = users.LookUpOnHost(cmd.User)
		groups := append([]uint32{p.User.GID}, p.User.AdditionalGids...)
		plugins := &r.Config.Plugins
		err = cmp.Or(err, plugins.Exec.DeniedIDs().Check(p.User.UID, groups...), plugins.Java.DeniedIDs().Check(p.User.UID, groups...))
	} else {
		users, err = r.ImageAccounts(h.record.Image)
		if err == nil {
			p.User, home, err = users.LookUp(cmd.User, nil, 0)
		}
	}
	if err != nil {
		return p, err
	}
	p.Env = append(slices.Clip(p.Env), "HOME="+home)
	if account, _, _ := strings.Cut(cmd.User, ":"); h.record.Image == nil {
		p.Env = append(p.Env, "USER="+account, "LOGNAME="+account)
	}
	return p, users.CheckDenylist(&r.Config.Client, l, p.User)
}

func (h *handle) isOwn(what string) error {
	if h.record.Delegate != "" {
		return fmt.Errorf("the task runs under %s, and %s needs the built-in runtime", filepath.Base(h.record.Delegate), what)
	}
	return nil
}

// InFiles implements driver.Host.
func (h *handle) InFiles(_ context.Context, l *launch.Launch, cmd driver.Command, do func() error) error {
	select {
	case <-h.Done():
		return errors.New("the task is not running") // its PID may be a stranger's by now
	default:
	}
	p, badUser := h.processFor(l, cmd)
	if err := cmp.Or(h.isOwn("copying"), h.runtime.mayEnter(h.record, l, cmd), badUser); err != nil {
		return err
	}
	held := model.Val(p.Capabilities).Ambient // all that a user but root has, once a program runs
	if p.User.UID == 0 {
		held = model.Val(p.Capabilities).Effective
	}
	as := guise.Guise{
		PID: h.PID(), Dir: p.Cwd, UID: p.User.UID, GID: p.User.GID, Groups: p.User.AdditionalGids, Capabilities: inside.CapabilityBits(held),
	}
	if h.record.FirstID == 0 {
		return as.Do(do)
	}
	// A thread cannot enter a user namespace. So it takes the host's IDs for the user's, and no capability, as that would be the host's.
	ids := append([]uint32{as.UID, as.GID}, as.Groups...)
	if slices.Max(ids) >= inside.MappedIDs {
		return fmt.Errorf("the task's user namespace has only IDs below %d", inside.MappedIDs)
	}
	for i := range ids {
		ids[i] += uint32(h.record.FirstID)
	}
	as.UID, as.GID, as.Groups, as.Capabilities = ids[0], ids[1], ids[2:], 0
	return as.Do(do)
}

// InFiles implements driver.Host.
func (h *engineHandle) InFiles(ctx context.Context, l *launch.Launch, cmd driver.Command, do func() error) error {
	if err := h.runtime.mayEnter(h.record, l, cmd); err != nil {
		return err
	}
	found, err := h.runtime.Engine.Inspect(ctx, h.name())
	if err != nil {
		return err
	}
	// The engine may be another machine's, or have the container in a virtual one.
	cgroups, _ := os.ReadFile("/proc/" + strconv.Itoa(found.State.Pid) + "/cgroup")
	switch {
	case cmd.User != "":
		return errors.New("on a Docker engine, files are copied only as the task's own user")
	case !strings.Contains(string(cgroups), found.ID) || found.HostConfig.Runtime != "runc" && found.HostConfig.Runtime != "":
		return errors.New("the container's files cannot be seen from the agent; on its node, use docker cp")
	}
	as, err := guise.Of(found.State.Pid)
	if err != nil {
		return err
	}
	return as.Do(do)
}

// A visit is a command with a root of its own. Its folder has what it writes there, and what a later agent needs to end it.
const visitsFolder, visitFile = "visits", "visit"

// execBeside runs such a command, in the task's cgroup and namespaces and with its rights.
func (h *handle) execBeside(ctx context.Context, c *container.Container, cmd driver.Command) (int, error) {
	if err := h.isOwn("a debugging shell"); err != nil {
		return 0, err
	}
	dir := filepath.Join(h.runtime.Dir, visitsFolder, model.NewID())
	c.Spec.Root = &specs.Root{Path: filepath.Join(dir, "root")}
	c.Overlay = &inside.Overlay{Layers: cmd.Root.Layers, Upper: filepath.Join(dir, "upper"), Work: filepath.Join(dir, "work")}
	// Its image is the caller's choice, and may hold a setuid program.
	c.Spec.Process.Cwd, c.Spec.Process.NoNewPrivileges = "/", true
	var mounts *os.File // held, so that no other namespace gets its number
	defer func() {
		h.runtime.endVisit(dir)
		_ = mounts.Close()
	}()
	for _, folder := range []string{c.Spec.Root.Path, c.Overlay.Upper, c.Overlay.Work} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return 0, err
		}
	}
	if err := errors.Join(os.Chmod(c.Overlay.Upper, 0o755), os.Chown(c.Overlay.Upper, c.FirstID, c.FirstID)); err != nil {
		return 0, err
	}
	return h.runtime.containers.ExecBeside(ctx, c, h.PID(), cmd, func(pid int) {
		mounts, _ = os.Open(mountsOf(pid)) // if it has failed already, it leaves nothing
		if name, err := os.Readlink(fmt.Sprint("/proc/self/fd/", mounts.Fd())); err == nil {
			_ = os.WriteFile(filepath.Join(dir, visitFile), []byte(h.record.ID+"\n"+name), 0o600)
		}
	})
}

func mountsOf(pid int) string { return "/proc/" + strconv.Itoa(pid) + "/ns/mnt" }

// endVisit kills what a visit has left in the task's cgroup, and removes its folder.
func (r *Runtime) endVisit(dir string) {
	text, _ := os.ReadFile(filepath.Join(dir, visitFile))
	runID, namespace, started := strings.Cut(string(text), "\n")
	for began, found := time.Now(), started && r.Cgroups != nil; found && time.Since(began) < 5*time.Second; {
		found = false
		pids, _ := r.Cgroups.Group(runID).Pids()
		for _, pid := range pids {
			if name, _ := os.Readlink(mountsOf(pid)); name == namespace {
				found = true
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		if found {
			time.Sleep(10 * time.Millisecond)
		}
	}
	if err := allocdir.RemoveTree(dir); err != nil {
		r.Logger.Warn("the files of a debugging shell are left over", "error", err)
	}
}

// endOldVisits ends those of an agent that died.
func (r *Runtime) endOldVisits() {
	entries, _ := os.ReadDir(filepath.Join(r.Dir, visitsFolder))
	for _, entry := range entries {
		r.endVisit(filepath.Join(r.Dir, visitsFolder, entry.Name()))
	}
}
