//go:build linux

// Package gate judges what a finished launch touches outside its allocation, against what
// the node's operator and the job's submitter allow. No driver has a policy of its own.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/accounts"
	"caravan/internal/node/runtime/mounts"
	"caravan/internal/node/runtime/security"
	"caravan/internal/spec/acl"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// Gate holds the launches of some drivers to a node's configuration.
type Gate struct {
	rules map[string]rules // by driver
}

// rules are those of one driver.
type rules struct {
	driverspec.Descriptor
	allowed driver.Allowance
}

// New reads what the operator allows each driver.
func New(kinds []driver.Kind, plugins *config.Plugins) *Gate {
	g := &Gate{rules: map[string]rules{}}
	for _, kind := range kinds {
		r := rules{Descriptor: kind.Descriptor}
		if kind.Allows != nil {
			r.allowed = kind.Allows(plugins)
		}
		g.rules[kind.Name] = r
	}
	return g
}

// Guard returns a driver whose every start passes the gate first.
func (g *Gate) Guard(name string, d driver.Driver) driver.Driver { return guarded{d, g.rules[name]} }

type guarded struct {
	driver.Driver
	rules rules
}

func (g guarded) Start(ctx context.Context, l *launch.Launch, events driver.Events) (driver.Handle, error) {
	opened, err := g.rules.judge(l)
	if err != nil {
		return nil, driver.Permanent(err)
	}
	l.ReachesHost = len(opened) > 0
	return g.Driver.Start(ctx, l, events)
}

// Pull implements driver.Puller. Nothing is pulled for a task that could not start.
func (g guarded) Pull(ctx context.Context, l *launch.Launch, events driver.Events) error {
	if _, err := g.rules.judge(l); err != nil {
		return err
	}
	return driver.Pull(ctx, g.Driver, l, events)
}

// Lend implements driver.Lender. The image passes the gate as a task of it would.
func (g guarded) Lend(ctx context.Context, l *launch.Launch, events driver.Events) (*driver.Root, error) {
	if _, err := g.rules.judge(l); err != nil {
		return nil, err
	}
	lender, lends := g.Driver.(driver.Lender)
	if !lends {
		return nil, fmt.Errorf("this node's %s driver runs on a Docker engine, whose images cannot be put beside a task", l.Driver)
	}
	return lender.Lend(ctx, l, events)
}

// Fingerprint adds, as attributes, what the operator has opened to all that otherwise needs host-access.
func (g guarded) Fingerprint(ctx context.Context) driver.Fingerprint {
	found := g.Driver.Fingerprint(ctx)
	attributes := map[string]string{}
	for _, attribute := range g.rules.allowed.Opened {
		attributes[attribute] = "true"
	}
	maps.Copy(attributes, found.Attributes)
	found.Attributes = attributes
	return found
}

// Judge decides on a finished launch, whatever its driver and back end. It refuses
// what the node forbids, and returns the settings that the job's host-access opens.
func (g *Gate) Judge(l *launch.Launch) (opened []string, err error) {
	return g.rules[l.Driver].judge(l)
}

func (r rules) judge(l *launch.Launch) (opened []string, err error) {
	if len(l.Mounts) > 0 && !r.Can.MountVolumes {
		return nil, fmt.Errorf("%s cannot mount volumes: use the host's path itself, or a driver that isolates its tasks", l.Driver)
	}
	for _, reach := range r.reaches(l) {
		if err := r.forbidden(reach); err != nil {
			return nil, err
		}
		if reach.Needs == driverspec.HostAccess && !slices.Contains(r.allowed.Opened, reach.OpenOn) {
			opened = append(opened, reach.Setting)
		}
	}
	if len(opened) > 0 && !l.HostAccess {
		return nil, fmt.Errorf("the task has %s, which needs the capability host-access in namespace %q; "+
			"remove the setting, or submit or dispatch the job with a token that has the capability",
			strings.Join(opened, " and "), l.Namespace)
	}
	return opened, nil
}

func (r rules) reaches(l *launch.Launch) []driverspec.Reach {
	reaches := r.Reaches(l.Config, &driverspec.Site{
		AllocID: l.AllocID,
		Engine:  r.allowed.Engine,
		Owns: func(source string) bool {
			_, own := mounts.Locate(l.Dirs, source)
			return own
		},
	})
	if r.Isolation == driverspec.Chroot && strings.Contains(l.User, ":") && accounts.Read("/").BorrowsGroup(l.User) {
		setting := fmt.Sprintf("user = %q, with a group of the node that this user is not in", l.User)
		reaches = append(reaches, driverspec.Reach{Setting: setting, Needs: driverspec.HostAccess})
	}
	return reaches
}

// forbidden says how the node's configuration forbids a reach, if it does.
func (r rules) forbidden(reach driverspec.Reach) error {
	plugin := cmp.Or(r.allowed.Plugin, r.Name)
	switch {
	case reach.Needs == driverspec.NoKey:
		return fmt.Errorf("%s would change the host; set it there, or give the task a network and namespaces of its own", reach.Setting)
	case reach.Mode != "" && slices.ContainsFunc(r.allowed.Modes[reach.Mode], func(mode string) bool { return acl.Glob(mode, "host") }):
	case reach.Mode != "" && !r.allowed.Privileged:
		return fmt.Errorf(`%s is disabled on this node; to allow it, set allow_privileged = true in the config of plugin %q, `+
			`or only allowed_modes { %s = ["host"] }`, reach.Setting, plugin, strings.TrimSuffix(reach.Mode, "_mode"))
	case reach.Needs == driverspec.AllowPrivileged && !r.allowed.Privileged:
		return fmt.Errorf("%s is disabled on this node; to allow it, set allow_privileged = true in the config of plugin %q",
			reach.Setting, plugin)
	case (reach.Volume || reach.Needs == driverspec.EnableVolumes) && !r.allowed.Volumes:
		return fmt.Errorf("volumes are not enabled; cannot mount %s: "+
			"set volumes { enabled = true } in the config of plugin %q, or use a host volume", reach.Setting, r.Name)
	case reach.Needs == driverspec.UnveilByTask && !r.allowed.Unveiling:
		return fmt.Errorf("%s is disabled on this node; to allow it, set unveil_by_task = true in the config of plugin %q", reach.Setting, plugin)
	case reach.Needs == driverspec.AllowRuntimes && !slices.Contains(r.allowed.Runtimes, reach.Names[0]):
		return fmt.Errorf("requested runtime %q is not allowed; add it to allow_runtimes in the config of plugin %q",
			reach.Names[0], plugin)
	case reach.Needs == driverspec.AllowCaps:
		return security.CheckCapabilities(plugin, r.allowed.Capabilities, reach.Names, reach.Except)
	}
	return nil
}
