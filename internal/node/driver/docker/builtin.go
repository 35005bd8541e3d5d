//go:build linux

package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"caravan/internal/node/driver"
	"caravan/internal/node/launch"
	"caravan/internal/node/runtime/container"
	"caravan/internal/node/runtime/container/inside"
	"caravan/internal/node/runtime/image"
	"caravan/internal/node/runtime/isolated"
	"caravan/internal/node/runtime/logforward"
	"caravan/internal/node/runtime/mounts"
	"caravan/internal/node/runtime/security"
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// imageDriver runs images on the built-in runtime.
type imageDriver struct {
	*storage
	descriptor driverspec.Descriptor
	plugin     *config.Docker
	attributes func() map[string]string
}

// OpenBuiltIn makes a driver of images, whose config blocks the descriptor translates.
func OpenBuiltIn(
	m *driver.Machine, of driverspec.Descriptor, plugin *config.Docker, attributes func() map[string]string,
) (driver.Driver, error) {
	shared, err := driver.Shared(m, openStorage)
	return &imageDriver{shared, of, plugin, attributes}, err
}

func (d *imageDriver) Fingerprint(ctx context.Context) driver.Fingerprint {
	return d.Health(ctx, isolated.ImageRoot, d.attributes())
}

func (d *imageDriver) Start(ctx context.Context, l *launch.Launch, events driver.Events) (driver.Handle, error) {
	if err := d.Unusable(); err != nil {
		return nil, driver.Permanent(err)
	}
	t, err := newImageTask(d.descriptor, l, d.plugin)
	if err != nil {
		return nil, err
	}
	c, rec := d.Begin(l), isolated.NewRecord(l)
	if err := t.configure(c, rec); err != nil {
		return nil, driver.Permanent(err)
	}
	if err := t.unprotected(); err != nil {
		return nil, driver.Permanent(err)
	}
	if keys := t.withoutEffect(); len(keys) > 0 {
		events(fmt.Sprintf("No effect on the built-in runtime: %s; %s", strings.Join(keys, ", "), chooseEngine), nil)
	}
	if rec.ForwardsAsTask && rec.Forward.Config["syslog-address"] != "" && l.Network.NamespacePath != "" {
		events("The syslog-address is dialled from the task's own network; the node's loopback needs the capability host-access", nil)
	}
	rec.Image, err = d.fetch(ctx, t, events)
	if err != nil {
		return nil, err
	}
	if err := d.joinSiblings(ctx, t, c.Spec, rec, events); err != nil {
		return nil, err
	}
	ownIPC := t.IPCMode != "host" && t.sibling(t.IPCMode) == ""
	if err := security.CheckSysctls(t.Sysctl, rec.Network.NamespacePath != "", ownIPC); err != nil {
		return nil, driver.Permanent(err)
	}
	if err := d.applyImage(t, c.Spec, rec); err != nil {
		return nil, driver.Permanent(err)
	}
	rec.Labels = t.labelsOver(rec.Image.Config.Labels)
	c.Spec.Annotations = rec.Labels
	if c.MapsUsers && rec.Network.NamespacePath != "" {
		// The container's root has no rights over its network, and so could not listen on a low port.
		c.Spec.Linux.Sysctl = map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"}
		maps.Copy(c.Spec.Linux.Sysctl, t.Sysctl)
	}
	if err := container.WithUsualUmask(func() error { return d.makeRoot(t, c, rec, events) }); err != nil {
		return nil, err
	}
	return d.StartContainer(ctx, l, c, rec)
}

func (d *imageDriver) fetch(ctx context.Context, t *imageTask, events driver.Events) (*image.Image, error) {
	request := t.imageRequest(events)
	if t.Load == "" {
		ctx, cancel := t.pullContext(ctx)
		defer cancel()
		return d.Images.Get(ctx, request)
	}
	file, err := t.openArchive()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	img, err := d.Images.Load(ctx, file, request)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", t.Load, err)
	}
	return img, nil
}

// labelsOver lays the task's labels over its image's.
func (t *imageTask) labelsOver(ofImage map[string]string) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, ofImage)
	for name, value := range t.engineLabels() {
		labels[name] = t.launch.Supplied.Redact(value)
	}
	return labels
}

