//go:build linux

package isolated

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// gated is a driver whose every start passes the gate first.
type gated struct {
	driver.Driver
	runtime *Runtime
	name    string
}

func (g gated) Start(ctx context.Context, l *launch.Launch, events driver.Events) (driver.Handle, error) {
	opened, err := judge(&g.runtime.Config.Plugins, l)
	if err != nil {
		return nil, driver.Permanent(err)
	}
	l.ReachesHost = len(opened) > 0
	return g.Driver.Start(ctx, l, events)
}

func (g gated) Fingerprint(ctx context.Context) driver.Fingerprint {
	found := g.Driver.Fingerprint(ctx)
	attributes := openings(&g.runtime.Config.Plugins, g.name)
	maps.Copy(attributes, found.Attributes)
	found.Attributes = attributes
	return found
}

// openings returns, as a node's attributes, what the operator has opened to all that otherwise needs host-access.
func openings(plugins *config.Plugins, driverName string) map[string]string {
	process := processPlugin(plugins, driverName)
	attributes := map[string]string{}
	for attribute, open := range map[string]bool{
		driverspec.PodmanVolumes:                           driverName == "podman" && plugins.Podman.Volumes.Enabled != nil && *plugins.Podman.Volumes.Enabled,
		driverspec.SharedByDefault(driverName, "pid_mode"): process != nil && process.DefaultPIDMode == "host",
		driverspec.SharedByDefault(driverName, "ipc_mode"): process != nil && process.DefaultIPCMode == "host",
	} {
		if open {
			attributes[attribute] = "true"
		}
	}
	return attributes
}

// processPlugin returns the settings of exec or java, and nil for any other driver.
func processPlugin(plugins *config.Plugins, driverName string) *config.Exec {
	return map[string]*config.Exec{"exec": &plugins.Exec, "java": &plugins.Java}[driverName]
}

// judge decides on a finished launch, whatever its driver and back end. It refuses
// what the node forbids, and returns the settings that the job's host-access opens.
func judge(plugins *config.Plugins, l *launch.Launch) (opened []string, err error) {
	for _, reach := range reachesOf(plugins, l) {
		if err := forbidden(plugins, l, reach); err != nil {
			return nil, err
		}
		if reach.Needs == driverspec.HostAccess && openings(plugins, l.Driver)[reach.OpenOn] == "" {
			opened = append(opened, reach.Setting)
		}
	}
	if len(opened) > 0 && !l.HostAccess {
		return nil, fmt.Errorf("the task has %s, which needs the capability host-access in namespace %q; "+
			"remove the setting, or submit or dispatch the job with a token that has the capability", strings.Join(opened, " and "), l.Namespace)
	}
	return opened, nil
}

func reachesOf(plugins *config.Plugins, l *launch.Launch) []driverspec.Reach {
	reaches := driverspec.Reaches(l.Driver, l.Config, &driverspec.Site{
		AllocID: l.AllocID,
		Engine:  l.Driver == "docker" && plugins.Docker.Engine == config.EngineDocker,
		Owns: func(source string) bool {
			_, own := locateSource(l.Dirs, source)
			return own
		},
	})
	if processPlugin(plugins, l.Driver) != nil && strings.Contains(l.User, ":") && readAccounts("/").borrowsGroup(l.User) {
		setting := fmt.Sprintf("user = %q, with a group of the node that this user is not in", l.User)
		reaches = append(reaches, driverspec.Reach{Setting: setting, Needs: driverspec.HostAccess})
	}
	return reaches
}

// forbidden says how the node's configuration forbids a reach, if it does.
func forbidden(plugins *config.Plugins, l *launch.Launch, reach driverspec.Reach) error {
	docker, podmanVolumes := &plugins.Docker, plugins.Podman.Volumes.Enabled
	switch {
	case reach.Needs == driverspec.NoKey:
		return fmt.Errorf("%s would change the host; set it there, or give the task a network and namespaces of its own", reach.Setting)
	case reach.Needs == driverspec.AllowPrivileged && !docker.AllowPrivileged:
		return fmt.Errorf(`%s is disabled on this node; to allow it, set allow_privileged = true in the config of plugin "docker"`, reach.Setting)
	case reach.Needs == driverspec.EnableVolumes && !docker.Volumes.Enabled,
		reach.OpenOn == driverspec.PodmanVolumes && podmanVolumes != nil && !*podmanVolumes:
		return fmt.Errorf("volumes are not enabled; cannot mount %s: set volumes { enabled = true } in the config of plugin %q, or use a host volume",
			reach.Setting, l.Driver)
	case reach.Needs == driverspec.AllowRuntimes && !slices.Contains(docker.AllowRuntimes, reach.Names[0]):
		return fmt.Errorf(`requested runtime %q is not allowed; add it to allow_runtimes in the config of plugin "docker"`, reach.Names[0])
	case reach.Needs == driverspec.AllowCaps:
		if process := processPlugin(plugins, l.Driver); process != nil {
			return checkCapabilities(l.Driver, process.AllowCaps, reach.Names, reach.Except)
		}
		return checkCapabilities("docker", docker.AllowCaps, reach.Names, reach.Except)
	}
	return nil
}

// mayEnter refuses a command in a run that reaches the host, unless both its caller and the job's present version may.
func (r *Runtime) mayEnter(rec *record, l *launch.Launch, cmd driver.Command) error {
	if l.HostAccess && !cmd.Confined {
		return nil
	}
	reaches := rec.ReachesHost != nil && *rec.ReachesHost
	if rec.ReachesHost == nil { // format 1 started it
		confined := *l
		confined.HostAccess = false
		_, err := judge(&r.Config.Plugins, &confined)
		reaches = err != nil
	}
	if reaches {
		return fmt.Errorf("permission denied: the task reaches the node itself, so a command in it needs the capability host-access in namespace %q, "+
			"both of its caller and of the job's submitter", l.Namespace)
	}
	return nil
}
