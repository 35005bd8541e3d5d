//go:build linux

package exec2

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"caravan/internal/node/driver"
	"caravan/internal/node/driver/exec"
	"caravan/internal/node/launch"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// unveiling is the exec driver with no capability over files, so that what is unveiled keeps its owner's rules.
type unveiling struct{ *exec.Driver }

func open(m *driver.Machine) (driver.Driver, error) {
	base, err := exec.New(m, &m.Config.Plugins.Exec)
	return unveiling{base}, err
}

func (d unveiling) Start(ctx context.Context, l *launch.Launch, _ driver.Events) (driver.Handle, error) {
	var task Config
	if err := driverspec.Decode(l.Config, &task); err != nil {
		return nil, driver.Permanent(err)
	}
	plugin := d.Config.Plugins.Exec2
	extras := exec.Extras{Bare: !plugin.UnveilDefaults, OOMScoreAdj: min(max(task.OOMScoreAdj, 0), 1000)}
	for _, entry := range slices.Concat(plugin.UnveilPaths, task.Unveil) {
		if err := d.unveil(entry, l); err != nil {
			return nil, driver.Permanent(fmt.Errorf("unveil: %w", err))
		}
	}
	return d.StartProgram(ctx, l, exec.Config{
		Command: task.Command, Args: task.Args, WorkDir: task.WorkDir, PIDMode: "private", IPCMode: "private", CapDrop: []string{"dac_override"},
	}, extras)
}

func (d unveiling) unveil(entry string, l *launch.Launch) error {
	place, writes, err := config.ParseUnveil(entry)
	if err != nil || isOwn(place) {
		return err
	}
	source, err := filepath.EvalSymlinks(place)
	if err != nil {
		return err
	}
	switch top, _, _ := strings.Cut(source[1:], "/"); {
	case top == "dev":
		return fmt.Errorf("%s is among the node's devices: describe it by CDI, and ask for it with a device block", place)
	case top == "" || top == "proc" || top == "sys" || d.ShowsAgent(source):
		return fmt.Errorf("%s would show the agent's own files, or those of other tasks: name a folder beside them", place)
	}
	l.Mounts = append(l.Mounts, launch.Mount{Source: source, Target: place, ReadOnly: !writes})
	return nil
}