// withoutEffect lists the task's settings that only a Docker engine obeys.
func (t *imageTask) withoutEffect() []string {
	set := map[string]bool{
		"ipv4_address": t.IPv4Address != "",
		"ipv6_address": t.IPv6Address != "", "mac_address": t.MacAddress != "", "storage_opt": len(t.StorageOpt) > 0,
		"security_opt label": slices.ContainsFunc(t.security.Labels, func(label string) bool { return label != "disable" }),
		"logging type " + t.Logging.Type +
			" (output goes to the task's log files)": !logforward.Forwards(t.Logging.Type) && !logforward.StoresOnly(t.Logging.Type),
	}
	maps.DeleteFunc(set, func(_ string, given bool) bool { return !given })
	return slices.Sorted(maps.Keys(set))
}

// configure applies what depends on the task's config alone.
func (t *imageTask) configure(c *container.Container, rec *isolated.Record) (err error) {
	spec, p := c.Spec, c.Spec.Process
	c.Limits, c.Init, c.OpenStdin, c.MapsUsers = t.limits, t.Init, t.Interactive, driverspec.MapsUsers(t.UsernsMode)
	p.Terminal, p.NoNewPrivileges, p.OOMScoreAdj = t.TTY, t.security.NoNewPrivileges, &t.OOMScoreAdj
	p.Capabilities = &specs.LinuxCapabilities{Bounding: t.capabilities, Effective: t.capabilities, Permitted: t.capabilities}
	p.ApparmorProfile = t.security.AppArmor
	for _, limit := range t.ulimits {
		p.Rlimits = append(slices.DeleteFunc(p.Rlimits, func(old specs.POSIXRlimit) bool { return old.Type == limit.Type }), limit)
	}
	spec.Root.Readonly, spec.Linux.Sysctl, rec.Seccomp = t.ReadonlyRootfs, t.Sysctl, t.security.Seccomp
	if t.security.Unmask {
		spec.Linux.MaskedPaths, spec.Linux.ReadonlyPaths = nil, nil
	}
	if t.ShmSize > 0 {
		shm := mounts.Mount{Mount: driverspec.Mount{Target: "/dev/shm"}}.TmpfsSpec()
		shm.Options = append(shm.Options, "size="+strconv.FormatInt(t.ShmSize, 10))
		container.AddMounts(spec, shm)
	}
	if err := t.configureNamespaces(spec); err != nil {
		return err
	}
	for _, device := range t.Devices {
		access := cmp.Or(device.CgroupPermissions, "rwm")
		if strings.Trim(access, "rwm") != "" {
			return fmt.Errorf("cgroup_permissions %q must be made of the letters r, w and m", access)
		}
		if err := container.AddDevice(spec, device.HostPath, cmp.Or(device.ContainerPath, device.HostPath), access); err != nil {
			return fmt.Errorf("the device %s: %w", device.HostPath, err)
		}
	}
	if t.Privileged {
		rec.Seccomp, p.ApparmorProfile = cmp.Or(rec.Seccomp, security.Unconfined), cmp.Or(p.ApparmorProfile, security.Unconfined)
		if err := container.MakePrivileged(spec); err != nil {
			return err
		}
	}
	if logforward.Forwards(t.Logging.Type) {
		rec.ForwardsAsTask = t.ownLogging && !t.launch.HostAccess
		rec.Forward, err = t.forwarding()
		if err != nil {
			return err
		}
	}
	if t.Runtime != "" {
		c.Delegate, err = findRuntime(t.Runtime)
	}
	return err
}

func (t *imageTask) configureNamespaces(spec *specs.Spec) error {
	for _, ns := range []struct {
		key, mode string
		kind      specs.LinuxNamespaceType
	}{
		{"pid_mode", t.PIDMode, specs.PIDNamespace}, {"ipc_mode", t.IPCMode, specs.IPCNamespace},
		{"uts_mode", t.UTSMode, specs.UTSNamespace}, {"cgroupns", t.Cgroupns, specs.CgroupNamespace},
	} {
		switch {
		case ns.mode == "host":
			container.SetNamespace(spec, ns.kind, "")
		case ns.mode == "" || ns.mode == "private":
		case ns.kind == specs.IPCNamespace && (ns.mode == "shareable" || ns.mode == "none" || t.sibling(ns.mode) != ""):
		default:
			return fmt.Errorf(`%s = %q: the built-in runtime takes "host" or "private"; %s`, ns.key, ns.mode, chooseEngine)
		}
	}
	if t.IPCMode == "host" {
		if shm, err := filepath.EvalSymlinks("/dev/shm"); err == nil {
			container.AddMounts(spec, mounts.Bind(shm, "/dev/shm", false).BindSpec())
		}
	}
	return nil
}

