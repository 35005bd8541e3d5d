//go:build linux

package isolated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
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
	"caravan/internal/spec/config"
	"caravan/internal/spec/driverspec"
)

// imageDriver runs docker and podman tasks on the built-in runtime.
type imageDriver struct {
	builtIn
	name   string
	plugin *config.Docker
}

// The releases whose behaviour the built-in runtime follows, for constraints on a driver's version.
const dockerVersion, podmanVersion = "28.0.0", "5.0.0"

func (d *imageDriver) Fingerprint(ctx context.Context) driver.Fingerprint {
	if d.name == "podman" {
		return d.fingerprint(ctx, imageRoot, map[string]string{"driver.podman.version": podmanVersion, "driver.podman.rootless": "false"})
	}
	runtimes := slices.DeleteFunc(slices.Clone(d.plugin.AllowRuntimes), func(name string) bool {
		_, err := findRuntime(name)
		return err != nil
	})
	return d.fingerprint(ctx, imageRoot, d.dockerAttributes(d.plugin, config.EngineBuiltin, dockerVersion, runtimes))
}

func (r *Runtime) dockerAttributes(plugin *config.Docker, engine, version string, runtimes []string) map[string]string {
	attributes := map[string]string{
		"driver.docker.engine": engine, "driver.docker.version": version, "driver.docker.os_type": "linux",
		"driver.docker.runtimes": strings.Join(runtimes, ","), "driver.docker.bridge_ip": r.Gateway.String(),
	}
	if plugin.AllowPrivileged {
		attributes["driver.docker.privileged.enabled"] = "true"
	}
	if plugin.Volumes.Enabled {
		attributes["driver.docker.volumes.enabled"] = "true"
	}
	return attributes
}

func findRuntime(name string) (string, error) {
	program := name
	if name == "nvidia" {
		program = "nvidia-container-runtime"
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("the runtime %s is not on the agent's PATH; install it, or remove the task's runtime setting", program)
	}
	return path, nil
}

func (d *imageDriver) Start(ctx context.Context, l *launch.Launch, events driver.Events) (driver.Handle, error) {
	if err := d.unusable(); err != nil {
		return nil, driver.Permanent(err)
	}
	t, err := newImageTask(l, d.plugin)
	if err != nil {
		return nil, err
	}
	c, rec := d.begin(l), newRecord(l)
	if err := t.configure(c, rec); err != nil {
		return nil, driver.Permanent(err)
	}
	if err := t.unprotected(); err != nil {
		return nil, driver.Permanent(err)
	}
	if keys := t.withoutEffect(); len(keys) > 0 {
		events(fmt.Sprintf("No effect on the built-in runtime: %s; %s", strings.Join(keys, ", "), chooseEngine), nil)
	}
	if d.name == "podman" {
		tellOfBareNames(t.Volumes, events)
	}
	if rec.ForwardsAsTask && rec.Forward.Config["syslog-address"] != "" && l.Network.NamespacePath != "" {
		events("The syslog-address is dialled from the task's own network; the node's loopback needs the capability host-access", nil)
	}
	if rec.Image, err = d.fetch(ctx, t, events); err != nil {
		return nil, err
	}
	if err := d.joinSiblings(ctx, t, c.Spec, rec, events); err != nil {
		return nil, err
	}
	if err := checkSysctls(t.Sysctl, rec.Network.NamespacePath != "", t.IPCMode != "host" && t.sibling(t.IPCMode) == ""); err != nil {
		return nil, driver.Permanent(err)
	}
	if err := d.applyImage(t, c.Spec, rec); err != nil {
		return nil, driver.Permanent(err)
	}
	if err := container.WithUsualUmask(func() error { return d.makeRoot(t, c, rec, events) }); err != nil {
		return nil, err
	}
	return d.start(ctx, l, c, rec)
}

