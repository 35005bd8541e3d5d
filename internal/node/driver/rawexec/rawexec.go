//go:build linux

package rawexec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/resource/allocdir"
	"caravan/internal/node/runtime/cgroup"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Driver is the raw_exec driver.
type Driver struct {
	config  config.RawExec
	keeper  *keeper.Client
	cgroups *cgroup.Tree

	admitting sync.Mutex
}

// open makes the driver. With no cgroups it sets no limits, and finds a task's processes by their descent.
func open(m *driver.Machine) (driver.Driver, error) {
	return &Driver{config: m.Config.Plugins.RawExec, keeper: m.Keeper, cgroups: m.Cgroups}, nil
}

// Fingerprint says whether the operator has turned the driver on.
func (d *Driver) Fingerprint(context.Context) driver.Fingerprint {
	if !d.config.Enabled {
		return driver.Fingerprint{Description: `disabled: add plugin "raw_exec" { config { enabled = true } } to the agent's configuration`}
	}
	return driver.Fingerprint{Detected: true, Healthy: true, Description: "Healthy"}
}

// Start starts the task's command.
func (d *Driver) Start(_ context.Context, l *launch.Launch, _ driver.Events) (driver.Handle, error) {
	if !d.config.Enabled {
		return nil, driver.Permanent(errors.New("raw_exec is disabled on this node"))
	}
	p, err := d.describe(l)
	if err != nil {
		return nil, driver.Permanent(err)
	}
	program, err := p.find(p.Command)
	if err != nil {
		return nil, driver.Permanent(err)
	}
	if p.user != nil {
		if err := d.admit(l.Run, p.user.UID, p.user.GID); err != nil {
			return nil, err
		}
	}
	spec := keeper.Spec{
		ID: l.ID, Path: program, Args: append([]string{program}, p.Args...), Env: p.env, Dir: p.WorkDir, User: p.user,
		NetNS: l.Network.NamespacePath, Marks: marks(l.Run), OOMScoreAdj: p.OOMScoreAdj, Logs: l.Logs,
	}
	if d.cgroups != nil {
		group := d.cgroups.Group(l.ID)
		if err := group.Create(limits(l.Resources)); err != nil {
			return nil, err
		}
		spec.Cgroup, spec.LegacyCgroups = group.Unified(), group.Legacy()
	}
	process, err := d.keeper.Start(spec)
	if err != nil {
		return nil, p.explain(program, err)
	}
	return &handle{Process: process, driver: d, run: l.Run}, nil
}

// admit lets one of a task's users into the allocation's folder.
func (d *Driver) admit(run launch.Run, uid, gid uint32) error {
	d.admitting.Lock()
	defer d.admitting.Unlock()
	return allocdir.Dir(run.Dirs.Alloc).Admit(uid, gid)
}

// admitRunning serves a task that format 1 started, when the folder was open to all.
func (d *Driver) admitRunning(run launch.Run, main int) {
	pids := []int{main}
	if d.cgroups != nil {
		pids, _ = d.cgroups.Group(run.ID).Pids()
	}
	for _, pid := range pids {
		if info, err := os.Stat("/proc/" + strconv.Itoa(pid)); err == nil {
			owner := info.Sys().(*syscall.Stat_t)
			_ = d.admit(run, owner.Uid, owner.Gid) // the next start reports it
		}
	}
}

// Recover finds a run at the keeper.
func (d *Driver) Recover(_ context.Context, run launch.Run) (driver.Handle, error) {
	process := d.keeper.Find(run.ID)
	if process == nil {
		return nil, driver.ErrNotFound
	}
	if os.Geteuid() == 0 {
		d.admitRunning(run, process.PID())
	}
	return &handle{Process: process, driver: d, run: run}, nil
}

// Destroy drops the run's record and its cgroup.
func (d *Driver) Destroy(_ context.Context, run launch.Run) error {
	if err := d.keeper.Forget(run.ID); err != nil || d.cgroups == nil {
		return err
	}
	return d.cgroups.Group(run.ID).Remove()
}

func marks(run launch.Run) []string {
	return []string{"NOMAD_ALLOC_ID=" + run.AllocID, "NOMAD_TASK_NAME=" + run.Task}
}