// joinSiblings waits for the containers whose namespaces the task shares.
func (d *imageDriver) joinSiblings(ctx context.Context, t *imageTask, spec *specs.Spec, rec *isolated.Record, events driver.Events) error {
	if name := t.sibling(t.NetworkMode); name != "" {
		sibling, _, err := d.AwaitContainer(ctx, t.launch, name, events)
		if err != nil {
			return err
		}
		rec.Network = sibling.Network
	}
	if name := t.sibling(t.IPCMode); name != "" {
		sibling, pid, err := d.AwaitContainer(ctx, t.launch, name, events)
		if err != nil {
			return err
		}
		if sibling.AllocID != rec.AllocID || sibling.Image == nil || sibling.Delegate != "" {
			return driver.Permanent(fmt.Errorf("ipc_mode can name only a container of the same allocation on the built-in runtime, "+
				"which %s is not", name))
		}
		container.SetNamespace(spec, specs.IPCNamespace, fmt.Sprintf("/proc/%d/ns/ipc", pid))
	}
	return nil
}

// applyImage sets the process from the image, where the task leaves it open.
func (d *imageDriver) applyImage(t *imageTask, spec *specs.Spec, rec *isolated.Record) (err error) {
	p, defaults := spec.Process, rec.Image.Config
	entrypoint, command := defaults.Entrypoint, defaults.Cmd
	if len(t.Entrypoint) > 0 {
		entrypoint, command = t.Entrypoint, nil
		if entrypoint[0] == "" {
			entrypoint = nil
		}
	}
	if own := t.command(); len(own) > 0 {
		command = own
	}
	p.Args = slices.Concat(entrypoint, command)
	if len(p.Args) == 0 {
		return errors.New("the image names no command; set command in the task's config")
	}
	p.Cwd = filepath.Join("/", cmp.Or(t.WorkDir, defaults.WorkingDir))
	rec.StopSignal, rec.Health = stopSignal(defaults.StopSignal), rec.Image.Health
	users, err := d.ImageAccounts(rec.Image)
	if err != nil {
		return err
	}
	var home string
	p.User, home, err = users.LookUp(cmp.Or(t.launch.User, defaults.User), t.GroupAdd, 0)
	if err != nil {
		return fmt.Errorf("%w in the image; name it by number instead", err)
	}
	if err := users.CheckDenylist(&d.Config.Client, t.launch, p.User); err != nil {
		return err
	}
	hostname := cmp.Or(t.Hostname, rec.Network.Hostname)
	if t.UTSMode == "host" {
		hostname, _ = os.Hostname()
	} else {
		spec.Hostname = hostname
	}
	p.Env = []string{"PATH=" + inside.DefaultPath, "HOME=" + home, "HOSTNAME=" + hostname}
	if t.TTY {
		p.Env = append(p.Env, "TERM=xterm")
	}
	p.Env = append(p.Env, defaults.Env...)
	return nil
}

// makeRoot makes the folders of the overlay, and adds the mounts.
func (d *imageDriver) makeRoot(t *imageTask, c *container.Container, rec *isolated.Record, events driver.Events) error {
	base, err := d.baseLayer()
	if err != nil {
		return err
	}
	dir := d.RunDir(rec.ID)
	c.Spec.Root.Path = filepath.Join(dir, "root")
	c.Overlay = &inside.Overlay{
		Layers: append([]string{base}, d.Images.Folders(rec.Image)...), Upper: filepath.Join(dir, "upper"),
		Work: filepath.Join(dir, "work"),
	}
	if err := os.RemoveAll(dir); err != nil { // of a start that a crash cut short
		return err
	}
	for _, folder := range []string{c.Spec.Root.Path, c.Overlay.Upper, c.Overlay.Work} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
	}
	if err := os.Chmod(c.Overlay.Upper, 0o755); err != nil {
		return err
	}
	if err := t.keepImageVolumes(rec.Image.Config.Volumes); err != nil {
		return err
	}
	if err := d.seedVolumes(t.launch, rec.Image); err != nil {
		return err
	}
	usual, err := mounts.OfAllocation(t.launch, rec.Network)
	if err != nil {
		return err
	}
	all, err := d.mountSpecs(t.launch, mounts.With(usual, t.mounts), rec.Image, events)
	container.AddMounts(c.Spec, all...)
	return err
}
