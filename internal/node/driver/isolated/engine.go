//go:build linux

package isolated

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"syscall"
	"time"

	imagetypes "github.com/moby/moby/api/types/image"

	"caravan/internal/model"
	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/engine"
	"caravan/internal/node/runtime/keeper"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// engineDriver runs docker tasks on a Docker engine.
type engineDriver struct {
	builtIn // for the runs that were started before the engine was chosen
	plugin  *config.Docker
}

func (d *engineDriver) Fingerprint(ctx context.Context) driver.Fingerprint {
	version, runtimes, err := d.engine.Describe(ctx)
	if err != nil {
		return driver.Fingerprint{Detected: true, Description: err.Error()}
	}
	return driver.Fingerprint{Detected: true, Healthy: true, Description: "Healthy", Attributes: d.dockerAttributes(d.plugin, config.EngineDocker, version, runtimes)}
}

var notInNames = regexp.MustCompile(`^[^a-zA-Z0-9]|[^a-zA-Z0-9_.-]`)

// engineName is a container's name, as far as an engine allows it.
func engineName(name string) string { return notInNames.ReplaceAllString(name, "x") }

// Start outwaits an engine that is restarting, which would otherwise use up the task's restarts within a second.
func (d *engineDriver) Start(ctx context.Context, l *launch.Launch, events driver.Events) (driver.Handle, error) {
	for {
		handle, err := d.startOnce(ctx, l, events)
		if err == nil || driver.IsPermanent(err) || !d.engine.Outwait(ctx, err, func(message string) { events(message, nil) }) {
			return handle, err
		}
	}
}

func (d *engineDriver) startOnce(ctx context.Context, l *launch.Launch, events driver.Events) (driver.Handle, error) {
	t, err := newImageTask(l, d.plugin)
	if err != nil {
		return nil, err
	}
	rec := newRecord(l)
	rec.OnEngine = true
	// A name that is not TASK-ALLOCID is of a container that the operator runs.
	ours := NetworkIsOurs(t.NetworkMode)
	if name := t.sibling(t.NetworkMode); driverspec.NamesATask(name) {
		sibling, _, err := d.awaitContainer(ctx, l, name, events)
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
		events("No effect without a network_mode that names a network of the engine: network_aliases, ipv4_address, ipv6_address, mac_address", nil)
	}
	img, err := d.fetch(ctx, t, events)
	if err != nil {
		return nil, err
	}
	if rec.StopSignal = syscall.SIGTERM; img.Config != nil {
		rec.StopSignal = stopSignal(img.Config.StopSignal)
	}
	for i, m := range options.HostConfig.Mounts {
		if m.VolumeOptions == nil {
			continue
		}
		if err := d.engine.OwnVolume(ctx, &options.HostConfig.Mounts[i], l.Namespace); err != nil {
			return nil, fmt.Errorf("the volume %s: %w", m.Source, err)
		}
	}
	if err := d.save(rec); err != nil {
		return nil, err
	}
	if path := rec.Network.NamespacePath; path != "" {
		spec := engine.Holder{RunID: l.ID, Name: "network-" + options.Name, Namespace: path, Hostname: cmp.Or(t.Hostname, rec.Network.Hostname)}
		if l.Network.Mode == model.NetworkModeHost && NetworkIsOurs(t.NetworkMode) { // the namespace is this task's alone
			spec.Address, _ = netip.ParseAddr(l.Network.IP)
			spec.Subnet = d.Subnet
			t.nameTraefiksPort(options.Name, options.Config.Labels)
		}
		holder, err := d.engine.StartHolder(ctx, spec, func(message string) { events(message, nil) })
		if err != nil {
			return nil, err
		}
		shareNetwork(&options, holder)
	}
	started, err := d.engine.Start(ctx, l.ID, options)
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
	defer d.announceStart()
	return d.follow(rec, l.Run)
}

func (d *engineDriver) fetch(ctx context.Context, t *imageTask, events driver.Events) (*imagetypes.InspectResponse, error) {
	if t.Load == "" {
		ctx, cancel := t.pullContext(ctx)
		defer cancel()
		return d.engine.Image(ctx, t.imageRequest(events))
	}
	file, err := t.openArchive()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	img, err := d.engine.Load(ctx, file, t.imageRequest(events))
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", t.Load, err)
	}
	return img, nil
}

func (r *Runtime) follow(rec *record, run launch.Run) (driver.Handle, error) {
	if r.Config.Plugins.Docker.DisableLogCollection {
		run.Logs = keeper.Logs{}
	}
	process, err := r.Keeper.Start(r.engine.Follower(rec.ID, engineName(rec.Name), run.Logs))
	if err != nil {
		return nil, err
	}
	return &engineHandle{process, r, rec}, nil
}

// recoverOnEngine also finds a container that was started just before the agent died.
func (r *Runtime) recoverOnEngine(ctx context.Context, rec *record, run launch.Run) (driver.Handle, error) {
	if r.Keeper.Find(rec.ID) == nil {
		if started, err := r.engine.Started(ctx, rec.ID, engineName(rec.Name)); err != nil || !started {
			return nil, driver.ErrNotFound // a new start replaces whatever has the name
		}
	}
	return r.follow(rec, run)
}

// engineHandle is a container of the engine, and its follower.
type engineHandle struct {
	*keeper.Process
	runtime *Runtime
	record  *record
}

func (h *engineHandle) name() string                 { return engineName(h.record.Name) }
func (h *engineHandle) StopSignal() syscall.Signal   { return h.record.StopSignal }
func (h *engineHandle) Usage() (driver.Usage, error) { return h.runtime.engine.Usage(h.name()) }
func (h *engineHandle) PID() int                     { return 0 }

func (h *engineHandle) Result() driver.Result {
	result := driver.Result{Exit: h.Exit()}
	if result.Code != 0 && !result.Rebooted {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		found, err := h.runtime.engine.Inspect(ctx, h.name())
		result.OOMKilled = err == nil && found.State.OOMKilled
	}
	return result
}

func (h *engineHandle) Signal(sig syscall.Signal) error {
	return h.runtime.engine.Signal(h.name(), sig)
}

func (h *engineHandle) Kill() error {
	if h.Signal(syscall.SIGKILL) != nil {
		return h.Process.Kill() // the engine is away, and the container is removed when it is back
	}
	return nil
}

func (h *engineHandle) Exec(ctx context.Context, l *launch.Launch, cmd driver.Command) (int, error) {
	if err := h.runtime.mayEnter(h.record, l, cmd); err != nil {
		return 0, err
	}
	cmd.Args = ownCommand(h.record, l, cmd.Args)
	return h.runtime.engine.Exec(ctx, h.name(), l.Environ(), cmd)
}