func limits(r launch.Resources) cgroup.Limits {
	l := cgroup.Limits{CPUShares: r.CPU, MemoryBytes: r.MemoryMB << 20, MemoryNode: r.NUMANode, UsualPids: true}
	if r.MemoryMaxMB != 0 {
		l.MemorySoftBytes, l.MemoryBytes = l.MemoryBytes, max(r.MemoryMaxMB, 0)<<20
	}
	cores := make([]string, len(r.Cores))
	for i, core := range r.Cores {
		cores[i] = strconv.Itoa(int(core))
	}
	l.Cores = strings.Join(cores, ",")
	return l
}

// process is how the task, or a command beside it, is run.
type process struct {
	Config
	launch *launch.Launch
	env    []string
	user   *keeper.User
	// beside says that it is not the task's own command, so that a file of data such as local/env is passed over.
	beside bool
}

func (d *Driver) describe(l *launch.Launch) (*process, error) {
	p := &process{launch: l}
	if err := driverspec.Decode(l.Config, &p.Config); err != nil {
		return nil, err
	}
	if p.WorkDir != "" && !filepath.IsAbs(p.WorkDir) {
		return nil, fmt.Errorf("work_dir %q must be an absolute path; ${NOMAD_TASK_DIR} names the task's own folder", p.WorkDir)
	}
	p.WorkDir = cmp.Or(p.WorkDir, l.Dirs.Task)
	env := maps.Clone(l.Env)
	if l.User != "" {
		account, err := lookUpUser(l.User)
		if err != nil {
			return nil, err
		}
		p.user = &account.User
		// What was inherited from the agent describes the wrong user.
		for name, value := range map[string]string{"HOME": account.home, "USER": account.name, "LOGNAME": account.name} {
			if env[name] == os.Getenv(name) {
				env[name] = value
			}
		}
	}
	runsAs := cmp.Or(p.user, &keeper.User{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())})
	if err := d.config.DeniedIDs().Check(runsAs.UID, append([]uint32{runsAs.GID}, runsAs.Groups...)...); err != nil {
		return nil, err
	}
	denied := slices.Concat(d.config.DeniedEnvvars, p.DeniedEnvvars)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !slices.ContainsFunc(denied, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok }) {
			p.env = append(p.env, name+"="+env[name])
		}
	}
	return p, nil
}

// find looks for a program in local/, in the task's folder, and then on the task's PATH.
func (p *process) find(command string) (string, error) {
	if command == "" {
		return "", errors.New("the task's config has no command")
	}
	isFile := func(path string) (os.FileMode, bool) {
		info, err := os.Stat(path)
		if err != nil || info.IsDir() {
			return 0, false
		}
		return info.Mode(), true
	}
	dirs := p.launch.Dirs
	if _, ok := isFile(command); ok && filepath.IsAbs(command) {
		makeExecutable(dirs.Alloc, command)
		return command, nil
	}
	for _, dir := range []string{dirs.Local(), dirs.Task, p.WorkDir} {
		mode, ok := isFile(filepath.Join(dir, command))
		isData := ok && p.beside && mode&0o111 == 0 && filepath.IsLocal(command) && !driver.IsProgram(dir, command)
		if ok && !isData {
			makeExecutable(dirs.Alloc, filepath.Join(dir, command))
			return filepath.Join(dir, command), nil
		}
	}
	if strings.Contains(command, "/") {
		return "", fmt.Errorf("the command %q does not exist on this node", command)
	}
	search := cmp.Or(p.launch.Env["PATH"], "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
	for _, dir := range filepath.SplitList(search) {
		if mode, ok := isFile(filepath.Join(dir, command)); ok && mode&0o111 != 0 && filepath.IsAbs(dir) {
			return filepath.Join(dir, command), nil
		}
	}
	hint := ""
	if strings.Contains(command, " ") {
		hint = "; put its arguments in args"
	}
	return "", fmt.Errorf("the command %q is not in the task's folder or on its PATH (%s)%s", command, search, hint)
}

// makeExecutable serves a program that came as an artifact or a template. Files of the host are left alone.
func makeExecutable(allocDir, program string) {
	place, inside := strings.CutPrefix(program, allocDir+"/")
	if !inside {
		return
	}
	root, err := os.OpenRoot(allocDir)
	if err != nil {
		return
	}
	defer root.Close()
	if info, err := root.Stat(place); err == nil && info.Mode()&0o111 == 0 {
		_ = root.Chmod(place, info.Mode().Perm()|0o555)
	}
}
