//go:build linux

package exec

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/accounts"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/container/inside"
	"caravan/internal/node/runtime/isolated"
	"caravan/internal/node/runtime/mounts"
	"caravan/internal/node/runtime/security"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Driver runs a program of the host, in the task's folder as its root.
type Driver struct {
	*isolated.Runtime
	plugin *config.Exec
}

func open(m *driver.Machine) (driver.Driver, error) { return New(m, &m.Config.Plugins.Exec) }

// New makes the driver with the settings of a plugin block.
func New(m *driver.Machine, plugin *config.Exec) (*Driver, error) {
	runtime, err := isolated.Of(m)
	return &Driver{runtime, plugin}, err
}

// Fingerprint implements driver.Driver.
func (d *Driver) Fingerprint(ctx context.Context) driver.Fingerprint {
	return d.Health(ctx, isolated.HostRoot, nil)
}

// Start implements driver.Driver.
func (d *Driver) Start(ctx context.Context, l *launch.Launch, _ driver.Events) (driver.Handle, error) {
	var task Config
	if err := driverspec.Decode(l.Config, &task); err != nil {
		return nil, driver.Permanent(err)
	}
	return d.StartProgram(ctx, l, task, Extras{})
}

// Extras are what a driver that is built on this one adds to a task.
type Extras struct {
	// Folders of the host are shown too, read-only. With Bare, they are the only ones.
	Folders     []string
	Bare        bool
	OOMScoreAdj int
}

// ShowsAgent reports whether a path of the host holds the agent's own files, or lies among them.
func (d *Driver) ShowsAgent(path string) bool {
	files := agentFiles(d.Config)
	return withinAny(path, files) || slices.ContainsFunc(files, func(file string) bool { _, found := below(file, path); return found })
}

// StartProgram starts a task of this driver, or of one that is built on it.
func (d *Driver) StartProgram(ctx context.Context, l *launch.Launch, task Config, more Extras) (driver.Handle, error) {
	if err := d.Unusable(); err != nil {
		return nil, driver.Permanent(err)
	}
	c, rec := d.Begin(l), isolated.NewRecord(l)
	rec.StopSignal, c.NoPivot, c.Spec.Hostname = syscall.SIGINT, d.plugin.NoPivotRoot, l.Network.Hostname
	if err := d.configure(c.Spec, l, task); err != nil {
		return nil, driver.Permanent(err)
	}
	c.Spec.Process.OOMScoreAdj = &more.OOMScoreAdj
	var err error
	c.Spec.Root.Path, err = mounts.ResolveOwn(l.Dirs, l.Dirs.Task, false)
	if err != nil {
		return nil, err
	}
	usual, err := mounts.OfAllocation(l, l.Network)
	if err != nil {
		return nil, err
	}
	root := chroot{c.Spec, hostFolders(d.Config.Client.ChrootEnv, more.Folders), usual}
	if more.Bare {
		maps.DeleteFunc(root.folders, func(path, _ string) bool { return !slices.Contains(more.Folders, path) })
	}
	if err := root.mountHost(agentFiles(d.Config)); err != nil {
		return nil, err
	}
	for _, m := range usual {
		container.AddMounts(c.Spec, m.BindSpec())
	}
	return d.StartContainer(ctx, l, c, rec)
}

func (d *Driver) configure(spec *specs.Spec, l *launch.Launch, task Config) error {
	p := spec.Process
	granted, err := security.Capabilities(config.DefaultCaps(), d.plugin.AllowCaps, task.CapAdd, task.CapDrop)
	if err != nil {
		return err
	}
	name := cmp.Or(l.User, "nobody")
	var home string
	users := accounts.Read("/")
	p.User, home, err = users.LookUpOnHost(name)
	if err != nil {
		return fmt.Errorf("%w on this node; add the account, or name it by number", err)
	}
	if err := users.CheckDenylist(&d.Config.Client, l, p.User); err != nil {
		return err
	}
	if err := d.plugin.DeniedIDs().Check(p.User.UID, append([]uint32{p.User.GID}, p.User.AdditionalGids...)...); err != nil {
		return err
	}
	// As under Nomad, an ordinary user may listen on a low port, and use root's files in its folders and volumes.
	kept, _ := security.CapabilityNames(append([]string{"net_bind_service", "dac_override"}, task.CapAdd...))
	kept = slices.DeleteFunc(kept, func(name string) bool { return !slices.Contains(granted, name) })
	p.Capabilities = &specs.LinuxCapabilities{Bounding: granted, Effective: kept, Permitted: kept, Inheritable: kept, Ambient: kept}
	p.NoNewPrivileges = true // or a setuid program that another task left in /alloc would make it root
	if p.User.UID == 0 {
		p.Capabilities = &specs.LinuxCapabilities{Bounding: granted, Effective: granted, Permitted: granted}
	}
	for kind, mode := range map[specs.LinuxNamespaceType]string{
		specs.PIDNamespace: cmp.Or(task.PIDMode, d.plugin.DefaultPIDMode),
		specs.IPCNamespace: cmp.Or(task.IPCMode, d.plugin.DefaultIPCMode),
	} {
		if mode == "host" {
			container.SetNamespace(spec, kind, "")
		}
	}
	if task.WorkDir != "" && !filepath.IsAbs(task.WorkDir) {
		return fmt.Errorf("work_dir %q must be an absolute path, such as /local", task.WorkDir)
	}
	p.Cwd = cmp.Or(task.WorkDir, "/")
	p.Args = append([]string{isolated.OwnFiles{Dirs: l.Dirs, WholeFolder: true}.Program(task.Command)}, task.Args...)
	account, _, _ := strings.Cut(name, ":")
	p.Env = []string{"PATH=" + inside.DefaultPath, "HOME=" + home, "USER=" + account, "LOGNAME=" + account, "TMPDIR=/tmp"}
	return nil
}