// tellOfBareNames serves those who expect of "data:/d" what Podman's command line makes of it.
func tellOfBareNames(volumes []string, events driver.Events) {
	for _, volume := range volumes {
		source, _, _ := strings.Cut(volume, ":")
		if volumeName.MatchString(source) && !slices.Contains([]string{"local", "secrets", "tmp"}, source) {
			events(fmt.Sprintf("%q in volumes is a path in the task's folder, which ends with the allocation; lasting data needs a host volume", source), nil)
		}
	}
}

func (d *imageDriver) fetch(ctx context.Context, t *imageTask, events driver.Events) (*image.Image, error) {
	request := t.imageRequest(events)
	if t.Load == "" {
		ctx, cancel := t.pullContext(ctx)
		defer cancel()
		return d.images.Get(ctx, request)
	}
	file, err := t.openArchive()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	img, err := d.images.Load(ctx, file, request)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", t.Load, err)
	}
	return img, nil
}

// withoutEffect lists the task's settings that only a Docker engine obeys.
func (t *imageTask) withoutEffect() []string {
	set := map[string]bool{
		"labels": len(t.Labels) > 0, "network_aliases": len(t.NetworkAliases) > 0, "ipv4_address": t.IPv4Address != "",
		"ipv6_address": t.IPv6Address != "", "mac_address": t.MacAddress != "", "storage_opt": len(t.StorageOpt) > 0,
		"userns_mode":        t.UsernsMode != "" && t.UsernsMode != "host",
		"security_opt label": slices.ContainsFunc(t.security.labels, func(label string) bool { return label != "disable" }),
		"logging type " + t.Logging.Type + " (output goes to the task's log files)": !forwards(t.Logging.Type) && !storesOnly(t.Logging.Type),
	}
	maps.DeleteFunc(set, func(_ string, given bool) bool { return !given })
	return slices.Sorted(maps.Keys(set))
}

// configure applies what depends on the task's config alone.
func (t *imageTask) configure(c *container.Container, rec *record) (err error) {
	spec, p := c.Spec, c.Spec.Process
	c.Limits, c.Init, c.OpenStdin = t.limits, t.Init, t.Interactive
	p.Terminal, p.NoNewPrivileges, p.OOMScoreAdj = t.TTY, t.security.noNewPrivileges, &t.OOMScoreAdj
	p.Capabilities = &specs.LinuxCapabilities{Bounding: t.capabilities, Effective: t.capabilities, Permitted: t.capabilities}
	p.ApparmorProfile = t.security.apparmor
	for _, limit := range t.ulimits {
		p.Rlimits = append(slices.DeleteFunc(p.Rlimits, func(old specs.POSIXRlimit) bool { return old.Type == limit.Type }), limit)
	}
	spec.Root.Readonly, spec.Linux.Sysctl, rec.Seccomp = t.ReadonlyRootfs, t.Sysctl, t.security.seccomp
	if t.security.unmask {
		spec.Linux.MaskedPaths, spec.Linux.ReadonlyPaths = nil, nil
	}
	if t.ShmSize > 0 {
		shm := tmpfsSpec(mount{Mount: driverspec.Mount{Target: "/dev/shm"}})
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
		rec.Seccomp, p.ApparmorProfile = cmp.Or(rec.Seccomp, unconfined), cmp.Or(p.ApparmorProfile, unconfined)
		if err := container.MakePrivileged(spec); err != nil {
			return err
		}
	}
	if forwards(t.Logging.Type) {
		rec.ForwardsAsTask = t.ownLogging && !t.launch.HostAccess
		if rec.Forward, err = t.forwarding(); err != nil {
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
			container.AddMounts(spec, bindSpec(bind(shm, "/dev/shm", false)))
		}
	}
	if mode := t.NetworkMode; !NetworkIsOurs(mode) && t.sibling(mode) == "" {
		return fmt.Errorf("network_mode = %q names a network of the Docker engine; use the group's bridge mode, or, %s", mode, chooseEngine)
	}
	return nil
}

