//go:build linux

package docker

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strings"
	"syscall"

	imagetypes "github.com/moby/moby/api/types/image"

	"caravan/internal/model"
	"caravan/internal/node/check"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/engine"
	"caravan/internal/node/runtime/isolated"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// engineDriver runs docker tasks on a Docker engine.
type engineDriver struct {
	*storage // for the runs that were started before the engine was chosen
	plugin   *config.Docker
}

func (d *engineDriver) Fingerprint(ctx context.Context) driver.Fingerprint {
	version, runtimes, err := d.Engine.Describe(ctx)
	if err != nil {
		return driver.Fingerprint{Detected: true, Description: err.Error()}
	}
	return driver.Fingerprint{
		Detected: true, Healthy: true, Description: "Healthy",
		Attributes: describe(d.Machine, config.EngineDocker, version, runtimes),
	}
}

// Start outwaits an engine that is restarting, which would otherwise use up the task's restarts within a second.
func (d *engineDriver) Start(ctx context.Context, l *launch.Launch, events driver.Events) (driver.Handle, error) {
	for {
		handle, err := d.startOnce(ctx, l, events)
		if err == nil || driver.IsPermanent(err) || !d.Engine.AwaitReturn(ctx, err, func(message string) { events(message, nil) }) {
			return handle, err
		}
	}
}

func (d *engineDriver) startOnce(ctx context.Context, l *launch.Launch, events driver.Events) (driver.Handle, error) {
	t, err := newImageTask(descriptor, l, d.plugin)
	if err != nil {
		return nil, err
	}
	rec := isolated.NewRecord(l)
	rec.OnEngine = true
	// A name that is not TASK-ALLOCID is of a container that the operator runs.
	ours := driverspec.NetworkIsOurs(t.NetworkMode)
	if name := t.sibling(t.NetworkMode); driverspec.NamesATask(name) {
		sibling, _, err := d.AwaitContainer(ctx, l, name, events)
		if err != nil {
			return nil, err
		}
		rec.Network, ours = sibling.Network, sibling.Network.HostsFile != ""
	}
	options, err := t.engineOptions(rec.Network, ours)
	if err != nil {
		return nil, driver.Permanent(err)
	}
	if ours && (len(t.NetworkAliases) > 0 || t.IPv4Address+t.IPv6Address+t.MacAddress != "") {
		events("No effect without a network_mode that names a network of the engine: "+
			"network_aliases, ipv4_address, ipv6_address, mac_address", nil)
	}
	img, err := d.fetch(ctx, t, events)
	if err != nil {
		return nil, err
	}
	if img.Config != nil && len(img.Config.Volumes) > 0 && t.ImageVolumes != "" {
		if err := t.keepImageVolumes(img.Config.Volumes); err != nil {
			return nil, err
		}
		options, err = t.engineOptions(rec.Network, ours)
		if err != nil {
			return nil, driver.Permanent(err)
		}
	}
	options.Config.Image = cmp.Or(t.imageID, options.Config.Image)
	rec.StopSignal = syscall.SIGTERM
	if img.Config != nil {
		rec.StopSignal, rec.Health = stopSignal(img.Config.StopSignal), check.OfImage(model.Val(img.Config.Healthcheck))
		l.FindLibraries(img.Config.Env)
		options.Config.Env = l.Environ()
	}
	for i, m := range options.HostConfig.Mounts {
		if m.VolumeOptions == nil {
			continue
		}
		if err := d.Engine.OwnVolume(ctx, &options.HostConfig.Mounts[i], l.Owner); err != nil {
			return nil, fmt.Errorf("the volume %s: %w", m.Source, err)
		}
	}
	if err := d.Save(rec); err != nil {
		return nil, err
	}
	if path := rec.Network.NamespacePath; path != "" {
		spec := engine.Holder{
			RunID: l.ID, Name: "network-" + options.Name, Namespace: path, Hostname: cmp.Or(t.Hostname, rec.Network.Hostname),
		}
		if l.Network.Mode == model.NetworkModeHost && driverspec.NetworkIsOurs(t.NetworkMode) { // the namespace is this task's alone
			spec.Address, _ = netip.ParseAddr(l.Network.IP)
			spec.Subnet = d.Subnet
			t.nameTraefiksPort(options.Name, options.Config.Labels)
		}
		holder, err := d.Engine.StartHolder(ctx, spec, func(message string) { events(message, nil) })
		if err != nil {
			return nil, err
		}
		shareNetwork(&options, holder)
	}
	started, err := d.Engine.Start(ctx, l.ID, options)
	if err != nil {
		return nil, err
	}
	for _, endpoint := range started.NetworkSettings.Networks {
		if !ours && endpoint.IPAddress.IsValid() {
			l.Network.IP = endpoint.IPAddress.String()
		}
		if !ours && t.MacAddress != "" && !strings.EqualFold(endpoint.MacAddress.String(), t.MacAddress) {
			events("No effect on an engine older than Docker 25: mac_address", nil)
		}
	}
	defer d.AnnounceStart()
	return d.Follow(rec, l.Run)
}

func (d *engineDriver) fetch(ctx context.Context, t *imageTask, events driver.Events) (*imagetypes.InspectResponse, error) {
	if t.Load == "" {
		ctx, cancel := t.pullContext(ctx)
		defer cancel()
		if img, err := d.Engine.Pushed(ctx, d.Images, t.imageRequest(events)); img != nil || err != nil {
			t.imageID = model.Val(img).ID
			return img, err
		}
		return d.Engine.Image(ctx, t.imageRequest(events))
	}
	file, err := t.openArchive()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	img, err := d.Engine.Load(ctx, file, t.imageRequest(events))
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", t.Load, err)
	}
	return img, nil
}