// NetworkIsOurs reports whether the allocation provides the network of a container with that network_mode.
func NetworkIsOurs(mode string) bool {
	return slices.Contains([]string{"", "default", "bridge", "host", "none"}, mode)
}

// joinSiblings waits for the containers whose namespaces the task shares.
func (d *imageDriver) joinSiblings(ctx context.Context, t *imageTask, spec *specs.Spec, rec *record, events driver.Events) error {
	if name := t.sibling(t.NetworkMode); name != "" {
		sibling, _, err := d.awaitContainer(ctx, t.launch, name, events)
		if err != nil {
			return err
		}
		rec.Network = sibling.Network
	}
	if name := t.sibling(t.IPCMode); name != "" {
		sibling, pid, err := d.awaitContainer(ctx, t.launch, name, events)
		if err != nil {
			return err
		}
		if sibling.AllocID != rec.AllocID || sibling.Image == nil || sibling.Delegate != "" {
			return driver.Permanent(fmt.Errorf("ipc_mode can name only a container of the same allocation on the built-in runtime, which %s is not", name))
		}
		container.SetNamespace(spec, specs.IPCNamespace, fmt.Sprintf("/proc/%d/ns/ipc", pid))
	}
	return nil
}

// applyImage sets the process from the image, where the task leaves it open.
func (d *imageDriver) applyImage(t *imageTask, spec *specs.Spec, rec *record) (err error) {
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
	if p.Args = slices.Concat(entrypoint, command); len(p.Args) == 0 {
		return errors.New("the image names no command; set command in the task's config")
	}
	p.Cwd = filepath.Join("/", cmp.Or(t.WorkDir, defaults.WorkingDir))
	rec.StopSignal = stopSignal(defaults.StopSignal)
	accounts, err := d.imageAccounts(rec.Image)
	if err != nil {
		return err
	}
	var home string
	if p.User, home, err = accounts.lookUp(cmp.Or(t.launch.User, defaults.User), t.GroupAdd, 0); err != nil {
		return fmt.Errorf("%w in the image; name it by number instead", err)
	}
	if err := accounts.checkDenylist(&d.Config.Client, t.launch, p.User); err != nil {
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
func (d *imageDriver) makeRoot(t *imageTask, c *container.Container, rec *record, events driver.Events) error {
	base, err := d.baseLayer()
	if err != nil {
		return err
	}
	dir := d.runDir(rec.ID)
	c.Spec.Root.Path = filepath.Join(dir, "root")
	c.Overlay = &inside.Overlay{Layers: append([]string{base}, d.images.Folders(rec.Image)...), Upper: filepath.Join(dir, "upper"), Work: filepath.Join(dir, "work")}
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
	mounts, err := allocationMounts(t.launch, rec.Network)
	if err != nil {
		return err
	}
	all, err := d.mountSpecs(t.launch, withMounts(mounts, t.mounts), rec.Image, events)
	container.AddMounts(c.Spec, all...)
	return err
}

// baseLayer returns the folder that lies beneath every image. It has the files
// by which programs know Docker, and the usual mount points, so that no start has to make them.
func (r *Runtime) baseLayer() (string, error) {
	dir := filepath.Join(r.Dir, "base")
	if r.hasBase.Load() {
		return dir, nil
	}
	var err error
	for _, name := range []string{"alloc", "dev", "etc", "local", "proc", "secrets", "sys"} {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(path, 0o755), os.Chmod(path, 0o755))
	}
	for _, name := range []string{".dockerenv", "etc/hostname", "etc/hosts", "etc/resolv.conf"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
	if failure := os.Symlink("/proc/mounts", filepath.Join(dir, "etc/mtab")); !errors.Is(failure, fs.ErrExist) {
		err = errors.Join(err, failure)
	}
	r.hasBase.Store(err == nil)
	return dir, err
}
